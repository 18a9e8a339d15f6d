// ibv_modify_qp with a valid mask and a value that is out of range.
#include "conform/conform.h"
#include "conform/usual_qp.h"
#include "state_table.h"

using namespace conform;

namespace {

struct Narrow {
  ibv_qp_state next;
  uint8_t ibv_qp_attr::*member;
};

const Parameter<Narrow> read_depth{{"outgoing", {IBV_QPS_RTS, &ibv_qp_attr::max_rd_atomic}},
                                   {"incoming", {IBV_QPS_RTR, &ibv_qp_attr::max_dest_rd_atomic}}};

Status step_with(const Narrow& field, uint8_t value) {
  const QueuePair qp = qp_in(state_before(field.next), usual_qp_type());
  Transition move = step_of(qp, field.next);
  move.attr.*field.member = value;
  return ibv_modify_qp(qp, &move.attr, move.mask);
}

}  // namespace

CASE(a_port_that_does_not_exist_is_refused,
     must("The step to INIT is refused for port 0, and for a port beyond the last"),
     basis(ibta("Linux hw/mlx5/qp.c and hw/hns/hns_roce_qp.c",
                "the port is one of the device's"))) {
  for (const int port : {0, device().attr.phys_port_cnt + 1}) {
    if (port > UINT8_MAX) continue;
    EXPECT_THAT(step_with({IBV_QPS_INIT, &ibv_qp_attr::port_num}, port), Fails())
        << "port " << port;
  }
}

CASE(a_pkey_index_beyond_the_table_is_refused,
     must("The step to INIT is refused for a P_Key index far beyond the table"),
     basis(ibta("Linux hw/mlx5/qp.c and hw/irdma/verbs.c", "the index lies in the P_Key table")),
     needs(ib_states), each(qp_type(rc, ud))) {
  const QueuePair qp(*qp_type);
  Transition move = step_of(qp, IBV_QPS_INIT);
  move.attr.pkey_index = 0xffff;

  EXPECT_THAT(ibv_modify_qp(qp, &move.attr, move.mask), Fails());
}

CASE(a_read_depth_beyond_the_limit_is_refused,
     must("A number of outstanding Reads above both of the device's limits is refused"),
     basis(ibta("Linux hw/mlx5/qp.c and hw/irdma/verbs.c",
                "neither read depth may exceed what the device supports")),
     needs(ib_or_roce, rdma_read), each(read_depth)) {
  const int limit = std::max(device().attr.max_qp_rd_atom, device().attr.max_qp_init_rd_atom);
  if (limit >= UINT8_MAX) unsupported("the device allows every read depth that can be asked for");

  EXPECT_THAT(step_with(*read_depth, limit + 1), Fails());
}

CASE(an_unknown_state_is_refused, should("ibv_modify_qp refuses IBV_QPS_UNKNOWN as the next state"),
     basis(man("ibv_modify_qp.3", "an invalid attribute modifies nothing"))) {
  const QueuePair qp(usual_qp());

  EXPECT_THAT(qp.move_to(IBV_QPS_UNKNOWN), Fails());
}

CASE(timers_and_counts_wider_than_their_fields,
     observe("Whether a timer above 31 or a retry count above 7 is refused"),
     basis(practice("Some devices refuse such a value, and others keep its low bits")),
     needs(ib_or_roce, rc_qp)) {
  record("timeout", step_with({IBV_QPS_RTS, &ibv_qp_attr::timeout}, 32));
  record("min_rnr_timer", step_with({IBV_QPS_RTR, &ibv_qp_attr::min_rnr_timer}, 32));
  record("retry_cnt", step_with({IBV_QPS_RTS, &ibv_qp_attr::retry_cnt}, 8));
  record("rnr_retry", step_with({IBV_QPS_RTS, &ibv_qp_attr::rnr_retry}, 8));
}
