// Which moves between states ibv_modify_qp makes on InfiniBand and RoCE.
#include "conform/conform.h"
#include "conform/usual_qp.h"
#include "state_table.h"

using namespace conform;

namespace {

// RESET to ERR is left out: Linux refuses it, but the tables of some devices have it.
std::vector<ibv_qp_state> unreachable_from(ibv_qp_state state) {
  switch (state) {
    case IBV_QPS_RESET:
      return {IBV_QPS_RTR, IBV_QPS_RTS, IBV_QPS_SQD, IBV_QPS_SQE};
    case IBV_QPS_INIT:
      return {IBV_QPS_RTS, IBV_QPS_SQD, IBV_QPS_SQE};
    case IBV_QPS_RTR:
      return {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_SQD, IBV_QPS_SQE};
    case IBV_QPS_RTS:
      return {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_SQE};
    default:
      return {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS, IBV_QPS_SQD, IBV_QPS_SQE};
  }
}

}  // namespace

CASE(the_required_attributes_suffice,
     must("With just the listed attributes, a QP moves from RESET through INIT and RTR to RTS"),
     basis(man("ibv_modify_qp.3", "lists, by QP type, the least that each step has to set")),
     needs(ib_states), tags("smoke"), each(qp_type(rc, uc, ud))) {
  const QueuePair qp(*qp_type);

  for (const ibv_qp_state next : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    Transition move = step_of(qp, next);
    ASSERT_THAT(ibv_modify_qp(qp, &move.attr, move.mask), Succeeds()) << "to " << symbol(next);
    ASSERT_EQ(qp.state(), next);
  }
}

CASE(every_state_leads_to_reset, must("A QP moves to RESET from INIT, RTR, RTS and ERR"),
     basis(state_table("RESET can be entered from any state, with no other attribute")),
     needs(ib_states), each(qp_type(rc, uc, ud))) {
  for (const ibv_qp_state from : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS, IBV_QPS_ERR}) {
    const QueuePair qp = qp_in(from, *qp_type);

    EXPECT_THAT(qp.move_to(IBV_QPS_RESET), Succeeds()) << "from " << symbol(from);
    EXPECT_EQ(qp.state(), IBV_QPS_RESET) << "from " << symbol(from);
  }
}

CASE(every_later_state_leads_to_error, must("A QP moves to ERR from INIT, RTR and RTS"),
     basis(state_table("ERR can be entered from any state after RESET, with no other attribute")),
     needs(ib_states), each(qp_type(rc, uc, ud))) {
  for (const ibv_qp_state from : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    const QueuePair qp = qp_in(from, *qp_type);

    EXPECT_THAT(qp.move_to(IBV_QPS_ERR), Succeeds()) << "from " << symbol(from);
    EXPECT_EQ(qp.state(), IBV_QPS_ERR) << "from " << symbol(from);
  }
}

CASE(a_qp_can_stay_where_it_is,
     must("In RESET, INIT, RTS and ERR, a move to the same state succeeds"),
     basis(state_table("these four states lead to themselves")), needs(ib_states),
     each(qp_type(rc, ud))) {
  for (const ibv_qp_state state : {IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTS, IBV_QPS_ERR}) {
    const QueuePair qp = qp_in(state, *qp_type);

    EXPECT_THAT(qp.move_to(state), Succeeds()) << "in " << symbol(state);
    EXPECT_EQ(qp.state(), state);
  }
}

CASE(
    any_other_move_is_refused,
    must("A move that skips a step, goes back one or asks for SQE is refused, and the state stays"),
    basis(state_table("only the transitions in the table are valid"),
          man("ibv_modify_qp.3", "an invalid request leaves the state as it is")),
    needs(ib_states), each(qp_type(rc, ud), qp_state)) {
  const QueuePair qp = qp_in(*qp_state, *qp_type);

  for (const ibv_qp_state next : unreachable_from(*qp_state)) {
    ASSERT_THAT(step_of(qp, next).apply(qp), Fails()) << "to " << symbol(next);
    ASSERT_THAT(qp.move_to(next), Fails()) << "to " << symbol(next) << " with no attribute";
    ASSERT_EQ(qp.state(), *qp_state);
  }
}
