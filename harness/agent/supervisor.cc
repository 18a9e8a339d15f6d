#include "supervisor.h"

#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "process_tree.h"

namespace conform::agent {
namespace {

Clock::time_point after(Seconds limit) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(limit);
}

int milliseconds_until(Clock::time_point deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  return static_cast<int>(std::clamp<int64_t>(left.count(), 0, INT32_MAX));
}

std::vector<char*> null_terminated(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

Descriptor catch_signals() {
  // Ctrl-C reaches the runner too, and the runner decides what becomes of the running case.
  for (const int number : {SIGINT, SIGQUIT, SIGPIPE}) std::signal(number, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t caught;
  sigemptyset(&caught);
  for (const int number : {SIGCHLD, SIGTERM, SIGHUP}) sigaddset(&caught, number);
  sigprocmask(SIG_BLOCK, &caught, nullptr);
  return Descriptor(checked(signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd"));
}

}  // namespace

Supervisor::Supervisor(int input_fd, Seconds time_to_die)
    : input_fd_(input_fd), time_to_die_(time_to_die), signals_(catch_signals()) {
  // If a shell execs the agent, the shell's background jobs become its children. They are spared.
  if (reap()) inherited_ = descendants({});
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
}

void Supervisor::spawn(const std::vector<std::string>& command, const std::vector<int>& fds,
                       const std::vector<std::string>& variables, const ChildInput& input) {
  const std::vector<char*> argv = null_terminated(command);
  std::vector<char*> envp = null_terminated(variables);
  for (char** variable = environ; *variable; ++variable) {
    const std::string_view name(*variable, std::strcspn(*variable, "=") + 1);
    const auto replaces = [&](const std::string& given) { return given.starts_with(name); };
    if (std::ranges::none_of(variables, replaces)) envp.insert(envp.end() - 1, *variable);
  }

  // Each descriptor is first copied to a higher number, so that one dup2 cannot overwrite another.
  const int end = static_cast<int>(fds.size()) + 1;
  std::vector<Descriptor> copies;
  copies.reserve(fds.size());
  for (const int fd : fds) copies.push_back(duplicate(fd, end));

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (!input.terminal.empty()) {
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, input.terminal.c_str(), O_RDWR, 0);
  } else if (input.fd >= 0) {
    posix_spawn_file_actions_adddup2(&actions, input.fd, STDIN_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  for (int target = 1; target < end; ++target) {
    posix_spawn_file_actions_adddup2(&actions, copies[target - 1].get(), target);
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, end);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t pid = 0;
  const int error = posix_spawnp(&pid, argv[0], &actions, &attributes, argv.data(), envp.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw std::system_error(error, std::generic_category(), "cannot start " + command[0]);
  }
  child_ = pid;
  status_.reset();
}

void Supervisor::fork_child(int output_fd, const std::function<void()>& body) {
  child_ = checked(fork(), "fork");
  status_.reset();
  if (child_ != 0) return;
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(output_fd, STDOUT_FILENO);
  dup2(output_fd, STDERR_FILENO);
  // An exception must end the child, and not unwind into the agent's loop.
  [&]() noexcept { body(); }();
  _exit(0);
}

void Supervisor::signal_child(int number) const {
  if (child_ != 0) kill(child_, number);
}

void Supervisor::signal_group(int number) const {
  if (child_ != 0) kill(-child_, number);
}

bool Supervisor::wait_until(const std::function<bool()>& done, std::span<const Inlet> inlets,
                            Seconds limit, AtEndOfInput at_end) {
  const auto deadline = after(limit);
  std::vector<pollfd> watched;
  while (!done()) {
    // The input is watched only for a hang-up, so queued requests stay unread.
    watched = {{at_end == AtEndOfInput::shut_down ? input_fd_ : -1, POLLRDHUP, 0},
               {signals_.get(), POLLIN, 0}};
    for (const Inlet& inlet : inlets) watched.push_back({inlet.source.get(), POLLIN, 0});

    const int timeout = milliseconds_until(deadline);
    poll(watched.data(), watched.size(), timeout);
    if (watched[1].revents != 0) take_signals();
    if (watched[0].revents != 0 || told_to_stop_) throw Shutdown{};
    for (size_t i = 0; i < inlets.size(); ++i) {
      if (watched[i + 2].revents != 0) inlets[i].read_once();
    }
    if (timeout == 0) return done();
  }
  return true;
}

void Supervisor::wait_for_input() {
  while (!told_to_stop_) {
    std::array<pollfd, 2> watched{{{input_fd_, POLLIN, 0}, {signals_.get(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), -1);
    if (watched[1].revents != 0) {
      take_signals();
    } else if (watched[0].revents != 0) {
      return;
    }
  }
  throw Shutdown{};
}

void Supervisor::kill_all() {
  const auto deadline = after(unkillable_ ? Seconds(0) : time_to_die_);
  // The child is usually alone, and then /proc need not be read.
  signal_child(SIGKILL);
  const auto first_chance = std::min(deadline, after(Seconds(1)));
  while (child_ != 0 && await_signal(first_chance)) {
  }

  while (reap()) {
    const std::set<pid_t> alive = descendants(inherited_);
    if (alive.empty()) return;
    for (const pid_t pid : alive) kill(pid, SIGKILL);
    if (!await_signal(deadline)) {
      unkillable_ = true;
      return;
    }
  }
}

void Supervisor::take_signals() {
  signalfd_siginfo signal{};
  while (read(signals_.get(), &signal, sizeof signal) > 0) {
    if (signal.ssi_signo != SIGCHLD) told_to_stop_ = true;
  }
  reap();
}

// Returns whether any child is left.
bool Supervisor::reap() {
  int status = 0;
  pid_t pid = 0;
  while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
    inherited_.erase(pid);
    if (pid == child_) {
      child_ = 0;
      status_ = status;
    }
  }
  return pid == 0;
}

bool Supervisor::await_signal(Clock::time_point deadline) {
  pollfd watched{signals_.get(), POLLIN, 0};
  const int timeout = milliseconds_until(deadline);
  if (timeout == 0 || poll(&watched, 1, timeout) == 0) return false;
  take_signals();
  return true;
}

std::optional<std::string> fatal_signal(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return std::nullopt;
  const char* name = sigabbrev_np(WTERMSIG(wait_status));
  return "SIG" + (name != nullptr ? name : std::to_string(WTERMSIG(wait_status)));
}

int exit_code_of(int wait_status) {
  return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}

std::string describe_end(int wait_status) {
  if (const auto name = fatal_signal(wait_status)) return "died by " + *name;
  return "exited with code " + std::to_string(WEXITSTATUS(wait_status));
}

}  // namespace conform::agent
