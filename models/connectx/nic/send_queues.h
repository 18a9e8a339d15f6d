// Send queues (SQs), their transport interfaces (TISes), and the rates that pace them.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>

#include "connectx/device_limits.h"
#include "connectx/nic/receive_queues.h"

namespace models::connectx::nic {

// Takes a frame, and the transport domain that sends it.
using FrameSink = std::function<void(ethernet::Frame, uint32_t domain)>;

// In kbit/s. 0 sets no limit.
using Rates = std::array<uint32_t, limits::kRates>;

struct SendInterface {
  SendInterface(uint32_t /*number*/, uint32_t domain) : domain(domain) {}

  uint32_t domain;
};

class SendQueue {
 public:
  SendQueue(uint32_t number, const Command& create, const Surroundings& surroundings,
            const ObjectTable<SendInterface>& interfaces);

  void modify(const Command& command);
  QueueState state() const { return state_; }
  void ring_doorbell(uint32_t uar);

  // Carries out a few WQEs. Returns when to go on, or nothing if only a doorbell brings more.
  std::optional<engine::Time> run(const FrameSink& sink, const Rates& rates);

 private:
  // Returns how many bytes were sent.
  size_t execute(const WorkRings::SendWqe& wqe, const FrameSink& sink);

  Surroundings surroundings_;
  uint32_t number_;
  uint32_t pd_;
  uint32_t uar_;
  Cqe::Owner owner_;
  uint32_t domain_;
  WorkRings rings_;
  std::shared_ptr<CompletionQueue> cq_;
  QueueState state_ = QueueState::Reset;
  uint32_t rate_index_ = 0;
  engine::Time paced_until_;
};

class SendQueues {
 public:
  SendQueues(const Surroundings& surroundings, FrameSink sink);

  void create(const Command& command);
  void modify(const Command& command);
  void query(const Command& command) { report_state(command, sqs_.at(command.object()).state()); }
  void destroy(const Command& command) { sqs_.remove(command.object()); }

  void create_interface(const Command& command);
  // Only a priority can change, and the link has none.
  void modify_interface(const Command& command) { interfaces_.at(command.object()); }
  void destroy_interface(const Command& command) { interfaces_.remove(command.object()); }

  void set_rate(const Command& command);

  void ring_doorbell(uint32_t uar, ConstBytes doorbell);
  std::optional<engine::Time> run();

 private:
  Surroundings surroundings_;
  FrameSink sink_;
  ObjectTable<SendInterface> interfaces_{1, 1U << limits::kLogNicObjects};
  ObjectTable<SendQueue> sqs_{limits::kFirstSq, limits::kFirstSq + (1U << limits::kLogNicObjects)};
  std::set<uint32_t> busy_;
  Rates rates_{};
};

}  // namespace models::connectx::nic
