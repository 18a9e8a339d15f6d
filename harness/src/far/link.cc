#include "far/link.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <mutex>

#include "check/tally.h"
#include "conform/far_call.h"
#include "conform/process.h"
#include "far/side.h"
#include "host/stream.h"
#include "host/threads.h"
#include "scenario/settings.h"
#include "trace/record.h"
#include "verbs/arena.h"
#include "verbs/guards.h"
#include "verbs/ledger.h"

namespace conform::detail {
namespace {

struct FarProcess {
  pid_t pid = 0;    // 0: it is on another host
  int socket = -1;  // -1 once it is dead
};

struct Reply {
  bool ended = false;
  Outcome outcome = Outcome::pass;
  std::string message_or_result;
  uint64_t receives_polled = 0;

  auto fields() { return std::tie(ended, outcome, message_or_result, receives_polled); }
};

std::optional<FarProcess> far_process;
std::mutex calling;
bool first_use_is_awaited = false;
thread_local bool keeping_house = false;

std::mutex keeping;
std::vector<std::shared_ptr<void>> kept_objects;

std::vector<FarFunction>& functions() {
  static std::vector<FarFunction> all;
  return all;
}

Wire call_here(int function, Wire arguments) {
  const ActingAs acting(Side::far);
  Wire result;
  functions().at(function)(arguments, result);
  return result;
}

bool send_frame(int socket, const Wire& wire) {
  Wire frame;
  frame.put(wire.bytes());
  return send_all(socket, frame.bytes());
}

std::optional<Wire> receive_frame(int socket) {
  uint64_t length = 0;
  if (!read_exactly(socket, &length, sizeof length)) return std::nullopt;
  std::string bytes(length, '\0');
  if (!read_exactly(socket, bytes.data(), length)) return std::nullopt;
  return Wire(std::move(bytes));
}

// Returns how it ended, as far as this host knows.
std::string reap_far_process() {
  close(std::exchange(far_process->socket, -1));
  if (far_process->pid == 0) return "";
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(far_process->pid, &status, 0));
  return ": " + ChildEnd{WIFSIGNALED(status) ? WTERMSIG(status) : 0}.symbol();
}

bool far_process_lives() { return far_process && far_process->socket >= 0; }

// If both ends use one port, what the far end lacks is lacking here too.
Ending ending_in(const Reply& reply) {
  return {{reply.outcome, reply.message_or_result}, far_end_is_apart() ? Side::far : Side::near};
}

}  // namespace

int register_far_function(FarFunction function) noexcept {
  functions().push_back(function);
  return static_cast<int>(functions().size()) - 1;
}

Wire call_far(int function, const Wire& arguments) {
  if (!far_process || current_side() == Side::far) return call_here(function, arguments);

  const std::lock_guard lock(calling);
  if (!far_process_lives()) setup_failed("the case calls a far end that is dead");
  if (!keeping_house && std::exchange(first_use_is_awaited, false)) {
    listener().far_end_became("used");
  }
  Wire request;
  request.put(function);
  request.put(arguments.bytes());
  std::optional<Wire> answer;
  if (send_frame(far_process->socket, request)) answer = receive_frame(far_process->socket);
  if (!answer) {
    throw Ending{{Outcome::crash, "the far end's process ended" + reap_far_process()}, Side::far};
  }
  auto reply = answer->take<Reply>();
  far_receives_polled() = reply.receives_polled;
  if (reply.ended) throw ending_in(reply);
  return Wire(std::move(reply.message_or_result));
}

uint64_t keep(std::shared_ptr<void> object) {
  const std::lock_guard lock(keeping);
  kept_objects.push_back(std::move(object));
  return kept_objects.size();
}

void* kept(uint64_t token) {
  const std::lock_guard lock(keeping);
  if (token == 0 || token > kept_objects.size()) setup_failed("no such object at the far end");
  return kept_objects[token - 1].get();
}

void start_far_process() {
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  std::fflush(nullptr);
  const pid_t pid = fork();
  if (pid < 0) require(-1, "fork");
  close(ends[pid == 0 ? 0 : 1]);
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!settings().peer.device.empty()) settings().target = settings().peer;
    serve_near_end(ends[1]);
    _exit(EXIT_SUCCESS);
  }
  far_process = {pid, ends[0]};
}

void link_far_host(int socket) { far_process = {0, socket}; }

void serve_near_end(int socket) {
  while (std::optional<Wire> request = receive_frame(socket)) {
    Reply reply;
    const auto ending = ending_of([&] {
      const int function = request->take<int>();
      reply.message_or_result = call_here(function, Wire(request->take<std::string>())).bytes();
    });
    if (ending) reply = {true, ending->outcome, ending->message};
    reply.receives_polled = far_receives_polled();
    Wire wire;
    wire.put(reply);
    if (!send_frame(socket, wire)) break;
  }
}

bool far_end_is_on_another_host() { return far_process && far_process->pid == 0; }

bool far_end_is_apart() {
  return far_process && current_side() == Side::near &&
         (far_end_is_on_another_host() || !settings().peer.device.empty());
}

void watch_use_of_far_end() {
  first_use_is_awaited = far_end_is_apart();
  if (first_use_is_awaited) listener().far_end_became("idle");
}

Housekeeping::Housekeeping() : before_(std::exchange(keeping_house, true)) {}
Housekeeping::~Housekeeping() { keeping_house = before_; }

void end_far_process_by(const std::function<void()>& call) {
  if (tracing()) trace::write("kill", {});
  const std::optional<Ending> ending = ending_of(call);
  if (far_process_lives()) setup_failed(ending ? ending->message : "the far end did not end");
}

void kill_far_process() {
  if (!far_process_lives()) setup_failed("killing the far end takes needs(killable_peer)");
  if (far_end_is_on_another_host()) {
    return end_far_process_by([] { run_far([] { kill(getpid(), SIGKILL); }); });
  }
  if (tracing()) trace::write("kill", {});
  kill(far_process->pid, SIGKILL);
  reap_far_process();
}

void leave_far_process_to_parent() { far_process.reset(); }

void stop_far_end() {
  if (far_process_lives() && !far_end_is_on_another_host()) kill_far_process();
  far_process.reset();
  if (running_threads() == 0) kept_objects.clear();
}

uint64_t far_teardown_mark() {
  const Housekeeping own_business;
  return far_process_lives() ? run_far([] { return teardown_mark(); }) : 0;
}

void tear_down_far_since(uint64_t mark) {
  if (!far_process_lives()) return;
  const Housekeeping own_business;
  report_damaged_guards(run_far(
      [](uint64_t since) {
        if (since == 0 && running_threads() > 0) return inspect_guards();
        destroy_since(since);
        return take_damaged_guards();
      },
      mark));
}

}  // namespace conform::detail
