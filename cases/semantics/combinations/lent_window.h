// A key that a Send can invalidate.
#pragma once

#include "../../verbs/mw/binding.h"
#include "conform/conform.h"

namespace conform {

// Set-up: a type 2 window at the peer over `contents`, which this end may read.
inline Span lend(const Peer& peer, const Bytes& contents) {
  return Peer::run([](QueuePair& qp, Bytes& bytes) { return lend(qp, bytes); }, peer, contents);
}

// The completion of a Read through the window. If it fails, so does the connection.
inline Completion read_through(const QueuePair& qp, const Span& window) {
  SETUP_THAT(qp.post(read(window, qp.buffer(zeros(window.length)))), Accepted());
  return qp.next_send_completion();
}

}  // namespace conform
