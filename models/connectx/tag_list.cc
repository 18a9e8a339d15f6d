#include "connectx/tag_list.h"

#include "connectx/wqe.h"

namespace models::connectx {
namespace {

constexpr Field kOperation{0, 4};
constexpr Field kSignaled{8, 1};
constexpr Field kHasCount{9, 1};
constexpr Field kIndex = bytes_at(0x02, 2);
constexpr Field kCount = bytes_at(0x06, 2);
constexpr Field kTag = bytes_at(0x10, 8);
constexpr Field kMask = bytes_at(0x18, 8);
constexpr size_t kBuffer = 0x20;

enum Operation : uint8_t { kSynchronize = 0, kAppend = 1, kRemove = 2 };

}  // namespace

std::optional<TagList::Outcome> TagList::execute(ConstBytes segments) {
  if (segments.size() < kBuffer) return std::nullopt;
  Outcome outcome{TagEvent::Synchronized, true, is_set(segments, kSignaled), unexpected_};
  switch (get(segments, kOperation)) {
    case kSynchronize:
      break;
    case kAppend:
      if (!append(segments)) return std::nullopt;
      outcome.event = TagEvent::Appended;
      break;
    case kRemove:
      outcome.succeeded = remove(get(segments, kIndex));
      outcome.event = TagEvent::Removed;
      break;
    default:
      return std::nullopt;
  }
  if (is_set(segments, kHasCount)) seen_ = get(segments, kCount);
  if (seen_ == unexpected_) {
    for (Entry& entry : entries_) entry.active = true;
  }
  return outcome;
}

// An entry gets the index that the one before it named, and names the index of the next.
bool TagList::append(ConstBytes segments) {
  const uint16_t next = get(segments, kIndex);
  if (segments.size() < kBuffer + kSegmentSize || next >= in_use_.size() || in_use_[next_index_]) {
    return false;
  }
  const auto buffer = decode_scatter_list(segments.subspan(kBuffer, kSegmentSize));
  entries_.push_back({next_index_, get(segments, kTag), get(segments, kMask),
                      buffer.empty() ? engine::Segment{} : buffer.front()});
  in_use_[next_index_] = true;
  next_index_ = next;
  return true;
}

bool TagList::remove(uint16_t index) {
  const bool found = entries_.remove_if([&](const Entry& entry) { return entry.index == index; });
  if (found) release(index);
  return found;
}

std::optional<TagList::Entry> TagList::match(uint64_t tag) {
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.active && (tag & entry.mask) == entry.tag;
  });
  if (found == entries_.end()) return std::nullopt;
  const Entry entry = *found;
  entries_.erase(found);
  return entry;
}

}  // namespace models::connectx
