#include "roce/transport_headers.h"

#include "engine/big_endian.h"
#include "engine/opcode.h"

namespace models::roce {
namespace {

using engine::Opcode;
using engine::Operation;
using engine::Packet;
using engine::Transport;

constexpr uint8_t kTransportMask = 0xe0;
constexpr uint8_t kSolicited = 0x80;
constexpr uint8_t kMigrated = 0x40;
constexpr uint8_t kVersionMask = 0x0f;
constexpr uint32_t kAckRequest = 1U << 31;
constexpr uint32_t kLow24 = 0xffffff;

// Calls field(member, width in bytes) for the members that follow the BTH, in their order on the
// wire, and reserved() for a byte between them.
template <typename AnyPacket, typename Field, typename Reserved>
void for_each_extension(AnyPacket& packet, Field field, Reserved reserved) {
  if (packet.transport == Transport::Ud) {
    field(packet.qkey, 4);
    reserved();
    field(packet.source_qpn, 3);
  }
  if (is_response(packet.opcode)) {
    if (packet.opcode == Opcode::ReadResponseMiddle) return;
    field(packet.syndrome, 1);
    field(packet.msn, 3);
    if (packet.opcode == Opcode::AtomicAcknowledge) field(packet.original, 8);
    return;
  }
  const std::optional<engine::RequestPart> part = decode_request(packet.opcode);
  if (!part) return;
  const Operation operation = part->operation;
  if (packet.transport == Transport::Xrc) {
    reserved();
    field(packet.xrc_srq, 3);
  }
  if (part->first && !is_send(operation)) {
    field(packet.remote_address, 8);
    field(packet.rkey, 4);
    if (is_atomic(operation)) {
      field(packet.swap_or_add, 8);
      field(packet.compare, 8);
    } else {
      field(packet.dma_length, 4);
    }
  }
  if (operation == Operation::SendWithInvalidate) field(packet.rkey, 4);
  if (operation == Operation::SendWithImmediate || operation == Operation::WriteWithImmediate) {
    field(packet.immediate, 4);
  }
}

bool is_known(Transport transport) {
  return transport == Transport::Rc || transport == Transport::Uc || transport == Transport::Ud ||
         transport == Transport::Xrc;
}

}  // namespace

void append_transport(const Packet& packet, ethernet::Frame& frame) {
  const auto append = [&frame](uint64_t value, size_t width) {
    while (width-- > 0) frame.push_back(value >> 8 * width);
  };
  const size_t pad = -packet.payload.size() % 4;
  append(static_cast<uint8_t>(packet.transport) | static_cast<uint8_t>(packet.opcode), 1);
  append((packet.solicited ? kSolicited : 0) | (packet.migrated ? kMigrated : 0) | pad << 4, 1);
  append(packet.pkey, 2);
  append(packet.destination_qpn & kLow24, 4);
  append((packet.ack_request ? kAckRequest : 0) | (packet.psn & kLow24), 4);
  for_each_extension(packet, append, [&] { append(0, 1); });
  frame.insert(frame.end(), packet.payload.begin(), packet.payload.end());
  append(0, pad);
}

std::optional<Packet> parse_transport(ethernet::View bytes) {
  using engine::load;
  if (bytes.size() < kBthSize || (bytes[1] & kVersionMask) != 0) return std::nullopt;
  Packet packet;
  packet.transport = static_cast<Transport>(bytes[0] & kTransportMask);
  if (!is_known(packet.transport)) return std::nullopt;
  packet.opcode = static_cast<Opcode>(bytes[0] & ~kTransportMask);
  packet.solicited = (bytes[1] & kSolicited) != 0;
  packet.migrated = (bytes[1] & kMigrated) != 0;
  packet.pkey = load<uint16_t>(bytes, 2);
  packet.destination_qpn = load<uint32_t>(bytes, 4) & kLow24;
  packet.ack_request = (load<uint32_t>(bytes, 8) & kAckRequest) != 0;
  packet.psn = load<uint32_t>(bytes, 8) & kLow24;

  size_t offset = kBthSize;
  const auto take = [&](auto& member, size_t width) {
    uint64_t value = 0;
    for (; width > 0; --width, ++offset) {
      value = value << 8 | (offset < bytes.size() ? bytes[offset] : 0);
    }
    member = value;
  };
  for_each_extension(packet, take, [&] { ++offset; });
  const size_t pad = bytes[1] >> 4 & 3;
  if (offset + pad > bytes.size()) return std::nullopt;
  packet.payload.assign(bytes.begin() + offset, bytes.end() - pad);
  return packet;
}

}  // namespace models::roce
