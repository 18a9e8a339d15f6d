// The port's counters, in the four groups and the order in which the driver reads them.
#pragma once

#include <cstdint>

namespace models::efa {

struct Statistics {
  struct Packets {
    uint64_t sent_bytes, sent, received_bytes, received, dropped;
  };
  struct Messages {
    uint64_t sent_bytes, sent, received_bytes, received;
  };
  struct Rdma {
    uint64_t requests, bytes, errors, bytes_as_target;
  };

  void count_packet(uint64_t bytes, bool arrived) {
    packets.sent += 1;
    packets.sent_bytes += bytes;
    packets.received += arrived ? 1 : 0;
    packets.received_bytes += arrived ? bytes : 0;
  }

  Packets packets{};
  Messages messages{};
  Rdma reads{};
  Rdma writes{};
};

}  // namespace models::efa
