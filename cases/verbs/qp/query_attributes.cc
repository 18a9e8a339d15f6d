// ibv_query_qp returns what ibv_modify_qp set, on InfiniBand and RoCE. The attributes that irdma
// does not report are only a `should`.
#include "attributes.h"
#include "conform/conform.h"
#include "conform/usual_qp.h"
#include "state_table.h"

using namespace conform;
using testing::IsEmpty;

namespace {

const Source valid_once_set =
    man("ibv_query_qp.3", "gets at least the attributes in the mask, which are valid once set");

// Takes the QP to RTS with these values, which differ so that a swap shows.
void apply(const QueuePair& qp, ibv_qp_attr attr) {
  for (const ibv_qp_state next : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    attr.qp_state = next;
    require(ibv_modify_qp(qp, &attr, step_of(qp, next).mask), "ibv_modify_qp");
  }
}

// Asks for each attribute with its own bit alone.
Names misreported(const QueuePair& qp, const ibv_qp_attr& set, int mask) {
  Names names;
  mask &= attributes_of(qp);
  for (const QpAttribute& attribute : qp_attributes) {
    if ((mask & attribute.bit) == 0) continue;
    const uint32_t reported = attribute.value_in(query_qp(qp, attribute.bit));
    if (reported != attribute.value_in(set)) names.emplace_back(attribute.name);
  }
  return names;
}

}  // namespace

CASE(returns_the_addressing,
     must("ibv_query_qp returns the port, Q_Key, MTU, remote QP and PSNs set on an idle QP"),
     basis(valid_once_set), needs(ib_states), tags("field-report"), each(qp_type(rc, uc, ud))) {
  const QueuePair qp(*qp_type), remote(*qp_type);
  ibv_qp_attr set = valid_attributes(qp, IBV_QPS_RTS);
  set.dest_qp_num = remote.number();

  apply(qp, set);

  const int mask =
      IBV_QP_PORT | IBV_QP_QKEY | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_SQ_PSN;
  EXPECT_THAT(misreported(qp, set, mask), IsEmpty());
}

CASE(returns_the_retry_counts_and_read_depths,
     must("ibv_query_qp returns the retry counts and the read depths that were set"),
     basis(valid_once_set), needs(ib_or_roce, rdma_read)) {
  const QueuePair qp(rc);
  ibv_qp_attr set = valid_attributes(qp, IBV_QPS_RTS);
  set.max_rd_atomic = device().attr.max_qp_init_rd_atom >= 2 ? 2 : 1;
  set.max_dest_rd_atomic = device().attr.max_qp_rd_atom >= 4 ? 4 : 1;

  apply(qp, set);

  const int mask =
      IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_MAX_DEST_RD_ATOMIC;
  EXPECT_THAT(misreported(qp, set, mask), IsEmpty());
}

CASE(returns_the_timers_and_the_partition,
     should("ibv_query_qp returns the ack time-out, RNR timer and P_Key index that were set"),
     basis(valid_once_set), needs(ib_or_roce, rc_qp)) {
  const QueuePair qp(rc);
  const ibv_qp_attr set = valid_attributes(qp, IBV_QPS_RTS);

  apply(qp, set);

  const int mask = IBV_QP_TIMEOUT | IBV_QP_MIN_RNR_TIMER | IBV_QP_PKEY_INDEX;
  EXPECT_THAT(misreported(qp, set, mask), IsEmpty());
}

CASE(returns_the_path, should("ibv_query_qp returns the address vector that was set"),
     basis(valid_once_set), needs(ib_or_roce), each(qp_type(rc, uc))) {
  const QueuePair qp(*qp_type);
  ibv_qp_attr set = valid_attributes(qp, IBV_QPS_RTS);
  set.ah_attr.is_global = 1;
  set.ah_attr.grh = {device().gid().gid, 0x12345, static_cast<uint8_t>(device().gid().index), 9,
                     32};
  apply(qp, set);

  const ibv_ah_attr path = query_qp(qp, IBV_QP_AV).ah_attr;

  EXPECT_EQ(int{path.is_global}, 1);
  EXPECT_TRUE(path.port_num == set.ah_attr.port_num);
  EXPECT_TRUE(path.dlid == set.ah_attr.dlid);
  EXPECT_TRUE(std::ranges::equal(path.grh.dgid.raw, set.ah_attr.grh.dgid.raw));
  EXPECT_TRUE(path.grh.sgid_index == set.ah_attr.grh.sgid_index);
  EXPECT_EQ(path.grh.flow_label, 0x12345);
  EXPECT_EQ(int{path.grh.traffic_class}, 32);
  record("hop_limit", path.grh.hop_limit);  // On RoCE, Linux replaces it with the route's.
}

CASE(returns_the_latest_value,
     must("After a Q_Key is set a second time, ibv_query_qp returns the second value"),
     basis(valid_once_set), needs(ib_states, ud_qp)) {
  const QueuePair qp = qp_in(IBV_QPS_RTS, ud);
  ibv_qp_attr attr{.qp_state = IBV_QPS_RTS, .qkey = 0x7654321};

  SETUP_THAT(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_QKEY), Succeeds());

  EXPECT_EQ(hex(query_qp(qp, IBV_QP_QKEY).qkey), "0x7654321");
}
