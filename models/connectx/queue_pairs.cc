#include "connectx/queue_pairs.h"

#include "connectx/device_limits.h"
#include "connectx/wqe.h"

namespace models::connectx {
namespace {

// Numbers 0 and 1 mean the management QPs on the wire.
constexpr uint32_t kFirstQp = 2;

engine::Gid group_of(const Command& command) {
  return get_bytes<sizeof(engine::Gid)>(command.in, Command::kHeaderSize);
}

}  // namespace

QueuePairs::QueuePairs(const QueuePair::Surroundings& surroundings)
    : surroundings_(surroundings), qps_(kFirstQp, 1U << limits::kLogQps) {}

void QueuePairs::create(const Command& command) {
  command.return_object(qps_.add(command, surroundings_));
}

void QueuePairs::destroy(const Command& command) {
  qps_.remove(command.object());
  for (auto& [gid, members] : groups_) members.erase(command.object());
  std::erase_if(groups_, [](const auto& group) { return group.second.empty(); });
}

void QueuePairs::attach(const Command& command) {
  const uint32_t qpn = command.object();
  const engine::Gid gid = group_of(command);
  const auto group = groups_.find(gid);
  const bool has_room =
      group == groups_.end()
          ? groups_.size() < 1U << limits::kLogMulticastGroups
          : group->second.contains(qpn) || group->second.size() < limits::kQpsInMulticastGroup;
  require(has_room, "no room for the group or in it", CommandStatus::LimitExceeded);
  require(surroundings_.engine.attach_multicast(qpn, gid), "no such UD QP");
  groups_[gid].insert(qpn);
}

void QueuePairs::detach(const Command& command) {
  const engine::Gid gid = group_of(command);
  require(surroundings_.engine.detach_multicast(command.object(), gid), "the QP is not attached");
  groups_[gid].erase(command.object());
  if (groups_[gid].empty()) groups_.erase(gid);
}

void QueuePairs::ring_doorbell(uint32_t uar, ConstBytes doorbell) {
  if (QueuePair* qp = qps_.find(get(doorbell, control::kQp))) qp->ring_doorbell(uar);
}

// The QP may have been destroyed while the driver dealt with its page fault.
void QueuePairs::resume(const Command& command) {
  const FaultAnswer answer = decode_fault_answer(command);
  if (QueuePair* qp = qps_.find(answer.token.qpn)) qp->resume(answer);
}

}  // namespace models::connectx
