// The state SQD, in which the send queue starts no new request.
#include "conform/conform.h"
#include "conform/usual_qp.h"
#include "state_table.h"

using namespace conform;

namespace {

Source in_sqd(const char* gist) {
  return ibta("qp_state_table in Linux core/verbs.c, and ib_rvt_state_ops in sw/rdmavt/qp.c", gist);
}

const Need sqd_state = capability("sqd", [] {
  ib_or_roce.ensure();
  if (!qp_in(IBV_QPS_RTS, rc).move_to(IBV_QPS_SQD).ok()) {
    unsupported("the device's QPs do not enter SQD");
  }
});

bool drains(ibv_qp* qp) {
  return eventually(
      [qp] { return query_qp(qp, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY).sq_draining == 0; });
}

void pause_sends(const QueuePair& qp) {
  require_supported(qp.move_to(IBV_QPS_SQD), "ibv_modify_qp to IBV_QPS_SQD");
  SETUP_TRUE(drains(qp));
}

}  // namespace

CASE(a_ready_qp_can_enter, should("A QP moves from RTS to SQD"),
     basis(ibta("qp_state_table in Linux core/verbs.c; hw/mlx5/qp.c lacks the transition",
                "RTS leads to SQD")),
     needs(ib_states), each(qp_type(rc, uc, ud))) {
  const QueuePair qp = qp_in(IBV_QPS_RTS, *qp_type);

  ASSERT_THAT(qp.move_to(IBV_QPS_SQD), Succeeds());

  EXPECT_EQ(qp.state(), IBV_QPS_SQD);
}

CASE(a_used_queue_drains,
     should("An idle send queue finishes draining, also after it has been used for several laps"),
     basis(man("ibv_query_qp.3", "in SQD, sq_draining says whether the QP is still draining")),
     needs(sqd_state)) {
  auto [qp, peer] = connect({.send_depth = 2});
  const uint32_t sends = 2 * std::min(qp.granted().max_send_wr, 64U) + 3;
  for (uint32_t sent = 0; sent < sends; ++sent) settle(qp, peer);

  SETUP_THAT(qp.move_to(IBV_QPS_SQD), Succeeds());

  EXPECT_TRUE(drains(qp));
}

CASE(sends_wait_for_rts,
     should("A Send that is posted in SQD is held back, and goes out on the return to RTS"),
     basis(in_sqd("in SQD a Send can be posted, but no new one is started")), needs(sqd_state)) {
  auto [qp, peer] = connect(rc);
  peer.receive_into(zeros(8));
  pause_sends(qp);

  ASSERT_THAT(qp.post(send(qp.buffer(pattern(8)))), Accepted());
  ASSERT_THAT(peer.next_receive_completion(4 * quiet_period), NoCompletion());
  ASSERT_THAT(qp.move_to(IBV_QPS_RTS), Succeeds());

  EXPECT_THAT(peer.next_receive_completion(), Received(8));
}

CASE(receiving_goes_on, should("A QP in SQD takes new receives, and completes them"),
     basis(in_sqd("SQD leaves the receive queue as it is in RTS")), needs(sqd_state),
     each(qp_type(rc, ud))) {
  auto [qp, peer] = connect(*qp_type);

  pause_sends(qp);

  EXPECT_THAT(send_one(peer, qp), Delivered());
}

CASE(retry_counts_can_be_changed,
     should("A drained RC QP takes new retry counts, and works again in RTS"),
     basis(in_sqd("SQD leads to itself, with the retry counts among its options")),
     needs(sqd_state)) {
  auto [qp, peer] = connect({.fresh = true});  // It has to drain, which has its own cases.
  pause_sends(qp);
  ibv_qp_attr attr{.qp_state = IBV_QPS_SQD, .retry_cnt = 5, .rnr_retry = 3};
  const int counts = IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY;

  ASSERT_THAT(ibv_modify_qp(qp, &attr, IBV_QP_STATE | counts), Succeeds());

  EXPECT_EQ(int{query_qp(qp, counts).retry_cnt}, 5);
  EXPECT_EQ(int{query_qp(qp, counts).rnr_retry}, 3);
  ASSERT_TRUE(drains(qp));
  ASSERT_THAT(qp.move_to(IBV_QPS_RTS), Succeeds());
  EXPECT_THAT(send_one(qp, peer), Delivered());
}

CASE(it_leads_to_reset_and_error_but_not_back,
     must("From SQD, INIT, RTR and SQE are refused, while RESET and ERR can be entered"),
     basis(state_table("SQD leads to itself, RTS, RESET and ERR")), needs(sqd_state),
     each(qp_state.only({"reset", "err"}))) {
  const QueuePair qp = qp_in(IBV_QPS_RTS, rc);
  pause_sends(qp);

  for (const ibv_qp_state next : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_SQE}) {
    ASSERT_THAT(step_of(qp, next).apply(qp), Fails()) << "to " << symbol(next);
  }
  ASSERT_THAT(qp.move_to(*qp_state), Succeeds());

  EXPECT_EQ(qp.state(), *qp_state);
}
