// A UD or SRD QP: its two queues and its completions. The engine keeps the state of both kinds,
// flushes them, and carries UD's datagrams. srd.h carries SRD's.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "efa/admin.h"
#include "efa/completion_queue.h"
#include "efa/descriptors.h"
#include "engine/queue_pair.h"
#include "engine/queues.h"

namespace models::efa {

struct Adapter;

// EFA has no management QPs, so it numbers from 0. The engine keeps 0 and 1 for those.
constexpr uint32_t engine_qpn(uint32_t number) { return number + 2; }

class QueuePair final : public engine::WorkQueues {
 public:
  QueuePair(uint32_t number, Adapter& adapter, const CreateQp& command);
  QueuePair(const QueuePair&) = delete;
  QueuePair& operator=(const QueuePair&) = delete;

  uint16_t number() const { return number_; }
  uint16_t pd() const { return created_.pd; }
  bool is_srd() const { return created_.type == CreateQp::kSrd; }
  engine::State state() const { return transport_->state(); }
  const engine::Attributes& attributes() const { return transport_->attributes(); }

  void modify(const ModifyQp& command);
  QueriedQp query() const;

  // Bytes beyond the queue are dropped.
  void write_send_queue(uint64_t offset, std::span<const uint8_t> bytes);
  // Each is ignored unless it comes through the QP's own doorbell page, and the work fits.
  void ring_send_doorbell(const Handle* uar, uint16_t posted);
  void ring_receive_doorbell(const Handle* uar, uint16_t posted);

  std::optional<engine::SendRequest> next_send() override;
  std::optional<engine::ReceiveRequest> next_receive() override;
  void complete_send(const engine::SendCompletion& completion) override;
  void complete_receive(const engine::ReceiveCompletion& completion) override;
  void raise(engine::Event /*event*/) override {}  // The driver has no events for a QP.

  // For SRD. The next receive, which stays in the queue.
  std::optional<engine::ReceiveRequest> peek_receive();
  // For SRD. Completes a request that next_send() has given to Srd::start().
  void finish(const engine::SendRequest& request, WorkStatus status, uint32_t bytes);
  void fail() { transport_->fail(); }

 private:
  engine::SendRequest decode(const SendDescriptor& descriptor) const;
  WorkStatus check(const SendDescriptor& descriptor, const engine::SendRequest& request) const;
  void report_send(uint64_t id, WorkStatus status, uint32_t bytes);

  uint16_t number_;
  Adapter& adapter_;
  CreateQp created_;
  std::shared_ptr<Handle> pd_;
  std::shared_ptr<Handle> uar_;
  std::shared_ptr<CompletionQueue> send_cq_;
  std::shared_ptr<CompletionQueue> receive_cq_;
  engine::QueuePair* transport_ = nullptr;
  std::vector<SendDescriptor> send_queue_;

  // Counts of descriptors, which wrap as those in the doorbells do.
  struct Progress {
    uint16_t posted = 0;
    uint16_t taken = 0;

    uint16_t waiting() const { return posted - taken; }
    void advance_to(uint16_t count, uint32_t depth);
  };
  Progress sends_;
  Progress receives_;
  uint32_t unfinished_ = 0;  // SRD's requests.
};

}  // namespace models::efa
