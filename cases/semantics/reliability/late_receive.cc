// Receiver not ready: a message that comes before its receive is posted.
#include "../load/traffic.h"
#include "../ordering/rules.h"
#include "conform/conform.h"
#include "retries.h"

using namespace conform;

CASE(the_message_waits_for_its_receive,
     must("An RC message that finds no receive completes only after one is posted, once and whole"),
     basis(retried_after_rnr(),
           ibta("Linux hw/hfi1/rc.c, and the section on end-to-end flow control in Shanley's "
                "InfiniBand Network Architecture",
                "a Write with immediate data that finds no receive gets an RNR NAK too")),
     needs(ib_or_roce, rc_qp), tags("smoke"),
     each(operation.only({"send", "write_imm"}), with_srq)) {
  const auto connection = connect({.srq = *with_srq, .min_rnr_timer = rnr_wait_20_ms});
  const Traffic traffic(connection, {{*operation, 3 * device().mtu() + 1}});
  ASSERT_THAT(connection.qp.post(traffic.requests), Accepted());
  ASSERT_THAT(connection.qp.next_send_completion(quiet_period), NoCompletion());

  traffic.post_receives();

  ASSERT_THAT(traffic.collect(), EachCompletedOnceInOrder());
  EXPECT_THAT(traffic, MovedExactlyItsBytes());
}

CASE(later_requests_resume_behind_it,
     must("Requests queued behind a Send that found no receive all take effect once, in order"),
     basis(retried_after_rnr(), completed_in_order), needs(ib_or_roce, rc_qp), each(both_apis)) {
  const auto connection =
      connect({.send_sges = 2, .timeout = timeout_1_s, .min_rnr_timer = rnr_wait_20_ms});
  const Traffic traffic(connection, mixed(connection.qp, 14, 3 * device().mtu()));
  ASSERT_THAT(connection.qp.post(traffic.requests), Accepted());
  ASSERT_THAT(connection.qp.next_send_completion(quiet_period), NoCompletion());

  traffic.post_receives();

  ASSERT_THAT(traffic.collect(), EachCompletedOnceInOrder());
  EXPECT_THAT(traffic, MovedExactlyItsBytes());
}

CASE(
    a_write_does_not_overtake_the_waiting_send,
    must("A Write behind a Send that finds no receive changes nothing until the Send is delivered"),
    basis(ibta("C9-28, quoted in the linux-rdma thread 'Support out of order data placement'",
               "a responder executes Sends, Writes and atomics in their order")),
    needs(ib_or_roce, rc_qp)) {
  auto [qp, peer] = connect({.min_rnr_timer = rnr_wait_20_ms});
  const auto source = qp.buffer(pattern(64));
  const auto target = peer.expose(zeros(64));

  ASSERT_THAT(qp.post(send(source), write(source, target)), Accepted());

  ASSERT_THAT(qp.next_send_completion(quiet_period), NoCompletion());
  EXPECT_THAT(target.peek(), Holds(zeros(64)));
  peer.receive_into(zeros(64));
  ASSERT_THAT(peer.next_receive_completion(), Received(64));
  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND));
  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_WRITE));
  settle(qp, peer);
  EXPECT_THAT(target, Holds(pattern(64)));
}

CASE(inline_bytes_survive_the_retries,
     must("An inline Send that is retried delivers the bytes of the moment when it was posted"),
     basis(man("ibv_post_send.3", "an inline request's buffer is free when the call returns"),
           retried_after_rnr()),
     needs(ib_or_roce, inline_data, rc_qp), each(both_apis)) {
  constexpr size_t length = small_inline_bytes;
  auto [qp, peer] = connect({.inline_bytes = length, .min_rnr_timer = rnr_wait_20_ms});
  const auto source = qp.buffer(pattern(length));
  ASSERT_THAT(qp.post(send(source).inlined()), Accepted());
  source.assign(zeros(length));
  ASSERT_THAT(qp.next_send_completion(quiet_period), NoCompletion());

  const auto sink = peer.receive_into(zeros(length));

  ASSERT_THAT(peer.next_receive_completion(), Received(length));
  EXPECT_THAT(sink, Holds(pattern(length)));
  EXPECT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND));
}

CASE(uc_does_not_wait,
     should("A UC Send that finds no receive is dropped, and the next one is delivered"),
     basis(practice("UC has no acknowledgements, so a message without a receive is lost")),
     needs(uc_qp), each(message_size(1, 2 * mtu + 1))) {
  auto [qp, peer] = connect(uc);
  const auto flag = peer.expose(zeros(1));

  ASSERT_THAT(qp.post(send(qp.buffer(pattern(*message_size))), write(qp.buffer(pattern(1)), flag)),
              Accepted());

  EXPECT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND));
  EXPECT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_WRITE));
  ASSERT_TRUE(eventually([&] { return flag.peek() == pattern(1); }));
  EXPECT_THAT(send_one(qp, peer), Delivered());
}

CASE(a_retry_does_not_repeat_a_bind,
     should("A type 2 bind behind a Send that has to be retried is carried out once, and succeeds"),
     basis(retried_after_rnr(),
           practice("windows are bound on the send queue while earlier messages are under way")),
     needs(ib_or_roce, rc_qp, type2_windows)) {
  auto [qp, peer] = connect({.min_rnr_timer = rnr_wait_20_ms});
  const auto region = qp.buffer(pattern(64), {.access = local_access() | IBV_ACCESS_MW_BIND});
  const auto window = alloc_mw(IBV_MW_TYPE_2, qp.pd());
  const ibv_mw_bind_info range{region.mr(), region.span().address, 64, IBV_ACCESS_REMOTE_READ};

  ASSERT_THAT(qp.post(send(region), bind_window(window, ibv_inc_rkey(window->rkey), range)),
              Accepted());
  ASSERT_THAT(qp.next_send_completion(4 * quiet_period), NoCompletion());
  peer.receive_into(zeros(64));

  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND));
  EXPECT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_BIND_MW));
}

CASE(a_retried_fence_ignores_later_reads,
     should("A fenced Send that has to be retried does not wait for a Read that is behind it"),
     basis(retried_after_rnr(), practice("a fence orders a request behind earlier ones only")),
     needs(ib_or_roce, rdma_read)) {
  auto [qp, peer] = connect({.min_rnr_timer = rnr_wait_20_ms});
  const auto sink = qp.buffer(zeros(64));

  ASSERT_THAT(qp.post(send(qp.buffer(pattern(8))).fenced(), read(peer.expose(pattern(64)), sink)),
              Accepted());
  ASSERT_THAT(qp.next_send_completion(quiet_period), NoCompletion());
  peer.receive_into(zeros(8));

  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND));
  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_READ));
  EXPECT_THAT(sink, Holds(pattern(64)));
}
