// A link that loses everything, in one direction or both.
#include "../load/traffic.h"
#include "conform/conform.h"
#include "impairments.h"

using namespace conform;

namespace {

// Seven retries at 0.5 s leave the control program time to restore the link.
constexpr uint8_t outlasts_the_outage = 17;

void lose_the_answers() { lab_control({"impair", device_name(), "in", "loss", "100%"}); }

}  // namespace

CASE(lost_answers_do_not_repeat_the_work,
     must("Requests whose answers are all lost for a while take effect once when the link is back"),
     basis(reliable_service(), retried_after_timeouts()), needs(lab, rc_qp, impaired_link),
     deadline(60)) {
  const auto connection = connect({.timeout = outlasts_the_outage});
  // Few enough to go out at once, with a Send or Write last. Otherwise it is chance whether an
  // acknowledgement bears the PSN of an atomic, which is the subject of the next case.
  const Traffic traffic(connection, mixed(connection.qp, 8, 2 * device().mtu()));
  traffic.post_receives();
  lose_the_answers();
  ASSERT_THAT(connection.qp.post(traffic.requests), Accepted());

  restore_link();

  ASSERT_THAT(traffic.collect(recovery_patience), EachCompletedOnceInOrder());
  EXPECT_THAT(traffic, MovedExactlyItsBytes());
}

CASE(an_atomic_gets_its_own_answer,
     must("When the answers to a Send and a Fetch and Add are lost, the atomic still returns the "
          "old value"),
     basis(reliable_service(), retried_after_timeouts(), atomics_are_not_repeated(),
           man("ibv_wr_post.3", "a Fetch and Add adds its operand to the remote word")),
     needs(ib_or_roce, lab, atomics, impaired_link), deadline(60)) {
  auto [qp, peer] = connect({.timeout = outlasts_the_outage});
  const auto counter = peer.expose(word(40));
  const auto result = qp.buffer(word(0));
  peer.receive_into(zeros(8));
  lose_the_answers();
  ASSERT_THAT(qp.post(send(qp.buffer(pattern(8))), fetch_add(counter, 2, result)), Accepted());
  ASSERT_TRUE(eventually([&] { return counter.peek() != word(40); }));

  restore_link();

  ASSERT_THAT(qp.next_send_completion(recovery_patience), Succeeded(IBV_WC_SEND));
  ASSERT_THAT(qp.next_send_completion(recovery_patience), Succeeded(IBV_WC_FETCH_ADD));
  EXPECT_EQ(result.bytes().word(), 40);
  EXPECT_EQ(counter.bytes().word(), 42);
}

CASE(a_fenced_read_is_retried,
     must("A fenced Read whose answer is lost is retried, and does not wait for itself"),
     basis(reliable_service(), retried_after_timeouts()),
     needs(ib_or_roce, lab, rdma_read, impaired_link), deadline(60)) {
  auto [qp, peer] = connect({.timeout = outlasts_the_outage});
  const auto source = peer.expose(pattern(64));
  const auto sink = qp.buffer(zeros(64));
  lose_the_answers();
  ASSERT_THAT(qp.post(read(source, sink).fenced()), Accepted());
  ASSERT_THAT(qp.next_send_completion(quiet_period), NoCompletion());

  restore_link();

  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_READ));
  EXPECT_THAT(sink, Holds(pattern(64)));
}

CASE(a_dead_link_fails_the_request,
     must("When the link loses every packet, an RC Send fails with IBV_WC_RETRY_EXC_ERR"),
     basis(retried_after_timeouts(), exhaustion_has_a_status()),
     needs(ib_or_roce, lab, rc_qp, impaired_link), deadline(60)) {
  auto [qp, peer] = connect({.timeout = timeout_17_ms, .retry_count = 3});
  const auto sink = peer.receive_into(zeros(64));
  impair({"loss", "100%"});

  ASSERT_THAT(qp.post(send(qp.buffer(pattern(64)))), Accepted());

  EXPECT_THAT(qp.next_send_completion(recovery_patience), Failed(IBV_WC_RETRY_EXC_ERR));
  EXPECT_THAT(sink, Unchanged());
}
