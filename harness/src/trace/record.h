// The trace of a case: one JSON object for each thing that it does. docs/protocol.md lists them.
#pragma once

#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "conform/evidence.h"

namespace conform::detail::trace {

// A JSON object, built member by member.
class Object {
 public:
  Object& text(std::string_view name, std::string_view value);
  Object& json(std::string_view name, std::string_view value);
  Object& flag(std::string_view name, bool value) { return json(name, value ? "true" : "false"); }
  Object& number(std::string_view name, std::integral auto value) {
    return json(name, std::to_string(value));
  }
  Object& address(std::string_view name, const void* value) {
    return number(name, reinterpret_cast<uintptr_t>(value));
  }
  // As a list of runs, which keeps large buffers of plain data short.
  Object& bytes(std::string_view name, std::span<const uint8_t> value);

  std::string closed() const { return "{" + members_ + "}"; }

 private:
  std::string members_;
};

// Records are written between these calls, if the scenario has --trace.
void begin();
void end();

// Adds the process, the thread and the end, and writes the record at once. It keeps errno.
void write(const char* type, const Object& record);

// While one lives, this thread's calls are left out of the trace, or with `false` are put in.
class Hidden {
 public:
  explicit Hidden(bool hidden = true);
  ~Hidden();
  Hidden(const Hidden&) = delete;
  Hidden& operator=(const Hidden&) = delete;

 private:
  bool before_;
};

// Byte `index` of the data that pattern() gives under --plain-data.
inline constexpr unsigned ramp_period = 251;
constexpr uint8_t ramp_byte(uint64_t index) { return 1 + index % ramp_period; }

}  // namespace conform::detail::trace
