// The receive queue of a QP that is moved to error.
#include "aftermath.h"
#include "conform/usual_qp.h"

using namespace conform;

namespace {

const Parameter<ibv_qp_state> early_state{{"init", IBV_QPS_INIT},
                                          {"rtr", IBV_QPS_RTR, {ib_states}}};

}  // namespace

CASE(every_receive_is_flushed,
     must("Moving a QP to error flushes each posted receive once, in order, and leaves its memory "
          "alone"),
     basis(error_state_flushes, ib_error_state_flushes), each(qp_type(rc, uc, ud))) {
  auto [qp, peer] = connect(*qp_type);
  const auto sink = post_receives(qp, 5);

  ASSERT_THAT(qp.move_to(IBV_QPS_ERR), Succeeds());

  EXPECT_THAT(drain_receives(qp, 5), FlushedInOrder(1, 5));
  EXPECT_THAT(sink, Unchanged());
}

CASE(a_qp_that_never_connected_is_flushed,
     should("Receives are flushed when a QP moves to error before it has reached RTS"),
     basis(error_state_flushes, practice("a failed connection attempt gives its buffers back")),
     each(early_state)) {
  const QueuePair qp(usual_qp());
  qp.advance(*early_state);
  post_receives(qp, 3);

  ASSERT_THAT(qp.move_to(IBV_QPS_ERR), Succeeds());

  EXPECT_THAT(drain_receives(qp, 3), FlushedInOrder(1, 3));
}

CASE(a_full_queue_is_flushed, must("A receive queue that is full and has wrapped is flushed whole"),
     basis(error_state_flushes, ib_error_state_flushes), each(qp_type(rc, ud))) {
  auto [qp, peer] = connect({.type = *qp_type, .receive_depth = 8});
  const uint32_t depth = std::min(peer.granted().max_recv_wr, 64U);
  for (int used = 0; used < 3; ++used) settle(qp, peer);
  post_receives(peer, depth);

  ASSERT_THAT(peer.move_to(IBV_QPS_ERR), Succeeds());

  EXPECT_THAT(drain_receives(peer, depth), FlushedInOrder(1, depth));
}

CASE(unpolled_successes_survive,
     must("Receives that had completed before the move to error are still polled as successes, "
          "ahead of the flushed ones"),
     basis(iwarp_verbs("8.2.4", "completions can be retrieved in every state of their QP"),
           ib_error_state_flushes)) {
  auto [qp, peer] = connect(usual_qp(), usual_qp({.channel = true}));
  post_receives(peer, 3);
  require(peer.arm_receive_cq(), "ibv_req_notify_cq");
  require(qp.post(send(qp.buffer(pattern(8)))), "ibv_post_send");
  SETUP_EQ(peer.next_wakeup(), Woken::receive_cq);

  ASSERT_THAT(peer.move_to(IBV_QPS_ERR), Succeeds());

  EXPECT_THAT(peer.next_receive_completion(), Succeeded(IBV_WC_RECV, 1));
  EXPECT_THAT(drain_receives(peer, 2), FlushedInOrder(2, 3));
}

CASE(only_that_qp_is_flushed,
     must("On a CQ that two QPs share, a move to error flushes the receives of that QP alone, "
          "under its number"),
     basis(man("ibv_poll_cq.3", "qp_num is valid in an error completion"), error_state_flushes,
           ib_error_state_flushes)) {
  auto [qp, peer] = connect(usual_qp());
  const QueuePair other(usual_qp(), {.receive_cq = qp.receive_cq()});
  connect(other, Peer(usual_qp()));
  post_receives(other, 2);
  post_receives(qp, 2);

  ASSERT_THAT(qp.move_to(IBV_QPS_ERR), Succeeds());

  const Drained drained = drain_receives(qp, 2);
  EXPECT_THAT(drained, FlushedInOrder(1, 2));
  for (const Completion& one : drained.completions) EXPECT_TRUE(one.qp_num() == qp.number());
}

CASE(a_second_move_flushes_nothing_again,
     must("Moving a QP to error once more repeats none of its completions"),
     basis(iwarp_verbs("8.2.4", "a request is completed no more than once"),
           ib_error_state_flushes)) {
  auto [qp, peer] = connect(usual_qp());
  post_receives(qp, 2);
  require(qp.move_to(IBV_QPS_ERR), "ibv_modify_qp");
  ASSERT_EQ(next_completions(qp.receive_cq(), 2).size(), 2);

  record("second_move", qp.move_to(IBV_QPS_ERR));

  EXPECT_THAT(qp.next_receive_completion(quiet_period), NoCompletion());
}

CASE(a_later_receive_is_refused_or_flushed,
     must("A receive that is posted to a QP in error is either refused or flushed"),
     basis(iwarp_verbs("6.2.4", "work posted in the error state is refused or flushed"),
           practice("a receive that is neither is a buffer that never comes back"))) {
  auto [qp, peer] = connect(usual_qp());
  const auto sink = post_receives(qp, 1);
  require(qp.move_to(IBV_QPS_ERR), "ibv_modify_qp");
  // Once this flush has arrived, the move's own flushing is over.
  ASSERT_THAT(drain_receives(qp, 1), FlushedInOrder(1, 1));

  const bool accepted = qp.post(receive(sink)).ok();

  record("accepted", accepted);
  EXPECT_THAT(qp.next_receive_completion(accepted ? patience : quiet_period),
              accepted ? Flushed(2) : NoCompletion());
}
