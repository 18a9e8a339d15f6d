#include "ethernet/frame.h"

#include <algorithm>

#include "engine/big_endian.h"

namespace models::ethernet {
namespace {

using engine::load;

constexpr size_t kTcpHeaderSize = 20;

template <size_t size>
std::array<uint8_t, size> bytes_at(View bytes, size_t offset) {
  std::array<uint8_t, size> taken{};
  std::ranges::copy(bytes.subspan(offset, size), taken.begin());
  return taken;
}

IpAddress mapped(View header, size_t offset) {
  IpAddress address{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  std::ranges::copy(header.subspan(offset, 4), address.end() - 4);
  return address;
}

std::optional<IpHeader> parse_ipv4(View frame, size_t offset) {
  const View header = frame.subspan(offset);
  if (header.size() < kIpv4HeaderSize || header[0] >> 4 != 4) return std::nullopt;
  const size_t size = size_t{header[0] & 0xfU} * 4;
  if (size < kIpv4HeaderSize || size > header.size()) return std::nullopt;

  const size_t length = load<uint16_t>(header, 2);
  const auto fragment = load<uint16_t>(header, 6);
  IpHeader ip{.version = 4,
              .offset = offset,
              .payload = offset + size,
              .source = mapped(header, 12),
              .destination = mapped(header, 16),
              .protocol = header[9],
              .traffic_class = header[1],
              .hop_limit = header[8],
              .is_fragment = (fragment & 0x3fff) != 0,
              .may_be_fragmented = (fragment & 0x4000) == 0};
  if (length >= size && length <= header.size()) ip.end = offset + length;
  return ip;
}

std::optional<TransportHeader> parse_transport(View frame, const IpHeader& ip) {
  const View header = frame.subspan(ip.payload);
  const bool tcp = ip.protocol == kTcp;
  const size_t least = tcp ? kTcpHeaderSize : kUdpHeaderSize;
  if ((!tcp && ip.protocol != kUdp) || ip.is_fragment || header.size() < least) return std::nullopt;
  const size_t size = tcp ? size_t{header[12]} / 16 * 4 : least;
  if (size < least || size > header.size()) return std::nullopt;
  return TransportHeader{
      .payload = ip.payload + size,
      .source_port = load<uint16_t>(header, 0),
      .destination_port = load<uint16_t>(header, 2),
      .tcp_flags = static_cast<uint16_t>(tcp ? load<uint16_t>(header, 12) & 0x1ff : 0)};
}

}  // namespace

std::optional<IpHeader> parse_ipv6(View frame, size_t offset) {
  constexpr uint8_t kFragmentHeader = 44;
  const View header = frame.subspan(offset);
  if (header.size() < kIpv6HeaderSize || header[0] >> 4 != 6) return std::nullopt;
  const auto first_word = load<uint32_t>(header, 0);
  IpHeader ip{.version = 6,
              .offset = offset,
              .payload = offset + kIpv6HeaderSize,
              .source = bytes_at<sizeof(IpAddress)>(header, 8),
              .destination = bytes_at<sizeof(IpAddress)>(header, 24),
              .protocol = header[6],
              .traffic_class = static_cast<uint8_t>(first_word >> 20),
              .hop_limit = header[7],
              .flow_label = first_word & 0xfffff,
              .is_fragment = header[6] == kFragmentHeader};
  const size_t end = ip.payload + load<uint16_t>(header, 4);
  if (end <= frame.size()) ip.end = end;
  return ip;
}

std::optional<Headers> parse(View frame) {
  if (frame.size() < kHeaderSize) return std::nullopt;
  Headers headers{.destination = bytes_at<sizeof(Mac)>(frame, 0),
                  .source = bytes_at<sizeof(Mac)>(frame, sizeof(Mac)),
                  .type = load<uint16_t>(frame, kTypeOffset),
                  .payload = kHeaderSize};
  while ((headers.type == kCustomerVlan || headers.type == kServiceVlan) &&
         frame.size() >= headers.payload + kTagSize) {
    if (!headers.vlan) headers.vlan = {headers.type, load<uint16_t>(frame, headers.payload)};
    headers.type = load<uint16_t>(frame, headers.payload + 2);
    headers.payload += kTagSize;
  }
  if (headers.type == kIpv4) headers.ip = parse_ipv4(frame, headers.payload);
  if (headers.type == kIpv6) headers.ip = parse_ipv6(frame, headers.payload);
  if (headers.ip) headers.transport = parse_transport(frame, *headers.ip);
  return headers;
}

void insert_tag(Frame& frame, VlanTag tag) {
  frame.insert(frame.begin() + kTypeOffset, kTagSize, 0);
  engine::store<uint16_t>(frame, kTypeOffset, tag.type);
  engine::store<uint16_t>(frame, kTypeOffset + 2, tag.control);
}

void remove_tag(Frame& frame) {
  frame.erase(frame.begin() + kTypeOffset, frame.begin() + kTypeOffset + kTagSize);
}

}  // namespace models::ethernet
