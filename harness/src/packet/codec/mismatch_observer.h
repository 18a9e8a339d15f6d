#pragma once

#include <string>

#include "conform/packet/fields.h"

namespace conform::packet {

// Is told when Matches() refuses a packet. The codecs link without the harness, so its trace is
// attached here.
inline void (*mismatch_observer)(const std::string& description, const Packet& expected) = nullptr;

}  // namespace conform::packet
