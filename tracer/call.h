// Records one call and its return.
#pragma once

#include <array>
#include <atomic>
#include <type_traits>

#include "values.h"

namespace tracer {

struct Signature {
  // `text` is as in calls.h.
  Signature(const char* name, std::string_view text);

  const char* name;
  std::string result;
  std::vector<Description> parameters;
  mutable std::atomic<int> times_recorded = 0;
};

// How many traced calls this thread is within. The libraries' own calls are not recorded.
inline thread_local int depth = 0;

class Call {
 public:
  Call(const Signature& signature, std::span<const Argument> arguments);
  // Returns the result that the caller is to get.
  uint64_t returned(Argument result);

 private:
  void write_call();

  const Signature& signature_;
  Values values_;
  std::string arguments_;
  int errno_before_;
  int ordinal_ = 0;
  bool is_written_ = false;
};

template <class T>
Argument argument_of(T value) {
  if constexpr (std::is_pointer_v<T>) {
    return {reinterpret_cast<uintptr_t>(value), false, true};
  } else {
    return {static_cast<uint64_t>(value), std::is_signed_v<T>};
  }
}

struct Deeper {
  Deeper() { ++depth; }
  ~Deeper() { --depth; }
};

template <class Real, class... Parameters>
auto traced(const Signature& (*signature)(), Real real, Parameters... parameters) {
  using Result = decltype(real(parameters...));
  const Deeper deeper;
  if (depth > 1 || !conform::tracing()) return real(parameters...);
  const std::array<Argument, sizeof...(Parameters)> arguments{argument_of(parameters)...};
  Call call(signature(), arguments);
  if constexpr (std::is_void_v<Result>) {
    real(parameters...);
    call.returned({});
  } else if constexpr (std::is_pointer_v<Result>) {
    return reinterpret_cast<Result>(call.returned(argument_of(real(parameters...))));
  } else {
    return static_cast<Result>(call.returned(argument_of(real(parameters...))));
  }
}

}  // namespace tracer

// Signatures are never freed, since a thread may still make calls while the process exits.
#define TRACER_SIGNATURE(name, text)                                 \
  +[]() -> const tracer::Signature& {                                \
    static const auto* const it = new tracer::Signature(name, text); \
    return *it;                                                      \
  }
