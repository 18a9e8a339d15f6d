// What describes a queue pair: the part fixed at creation, and the part that a modify changes.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/path.h"

namespace models::engine {

// An Xrc QP is initiator and target at once. A Smi or Gsi QP has a number like any other, and is
// QP0 or QP1 of its port on the wire.
enum class Service : uint8_t { Rc, Uc, Ud, Xrc, Smi, Gsi };

enum class State : uint8_t { Reset, Init, Rtr, Rts, Sqd, Sqe, Error };

enum class Migration : uint8_t { Migrated, Rearm, Armed };

constexpr uint8_t kRetryForEver = 7;

struct QpDefinition {
  uint32_t number = 0;  // From 2 to 0xfffffe.
  Service service = Service::Rc;
  bool has_receive_queue = true;  // A queue of its own; not read if `srq` is set.
  std::optional<uint32_t> srq;    // Not read for Service::Xrc, whose packets name their SRQ.

  // A connected Send of at most this many bytes (up to 256) is checked against the length of its
  // receive request but not written there. Its bytes are in ReceiveCompletion::data.
  uint32_t scatter_receives_to_completion = 0;
};

struct Route {
  uint8_t port = 1;
  uint16_t pkey_index = 0;
  uint8_t ack_timeout = 0;  // 4.096 us << ack_timeout, up to 31; 0 waits for ever.
  Path path;                // Not read by a datagram QP.
};

struct Attributes {
  uint32_t pd = 0;
  uint32_t xrc_domain = 0;

  Route primary;
  Route alternate;
  // A modify from Armed to Migrated makes `alternate` the primary route.
  Migration migration = Migration::Migrated;

  // Connected services.
  uint32_t remote_qpn = 0;
  uint32_t mtu = 256;  // In bytes: a power of two from 256 to 4096. Fixed from Rtr on.
  uint32_t max_message_size = 1U << 31;
  bool remote_read = false;
  bool remote_write = false;
  bool remote_atomic = false;

  uint32_t receive_psn = 0;  // Takes effect from Init to Rtr.
  uint32_t send_psn = 0;     // Takes effect from Rtr to Rts.

  // Reliable services.
  uint8_t retry_count = 0;    // Up to 7.
  uint8_t rnr_retry = 0;      // Up to kRetryForEver.
  uint8_t min_rnr_timer = 0;  // The five-bit code.
  uint8_t initiator_depth = 0;
  uint8_t responder_resources = 0;

  // Datagram services.
  uint32_t qkey = 0;
  std::optional<uint32_t> source_qpn;  // Sent in place of the QP's number.
  bool block_multicast_loopback = false;

  bool notify_when_drained = false;  // Read from Rts to Sqd.
};

}  // namespace models::engine
