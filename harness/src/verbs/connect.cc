#include "conform/connect.h"

#include "check/tally.h"
#include "conform/cm_endpoint.h"
#include "conform/verdict.h"
#include "far/link.h"
#include "verbs/ageing.h"
#include "verbs/arena.h"
#include "verbs/conditions.h"
#include "verbs/qp_state.h"

namespace conform {
namespace {

// The harness's requests have this wr_id, so that the case's are still numbered 1, 2, 3...
constexpr uint64_t probe_id = 0x70726f6265;

// The QP stays on the case's own context, so librdmacm knows it only by its number.
rdma_conn_param offer(const QueuePair& qp, const CmEndpoint& endpoint, const QpAddress& remote) {
  qp.advance(IBV_QPS_INIT, remote);
  qp.internals().connecting_id = endpoint.id();
  return {.responder_resources = reads_in_of(qp.options()),
          .initiator_depth = reads_out_of(qp.options(), remote),
          .srq = static_cast<uint8_t>(qp.srq() != nullptr),
          .qp_num = qp.number()};
}

void connect_through_cm(const QueuePair& qp, const Peer& peer) {
  const CmPeer server = CmPeer::listening();
  const Address destination = server.address();
  const CmEndpoint client = CmEndpoint::resolved(destination, {.family = destination.family()});
  rdma_conn_param request = offer(qp, client, peer.address());
  require(rdma_connect(client.id(), &request), "rdma_connect");
  require_cm_event(server.next_event(), RDMA_CM_EVENT_CONNECT_REQUEST);
  Peer::run(
      [](QueuePair& far_qp, CmEndpoint& endpoint, QpAddress& remote) {
        rdma_conn_param reply = offer(far_qp, endpoint, remote);
        require(rdma_accept(endpoint.id(), &reply), "rdma_accept");
      },
      peer, server, qp.address());
  require_cm_event(client.next_event(), RDMA_CM_EVENT_ESTABLISHED);
  require_cm_event(server.next_event(), RDMA_CM_EVENT_ESTABLISHED);
  if (qp.options().opening_send) settle(qp, peer);
}

Buffer post_probe_receive(const QueuePair& qp, size_t length) {
  Buffer sink(qp.srq() ? qp.srq()->pd : qp.pd(), zeros(length), {.header = qp.header_bytes()});
  require(qp.post(receive(sink).id(probe_id)), "ibv_post_recv");
  return sink;
}

FarBuffer post_probe_receive(const Peer& peer, size_t length) {
  return FarBuffer(Peer::make(
      [](QueuePair& qp, size_t bytes) { return post_probe_receive(qp, bytes); }, peer, length));
}

Status deregister(const Buffer& buffer) { return buffer.mr().destroy(); }
Status deregister(const FarBuffer& buffer) { return buffer.deregister(); }

template <class From, class To>
Delivery deliver(const From& from, const To& to) {
  const Bytes message = pattern(16, 0xffff);
  const auto sink = post_probe_receive(to, message.size());
  const auto source = from.buffer(message);
  Delivery delivery{.posted = from.post(send(source).id(probe_id))};
  if (!Accepted().met_by(delivery.posted)) return delivery;
  delivery.sent = from.next_send_completion();
  if (!Succeeded().met_by(delivery.sent)) return delivery;
  delivery.received = to.next_receive_completion();
  delivery.intact = Succeeded(IBV_WC_SEND, probe_id).met_by(delivery.sent) &&
                    Succeeded(IBV_WC_RECV, probe_id).met_by(delivery.received) &&
                    Received(sink.span().length).met_by(delivery.received) &&
                    Holds(message).met_by(sink.bytes());
  if (delivery.intact) {
    // The regions would keep the PDs busy, and count against the budget of locked memory.
    require(deregister(source), "ibv_dereg_mr");
    require(deregister(sink), "ibv_dereg_mr");
  }
  return delivery;
}

Connection fresh_connection(const QpOptions& near, const QpOptions& far) {
  Connection connection{QueuePair(near), Peer(far)};
  connect(connection.qp, connection.peer);
  return connection;
}

// A history is no part of the case's requirement. If it cannot be had, the case goes on with new
// objects, and the cases that ask for that history report why.
std::optional<Connection> aged_connection(const QpOptions& near, const QpOptions& far,
                                          History history) {
  const uint64_t near_mark = detail::teardown_mark();
  const uint64_t far_mark = detail::far_teardown_mark();
  Connection connection = fresh_connection(near, far);
  detail::note_history(history);
  bool aged = false;
  const auto ending = detail::ending_of([&] { aged = Aged().met_by(age(connection, history)); });
  if (aged) return connection;
  if (ending && ending->outcome == Outcome::crash) throw detail::Ending(*ending);
  detail::tear_down_since(near_mark);
  if (far_mark != 0) detail::tear_down_far_since(far_mark);
  detail::note_history(History::fresh);
  return std::nullopt;
}

}  // namespace

Connection connect(ibv_qp_type type) { return connect(QpOptions{.type = type}); }
Connection connect(const QpOptions& both_ends) { return connect(both_ends, both_ends); }

Connection connect(const QpOptions& near, const QpOptions& far) {
  const History history = detail::take_history();
  if (history != History::fresh && detail::suits(history, near, far)) {
    if (const auto aged = aged_connection(near, far, history)) return *aged;
  }
  return fresh_connection(near, far);
}

void connect(const QueuePair& qp, const Peer& peer) {
  if (device().transport == Transport::iwarp) return connect_through_cm(qp, peer);
  qp.advance(IBV_QPS_RTS, peer.address());
  peer.advance(IBV_QPS_RTS, qp.address());
}

void settle(const QueuePair& qp, const Peer& peer) {
  const Delivery delivery = send_one(qp, peer);
  if (!delivery.intact) setup_failed("set-up: a plain Send: " + delivery.symbol());
}

std::string Delivery::symbol() const {
  if (!posted.ok()) return "the post gave " + posted.symbol();
  if (!sent.succeeded()) return "the sender got " + sent.symbol();
  if (!received.succeeded()) return "the receiver got " + received.symbol();
  return intact ? "a delivery" : "other bytes, or the completion of another request";
}

Delivery send_one(const QueuePair& from, const Peer& to) { return deliver(from, to); }
Delivery send_one(const Peer& from, const QueuePair& to) { return deliver(from, to); }

Expectation<Delivery> Delivered() {
  return expectation<Delivery>("a delivery", [](const Delivery& one) { return one.intact; });
}

}  // namespace conform
