#include "verbs/trials.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>

#include "conform/objects.h"
#include "conform/usual_qp.h"
#include "host/shared_memory.h"
#include "scenario/settings.h"
#include "verbs/interposed.h"

namespace conform::detail {
namespace {

using Kinds = std::bitset<kinds_of_garbage>;
using Clock = std::chrono::steady_clock;

// The agent adds the trials' time to the case's deadline, and the runner allows for only so much.
constexpr Duration time_for_all_trials = 5 * patience;

struct Results {
  bool known;
  size_t interposed;
  Tolerance tolerated;
};

Results* results = nullptr;

class Deaf : public Listener {
  void check_failed(const FailedCheck& /*check*/) override {}
  void observed(const std::string& /*name*/, const std::string& /*value*/) override {}
  void lab_changed() override {}
};

void insist(bool holds) {
  if (!holds) setup_failed("the trial failed");
}

void complete(const QueuePair& qp, const Request& request) {
  insist(qp.post(request).ok() && qp.next_send_completion().succeeded());
}

void deliver(const Connection& connection, const Request& request, const Bytes& message) {
  const auto& [qp, peer] = connection;
  const FarBuffer sink = peer.receive_into(zeros(32));
  complete(qp, request);
  const Completion received = peer.next_receive_completion();
  insist(Received(qp.header_bytes() + message.size()).met_by(received));
  insist(sink.bytes() == zeros(32).with(0, message));
}

void use_a_connection() {
  const uint32_t inline_bytes = has(inline_data) ? small_inline_bytes : 0;
  const Connection connection = connect({.type = usual_qp_type(), .inline_bytes = inline_bytes});
  const auto& [qp, peer] = connection;
  const Buffer source = qp.buffer(pattern(8));
  deliver(connection, send(source), pattern(8));
  if (inline_bytes > 0) deliver(connection, send(source).inlined(), pattern(8));
  // Not every provider takes an empty list, with or without garbage.
  if (uses(Garbage::beyond_lists)) deliver(connection, send(no_sges), {});
  if (usual_qp_type() == rc) {
    const FarBuffer target = peer.expose(zeros(8));
    complete(qp, write(source, target));
    deliver(connection, send(source), pattern(8));
    insist(target.bytes() == pattern(8));
  }
  // Not every provider flushes either.
  if (uses(Garbage::in_failed_completions)) {
    qp.receive_into(zeros(8));
    insist(qp.move_to(IBV_QPS_ERR).ok() && qp.next_receive_completion().arrived());
  }
}

void use_reads_and_atomics() {
  const auto [qp, peer] = connect(rc);
  const FarBuffer there = peer.expose(word(5));
  const Buffer here = qp.buffer(zeros(8));
  if (has(atomics)) {
    complete(qp, compare_swap(there, 5, 2, here));
    complete(qp, fetch_add(there, 3, here));
  }
  complete(qp, read(there, here));
  insist(here.bytes() == word(5));
}

void use_a_window() {
  type2_windows.ensure();
  const QueuePair qp = connect(rc).qp;
  const Buffer region = qp.buffer(zeros(8), {.access = local_access() | IBV_ACCESS_MW_BIND});
  const Owned<ibv_mw> window = alloc_mw(IBV_MW_TYPE_2);
  const uint32_t key = ibv_inc_rkey(window->rkey);
  complete(qp, bind_window(window, key,
                           {region.mr(), region.span().address, 8, IBV_ACCESS_REMOTE_READ}));
  complete(qp, local_invalidate(key));
}

void use_extended_objects() {
  const Api api = has(wr_api) ? Api::wr : Api::post_send;
  const auto [qp, peer] =
      connect({.type = usual_qp_type(), .api = api, .extended_cqs = has(extended_cq)});
  settle(qp, peer);
}

void use_an_srq() {
  const auto [qp, peer] = connect({.type = usual_qp_type(), .srq = true});
  settle(qp, peer);
  insist(Peer::run(
      [](QueuePair& far) {
        ibv_srq_attr attr{};
        return (ibv_query_srq(far.srq(), &attr) != 0 || attr.srq_limit == 0) &&
               !next_async_event(far.srq(), {}, at_once).arrived;
      },
      peer));
}

void use_after(History history) {
  const Connection connection = connect(usual_qp_type());
  insist(Aged().met_by(age(connection, history)));
  settle(connection.qp, connection.peer);
}

[[noreturn]] void be_trial(Kinds kinds, const std::function<void()>& use) {
  // Neither a crash here nor what the provider prints belongs to the case.
  for (int number = 1; number < SIGRTMIN; ++number) std::signal(number, SIG_DFL);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  const int nowhere = open("/dev/null", O_WRONLY);
  dup2(nowhere, STDOUT_FILENO);
  dup2(nowhere, STDERR_FILENO);
  alarm(std::max(1, scaled_milliseconds(2 * patience) / 1000));

  Deaf nobody;
  begin_tally(nobody);
  settings().peer = {};
  settings().link_fd.reset();
  begin_conditions("", {});
  use_garbage(kinds);
  const auto ending = ending_of([&] {
    const Scope scope;
    use();
  });
  _exit(ending || tally().failed > 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

class Trials {
 public:
  Trials(Listener& listener, Tolerance& tolerated) : listener_(listener), tolerated_(tolerated) {}

  void make_all() {
    using enum Garbage;
    if (!settings().no_garbage) {
      const bool works = try_kinds({in_requests, beyond_lists, in_inline_keys, outside_attr_mask,
                                    in_unused_grh, in_heap, in_completions, in_failed_completions},
                                   use_a_connection);
      if (!works) return;  // Every further trial would only wait in vain.
      try_requests({IBV_WR_RDMA_READ, IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_FETCH_AND_ADD},
                   use_reads_and_atomics);
      try_requests({IBV_WR_BIND_MW, IBV_WR_LOCAL_INV}, use_a_window);
      try_kinds({outside_comp_mask}, use_extended_objects);
      try_kinds({in_receive_caps, in_srq_limit}, use_an_srq);
    }
    for (size_t i = 1; i < histories; ++i) {
      const auto history = static_cast<History>(i);
      tolerated_.history[i] = settings().history.value_or(history) == history &&
                              survives({}, [history] { use_after(history); });
    }
  }

 private:
  // What there was no time to try is left out, like what failed.
  bool survives(Kinds kinds, const std::function<void()>& use) {
    const auto began = Clock::now();
    if (began > out_of_time_) return false;
    std::fflush(nullptr);
    const pid_t pid = fork();
    if (pid == 0) be_trial(kinds, use);
    int status = 0;
    const bool ended = pid > 0 && TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid;
    listener_.trial_ended(std::chrono::duration<double>(Clock::now() - began).count());
    return ended && status == 0;
  }

  // Adds the kinds that `use` survives. False if it fails without any garbage too.
  bool try_kinds(std::initializer_list<Garbage> kinds, void (*use)()) {
    Kinds all;
    for (const Garbage kind : kinds) all.set(static_cast<size_t>(kind));
    if (survives(all, use)) {
      tolerated_.garbage |= all;
      return true;
    }
    if (!survives({}, use)) return false;
    for (const Garbage kind : kinds) {
      const Kinds one = Kinds().set(static_cast<size_t>(kind));
      if (one != all && survives(one, use)) tolerated_.garbage |= one;
    }
    return true;
  }

  void try_requests(std::initializer_list<ibv_wr_opcode> opcodes, void (*use)()) {
    const auto kind = static_cast<size_t>(Garbage::in_requests);
    if (!tolerated_.garbage.test(kind) || survives(Kinds().set(kind), use)) return;
    for (const ibv_wr_opcode opcode : opcodes) tolerated_.spared_requests.set(opcode);
  }

  Listener& listener_;
  Tolerance& tolerated_;
  Clock::time_point out_of_time_ =
      Clock::now() + Duration(scaled_milliseconds(time_for_all_trials));
};

}  // namespace

void share_trials_with_children(std::optional<int> file) {
  results = make_shared_with_children<Results>(file);
  if (file) close(*file);
}

Tolerance tolerance_of_device(Listener& listener) {
  if (!results) return {};
  const size_t interposed = interposed_behaviours();
  if (!results->known || results->interposed != interposed) {
    // Known from now on: a trial that cannot be killed costs this case, but not the next.
    *results = {true, interposed, {}};
    prepare_tally();
    Trials(listener, results->tolerated).make_all();
  }
  return results->tolerated;
}

}  // namespace conform::detail
