// Macros for a preloaded library that defines a function with the signature of the real one.
#pragma once

#include <dlfcn.h>

#include <cstddef>
#include <tuple>

template <class Signature>
struct Parts;
template <class R, class... Arguments>
struct Parts<R(Arguments...)> {
  using Result = R;
  template <size_t n>
  using Argument = std::tuple_element_t<n, std::tuple<Arguments...>>;
};

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier)
#define REAL(name)                                                                        \
  [] {                                                                                    \
    static auto* const real = reinterpret_cast<decltype(name)*>(dlsym(RTLD_NEXT, #name)); \
    return real;                                                                          \
  }()
#define PARAMETER(name, n) Parts<decltype(name)>::Argument<n> a##n
#define PARAMETERS_0(name)
#define PARAMETERS_1(name) PARAMETER(name, 0)
#define PARAMETERS_2(name) PARAMETERS_1(name), PARAMETER(name, 1)
#define PARAMETERS_3(name) PARAMETERS_2(name), PARAMETER(name, 2)
#define PARAMETERS_4(name) PARAMETERS_3(name), PARAMETER(name, 3)
#define PARAMETERS_5(name) PARAMETERS_4(name), PARAMETER(name, 4)
#define PARAMETERS_6(name) PARAMETERS_5(name), PARAMETER(name, 5)
#define ARGUMENTS_0
#define ARGUMENTS_1 , a0
#define ARGUMENTS_2 ARGUMENTS_1, a1
#define ARGUMENTS_3 ARGUMENTS_2, a2
#define ARGUMENTS_4 ARGUMENTS_3, a3
#define ARGUMENTS_5 ARGUMENTS_4, a4
#define ARGUMENTS_6 ARGUMENTS_5, a5
#define EXPORTED extern "C" __attribute__((visibility("default")))
// NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier)
