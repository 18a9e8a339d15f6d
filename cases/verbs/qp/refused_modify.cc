// A refused ibv_modify_qp changes nothing.
#include "attributes.h"
#include "conform/conform.h"
#include "conform/usual_qp.h"
#include "state_table.h"

using namespace conform;

namespace {

const Source all_or_nothing =
    man("ibv_modify_qp.3",
        "if an attribute or the mask is invalid, nothing changes, not even the state");

// The invalid port number makes the call fail, and then the move to ERR must not happen either.
Status spoiled_move_to_error(ibv_qp* qp) {
  ibv_qp_attr attr{.qp_state = IBV_QPS_ERR, .port_num = 0};
  return ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PORT);
}

}  // namespace

CASE(the_step_can_be_repeated_correctly,
     must("After each step was refused for a missing attribute, the whole step succeeds and the QP "
          "works"),
     basis(all_or_nothing), needs(ib_or_roce), each(qp_type(rc, uc))) {
  const QueuePair qp(*qp_type);
  const Peer peer({.type = *qp_type});

  for (const ibv_qp_state next : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    Transition move = transition_to(next, qp.options(), peer.address());
    const int incomplete = move.mask & ~(IBV_QP_PORT | IBV_QP_RQ_PSN | IBV_QP_SQ_PSN);
    ASSERT_THAT(ibv_modify_qp(qp, &move.attr, incomplete), Fails());

    ASSERT_EQ(qp.state(), state_before(next));
    ASSERT_THAT(move.apply(qp), Succeeds()) << "to " << symbol(next);
  }
  peer.advance(IBV_QPS_RTS, qp.address());
  EXPECT_THAT(send_one(qp, peer), Delivered());
}

// Only a `should`, since irdma stores the attributes before it looks at the mask.
CASE(no_attribute_changes, should("After a refused ibv_modify_qp, every attribute reads as before"),
     basis(all_or_nothing), needs(ib_states), each(qp_type(rc, uc, ud))) {
  const QueuePair qp = qp_in(IBV_QPS_RTS, *qp_type);
  const int mask = attributes_of(qp);
  const ibv_qp_attr before = query_qp(qp, mask);
  ibv_qp_attr attr = valid_attributes(qp, IBV_QPS_RTS);

  ASSERT_THAT(ibv_modify_qp(qp, &attr, mask), Fails());

  EXPECT_THAT(differences(query_qp(qp, mask), before, mask), testing::IsEmpty());
}

CASE(the_connection_goes_on,
     must("A move to ERR that is refused for an invalid attribute leaves the connection working"),
     basis(all_or_nothing), each(qp_type(rc, ud))) {
  auto [qp, peer] = connect(*qp_type);

  ASSERT_THAT(spoiled_move_to_error(qp), Fails());

  EXPECT_THAT(send_one(qp, peer), Delivered());
  EXPECT_THAT(send_one(peer, qp), Delivered());
}

CASE(the_refusal_is_a_positive_errno, must("A refused ibv_modify_qp returns a positive errno"),
     basis(man("ibv_modify_qp.3", "returns 0, or the value of errno"))) {
  const QueuePair qp(usual_qp());

  const Status invalid_port = spoiled_move_to_error(qp);
  const Status invalid_move = qp.move_to(IBV_QPS_RTS);

  EXPECT_THAT(invalid_port, ReturnsPositiveErrno());
  EXPECT_THAT(invalid_move, ReturnsPositiveErrno() || Succeeds());
  record("RTS at once", invalid_move);
}

CASE(the_handle_keeps_its_state, should("A refused move leaves the QP's state member as it was"),
     basis(all_or_nothing,
           practice("providers and applications read the member without a query"))) {
  const QueuePair qp(usual_qp());
  const ibv_qp* handle = qp;
  const ibv_qp_state before = handle->state;

  ASSERT_THAT(spoiled_move_to_error(qp), Fails());

  EXPECT_EQ(handle->state, before);
}
