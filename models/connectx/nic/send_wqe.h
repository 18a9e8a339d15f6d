// The WQEs of a send queue, and the frames that they make.
#pragma once

#include <cstdint>
#include <vector>

#include "connectx/field.h"
#include "engine/memory.h"
#include "engine/work.h"
#include "ethernet/frame.h"

namespace models::connectx::nic {

struct Transmission {
  engine::Status status = engine::Status::Success;
  bool signaled = false;
  std::vector<ethernet::Frame> frames;  // None after an error, or for a no-op.
};

struct Sender {
  engine::Memory& keys;
  uint32_t number;
  uint32_t pd;
};

// Reads the WQE's data, and does the offloads that it asks for.
Transmission build_frames(ConstBytes wqe, const Sender& sender);

}  // namespace models::connectx::nic
