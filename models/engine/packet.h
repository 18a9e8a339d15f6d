// A transport packet as a structure. Opcodes and syndromes have their values on the wire, so a link
// that needs real bytes only has to serialise the members.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "engine/path.h"

namespace models::engine {

inline constexpr uint32_t kPsnMask = 0xffffff;
inline constexpr uint32_t kSmiQpn = 0;
inline constexpr uint32_t kGsiQpn = 1;
inline constexpr uint32_t kMulticastQpn = 0xffffff;
inline constexpr uint32_t kGsiQkey = 0x80010000;
inline constexpr uint16_t kDefaultPkey = 0xffff;
inline constexpr size_t kGrhSize = 40;
inline constexpr uint8_t kNextHeaderIsBth = 0x1b;

// The upper three bits of the BTH opcode.
enum class Transport : uint8_t { Rc = 0x00, Uc = 0x20, Ud = 0x60, Xrc = 0xa0 };

// The lower five bits of the BTH opcode.
enum class Opcode : uint8_t {
  SendFirst = 0x00,
  SendMiddle = 0x01,
  SendLast = 0x02,
  SendLastWithImmediate = 0x03,
  SendOnly = 0x04,
  SendOnlyWithImmediate = 0x05,
  WriteFirst = 0x06,
  WriteMiddle = 0x07,
  WriteLast = 0x08,
  WriteLastWithImmediate = 0x09,
  WriteOnly = 0x0a,
  WriteOnlyWithImmediate = 0x0b,
  ReadRequest = 0x0c,
  ReadResponseFirst = 0x0d,
  ReadResponseMiddle = 0x0e,
  ReadResponseLast = 0x0f,
  ReadResponseOnly = 0x10,
  Acknowledge = 0x11,
  AtomicAcknowledge = 0x12,
  CompareSwap = 0x13,
  FetchAdd = 0x14,
  SendLastWithInvalidate = 0x16,
  SendOnlyWithInvalidate = 0x17,
};

// The AETH syndrome. The lower five bits of an ACK hold credits, and of an RNR NAK a timer.
namespace syndrome {
inline constexpr uint8_t kKindMask = 0x60;
inline constexpr uint8_t kValueMask = 0x1f;
inline constexpr uint8_t kAck = 0x00;
inline constexpr uint8_t kRnrNak = 0x20;
inline constexpr uint8_t kAckWithoutCredits = 0x1f;
inline constexpr uint8_t kSequenceError = 0x60;
inline constexpr uint8_t kInvalidRequest = 0x61;
inline constexpr uint8_t kRemoteAccessError = 0x62;
inline constexpr uint8_t kRemoteOperationalError = 0x63;
}  // namespace syndrome

struct LocalRouteHeader {
  uint16_t dlid = 0;
  uint16_t slid = 0;
  uint8_t service_level = 0;
};

struct GlobalRouteHeader {
  Gid sgid{};
  Gid dgid{};
  uint8_t traffic_class = 0;
  uint32_t flow_label = 0;
  uint8_t hop_limit = 0;
};

struct Packet {
  // Filled in by the sending port.
  LocalRouteHeader lrh;
  std::optional<GlobalRouteHeader> grh;

  // BTH
  Transport transport = Transport::Rc;
  Opcode opcode = Opcode::SendOnly;
  bool solicited = false;
  bool migrated = true;  // The MigReq bit.
  bool ack_request = false;
  uint16_t pkey = kDefaultPkey;
  uint32_t destination_qpn = 0;
  uint32_t psn = 0;

  // Extended headers. The transport and the opcode say which ones the packet has.
  uint32_t qkey = 0;            // DETH
  uint32_t source_qpn = 0;      // DETH
  uint32_t xrc_srq = 0;         // XRCETH
  uint64_t remote_address = 0;  // RETH, AtomicETH
  uint32_t rkey = 0;            // RETH, AtomicETH, IETH
  uint32_t dma_length = 0;      // RETH
  uint64_t swap_or_add = 0;     // AtomicETH
  uint64_t compare = 0;         // AtomicETH
  uint8_t syndrome = 0;         // AETH
  uint32_t msn = 0;             // AETH
  uint64_t original = 0;        // AtomicAckETH
  uint32_t immediate = 0;       // ImmDt

  std::vector<uint8_t> payload;

  // Filled in by the receiving port; not on the wire.
  uint8_t dlid_path_bits = 0;
  bool looped_back = false;
  std::optional<Network> roce;
  std::optional<uint16_t> vlan_tag;
  std::optional<std::array<uint8_t, kGrhSize>> network_header;  // From a link with real bytes.
};

// An IPv6 header has the same layout.
std::array<uint8_t, kGrhSize> encode_grh(const GlobalRouteHeader& grh, uint16_t payload_length,
                                         uint8_t next_header);

// The GRH of a datagram that has one, as the first 40 bytes of a receive buffer show it.
std::array<uint8_t, kGrhSize> encode_datagram_grh(const Packet& packet);

}  // namespace models::engine
