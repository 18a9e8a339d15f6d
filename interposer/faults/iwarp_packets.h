// Short ways to write a fault on an iWARP connection.
#pragma once

#include "conform/packet/rddp.h"
#include "core/wire.h"
#include "interposer.h"

namespace interposer {

using conform::packet::payload;

// Both are named from the device's side.
inline Direction& sent() { return from_device(Protocol::iwarp); }
inline Direction& received() { return to_device(Protocol::iwarp); }

inline bool is_empty(const Packet& packet) { return holds(packet, payload(Bytes())); }

inline Bytes joined(Bytes front, const Bytes& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

}  // namespace interposer
