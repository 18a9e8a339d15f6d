// Lets a matcher say which traced value it found wrong, so that `verbs-conform reproduce` can make
// the same check in C. The harness's own matchers do this. See docs/reproducing.md.
#pragma once

#include <cstdint>
#include <string>

#include "conform/expectation.h"

namespace conform {

// Whether this thread's calls go into a trace.
bool tracing();

// Says that a call returned `returned`, which does not meet `condition`. The condition is in C,
// with {result}, {failed} and {error} for the call's result, whether it failed, and the cause.
void note_wrong_result(int64_t returned, int saved_errno, const std::string& expected,
                       const std::string& condition);

}  // namespace conform
