// What the harness adds to a trace, since the calls do not show it: waits, the case's own reads
// and writes of memory, and why a check failed.
#pragma once

#include <optional>

#include "conform/failed_check.h"
#include "conform/wait.h"
#include "trace/record.h"

namespace conform::detail::trace {

// The calls that this thread makes while one lives are a loop that waits for `what`. A wait within
// a wait is not recorded.
class Wait {
 public:
  Wait(const char* what, Duration limit);
  ~Wait();
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;

  // Where to add what was waited for and what came. NULL if the wait is not recorded.
  Object* details() { return details_ ? &*details_ : nullptr; }
  bool ends(bool in_time) { return in_time_ = in_time; }

  // A number for this thread's current wait, or 0.
  static uint64_t current();

 private:
  std::optional<Object> details_;
  bool in_time_ = false;
};

// `type` is "buffer" for new memory, "store" or "load".
void note_memory(const char* type, const void* address, size_t length);

// Says that a matcher refused a `subject`, which `details` identifies. `condition` is the matcher
// in C, in terms of the variables that a reproducer has for that kind of subject.
void note_unmet(const char* subject, const std::string& expected, const std::string& condition,
                Object details = {});

// Between these calls a check is being judged.
void begin_check();
void end_check();
// The check compares two values, and `relation` is C's operator for it.
void note_relation(const char* relation);
void note_failed_check(const FailedCheck& check);

}  // namespace conform::detail::trace
