// The commands of the admin queue and their answers, and how the firmware refuses one.
#pragma once

#include <array>
#include <cstdint>

#include "efa/bytes.h"
#include "engine/object_table.h"
#include "engine/path.h"

namespace models::efa {

enum class Opcode : uint8_t {
  CreateQp = 1,
  ModifyQp,
  QueryQp,
  DestroyQp,
  CreateAh,
  DestroyAh,
  RegisterRegion,
  DeregisterRegion,
  CreateCq,
  DestroyCq,
  GetFeature,
  SetFeature,
  GetStatistics,
  AllocatePd,
  FreePd,
  AllocateUar,
  FreeUar,
  CreateEq,
  DestroyEq,
};

enum class AdminStatus : uint8_t {
  Ok = 0,
  NoResources = 1,
  BadOpcode = 2,
  Unsupported = 3,
  IllegalParameter = 5,
  Busy = 7,
};

// Thrown by a command before it has changed anything.
struct Refusal {
  AdminStatus status;
  const char* reason;
};

inline void require(bool condition, const char* reason,
                    AdminStatus status = AdminStatus::IllegalParameter) {
  if (!condition) throw Refusal{status, reason};
}

[[noreturn]] inline void refuse_object(engine::TableError error, const char* reason) {
  using enum engine::TableError;
  throw Refusal{error == Full    ? AdminStatus::NoResources
                : error == InUse ? AdminStatus::Busy
                                 : AdminStatus::IllegalParameter,
                reason};
}

template <typename Object>
using ObjectTable = engine::ObjectTable<Object, refuse_object>;
using engine::Handle;

struct CommandHeader {
  static constexpr uint8_t kHasBuffer = 0x02;
  static constexpr uint8_t kBufferIsIndirect = 0x04;

  uint16_t id = 0;
  Opcode opcode{};
  uint8_t flags = 0;
};

// Each struct below that starts with a header overlays this.
struct Command {
  CommandHeader header;
  std::array<uint8_t, 60> rest{};
};

// Each struct below whose name starts with a participle overlays this.
using Answer = std::array<uint8_t, 56>;

struct AdminCompletion {
  static constexpr size_t kPhaseByte = 3;

  uint16_t id = 0;
  AdminStatus status = AdminStatus::Ok;
  uint8_t flags = 0;
  uint16_t extended_status = 0;
  uint16_t commands_taken = 0;
  Answer answer{};
};

struct ControlBuffer {
  uint32_t length = 0;
  SplitAddress address;
};

// A command that only names an object. The numbers of QPs and regions have 32 bits, the rest 16.
template <typename Number>
struct ObjectCommand {
  CommandHeader header;
  Number number = 0;
};

struct CreateQp {
  static constexpr uint8_t kUd = 1;
  static constexpr uint8_t kSrd = 2;

  CommandHeader header{.opcode = Opcode::CreateQp};
  uint16_t pd = 0;
  uint8_t type = kUd;
  uint8_t flags = 0;
  uint64_t send_ring = 0;
  uint64_t receive_ring = 0;
  uint32_t send_cq = 0;
  uint32_t receive_cq = 0;
  std::array<uint32_t, 2> ring_keys{};
  uint32_t send_ring_bytes = 0;
  uint32_t send_depth = 0;
  uint32_t receive_ring_bytes = 0;
  uint32_t receive_depth = 0;
  uint16_t uar = 0;
};

struct CreatedQp {
  uint32_t handle = 0;
  uint16_t number = 0;
  uint16_t reserved = 0;
  std::array<uint16_t, 2> sub_cqs{};
  uint32_t send_doorbell = 0;     // In BAR 0.
  uint32_t receive_doorbell = 0;  // The same.
  uint32_t send_queue = 0;        // In BAR 2.
};

struct ModifyQp {
  static constexpr uint32_t kState = 0x01;
  static constexpr uint32_t kQkey = 0x04;
  static constexpr uint32_t kSendPsn = 0x08;
  static constexpr uint32_t kRnrRetry = 0x20;
  static constexpr uint32_t kKnown = 0x3f;

  CommandHeader header{.opcode = Opcode::ModifyQp};
  uint32_t mask = 0;
  uint32_t handle = 0;
  uint32_t state = 0;  // Numbered as engine::State is.
  uint32_t assumed_state = 0;
  uint32_t qkey = 0;
  uint32_t send_psn = 0;
  uint8_t notify_when_drained = 0;
  uint8_t rnr_retry = 0;
};

struct QueriedQp {
  uint32_t state = 0;
  uint32_t qkey = 0;
  uint32_t send_psn = 0;
  uint8_t draining = 0;
  uint8_t rnr_retry = 0;
};

struct CreateAh {
  CommandHeader header{.opcode = Opcode::CreateAh};
  engine::Gid destination{};
  uint16_t pd = 0;
};

struct DestroyAh {
  CommandHeader header{.opcode = Opcode::DestroyAh};
  uint16_t number = 0;
  uint16_t pd = 0;
};

struct RegisterRegion {
  static constexpr uint8_t kLocalWrite = 1;
  static constexpr uint8_t kRemoteWrite = 2;
  static constexpr uint8_t kRemoteRead = 4;

  CommandHeader header{.opcode = Opcode::RegisterRegion};
  uint16_t pd = 0;
  uint16_t reserved = 0;
  std::array<uint64_t, 4> pages{};  // Or a ControlBuffer, if the header says so.
  uint64_t length = 0;
  uint8_t log_page_size = 0;
  uint8_t rights = 0;
  std::array<uint8_t, 6> unused{};  // Linux leaves the count of pages at 0.
  uint64_t iova = 0;
};

struct RegisteredRegion {
  uint32_t lkey = 0;
  uint32_t rkey = 0;
};

struct CreateCq {
  static constexpr uint8_t kInterrupts = 0x20;  // In `mode`.
  static constexpr uint8_t kWordsMask = 0x1f;   // In `format`.
  static constexpr uint8_t kWithSource = 0x20;  // The same.

  CommandHeader header{.opcode = Opcode::CreateCq};
  uint8_t mode = 0;
  uint8_t format = 0;
  uint16_t depth = 0;
  uint16_t eq = 0;
  uint16_t reserved = 0;
  SplitAddress ring;
  uint32_t ring_key = 0;
  uint16_t sub_cqs = 1;
  uint16_t uar = 0;
};

struct CreatedCq {
  uint16_t number = 0;
  uint16_t depth = 0;
  uint32_t doorbell = 0;  // In BAR 0.
  uint32_t has_doorbell = 1;
};

struct CreateEq {
  CommandHeader header{.opcode = Opcode::CreateEq};
  uint16_t depth = 0;
  uint8_t vector = 0;
  uint8_t entry_words = 0;
  SplitAddress ring;
};

enum class Feature : uint8_t { Device = 1, Notices, Network, Queues, Hints, Host, EventQueues };

struct FeatureCommand {
  CommandHeader header{.opcode = Opcode::GetFeature};
  ControlBuffer buffer;
  uint8_t reserved = 0;
  Feature feature{};
};

struct GetStatistics {
  CommandHeader header{.opcode = Opcode::GetStatistics};
  ControlBuffer buffer;
  uint8_t group = 0;
  uint8_t scope = 0;
};

}  // namespace models::efa
