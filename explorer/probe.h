// Learns what the port under test can do. It must be called within a case.
#pragma once

#include "abilities.h"

namespace explorer {

Abilities probe_abilities();
Place probe_place();

}  // namespace explorer
