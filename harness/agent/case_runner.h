// Runs cases through a scenario binary, which it keeps alive from one case to the next. The fork
// server loads it where it can, which is much quicker than starting it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "case_result.h"
#include "relay.h"
#include "scenario/server_wire.h"
#include "supervisor.h"

namespace conform::agent {

// The path of that program, which lies beside the agent.
const std::string& fork_server();

class CaseRunner {
 public:
  explicit CaseRunner(Supervisor& supervisor) : supervisor_(supervisor) {}

  // `command` is the scenario binary and its flags. No process of the case outlives the call,
  // unless the supervisor reports an unkillable one. `relay` is null unless the case spans two
  // hosts.
  CaseResult run(const std::vector<std::string>& command, const std::string& packet,
                 Seconds deadline, Relay* relay);

  // Ends the scenario binary, which frees the supervisor for another child.
  void stop();

  // The file in which the harness keeps what its trials showed, for as long as the flags in
  // `command` stay the same.
  int trials_file(const std::vector<std::string>& command);

  [[nodiscard]] bool is_serving() const { return !command_.empty(); }

 private:
  using Inlets = std::span<const Inlet>;

  // What the agent saw of a process, which overrules what the case said of itself.
  struct Mishap {
    std::string outcome;
    std::string message;
    std::optional<std::string> signal;
  };

  void spawn(const std::vector<std::string>& command,
             const std::vector<std::string>& variables = {});
  bool load(const std::vector<std::string>& command, Inlets inlets, Seconds limit);
  std::optional<Mishap> start(const std::vector<std::string>& command, Inlets inlets,
                              Seconds deadline);
  std::optional<Mishap> execute(Inlets inlets, Seconds deadline, const CaseResult& so_far);
  bool await_notice(Inlets inlets, Seconds limit);

  Supervisor& supervisor_;
  std::vector<std::string> command_;  // Empty when no binary is running.
  bool through_fork_server_ = false;
  Descriptor socket_;
  Descriptor output_;
  Descriptor records_;
  Descriptor trials_;
  std::vector<std::string> tried_flags_;
  std::optional<detail::ServerNotice> notice_;
};

}  // namespace conform::agent
