#include "roce/framing.h"

#include <algorithm>

#include "engine/big_endian.h"
#include "ethernet/checksums.h"
#include "roce/transport_headers.h"

namespace models::roce {
namespace {

using engine::kNextHeaderIsBth;
using engine::Network;
using engine::store;
using ethernet::Frame;
using ethernet::View;

constexpr size_t kIcrcSize = 4;
constexpr uint8_t kEcnMask = 3;

struct Layout {
  explicit Layout(Network network)
      : ip_size(network == Network::Ipv4 ? ethernet::kIpv4HeaderSize : ethernet::kIpv6HeaderSize),
        bth(ip_size + (network == Network::Grh ? 0 : ethernet::kUdpHeaderSize)) {}

  size_t ip_size;
  size_t bth;  // From the start of the IP header.
};

// `packet` runs from the IP header to the pad, and holds a whole BTH. What the network may change
// counts as ones, and so does the LRH that RoCE lacks.
uint32_t icrc_of(View packet, Network network) {
  constexpr size_t kLrhSize = 8;
  constexpr size_t kCongestionByte = 4;
  const Layout layout(network);
  const size_t masked_size = layout.bth + kCongestionByte + 1;
  Frame masked(kLrhSize + masked_size, 0xff);
  const std::span header = std::span(masked).subspan(kLrhSize);
  std::ranges::copy(packet.first(masked_size - 1), header.begin());
  if (network == Network::Ipv4) {
    header[1] = header[8] = header[10] = header[11] = 0xff;
  } else {
    header[0] |= 0x0f;
    header[1] = header[2] = header[3] = header[7] = 0xff;
  }
  if (network != Network::Grh) store<uint16_t>(header, layout.bth - 2, 0xffff);
  return ethernet::crc32(packet.subspan(masked_size), ethernet::crc32(masked));
}

void write_ipv4(std::span<uint8_t> header, const engine::GlobalRouteHeader& route, size_t length) {
  constexpr uint16_t kDontFragment = 0x4000;
  header[0] = 0x45;
  header[1] = route.traffic_class;
  store<uint16_t>(header, 2, length);
  store<uint16_t>(header, 6, kDontFragment);
  header[8] = route.hop_limit;
  header[9] = ethernet::kUdp;
  std::ranges::copy(ethernet::on_the_wire(route.sgid, 4), header.begin() + 12);
  std::ranges::copy(ethernet::on_the_wire(route.dgid, 4), header.begin() + 16);
  store<uint16_t>(header, 10,
                  ~ethernet::ones_complement_sum(header.first(ethernet::kIpv4HeaderSize)));
}

uint16_t ether_type_of(Network network) {
  if (network == Network::Grh) return kEtherType;
  return network == Network::Ipv4 ? ethernet::kIpv4 : ethernet::kIpv6;
}

bool follows_the_rules(View frame, const ethernet::Headers& headers, const ethernet::IpHeader& ip,
                       Network network) {
  const Layout layout(network);
  if (!ip.end || ip.payload - ip.offset != layout.ip_size || ip.may_be_fragmented) return false;
  const size_t length = *ip.end - ip.offset;
  if (length < layout.bth + kBthSize + kIcrcSize || length % 4 != 0) return false;
  if (network == Network::Grh) return ip.protocol == kNextHeaderIsBth;
  return ip_checksum_is_right(frame, headers) &&
         engine::load<uint16_t>(frame, ip.payload + 4) == *ip.end - ip.payload;
}

}  // namespace

Frame encode(const Address& source, const engine::Path& path, const engine::Packet& packet) {
  const Layout layout(source.network);
  Frame frame(ethernet::kHeaderSize + layout.bth);
  std::ranges::copy(path.dmac, frame.begin());
  std::ranges::copy(source.mac, frame.begin() + sizeof path.dmac);
  store<uint16_t>(frame, ethernet::kTypeOffset, ether_type_of(source.network));
  append_transport(packet, frame);

  const std::span bytes = std::span(frame).subspan(ethernet::kHeaderSize);
  const size_t length = bytes.size() + kIcrcSize;
  engine::GlobalRouteHeader route{source.gid, path.dgid, path.traffic_class, path.flow_label,
                                  path.hop_limit};
  // There is no congestion management, so only the sender of a datagram can set ECN.
  if (source.network != Network::Grh && packet.transport != engine::Transport::Ud) {
    route.traffic_class &= ~kEcnMask;
  }
  if (source.network == Network::Ipv4) {
    write_ipv4(bytes, route, length);
  } else {
    const uint8_t next = source.network == Network::Grh ? kNextHeaderIsBth : ethernet::kUdp;
    std::ranges::copy(encode_grh(route, length - layout.ip_size, next), bytes.begin());
  }
  if (source.network != Network::Grh) {
    store<uint16_t>(bytes, layout.ip_size, path.udp_source_port);
    store<uint16_t>(bytes, layout.ip_size + 2, kUdpPort);
    store<uint16_t>(bytes, layout.ip_size + 4, length - layout.ip_size);
  }
  ethernet::append_crc(frame, icrc_of(bytes, source.network));
  if (source.vlan_id) {
    ethernet::insert_tag(frame,
                         {.control = static_cast<uint16_t>(path.priority << 13 | *source.vlan_id)});
  }
  return frame;
}

bool is_roce(const ethernet::Headers& headers) {
  return headers.type == kEtherType ||
         (headers.transport && headers.ip->protocol == ethernet::kUdp &&
          headers.transport->destination_port == kUdpPort);
}

std::optional<engine::Packet> decode(View frame, const ethernet::Headers& headers) {
  const bool v1 = headers.type == kEtherType;
  const auto ip = v1 ? ethernet::parse_ipv6(frame, headers.payload) : headers.ip;
  if (!ip) return std::nullopt;
  const Network v2_network = ip->version == 4 ? Network::Ipv4 : Network::Ipv6;
  const Network network = v1 ? Network::Grh : v2_network;
  if (!follows_the_rules(frame, headers, *ip, network)) return std::nullopt;

  const View bytes = frame.subspan(ip->offset, *ip->end - ip->offset - kIcrcSize);
  Frame icrc;
  ethernet::append_crc(icrc, icrc_of(bytes, network));
  if (!std::ranges::equal(icrc, frame.subspan(*ip->end - kIcrcSize, kIcrcSize)))
    return std::nullopt;

  const Layout layout(network);
  std::optional<engine::Packet> packet = parse_transport(bytes.subspan(layout.bth));
  if (!packet) return std::nullopt;
  packet->grh = {ip->source, ip->destination, ip->traffic_class, ip->flow_label, ip->hop_limit};
  packet->roce = network;
  if (headers.vlan) packet->vlan_tag = headers.vlan->control;
  // An IPv4 header takes the second half of the room for a GRH.
  packet->network_header.emplace();
  std::ranges::copy_backward(bytes.first(layout.ip_size), packet->network_header->end());
  return packet;
}

}  // namespace models::roce
