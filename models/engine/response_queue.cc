#include "engine/response_queue.h"

#include <algorithm>
#include <utility>

#include "engine/opcode.h"

namespace models::engine {

void ResponseQueue::push(const Response& response) {
  const bool coalesces = response.kind == Response::Kind::Acknowledge && !empty() &&
                         responses_.back().kind == Response::Kind::Acknowledge;
  if (!coalesces) {
    responses_.push_back(response);
  } else if (response.psn >= responses_.back().psn) {
    responses_.back() = response;
  }
}

void ResponseQueue::drop_from(Psn psn) {
  std::erase_if(responses_, [&](const Response& response) {
    return response.psn + packet_count(response.remaining, qp_.attributes.mtu) > psn;
  });
}

size_t ResponseQueue::resources_in_use() const {
  return std::ranges::count_if(responses_, [](const Response& response) {
    return response.kind != Response::Kind::Acknowledge && !response.replay;
  });
}

bool ResponseQueue::send() {
  stalled_ = false;
  for (int i = 0; i < kBurst && !empty() && !stalled_; ++i) {
    if (!send_next_packet()) return false;
  }
  return true;
}

bool ResponseQueue::send_next_packet() {
  Response& response = responses_.front();
  Packet packet;
  packet.opcode = Opcode::Acknowledge;
  packet.psn = response.psn & kPsnMask;
  packet.msn = response.msn;
  packet.syndrome = response.syndrome;

  if (response.kind == Response::Kind::Atomic) {
    packet.opcode = Opcode::AtomicAcknowledge;
    packet.original = response.original;
  } else if (response.kind == Response::Kind::Read) {
    const uint32_t size = std::min(response.remaining, qp_.attributes.mtu);
    packet.payload.resize(size);
    if (size != 0 && !qp_.adapter.memory.read(response.source, packet.payload)) {
      stalled_ = qp_.awaits_remote_pages(response.source, response.remaining);
      if (stalled_) return true;
      packet.payload.clear();
      packet.syndrome = syndrome::kRemoteAccessError;
      qp_.transmit(std::move(packet));
      responses_.clear();
      return false;
    }
    packet.opcode = read_response_opcode(!response.begun, size == response.remaining);
    response.begun = true;
    response.source.address += size;
    response.remaining -= size;
    ++response.psn;
  }

  if (response.remaining == 0) responses_.pop_front();
  qp_.transmit(std::move(packet));
  return true;
}

}  // namespace models::engine
