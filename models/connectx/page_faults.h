// The event that reports a page fault, and the command with which the driver answers it.
#pragma once

#include <cstdint>

#include "connectx/command.h"
#include "connectx/event_queues.h"
#include "engine/paging.h"

namespace models::connectx {

// The driver returns this with its answer.
struct FaultToken {
  static constexpr uint8_t kLives = 64;

  uint32_t qpn;
  engine::Side side;
  uint8_t life;  // Counts the QP's resets, so that a late answer is not taken for a new fault's.
};

struct FaultAnswer {
  FaultToken token;
  bool resolved;
};

Eqe encode_page_fault(const engine::PageFault& fault, const FaultToken& token);
FaultAnswer decode_fault_answer(const Command& command);

}  // namespace models::connectx
