// Repeats a race with a swept delay, so that each side arrives at every step of the other's work.
// A case checks only what holds for every order. The runner watches the kernel log meanwhile.
#pragma once

#include "../threads/together.h"
#include "conform/conform.h"
#include "conform/usual_qp.h"

namespace conform {

using Action = std::function<void()>;

// A race ends after 300 rounds or when its time is up. The lab's emulated CPU would always use the
// whole time, so it gets less.
class RaceBudget {
 public:
  bool allows(int round) const { return round < 2 || (round < 300 && Clock::now() < end_); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point end_ = Clock::now() + Duration(has(lab) ? 40 : 400);
};

struct Round {
  // From 0 to half a millisecond, with short delays as frequent as long ones. A sleep is too
  // coarse.
  void pause() const {
    const uint64_t draw = seeded_number(number);
    const std::chrono::nanoseconds delay((draw >> 8) % (1000U << (draw % 10)));
    const auto end = std::chrono::steady_clock::now() + delay;
    while (std::chrono::steady_clock::now() < end) continue;
  }

  // Each on a thread of its own. They take turns at being late.
  void race(const Action& one, const Action& other) const {
    together(2, [&](size_t thread) {
      if (std::cmp_equal(thread, number % 2)) pause();
      thread == 0 ? one() : other();
    });
  }

  int number;
};

// Whatever a round creates is destroyed when the round ends.
inline void in_rounds(const std::function<void(const Round&)>& body) {
  const RaceBudget budget;
  for (int number = 0; budget.allows(number); ++number) {
    const Scope scope;
    body({number});
  }
}

// Each action repeats on a thread of its own, so that every pair of them meets. List an action
// twice to race it against itself. An action destroys what it creates.
inline void all_at_once(const std::vector<Action>& actions) {
  const RaceBudget budget;
  std::atomic<size_t> unfinished = actions.size();
  together(actions.size(), [&](size_t thread) {
    int number = 0;
    try {
      while (budget.allows(number)) {
        actions[thread]();
        Round{++number}.pause();
      }
    } catch (...) {
      --unfinished;
      throw;
    }
    // A quick action goes on until the slow ones have had their rounds.
    for (--unfinished; unfinished > 0 && budget.allows(2); std::this_thread::yield()) {
      actions[thread]();
    }
  });
}

// For cases that any QP can carry, so that they run on a device with datagrams alone.
inline Delivery send_on_new_qps() {
  const auto [qp, peer] = connect({.type = usual_qp_type(), .one_cq = true, .fresh = true});
  return send_one(qp, peer);
}

}  // namespace conform
