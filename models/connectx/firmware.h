// The commands that the firmware knows.
#pragma once

#include <cstdio>

#include "connectx/adapter.h"
#include "connectx/command.h"

namespace models::connectx {

struct CommandEntry {
  uint16_t opcode;
  const char* name;  // As the driver's messages give it.
  size_t input_size;
  size_t output_size;
  void (*execute)(Adapter&, const Command&);
};

// Puts the status into the command's output. If `log` is not null, it gets a line for the command.
void execute_command(Adapter& adapter, const Command& command, std::FILE* log);

}  // namespace models::connectx
