// What happens to a case at its deadline.
#pragma once

#include <fmt/format.h>

#include <string>

#include "supervisor.h"

namespace conform::agent {

constexpr Seconds kTimeForBacktrace{2};

inline std::string describe_timeout(Seconds deadline) {
  return fmt::format("The case passed its deadline of {:g} s", deadline.count());
}

}  // namespace conform::agent
