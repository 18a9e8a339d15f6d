#include "connectx/nic/queue_context.h"

#include "connectx/device_limits.h"

namespace models::connectx::nic {
namespace {

constexpr Field kStateInCommand{0x40, 4};

constexpr Field kRingKind{0x180, 4};
constexpr Field kSignedWqes{0x184, 1};
constexpr Field kPageOffset{0x1ab, 5};
constexpr Field kDoorbellRecord{0x200, 64};
constexpr Field kLogStride{0x28c, 4};
constexpr Field kLogPageSize{0x293, 5};
constexpr Field kLogSize{0x29b, 5};
constexpr uint64_t kCyclic = 1;

WorkRings::Layout ring_of(const Command& create) {
  const ConstBytes context = context_of(create);
  require(get(context, kRingKind) == kCyclic, "no such kind of ring");
  require(get(context, kLogSize) <= limits::kLogWorkQueueSize, "the ring is too large");
  require(!is_set(context, queue::kState), "a queue starts in the state of reset");
  return {.pages = {create.page_list(), get(context, kLogPageSize), get(context, kPageOffset)},
          .doorbell_record = get(context, kDoorbellRecord),
          .signed_wqes = is_set(context, kSignedWqes)};
}

}  // namespace

// The driver does not learn when a queue fails, so any state can be left for Reset or Error.
QueueState state_after(const Command& modify, QueueState current) {
  const auto next = static_cast<QueueState>(get(context_of(modify), queue::kState));
  if (next == QueueState::Reset || next == QueueState::Error) return next;
  require(next == QueueState::Ready, "no such state");
  require(current != QueueState::Error &&
              current == static_cast<QueueState>(get(modify.in, kStateInCommand)),
          "the queue is in another state", CommandStatus::BadResourceState);
  return next;
}

void report_state(const Command& query, QueueState state) {
  put(query.out.subspan(kContextInCommand), queue::kState, static_cast<uint8_t>(state));
}

WorkRings::Layout send_ring_of(const Command& create) {
  WorkRings::Layout layout = ring_of(create);
  layout.send_blocks = 1U << get(context_of(create), kLogSize);
  return layout;
}

WorkRings::Layout receive_ring_of(const Command& create) {
  WorkRings::Layout layout = ring_of(create);
  layout.receives = 1U << get(context_of(create), kLogSize);
  layout.receive_stride = 1U << get(context_of(create), kLogStride);
  return layout;
}

}  // namespace models::connectx::nic
