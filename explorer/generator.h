// Makes sequences. The same arguments give the same sequence on every build.
#pragma once

#include "abilities.h"
#include "step.h"

namespace explorer {

Sequence generate(uint32_t seed, uint32_t number, const Abilities& abilities);

}  // namespace explorer
