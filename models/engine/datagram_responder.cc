#include "engine/datagram_responder.h"

#include "engine/opcode.h"

namespace models::engine {
namespace {

// QP0 is outside all partitions, and QP1 is in every partition of its port.
std::optional<uint16_t> admitting_pkey(const Context& qp, uint16_t pkey) {
  if (qp.service() == Service::Smi) return kDefaultPkey;
  std::span<const uint16_t> entries = qp.port().pkeys();
  if (qp.service() == Service::Ud) entries = entries.subspan(qp.attributes.primary.pkey_index, 1);
  for (uint16_t entry : entries) {
    if (pkeys_match(entry, pkey)) return entry;
  }
  return std::nullopt;
}

bool qkey_matches(const Context& qp, uint32_t qkey) {
  if (qp.service() == Service::Smi) return true;
  return qkey == (qp.service() == Service::Gsi ? kGsiQkey : qp.attributes.qkey);
}

bool is_blocked_loopback(const Context& qp, const Packet& packet) {
  return qp.attributes.block_multicast_loopback && packet.destination_qpn == kMulticastQpn &&
         packet.looped_back && packet.source_qpn == qp.attributes.source_qpn.value_or(qp.qpn());
}

std::optional<Status> place(Receiver& receiver, const Packet& packet) {
  std::optional<Status> status = receiver.check_room(kGrhSize + packet.payload.size());
  if (status == Status::Success && packet.grh) {
    status = receiver.place(0, encode_datagram_grh(packet));
  }
  return status == Status::Success ? receiver.place(kGrhSize, packet.payload) : status;
}

}  // namespace

void receive_datagram(Context& qp, Receiver& receiver, const Packet& packet) {
  if (packet.opcode != Opcode::SendOnly && packet.opcode != Opcode::SendOnlyWithImmediate) return;
  if (packet.payload.size() > qp.port().active_mtu() || is_blocked_loopback(qp, packet)) return;
  const std::optional<uint16_t> pkey = admitting_pkey(qp, packet.pkey);
  if (!pkey) return qp.port().count_pkey_violation();
  if (!qkey_matches(qp, packet.qkey)) return qp.port().count_qkey_violation();
  if (!receiver.acquire(packet)) return;

  const std::optional<Status> status = place(receiver, packet);
  // The sender's mistake must not stop the QP: the request stays for the next datagram.
  if (!status || status == Status::LocalLengthError) return;
  if (status != Status::Success) {
    qp.enter(State::Error);
    return receiver.complete({.status = *status});
  }

  ReceiveCompletion completion = completion_for(packet, decode_request(packet.opcode)->operation,
                                                kGrhSize + packet.payload.size());
  completion.source_qpn = packet.source_qpn;
  completion.has_grh = packet.grh.has_value();
  completion.pkey = *pkey;
  receiver.complete(completion);
}

}  // namespace models::engine
