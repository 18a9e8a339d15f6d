// What the device says about itself.
#pragma once

#include "efa/admin.h"

namespace models::efa {

Answer describe(Feature feature, const engine::Gid& address);

}  // namespace models::efa
