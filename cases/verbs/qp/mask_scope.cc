// ibv_modify_qp touches what its mask names, and nothing else.
#include "attributes.h"
#include "conform/conform.h"
#include "conform/usual_qp.h"
#include "state_table.h"

using namespace conform;
using testing::IsEmpty;

namespace {

const Source by_the_mask =
    man("ibv_modify_qp.3", "the mask, which may be 0, says what is modified");

}  // namespace

CASE(an_empty_mask_changes_nothing,
     must("With a mask of 0, ibv_modify_qp succeeds and the connection goes on working"),
     basis(by_the_mask), each(qp_type(rc, ud))) {
  auto [qp, peer] = connect(*qp_type);
  ibv_qp_attr attr{.qp_state = IBV_QPS_ERR, .qkey = 1, .rq_psn = 1, .sq_psn = 1};

  EXPECT_THAT(ibv_modify_qp(qp, &attr, 0), Succeeds());

  EXPECT_THAT(send_one(qp, peer), Delivered());
  EXPECT_THAT(send_one(peer, qp), Delivered());
}

CASE(members_outside_the_mask_are_ignored,
     must("Setting one attribute in RTS leaves the state and all other attributes as they were"),
     basis(by_the_mask, state_table("the Q_Key and the RNR timer can be set in RTS")),
     needs(ib_states), each(qp_type(rc, ud))) {
  const QueuePair qp = qp_in(IBV_QPS_RTS, *qp_type);
  const int named = *qp_type == ud ? IBV_QP_QKEY : IBV_QP_MIN_RNR_TIMER;
  const int others = attributes_of(qp) & ~named;
  const ibv_qp_attr before = query_qp(qp, others);
  ibv_qp_attr attr = valid_attributes(qp, IBV_QPS_ERR);
  attr.port_num = 0;

  ASSERT_THAT(ibv_modify_qp(qp, &attr, named), Succeeds());

  EXPECT_EQ(qp.state(), IBV_QPS_RTS);
  EXPECT_THAT(differences(query_qp(qp, others), before, others), IsEmpty());
}

CASE(the_current_state_can_be_named,
     must("The step to RTS succeeds when cur_qp_state truly says RTR"),
     basis(man("ibv_modify_qp.3", "cur_qp_state is the state that the QP is taken to be in"),
           state_table("the current state is an optional attribute of the step to RTS")),
     needs(ib_or_roce, device_flag(IBV_DEVICE_CURR_QP_STATE_MOD, "IBV_DEVICE_CURR_QP_STATE_MOD")),
     tags("provisional"), each(qp_type(rc))) {
  const QueuePair qp = qp_in(IBV_QPS_RTR, *qp_type);
  Transition move = step_of(qp, IBV_QPS_RTS);
  move.attr.cur_qp_state = IBV_QPS_RTR;

  ASSERT_THAT(ibv_modify_qp(qp, &move.attr, move.mask | IBV_QP_CUR_STATE), Succeeds());

  EXPECT_EQ(qp.state(), IBV_QPS_RTS);
}

CASE(the_request_is_left_as_it_was, should("ibv_modify_qp does not write to its attributes"),
     basis(practice("Programs take many QPs through a step with one attribute struct")),
     needs(ib_or_roce), each(qp_type(rc))) {
  const QueuePair qp(*qp_type);

  for (const ibv_qp_state next : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    Transition move = step_of(qp, next);
    const Bytes before = bytes_at(&move.attr, sizeof move.attr);
    SETUP_THAT(ibv_modify_qp(qp, &move.attr, move.mask), Succeeds());

    EXPECT_TRUE(bytes_at(&move.attr, sizeof move.attr) == before) << "to " << symbol(next);
  }
}

CASE(an_unknown_bit_is_refused, should("ibv_modify_qp refuses a mask bit that has no meaning"),
     basis(man("ibv_modify_qp.3",
               "lists the bits of the mask; an invalid mask modifies nothing"))) {
  const QueuePair qp(usual_qp());
  Transition move = step_of(qp, IBV_QPS_INIT);

  EXPECT_THAT(ibv_modify_qp(qp, &move.attr, move.mask | 1 << 29), Fails());
}
