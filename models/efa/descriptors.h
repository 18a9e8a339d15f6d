// The entries of send queues, receive queues, CQs and EQs.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "engine/path.h"

namespace models::efa {

enum class WorkType : uint8_t { Send, Read, Write };

enum class WorkStatus : uint8_t {
  Ok = 0,
  Flushed = 1,
  InternalError = 2,
  UnsupportedOperation = 3,
  BadAddressHandle = 4,
  BadKey = 5,
  BadLength = 6,
  RemoteBadAddress = 7,
  RemoteBadQp = 9,
  RemoteNotReady = 10,
  RemoteBadLength = 11,
  RemoteBadStatus = 12,
  Unreachable = 15,
};

inline constexpr uint32_t kKeyMask = 0xffffff;
inline constexpr uint16_t kUnknownSender = 0xffff;

struct SendBuffer {
  uint32_t length = 0;
  uint32_t key = 0;
  uint64_t address = 0;
};

struct SendDescriptor {
  static constexpr uint8_t kTypeMask = 0x0f;  // These are in `format`.
  static constexpr uint8_t kImmediate = 0x10;
  static constexpr uint8_t kInline = 0x20;
  static constexpr uint8_t kExtension = 0x40;
  static constexpr uint8_t kValid = 0x80;
  static constexpr uint8_t kWhole = 0x0c;  // These are in `control`.
  static constexpr uint8_t kSignaled = 0x10;

  WorkType type() const { return static_cast<WorkType>(format & kTypeMask); }
  bool has(uint8_t flag) const { return (format & flag) != 0; }

  uint16_t id = 0;
  uint8_t format = kValid;
  uint8_t control = kWhole | kSignaled;
  uint16_t destination_qpn = 0;
  uint16_t length = 0;  // In bytes if inline, and otherwise the number of local buffers.
  uint32_t immediate = 0;
  uint16_t address_handle = 0;
  uint16_t hints = 0;
  uint32_t qkey = 0;
  std::array<uint8_t, 12> reserved{};
  // Or inline data. A Read or Write has the remote buffer, and then the local one.
  std::array<SendBuffer, 2> buffers{};
};
static_assert(sizeof(SendDescriptor) == 64);

// A receive request is one or more of these.
struct ReceiveDescriptor {
  static constexpr uint32_t kFirst = 1U << 30;
  static constexpr uint32_t kLast = 1U << 31;

  uint64_t address = 0;
  uint16_t id = 0;
  uint16_t length = 0;
  uint32_t key_and_flags = 0;
};
static_assert(sizeof(ReceiveDescriptor) == 16);

// A CQ with short entries has only the first half.
struct CompletionEntry {
  static constexpr size_t kPhaseByte = 3;
  static constexpr uint8_t kOfSend = 1 << 1;
  static constexpr uint8_t kOfReceive = 2 << 1;
  static constexpr uint8_t kImmediate = 0x08;
  static constexpr int kTypeShift = 4;

  uint16_t id = 0;
  WorkStatus status = WorkStatus::Ok;
  uint8_t flags = 0;
  uint16_t qpn = 0;
  uint16_t length = 0;
  uint16_t address_handle = 0;
  uint16_t source_qpn = 0;
  uint32_t immediate = 0;
  // After a Write, the upper half of the length. After a Send from an unknown sender, its address.
  engine::Gid extra{};
};
static_assert(sizeof(CompletionEntry) == 32);

struct EventEntry {
  static constexpr size_t kPhaseByte = 0;

  uint64_t phase_and_type = 0;  // Type 0, the only one, is a CQ's event.
  uint64_t cq = 0;
};

}  // namespace models::efa
