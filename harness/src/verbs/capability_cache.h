#pragma once

#include <optional>
#include <vector>

#include "conform/needs.h"

namespace conform::detail {

// Any case whose needs begin with the same `needs` capabilities is unsupported too.
struct Lack {
  size_t needs;
  bool of_scenario;  // That holds only for the cases of this scenario.
};

// Probes nothing: there is a Lack only if the answers that are kept show it.
std::optional<Lack> known_lack(const std::vector<Need>& needs);

// From now on, the answer to a capability() is kept for the later cases of this process and of its
// forks.
void share_capabilities_with_children();

// Call before loading a scenario. Two scenarios may give one name to different probes, so only the
// answers to the harness's own outlast a scenario.
void begin_capabilities_of_scenario();

}  // namespace conform::detail
