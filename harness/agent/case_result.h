// What became of one case. docs/protocol.md describes the members.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "capped_text.h"

namespace conform::agent {

struct FailedCheck {
  std::string check;
  std::string expected;
  std::string seen;
  std::string detail;
  std::string file;
  int64_t line = 0;
};

// A file that a backtrace has frames in.
struct Module {
  std::string path;
  std::string build_id;
};

struct Lack {
  int64_t needs = 0;
  bool of_scenario = true;
};

struct CaseResult {
  std::string outcome;  // Empty until the case, or its death, has given one.
  std::optional<std::string> level;
  std::string message;
  std::string end = "near";  // The end that died, or that lacks what the case needs.
  double seconds = 0;
  double trial_seconds = 0;  // What the harness took before the case, which `seconds` leaves out.
  int64_t checks_evaluated = 0;
  std::vector<FailedCheck> failed_checks;
  std::map<std::string, std::string> observations;
  std::string capture;  // A wire case's pcap file.
  std::string trace;    // With --trace: JSON lines.
  bool trace_truncated = false;
  int64_t records_dropped = 0;
  std::optional<std::string> signal;
  std::vector<std::string> backtrace;
  std::map<std::string, Module> modules;  // By the name that the backtrace uses.
  CappedText output;
  std::optional<std::string> far_end;
  std::optional<Lack> lack;
  bool lab_changed = false;
  bool reset_failed = false;
};

}  // namespace conform::agent
