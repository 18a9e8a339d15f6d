// Needs that a far end on another port has to meet as well.
#pragma once

#include <functional>
#include <string>

namespace conform::detail {

// Returns a function that calls `ensure` here, and then at a far end that is apart. That end knows
// it by its name, so only a need that is made before the case starts is asked there.
std::function<void()> at_both_ends(const std::string& name, const std::function<void()>& ensure);

}  // namespace conform::detail
