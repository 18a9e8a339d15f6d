// Starts the agent's children, waits on them, and makes sure that none is left.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "descriptor.h"
#include "inlet.h"

namespace conform::agent {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// Thrown by a wait when the runner has gone or the agent was told to stop.
struct Shutdown {};

// Where a child's standard input comes from. With neither member, that is /dev/null.
struct ChildInput {
  int fd = -1;
  std::string terminal;  // The path of one, which also becomes the child's controlling terminal.
};

// There is one child at a time, though it may have any number of descendants.
class Supervisor {
 public:
  // `input_fd` is where the runner's requests come from. A process that outlives SIGKILL by
  // `time_to_die` is unkillable.
  Supervisor(int input_fd, Seconds time_to_die);

  // Starts a program in a session of its own, out of reach of the terminal's signals. It has
  // `fds` as its descriptors 1, 2, 3 and so on. Its environment is the agent's, with `variables`
  // added or in place.
  void spawn(const std::vector<std::string>& command, const std::vector<int>& fds,
             const std::vector<std::string>& variables = {}, const ChildInput& input = {});

  // Runs `body` in a forked child whose standard output and error are `output_fd`.
  void fork_child(int output_fd, const std::function<void()>& body);

  void signal_child(int number) const;
  void signal_group(int number) const;

  // The child's wait status, once it has ended.
  [[nodiscard]] std::optional<int> child_status() const { return status_; }

  enum class AtEndOfInput { shut_down, carry_on };

  // Feeds the inlets until `done`, and returns false if the time runs out first.
  bool wait_until(const std::function<bool()>& done, std::span<const Inlet> inlets, Seconds limit,
                  AtEndOfInput at_end = AtEndOfInput::shut_down);

  // Returns when reading the input will not block.
  void wait_for_input();

  // Kills every descendant and waits for them, but not for ever.
  void kill_all();

  // Whether something has outlived kill_all().
  [[nodiscard]] bool unkillable() const { return unkillable_; }

 private:
  void take_signals();
  bool reap();
  bool await_signal(Clock::time_point deadline);

  int input_fd_;
  Seconds time_to_die_;
  Descriptor signals_;
  std::set<pid_t> inherited_;
  pid_t child_ = 0;
  std::optional<int> status_;
  bool told_to_stop_ = false;
  bool unkillable_ = false;
};

// "SIGSEGV", if the process died by a signal.
std::optional<std::string> fatal_signal(int wait_status);

// 128 + N after signal N, as in a shell.
int exit_code_of(int wait_status);

// "died by SIGSEGV" or "exited with code 3".
std::string describe_end(int wait_status);

}  // namespace conform::agent
