#pragma once

#include <cstdlib>
#include <functional>
#include <string_view>

namespace conform::detail {

// A hash of what the self-check does to the provider. What is known of a device holds only while
// this stays the same.
inline size_t interposed_behaviours() {
  const char* behaviours = std::getenv("VERBS_CONFORM_INTERPOSE");
  return std::hash<std::string_view>()(behaviours ? behaviours : "");
}

}  // namespace conform::detail
