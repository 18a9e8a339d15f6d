#include "conform/cm_endpoint.h"

#include "conform/connect.h"
#include "conform/verdict.h"

namespace conform {
namespace {

uint8_t length_of(const Bytes& private_data) {
  if (private_data.size() > UINT8_MAX)
    setup_failed("librdmacm cannot express that much private data");
  return private_data.size();
}

const void* address_of(const Bytes& private_data) {
  return private_data.empty() ? nullptr : private_data.data();
}

}  // namespace

rdma_conn_param CmParameters::conn_param() const {
  return {.private_data = address_of(private_data),
          .private_data_len = length_of(private_data),
          .responder_resources = responder_resources,
          .initiator_depth = initiator_depth,
          .flow_control = flow_control,
          .retry_count = retry_count,
          .rnr_retry_count = rnr_retry_count,
          .qp_num = qp_num};
}

struct CmEndpoint::State {
  Owned<rdma_event_channel> channel = create_event_channel();
  Owned<rdma_cm_id> listener;
  Owned<rdma_cm_id> id;
};

CmEndpoint::CmEndpoint() : state_(std::make_shared<State>()) {}

CmEndpoint CmEndpoint::listening(const CmOptions& options) {
  CmEndpoint endpoint;
  endpoint.state_->listener = create_id(endpoint.channel(), options.space);
  bind_here(endpoint.listener(), options.family);
  require(rdma_listen(endpoint.listener(), options.backlog), "rdma_listen");
  return endpoint;
}

CmEndpoint CmEndpoint::resolved(const Address& destination, const CmOptions& options) {
  CmEndpoint endpoint;
  endpoint.state_->id = create_id(endpoint.channel(), options.space);
  resolve_address(endpoint.id(), destination);
  resolve_route(endpoint.id());
  return endpoint;
}

const Owned<rdma_event_channel>& CmEndpoint::channel() const { return state_->channel; }
const Owned<rdma_cm_id>& CmEndpoint::listener() const { return state_->listener; }
const Owned<rdma_cm_id>& CmEndpoint::id() const { return state_->id; }

Address CmEndpoint::address() const { return local_address(listener().get() ? listener() : id()); }

CmEvent CmEndpoint::next_event(Duration limit) const {
  CmEvent event = next_cm_event(channel(), limit);
  if (event.arrived && event.type() == RDMA_CM_EVENT_CONNECT_REQUEST) {
    state_->id = own(event.raw.id);
    require_on_tested_port(id());
  }
  return event;
}

QueuePair CmEndpoint::create_qp(QpOptions options) const {
  options.type = id()->qp_type;
  if (options.type == ud) options.qkey = RDMA_UDP_QKEY;
  return QueuePair(options, {.id = id()});
}

Status CmEndpoint::connect(const CmParameters& parameters) const {
  rdma_conn_param param = parameters.conn_param();
  return rdma_connect(id(), &param);
}

Status CmEndpoint::accept(const CmParameters& parameters) const {
  rdma_conn_param param = parameters.conn_param();
  return rdma_accept(id(), &param);
}

Status CmEndpoint::reject(const Bytes& private_data) const {
  return rdma_reject(id(), address_of(private_data), length_of(private_data));
}

Status CmEndpoint::disconnect() const { return rdma_disconnect(id()); }

CmPeer CmPeer::listening(const CmOptions& options) {
  return CmPeer(Peer::make([](CmOptions& how) { return CmEndpoint::listening(how); }, options));
}

CmPeer CmPeer::resolved(const Address& destination, const CmOptions& options) {
  return CmPeer(
      Peer::make([](Address& to, CmOptions& how) { return CmEndpoint::resolved(to, how); },
                 destination, options));
}

Address CmPeer::address() const {
  return Peer::run([](CmEndpoint& end) { return end.address(); }, *this);
}

CmEvent CmPeer::next_event(Duration limit) const {
  return Peer::run([](CmEndpoint& end, Duration d) { return end.next_event(d); }, *this, limit);
}

Peer CmPeer::create_qp(const QpOptions& options) const {
  return Peer(Peer::make([](CmEndpoint& end, QpOptions& how) { return end.create_qp(how); }, *this,
                         options));
}

Status CmPeer::connect(const CmParameters& parameters) const {
  return Peer::run([](CmEndpoint& end, CmParameters& with) { return end.connect(with); }, *this,
                   parameters);
}

Status CmPeer::accept(const CmParameters& parameters) const {
  return Peer::run([](CmEndpoint& end, CmParameters& with) { return end.accept(with); }, *this,
                   parameters);
}

Status CmPeer::reject(const Bytes& private_data) const {
  return Peer::run([](CmEndpoint& end, Bytes& with) { return end.reject(with); }, *this,
                   private_data);
}

Status CmPeer::disconnect() const {
  return Peer::run([](CmEndpoint& end) { return end.disconnect(); }, *this);
}

CmConnection establish(const CmOptions& options, const QpOptions& qp_options,
                       const CmParameters& request, const CmParameters& reply) {
  const CmPeer server = CmPeer::listening(options);
  const CmEndpoint client = CmEndpoint::resolved(server.address(), options);
  const QueuePair qp = client.create_qp(qp_options);
  require(client.connect(request), "rdma_connect");
  require_cm_event(server.next_event(), RDMA_CM_EVENT_CONNECT_REQUEST);
  const Peer peer = server.create_qp(qp_options);
  require(server.accept(reply), "rdma_accept");
  require_cm_event(client.next_event(), RDMA_CM_EVENT_ESTABLISHED);
  require_cm_event(server.next_event(), RDMA_CM_EVENT_ESTABLISHED);
  if (device().transport == Transport::iwarp && qp_options.opening_send) settle(qp, peer);
  return {client, server, qp, peer};
}

}  // namespace conform
