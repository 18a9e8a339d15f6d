// The answer to a survey request.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <set>
#include <string>

#include "kernel.h"
#include "supervisor.h"

namespace conform::agent {

// A device whose provider crashes or hangs gets an obstacle, and the others are still described.
// `probed` names the devices whose capabilities are wanted; "*" stands for all.
nlohmann::json survey(Supervisor& supervisor, const Kernel& kernel,
                      const std::set<std::string>& probed, Seconds deadline);

}  // namespace conform::agent
