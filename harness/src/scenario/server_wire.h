// What passes between the agent and a scenario binary that it started with --serve.
//
// The agent sends one packet for each case: its id, and any variables as NUL and NAME=VALUE. If
// the case spans two hosts, its socket to the other one comes with the packet. The server sends one
// notice when it is ready, and one for each case.
//
// The fork server has no cases of its own. For a packet of kScenarioMark and a path, it forks a
// server that loads that scenario. The mark alone ends that server.
#pragma once

#include <csignal>
#include <cstddef>

namespace conform::detail {

constexpr size_t kMaxCaseIdBytes = 4096;
constexpr char kScenarioMark = '\1';

// In place of a case's id: only make the trials of trials.h.
constexpr const char* kTrialsOnly = "trials";

// Set for the fork server alone. Otherwise every case would look up the same symbols again.
constexpr const char* kBindNow = "LD_BIND_NOW";

// Sent to the server at a case's deadline. The case answers with its backtrace and dies.
constexpr int kDeadlineSignal = SIGQUIT;

// The record pipe is the descriptor after the socket.
constexpr int record_fd_beside(int socket_fd) { return socket_fd + 1; }

struct ServerNotice {
  enum class Kind { ready, ended, ended_with_strays, fork_failed };
  Kind kind = Kind::ready;
  int value = 0;  // The case's wait status, or fork's errno.
};

}  // namespace conform::detail
