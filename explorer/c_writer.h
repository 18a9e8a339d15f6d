// Prints a program as one C file that needs only libibverbs, and on iWARP librdmacm.
#pragma once

#include <string>

#include "program.h"

namespace explorer {

// It ends with the action `last`, and keeps no check of memory but that one.
std::string c_source(const Program& program, const Place& place, size_t last);

}  // namespace explorer
