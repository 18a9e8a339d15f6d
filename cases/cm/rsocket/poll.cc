// Waiting for rsockets with rpoll, rselect and repoll_wait.
#include <dlfcn.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "conform/conform.h"
#include "stream.h"

using namespace conform;

namespace {

using Clock = std::chrono::steady_clock;
using Descriptors = std::vector<int>;

Descriptors readable_by_rpoll(const Descriptors& watched, int milliseconds) {
  std::vector<pollfd> entries;
  for (const int fd : watched) entries.push_back({fd, POLLIN, 0});
  const int count = rpoll(entries.data(), entries.size(), milliseconds);
  SETUP_GE(count, 0);
  Descriptors ready;
  for (const pollfd& entry : entries) {
    if (count > 0 && (entry.revents & POLLIN) != 0) ready.push_back(entry.fd);
  }
  return ready;
}

Descriptors readable_by_rselect(const Descriptors& watched, int milliseconds) {
  fd_set set;
  FD_ZERO(&set);
  for (const int fd : watched) FD_SET(fd, &set);
  timeval limit{milliseconds / 1000, milliseconds % 1000 * 1000L};
  SETUP_GE(rselect(std::ranges::max(watched) + 1, &set, nullptr, nullptr, &limit), 0);
  Descriptors ready = watched;
  std::erase_if(ready, [&](int fd) { return !FD_ISSET(fd, &set); });
  return ready;
}

const Parameter<Descriptors (*)(const Descriptors&, int)> waiter{{"rpoll", readable_by_rpoll},
                                                                 {"rselect", readable_by_rselect}};

// The library counts in whole milliseconds.
bool has_passed(Duration time, Clock::time_point since) {
  return Clock::now() - since >= time - Duration(2);
}

// A stream whose buffers were full until the peer read everything with one call.
Stream drained_stream() {
  Stream stream = connect_stream();
  // Whatever room the peer has offered so far arrives before this byte.
  stream.peer.send(pattern(1));
  SETUP_THAT(stream.socket.collect(1), Moved(1));
  const size_t sent = fill_up(stream.socket).size();
  ASSERT_FALSE(stream.socket.becomes(POLLOUT, at_once));
  Peer::run([](Rsocket& it, size_t count) { SETUP_THAT(it.peek(count), Moved(count)); },
            stream.peer, sent);
  SETUP_THAT(stream.peer.collect(sent), Moved(sent));
  return stream;
}

// Found when the case runs, so that a build against older headers can test a newer library.
template <class Function>
Function* newer_call(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

}  // namespace

CASE(an_idle_stream_is_only_writable,
     must("rpoll and rselect report an idle connection as writable, and as nothing else"),
     basis(like_sockets), needs(stream_rsockets)) {
  const int fd = connect_stream().socket;
  pollfd entry{fd, POLLIN | POLLOUT, 0};
  fd_set reading;
  FD_ZERO(&reading);
  FD_SET(fd, &reading);
  fd_set writing = reading;
  fd_set failing = reading;
  timeval no_wait{};

  EXPECT_EQ(rpoll(&entry, 1, 0), 1);
  EXPECT_EQ(rselect(fd + 1, &reading, &writing, &failing, &no_wait), 1);

  EXPECT_EQ(entry.revents, POLLOUT);
  EXPECT_TRUE(FD_ISSET(fd, &writing));
}

CASE(
    a_wait_ends_for_whichever_is_ready,
    must(
        "A wait on an rsocket and an ordinary descriptor ends for either, and names only that one"),
    basis(man("rsocket.7", "rpoll and rselect watch rsockets and ordinary descriptors together")),
    needs(stream_rsockets), each(waiter)) {
  const auto [socket, peer] = connect_stream();
  const Descriptors both{socket, eventfd(0, EFD_CLOEXEC)};
  at_teardown(Stage::last, [both] { close(both[1]); });

  for (const int fd : both) {
    const auto waiting = in_background([both] { return (*waiter)(both, 60000); });
    ASSERT_TRUE(waiting.blocked());
    if (fd == socket) {
      peer.send(pattern(1));
    } else {
      SETUP_THAT(eventfd_write(fd, 1), Succeeds());
    }

    ASSERT_TRUE(waiting.finished());
    EXPECT_TRUE(waiting.result() == Descriptors{fd});
    socket.receive(1, MSG_DONTWAIT);
  }
}

CASE(every_ready_rsocket_is_counted, must("rpoll counts and marks each of several ready rsockets"),
     basis(like_sockets), needs(stream_rsockets)) {
  std::vector<pollfd> entries{{connect_stream().socket, POLLOUT, 0},
                              {connect_stream().socket, POLLOUT, 0}};

  EXPECT_EQ(rpoll(entries.data(), entries.size(), 0), 2);

  for (const pollfd& entry : entries) EXPECT_EQ(entry.revents, POLLOUT);
}

CASE(room_to_send_is_reported,
     must("A full stream is not writable, and becomes so once the peer has read it dry"),
     basis(like_sockets), needs(stream_rsockets)) {
  const auto [socket, peer] = drained_stream();

  Peer::run([](Rsocket& it) { it.receive(1, MSG_DONTWAIT); }, peer);

  EXPECT_TRUE(socket.becomes(POLLOUT));
}

CASE(reading_alone_makes_room,
     should("A full stream becomes writable when the peer reads it all and makes no further call"),
     basis(like_sockets), needs(stream_rsockets)) {
  EXPECT_TRUE(drained_stream().socket.becomes(POLLOUT, patience / 2));
}

CASE(a_wait_times_out,
     must("A wait on an idle rsocket ends with nothing ready, and not far too early"),
     basis(like_sockets), needs(stream_rsockets), each(waiter), tags("library")) {
  // The limit is long, so that a slow machine cannot hide a wait that ended early. Only half of it
  // is required: stray wake-ups shorten it, which other_traffic_does_not_shorten_a_wait checks.
  static constexpr Duration limit = 8 * quiet_period;
  const int fd = connect_stream().socket;

  const auto waiting = in_background([fd] {
    const auto start = Clock::now();
    const bool idle = (*waiter)({fd}, limit.count()).empty();
    return std::pair(idle, has_passed(limit / 2, start));
  });

  ASSERT_TRUE(waiting.finished());
  const auto [nothing_was_ready, waited_long_enough] = waiting.result();
  EXPECT_TRUE(waited_long_enough);
  EXPECT_TRUE(nothing_was_ready);
}

CASE(later_waits_time_out_too, must("rpoll still times out after earlier calls have timed out"),
     basis(like_sockets), needs(stream_rsockets), tags("library")) {
  const int fd = connect_stream().socket;

  const auto waiting = in_background([fd] {
    for (int round = 0; round < 4; ++round) readable_by_rpoll({fd}, quiet_period.count());
  });

  EXPECT_TRUE(waiting.finished());
}

CASE(other_traffic_does_not_shorten_a_wait,
     should("Bytes that arrive for an rpoll that did not ask for POLLIN do not end it early"),
     basis(like_sockets), needs(stream_rsockets), tags("library")) {
  static constexpr Duration limit{1000};
  const auto [socket, peer] = connect_stream();

  const auto waiting = in_background([fd = int{socket}] {
    pollfd entry{fd, 0, 0};
    const auto start = Clock::now();
    return rpoll(&entry, 1, limit.count()) == 0 && has_passed(limit, start);
  });
  for (int i = 0; i < 8 && !waiting.finished(quiet_period); ++i) peer.send(pattern(1));

  ASSERT_TRUE(waiting.finished());
  EXPECT_TRUE(waiting.result());
}

CASE(an_epoll_set_reports_arrivals,
     should("repoll_wait reports an rsocket, with its user data, only once bytes have arrived"),
     basis(man("rsocket.7", "repoll_create, repoll_ctl and repoll_wait mirror the epoll calls")),
     needs(stream_rsockets, library_call("repoll_create", 61))) {
  const auto repoll_create = newer_call<int(int)>("repoll_create");
  const auto repoll_ctl = newer_call<int(int, int, int, epoll_event*)>("repoll_ctl");
  const auto repoll_wait = newer_call<int(int, epoll_event*, int, int)>("repoll_wait");
  const auto [socket, peer] = connect_stream();
  const Rsocket set(repoll_create(0));
  ASSERT_THAT(set.status(), Succeeds());
  epoll_event watched{.events = EPOLLIN, .data = {.u64 = 42}};
  epoll_event seen{};
  ASSERT_THAT(repoll_ctl(set, EPOLL_CTL_ADD, socket, &watched), Succeeds());
  EXPECT_EQ(repoll_wait(set, &seen, 1, 0), 0);

  peer.send(pattern(1));

  EXPECT_EQ(repoll_wait(set, &seen, 1, scaled_milliseconds(patience)), 1);
  EXPECT_TRUE(seen.data.u64 == 42);
  EXPECT_THAT(repoll_ctl(set, EPOLL_CTL_DEL, socket, nullptr), Succeeds());
}
