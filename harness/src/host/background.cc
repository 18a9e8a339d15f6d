#include "conform/background.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <thread>

#include "conform/verdict.h"
#include "far/side.h"
#include "host/threads.h"
#include "trace/notes.h"

namespace conform {
namespace {

std::atomic<int> running{0};

bool sleeps(pid_t thread) {
  std::ifstream file("/proc/self/task/" + std::to_string(thread) + "/stat");
  std::string line;
  std::getline(file, line);
  // The state follows the name, which is in brackets and may hold anything.
  const size_t name_end = line.rfind(')');
  return name_end != std::string::npos && line.compare(name_end, 3, ") S") == 0;
}

}  // namespace

int detail::running_threads() { return running; }

struct BackgroundCall::State {
  std::atomic<pid_t> thread{0};
  std::atomic<bool> finished{false};
  std::exception_ptr thrown;
};

BackgroundCall::BackgroundCall(std::function<void()> call) : state_(std::make_shared<State>()) {
  using detail::trace::Object;
  ++running;
  const bool traced = tracing();
  if (traced) detail::trace::write("start", Object().address("call", state_.get()));
  std::thread([state = state_, call = std::move(call), side = detail::current_side(), traced] {
    const detail::ActingAs acting(side);
    const detail::trace::Hidden like_its_parent(!traced);
    if (traced) detail::trace::write("started", Object().address("call", state.get()));
    state->thread = gettid();
    try {
      call();
    } catch (...) {
      state->thrown = std::current_exception();
    }
    --running;
    state->finished = true;
  }).detach();
}

bool BackgroundCall::finished(Duration limit) const {
  detail::trace::Wait wait("a thread to end", limit);
  if (auto* details = wait.details()) details->address("call", state_.get());
  return wait.ends(eventually([this] { return state_->finished.load(); }, limit));
}

void BackgroundCall::join(Duration limit) const {
  if (!finished(limit)) setup_failed("a background call did not return");
  if (state_->thrown) std::rethrow_exception(state_->thrown);
}

bool BackgroundCall::blocked(Duration limit) const {
  // One look could catch the thread in a short sleep on its way.
  constexpr int looks_needed = 4;
  int looks = 0;
  detail::trace::Wait wait("a thread to block", limit);
  const bool settled = eventually(
      [&] {
        looks = state_->thread != 0 && sleeps(state_->thread) ? looks + 1 : 0;
        return state_->finished || looks == looks_needed;
      },
      limit);
  return wait.ends((settled || looks > 0) && !state_->finished);
}

void BackgroundCall::send_signal(int signal) const {
  if (!eventually([this] { return state_->thread != 0; })) setup_failed("a thread did not start");
  if (!state_->finished) tgkill(getpid(), state_->thread, signal);
}

}  // namespace conform
