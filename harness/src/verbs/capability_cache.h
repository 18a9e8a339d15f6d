#pragma once

namespace conform::detail {

// From now on, the answer to a capability() is kept for the later cases of this process and of its
// forks.
void share_capabilities_with_children();

// Call before loading a scenario. Two scenarios may give one name to different probes, so only the
// answers to the harness's own outlast a scenario.
void begin_capabilities_of_scenario();

}  // namespace conform::detail
