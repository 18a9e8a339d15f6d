// What a case has found so far, and the outcome that follows from it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "conform/failed_check.h"
#include "conform/verdict.h"
#include "far/side.h"
#include "scenario/declaration.h"

namespace conform::detail {

class Listener {
 public:
  virtual ~Listener() = default;
  virtual void check_failed(const FailedCheck& check) = 0;
  virtual void observed(const std::string& name, const std::string& value) = 0;
  virtual void lab_changed() = 0;
  // What the case has done with a far end on another port: see docs/protocol.md.
  virtual void far_end_became(const char* /*state*/) {}
  // The harness spent this long on its own trials, which is not the case's time.
  virtual void trial_ended(double /*seconds*/) {}
  // The next bytes of a wire case's pcap file.
  virtual void captured(std::string_view /*bytes*/) {}
  // The next line of the trace.
  virtual void traced(std::string_view /*line*/) {}
};

struct Tally {
  int evaluated = 0;  // checks and observations
  int failed = 0;
  bool guard_damaged = false;
  std::string first_failure{};
};

// An early end of the case, with the end that caused it. It is thrown as CaseEnded is.
struct Ending : CaseEnded {
  Side side = Side::near;
};

struct Verdict {
  Outcome outcome = Outcome::error;
  std::string message;
  int checks_evaluated = 0;
  Side side = Side::near;  // the end that died, or that lacks what the case needs
};

// Maps the counters. A server calls this once, which spares each forked case the work.
void prepare_tally();
void begin_tally(Listener& listener);
// The tally includes what the case's forked children found.
Tally tally();
Listener& listener();

void count_check();
void count_failure(const FailedCheck& check);
std::string describe(const FailedCheck& check);

// How `action` ended the case, if it did.
std::optional<Ending> ending_of(const std::function<void()>& action);

Verdict judge(const Tally& tally, const std::optional<Ending>& ending, Level level);

}  // namespace conform::detail
