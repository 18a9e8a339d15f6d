#include "wrapped_case.h"

#include "deadline.h"
#include "line_splitter.h"
#include "records.h"
#include "scenario/server_wire.h"

namespace conform::agent {
namespace {

// The agent sees only the wrapper's end. A device is not to blame for what a wrapper did.
void judge_by_wrapper(int status, CaseResult& result) {
  if (result.outcome.empty() && !result.backtrace.empty()) {
    result.outcome = "crash";
    result.signal = fatal_signal(status);
    result.message = "The case " + (result.signal ? describe_end(status) : "died by a signal");
  } else if (result.outcome.empty()) {
    result.outcome = "error";
    result.message = "The wrapper " + describe_end(status) + " before the case's end";
  } else if (result.outcome == "pass" && status != 0) {
    result.outcome = "error";
    result.message = "The case passed, but its wrapper " + describe_end(status);
  }
}

}  // namespace

CaseResult run_wrapped(Supervisor& supervisor, Attachment& attachment,
                       std::vector<std::string> command, const std::string& id,
                       const std::vector<std::string>& variables, int trials_file,
                       Seconds deadline) {
  CaseResult result;
  LineSplitter lines;
  Pipe pipe = make_pipe();
  const Inlet records{pipe.ours, [&](std::string_view bytes) {
                        lines.feed(bytes, [&](const auto& line) { apply_record(line, result); });
                      }};
  command.insert(command.end(), {"--case", id, "--records", "3", "--trials", "4"});
  const auto began = Clock::now();
  attachment.start(command, {pipe.theirs.get(), trials_file}, variables);
  const bool in_time = attachment.wait(deadline, {records});
  result.seconds = Seconds(Clock::now() - began).count();
  if (in_time) {
    judge_by_wrapper(*supervisor.child_status(), result);
  } else {
    supervisor.signal_group(detail::kDeadlineSignal);
    attachment.wait(kTimeForBacktrace, {records});
    result.outcome = "timeout";
    result.message = describe_timeout(deadline);
  }
  supervisor.kill_all();
  return result;
}

}  // namespace conform::agent
