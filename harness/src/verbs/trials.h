// A provider that trips over one kind of garbage, or one history, would fail most cases, and that
// would hide its other faults. So each is tried once, and left out if the device cannot cope. The
// cases in verbs/ignored and semantics/history then report the fault.
#pragma once

#include "check/tally.h"
#include "verbs/conditions.h"

namespace conform::detail {

// From now on this process and its forks make the trials only once between them.
void share_trials_with_children();

// Call before the case has begun: the trials run in a child, since a provider may crash in them.
Tolerance tolerance_of_device(Listener& listener);

}  // namespace conform::detail
