// One case, from its needs to its teardown.
#pragma once

#include "check/tally.h"
#include "scenario/declaration.h"

namespace conform::detail {

// The level at which the case is judged on the device under test.
Level level_here(const Declaration& declaration);

Verdict run_case(const Instance& instance, Listener& listener);
// Acts as the far end of a case that runs on another host, which is where it is judged.
Verdict run_far_end(const Instance& instance, Listener& listener);

}  // namespace conform::detail
