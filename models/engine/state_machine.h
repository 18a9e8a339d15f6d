// The QueuePair that the engine makes: its states, and which of its parts acts in each.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/context.h"
#include "engine/queue_pair.h"
#include "engine/receiver.h"
#include "engine/requester.h"
#include "engine/responder.h"

namespace models::engine {

class StateMachine final : public QueuePair {
 public:
  StateMachine(Adapter& adapter, const QpDefinition& definition, WorkQueues& queues);
  StateMachine(const StateMachine&) = delete;
  StateMachine& operator=(const StateMachine&) = delete;

  const QpDefinition& definition() const override { return qp_.definition; }
  State state() const override { return qp_.state; }
  const Attributes& attributes() const override { return qp_.attributes; }
  bool draining() const override;
  uint32_t next_send_psn() const override { return parts_->requester.next_psn(); }
  uint32_t next_receive_psn() const override { return parts_->responder.expected_psn(); }
  bool modify(State next, const Attributes& attributes) override;
  void ring_doorbell() override;
  void resume(Side side, bool resolved) override;
  void fail() override;

  void take_turn();
  void receive(uint8_t port, const Packet& packet);
  void forget_srq(uint32_t number) { parts_->receiver.forget_srq(number); }

 private:
  // All that a move to Reset throws away.
  struct Parts {
    explicit Parts(Context& qp) : receiver(qp), requester(qp), responder(qp, receiver) {}

    Receiver receiver;
    Requester requester;
    Responder responder;
    bool established = false;
    bool drain_event_wanted = false;
    bool last_wqe_reported = false;
    Duration flush_interval{};
  };

  bool is_valid(const Attributes& attributes) const;
  bool is_valid(const Route& route) const;
  bool follow_migration(uint8_t port, const Packet& packet);
  bool arrived_by(const Route& route, uint8_t port, const Packet& packet) const;
  std::optional<Time> work();
  std::optional<Time> flush();
  void flush_sends();

  Context qp_;
  std::optional<Parts> parts_;
};

}  // namespace models::engine
