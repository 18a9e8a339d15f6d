// One queue pair (QP): joins its rings, CQs and events to its state machine in the engine.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "connectx/command.h"
#include "connectx/completion_queues.h"
#include "connectx/event_queues.h"
#include "connectx/memory_keys.h"
#include "connectx/page_faults.h"
#include "connectx/qp_context.h"
#include "connectx/shared_receive_queues.h"
#include "connectx/tag_matcher.h"
#include "connectx/work_rings.h"
#include "engine/engine.h"

namespace models::connectx {

class QueuePair final : private engine::WorkQueues {
 public:
  // What all QPs share.
  struct Surroundings {
    pci::GuestMemory& memory;
    engine::Engine& engine;
    EventQueues& events;
    MemoryKeys& keys;
    const CompletionQueues& cqs;
    const SharedReceiveQueues& srqs;
  };

  QueuePair(uint32_t number, const Command& create, const Surroundings& surroundings);
  ~QueuePair() override;

  void modify(const Command& command, Transition transition);
  void move_to_error();
  void reset();
  void query(const Command& command) const;

  void ring_doorbell(uint32_t uar);
  void resume(const FaultAnswer& answer);

 private:
  std::optional<engine::SendRequest> next_send() override;
  std::optional<engine::ReceiveRequest> next_receive() override;
  std::optional<engine::ReceiveRequest> next_shared_receive(engine::SharedReceiveQueue& srq,
                                                            const engine::Packet& packet) override;
  void complete_send(const engine::SendCompletion& completion) override;
  void complete_receive(const engine::ReceiveCompletion& completion) override;
  void raise(engine::Event event) override;
  void page_fault(const engine::PageFault& fault) override;

  bool fetches_rendezvous() const { return matcher_ && matcher_->fetches(); }
  void move_unconditionally(engine::State state);
  uint32_t created_with(Field field) const { return get(created_, field); }

  Surroundings surroundings_;
  uint32_t number_;
  std::array<uint8_t, qp::kContextSize> created_;
  WorkRings rings_;
  std::shared_ptr<CompletionQueue> send_cq_;
  std::shared_ptr<CompletionQueue> receive_cq_;
  std::shared_ptr<SharedReceiveQueue> srq_;
  std::optional<TagMatcher> matcher_;  // If the SRQ matches tags.
  engine::QueuePair* transport_ = nullptr;
  uint8_t life_ = 0;  // As in FaultToken.
};

}  // namespace models::connectx
