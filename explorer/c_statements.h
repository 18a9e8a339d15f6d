// Prints a program as C statements, one on each line. The runner makes a file of them.
#pragma once

#include <string>

#include "program.h"

namespace explorer {

// They end with the action `last`. Memory checks before that action are left out.
std::string c_statements(const Program& program, size_t last);

}  // namespace explorer
