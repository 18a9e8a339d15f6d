// Attributes that are changed on a QP in use take effect, and disturb nothing.
#include "conform/conform.h"
#include "conform/usual_qp.h"
#include "state_table.h"

using namespace conform;

namespace {

constexpr uint32_t new_qkey = default_qkey + 1;

Status set_rights(const Peer& peer, unsigned rights) {
  return Peer::run(
      [](QueuePair& qp, unsigned flags) {
        ibv_qp_attr attr{.qp_state = IBV_QPS_RTS, .qp_access_flags = flags};
        return Status(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_ACCESS_FLAGS));
      },
      peer, rights);
}

}  // namespace

CASE(a_new_qkey_replaces_the_old,
     must("After its Q_Key is changed in RTS, a UD QP takes the new key and no longer the old"),
     basis(man("ibv_modify_qp.3", "IBV_QP_QKEY sets the Q_Key of a UD QP"),
           state_table("the Q_Key can be set in RTS")),
     needs(ib_states, ud_qp)) {
  auto [qp, peer] = connect(ud);
  ibv_qp_attr attr{.qp_state = IBV_QPS_RTS, .qkey = new_qkey};
  const auto sink = qp.receive_into(zeros(16));

  ASSERT_THAT(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_QKEY), Succeeds());

  SETUP_THAT(peer.post(send(peer.buffer(pattern(8, 1)))), Accepted());
  SETUP_THAT(peer.next_send_completion(), Succeeded());
  QpAddress rekeyed = qp.address();
  rekeyed.qkey = new_qkey;
  Peer::run([](QueuePair& far, QpAddress& address) { far.aim_at(address); }, peer, rekeyed);
  SETUP_THAT(peer.post(send(peer.buffer(pattern(16)))), Accepted());
  ASSERT_THAT(qp.next_receive_completion(), Received(ud_header_bytes + 16));
  EXPECT_THAT(sink, Holds(pattern(16)));
}

CASE(a_right_can_be_granted_later,
     must("Remote write that is enabled on a QP in RTS lets the next Write in"),
     basis(state_table("the remote rights can be set in RTS")), needs(ib_or_roce),
     each(qp_type(rc, uc))) {
  auto [qp, peer] = connect({.type = *qp_type}, {.type = *qp_type, .access = 0});
  const auto target = peer.expose(zeros(8));

  ASSERT_THAT(set_rights(peer, IBV_ACCESS_REMOTE_WRITE), Succeeds());

  SETUP_THAT(qp.post(write(qp.buffer(pattern(8)), target)), Accepted());
  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_WRITE));
  ASSERT_THAT(send_one(qp, peer), Delivered());
  EXPECT_THAT(target, Holds(pattern(8)));
}

CASE(a_right_can_be_withdrawn,
     should("Remote write that is disabled on a QP in RTS keeps the next Write out"),
     basis(man("ibv_modify_qp.3", "qp_access_flags is the set of enabled remote operations"),
           practice("Replication protocols fence off a former leader this way")),
     needs(ib_or_roce, rc_qp)) {
  auto [qp, peer] = connect(rc);
  const auto target = peer.expose(zeros(8));

  ASSERT_THAT(set_rights(peer, IBV_ACCESS_REMOTE_READ), Succeeds());

  SETUP_THAT(qp.post(write(qp.buffer(pattern(8)), target)), Accepted());
  EXPECT_THAT(qp.next_send_completion(), Failed());
  EXPECT_THAT(target.peek(), Holds(zeros(8)));
}

CASE(staying_in_rts_keeps_the_connection,
     must("A move from RTS to RTS keeps the posted receives, and traffic goes on both ways"),
     basis(state_table("RTS leads to itself")), needs(ib_states), each(qp_type(rc, uc, ud))) {
  auto [qp, peer] = connect(*qp_type);
  settle(qp, peer);
  const auto sink = qp.receive_into(zeros(8));

  ASSERT_THAT(qp.move_to(IBV_QPS_RTS), Succeeds());

  EXPECT_THAT(send_one(qp, peer), Delivered());
  SETUP_THAT(peer.post(send(peer.buffer(pattern(8)))), Accepted());
  ASSERT_THAT(qp.next_receive_completion(), Succeeded(IBV_WC_RECV, 1));
  EXPECT_THAT(sink, Holds(pattern(8)));
}

CASE(init_can_be_corrected,
     must("A Q_Key that is set again in INIT is the one with which the QP receives"),
     basis(state_table("INIT leads to itself, with the attributes of INIT as options")),
     needs(ib_states, ud_qp)) {
  const QueuePair qp({.type = ud, .qkey = new_qkey});
  const Peer peer({.type = ud});
  Transition first = step_of(qp, IBV_QPS_INIT);
  first.attr.qkey = default_qkey;
  SETUP_THAT(first.apply(qp), Succeeds());
  ibv_qp_attr attr{.qp_state = IBV_QPS_INIT, .qkey = new_qkey};

  ASSERT_THAT(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_QKEY), Succeeds());

  connect(qp, peer);
  EXPECT_THAT(send_one(peer, qp), Delivered());
}
