// Carries out the commands of the admin queue.
#pragma once

#include <cstdio>

#include "efa/adapter.h"
#include "efa/admin.h"

namespace models::efa {

// `log` may be null.
AdminCompletion execute_command(Adapter& adapter, const Command& command, std::FILE* log);

}  // namespace models::efa
