// Ethernet frames, without their check sequence, and the headers that a card looks at.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace models::ethernet {

using Frame = std::vector<uint8_t>;
using View = std::span<const uint8_t>;
using Mac = std::array<uint8_t, 6>;
using IpAddress = std::array<uint8_t, 16>;  // An IPv4 address is mapped, as ::ffff:a.b.c.d.

inline constexpr size_t kTypeOffset = 12;
inline constexpr size_t kHeaderSize = 14;
inline constexpr size_t kTagSize = 4;
inline constexpr size_t kFcsSize = 4;
inline constexpr size_t kShortestFrame = 60;
inline constexpr size_t kIpv4HeaderSize = 20;
inline constexpr size_t kIpv6HeaderSize = 40;
inline constexpr size_t kUdpHeaderSize = 8;

inline constexpr uint16_t kIpv4 = 0x0800;
inline constexpr uint16_t kIpv6 = 0x86dd;
inline constexpr uint16_t kCustomerVlan = 0x8100;
inline constexpr uint16_t kServiceVlan = 0x88a8;
inline constexpr uint8_t kTcp = 6;
inline constexpr uint8_t kUdp = 17;

struct VlanTag {
  uint16_t id() const { return control & 0xfff; }

  uint16_t type = kCustomerVlan;
  uint16_t control = 0;  // Priority, drop eligibility and id.
};

// Offsets count from the start of the frame. Each header lies wholly within the frame.
struct IpHeader {
  uint8_t version = 0;
  size_t offset = 0;
  size_t payload = 0;
  std::optional<size_t> end;  // Empty if the header gives a length that the frame does not have.
  IpAddress source{};
  IpAddress destination{};
  uint8_t protocol = 0;
  uint8_t traffic_class = 0;
  uint8_t hop_limit = 0;
  uint32_t flow_label = 0;
  bool is_fragment = false;
  bool may_be_fragmented = false;
};

// Of TCP or UDP. It starts at the IP header's payload.
struct TransportHeader {
  size_t payload = 0;
  uint16_t source_port = 0;
  uint16_t destination_port = 0;
  uint16_t tcp_flags = 0;
};

struct Headers {
  Mac destination{};
  Mac source{};
  std::optional<VlanTag> vlan;  // The outermost tag.
  uint16_t type = 0;            // What follows the tags.
  size_t payload = 0;
  std::optional<IpHeader> ip;
  std::optional<TransportHeader> transport;
};

// Empty if the frame has no whole Ethernet header.
std::optional<Headers> parse(View frame);
std::optional<IpHeader> parse_ipv6(View frame, size_t offset);

// The 4 or 16 bytes that a header of this version holds.
inline View on_the_wire(const IpAddress& address, uint8_t version) {
  return View(address).last(version == 4 ? 4 : address.size());
}

inline bool is_multicast(const Mac& mac) { return (mac[0] & 1) != 0; }

// The frame has a whole Ethernet header, and for remove_tag() a tag.
void insert_tag(Frame& frame, VlanTag tag);
void remove_tag(Frame& frame);

}  // namespace models::ethernet
