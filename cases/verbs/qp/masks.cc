// Which attributes each transition requires, allows and forbids on InfiniBand and RoCE.
#include "attributes.h"
#include "conform/conform.h"
#include "conform/usual_qp.h"
#include "state_table.h"

using namespace conform;
using testing::IsEmpty;

namespace {

// The optional attributes, apart from the alternate path. RTR to RTS allows the same as RTS to RTS.
int optional_for(ibv_qp_state next, ibv_qp_type type) {
  const int own = type == ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
  if (next == IBV_QPS_RTR) return own | IBV_QP_PKEY_INDEX;
  if (next == IBV_QPS_RTS) return own | (type == rc ? IBV_QP_MIN_RNR_TIMER : 0);
  return 0;
}

struct Answers {
  Names accepted, refused;
};

// Tries `mask` with each bit of `varied` flipped in turn, on a QP that is in `from`.
Answers flip_each(ibv_qp_state from, ibv_qp_state next, int mask, int varied) {
  Answers answers;
  std::optional<QueuePair> qp;
  for (const QpAttribute& attribute : qp_attributes) {
    if ((varied & attribute.bit) == 0) continue;
    if (!qp) qp = qp_in(from, *qp_type);
    ibv_qp_attr attr = valid_attributes(*qp, next);
    const bool accepted = ibv_modify_qp(*qp, &attr, mask ^ attribute.bit) == 0;
    (accepted ? answers.accepted : answers.refused).emplace_back(attribute.name);
    if (accepted && from != next) qp.reset();
  }
  return answers;
}

int required_for(ibv_qp_state next) { return step_of(QueuePair(*qp_type), next).mask; }

bool requires_something() { return *qp_type != ud || *step != IBV_QPS_RTR; }

}  // namespace

CASE(a_missing_attribute_is_refused,
     must("A step towards RTS is refused if any one of its required attributes is missing"),
     basis(man("ibv_modify_qp.3", "lists, by QP type, the attributes that each step has to set")),
     needs(ib_states), each(qp_type(rc, uc, ud), step), where(requires_something)) {
  const int required = required_for(*step);

  const Answers without = flip_each(state_before(*step), *step, required, required);

  EXPECT_THAT(without.accepted, IsEmpty());
}

CASE(a_forbidden_attribute_is_refused,
     must("A step towards RTS is refused if it sets an attribute that does not belong to it"),
     basis(state_table("a transition takes its required and optional attributes, and no others")),
     needs(ib_states), each(qp_type(rc, uc, ud), step)) {
  const int required = required_for(*step);
  const int forbidden = ~(required | optional_for(*step, *qp_type));

  const Answers with = flip_each(state_before(*step), *step, required, forbidden);

  EXPECT_THAT(with.accepted, IsEmpty());
}

CASE(an_optional_attribute_is_accepted,
     must("The steps to RTR and RTS accept each of their optional attributes"),
     basis(state_table("rights, keys and the RNR timer are optional in the later steps")),
     needs(ib_states), each(qp_type(rc, uc, ud), step.only({"to_rtr", "to_rts"}))) {
  const int optional = optional_for(*step, *qp_type);

  const Answers with = flip_each(state_before(*step), *step, required_for(*step), optional);

  EXPECT_THAT(with.refused, IsEmpty());
}

CASE(reset_and_error_take_no_attribute,
     must("A move to RESET or ERR is refused if it sets any other attribute"),
     basis(state_table("the moves to RESET and ERR have no optional attributes")),
     needs(ib_or_roce), each(qp_type(rc), qp_state.only({"reset", "err"}))) {
  const Answers with = flip_each(IBV_QPS_RTS, *qp_state, IBV_QP_STATE, every_attribute());

  EXPECT_THAT(with.accepted, IsEmpty());
}

CASE(a_ready_qp_keeps_its_fixed_attributes,
     should("In RTS, a change of path, PSN, timers or read depths is refused, whether or not the "
            "mask names the state"),
     basis(ibta("Linux hw/mlx5/qp.c and hw/mlx4/qp.c; hw/irdma/verbs.c only with IBV_QP_STATE",
                "a modify that names no state is judged as a move to the present one")),
     needs(ib_states), each(qp_type(rc, ud))) {
  const int fixed = ~optional_for(IBV_QPS_RTS, *qp_type);

  const Answers with_state = flip_each(IBV_QPS_RTS, IBV_QPS_RTS, IBV_QP_STATE, fixed);
  const Answers without_state = flip_each(IBV_QPS_RTS, IBV_QPS_RTS, 0, fixed);

  EXPECT_THAT(with_state.accepted, IsEmpty());
  EXPECT_THAT(without_state.accepted, IsEmpty());
}
