// The sizes that the device advertises and enforces. Most are powers of two, given as exponents.
#pragma once

#include <cstdint>

namespace models::connectx::limits {

inline constexpr uint8_t kPorts = 2;
inline constexpr uint16_t kVectors = 16;
inline constexpr uint32_t kLogPageSize = 12;

// The BAR starts with registers, and ends with a window onto the device's memory. The pages between
// them are the doorbell pages (UARs).
inline constexpr uint32_t kLogBarSize = 25;
inline constexpr uint32_t kBarSize = 1U << kLogBarSize;
inline constexpr uint32_t kDeviceMemoryWindow = 1U << 20;
inline constexpr uint32_t kDeviceMemoryStart = kBarSize - kDeviceMemoryWindow;
inline constexpr uint32_t kFirstUar = 16;
inline constexpr uint32_t kUarsEnd = kDeviceMemoryStart >> kLogPageSize;

inline constexpr uint32_t kLogEqs = 6;
inline constexpr uint32_t kLogCqs = 24;
inline constexpr uint32_t kLogQps = 17;
inline constexpr uint32_t kLogSrqs = 23;
inline constexpr uint32_t kLogKeys = 24;
inline constexpr uint32_t kLogPds = 23;
inline constexpr uint32_t kLogXrcDomains = 23;
inline constexpr uint32_t kLogMulticastGroups = 14;
inline constexpr uint32_t kQpsInMulticastGroup = 240;

inline constexpr uint32_t kLogEqSize = 22;
inline constexpr uint32_t kLogCqSize = 22;
inline constexpr uint32_t kLogWorkQueueSize = 15;
inline constexpr uint32_t kSendWqeSize = 1024;
inline constexpr uint32_t kLogReceiveWqeSize = 9;
inline constexpr uint32_t kLogMessageSize = 30;
inline constexpr uint32_t kLogReadsAndAtomics = 4;
inline constexpr uint32_t kLogIndirectEntries = 16;
inline constexpr uint32_t kIndirections = 4;
inline constexpr uint32_t kLogTagListSize = 7;

inline constexpr uint32_t kDeviceMemorySize = 128 << 10;
inline constexpr uint32_t kLogDeviceMemoryUnit = 6;
inline constexpr uint32_t kLogDeviceMemoryAlignment = 6;  // In units.

// With an Ethernet port. A doorbell names an SQ as it does a QP, so their numbers differ.
inline constexpr uint32_t kLogNicObjects = 16;  // Of each kind.
inline constexpr uint32_t kFirstSq = 0x400000;
inline constexpr uint32_t kFirstRq = 0xc00000;
inline constexpr uint32_t kLogRqtSize = 11;
inline constexpr uint32_t kLogFlowTableSize = 22;
inline constexpr uint32_t kLogFlowDestinations = 7;
inline constexpr uint32_t kLogLargeSend = 18;
inline constexpr uint32_t kRates = 128;
inline constexpr uint32_t kRoceAddresses = 256;

// For all keys together. This bounds the memory that a guest can make the model allocate.
inline constexpr uint64_t kTranslationBytes = 256 << 20;

}  // namespace models::connectx::limits
