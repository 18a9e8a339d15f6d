// A firmware command, and how the firmware refuses one.
#pragma once

#include <cstdint>

#include "connectx/field.h"

namespace models::connectx {

enum class CommandStatus : uint8_t {
  Ok = 0x00,
  BadOpcode = 0x02,
  BadParameter = 0x03,
  BadResource = 0x05,
  LimitExceeded = 0x08,
  BadResourceState = 0x09,
  NoResources = 0x0f,
  BadQpState = 0x10,
  TooManyOutstandingCqes = 0x40,
  BadInputLength = 0x50,
  BadOutputLength = 0x51,
};

// Thrown by a command before it has changed anything.
struct Refusal {
  CommandStatus status;
  const char* reason;
};

inline void require(bool condition, const char* reason,
                    CommandStatus status = CommandStatus::BadParameter) {
  if (!condition) throw Refusal{status, reason};
}

// The input and the output are at least as long as the table in firmware.cc says. The output starts
// as zeros.
struct Command {
  static constexpr size_t kHeaderSize = 0x10;
  static constexpr Field kOpcode = bytes_at(0, 2);
  static constexpr Field kModifier = bytes_at(6, 2);
  static constexpr Field kStatus = bytes_at(0, 1);
  static constexpr Field kObject = bytes_at(9, 3);

  // A command that creates a queue or a key has its pages from here on.
  static constexpr size_t kPageList = 0x110;

  uint16_t modifier() const { return get(in, kModifier); }
  uint32_t object() const { return get(in, kObject); }
  void return_object(uint32_t number) const { put(out, kObject, number); }
  ConstBytes page_list() const { return in.subspan(kPageList); }

  ConstBytes in;
  Bytes out;
};

}  // namespace models::connectx
