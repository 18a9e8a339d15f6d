// The format of a completion queue entry (CQE).
#pragma once

#include <array>
#include <cstdint>

#include "connectx/field.h"
#include "engine/work.h"

namespace models::connectx {

// What a CQE of a tag-matching SRQ reports.
enum class TagEvent : uint8_t {
  Matched = 0x1,
  Filled = 0x2,
  Unexpected = 0x3,
  NoTag = 0x4,
  Appended = 0x5,
  Removed = 0x6,
  Synchronized = 0x7,
  MatchedAndFilled = 0xa,
  LeftToSoftware = 0xb,  // A rendezvous that matched, but whose data the device does not fetch.
  Cancelled = 0xc,
};

// A CQ has entries of 64 or 128 bytes. A short entry is the second half of a long one.
class Cqe {
 public:
  static constexpr size_t kShortSize = 64;
  static constexpr size_t kLongSize = 128;

  // What the driver finds its own object by.
  struct Owner {
    uint32_t user_index;
    uint32_t srq = 0;
  };

  // The id of a send. That of a receive is its position in its queue.
  static uint64_t send_id(uint16_t position, uint8_t opcode);

  Cqe(const engine::SendCompletion& completion, uint32_t qpn, const Owner& owner);
  Cqe(const engine::ReceiveCompletion& completion, const Owner& owner);
  // The last entry in the old buffer of a resized CQ.
  static Cqe resize_marker();

  static Cqe list_operation(uint32_t qpn, const Owner& owner, TagEvent event, bool succeeded,
                            uint16_t unexpected);
  void set_tag_event(TagEvent event, uint16_t index = 0);
  void set_tag_header(ConstBytes header) { put_bytes(fields(), 0, header); }

  // Whether the entry wakes a CQ that is armed for solicited completions.
  bool solicits() const { return solicits_; }

  // For the fields of other kinds of entries. They count from the start of a short entry.
  void set(Field field, uint64_t value) { put(fields(), field, value); }

  // Adds what is known only when the entry is written, and returns its last `size` bytes.
  ConstBytes finish(size_t size, uint64_t ticks, bool odd_lap);

 private:
  Cqe() = default;

  Bytes fields() { return std::span(bytes_).last(kShortSize); }
  void identify(uint32_t qpn, uint16_t position, const Owner& owner);
  void fail(uint8_t kind, engine::Status status);
  void carry(ConstBytes data);

  std::array<uint8_t, kLongSize> bytes_{};
  bool failed_ = false;
  bool solicits_ = false;
};

}  // namespace models::connectx
