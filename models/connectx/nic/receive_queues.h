// Receive queues (RQs): where frames end up, for a netdev, a raw packet QP or a work queue.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>

#include "connectx/completion_queues.h"
#include "connectx/nic/queue_context.h"
#include "connectx/object_table.h"
#include "connectx/work_rings.h"
#include "engine/memory.h"
#include "ethernet/frame.h"

namespace models::connectx::nic {

// What all RQs and SQs share.
struct Surroundings {
  pci::GuestMemory& memory;
  engine::Memory& keys;
  const CompletionQueues& cqs;
  const Timer& timer;
};

// A frame, and what steering has learned about it.
struct Arrival {
  ethernet::View frame;
  const ethernet::Headers& headers;
  uint32_t flow_tag = 0;
  uint32_t hash = 0;
  uint8_t hashed_headers = 0;  // As the CQE gives them.
};

class ReceiveQueue {
 public:
  ReceiveQueue(uint32_t number, const Command& create, const Surroundings& surroundings);

  void modify(const Command& command);
  QueueState state() const { return state_; }

  // Drops the frame unless the queue is ready and has a request.
  void receive(const Arrival& arrival);
  void flush();

 private:
  void complete(Cqe entry);

  engine::Memory& keys_;
  uint32_t number_;
  uint32_t pd_;
  Cqe::Owner owner_;
  bool keeps_vlan_;
  bool keeps_fcs_;
  WorkRings rings_;
  std::shared_ptr<CompletionQueue> cq_;
  QueueState state_ = QueueState::Reset;
};

class ReceiveQueues {
 public:
  explicit ReceiveQueues(const Surroundings& surroundings);

  void create(const Command& command) { command.return_object(rqs_.add(command, surroundings_)); }
  void modify(const Command& command);
  void query(const Command& command) { report_state(command, rqs_.at(command.object()).state()); }
  void destroy(const Command& command) { rqs_.remove(command.object()); }
  void require_queue(uint32_t number) const { rqs_.at(number); }

  void receive(uint32_t number, const Arrival& arrival);

  // Flushes the queues that are in error, and returns when to look at them again.
  std::optional<engine::Time> run();

 private:
  Surroundings surroundings_;
  ObjectTable<ReceiveQueue> rqs_;
  std::set<uint32_t> failed_;
};

}  // namespace models::connectx::nic
