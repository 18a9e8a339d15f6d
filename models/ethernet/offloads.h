// Work that a card takes over from the host's network stack.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ethernet/frame.h"

namespace models::ethernet {

// Cuts a large TCP segment or UDP datagram into frames with up to `size` bytes of payload each.
// Sets their lengths, ids, sequence numbers and flags, but not their checksums. Returns nothing if
// the frame is neither TCP nor UDP, or if `size` is 0 or more than an IP packet can hold.
std::vector<Frame> segment(View frame, size_t size);

using ToeplitzKey = std::array<uint8_t, 40>;

// The hash of receive side scaling. The key suffices for 36 bytes of input.
uint32_t toeplitz_hash(const ToeplitzKey& key, View input);

}  // namespace models::ethernet
