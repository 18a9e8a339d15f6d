#include "trace/notes.h"

#include <atomic>
#include <utility>

#include "check/tally.h"

namespace conform::detail::trace {
namespace {

std::atomic<uint64_t> waits = 0;
thread_local uint64_t current_wait = 0;
thread_local bool is_checking = false;
thread_local const char* relation_of_check = "";

}  // namespace

Wait::Wait(const char* what, Duration limit) {
  if (!tracing() || current_wait != 0) return;
  current_wait = ++waits;
  details_.emplace();
  write("wait", Object().text("for", what).number("milliseconds", limit.count()));
}

Wait::~Wait() {
  if (!details_) return;
  current_wait = 0;
  write("waited", details_->flag("in_time", in_time_));
}

uint64_t Wait::current() { return current_wait; }

void note_memory(const char* type, const void* address, size_t length) {
  if (!tracing() || current_wait != 0) return;
  const std::span bytes(static_cast<const uint8_t*>(address), length);
  write(type, Object().address("address", address).bytes("bytes", bytes));
}

void note_unmet(const char* subject, const std::string& expected, const std::string& condition,
                Object details) {
  if (current_wait != 0) return;
  write("unmet", details.text("subject", subject)
                     .text("expected", expected)
                     .text("condition", condition)
                     .flag("in_check", is_checking));
}

void begin_check() {
  is_checking = true;
  relation_of_check = "";
}

void end_check() { is_checking = false; }
void note_relation(const char* relation) { relation_of_check = relation; }

void note_failed_check(const FailedCheck& check) {
  if (!tracing()) return;
  write("check", Object()
                     .text("check", check.site.text)
                     .text("expected", check.expected)
                     .text("seen", check.seen)
                     .text("relation", std::exchange(relation_of_check, ""))
                     .number("number", tally().evaluated));
}

}  // namespace conform::detail::trace

void conform::note_wrong_result(int64_t returned, int saved_errno, const std::string& expected,
                                const std::string& condition) {
  using namespace detail::trace;
  note_unmet("result", expected, condition,
             Object().number("result", returned).number("errno", saved_errno));
}
