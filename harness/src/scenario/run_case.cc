#include "scenario/run_case.h"

#include <unistd.h>

#include <cstdio>

#include "conform/background.h"
#include "conform/device.h"
#include "far/link.h"
#include "host/memlock.h"
#include "host/threads.h"
#include "scenario/settings.h"
#include "trace/record.h"
#include "verbs/arena.h"
#include "verbs/conditions.h"
#include "verbs/ends.h"
#include "verbs/guards.h"
#include "verbs/ledger.h"
#include "verbs/trials.h"

namespace conform::detail {
namespace {

// A case that stopped half way may have left an event unacknowledged, for which a destroy would
// wait for ever. That must not turn its verdict into a timeout.
void clean_up(bool ran_to_its_end) {
  if (tracing()) trace::write("teardown", {});
  const auto destroy_all = [] {
    tear_down_since(0);
    tear_down_far_since(0);
  };
  if (running_threads() > 0) {
    report_damaged_guards(inspect_guards());  // A thread may still use the objects.
  } else if (ran_to_its_end) {
    destroy_all();
  } else {
    const BackgroundCall call(destroy_all);
    if (call.finished()) call.join();
  }
}

void place_far_end(const Instance& instance) {
  const Settings& given = settings();
  if (instance.has_need(one_process)) return;
  if (given.link_fd) {
    link_far_host(*given.link_fd);
  } else if (instance.has_need(killable_peer) || given.peer_in_child ||
             !given.peer.device.empty()) {
    start_far_process();
  }
}

}  // namespace

Level level_here(const Declaration& declaration) {
  Level level = declaration.levels.front();
  // Without a device, the case itself will say so.
  ending_of([&] { level = declaration.level_on(listed_device()->transport_type); });
  return level;
}

Verdict run_case(const Instance& instance, Listener& listener) {
  const pid_t own_process = getpid();
  // A new process would have to make the trials again.
  begin_conditions(instance.id(),
                   instance.has_need(fresh_process) ? Tolerance{} : tolerance_of_device(listener));
  begin_tally(listener);
  instance.select_parameters(true);
  trace::begin();

  std::optional<Ending> ending = ending_of([&] {
    place_far_end(instance);
    for (const Need& need : instance.needs()) need.ensure();
    watch_use_of_far_end();
    instance.declaration->body();
  });
  // A child that the body forked must not go on to judge the case.
  if (getpid() != own_process) _exit(ending ? EXIT_FAILURE : EXIT_SUCCESS);

  const auto late_ending = ending_of([&] { clean_up(!ending && tally().failed == 0); });
  if (!ending) ending = late_ending;
  trace::end();
  Verdict verdict = judge(tally(), ending, level_here(*instance.declaration));
  if (verdict.outcome != Outcome::pass && verdict.outcome != Outcome::unsupported) {
    std::fputs(account_of_conditions(), stderr);
  }

  stop_far_end();
  abandon_objects();
  forget_ends();
  forget_posted_work();
  reset_locked_memory_budget();
  instance.select_parameters(false);
  return verdict;
}

Verdict run_far_end(const Instance& instance, Listener& listener) {
  const std::optional<int> link = settings().link_fd;
  if (!link) return {Outcome::error, "--far-end is for the agent, which supplies the link"};
  begin_tally(listener);
  instance.select_parameters(true);
  trace::begin();
  serve_near_end(*link);
  return {Outcome::pass};
}

}  // namespace conform::detail
