// The state SQE, in which a UC or UD QP waits after a failed send.
#include "conform/conform.h"
#include "conform/usual_qp.h"

using namespace conform;

namespace {

Source in_sqe(const char* gist) {
  return ibta("qp_state_table in Linux core/verbs.c, and ib_rvt_state_ops in sw/rdmavt/qp.c", gist);
}

// The Send reaches beyond its region.
Connection after_a_failed_send(ibv_qp_type type) {
  const Connection link = connect(type);
  const Buffer source = link.qp.buffer(pattern(128));
  SETUP_THAT(link.qp.post(send(source.slice(0, 129))), Accepted());
  SETUP_THAT(link.qp.next_send_completion(), Failed());
  eventually([&link] { return link.qp.state() != IBV_QPS_RTS; });
  return link;
}

Connection stopped_in_sqe(ibv_qp_type type) {
  const Connection link = after_a_failed_send(type);
  if (link.qp.state() != IBV_QPS_SQE) unsupported("the device's QPs do not enter SQE");
  return link;
}

}  // namespace

CASE(a_failed_send_leads_there, should("A UC or UD QP whose Send fails enters SQE, not ERR"),
     basis(in_sqe("UC and UD QPs have a state in which only the send queue has failed")),
     needs(ib_states), each(qp_type(uc, ud))) {
  auto [qp, peer] = after_a_failed_send(*qp_type);

  EXPECT_EQ(qp.state(), IBV_QPS_SQE);
}

CASE(receiving_goes_on, should("A QP in SQE takes new receives, and completes them"),
     basis(in_sqe("SQE leaves the receive queue as it is in RTS")), needs(ib_states),
     each(qp_type(uc, ud))) {
  auto [qp, peer] = stopped_in_sqe(*qp_type);

  EXPECT_THAT(send_one(peer, qp), Delivered());
}

CASE(the_move_to_rts_revives_it, should("A QP moves from SQE back to RTS, and sends again"),
     basis(in_sqe("SQE leads to RTS")), needs(ib_states), each(qp_type(uc, ud))) {
  auto [qp, peer] = stopped_in_sqe(*qp_type);
  // Without IBV_QP_CUR_STATE, mlx5 assumes that the QP is in the state that was last set.
  ibv_qp_attr attr{.qp_state = IBV_QPS_RTS, .cur_qp_state = IBV_QPS_SQE};

  ASSERT_THAT(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_CUR_STATE), Succeeds());

  EXPECT_THAT(send_one(qp, peer), Delivered());
}
