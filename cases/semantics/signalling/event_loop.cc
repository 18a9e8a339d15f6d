// The loop of an application that sleeps between completions: arm, poll, wait.
#include "conform/conform.h"
#include "conform/usual_qp.h"
#include "wakeup.h"

using namespace conform;

namespace {

const Source the_loop =
    man("ibv_get_cq_event.3", "wait, acknowledge, arm again and then empty the CQ");
const Source nothing_is_missed =
    iwarp_verbs("8.2.5", "polling again after arming misses no notification");

}  // namespace

CASE(no_completion_falls_between_arming_and_polling,
     must("A completion that races with arming is either found by the next poll or raises an "
          "event"),
     basis(the_loop, nothing_is_missed), needs(rdma_read)) {
  auto [qp, peer] = connect({.channel = true});
  const auto sink = qp.buffer(zeros(64));
  const Request request = read(peer.expose(pattern(64)), sink);

  for (uint64_t round = 1; round <= 100; ++round) {
    ASSERT_THAT(qp.post(request), Accepted());
    // This consumes late events, and varies the timing of the arming relative to the completion.
    for (uint64_t i = 0; i <= round % 10; ++i) qp.next_wakeup(at_once);

    Completion done;
    while (true) {
      ASSERT_THAT(qp.arm_send_cq(), Succeeds());
      done = qp.next_send_completion(at_once);
      if (done.arrived()) break;
      ASSERT_EQ(qp.next_wakeup(), Woken::send_cq) << "round " << round;
    }
    ASSERT_THAT(done, Succeeded(IBV_WC_RDMA_READ, round));
  }
  EXPECT_THAT(sink, Holds(pattern(64)));
}

CASE(a_sleeping_receiver_sees_a_whole_stream,
     must("A receiver that polls only after events gets every message of a stream"),
     basis(the_loop, nothing_is_missed), each(qp_type(rc, ud))) {
  constexpr uint32_t count = 64;
  auto [qp, peer] = connect({.type = *qp_type, .receive_depth = count, .channel = true});
  const auto sink = qp.buffer(zeros(8), {.header = qp.header_bytes()});
  SETUP_THAT(qp.post(std::vector(count, receive(sink))), Accepted());
  ASSERT_THAT(qp.arm_receive_cq(), Succeeds());

  const auto sender = Peer::start(
      [](QueuePair& far_qp, Buffer& source) {
        uint32_t sent = 0;
        while (sent < count && far_qp.post(send(source)).ok() &&
               far_qp.next_send_completion().succeeded()) {
          ++sent;
        }
        return sent;
      },
      peer, peer.buffer(pattern(8)));

  for (uint64_t received = 0; received < count;) {
    ASSERT_EQ(qp.next_wakeup(), Woken::receive_cq) << "after " << received << " messages";
    ASSERT_THAT(qp.arm_receive_cq(), Succeeds());
    for (const Completion& next : next_completions(qp.receive_cq(), count, at_once)) {
      ASSERT_THAT(next, Succeeded(IBV_WC_RECV, ++received));
    }
  }
  EXPECT_EQ(sender.result(), count);
  EXPECT_THAT(sink, Holds(pattern(8)));
}

CASE(a_shared_cq_wakes_for_each_of_its_qps,
     must("A CQ that several QPs share is woken by a completion of any of them"),
     basis(man("ibv_req_notify_cq.3", "any new entry in the CQ raises the event"))) {
  const auto channel = create_comp_channel();
  const auto cq = create_cq(64, channel);
  std::vector<Connection> connections;
  for (int i = 0; i < 3; ++i) {
    connections.push_back({QueuePair(usual_qp(), {.receive_cq = cq}), Peer(usual_qp())});
    connect(connections.back().qp, connections.back().peer);
  }

  for (const auto& [qp, peer] : connections) {
    ASSERT_THAT(ibv_req_notify_cq(cq, 0), Succeeds());
    ASSERT_THAT(send_one(peer, qp), Delivered());

    EXPECT_TRUE(next_cq_event(channel, event_lag) == cq.get());
  }
}

CASE(an_unpolled_entry_does_not_mask_a_new_one,
     must("A CQ that is armed again while it still holds an entry has an event once the next has "
          "come"),
     basis(man("ibv_req_notify_cq.3", "a new entry raises the event"),
           iwarp_verbs("8.2.5", "the next entry after the request raises the event")),
     needs(rc_qp)) {
  auto [qp, peer] = connect({.channel = true});
  const Request request = write(qp.buffer(pattern(8)), peer.expose(zeros(8)));
  ASSERT_THAT(qp.arm_send_cq(), Succeeds());
  ASSERT_THAT(qp.post(request), Accepted());
  ASSERT_EQ(qp.next_wakeup(), Woken::send_cq);

  ASSERT_THAT(qp.arm_send_cq(), Succeeds());
  ASSERT_THAT(qp.post(request), Accepted());

  EXPECT_EQ(qp.next_wakeup(), Woken::send_cq);
  EXPECT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_WRITE, 1));
  EXPECT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_WRITE, 2));
}
