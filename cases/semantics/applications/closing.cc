// How applications learn that a QP is finished with, so that they can destroy it.
#include <algorithm>

#include "../../cm/disconnect/parting.h"
#include "../errors/stalled.h"
#include "conform/conform.h"
#include "sources.h"

using namespace conform;

namespace {

constexpr uint64_t marker = 0xdead'beef'0000'0001;
const EventTypes last_wqe{IBV_EVENT_QP_LAST_WQE_REACHED};

const Source ucx_waits =
    ucx("rc_ep.c:131", "an endpoint's QP is moved to error, and destroyed when the event comes");
const Source spdk_waits =
    spdk("nvmf/rdma.c:3565", "the target destroys a QP on an SRQ only after the event");

// A QP on an SRQ, with more messages on their way to it.
Connection under_fire() {
  constexpr size_t messages = 12, bytes = 8192;
  const Connection link = connect({.srq = true, .fresh = true}, {.timeout = 10, .retry_count = 1});
  for (size_t i = 0; i < messages; ++i) link.qp.receive_into(zeros(bytes));
  require(link.peer.post(std::vector(messages, send(link.peer.buffer(pattern(bytes))))),
          "ibv_post_send");
  SETUP_THAT(link.qp.next_receive_completion(), Received(bytes));
  return link;
}

void drain(ibv_cq* cq) {
  while (next_completion(cq, at_once).arrived()) continue;
}

const Parameter<bool> hangs_up_first{{"starting", true}, {"answering", false}};

}  // namespace

CASE(an_empty_marker_fits_the_last_slot,
     should("An empty Send that takes the last free slot of a QP in error is flushed behind the "
            "requests that filled the others"),
     basis(ceph("Infiniband.cc:176 and 492",
                "one slot is kept for an empty Send, whose completion frees the QP")),
     needs(ib_or_roce)) {
  constexpr uint32_t depth = 8;
  auto [qp, peer] = connect_for_stalling(depth);
  stall(qp, depth - 1);
  require(qp.move_to(IBV_QPS_ERR), "ibv_modify_qp");

  ASSERT_THAT(qp.post(send(no_sges).id(marker)), Accepted());

  for (uint32_t i = 1; i < depth; ++i) ASSERT_THAT(qp.next_send_completion(), Failed());
  EXPECT_THAT(qp.next_send_completion(), Flushed(marker));
}

CASE(no_receive_completes_after_the_marker,
     should("Once a Send that was posted in error has been flushed and the receive CQ has run "
            "dry, a QP on an SRQ completes no more receives"),
     basis(ceph("RDMAStack.cc:303 and 469",
                "a QP is destroyed when its marker has come and both CQs are empty")),
     needs(shared_receive_queue)) {
  auto [qp, peer] = under_fire();
  require(qp.move_to(IBV_QPS_ERR), "ibv_modify_qp");

  ASSERT_THAT(qp.post(send(no_sges).id(marker)), Accepted());
  ASSERT_THAT(qp.next_send_completion(), Flushed(marker));
  drain(qp.receive_cq());

  EXPECT_THAT(next_completion(qp.receive_cq(), quiet_period), NoCompletion());
}

CASE(no_receive_completes_after_last_wqe,
     should("When a QP that is moved to error under traffic raises IBV_EVENT_QP_LAST_WQE_REACHED, "
            "all its receive completions are in the CQ"),
     basis(ucx_waits, spdk_waits), needs(ib_or_roce, shared_receive_queue)) {
  auto [qp, peer] = under_fire();

  require(qp.move_to(IBV_QPS_ERR), "ibv_modify_qp");
  ASSERT_THAT(qp.next_async_event(last_wqe), Raised(IBV_EVENT_QP_LAST_WQE_REACHED));
  drain(qp.receive_cq());

  EXPECT_THAT(next_completion(qp.receive_cq(), quiet_period), NoCompletion());
}

CASE(a_qp_that_never_connected_raises_last_wqe,
     should("A QP on an SRQ that goes from INIT to error raises IBV_EVENT_QP_LAST_WQE_REACHED"),
     basis(ucx("rc_verbs_ep.c:610 and 643",
               "an endpoint that was never connected is closed like any other")),
     needs(ib_or_roce, shared_receive_queue)) {
  const QueuePair qp({.srq = true});
  qp.advance(IBV_QPS_INIT);

  require(qp.move_to(IBV_QPS_ERR), "ibv_modify_qp");

  EXPECT_THAT(qp.next_async_event(last_wqe), Raised(IBV_EVENT_QP_LAST_WQE_REACHED));
}

CASE(each_of_many_qps_raises_last_wqe,
     should("When all QPs of an SRQ are moved to error before any event is read, each raises "
            "IBV_EVENT_QP_LAST_WQE_REACHED"),
     basis(ucx_waits), needs(ib_or_roce, shared_receive_queue)) {
  const auto srq = create_srq();
  const auto cq = create_cq();
  std::vector<QueuePair> qps;
  for (int i = 0; i < 16; ++i) {
    qps.emplace_back(QpOptions{}, Sharing{.send_cq = cq, .receive_cq = cq, .srq = srq});
    qps.back().advance(IBV_QPS_RTS);
  }

  for (const QueuePair& qp : qps) require(qp.move_to(IBV_QPS_ERR), "ibv_modify_qp");

  for (const QueuePair& qp : qps) {
    ASSERT_THAT(qp.next_async_event(last_wqe), Raised(IBV_EVENT_QP_LAST_WQE_REACHED));
  }
}

CASE(a_disconnect_raises_last_wqe,
     should("rdma_disconnect makes a QP on an SRQ raise IBV_EVENT_QP_LAST_WQE_REACHED"),
     basis(spdk_waits, spdk("rdma_provider_verbs.c:125", "only rdma_disconnect stops the QP")),
     needs(ib_or_roce, connection_manager, shared_receive_queue), each(hangs_up_first)) {
  Incoming handshake;
  handshake.request();
  const QueuePair qp = handshake.server_qp({.srq = true});
  handshake.accept();
  SETUP_THAT(handshake.first_send(), Delivered());

  if (*hangs_up_first) {
    part(handshake.server, handshake.client);
  } else {
    part(handshake.client, handshake.server);
  }

  EXPECT_THAT(qp.next_async_event(last_wqe), Raised(IBV_EVENT_QP_LAST_WQE_REACHED));
}

CASE(a_late_disconnect_is_no_error,
     should("After the peer has destroyed its id, rdma_disconnect succeeds, or on iWARP gives "
            "EINVAL"),
     basis(spdk("rdma_provider_verbs.c:127", "any other answer is reported as an error")),
     needs(connection_manager)) {
  const Link link = link_as_server();
  const auto leaving = start_leaving(link.there);
  require_cm_event(link.here.next_event(), RDMA_CM_EVENT_DISCONNECTED);

  const Status answer = link.here.disconnect();

  const bool on_iwarp = device().transport == Transport::iwarp;
  EXPECT_THAT(answer, on_iwarp ? Succeeds() || FailsWith(EINVAL) : Succeeds());
  leaving.result();
}

CASE(a_listening_qp_is_put_away_without_waiting,
     should("A UD QP with receives posted and an armed CQ goes to error and to RESET at once, "
            "and it, its CQ and the channel can then be destroyed"),
     basis(open_mpi("btl_openib_connect_udcm.c:1015",
                    "the QP that listens for connections is closed in this way")),
     needs(ib_or_roce, ud_qp)) {
  constexpr uint32_t depth = 128;
  const auto channel = create_comp_channel();
  const auto cq = create_cq(depth, channel);
  const QueuePair qp({.type = ud, .receive_depth = depth}, {.receive_cq = cq});
  qp.advance(IBV_QPS_RTS);
  require(qp.post(std::vector(depth, receive(qp.buffer(zeros(128))))), "ibv_post_recv");
  require(ibv_req_notify_cq(cq, 0), "ibv_req_notify_cq");

  ASSERT_THAT(qp.move_to(IBV_QPS_ERR), Succeeds());
  drain(cq);
  ASSERT_THAT(qp.move_to(IBV_QPS_RESET), Succeeds());

  ASSERT_THAT(qp.destroy(), Succeeds());
  ASSERT_THAT(cq.destroy(), Succeeds());
  EXPECT_THAT(channel.destroy(), Succeeds());
}

CASE(a_failed_qp_still_names_its_peer,
     should("ibv_query_qp on a QP that a fault has put in error returns its destination"),
     basis(ucx("rc_verbs_iface.c:115", "the report of a failed request names the peer")),
     needs(ib_or_roce)) {
  auto [qp, peer] = connect(rc);
  const ibv_qp_attr before = query_qp(qp, IBV_QP_AV);
  const Span target = peer.expose(zeros(8));
  require(qp.post(write(qp.buffer(pattern(8)), target.with_rkey(target.rkey ^ 0x100))),
          "ibv_post_send");
  SETUP_THAT(qp.next_send_completion(), Failed());

  const ibv_qp_attr after = query_qp(qp, IBV_QP_AV | IBV_QP_DEST_QPN);

  EXPECT_TRUE(after.dest_qp_num == peer.number());
  EXPECT_TRUE(after.ah_attr.dlid == before.ah_attr.dlid);
  if (before.ah_attr.is_global) {
    EXPECT_TRUE(std::ranges::equal(after.ah_attr.grh.dgid.raw, before.ah_attr.grh.dgid.raw));
  }
}
