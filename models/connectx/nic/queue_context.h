// What the commands for send queues (SQs) and receive queues (RQs) have in common.
#pragma once

#include <cstdint>

#include "connectx/command.h"
#include "connectx/work_rings.h"

namespace models::connectx::nic {

// The commands for SQs, RQs, TIRs and RQTs all have the object's context here.
inline constexpr size_t kContextInCommand = 0x20;
inline constexpr size_t kContextSize = 0xf0;

inline ConstBytes context_of(const Command& command) {
  return part(command.in, kContextInCommand, kContextSize);
}

// Whether a command that modifies an object has this bit in its mask.
inline bool changes(const Command& modify, uint32_t bit) {
  return (get(modify.in, bytes_at(0x10, 8)) >> bit & 1) != 0;
}

namespace queue {
inline constexpr Field kState{0x008, 4};
inline constexpr Field kUserIndex{0x028, 24};
inline constexpr Field kCq{0x048, 24};
inline constexpr Field kPd{0x1c8, 24};
inline constexpr Field kUar{0x1e8, 24};
}  // namespace queue

enum class QueueState : uint8_t { Reset = 0, Ready = 1, Error = 3 };

QueueState state_after(const Command& modify, QueueState current);
void report_state(const Command& query, QueueState state);

WorkRings::Layout send_ring_of(const Command& create);
WorkRings::Layout receive_ring_of(const Command& create);

}  // namespace models::connectx::nic
