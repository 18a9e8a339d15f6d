// A provider that trips over one kind of garbage, or one history, would fail most cases, and that
// would hide its other faults. So each is tried once, and left out if the device cannot cope. The
// cases in verbs/ignored and semantics/history then report the fault.
#pragma once

#include <optional>

#include "check/tally.h"
#include "verbs/conditions.h"

namespace conform::detail {

// From now on this process and its forks make the trials only once between them. With `file`, they
// also share them with every other process that is given it. The descriptor is closed.
void share_trials_with_children(std::optional<int> file);

// Call before the case has begun: the trials run in a child, since a provider may crash in them.
Tolerance tolerance_of_device(Listener& listener);

}  // namespace conform::detail
