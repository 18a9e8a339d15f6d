// Ethernet, IP and UDP around the transport headers, and the ICRC.
#include <algorithm>
#include <array>
#include <utility>

#include "byte_strings.h"
#include "conform/packet/roce_packets.h"

namespace conform::packet::rocev2 {
namespace {

constexpr Field ether_type{"eth.type", 16, Field::Style::hex};
constexpr Field vlan_tag{"eth.vlan", 16, Field::Style::hex};

constexpr std::array ethernet{&destination_mac, &source_mac, &ether_type};
constexpr std::array vlan{&vlan_tag, &ether_type};
// Each is followed by the two addresses.
constexpr std::array ipv4{&ip_version, &header_words, &dscp,       &ecn,
                          &ip_length,  &ip_id,        &ip_flags,   &fragment_offset,
                          &hop_limit,  &ip_protocol,  &ip_checksum};
constexpr std::array ipv6{&ip_version, &dscp,        &ecn,      &flow_label,
                          &ip_length,  &ip_protocol, &hop_limit};
constexpr std::array udp{&source_port, &destination_port, &udp_length, &udp_checksum};

constexpr uint16_t ipv4_type = 0x0800, ipv6_type = 0x86dd, vlan_type = 0x8100;
constexpr uint8_t udp_protocol = 17;
constexpr size_t ipv4_bytes = 20, udp_bytes = 8, icrc_bytes = 4;
constexpr size_t shortest_frame = 60;

void set_default(Packet& packet, Value value) {
  if (!packet.has(*value.field)) packet.set(std::move(value));
}

uint16_t internet_checksum(const Bytes& bytes) {
  uint32_t sum = 0;
  for (size_t i = 0; i < bytes.size(); ++i) sum += i % 2 == 0 ? bytes[i] << 8 : bytes[i];
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  return ~sum;
}

Bytes ip_header(const Packet& packet) {
  Bytes out;
  append_header(out, packet[ether_type] == ipv4_type ? Layout(ipv4) : Layout(ipv6), packet);
  append(out, packet.bytes(source_ip));
  append(out, packet.bytes(destination_ip));
  if (packet.has(ip_options)) append(out, packet.bytes(ip_options));
  return out;
}

// Annex A17, CA17-22: what the network may change counts as ones, and so does a missing LRH.
uint32_t icrc_of(const Packet& packet, std::span<const uint8_t> transport) {
  const Packet masked = packet.with(dscp(0x3f), ecn(3), flow_label(0xfffff), hop_limit(0xff),
                                    ip_checksum(0xffff), udp_checksum(0xffff));
  Bytes covered(8, 0xff);
  append(covered, ip_header(masked));
  append_header(covered, udp, masked);
  const size_t congestion_byte = covered.size() + 4;
  append(covered, transport);
  if (congestion_byte < covered.size()) covered[congestion_byte] = 0xff;
  return crc32(covered);
}

uint16_t udp_checksum_of(const Packet& packet, const Bytes& udp_payload) {
  Bytes covered = packet.bytes(source_ip);
  append(covered, packet.bytes(destination_ip));
  append_header(covered, std::array{&udp_length}, packet);
  append(covered, Bytes{0, udp_protocol});
  append_header(covered, udp, packet);
  append(covered, udp_payload);
  const uint16_t sum = internet_checksum(covered);
  return sum == 0 ? 0xffff : sum;
}

// The length of what follows the IP header, as that header gives it. Nothing if it is not IP.
std::optional<int64_t> take_ip_header(std::span<const uint8_t>& in, Packet& packet) {
  const bool is_ipv4 = packet[ether_type] == ipv4_type;
  if (!is_ipv4 && packet[ether_type] != ipv6_type) return std::nullopt;
  if (!take_header(in, is_ipv4 ? Layout(ipv4) : Layout(ipv6), packet)) return std::nullopt;
  for (const Field* address : {&source_ip, &destination_ip}) {
    if (!take_bytes(in, is_ipv4 ? 4 : 16, *address, packet)) return std::nullopt;
  }
  if (!is_ipv4) return packet[ip_length];
  const size_t size = packet[header_words] * 4;
  if (size < ipv4_bytes) return std::nullopt;
  if (size > ipv4_bytes && !take_bytes(in, size - ipv4_bytes, ip_options, packet)) {
    return std::nullopt;
  }
  return static_cast<int64_t>(packet[ip_length] - size);
}

}  // namespace

uint32_t crc32(std::span<const uint8_t> bytes) { return crc_of<0xedb88320>(bytes); }

Bytes encode_frame(const Packet& packet) {
  Bytes udp_payload = encode_transport(packet);
  const bool is_ipv4 = packet.bytes(source_ip).size() == 4;
  const size_t options = packet.has(ip_options) ? packet.bytes(ip_options).size() : 0;
  const size_t datagram = udp_bytes + udp_payload.size() + icrc_bytes;

  Packet whole = packet.with(ether_type(is_ipv4 ? ipv4_type : ipv6_type));
  set_default(whole, ip_version(is_ipv4 ? 4 : 6));
  set_default(whole, header_words((ipv4_bytes + options) / 4));
  set_default(whole, ip_length(is_ipv4 ? ipv4_bytes + options + datagram : datagram));
  set_default(whole, ip_flags(dont_fragment));
  set_default(whole, ip_protocol(udp_protocol));
  set_default(whole, ip_checksum(internet_checksum(ip_header(whole))));
  set_default(whole, destination_port(udp_port));
  set_default(whole, udp_length(datagram));
  set_default(whole, icrc(icrc_of(whole, udp_payload)));
  append(udp_payload, crc_field(whole[icrc]));
  if (whole.has(with_udp_checksum)) whole.set(udp_checksum(udp_checksum_of(whole, udp_payload)));

  Bytes frame;
  append_header(frame, ethernet, whole);
  append(frame, ip_header(whole));
  append_header(frame, udp, whole);
  append(frame, udp_payload);
  frame.resize(std::max(frame.size(), shortest_frame));
  return frame;
}

std::optional<Packet> decode_frame(std::span<const uint8_t> frame) {
  Packet outer(Malformed);
  if (!take_header(frame, ethernet, outer)) return std::nullopt;
  if (outer[ether_type] == vlan_type && !take_header(frame, vlan, outer)) return std::nullopt;
  const std::optional<int64_t> datagram = take_ip_header(frame, outer);
  if (!datagram || outer[ip_protocol] != udp_protocol || !take_header(frame, udp, outer) ||
      outer[destination_port] != udp_port) {
    return std::nullopt;
  }

  const size_t length = outer[udp_length];
  if (std::cmp_not_equal(length, *datagram) || length < udp_bytes + icrc_bytes ||
      length > udp_bytes + frame.size()) {
    return decode_transport(frame, outer).named(Malformed);
  }
  const auto transport = frame.first(length - udp_bytes - icrc_bytes);
  uint32_t carried = 0;
  for (size_t i = 0; i < icrc_bytes; ++i) carried |= uint32_t{frame[transport.size() + i]} << 8 * i;
  Packet packet = decode_transport(transport, outer);
  packet.set(icrc(carried));
  return carried == icrc_of(outer, transport) ? packet : packet.named(WrongIcrc);
}

}  // namespace conform::packet::rocev2
