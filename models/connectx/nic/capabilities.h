// What a card with an Ethernet port tells the driver, beyond what every card does.
#pragma once

#include <cstddef>

#include "connectx/command.h"

namespace models::connectx::nic {

inline constexpr size_t kCapabilitiesSize = Command::kHeaderSize + 0x200;

void query_nic_capabilities(const Command& command);

}  // namespace models::connectx::nic
