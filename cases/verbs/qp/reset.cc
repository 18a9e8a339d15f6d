// Using a QP again after a move to RESET. irdma's QPs cannot leave RESET a second time, so nothing
// here is a `must`.
#include "conform/conform.h"
#include "conform/usual_qp.h"

using namespace conform;

namespace {

const Source as_new =
    ibta("Linux hw/mlx5/qp.c and hw/mlx4/qp.c, with their providers' ibv_modify_qp",
         "the move to RESET empties both queues, and the QP can be made ready again");

const Parameter<bool> through_error{{"from_rts", false}, {"from_err", true}};

// The new peer starts at another PSN, so that nothing of the old connection fits.
Peer reconnect(const QueuePair& qp) {
  const Peer peer({.type = qp->qp_type, .first_psn = 0x654321});
  for (const ibv_qp_state next : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    ASSERT_THAT(transition_to(next, qp.options(), peer.address()).apply(qp), Succeeds())
        << "to " << symbol(next);
  }
  if (qp->qp_type == ud) qp.aim_at(peer.address());
  peer.advance(IBV_QPS_RTS, qp.address());
  return peer;
}

}  // namespace

CASE(the_qp_serves_a_new_peer,
     should("A QP that has carried traffic and is reset works both ways with a new peer"),
     basis(as_new), needs(ib_states), each(qp_type(rc, uc, ud), through_error)) {
  auto [qp, first_peer] = connect(*qp_type);
  settle(qp, first_peer);
  SETUP_THAT(send_one(first_peer, qp), Delivered());
  if (*through_error) require(qp.move_to(IBV_QPS_ERR), "ibv_modify_qp to IBV_QPS_ERR");

  ASSERT_THAT(qp.move_to(IBV_QPS_RESET), Succeeds());

  const Peer peer = reconnect(qp);
  EXPECT_THAT(send_one(qp, peer), Delivered());
  EXPECT_THAT(send_one(peer, qp), Delivered());
}

CASE(the_whole_receive_queue_is_free_again,
     should("After each reset, a receive queue that was full takes its whole depth again"),
     basis(as_new), needs(ib_states)) {
  const QueuePair qp(usual_qp({.receive_depth = 5}));
  const std::vector all(qp.granted().max_recv_wr, receive(qp.buffer(zeros(8))));
  const Transition to_init = transition_to(IBV_QPS_INIT, qp.options(), qp.address());

  for (int round = 1; round <= 4; ++round) {
    ASSERT_THAT(to_init.apply(qp), Succeeds()) << "round " << round;
    ASSERT_THAT(qp.post(all), Accepted()) << "round " << round;
    ASSERT_THAT(qp.move_to(IBV_QPS_RESET), Succeeds()) << "round " << round;
  }
}
