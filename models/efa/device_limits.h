// The sizes that the device advertises and enforces, and where things lie in its BARs.
#pragma once

#include <cstdint>

namespace models::efa::limits {

// Those of a card of type 0xefa1, as UCX records them in contrib/ibmock/config.c.
inline constexpr uint16_t kDeviceId = 0xefa1;
inline constexpr uint32_t kQps = 256;
inline constexpr uint32_t kCqs = 512;
inline constexpr uint32_t kPds = 256;
inline constexpr uint32_t kAddressHandles = 1024;
inline constexpr uint32_t kRegions = 1U << 18;
inline constexpr uint32_t kPages = 24U << 20;  // For all regions together.
inline constexpr uint64_t kPageSizes = 0xfffff000;
inline constexpr uint32_t kSendDepth = 4096;
inline constexpr uint32_t kReceiveDescriptors = 32768;
inline constexpr uint32_t kCqDepth = 32768;
inline constexpr uint16_t kSendSges = 2;
inline constexpr uint16_t kReceiveSges = 3;
inline constexpr uint32_t kInlineBytes = 32;
inline constexpr uint32_t kMtu = 8928;
inline constexpr uint32_t kRdmaBytes = 1U << 30;

// No card's are known.
inline constexpr uint16_t kLeastSendDepth = 32;
inline constexpr uint16_t kSendsPerDoorbell = 16;
inline constexpr uint32_t kEqs = 8;
inline constexpr uint32_t kEqDepth = 1024;
inline constexpr uint16_t kVectors = 1 + kEqs;

// BAR 0 starts with registers. Its other pages are the doorbell pages (UARs), one for each context.
inline constexpr uint32_t kPageSize = 4096;
inline constexpr uint32_t kRegisterBarSize = 2U << 20;
inline constexpr uint32_t kFirstUar = 4;
inline constexpr uint32_t kUarsEnd = kRegisterBarSize / kPageSize;

// A doorbell page has a word for each send queue, each receive queue and each CQ.
inline constexpr uint32_t kFirstSendDoorbell = 0;
inline constexpr uint32_t kFirstReceiveDoorbell = kFirstSendDoorbell + kQps;
inline constexpr uint32_t kFirstCqDoorbell = kFirstReceiveDoorbell + kQps;
static_assert((kFirstCqDoorbell + kCqs) * sizeof(uint32_t) == kPageSize);

// BAR 2 holds the send queues, which the provider writes directly.
inline constexpr uint32_t kSendQueueBytes = kSendDepth * 64;
inline constexpr uint32_t kMemoryBarSize = kQps * kSendQueueBytes;

}  // namespace models::efa::limits
