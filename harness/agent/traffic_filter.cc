#include "traffic_filter.h"

#include <arpa/inet.h>
#include <net/ethernet.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <array>
#include <optional>

namespace conform::agent {
namespace {

constexpr uint16_t kRoceV2Port = 4791;
constexpr size_t kIpv6Header = 40;
constexpr size_t kUdpHeader = 8;
constexpr size_t kTcpFlagsOffset = 13;

struct Packet {
  int protocol;
  std::string_view source, destination, payload;
};

uint16_t number_at(std::string_view bytes, size_t offset) {
  return static_cast<uint8_t>(bytes[offset]) << 8 | static_cast<uint8_t>(bytes[offset + 1]);
}

std::optional<Packet> ip_packet_in(std::string_view frame) {
  // Every packet that is kept has at least this much after its Ethernet header.
  if (frame.size() < ETHER_HDR_LEN + kIpv6Header) return std::nullopt;
  const std::string_view ip = frame.substr(ETHER_HDR_LEN);
  const uint16_t type = number_at(frame, ETHER_HDR_LEN - ETHER_TYPE_LEN);
  if (type == ETHERTYPE_IPV6) {
    return Packet{ip[6], ip.substr(8, 16), ip.substr(24, 16), ip.substr(kIpv6Header)};
  }
  if (type != ETHERTYPE_IP) return std::nullopt;
  const size_t header = std::min<size_t>((ip[0] & 0xf) * 4, ip.size());
  return Packet{ip[9], ip.substr(12, 4), ip.substr(16, 4), ip.substr(header)};
}

}  // namespace

TrafficFilter::TrafficFilter(const std::vector<std::string>& tcp_addresses) {
  for (const std::string& text : tcp_addresses) {
    std::array<char, 16> bytes{};
    if (inet_pton(AF_INET, text.c_str(), bytes.data()) == 1) addresses_.emplace(bytes.data(), 4);
    if (inet_pton(AF_INET6, text.c_str(), bytes.data()) == 1) addresses_.emplace(bytes.data(), 16);
  }
}

bool TrafficFilter::keeps(std::string_view ethernet_frame) {
  const std::optional<Packet> packet = ip_packet_in(ethernet_frame);
  if (!packet || packet->payload.size() < kUdpHeader) return false;
  const uint16_t from = number_at(packet->payload, 0), to = number_at(packet->payload, 2);
  if (packet->protocol == IPPROTO_UDP) return to == kRoceV2Port;
  if (packet->protocol != IPPROTO_TCP || packet->payload.size() <= kTcpFlagsOffset) return false;
  if (!addresses_.contains(packet->source) || !addresses_.contains(packet->destination)) {
    return false;
  }
  const std::pair<uint16_t, uint16_t> ports = std::minmax(from, to);
  if ((packet->payload[kTcpFlagsOffset] & TH_SYN) != 0) connections_.insert(ports);
  return connections_.contains(ports);
}

}  // namespace conform::agent
