// The context of a memory key, as the command that creates a key and a UMR carry it.
#pragma once

#include <array>
#include <cstdint>

#include "connectx/field.h"

namespace models::connectx {

using KeyContext = std::array<uint8_t, 0x40>;

namespace key {

inline constexpr Field kFree{0x01, 1};
inline constexpr Field kModeHigh{0x03, 3};
inline constexpr Field kAllowsUmr{0x10, 1};
inline constexpr Field kRemoteAtomic{0x11, 1};
inline constexpr Field kRemoteWrite{0x12, 1};
inline constexpr Field kRemoteRead{0x13, 1};
inline constexpr Field kLocalWrite{0x14, 1};
inline constexpr Field kLocalRead{0x15, 1};
inline constexpr Field kMode{0x16, 2};
inline constexpr Field kQp{0x20, 24};
inline constexpr Field kVariant{0x38, 8};
inline constexpr Field kCoversEverything{0x60, 1};
inline constexpr Field kRemoteInvalidate{0x67, 1};
inline constexpr Field kPd{0x68, 24};
inline constexpr Field kStart{0x80, 64};
inline constexpr Field kLength{0xc0, 64};
inline constexpr Field kTranslationUnits{0x1a0, 32};
inline constexpr Field kLogPageSize{0x1da, 6};

inline constexpr uint32_t kAnyQp = 0xffffff;
inline constexpr uint64_t kTranslationUnit = 16;

// What a key's translation is a list of.
enum Mode : uint8_t {
  kPhysical = 0,  // Nothing: addresses are the bus's own.
  kPages = 1,
  kIndirect = 2,       // Ranges of other keys. A window is such a key.
  kFixedIndirect = 3,  // The same, each a "page" long. The implicit region of on-demand paging.
  kDeviceMemory = 5,   // Nothing: address 0 is the key's start in the device's memory.
};

inline uint64_t mode_of(const KeyContext& context) {
  return get(context, kModeHigh) << kMode.width | get(context, kMode);
}

// An entry in the translation of an indirect key.
namespace entry {
inline constexpr size_t kSize = 16;
inline constexpr Field kLength = bytes_at(0, 4);
inline constexpr Field kKey = bytes_at(4, 4);
inline constexpr Field kAddress = bytes_at(8, 8);
}  // namespace entry

// A key is an index into the device's table, and a variant that software chooses.
constexpr uint32_t index_of(uint32_t key) { return key >> 8; }
constexpr uint8_t variant_of(uint32_t key) { return key; }

}  // namespace key
}  // namespace models::connectx
