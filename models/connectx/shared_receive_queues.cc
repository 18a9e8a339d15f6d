#include "connectx/shared_receive_queues.h"

#include <tuple>
#include <utility>

#include "connectx/device_limits.h"
#include "connectx/wqe.h"

namespace models::connectx {
namespace {

// The input of the commands that create and arm, and the output of the query, agree on these.
namespace plain {
constexpr Field kChangesLimit{0x0bf, 1};
constexpr Field kState{0x108, 4};
constexpr Field kPageOffset{0x2ab, 5};
constexpr Field kLimit{0x2b0, 16};
constexpr Field kPd{0x2c8, 24};
constexpr Field kDoorbellRecord{0x300, 64};
constexpr Field kLogStride{0x38c, 4};
constexpr Field kLogPageSize{0x393, 5};
constexpr Field kLogSize{0x39b, 5};
constexpr uint8_t kReady = 1;
}  // namespace plain

namespace xrc {
constexpr Field kLimitToArm{0x070, 16};
constexpr Field kLogSize{0x084, 4};
constexpr Field kLogSegments{0x0a5, 3};
constexpr Field kDomain{0x0a8, 24};
constexpr Field kPageOffset{0x0c0, 6};
constexpr Field kCq{0x0c8, 24};
constexpr Field kLogPageSize{0x102, 6};
constexpr Field kUserIndex{0x108, 24};
constexpr Field kPd{0x148, 24};
constexpr Field kLimit{0x160, 16};
constexpr Field kDoorbellRecord{0x1c0, 64};
}  // namespace xrc

// The ring is described as a plain one's, but further into the command.
namespace tagged {
constexpr Field kTopology{0x094, 4};
constexpr Field kUserIndex{0x0a8, 24};
constexpr Field kCq{0x0c8, 24};
constexpr Field kLogTags{0x180, 4};
constexpr uint8_t kMatchesTags = 1;
constexpr size_t kShift = SharedReceiveQueues::kTagMatchingPageList - Command::kPageList;
}  // namespace tagged

// In the first segment of a WQE.
constexpr Field kNextWqe = bytes_at(2, 2);

constexpr uint32_t kLogSegmentSize = 4;

uint32_t narrow(const Command& command, Field field) { return get(command.in, field); }

SharedReceiveQueue::Definition plain_ring(const Command& command) {
  return {.log_size = narrow(command, plain::kLogSize),
          .log_stride = narrow(command, plain::kLogStride),
          .pages = {command.page_list(), get(command.in, plain::kLogPageSize),
                    get(command.in, plain::kPageOffset)},
          .doorbell_record = get(command.in, plain::kDoorbellRecord)};
}

}  // namespace

SharedReceiveQueue::SharedReceiveQueue(uint32_t number, const Definition& definition,
                                       pci::GuestMemory& memory, EventQueues& events)
    : memory_(memory),
      events_(events),
      number_(number),
      size_(1U << definition.log_size),
      stride_(1U << definition.log_stride),
      doorbell_record_(definition.doorbell_record),
      cq_(definition.cq),
      user_index_(definition.user_index),
      buffer_(memory, definition.pages, uint64_t{size_} * stride_) {
  if (definition.log_tags) tags_.emplace(*definition.log_tags);
  gives_back_on_fault = !tags_;
}

void SharedReceiveQueue::arm(uint32_t new_limit) {
  require(new_limit < size_, "the limit exceeds the SRQ");
  limit = new_limit;
}

uint32_t SharedReceiveQueue::posted() {
  return static_cast<uint16_t>(memory_.load_counter(doorbell_record_) - taken_);
}

std::optional<engine::ReceiveRequest> SharedReceiveQueue::next_receive() {
  if (posted() == 0) return std::nullopt;
  std::array<uint8_t, 1U << limits::kLogReceiveWqeSize> storage;
  const Bytes wqe = std::span(storage).first(stride_);
  buffer_.read(head_ * stride_, wqe);
  ++taken_;
  return engine::ReceiveRequest{.id = std::exchange(head_, get(wqe, kNextWqe) % size_),
                                .segments = decode_scatter_list(wqe.subspan(kSegmentSize))};
}

void SharedReceiveQueue::limit_reached() {
  events_.report_queue(EventType::SrqLimitReached, number_);
}

void SharedReceiveQueue::complete_xrc_receive(const engine::ReceiveCompletion& completion) {
  // An overrun is reported by the CQ. The QP serves other SRQs too, so it carries on.
  if (cq_) std::ignore = report(Cqe(completion, owner()));
}

SharedReceiveQueues::SharedReceiveQueues(pci::GuestMemory& memory, EventQueues& events,
                                         engine::Engine& engine)
    : memory_(memory), events_(events), engine_(engine), queues_(1, 1U << limits::kLogSrqs) {}

SharedReceiveQueue& SharedReceiveQueues::add(const Command& command,
                                             const SharedReceiveQueue::Definition& definition) {
  require(definition.log_size <= limits::kLogWorkQueueSize, "the SRQ is too large");
  require(definition.log_stride >= kLogSegmentSize &&
              definition.log_stride <= limits::kLogReceiveWqeSize,
          "no such size of WQE");
  const uint32_t number = queues_.add(definition, memory_, events_);
  SharedReceiveQueue& queue = queues_.at(number);
  if (!engine_.add_srq(number, queue)) throw std::logic_error("the engine refuses a new SRQ");
  command.return_object(number);
  return queue;
}

void SharedReceiveQueues::create_plain(const Command& command, const ObjectTable<Handle>& pds) {
  const uint32_t pd = narrow(command, plain::kPd);
  pds.at(pd);
  SharedReceiveQueue& queue = add(command, plain_ring(command));
  queue.pd = pd;
  queue.limit = narrow(command, plain::kLimit);
}

void SharedReceiveQueues::create_xrc(const Command& command, const ObjectTable<Handle>& pds,
                                     const ObjectTable<Handle>& xrc_domains,
                                     const CompletionQueues& cqs) {
  const uint32_t pd = narrow(command, xrc::kPd);
  const uint32_t domain = narrow(command, xrc::kDomain);
  pds.at(pd);
  xrc_domains.at(domain);
  SharedReceiveQueue& queue =
      add(command, {.log_size = narrow(command, xrc::kLogSize),
                    .log_stride = narrow(command, xrc::kLogSegments) + kLogSegmentSize,
                    .pages = {command.page_list(), get(command.in, xrc::kLogPageSize),
                              get(command.in, xrc::kPageOffset)},
                    .doorbell_record = get(command.in, xrc::kDoorbellRecord),
                    .cq = cqs.share(narrow(command, xrc::kCq)),
                    .user_index = narrow(command, xrc::kUserIndex)});
  queue.pd = pd;
  queue.xrc_domain = domain;
  queue.limit = narrow(command, xrc::kLimit);
}

void SharedReceiveQueues::create_tag_matching(const Command& command,
                                              const ObjectTable<Handle>& pds,
                                              const CompletionQueues& cqs) {
  const Command ring{command.in.subspan(tagged::kShift), command.out};
  const uint32_t pd = narrow(ring, plain::kPd);
  pds.at(pd);
  require(get(command.in, tagged::kTopology) == tagged::kMatchesTags, "no such topology");
  require(get(command.in, tagged::kLogTags) <= limits::kLogTagListSize, "too many tags");
  SharedReceiveQueue::Definition definition = plain_ring(ring);
  definition.cq = cqs.share(narrow(command, tagged::kCq));
  definition.user_index = narrow(command, tagged::kUserIndex);
  definition.log_tags = narrow(command, tagged::kLogTags);
  SharedReceiveQueue& queue = add(command, definition);
  queue.pd = pd;
  queue.limit = narrow(ring, plain::kLimit);
}

void SharedReceiveQueues::arm_plain(const Command& command) {
  SharedReceiveQueue& queue = queues_.at(command.object());
  if (is_set(command.in, plain::kChangesLimit)) queue.arm(narrow(command, plain::kLimit));
}

void SharedReceiveQueues::arm(const Command& command) {
  queues_.at(command.object()).arm(narrow(command, xrc::kLimitToArm));
}

// The driver uses only the state and the limit of a query.
void SharedReceiveQueues::query_plain(const Command& command) const {
  put(command.out, plain::kLimit, queues_.at(command.object()).limit);
  put(command.out, plain::kState, plain::kReady);
}

void SharedReceiveQueues::query_xrc(const Command& command) const {
  put(command.out, xrc::kLimit, queues_.at(command.object()).limit);
}

void SharedReceiveQueues::query_tag_matching(const Command& command) const {
  put(command.out.subspan(tagged::kShift), plain::kLimit, queues_.at(command.object()).limit);
}

void SharedReceiveQueues::destroy(const Command& command) {
  queues_.remove(command.object());
  engine_.remove_srq(command.object());
}

}  // namespace models::connectx
