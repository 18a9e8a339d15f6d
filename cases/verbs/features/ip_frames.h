// Frames with IP and TCP or UDP headers. Like all frames of these cases they go to the allowed
// group's MAC address. Their IP addresses are those set aside for documentation.
#pragma once

#include "frames.h"

namespace conform {

inline Bytes big_endian(uint64_t value, size_t size) {
  Bytes bytes(size);
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte, value >>= 8) *byte = value;
  return bytes;
}

inline Bytes internet_checksum(const Bytes& bytes) {
  uint32_t sum = 0;
  for (size_t i = 0; i < bytes.size(); ++i) sum += i % 2 == 0 ? bytes[i] << 8 : bytes[i];
  while (sum > UINT16_MAX) sum = (sum & UINT16_MAX) + (sum >> 16);
  return big_endian(~sum, 2);
}

struct IpFrame {
  static constexpr size_t ip_at = 14;
  static constexpr size_t ip_checksum_at = ip_at + 10;

  Bytes source_ip() const {
    return ipv6 ? Bytes{0x20, 0x01, 0x0d, 0xb8} + big_endian(source_host, 12)
                : Bytes{203, 0, 113, source_host};
  }
  Bytes destination_ip() const {
    return ipv6 ? Bytes{0xff, 0x02} + big_endian(0x0db8'0000'0000 + destination_host, 14)
                : Bytes{233, 252, 0, destination_host};
  }

  size_t transport_at() const { return ip_at + (ipv6 ? 40 : 20); }
  size_t transport_checksum_at() const {
    return transport_at() + (protocol == IPPROTO_TCP ? 16 : 6);
  }
  size_t payload_at() const { return transport_at() + (protocol == IPPROTO_TCP ? 20 : 8); }

  // With both checksums right.
  Bytes bytes() const {
    const size_t length = payload_at() - transport_at() + payload.size();
    const Bytes addresses = source_ip() + destination_ip();
    const Bytes ports = big_endian(source_port, 2) + big_endian(destination_port, 2);
    const Bytes transport = protocol == IPPROTO_TCP
                                ? ports + big_endian(sequence, 4) + zeros(4) +
                                      Bytes{0x50, 0x10, 1, 0} + zeros(4) + payload
                                : ports + big_endian(length, 2) + zeros(2) + payload;
    Bytes ip = ipv6 ? big_endian(6U << 28 | traffic_class << 20 | flow_label, 4) +
                          big_endian(length, 2) + Bytes{protocol, hop_limit} + addresses
                    : Bytes{0x45, traffic_class} + big_endian(20 + length, 2) +
                          Bytes{0, 0, 0x40, 0, hop_limit, protocol, 0, 0} + addresses;
    if (!ipv6) ip = ip.with(ip_checksum_at - ip_at, internet_checksum(ip));
    return (frame(ipv6 ? 0x86dd : 0x0800).slice(0, ip_at) + ip + transport)
        .with(transport_checksum_at(), internet_checksum(addresses + Bytes{0, protocol} +
                                                         big_endian(length, 2) + transport));
  }

  bool ipv6 = false;
  uint8_t protocol = IPPROTO_UDP;
  uint8_t source_host = 0x35;
  uint8_t destination_host = 0x9c;
  uint16_t source_port = 0xc123;
  uint16_t destination_port = 0xd456;
  uint8_t traffic_class = 0x28;
  uint8_t hop_limit = 1;
  uint32_t flow_label = 0x12345;
  uint32_t sequence = 0x01020304;
  Bytes payload = pattern(70);
};

inline const Parameter<uint8_t> ip_protocol{{"udp", IPPROTO_UDP}, {"tcp", IPPROTO_TCP}};

}  // namespace conform
