// A scenario binary's service to the agent: one forked process per case.
#pragma once

#include <functional>
#include <string>

namespace conform::detail {

// Serves until the agent closes the socket, and returns the binary's exit code. `run_in_child` runs
// in a process group of its own, and its value is that process's exit code. `record_fd` stays open
// across exec.
int serve(int socket_fd,
          const std::function<int(const std::string& case_id, int record_fd)>& run_in_child);

// The fork server's service: a child for each scenario, which calls `serve_scenario` with its path.
int serve_scenarios(int socket_fd, const std::function<int(const std::string&)>& serve_scenario);

}  // namespace conform::detail
