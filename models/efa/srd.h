// SRD, the Scalable Reliable Datagram, as kernel/linux/efa/SRD.txt of amzn-drivers describes it.
// Each request ends by itself: one that waits holds up no other, and the responder's refusal leaves
// the sender's QP as it was.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "efa/descriptors.h"
#include "engine/clock.h"
#include "engine/work.h"

namespace models::efa {

struct Adapter;
class QueuePair;

class Srd {
 public:
  explicit Srd(Adapter& adapter) : adapter_(adapter) {}

  // The request has passed its local checks. It ends in QueuePair::finish(), or with forget().
  void start(QueuePair& from, engine::SendRequest request);
  void flush(QueuePair& from);
  void forget(const QueuePair& from);

  // Does a bounded amount of work.
  void run();
  std::optional<engine::Time> next_run() const;

 private:
  struct Transfer {
    QueuePair* from;
    engine::SendRequest request;
    uint32_t length;
    uint32_t done = 0;
    uint8_t retries = 0;
  };

  // Each carries one packet. They return nothing while the transfer has more.
  std::optional<WorkStatus> step(Transfer& transfer);
  std::optional<WorkStatus> step_rdma(Transfer& transfer, QueuePair& to);
  WorkStatus deliver(const Transfer& transfer, QueuePair& to);

  Adapter& adapter_;
  std::multimap<engine::Time, Transfer> transfers_;  // By when each next has a packet to send.
};

}  // namespace models::efa
