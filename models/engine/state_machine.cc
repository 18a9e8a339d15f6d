#include "engine/state_machine.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "engine/datagram_responder.h"
#include "engine/opcode.h"

namespace models::engine {
namespace {

// A receive rings no doorbell, so a QP in Error looks for new ones, less often the fewer it finds.
constexpr Duration kShortestFlushInterval = std::chrono::milliseconds(1);
constexpr Duration kLongestFlushInterval = std::chrono::milliseconds(32);

constexpr uint8_t kLargestTimerCode = 31;
constexpr uint8_t kLargestRetryCount = 7;

// Leaves out the moves to Reset and Error, which every state has.
bool transition_exists(State from, State to) {
  switch (to) {
    case State::Init:
      return from == State::Reset || from == State::Init;
    case State::Rtr:
      return from == State::Init;
    case State::Rts:
      return from == State::Rtr || from == State::Rts || from == State::Sqd || from == State::Sqe;
    case State::Sqd:
      return from == State::Rts || from == State::Sqd;
    default:
      return false;
  }
}

}  // namespace

StateMachine::StateMachine(Adapter& adapter, const QpDefinition& definition, WorkQueues& queues)
    : qp_{adapter, queues, definition}, parts_(std::in_place, qp_) {}

bool StateMachine::draining() const {
  return qp_.state == State::Sqd && parts_->requester.has_started_work();
}

bool StateMachine::modify(State next, const Attributes& attributes) {
  const State previous = qp_.state;
  if (next == State::Reset) {
    qp_.attributes = {};
    qp_.failed = false;
    qp_.requester_paging = qp_.responder_paging = {};
    parts_.emplace(qp_);
  } else if (next != State::Error) {
    if (!transition_exists(previous, next) || !is_valid(attributes)) return false;
    // The PSNs of requests under way were counted with the old MTU.
    const bool connected = previous != State::Reset && previous != State::Init;
    if (connected && attributes.mtu != qp_.attributes.mtu) return false;
    const bool migrates = connected && qp_.attributes.migration == Migration::Armed &&
                          attributes.migration == Migration::Migrated;
    if (migrates && !is_valid(attributes.alternate)) return false;

    qp_.attributes = attributes;
    if (migrates) qp_.migrate();
    if (next == State::Rtr) parts_->responder.start(attributes.receive_psn & kPsnMask);
    if (previous == State::Rtr) parts_->requester.start(attributes.send_psn & kPsnMask);
    if (previous == State::Rts) parts_->drain_event_wanted = attributes.notify_when_drained;
  }
  parts_->requester.notice_posted();
  qp_.enter(next);
  return true;
}

bool StateMachine::is_valid(const Attributes& attributes) const {
  const uint32_t mtu = attributes.mtu;
  return is_valid(attributes.primary) &&
         (attributes.migration == Migration::Migrated || is_valid(attributes.alternate)) &&
         std::has_single_bit(mtu) && mtu >= 256 && mtu <= 4096 &&
         attributes.max_message_size <= 1U << 31 && attributes.retry_count <= kLargestRetryCount &&
         attributes.rnr_retry <= kLargestRetryCount &&
         attributes.min_rnr_timer <= kLargestTimerCode;
}

bool StateMachine::is_valid(const Route& route) const {
  const auto port = qp_.adapter.ports.find(route.port);
  return port != qp_.adapter.ports.end() && route.pkey_index < port->second->pkeys().size() &&
         route.ack_timeout <= kLargestTimerCode;
}

void StateMachine::ring_doorbell() {
  parts_->requester.notice_posted();
  qp_.wake();
}

void StateMachine::resume(Side side, bool resolved) {
  if (!qp_.paging(side).waiting()) return;
  qp_.paging(side).end(resolved);
  if (side == Side::Requester) parts_->requester.restart_ack_timer();
  qp_.wake();
}

void StateMachine::fail() {
  if (qp_.state == State::Reset || qp_.state == State::Error) return;
  qp_.failed = true;
  qp_.wake();
}

void StateMachine::take_turn() {
  if (std::exchange(qp_.failed, false)) {
    qp_.state = State::Error;
    qp_.queues.raise(Event::Fatal);
  }
  qp_.adapter.scheduler.set_alarm(qp_.qpn(), qp_.state == State::Error ? flush() : work());
}

// Returns when the QP next needs a turn without being woken.
std::optional<Time> StateMachine::work() {
  if (qp_.can_receive() && parts_->responder.take_turn()) qp_.wake();
  if (qp_.state == State::Sqe) flush_sends();
  if (!qp_.can_send()) return std::nullopt;

  if (parts_->requester.take_turn()) qp_.wake();
  if (qp_.state == State::Sqd && !draining() && std::exchange(parts_->drain_event_wanted, false)) {
    qp_.queues.raise(Event::SendQueueDrained);
  }
  return parts_->requester.alarm();
}

std::optional<Time> StateMachine::flush() {
  flush_sends();
  int flushed = 0;
  while (flushed < kBurst && parts_->receiver.flush_one()) ++flushed;
  qp_.adapter.work_done += flushed;
  if (flushed == kBurst) qp_.wake();

  if (qp_.service() == Service::Xrc) return std::nullopt;
  if (qp_.definition.srq) {
    if (!std::exchange(parts_->last_wqe_reported, true)) qp_.queues.raise(Event::LastWqeReached);
    return std::nullopt;
  }
  if (!qp_.definition.has_receive_queue) return std::nullopt;

  Duration& interval = parts_->flush_interval;
  interval = flushed > 0 ? kShortestFlushInterval
                         : std::clamp(2 * interval, kShortestFlushInterval, kLongestFlushInterval);
  return qp_.adapter.clock.now() + interval;
}

void StateMachine::flush_sends() {
  for (int i = 0; i < kBurst; ++i) {
    if (!parts_->requester.flush_one()) return;
    ++qp_.adapter.work_done;
  }
  qp_.wake();
}

void StateMachine::receive(uint8_t port, const Packet& packet) {
  if (!qp_.can_receive() || packet.transport != transport_of(qp_.service())) return;
  if (!is_connected(qp_.service())) {
    if (port == qp_.attributes.primary.port) receive_datagram(qp_, parts_->receiver, packet);
    return;
  }

  if (!follow_migration(port, packet) || !arrived_by(qp_.attributes.primary, port, packet)) return;
  if (!pkeys_match(qp_.pkey(), packet.pkey)) return qp_.port().count_pkey_violation();
  if (qp_.attributes.migration == Migration::Rearm && !packet.migrated) {
    qp_.attributes.migration = Migration::Armed;
  }

  if (is_response(packet.opcode)) {
    if (is_reliable(qp_.service())) parts_->requester.receive(packet);
    return;
  }
  if (qp_.state == State::Rtr && !std::exchange(parts_->established, true)) {
    qp_.queues.raise(Event::CommunicationEstablished);
  }
  parts_->responder.receive(packet);
}

// An armed QP migrates when its peer has. Returns false if the peer took some other route.
bool StateMachine::follow_migration(uint8_t port, const Packet& packet) {
  if (qp_.attributes.migration != Migration::Armed || !packet.migrated) return true;
  if (!arrived_by(qp_.attributes.alternate, port, packet)) {
    qp_.queues.raise(Event::PathMigrationError);
    return false;
  }
  qp_.migrate();
  return true;
}

bool StateMachine::arrived_by(const Route& route, uint8_t port, const Packet& packet) const {
  return port == route.port && qp_.adapter.ports.at(port)->comes_from(route.path, packet);
}

}  // namespace models::engine
