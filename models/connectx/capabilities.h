// What the device tells the driver about itself.
#pragma once

#include <cstddef>

#include "connectx/command.h"

namespace models::connectx {

inline constexpr size_t kCapabilitiesSize = Command::kHeaderSize + 0x100;

struct Capability {
  Field field;
  uint64_t value;
};

constexpr Capability flag(uint32_t bit) { return {{bit, 1}, 1}; }

void query_capabilities(const Command& command);
void set_capabilities(const Command& command);

}  // namespace models::connectx
