// Shared receive queues (SRQs). Plain ones ("receive memory pools"), XRC ones and tag-matching ones
// have commands of their own, but all have the same ring and share their numbers.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "connectx/command.h"
#include "connectx/completion_queues.h"
#include "connectx/event_queues.h"
#include "connectx/object_table.h"
#include "connectx/queue_buffer.h"
#include "connectx/tag_list.h"
#include "engine/engine.h"

namespace models::connectx {

class SharedReceiveQueue final : public engine::SharedReceiveQueue {
 public:
  struct Definition {
    uint32_t log_size;
    uint32_t log_stride;
    QueueBuffer::Pages pages;
    uint64_t doorbell_record;
    // For an XRC or tag-matching SRQ.
    std::shared_ptr<CompletionQueue> cq;
    uint32_t user_index = 0;
    std::optional<uint32_t> log_tags;
  };

  SharedReceiveQueue(uint32_t number, const Definition& definition, pci::GuestMemory& memory,
                     EventQueues& events);

  void arm(uint32_t new_limit);

  // Null unless the SRQ matches tags.
  TagList* tags() { return tags_ ? &*tags_ : nullptr; }
  // For an SRQ that has a CQ. report() returns false if that has overrun.
  Cqe::Owner owner() const { return {user_index_, number_}; }
  [[nodiscard]] bool report(const Cqe& entry) const { return cq_->add(entry); }

  std::optional<engine::ReceiveRequest> next_receive() override;
  uint32_t posted() override;
  void limit_reached() override;
  void complete_xrc_receive(const engine::ReceiveCompletion& completion) override;

 private:
  pci::GuestMemory& memory_;
  EventQueues& events_;
  uint32_t number_;
  uint32_t size_;
  uint32_t stride_;
  uint64_t doorbell_record_;
  std::shared_ptr<CompletionQueue> cq_;
  uint32_t user_index_;
  QueueBuffer buffer_;
  std::optional<TagList> tags_;

  // The WQEs are a linked list, since their completions may come in any order.
  uint32_t head_ = 0;
  uint16_t taken_ = 0;
};

class SharedReceiveQueues {
 public:
  SharedReceiveQueues(pci::GuestMemory& memory, EventQueues& events, engine::Engine& engine);

  void create_plain(const Command& command, const ObjectTable<Handle>& pds);
  void arm_plain(const Command& command);
  void query_plain(const Command& command) const;

  void create_xrc(const Command& command, const ObjectTable<Handle>& pds,
                  const ObjectTable<Handle>& xrc_domains, const CompletionQueues& cqs);
  void arm(const Command& command);  // Also for a tag-matching SRQ.
  void query_xrc(const Command& command) const;

  static constexpr size_t kTagMatchingPageList = 0x150;
  void create_tag_matching(const Command& command, const ObjectTable<Handle>& pds,
                           const CompletionQueues& cqs);
  void query_tag_matching(const Command& command) const;

  void destroy(const Command& command);

  std::shared_ptr<SharedReceiveQueue> share(uint32_t number) const { return queues_.share(number); }

 private:
  SharedReceiveQueue& add(const Command& command, const SharedReceiveQueue::Definition& definition);

  pci::GuestMemory& memory_;
  EventQueues& events_;
  engine::Engine& engine_;
  ObjectTable<SharedReceiveQueue> queues_;
};

}  // namespace models::connectx
