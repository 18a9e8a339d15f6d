// libibverbs and librdmacm in a process that is not the usual one: a daemon without standard input,
// a server with many files, or one that has run out of descriptors.
#include <sys/resource.h>

#include "../../verbs/device/descriptor_limit.h"
#include "../rsocket/stream.h"
#include "resolving.h"

using namespace conform;

namespace {

const Source any_descriptor =
    practice("daemons close their standard input, and servers hold thousands of descriptors");

// The next descriptor that is opened is 0.
void close_standard_input() {
  const int saved = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
  close(STDIN_FILENO);
  if (saved < 0) return;
  at_teardown(Stage::last, [saved] {
    dup2(saved, STDIN_FILENO);
    close(saved);
  });
}

// The next descriptor that is opened lies beyond what an fd_set holds.
void use_up_low_descriptors() {
  constexpr int beyond = FD_SETSIZE + 8;
  rlimit limit{};
  require(getrlimit(RLIMIT_NOFILE, &limit), "getrlimit");
  if (limit.rlim_max < 2 * FD_SETSIZE)
    skip("too few descriptors: raise them with `ulimit -n 2048`");
  limit.rlim_cur = std::max<rlim_t>(limit.rlim_cur, 2 * FD_SETSIZE);
  require(setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");
  std::vector<int> held{open("/dev/null", O_RDONLY | O_CLOEXEC)};
  while (held.back() >= 0 && held.back() < beyond) held.push_back(dup(held.front()));
  at_teardown(Stage::last, [held] { std::ranges::for_each(held, close); });
  SETUP_GE(held.back(), 0);
}

const Parameter<void (*)()> arrange_descriptors{{"zero", close_standard_input},
                                                {"beyond_1024", use_up_low_descriptors}};

}  // namespace

CASE(a_context_takes_any_descriptor,
     should("A context whose descriptor is 0, or above 1,024, works and closes that descriptor"),
     basis(any_descriptor), each(arrange_descriptors)) {
  ibv_device* listed = device().context->device;
  (*arrange_descriptors)();

  const auto context = own(ibv_open_device(listed));

  ASSERT_THAT(context, Succeeds());
  const int descriptor = context->cmd_fd;
  EXPECT_THAT(create_cq(4, nullptr, context).destroy(), Succeeds());
  ASSERT_THAT(context.destroy(), Succeeds());
  EXPECT_THAT(fcntl(descriptor, F_GETFD), FailsWith(EBADF));
}

CASE(a_completion_channel_takes_any_descriptor,
     should("A completion channel whose descriptor is 0, or above 1,024, delivers its events"),
     basis(any_descriptor), needs(rc_qp), each(arrange_descriptors)) {
  const Peer peer;
  (*arrange_descriptors)();
  const QueuePair qp({.channel = true});
  connect(qp, peer);
  require(qp.arm_receive_cq(), "ibv_req_notify_cq");

  SETUP_THAT(send_one(peer, qp), Delivered());

  EXPECT_EQ(qp.next_wakeup(), Woken::receive_cq);
}

CASE(an_event_channel_takes_any_descriptor,
     should("An event channel whose descriptor is 0, or above 1,024, delivers its events"),
     basis(any_descriptor), needs(connection_manager), each(arrange_descriptors), tags("library")) {
  bound_id(nullptr);  // librdmacm opens its devices now.
  far_address();
  (*arrange_descriptors)();

  const auto channel = own(rdma_create_event_channel());

  ASSERT_THAT(channel, Succeeds());
  start_resolving(bound_id(channel));
  EXPECT_THAT(next_cm_event(channel), Reports(RDMA_CM_EVENT_ADDR_RESOLVED));
}

CASE(an_rsocket_takes_any_descriptor,
     should("An rsocket whose descriptor is 0, or above 1,024, carries a stream"),
     basis(any_descriptor), needs(stream_rsockets), each(arrange_descriptors), tags("library")) {
  const auto listener = FarSocket::listening();
  bound_id(nullptr);  // librdmacm opens its devices now.
  (*arrange_descriptors)();

  const Rsocket socket = connected_to(listener.name());

  const FarSocket peer = listener.accept();
  ASSERT_THAT(socket.send(pattern(100)), Moved(100));
  EXPECT_THAT(peer.collect(100), Yields(pattern(100)));
}

CASE(a_lack_of_descriptors_passes,
     should("Without a free descriptor, creating either kind of channel fails with errno set, and "
            "works again later"),
     basis(practice("servers run out of descriptors, shed clients and go on")),
     needs(connection_manager), tags("library")) {
  ibv_context* context = bound_id(nullptr)->verbs;

  const Status for_events = with_free_descriptors(false, rdma_create_event_channel);
  const Status for_completions =
      with_free_descriptors(false, [context] { return ibv_create_comp_channel(context); });

  EXPECT_THAT(for_events, FailsWith(EMFILE));
  EXPECT_THAT(for_completions, FailsWith(EMFILE));
  EXPECT_THAT(own(rdma_create_event_channel()), Succeeds());
  EXPECT_THAT(own(ibv_create_comp_channel(context)), Succeeds());
}

CASE(threads_may_make_the_first_call_at_once,
     should("Threads that make librdmacm's first call at once all get the same devices"),
     basis(practice("libraries start librdmacm from whichever thread needs it first")),
     needs(fresh_process), tags("library")) {
  const auto list_devices = [] {
    int count = 0;
    ibv_context** list = rdma_get_devices(&count);
    const std::set<ibv_context*> devices(list, list + (list ? count : 0));
    if (list) rdma_free_devices(list);
    return devices;
  };

  const std::array calls{in_background(list_devices), in_background(list_devices),
                         in_background(list_devices)};

  for (const auto& call : calls) ASSERT_TRUE(call.finished(cm_patience));
  connection_manager.ensure();
  EXPECT_FALSE(calls[0].result().empty());
  for (const auto& call : calls) EXPECT_TRUE(call.result() == calls[0].result());
}
