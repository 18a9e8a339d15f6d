// ibv_destroy_qp, whatever the QP is doing.
#include "conform/conform.h"
#include "conform/usual_qp.h"
#include "destruction.h"
#include "state_table.h"

using namespace conform;

CASE(works_in_every_state, must("ibv_destroy_qp succeeds in RESET, INIT, RTR, RTS and ERR"),
     basis(ib_destroys_any_qp), needs(ib_states), each(qp_type(rc, uc, ud))) {
  for (const auto state : {IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS, IBV_QPS_ERR}) {
    EXPECT_THAT(qp_in(state, *qp_type).destroy(), Succeeds()) << "in " << symbol(state);
  }
}

CASE(works_with_requests_outstanding,
     must("ibv_destroy_qp succeeds on a connected QP with receives posted and a send not polled"),
     basis(ib_destroys_any_qp, iwarp_destroys_any_qp), each(qp_type(rc, ud))) {
  auto [qp, peer] = connect(*qp_type);
  qp.receive_into(zeros(8));
  peer.receive_into(zeros(8));
  SETUP_THAT(qp.post(send(qp.buffer(pattern(8)))), Accepted());
  SETUP_THAT(peer.next_receive_completion(), Succeeded());

  EXPECT_THAT(qp.destroy(), Succeeds());
}

CASE(
    a_successor_starts_empty,
    should("A QP that takes the place of destroyed ones inherits none of their receives"),
    basis(practice("Servers create and destroy QPs all the time, and devices reuse the numbers"))) {
  const Buffer old_sink(device().pd, zeros(16));
  for (int round = 0; round < 8; ++round) {
    const QueuePair old(usual_qp());
    old.advance(IBV_QPS_INIT);
    SETUP_THAT(old.post(receive(old_sink)), Accepted());
    SETUP_THAT(old.destroy(), Succeeds());
  }

  auto [qp, peer] = connect(usual_qp());

  EXPECT_THAT(send_one(peer, qp), Delivered());
  EXPECT_THAT(old_sink, Unchanged());
}
