// What the engine needs from a link layer. Arriving packets go to Engine::receive().
#pragma once

#include <cstdint>
#include <span>

#include "engine/packet.h"
#include "engine/path.h"

namespace models::engine {

class Port {
 public:
  virtual ~Port() = default;

  // Adds the route headers for `path` and sends the packet. An undeliverable packet is dropped.
  virtual void transmit(const Path& path, Packet packet) = 0;

  // Whether an arriving packet was sent by the far end of `path`.
  virtual bool comes_from(const Path& path, const Packet& packet) const = 0;

  // A QP on `path` whose ACK timeout has a lower code than this waits this long instead.
  virtual uint8_t least_ack_timeout(const Path& /*path*/) const { return 0; }

  // The largest payload of a datagram, in bytes.
  virtual uint32_t active_mtu() const = 0;

  virtual std::span<const uint16_t> pkeys() const = 0;
  virtual void count_pkey_violation() = 0;
  virtual void count_qkey_violation() = 0;
};

}  // namespace models::engine
