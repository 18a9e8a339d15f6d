// Reusing a QP through RESET. irdma is known not to support that, so every case is a `should`.
#include "../reliability/retries.h"
#include "aftermath.h"
#include "conform/usual_qp.h"
#include "faults.h"
#include "stalled.h"

using namespace conform;

namespace {

const Source reset_starts_afresh = practice(
    "the kernel's table allows RESET from every state, and mlx5 empties both queues there");

void reconnect(const QueuePair& qp, const Peer& peer) {
  ASSERT_THAT(qp.move_to(IBV_QPS_RESET), Succeeds());
  ASSERT_THAT(peer.move_to(IBV_QPS_RESET), Succeeds());
  connect(qp, peer);
}

}  // namespace

CASE(a_failed_connection_can_be_made_again,
     should("After a fault, two QPs that go through RESET carry messages both ways again"),
     basis(reset_starts_afresh), needs(ib_states),
     each(qp_type(rc, uc, ud),
          fault.only({"send_lkey", "write_rkey", "read_rkey", "short_receive_midway"})),
     where(applies_to_the_qp_type)) {
  auto [qp, peer] = connect(*qp_type);
  break_connection(qp, peer);
  if (*fault == Fault::short_receive_midway) {
    SETUP_THAT(peer.next_receive_completion(), Failed());
  }

  reconnect(qp, peer);

  EXPECT_THAT(send_one(qp, peer), Delivered());
  EXPECT_THAT(send_one(peer, qp), Delivered());
}

CASE(flushed_reads_give_back_their_turn,
     should("A QP that failed with all its Reads outstanding can read again after RESET"),
     basis(reset_starts_afresh), needs(ib_or_roce, rdma_read)) {
  auto [qp, peer] = connect({.reads_out = 1, .reads_in = 1});
  const auto sink = qp.buffer(zeros(checked_length));
  const Request good = read(peer.expose(pattern(checked_length)), sink);
  post_with_fault(qp, {faulty_request(qp, peer, Fault::read_rkey), good, good});
  SETUP_EQ(next_completions(qp.send_cq(), 3).size(), 3);

  reconnect(qp, peer);

  ASSERT_THAT(qp.post(good, good), Accepted());
  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_READ, 3));
  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_READ, 4));
  EXPECT_THAT(sink, Holds(pattern(checked_length)));
}

CASE(reset_discards_outstanding_requests,
     should("Requests that are outstanding at a move to RESET are neither completed nor sent on "
            "the next connection"),
     basis(reset_starts_afresh), needs(ib_or_roce)) {
  auto [qp, peer] = connect_for_stalling();
  stall(qp, 3);

  reconnect(qp, peer);

  EXPECT_THAT(send_one(qp, peer), Delivered());
}

// The peer grants no remote rights, so that even an empty Write would end the connection.
CASE(nothing_is_sent_in_place_of_discarded_requests,
     should("After a move to RESET with requests outstanding, the next connection carries only "
            "what is posted on it"),
     basis(reset_starts_afresh), needs(ib_or_roce)) {
  auto [qp, peer] = aim_at_a_deaf_peer({.access = 0, .timeout = timeout_1_s});
  require(qp.post(std::vector(3, send(qp.buffer(pattern(8))))), "ibv_post_send");
  SETUP_THAT(qp.next_send_completion(quiet_period), NoCompletion());

  reconnect(qp, peer);

  EXPECT_TRUE(send_one(qp, peer).intact);
}

CASE(reset_discards_posted_receives,
     should("Receives that are posted at a move to RESET are neither completed nor used on the "
            "next connection"),
     basis(reset_starts_afresh), needs(ib_states), each(qp_type(rc, uc, ud))) {
  auto [qp, peer] = connect(*qp_type);
  const auto old_sink = post_receives(peer, 3);

  reconnect(qp, peer);

  EXPECT_THAT(send_one(qp, peer), Delivered());
  EXPECT_THAT(old_sink, Unchanged());
}

CASE(the_queues_keep_their_depth,
     should("Both queues can be filled again after each of several flushes and resets"),
     basis(reset_starts_afresh), needs(ib_or_roce), each(both_apis)) {
  constexpr uint32_t depth = 16;
  auto [qp, peer] = connect_for_stalling(depth);
  const std::vector sends(depth, send(qp.buffer(pattern(8))));
  const std::vector receives(depth, receive(qp.buffer(zeros(8))));

  for (int round = 0; round < 3; ++round) {
    ASSERT_THAT(qp.post(sends), Accepted());
    ASSERT_THAT(qp.post(receives), Accepted());
    require(qp.move_to(IBV_QPS_ERR), "ibv_modify_qp");
    ASSERT_EQ(next_completions(qp.send_cq(), depth).size(), depth);
    ASSERT_EQ(next_completions(qp.receive_cq(), depth).size(), depth);
    reconnect(qp, peer);
  }

  EXPECT_THAT(send_one(qp, peer), Delivered());
}

CASE(unpolled_completions_at_reset,
     observe("Whether a move to RESET removes the QP's unpolled completions from its CQ"),
     basis(practice("mlx4, mlx5 and hns remove them")), needs(ib_or_roce)) {
  auto [qp, peer] = connect({.channel = true});
  post_receives(qp, 1);
  require(qp.arm_receive_cq(), "ibv_req_notify_cq");
  require(qp.move_to(IBV_QPS_ERR), "ibv_modify_qp");
  SETUP_EQ(qp.next_wakeup(), Woken::receive_cq);

  require(qp.move_to(IBV_QPS_RESET), "ibv_modify_qp");

  record("removed", !qp.next_receive_completion(at_once).arrived());
}
