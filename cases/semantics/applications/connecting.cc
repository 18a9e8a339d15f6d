// The order in which applications take the steps of librdmacm.
#include <algorithm>

#include "../../cm/connect/handshake.h"
#include "../../verbs/srq/shared_queue.h"
#include "conform/conform.h"
#include "sources.h"

using namespace conform;

namespace {

// The peer connects, and its request arrives on the channel. Returns its id.
Owned<rdma_cm_id> request_on(rdma_event_channel* channel, const CmPeer& client) {
  require(client.connect(), "rdma_connect");
  const CmEvent request = next_cm_event(channel);
  ASSERT_THAT(request, Reports(RDMA_CM_EVENT_CONNECT_REQUEST));
  return own(request.raw.id);
}

Status accept(rdma_cm_id* id) {
  const CmParameters parameters;
  rdma_conn_param answer = parameters.conn_param();
  return rdma_accept(id, &answer);
}

}  // namespace

CASE(a_qp_may_precede_the_route,
     should("An id that has only resolved its address takes a QP and receives, and then resolves "
            "its route and connects"),
     basis(libfabric("verbs_ep.c:964 and verbs_cm.c:197",
                     "an endpoint is enabled before fi_connect resolves the route")),
     needs(connection_manager)) {
  const CmPeer server = CmPeer::listening();
  const auto channel = create_event_channel();
  const auto id = create_id(channel);
  resolve_address(id, server.address());
  const QueuePair qp({}, {.id = id});
  const Buffer early = qp.buffer(zeros(64));
  ASSERT_THAT(qp.post(receive(early)), Accepted());

  resolve_route(id);
  const CmParameters parameters;
  rdma_conn_param request = parameters.conn_param();
  ASSERT_THAT(Status(rdma_connect(id, &request)), Succeeds());
  require_cm_event(server.next_event(), RDMA_CM_EVENT_CONNECT_REQUEST);
  const Peer peer = server.create_qp();
  require(server.accept(), "rdma_accept");

  ASSERT_THAT(next_cm_event(channel), Reports(RDMA_CM_EVENT_ESTABLISHED));
  ASSERT_THAT(send_one(qp, peer), Delivered());
  require(peer.post(send(peer.buffer(pattern(64)))), "ibv_post_send");
  ASSERT_THAT(qp.next_receive_completion(), Received(64));
  EXPECT_THAT(early, Holds(pattern(64)));
}

CASE(an_id_that_was_bound_synchronously_listens_on_a_channel,
     should("An id that was bound without a channel and then moved to one reports its requests "
            "there, and their ids are asynchronous too"),
     basis(libfabric("verbs_ep.c:1421 and 1318",
                     "a passive endpoint is bound at once, and gets its event queue later")),
     needs(connection_manager)) {
  const auto channel = create_event_channel();
  const auto listener = create_id(nullptr);
  bind_here(listener);
  ASSERT_THAT(Status(rdma_migrate_id(listener, channel)), Succeeds());
  ASSERT_THAT(Status(rdma_listen(listener, 8)), Succeeds());
  const CmPeer client = CmPeer::resolved(local_address(listener));
  const Peer peer = client.create_qp();

  const auto id = request_on(channel, client);
  const QueuePair qp({}, {.id = id});
  ASSERT_THAT(accept(id), Succeeds());

  require_cm_event(client.next_event(), RDMA_CM_EVENT_ESTABLISHED);
  EXPECT_THAT(next_cm_event(channel), Reports(RDMA_CM_EVENT_ESTABLISHED));
  EXPECT_THAT(send_one(peer, qp), Delivered());
}

CASE(a_request_moves_and_is_accepted_before_its_ack,
     should("The id of a request may be moved to a channel of its own and accepted while the "
            "request's event is still held"),
     basis(ceph("RDMAIWARPServerSocketImpl.cc:84 and 103", "the event is acknowledged last")),
     needs(connection_manager)) {
  const CmEndpoint server = CmEndpoint::listening();
  const auto own_channel = create_event_channel();
  const CmPeer client = CmPeer::resolved(server.address());
  const Peer peer = client.create_qp();
  require(client.connect(), "rdma_connect");
  SETUP_TRUE(readable(server.channel()->fd, cm_patience));
  rdma_cm_event* event = nullptr;
  require(rdma_get_cm_event(server.channel(), &event), "rdma_get_cm_event");
  const auto held = own(event, Stage::attachment, rdma_ack_cm_event);
  require_cm_event(copy_of(*event), RDMA_CM_EVENT_CONNECT_REQUEST);
  const auto id = own(event->id);

  const auto moving =
      in_background([id, own_channel] { return Status(rdma_migrate_id(id, own_channel)); });
  ASSERT_TRUE(moving.finished());
  ASSERT_THAT(moving.result(), Succeeds());
  const QueuePair qp({}, {.id = id});
  ASSERT_THAT(accept(id), Succeeds());
  require(held.destroy(), "rdma_ack_cm_event");

  require_cm_event(client.next_event(), RDMA_CM_EVENT_ESTABLISHED);
  EXPECT_THAT(next_cm_event(own_channel), Reports(RDMA_CM_EVENT_ESTABLISHED));
  EXPECT_THAT(send_one(peer, qp), Delivered());
}

CASE(the_server_answers_before_it_reads_established,
     should("A server that has not read RDMA_CM_EVENT_ESTABLISHED receives the first message, "
            "and answers it"),
     basis(spdk("nvmf/rdma.c:3788", "the target does nothing on that event")),
     needs(connection_manager)) {
  Incoming handshake;
  handshake.request();
  const QueuePair qp = handshake.server_qp();
  qp.receive_into(zeros(64));
  const auto answer = handshake.client_qp.receive_into(zeros(16));
  require(handshake.server.accept(), "rdma_accept");
  require_cm_event(handshake.client.next_event(), RDMA_CM_EVENT_ESTABLISHED);

  require(handshake.client_qp.post(send(handshake.client_qp.buffer(pattern(64)))), "ibv_post_send");
  ASSERT_THAT(qp.next_receive_completion(), Received(64));
  ASSERT_THAT(qp.post(send(qp.buffer(pattern(16)))), Accepted());

  ASSERT_THAT(handshake.client_qp.next_receive_completion(), Received(16));
  EXPECT_THAT(answer, Holds(pattern(16)));
}

CASE(a_request_for_one_way_reads_tells_the_server_its_depth,
     should("If a client offers to answer max_qp_rd_atom Reads and to issue none, the request "
            "lets the server issue some, and with that depth it reads"),
     basis(spdk("nvme_rdma.c:1257 and nvmf/rdma.c:1409",
                "the target rejects a request whose initiator_depth is 0")),
     needs(connection_manager, rdma_read)) {
  const auto most =
      static_cast<uint8_t>(Peer::run([] { return std::min(device().attr.max_qp_rd_atom, 255); }));
  Incoming handshake;

  const CmEvent request = handshake.request({.responder_resources = most, .initiator_depth = 0});

  const int offered = request.raw.param.conn.initiator_depth;
  ASSERT_GT(offered, 0);
  const auto depth = static_cast<uint8_t>(std::min(offered, device().attr.max_qp_init_rd_atom));
  handshake.accept({.responder_resources = 0, .initiator_depth = depth});
  SETUP_THAT(handshake.first_send(), Delivered());
  const QueuePair qp = handshake.server_qp();
  const Buffer sink = qp.buffer(zeros(512));
  require(qp.post(read(handshake.client_qp.expose(pattern(512)), sink)), "ibv_post_send");
  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_READ));
  EXPECT_THAT(sink, Holds(pattern(512)));
}

CASE(accepted_connections_share_an_older_srq,
     should("Connections that are accepted onto an SRQ and a CQ that existed before them find its "
            "receives from their first message on"),
     basis(spdk("nvmf/rdma.c:4133 and 4947",
                "a poller has one SRQ and one CQ, and finds the connection by qp_num")),
     needs(connection_manager, shared_receive_queue)) {
  const CmEndpoint server = CmEndpoint::listening();
  const auto pd = alloc_pd(server.listener()->verbs);
  const auto cq = create_cq(64, nullptr, server.listener()->verbs);
  SharedQueue srq(16, 1, pd);
  srq.stock(8);

  for (int i = 0; i < 3; ++i) {
    const CmPeer client = CmPeer::resolved(server.address());
    const Peer peer = client.create_qp();
    const auto id = request_on(server.channel(), client);
    const QueuePair qp({}, {.pd = pd, .send_cq = cq, .receive_cq = cq, .srq = srq, .id = id});
    ASSERT_THAT(accept(id), Succeeds());
    require_cm_event(client.next_event(), RDMA_CM_EVENT_ESTABLISHED);

    const Delivery first = srq.deliver({qp, peer});

    ASSERT_THAT(first, Delivered());
    EXPECT_TRUE(first.received.qp_num() == qp.number());
    require_cm_event(server.next_event(), RDMA_CM_EVENT_ESTABLISHED);
  }
}

CASE(the_rnr_timer_of_a_connection_can_be_shortened,
     should("A QP that librdmacm has connected takes a new RNR timer, given with no state, and "
            "goes on working"),
     basis(libfabric("fi_verbs.c:471 and verbs_eq.c:926",
                     "it replaces librdmacm's wait of 655 ms on every new connection")),
     needs(ib_or_roce, connection_manager)) {
  const CmConnection link = establish();
  ibv_qp_attr shorter{.min_rnr_timer = 12};

  ASSERT_THAT(Status(ibv_modify_qp(link.qp, &shorter, IBV_QP_MIN_RNR_TIMER)), Succeeds());

  EXPECT_EQ(query_qp(link.qp, IBV_QP_MIN_RNR_TIMER).min_rnr_timer, 12);
  EXPECT_THAT(send_one(link.qp, link.peer), Delivered());
  EXPECT_THAT(send_one(link.peer, link.qp), Delivered());
}

CASE(destroy_ep_leaves_the_programs_cq,
     should("rdma_destroy_ep on an id from rdma_create_id destroys its QP, but not the CQ that "
            "the program gave it"),
     basis(libfabric("verbs_ep.c:552", "endpoints are closed so, and their CQ is used on")),
     needs(connection_manager, rc_qp), tags("library")) {
  const auto channel = create_event_channel();
  const auto id = create_id(channel);
  bind_here(id);
  const auto pd = alloc_pd(id->verbs);
  const auto cq = create_cq(8, nullptr, id->verbs);
  ibv_qp_init_attr request{.send_cq = cq, .recv_cq = cq, .cap = {4, 4, 1, 1, 0}, .qp_type = rc};
  require(rdma_create_qp(id, pd, &request), "rdma_create_qp");

  rdma_destroy_ep(id.release());

  EXPECT_THAT(next_completion(cq, at_once), NoCompletion());
  EXPECT_THAT(cq.destroy(), Succeeds());
  EXPECT_THAT(pd.destroy(), Succeeds());
}
