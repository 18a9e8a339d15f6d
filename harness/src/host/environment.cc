#include "conform/environment.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <rdma/rdma_cma.h>
#include <unistd.h>

#include <sstream>

#include "check/tally.h"
#include "conform/cm.h"
#include "conform/peer.h"
#include "far/both_ends.h"
#include "far/link.h"
#include "host/memlock.h"
#include "host/subprocess.h"
#include "scenario/settings.h"
#include "trace/record.h"
#include "verbs/ends.h"

namespace conform {
namespace {

using detail::settings;

// The control program's exit code for a request that the lab cannot serve on the tested device.
constexpr int kNotForThisDevice = 3;

bool in_lab() { return !settings().lab_control.empty(); }

std::vector<std::string> ask_lab(const std::vector<std::string>& arguments) {
  detail::Command command{settings().lab_control};
  command.insert(command.end(), arguments.begin(), arguments.end());
  const detail::Finished finished = detail::run_program(command);
  if (finished.exit_code == kNotForThisDevice) {
    skip(finished.output.substr(0, finished.output.find('\n')));
  }
  if (finished.exit_code != 0) setup_failed("the lab's control program: " + finished.output);
  std::istringstream output(finished.output);
  return {std::istream_iterator<std::string>(output), {}};
}

void ensure_impaired_link() {
  if (in_lab()) {
    if (detail::far_end_is_apart()) return;
    const std::vector<std::string> far = ask_lab({"link-peer", device_name()});
    Peer::run([](std::string& name, std::string& address) { switch_device(name, address); },
              far.at(0), far.at(1));
  } else if (!settings().impaired_link) {
    skip("the link is not known to lose packets: impair it, and pass --impaired-link");
  }
}

void ensure_multicast() {
  ud_qp.ensure();
  if (device().attr.max_mcast_grp == 0) unsupported("the device has no multicast groups");
  multicast_group();
}

void ensure_connection_manager() {
  if (device().transport == Transport::other)
    unsupported("librdmacm does not serve this transport");
  device().ip_address();
  create_event_channel().destroy();
}

// A need that checks nothing. It tells the harness or the runner how to run the case.
Need arrangement(const char* name) {
  return {name, [] {}};
}

}  // namespace

const Need connection_manager = capability("connection_manager", ensure_connection_manager);
const Need multicast{"multicast", detail::at_both_ends("multicast", ensure_multicast)};
const Need unreachable_address{"unreachable_address", [] { silent_address(); }};
const Need impaired_link{"impaired_link", ensure_impaired_link};
const Need lab{"lab", [] {
                 if (!in_lab()) skip("the case changes its host, so it runs only with --lab");
               }};
const Need root_user{"root", [] {
                       if (geteuid() != 0) skip("the case needs privilege: run as root");
                     }};

const Need killable_peer = arrangement("killable_peer");
const Need one_process = arrangement("one_process");
const Need fresh_process = arrangement("fresh_process");
const Need exclusive_device = arrangement("exclusive_device");

Need locked_memory(size_t mebibytes) {
  return {fmt::format("locked_memory({} MiB)", mebibytes), [mebibytes] {
            detail::set_locked_memory_budget(mebibytes);
            detail::require_room_for_locked_memory();
            Peer::run([](size_t budget) { detail::set_locked_memory_budget(budget); }, mebibytes);
          }};
}

Need library_call(const char* function, int rdma_core_version) {
  return {function, detail::at_both_ends(function, [=] {
            if (dlsym(RTLD_DEFAULT, function)) return;
            skip(fmt::format("{} needs rdma-core {} or later", function, rdma_core_version));
          })};
}

void skip_without_header(const char* function, int rdma_core_version) {
  skip(fmt::format("{} needs a build against rdma-core {} or later", function, rdma_core_version));
}

Address multicast_group() {
  const auto group = Address::parse(settings().multicast_group);
  if (!group) skip("multicast reaches beyond the port: allow it with --multicast-group IP");
  return *group;
}

Address silent_address() {
  const auto address = Address::parse(settings().unreachable_address);
  if (!address) skip("name an address where nothing answers with --unreachable-address IP");
  return *address;
}

void impair(const std::vector<std::string>& netem_arguments) {
  if (!in_lab()) return;
  std::vector<std::string> arguments{"impair", device_name()};
  arguments.insert(arguments.end(), netem_arguments.begin(), netem_arguments.end());
  lab_control(arguments);
}

void restore_link() {
  if (in_lab()) lab_control({"restore", device_name()});
}

std::vector<std::string> lab_control(const std::vector<std::string>& arguments) {
  lab.ensure();
  detail::listener().lab_changed();
  if (tracing()) {
    const std::string command = fmt::format("{}", fmt::join(arguments, " "));
    detail::trace::write("lab", detail::trace::Object().text("command", command));
  }
  return ask_lab(arguments);
}

void switch_device(const std::string& name, const std::string& address) {
  detail::retarget_this_end({.device = name, .address = address});
}

std::string device_name() { return ibv_get_device_name(listed_device()); }

}  // namespace conform
