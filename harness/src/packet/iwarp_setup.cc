// Connecting the device and the script, in either direction.
#include <fmt/format.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>

#include "conform/check.h"
#include "conform/packet/iwarp.h"
#include "conform/verdict.h"
#include "packet/traced_packets.h"

namespace conform::packet::rddp {
namespace {

template <class T>
void set_option(int fd, int level, int option, const T& value) {
  require(setsockopt(fd, level, option, &value, sizeof value), "the script's setsockopt");
}

// A socket that is accepted from this one inherits its options.
int bound_socket(const ScriptOptions& options) {
  const Address address = script_address(device().ip_address().family());
  const int fd = script_socket(address.family(), SOCK_STREAM, 0, "the right to use TCP");
  const int milliseconds = scaled_milliseconds(cm_patience);
  set_option(fd, SOL_SOCKET, SO_SNDTIMEO,
             timeval{milliseconds / 1000, milliseconds % 1000 * 1000L});
  // The CM picks the device's port without asking TCP, so a port in TIME_WAIT must stay usable.
  set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
  set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  if (options.mss != 0) set_option(fd, IPPROTO_TCP, TCP_MAXSEG, options.mss);
  keep_to_named_interface(fd);
  require(bind(fd, address.get(), address.length()), "binding to the address of --scripted-peer");
  return fd;
}

void check_depths(const CmParameters& wanted) {
  if (wanted.responder_resources > device().attr.max_qp_rd_atom ||
      wanted.initiator_depth > device().attr.max_qp_init_rd_atom) {
    unsupported("the device allows fewer outstanding Reads than the case needs");
  }
}

// rdma_connect.3 and rdma_accept.3 leave the limit to the transport, and name these for InfiniBand.
void require_started(const Status& status, const CmParameters& given, const char* call) {
  constexpr size_t always_allowed = 56;
  if (!status.ok() && given.private_data.size() > always_allowed) {
    unsupported("the device does not take that much private data");
  }
  require(status, call);
}

Packet with_preferences(const Packet& frame, const ScriptOptions& options) {
  return frame.with(wants_crc(options.crc ? 1 : 0));
}

}  // namespace

Scripted begin_connecting(const ScriptOptions& options) {
  check_depths(options.parameters);
  const int listener = bound_socket(options);
  require(listen(listener, 1), "the script's listen");
  const Address address = Address::wildcard(AF_INET6);
  socklen_t length = sizeof(sockaddr_in6);
  require(getsockname(listener, address.get(), &length), "getsockname");
  note_socket("listen", listener, address, options.mss);

  // The CM may pick the listener's own port. While that id exists, a second one gets another.
  const auto resolved = [&] { return CmEndpoint::resolved(address, {.family = address.family()}); };
  const CmEndpoint first = resolved();
  const CmEndpoint cm = first.address().port() == address.port() ? resolved() : first;
  const QueuePair qp = cm.create_qp(options.qp);
  require_started(cm.connect(options.parameters), options.parameters, "rdma_connect");
  if (!readable(listener, cm_patience)) {
    setup_failed(
        fmt::format("the device's connection did not reach the script at {}: see "
                    "--scripted-peer",
                    address.host()));
  }
  const int connected = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
  require(connected < 0 ? -1 : 0, "the script's accept");
  note_script("accept", connected);
  close_script_socket(listener);
  return {cm, qp, Stream(own_script_socket(connected))};
}

Packet take_request(const Stream& wire) {
  Packet request = wire.next(cm_patience);
  SETUP_THAT(request, Is(MpaRequest));
  return request;
}

Packet reply_to(const Packet& request) {
  if (!request.has(ird)) return mpa_reply();
  Packet reply = enhanced_frame(mpa_reply(), request[ord], request[ird]);
  if (request[peer_to_peer] == 0) return reply;
  // A Write comes first, since it uses up no MSN.
  const Field& rtr = request[rtr_write] == 1  ? rtr_write
                     : request[rtr_read] == 1 ? rtr_read
                                              : rtr_send;
  return reply.with(peer_to_peer(1), rtr(1));
}

CmEvent finish_connecting(const Scripted& ends, const Packet& reply) {
  ends.wire.send(reply);
  if (reply.has(peer_to_peer) && reply[peer_to_peer] == 1) {
    const Packet rtr = ends.wire.next();
    if (rtr.kind() == ReadRequest) ends.wire.send(read_response(rtr, {}));
  }
  return ends.cm.next_event();
}

Scripted connect_to_script(const ScriptOptions& options) {
  const Scripted ends = begin_connecting(options);
  const Packet request = take_request(ends.wire);
  // A Reply should not take back the CRCs that the Request has asked for.
  const Packet reply = reply_to(request).with(wants_crc(options.crc ? 1 : request[wants_crc]));
  require_cm_event(finish_connecting(ends, reply), RDMA_CM_EVENT_ESTABLISHED);
  return ends;
}

Stream dial(const Address& listener, const ScriptOptions& options) {
  const int fd = bound_socket(options);
  require(::connect(fd, listener.get(), listener.length()),
          "connecting from --scripted-peer to the device");
  note_socket("connect", fd, listener, options.mss);
  return Stream(fd);
}

Listening listen_for_script(const ScriptOptions& options) {
  const CmEndpoint cm = CmEndpoint::listening();
  return {cm, dial(cm.address(), options)};
}

QueuePair accept_request(const CmEndpoint& cm, const ScriptOptions& options) {
  check_depths(options.parameters);
  require_cm_event(cm.next_event(), RDMA_CM_EVENT_CONNECT_REQUEST);
  const QueuePair qp = cm.create_qp(options.qp);
  require_started(cm.accept(options.parameters), options.parameters, "rdma_accept");
  return qp;
}

Scripted accept_script(const ScriptOptions& options) {
  const auto [cm, wire] = listen_for_script(options);
  wire.send(with_preferences(mpa_request(), options));
  const QueuePair qp = accept_request(cm, options);
  SETUP_THAT(wire.next(), Is(MpaReply, rejected(0)));
  require_cm_event(cm.next_event(), RDMA_CM_EVENT_ESTABLISHED);
  return {cm, qp, wire};
}

Packet write_message(const Span& target, Bytes data) {
  return write_message(target.rkey, target.address, std::move(data));
}

Packet read_request(const Span& source) {
  return read_request(source.rkey, source.address, source.length);
}

Span script_memory(size_t length) {
  return {.address = script_offset, .length = static_cast<uint32_t>(length), .rkey = script_stag};
}

Packet probe() { return read_request(script_memory(0)); }

void settle(const Stream& wire) {
  wire.send(probe());
  SETUP_THAT(wire.next(), Is(ReadResponse));
}

Expectation<Packet> Closed() { return Is(EndOfStream); }

Expectation<Packet> Terminates(const std::vector<Cause>& causes) {
  if (causes.empty()) return Is(Terminate);
  Expectation<Packet> any = Is(Terminate, cause(causes.front()));
  for (const Cause other : std::span(causes).subspan(1)) any = any || Is(Terminate, cause(other));
  return any;
}

Expectation<CmEvent> ReportsFailure() {
  return Reports(RDMA_CM_EVENT_CONNECT_ERROR) || Reports(RDMA_CM_EVENT_REJECTED) ||
         Reports(RDMA_CM_EVENT_UNREACHABLE);
}

}  // namespace conform::packet::rddp
