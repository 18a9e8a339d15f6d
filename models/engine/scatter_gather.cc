#include "engine/scatter_gather.h"

#include <algorithm>
#include <utility>

namespace models::engine {
namespace {

// Calls visit(access, size) for the part of the range in each segment, until that returns false.
template <typename Visit>
bool visit_pieces(const SegmentList& list, Right right, uint64_t offset, uint64_t length,
                  Visit visit) {
  for (const Segment& segment : list.segments) {
    if (length == 0) break;
    if (offset >= segment.length) {
      offset -= segment.length;
      continue;
    }
    const size_t size = std::min<uint64_t>(length, segment.length - offset);
    const Access access{list.qpn, list.pd, right, segment.key, segment.address + offset};
    const bool wrapped = access.address < segment.address;
    if (wrapped || !visit(access, size)) return false;
    length -= size;
    offset = 0;
  }
  return length == 0;
}

template <typename Byte>
bool copy_pieces(const SegmentList& list, Right right, uint64_t offset, std::span<Byte> bytes,
                 bool (Memory::*copy)(const Access&, std::span<Byte>)) {
  return visit_pieces(list, right, offset, bytes.size(), [&](const Access& access, size_t size) {
    return (list.memory.*copy)(access, std::exchange(bytes, bytes.subspan(size)).first(size));
  });
}

}  // namespace

bool SegmentList::gather(uint64_t offset, std::span<uint8_t> into) const {
  return copy_pieces(*this, Right::LocalRead, offset, into, &Memory::read);
}

bool SegmentList::scatter(uint64_t offset, std::span<const uint8_t> from) const {
  return copy_pieces(*this, Right::LocalWrite, offset, from, &Memory::write);
}

bool SegmentList::lacks_pages(Right right, uint64_t offset, uint64_t length) const {
  bool absent = false;
  visit_pieces(*this, right, offset, length, [&](const Access& access, size_t size) {
    absent = memory.lacks_pages(access, size);
    return !absent && memory.allows(access, size);
  });
  return absent;
}

uint64_t total_length(std::span<const Segment> segments) {
  uint64_t total = 0;
  for (const Segment& segment : segments) total += segment.length;
  return total;
}

}  // namespace models::engine
