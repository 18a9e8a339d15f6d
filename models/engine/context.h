// The state that the parts of one QP share, and the adapter around the QP.
#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>

#include "engine/attributes.h"
#include "engine/clock.h"
#include "engine/memory.h"
#include "engine/packet.h"
#include "engine/paging.h"
#include "engine/port.h"
#include "engine/queues.h"
#include "engine/scheduler.h"

namespace models::engine {

// The packets or completions that one side of a QP may produce before other QPs get a turn.
inline constexpr int kBurst = 16;

// A PSN that keeps counting where the 24 bits on the wire wrap, so that PSNs compare as numbers.
using Psn = uint64_t;

struct Adapter {
  const Clock& clock;
  Memory& memory;
  Scheduler scheduler;
  std::map<uint8_t, Port*> ports;
  std::unordered_map<uint32_t, SharedReceiveQueue*> srqs;

  // Counts packets and turns, by which Engine::run() bounds its work.
  uint64_t work_done = 0;

  SharedReceiveQueue* find_srq(uint32_t number) const;
};

struct Context {
  Adapter& adapter;
  WorkQueues& queues;
  const QpDefinition definition;
  State state = State::Reset;
  Attributes attributes;

  // Set by QueuePair::fail(), until the QP's next turn moves it to Error.
  bool failed = false;

  Paging requester_paging;
  Paging responder_paging;

  uint32_t qpn() const { return definition.number; }
  Service service() const { return definition.service; }
  bool can_receive() const;
  bool can_send() const;

  // These need a state from Init on, in which modify() has checked the primary route.
  Port& port() const { return *adapter.ports.at(attributes.primary.port); }
  uint16_t pkey() const { return port().pkeys()[attributes.primary.pkey_index]; }

  // Sends a packet to the connected QP, or a datagram along `path`.
  void transmit(Packet packet);
  void transmit(const Path& path, Packet packet);

  Paging& paging(Side side) {
    return side == Side::Requester ? requester_paging : responder_paging;
  }
  // Reports the fault, unless its side already waits. Returns false if the driver has failed to
  // resolve this very fault.
  bool awaits_pages(const PageFault& fault);
  // The same, if pages are absent from what is left of the peer's operation.
  bool awaits_remote_pages(const Access& access, uint32_t length);

  void wake() { adapter.scheduler.wake(qpn()); }
  void enter(State next);
  void migrate();
};

// Two P_Keys match if they name one partition and at least one is a full member's.
constexpr bool pkeys_match(uint16_t a, uint16_t b) {
  constexpr uint16_t kFullMember = 0x8000;
  constexpr uint16_t kPartition = 0x7fff;
  return (a & kPartition) != 0 && (a & kPartition) == (b & kPartition) &&
         ((a | b) & kFullMember) != 0;
}

}  // namespace models::engine
