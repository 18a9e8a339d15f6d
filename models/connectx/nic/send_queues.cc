#include "connectx/nic/send_queues.h"

#include "connectx/nic/send_wqe.h"
#include "connectx/wqe.h"

namespace models::connectx::nic {
namespace {

constexpr Field kRateIndex{0x0f0, 16};
constexpr Field kInterfaces{0x100, 16};
constexpr Field kInterface{0x168, 24};
constexpr uint32_t kChangesRate = 0;

constexpr int kBurst = 32;

// mlx5e has SQs without an interface, for WQEs that send nothing.
uint32_t domain_of(const Command& create, const ObjectTable<SendInterface>& interfaces) {
  const ConstBytes context = context_of(create);
  return is_set(context, kInterfaces) ? interfaces.at(get(context, kInterface)).domain : 0;
}

}  // namespace

SendQueue::SendQueue(uint32_t number, const Command& create, const Surroundings& surroundings,
                     const ObjectTable<SendInterface>& interfaces)
    : surroundings_(surroundings),
      number_(number),
      pd_(get(context_of(create), queue::kPd)),
      uar_(get(context_of(create), queue::kUar)),
      owner_{static_cast<uint32_t>(get(context_of(create), queue::kUserIndex))},
      domain_(domain_of(create, interfaces)),
      rings_(number, send_ring_of(create), surroundings.memory),
      cq_(surroundings.cqs.share(get(context_of(create), queue::kCq))) {}

void SendQueue::modify(const Command& command) {
  const QueueState next = state_after(command, state_);
  if (changes(command, kChangesRate)) {
    const uint32_t index = get(context_of(command), kRateIndex);
    require(index < limits::kRates, "no such rate");
    rate_index_ = index;
    paced_until_ = {};
  }
  if (next == QueueState::Reset) rings_.rewind();
  if (next == QueueState::Error) rings_.notice_sends();
  state_ = next;
}

void SendQueue::ring_doorbell(uint32_t uar) {
  if (uar == uar_ && state_ != QueueState::Reset) rings_.notice_sends();
}

std::optional<engine::Time> SendQueue::run(const FrameSink& sink, const Rates& rates) {
  const engine::Time now = surroundings_.timer.now();
  for (int i = 0; i < kBurst; ++i) {
    if (state_ == QueueState::Ready && now < paced_until_) return paced_until_;
    const std::optional<WorkRings::SendWqe> wqe = rings_.take_send();
    if (!wqe) return std::nullopt;
    const size_t bytes = execute(*wqe, sink);
    if (const uint32_t rate = rates.at(rate_index_); rate != 0) {
      paced_until_ = now + std::chrono::nanoseconds(bytes * 8'000'000 / rate);
    }
  }
  return now;
}

size_t SendQueue::execute(const WorkRings::SendWqe& wqe, const FrameSink& sink) {
  Transmission sent = state_ == QueueState::Ready
                          ? build_frames(wqe.bytes, {surroundings_.keys, number_, pd_})
                          : Transmission{.status = engine::Status::Flushed};
  size_t bytes = 0;
  for (ethernet::Frame& frame : sent.frames) {
    bytes += frame.size();
    sink(std::move(frame), domain_);
  }
  const bool failed = sent.status != engine::Status::Success;
  const engine::SendCompletion completion{.id = Cqe::send_id(wqe.position, wqe.opcode),
                                          .status = sent.status};
  const bool overran = (failed || sent.signaled) && !cq_->add(Cqe(completion, number_, owner_));
  if (failed || overran) state_ = QueueState::Error;
  return bytes;
}

SendQueues::SendQueues(const Surroundings& surroundings, FrameSink sink)
    : surroundings_(surroundings), sink_(std::move(sink)) {}

void SendQueues::create(const Command& command) {
  command.return_object(sqs_.add(command, surroundings_, interfaces_));
}

void SendQueues::modify(const Command& command) {
  sqs_.at(command.object()).modify(command);
  busy_.insert(command.object());
}

void SendQueues::create_interface(const Command& command) {
  constexpr Field kDomain{0x228, 24};
  command.return_object(interfaces_.add(get(command.in, kDomain)));
}

void SendQueues::set_rate(const Command& command) {
  const uint32_t index = get(command.in, bytes_at(0x0a, 2));
  require(index > 0 && index < rates_.size(), "no such rate");
  rates_.at(index) = get(command.in, bytes_at(0x10, 4));
}

void SendQueues::ring_doorbell(uint32_t uar, ConstBytes doorbell) {
  const uint32_t number = get(doorbell, control::kQp);
  if (SendQueue* sq = sqs_.find(number)) {
    sq->ring_doorbell(uar);
    busy_.insert(number);
  }
}

std::optional<engine::Time> SendQueues::run() {
  std::optional<engine::Time> soonest;
  std::erase_if(busy_, [&](uint32_t number) {
    SendQueue* sq = sqs_.find(number);
    const std::optional<engine::Time> next = sq == nullptr ? std::nullopt : sq->run(sink_, rates_);
    soonest = engine::sooner(soonest, next);
    return !next;
  });
  return soonest;
}

}  // namespace models::connectx::nic
