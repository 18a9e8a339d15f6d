#pragma once

#include "conform/conform.h"

namespace conform {

// A connection whose near QP uses these objects.
inline Connection connect_sharing(const QpOptions& options, const Sharing& near_parts) {
  const Connection connection{QueuePair(options, near_parts), Peer(options)};
  connect(connection.qp, connection.peer);
  return connection;
}

}  // namespace conform
