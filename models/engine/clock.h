// The engine's source of time. Tests supply a clock that they advance by hand.
#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

namespace models::engine {

using Duration = std::chrono::nanoseconds;
using Time = std::chrono::time_point<std::chrono::steady_clock, Duration>;

// An empty time is never.
inline std::optional<Time> sooner(std::optional<Time> a, std::optional<Time> b) {
  if (a && b) return std::min(*a, *b);
  return a ? a : b;
}

class Clock {
 public:
  virtual ~Clock() = default;
  virtual Time now() const = 0;
};

class SteadyClock final : public Clock {
 public:
  Time now() const override { return std::chrono::steady_clock::now(); }
};

}  // namespace models::engine
