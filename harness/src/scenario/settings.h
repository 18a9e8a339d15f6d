// What a scenario binary's flags ask for.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace conform {
enum class History;
}

namespace conform::detail {

// As an address, this says that librdmacm reaches the port through none.
inline constexpr const char* no_address = "none";

// A port, and how to address it.
struct Target {
  std::string device;  // empty: the first with an active port
  uint8_t port = 0;    // 0: the device's first active one
  std::optional<int> gid_index;
  std::string address;
};

struct Settings {
  Target target;
  Target peer;  // With no device, the far end uses `target` too.
  double timeout_scale = 1;
  uint64_t seed = 1;
  std::optional<History> history;  // default: drawn for each case
  bool no_garbage = false;
  bool plain_data = false;
  bool trace = false;
  bool peer_in_child = false;
  bool impaired_link = false;
  bool unprivileged = false;
  std::string unreachable_address;
  std::string multicast_group;
  std::string scripted_peer;  // an interface or an address of this host
  std::string lab_control;

  std::string program = "/proc/self/exe";
  bool help = false;
  bool list_json = false;
  bool one_host = false;  // The build says that this scenario's cases never use a peer.
  std::optional<int> serve_fd;
  std::optional<int> trials_fd;  // A file for the results of the trials.
  // For a case that starts afresh: its id, and under the agent the pipe for its records.
  std::string only_case;
  std::optional<int> record_fd;
  // Between two hosts: the case's socket to the other one, and which end this is.
  std::optional<int> link_fd;
  bool far_end = false;

  // The flags above that describe the run, as given.
  std::vector<std::string> run_flags;
};

Settings& settings();

}  // namespace conform::detail
