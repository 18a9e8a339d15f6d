// The entry point of every scenario binary.
#include <dlfcn.h>
#include <fcntl.h>
#include <rdma/rdma_cma.h>
#include <sys/prctl.h>

#include <cstdio>
#include <map>
#include <stdexcept>

#include "conform/device.h"
#include "conform/process.h"
#include "host/subprocess.h"
#include "scenario/crash_report.h"
#include "scenario/flags.h"
#include "scenario/json_output.h"
#include "scenario/run_case.h"
#include "scenario/server.h"
#include "scenario/server_wire.h"
#include "scenario/settings.h"
#include "scenario/standalone.h"
#include "trace/preload.h"
#include "verbs/capability_cache.h"
#include "verbs/trials.h"

namespace conform::detail {
namespace {

constexpr int wrong_usage = 4;

int list_cases() {
  bool sound = !declarations().empty();
  if (!sound) std::fputs("this scenario declares no case\n", stderr);
  for (const Declaration& declared : declarations()) {
    const std::string mistake = declared.mistake();
    if (mistake.empty()) continue;
    std::fprintf(stderr, "%s:%d: error: case %s: %s\n", declared.file.c_str(), declared.line,
                 declared.name.c_str(), mistake.c_str());
    sound = false;
  }
  if (sound) std::fputs(catalogue_json(all_instances(), settings().one_host).c_str(), stdout);
  return sound ? EXIT_SUCCESS : EXIT_FAILURE;
}

std::map<std::string, Instance> instances_by_id() {
  std::map<std::string, Instance> instances;
  for (const Instance& instance : all_instances()) instances.emplace(instance.id(), instance);
  return instances;
}

int run_recorded(const Instance& instance, int record_fd) {
  start_crash_report(record_fd);
  // A full pipe would stop the case until the agent reads, and so change its timing.
  if (settings().trace) fcntl(record_fd, F_SETPIPE_SZ, 1 << 20);
  RecordWriter writer(record_fd);
  const Verdict verdict =
      settings().far_end ? run_far_end(instance, writer) : run_case(instance, writer);
  if (verdict.outcome == Outcome::unsupported) {
    if (const auto lack = known_lack(instance.needs())) writer.lacked(*lack);
  }
  writer.ended(verdict);
  return EXIT_SUCCESS;
}

// Loading the providers takes longer than most cases, so the server does it for all of them. It
// opens no device: a context must not be shared between cases.
void warm_up(const std::string& binary) {
  ending_of([&] {
    if (listed_device()->transport_type == IBV_TRANSPORT_IWARP || binary.starts_with("cm/")) {
      if (auto* channel = rdma_create_event_channel()) rdma_destroy_event_channel(channel);
    }
  });
}

[[noreturn]] void start_afresh(const std::string& id, int record_fd) {
  Command more{"--case", id, "--records", std::to_string(record_fd)};
  if (const auto link = settings().link_fd)
    more.insert(more.end(), {"--link", std::to_string(*link)});
  if (settings().far_end) more.emplace_back("--far-end");
  replace_process(own_command(more));
}

int serve_cases(int socket_fd) {
  const std::map<std::string, Instance> instances = instances_by_id();
  warm_up(declarations().front().binary);
  prepare_tally();
  return serve(socket_fd, [&](const std::string& id, int record_fd) {
    RecordWriter writer(record_fd);
    if (id == kTrialsOnly) {
      tolerance_of_device(writer);
      writer.ended({Outcome::pass});
      return EXIT_SUCCESS;
    }
    const auto found = instances.find(id);
    if (found == instances.end()) {
      writer.ended({Outcome::error, "this binary has no such case: build the suite again"});
      return EXIT_SUCCESS;
    }
    const Instance& instance = found->second;
    writer.started(level_here(*instance.declaration));
    if (instance.has_need(fresh_process)) start_afresh(id, record_fd);
    return run_recorded(instance, record_fd);
  });
}

// Fails if an older rdma-core lacks a function. The scenario is then started as a program.
bool load(const std::string& scenario) {
  if (!dlopen(scenario.c_str(), RTLD_NOW) || declarations().empty()) return false;
  settings().program = scenario;
  // The kernel's reports name the process.
  prctl(PR_SET_NAME, scenario.substr(scenario.rfind('/') + 1).c_str());
  return true;
}

int load_and_serve(const std::string& scenario, int socket_fd) {
  begin_capabilities_of_scenario();
  return load(scenario) ? serve_cases(socket_fd) : EXIT_FAILURE;
}

int be_fork_server(int socket_fd) {
  unsetenv(kBindNow);
  ending_of([] { listed_device(); });
  prepare_tally();
  return serve_scenarios(socket_fd,
                         [=](const std::string& path) { return load_and_serve(path, socket_fd); });
}

int run(int argc, char** argv) {
  // `fork-server SCENARIO FLAGS` is for debuggers. A scenario is linked as a shared object, so it
  // has no DT_DEBUG entry, and in a process that began as one they cannot find any library.
  const bool hosts_a_scenario = declarations().empty() && argc > 1 && argv[1][0] != '-';
  try {
    settings() = parse_settings({argv + (hosts_a_scenario ? 2 : 1), argv + argc});
  } catch (const std::invalid_argument& mistake) {
    std::fprintf(stderr, "%s: %s\n\n%s", argv[0], mistake.what(), usage(argv[0]).c_str());
    return wrong_usage;
  }
  if (hosts_a_scenario && !load(argv[1])) replace_process({argv + 1, argv + argc});
  const Settings& given = settings();
  if (given.help)
    return std::fputs(usage(argv[0]).c_str(), stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
  if (given.list_json) return list_cases();
  if (given.trace) trace::load_tracer(argv);
  if (given.unprivileged) {
    settings().lab_control.clear();  // Only root can work the lab's controls.
    if (const auto refusal = ending_of(drop_privileges)) {
      std::fprintf(stderr, "%s: %s\n", argv[0], refusal->message.c_str());
      return wrong_usage;
    }
  }
  share_capabilities_with_children();
  share_trials_with_children(given.trials_fd);
  if (given.serve_fd && declarations().empty()) return be_fork_server(*given.serve_fd);
  if (given.serve_fd) return serve_cases(*given.serve_fd);
  if (!given.record_fd) return run_standalone(argc, argv);
  prepare_crash_report();
  const Instance instance = instances_by_id().at(given.only_case);
  // Finding the level loads the providers.
  if (!instance.has_need(fresh_process)) {
    RecordWriter(*given.record_fd).started(level_here(*instance.declaration));
  }
  const int code = run_recorded(instance, *given.record_fd);
  std::fflush(nullptr);
  _exit(code);  // A thread of the case may still be running.
}

}  // namespace
}  // namespace conform::detail

int main(int argc, char** argv) try {
  return conform::detail::run(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
  return EXIT_FAILURE;
}
