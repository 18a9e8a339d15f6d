#include "connectx/capabilities.h"

#include "connectx/device_limits.h"
#include "connectx/timer.h"

namespace models::connectx {
namespace {

// What is not listed is 0. So the port type is InfiniBand, the driver asks the port's management
// agent about it, and there are no flow tables. nic/capabilities.cc changes that for Ethernet.
constexpr Capability kGeneral[] = {
    {{0x080, 8}, limits::kLogWorkQueueSize},  // Of an SRQ.
    {{0x088, 8}, limits::kLogWorkQueueSize},  // Of a QP.
    {{0x09b, 5}, limits::kLogQps},
    {{0x0ab, 5}, limits::kLogSrqs},
    {{0x0c8, 8}, limits::kLogCqSize},
    {{0x0db, 5}, limits::kLogCqs},
    {{0x0e0, 8}, limits::kLogEqSize},
    {{0x0ea, 6}, limits::kLogKeys},
    flag(0x0f8),  // A key that discards writes and reads as zeros.
    {{0x0fc, 4}, limits::kLogEqs},
    {{0x100, 8}, limits::kIndirections},
    flag(0x108),       // Indirect keys with entries of a fixed size.
    {{0x109, 7}, 64},  // The exponent of the largest region.
    flag(0x118),       // A UMR's offset into the translation has 48 bits.
    flag(0x119),       // A key that stands for absent pages.
    {{0x11a, 6}, limits::kLogIndirectEntries},
    {{0x14a, 6}, limits::kLogReadsAndAtomics},  // As requester.
    {{0x15a, 6}, limits::kLogReadsAndAtomics},  // As responder.
    flag(0x1a8),                                // Device memory.
    {{0x1ab, 5}, 16},                           // The local ACK delay.
    {{0x1b8, 8}, limits::kPorts},
    {{0x1c3, 5}, limits::kLogMessageSize},
    {{0x1e0, 16}, 0xffff},                   // Every static rate is accepted.
    {{0x1fc, 4}, 1},                         // CQEs carry the user's index.
    flag(0x215),                             // Scatter to the CQE.
    flag(0x21e),                             // Atomics.
    flag(0x220),                             // A CQ can ignore overruns.
    flag(0x221),                             // CQ resizing.
    flag(0x222),                             // CQ moderation.
    flag(0x227),                             // On-demand paging.
    flag(0x228),                             // A QP can block its own multicast.
    flag(0x22e),                             // Automatic path migration.
    flag(0x231),                             // Indirect keys, and so memory windows.
    flag(0x236),                             // The Q_Key violation counter.
    flag(0x237),                             // The P_Key violation counter.
    flag(0x238),                             // A UD QP can send as QP1.
    flag(0x23c),                             // XRC.
    flag(0x23d),                             // UD.
    flag(0x23e),                             // UC.
    flag(0x23f),                             // RC.
    {{0x24a, 6}, limits::kLogBarSize - 20},  // The doorbell area, in MiB.
    {{0x258, 8}, limits::kLogPageSize},
    {{0x26b, 5}, 9},  // The exponent of the distance between send doorbells.
    {{0x290, 16}, limits::kSendWqeSize},
    {{0x2b0, 16}, 1U << limits::kLogReceiveWqeSize},
    {{0x2e7, 25}, limits::kQpsInMulticastGroup},
    {{0x318, 8}, limits::kLogMulticastGroups},
    {{0x32b, 5}, limits::kLogPds},
    {{0x33b, 5}, limits::kLogXrcDomains},
    {{0x383, 5}, limits::kLogSrqs},
    {{0x4c0, 32}, Timer::kKilohertz / 1000},
    {{0x4e0, 32}, Timer::kKilohertz},
    flag(0x5f0),  // Tag matching,
    flag(0x5f1),  // with rendezvous on RC.
    {{0x5f3, 5}, limits::kLogTagListSize},
};

// From the highest bit: Send, receive, Write, Read, atomic, and receive from an SRQ.
constexpr Capability kPaging[] = {
    {{0x80, 6}, 0b111111},  // RC.
    {{0xc0, 6}, 0b100000},  // UD.
    {{0xe0, 6}, 0b101111},  // XRC.
};

constexpr Capability kDeviceMemory[] = {
    flag(0x00),
    {{0x2b, 5}, limits::kLogDeviceMemoryUnit},
    {{0x38, 8}, limits::kLogDeviceMemoryAlignment},
    {{0x40, 64}, limits::kDeviceMemoryStart},
    {{0x80, 32}, limits::kDeviceMemoryWindow},
    {{0xa0, 32}, limits::kDeviceMemorySize},
};

constexpr Capability kAtomics[] = {
    {{0x40, 2}, 1},   // The original value is returned in the host's byte order,
    flag(0x46),       // and that mode exists.
    {{0x90, 16}, 3},  // Compare-and-swap and fetch-and-add,
    {{0xb0, 16}, 8},  // of 8 bytes.
};

// The modifier's lowest bit chooses between the current and the largest values, which are the same.
std::span<const Capability> group_of(const Command& command) {
  switch (command.modifier() >> 1) {
    case 0:
      return kGeneral;
    case 2:
      return kPaging;
    case 3:
      return kAtomics;
    case 15:
      return kDeviceMemory;
    default:
      throw Refusal{CommandStatus::BadParameter, "no such group of capabilities"};
  }
}

}  // namespace

void query_capabilities(const Command& command) {
  for (const auto& [field, value] : group_of(command)) {
    put(command.out.subspan(Command::kHeaderSize), field, value);
  }
}

// The driver may ask for less than the device has. The device keeps its sizes, and the driver reads
// them back.
void set_capabilities(const Command& command) {
  for (const auto& [field, value] : group_of(command)) {
    require(get(command.in.subspan(Command::kHeaderSize), field) <= value,
            "a capability is set above its limit");
  }
}

}  // namespace models::connectx
