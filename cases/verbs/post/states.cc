// Posting to a QP that is not yet in RTS.
#include "conform/conform.h"
#include "conform/usual_qp.h"
#include "flawed_requests.h"

using namespace conform;

namespace {

const Source failure_is_named =
    man("ibv_post_send.3", "posting stops at the first failure, which bad_wr names");

const Parameter<ibv_qp_state> early{
    {"reset", IBV_QPS_RESET}, {"init", IBV_QPS_INIT}, {"rtr", IBV_QPS_RTR, {ib_or_roce}}};

Posted send_in(ibv_qp_state state, const QueuePair& qp) {
  qp.advance(state);
  return qp.post(send(qp.buffer(pattern(8))));
}

}  // namespace

CASE(an_early_send_is_refused, should("A Send that is posted before RTS is refused"),
     basis(ibta("C10-96 as paraphrased in rdma-unit-test, which notes that most drivers skip it",
                "posting to the send queue in RESET, INIT or RTR fails at once")),
     needs(ib_or_roce, rc_qp), each(early, both_apis)) {
  EXPECT_THAT(send_in(*early, QueuePair(rc)), Refused());
}

CASE(bad_wr_names_an_early_send, must("When a Send is refused before RTS, bad_wr points to it"),
     basis(failure_is_named), needs(rc_qp), each(early)) {
  const Posted posted = send_in(*early, QueuePair(rc));

  require_refusal(posted);
  EXPECT_EQ(posted.bad_index, 0);
}

CASE(a_refused_early_send_is_never_sent,
     must("A Send that was refused in INIT is not sent once the QP is connected"),
     basis(failure_is_named, man("ibv_wr_post.3", "a batch that fails is dropped as a whole")),
     needs(rc_qp), each(both_apis)) {
  const QueuePair qp({.opening_send = false});
  const Peer peer;
  require_refusal(send_in(IBV_QPS_INIT, qp));
  connect(qp, peer);
  peer.receive_into(zeros(16));
  peer.receive_into(zeros(16));

  ASSERT_THAT(qp.post(send(qp.buffer(pattern(16)))), Accepted());

  EXPECT_THAT(peer.next_receive_completion(), Received(16));
}

CASE(a_receive_in_reset_is_refused, should("A receive that is posted in RESET is refused"),
     basis(ibta("the mlx5 provider and Linux sw/rdmavt/qp.c; the irdma provider does not check",
                "receives can be posted from INIT on")),
     needs(ib_states), each(qp_type(rc, ud))) {
  const QueuePair qp(*qp_type);

  EXPECT_THAT(qp.post(receive(qp.buffer(zeros(64)))), Refused());
}

CASE(bad_wr_names_a_receive_in_reset,
     must("When a receive is refused in RESET, bad_wr points to it"),
     basis(man("ibv_post_recv.3", "posting stops at the first failure, which bad_wr names"))) {
  const QueuePair qp(usual_qp());

  const Posted posted = qp.post(receive(qp.buffer(zeros(8))));

  require_refusal(posted);
  EXPECT_EQ(posted.bad_index, 0);
}

CASE(a_receive_from_init_takes_the_first_message,
     must("A receive that is posted in INIT takes the first message after the QP is connected"),
     basis(ibta("Linux sw/rdmavt/qp.c (for hfi1 and qib) and rdma-core "
                "providers/hns/hns_roce_u_hw_v2.c",
                "receives can be posted from INIT on"),
           iwarp_verbs("6.2.1", "a request that is posted to an idle QP is queued")),
     tags("smoke"), each(qp_type(rc, uc, ud))) {
  const QueuePair qp({.type = *qp_type, .opening_send = false});
  const Peer peer({.type = *qp_type});
  peer.advance(IBV_QPS_INIT, qp.address());
  const auto sink = peer.buffer(zeros(8), {.header = peer.header_bytes()});

  ASSERT_THAT(peer.post(receive(sink)), Accepted());

  connect(qp, peer);
  SETUP_THAT(qp.post(send(qp.buffer(pattern(8)))), Accepted());
  ASSERT_THAT(peer.next_receive_completion(), Succeeded(IBV_WC_RECV, 1));
  EXPECT_THAT(sink, Holds(pattern(8)));
}

CASE(a_qp_in_rtr_receives, should("A QP that stays in RTR takes new receives, and completes them"),
     basis(practice("A QP that only receives is often left in RTR")), needs(ib_states),
     each(qp_type(rc, uc, ud))) {
  const QueuePair qp(*qp_type);
  const Peer peer({.type = *qp_type});
  qp.advance(IBV_QPS_RTR, peer.address());
  peer.advance(IBV_QPS_RTS, qp.address());

  EXPECT_THAT(send_one(peer, qp), Delivered());
}
