// The messages of vfio-user, version 0.0. Numbers are in the host's byte order.
#pragma once

#include <cstddef>
#include <cstdint>

namespace models::vfio_user {

enum class Request : uint16_t {
  Version = 1,
  DmaMap = 2,
  DmaUnmap = 3,
  DeviceInfo = 4,
  RegionInfo = 5,
  InterruptInfo = 7,
  SetInterrupts = 8,
  RegionRead = 9,
  RegionWrite = 10,
  Reset = 13,
};

struct Header {
  static constexpr uint32_t kTypeMask = 0x0f;
  static constexpr uint32_t kReply = 0x01;
  static constexpr uint32_t kNoReply = 0x10;
  static constexpr uint32_t kError = 0x20;

  uint16_t id;
  Request request;
  uint32_t size;  // With this header.
  uint32_t flags;
  uint32_t error;
};

// The limits that the server announces.
inline constexpr size_t kMaxDescriptors = 16;
inline constexpr size_t kMaxTransfer = 4096;

// Followed by the sender's capabilities, as JSON with a terminating zero.
struct Version {
  uint16_t major;
  uint16_t minor;
};

// Comes with a descriptor if the memory can be shared.
struct DmaMap {
  static constexpr uint32_t kWritable = 2;

  uint32_t length;
  uint32_t flags;
  uint64_t file_offset;
  uint64_t address;
  uint64_t size;
};

struct DmaUnmap {
  static constexpr uint32_t kAll = 2;

  uint32_t length;
  uint32_t flags;
  uint64_t address;
  uint64_t size;
};

struct DeviceInfo {
  static constexpr uint32_t kResettablePci = 3;

  uint32_t length;
  uint32_t flags;
  uint32_t regions;
  uint32_t interrupt_kinds;
};

inline constexpr uint32_t kBarRegion = 0;
inline constexpr uint32_t kSecondBarRegion = 2;
inline constexpr uint32_t kConfigRegion = 7;
inline constexpr uint32_t kRegions = 9;

struct RegionInfo {
  static constexpr uint32_t kReadableAndWritable = 3;

  uint32_t length;
  uint32_t flags;
  uint32_t region;
  uint32_t capabilities_offset;
  uint64_t size;
  uint64_t file_offset;
};

// Followed by the bytes, in a write and in the reply to a read.
struct RegionAccess {
  uint64_t offset;
  uint32_t region;
  uint32_t count;
};

inline constexpr uint32_t kMsix = 2;
inline constexpr uint32_t kInterruptKinds = 5;

struct InterruptInfo {
  static constexpr uint32_t kByEventfd = 1;

  uint32_t length;
  uint32_t flags;
  uint32_t kind;
  uint32_t count;
};

// Comes with an eventfd for each vector, or with none to disconnect the vectors.
struct SetInterrupts {
  static constexpr uint32_t kNoData = 0x01;
  static constexpr uint32_t kEventfds = 0x04;
  static constexpr uint32_t kTrigger = 0x20;

  uint32_t length;
  uint32_t flags;
  uint32_t kind;
  uint32_t first;
  uint32_t count;
};

}  // namespace models::vfio_user
