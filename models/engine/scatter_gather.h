// Copies between a packet and the part of a scatter/gather list that starts at an offset.
#pragma once

#include <cstdint>
#include <span>

#include "engine/memory.h"
#include "engine/work.h"

namespace models::engine {

struct SegmentList {
  Memory& memory;
  uint32_t qpn;
  uint32_t pd;
  std::span<const Segment> segments;

  // Both return false if a key is refused or the list is too short.
  bool gather(uint64_t offset, std::span<uint8_t> into) const;
  bool scatter(uint64_t offset, std::span<const uint8_t> from) const;

  // After either has failed: whether an absent page is what stopped it.
  bool lacks_pages(Right right, uint64_t offset, uint64_t length) const;
};

uint64_t total_length(std::span<const Segment> segments);

}  // namespace models::engine
