#include "connectx/nic/capabilities.h"

#include "connectx/capabilities.h"
#include "connectx/device_limits.h"

namespace models::connectx::nic {
namespace {

constexpr Capability kGeneral[] = {
    flag(0x181),      // The port has counters, so the driver asks no management agent for them.
    flag(0x184),      // An RQ's counters can be changed.
    flag(0x1a2),      // The driver asks the firmware about the port, and no management agent.
    flag(0x1a6),      // Flow tables.
    {{0x1b6, 2}, 1},  // The port type is Ethernet,
    {{0x1b8, 8}, 1},  // and each port is a function of its own.
    flag(0x21b),      // Quality of service.
    flag(0x21c),      // Ethernet offloads.
    flag(0x21d),      // RoCE.
    flag(0x262),      // Short frames are padded.
    {{0x323, 5}, limits::kLogNicObjects},               // Transport domains.
    {{0x350, 16}, (1U << limits::kLogNicObjects) - 1},  // Flow counters.
    {{0x363, 5}, limits::kLogNicObjects},               // RQs.
    {{0x36b, 5}, limits::kLogNicObjects},               // SQs.
    {{0x373, 5}, limits::kLogNicObjects},               // TIRs.
    {{0x37b, 5}, limits::kLogNicObjects},               // TISes.
    {{0x38b, 5}, limits::kLogNicObjects},               // RQTs.
    {{0x393, 5}, limits::kLogRqtSize},
    {{0x3db, 5}, limits::kLogWorkQueueSize},
    {{0x3eb, 5}, 9},  // The exponents of the lists of VLANs,
    {{0x3f3, 5}, 9},  // of multicast addresses
    {{0x3fb, 5}, 7},  // and of unicast addresses.
    {{0x5f0, 8}, 0},  // Cards match no tags on Ethernet.
};

constexpr Capability kOffloads[] = {
    flag(0x00),  // Checksums.
    flag(0x01),  // VLAN stripping.
    flag(0x07),  // VLAN insertion.
    flag(0x08),  // A TIR's loopback can be changed.
    {{0x0b, 5}, limits::kLogLargeSend},
    {{0x12, 2}, 2},  // A WQE need not hold the frame's headers.
    {{0x14, 4}, limits::kLogRqtSize},
    flag(0x19),  // An RQ can keep the frame check sequence.
    flag(0x23),  // A CQE's sum covers all that follows the Ethernet header.
};

constexpr Capability kRoce[] = {
    flag(0x04),            // The driver chooses the UDP source port.
    {{0x8c, 4}, 7},        // GRH, IPv4 and IPv6.
    {{0x98, 8}, 5},        // Versions 1 and 2.
    {{0xb0, 16}, 4791},    // The destination port,
    {{0xc0, 16}, 0xffff},  // and the highest
    {{0xd0, 16}, 0xc000},  // and lowest source port.
    {{0xf0, 16}, limits::kRoceAddresses},
};

constexpr Capability kPacing[] = {
    flag(0x00),
    {{0x40, 32}, 100'000'000},  // The highest rate in kbit/s,
    {{0x60, 32}, 1},            // and the lowest.
    {{0x90, 16}, limits::kRates},
};

constexpr Capability kFlowTables[] = {
    flag(0),  // An entry can lead to a TIR and to a table.
    flag(2),  // A sniffer can share a TIR with other flows.
};

constexpr Capability kEachPipeline[] = {
    flag(0x00),
    flag(0x02),        // Counters.
    {{0x03, 4}, 0xf},  // Entries, the first table and what follows a miss can all be changed.
    {{0x22, 6}, limits::kLogFlowTableSize},
    {{0x38, 8}, 0xff},  // The highest level.
    {{0x78, 8}, limits::kLogNicObjects},
    {{0x98, 8}, limits::kLogFlowDestinations},
    {{0xb8, 8}, limits::kLogFlowTableSize},
    {{0x100, 8}, 0xff},    // Matching on the Ethernet header, the IP version and the TTL,
    {{0x10c, 11}, 0x7ff},  // and on the rest of IP, TCP and UDP.
};
constexpr size_t kPipelines[] = {0x40, 0xc0, 0x100, 0x180};  // Receiving, sending, and sniffers.

void describe(std::span<const Capability> group, Bytes into) {
  for (const auto& [field, value] : group) put(into, field, value);
}

}  // namespace

void query_nic_capabilities(const Command& command) {
  const Bytes out = command.out.subspan(Command::kHeaderSize);
  switch (command.modifier() >> 1) {
    case 0:
      query_capabilities(command);
      return describe(kGeneral, out);
    case 1:
      return describe(kOffloads, out);
    case 4:
      return describe(kRoce, out);
    case 7:
      for (const size_t offset : kPipelines) describe(kEachPipeline, out.subspan(offset));
      return describe(kFlowTables, out);
    case 12:
      return describe(kPacing, out);
    default:
      return query_capabilities(command);
  }
}

}  // namespace models::connectx::nic
