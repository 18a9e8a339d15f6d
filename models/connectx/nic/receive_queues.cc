#include "connectx/nic/receive_queues.h"

#include "connectx/device_limits.h"
#include "engine/scatter_gather.h"
#include "ethernet/checksums.h"

namespace models::connectx::nic {
namespace {

using engine::Status;

constexpr Field kKeepsFcs{0x2, 1};
constexpr Field kKeepsVlan{0x3, 1};
constexpr Field kMemoryKind{0x4, 4};
constexpr uint32_t kChangesVlan = 1;
constexpr uint32_t kChangesFcs = 2;

// A receive rings no doorbell, so a queue in error has to be looked at.
constexpr std::chrono::milliseconds kFlushInterval{4};

namespace cqe {
constexpr Field kHash = bytes_at(0x0c, 4);
constexpr Field kHashedHeaders = bytes_at(0x10, 1);
constexpr Field kSum = bytes_at(0x14, 2);
constexpr Field kTransportIsRight{0xe5, 1};
constexpr Field kIpIsRight{0xe6, 1};
constexpr Field kEthernetIsRight{0xe7, 1};
constexpr Field kTransportKind{0xe9, 3};
constexpr Field kIpKind{0xec, 2};
constexpr Field kFlowTag = bytes_at(0x39, 3);  // In place of the QP's number.
}  // namespace cqe

void describe(const Arrival& arrival, Cqe& entry) {
  const ethernet::Headers& headers = arrival.headers;
  entry.set(cqe::kFlowTag, arrival.flow_tag);
  entry.set(cqe::kHash, arrival.hash);
  entry.set(cqe::kHashedHeaders, arrival.hashed_headers);
  entry.set(cqe::kEthernetIsRight, 1);
  entry.set(cqe::kIpIsRight, ip_checksum_is_right(arrival.frame, headers));
  entry.set(cqe::kTransportIsRight, transport_checksum_is_right(arrival.frame, headers));
  if (headers.ip) entry.set(cqe::kIpKind, headers.ip->version == 4 ? 2 : 1);
  if (headers.transport) {
    entry.set(cqe::kTransportKind, headers.ip->protocol == ethernet::kUdp ? 2 : 1);
  }
}

}  // namespace

ReceiveQueue::ReceiveQueue(uint32_t number, const Command& create, const Surroundings& surroundings)
    : keys_(surroundings.keys),
      number_(number),
      pd_(get(context_of(create), queue::kPd)),
      owner_{static_cast<uint32_t>(get(context_of(create), queue::kUserIndex))},
      keeps_vlan_(is_set(context_of(create), kKeepsVlan)),
      keeps_fcs_(is_set(context_of(create), kKeepsFcs)),
      rings_(number, receive_ring_of(create), surroundings.memory),
      cq_(surroundings.cqs.share(get(context_of(create), queue::kCq))) {
  require(!is_set(context_of(create), kMemoryKind), "an RQ needs a ring of its own");
}

void ReceiveQueue::modify(const Command& command) {
  state_ = state_after(command, state_);
  if (state_ == QueueState::Reset) rings_.rewind();
  if (changes(command, kChangesVlan)) keeps_vlan_ = is_set(context_of(command), kKeepsVlan);
  if (changes(command, kChangesFcs)) keeps_fcs_ = is_set(context_of(command), kKeepsFcs);
}

void ReceiveQueue::receive(const Arrival& arrival) {
  if (state_ != QueueState::Ready) return;
  const std::optional<engine::ReceiveRequest> request = rings_.take_receive();
  if (!request) return;

  engine::ReceiveCompletion completion{.id = request->id, .qpn = number_};
  ethernet::Frame frame(arrival.frame.begin(), arrival.frame.end());
  if (keeps_fcs_) ethernet::append_crc(frame, ethernet::crc32(frame));
  const std::optional<ethernet::VlanTag>& vlan = arrival.headers.vlan;
  if (!keeps_vlan_ && vlan && vlan->type == ethernet::kCustomerVlan) {
    ethernet::remove_tag(frame);
    completion.vlan_tag = vlan->control;
  }
  completion.byte_count = frame.size();

  // mlx5e recovers a queue after a protection error, but not after a length error.
  if (frame.size() > total_length(request->segments)) {
    completion.status = Status::LocalLengthError;
  } else if (!engine::SegmentList{keys_, number_, pd_, request->segments}.scatter(0, frame)) {
    completion.status = Status::LocalProtectionError;
    state_ = QueueState::Error;
  }
  Cqe entry(completion, owner_);
  if (completion.status == Status::Success) {
    describe(arrival, entry);
    entry.set(cqe::kSum,
              ethernet::ones_complement_sum(std::span(frame).subspan(ethernet::kHeaderSize)));
  }
  complete(entry);
}

void ReceiveQueue::flush() {
  constexpr int kBurst = 256;
  for (int i = 0; i < kBurst; ++i) {
    const std::optional<engine::ReceiveRequest> request = rings_.take_receive();
    if (!request) return;
    complete(Cqe({.id = request->id, .status = Status::Flushed, .qpn = number_}, owner_));
  }
}

void ReceiveQueue::complete(Cqe entry) {
  if (!cq_->add(entry)) state_ = QueueState::Error;
}

ReceiveQueues::ReceiveQueues(const Surroundings& surroundings)
    : surroundings_(surroundings),
      rqs_(limits::kFirstRq, limits::kFirstRq + (1U << limits::kLogNicObjects)) {}

void ReceiveQueues::modify(const Command& command) {
  ReceiveQueue& rq = rqs_.at(command.object());
  rq.modify(command);
  if (rq.state() == QueueState::Error) failed_.insert(command.object());
}

void ReceiveQueues::receive(uint32_t number, const Arrival& arrival) {
  ReceiveQueue* rq = rqs_.find(number);
  if (rq == nullptr) return;
  rq->receive(arrival);
  if (rq->state() == QueueState::Error) failed_.insert(number);
}

std::optional<engine::Time> ReceiveQueues::run() {
  std::erase_if(failed_, [&](uint32_t number) {
    const ReceiveQueue* rq = rqs_.find(number);
    return rq == nullptr || rq->state() != QueueState::Error;
  });
  if (failed_.empty()) return std::nullopt;
  for (const uint32_t number : failed_) rqs_.at(number).flush();
  return surroundings_.timer.now() + kFlushInterval;
}

}  // namespace models::connectx::nic
