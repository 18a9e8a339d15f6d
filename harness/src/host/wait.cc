#include "conform/wait.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "conform/verdict.h"
#include "far/link.h"
#include "scenario/settings.h"
#include "trace/notes.h"

namespace conform {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A longer step of a wait counts as only this long: the process was probably not scheduled.
Clock::duration longest_counted_step() {
  // A look at another host can rightly take as long as a round trip through the runner.
  return detail::far_end_is_on_another_host() ? 200ms : 20ms;
}

template <class Pause>
bool repeat_until(const std::function<bool()>& done, Duration limit, Pause pause) {
  Clock::duration left = Duration(scaled_milliseconds(limit));
  for (auto last = Clock::now(); !done();) {
    if (left <= 0ms) return false;
    pause();
    const auto now = Clock::now();
    left -= std::min(now - last, longest_counted_step());
    last = now;
  }
  return true;
}

bool poll_once(int fd, int milliseconds) {
  pollfd waiting{fd, POLLIN, 0};
  return poll(&waiting, 1, milliseconds) > 0 && (waiting.revents & POLLIN) != 0;
}

}  // namespace

int scaled_milliseconds(Duration duration) {
  return static_cast<int>(
      std::ceil(static_cast<double>(duration.count()) * detail::settings().timeout_scale));
}

bool eventually(const std::function<bool()>& done, Duration limit) {
  detail::trace::Wait wait("a condition", limit);
  // Sleeping, not spinning, leaves the processor to a software provider.
  return wait.ends(repeat_until(done, limit, [pause = 25us]() mutable {
    std::this_thread::sleep_for(pause);
    pause = std::min(pause * 3 / 2, 4000us);
  }));
}

bool readable(int fd, Duration limit) {
  detail::trace::Wait wait("a descriptor", limit);
  if (auto* details = wait.details()) details->number("fd", fd);
  bool ready = false;
  return wait.ends(repeat_until([&] { return ready || poll_once(fd, 0); }, limit,
                                [&] { ready = poll_once(fd, 10); }));
}

void set_nonblocking(int fd, bool nonblocking) {
  if (tracing()) {
    using detail::trace::Object;
    detail::trace::write("nonblocking", Object().number("fd", fd).flag("on", nonblocking));
  }
  const int flags = fcntl(fd, F_GETFL);
  require(
      flags < 0 ? -1 : fcntl(fd, F_SETFL, nonblocking ? flags | O_NONBLOCK : flags & ~O_NONBLOCK),
      "fcntl");
}

}  // namespace conform
