// The commands that only a card with an Ethernet port knows, or that it answers in its own way.
#pragma once

#include <span>

#include "connectx/firmware.h"

namespace models::connectx::nic {

std::span<const CommandEntry> commands();

}  // namespace models::connectx::nic
