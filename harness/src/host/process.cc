#include "conform/process.h"

#include <grp.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "check/tally.h"
#include "far/link.h"
#include "host/shared_memory.h"
#include "trace/record.h"

namespace conform {
namespace {

struct SharedEnding {
  bool ended;
  Outcome outcome;
  detail::FixedText<600> message;
};

}  // namespace

std::string ChildEnd::symbol() const {
  if (signal == 0) return "a normal return";
  const char* name = sigabbrev_np(signal);
  return name ? std::string("SIG") + name : "signal " + std::to_string(signal);
}

ChildEnd in_child_process(const std::function<void()>& body) {
  auto* shared = detail::make_shared_with_children<SharedEnding>();
  std::fflush(nullptr);
  const pid_t pid = fork();
  if (pid < 0) require(-1, "fork");
  if (pid == 0) {
    detail::leave_far_process_to_parent();
    if (const auto ending = detail::ending_of(body)) {
      shared->ended = true;
      shared->outcome = ending->outcome;
      shared->message.set(ending->message);
    }
    std::fflush(nullptr);
    _exit(EXIT_SUCCESS);
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  const SharedEnding ending = *shared;
  munmap(shared, sizeof *shared);
  if (ending.ended) throw CaseEnded{ending.outcome, ending.message.get()};
  if (WIFEXITED(status) && WEXITSTATUS(status) != 0) setup_failed("a child process exited early");
  return {WIFSIGNALED(status) ? WTERMSIG(status) : 0};
}

Expectation<ChildEnd> Returned() {
  return expectation<ChildEnd>("a normal return",
                               [](const ChildEnd& end) { return end.signal == 0; });
}

void drop_privileges() {
  constexpr uid_t nobody = 65534;
  if (geteuid() != 0) return;
  if (setgroups(0, nullptr) != 0 || setgid(nobody) != 0 || setuid(nobody) != 0) {
    skip("root cannot become an ordinary user here: run as one");
  }
  prctl(PR_SET_DUMPABLE, 1);  // Otherwise /proc/self stays root's.
}

size_t open_descriptors() {
  const std::filesystem::directory_iterator entries("/proc/self/fd");
  const size_t count = std::distance(begin(entries), end(entries)) - 1;  // The listing holds one.
  if (tracing())
    detail::trace::write("descriptors", detail::trace::Object().number("count", count));
  return count;
}

size_t device_mappings() {
  std::ifstream maps("/proc/self/maps");
  if (!maps) skip("/proc/self/maps cannot be read: mount /proc");
  size_t count = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/infiniband/") != std::string::npos) ++count;
  }
  return count;
}

}  // namespace conform
