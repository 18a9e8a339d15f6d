// What a device advertises, and what it grants where no flag tells. This runs providers' code, so
// the agent calls it only in a child.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>

namespace conform::agent {

// Reports objects that map a capability's name to a limit, or to whether the port has the feature.
// Each report is sent before the next probe begins, so a provider that dies loses only the rest.
void probe_capabilities(const std::string& device, uint8_t port,
                        const std::function<void(const nlohmann::json&)>& report);

}  // namespace conform::agent
