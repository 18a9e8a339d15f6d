// The fields of a frame, laid out as the masks and values of flow tables are.
#pragma once

#include <array>
#include <cstdint>

#include "ethernet/frame.h"

namespace models::connectx::nic {

using FlowKey = std::array<uint8_t, 0x200>;

// The fields of a header that the frame lacks are 0. The model looks into no tunnel.
FlowKey flow_key_of(const ethernet::Headers& headers);

}  // namespace models::connectx::nic
