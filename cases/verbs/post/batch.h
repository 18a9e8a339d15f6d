// Set-up for cases that call ibv_wr_* themselves.
#pragma once

#include "conform/conform.h"

namespace conform {

struct WrConnection {
  QueuePair qp;
  Peer peer;
  ibv_qp_ex* qpx;  // its requests are signalled
};

// The case is `unsupported` unless the device offers the operations.
inline WrConnection connect_for_wr(QpOptions options = {}, uint64_t operations = 0) {
  const QpOptions far{.type = options.type};
  options.api = Api::wr;
  options.more_wr_operations = operations;
  const Connection link = connect(options, far);
  ibv_qp_ex* qpx = link.qp.extended();
  qpx->wr_id = 0;
  qpx->wr_flags = IBV_SEND_SIGNALED;
  return {link.qp, link.peer, qpx};
}

// For a request that the case builds itself. A datagram must name its destination.
inline Request addressed_to(const Peer& peer, const Request& request) {
  if (peer.header_bytes() == 0) return request;
  const QpAddress remote = peer.address();
  return request.to(create_ah(remote.port), remote.number, remote.qkey);
}

inline void set_data(ibv_qp_ex* qpx, const Span& span) {
  ibv_wr_set_sge(qpx, span.lkey, span.address, span.length);
}

}  // namespace conform
