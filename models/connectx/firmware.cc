#include "connectx/firmware.h"

#include <string_view>

#include "connectx/capabilities.h"
#include "connectx/nic/commands.h"

namespace models::connectx {
namespace {

using engine::State;

// The lengths that inputs and outputs need at least.
constexpr size_t kHeader = Command::kHeaderSize;
constexpr size_t kContext = Command::kPageList;

// For the steps of starting and stopping. The model needs no time for them, and no host pages.
void accept(Adapter& /*adapter*/, const Command& /*command*/) {}

// Older drivers hand over pages even when the firmware has asked for none.
void manage_pages(Adapter& /*adapter*/, const Command& command) {
  constexpr Field kPageCount = bytes_at(0x0c, 4);
  require(!is_set(command.in, kPageCount), "the firmware neither wants nor holds pages");
}

// The driver and the firmware agree on a revision of the commands. The model has only revision 1.
constexpr uint32_t kInterfaceRevision = 1;

void query_interface(Adapter& /*adapter*/, const Command& command) {
  constexpr Field kSupportedRevisions = bytes_at(0x6c, 4);
  put(command.out, kSupportedRevisions, 1U << kInterfaceRevision);
}

void set_interface(Adapter& /*adapter*/, const Command& command) {
  require(command.object() == kInterfaceRevision, "no such revision of the commands");
}

void query_board(Adapter& /*adapter*/, const Command& command) {
  constexpr Field kVendor = bytes_at(0x29, 3);
  constexpr size_t kBoardId = 0x100;
  put(command.out, kVendor, kIeeeVendorId);
  std::ranges::copy(std::string_view("MODEL"), command.out.begin() + kBoardId);
}

void query_special_keys(Adapter& /*adapter*/, const Command& command) {
  put(command.out, bytes_at(0x08, 4), MemoryKeys::kNullKey);
  put(command.out, bytes_at(0x10, 4), MemoryKeys::kAbsentKey);
}

template <ObjectTable<Handle> Adapter::*table>
void allocate(Adapter& adapter, const Command& command) {
  command.return_object((adapter.*table).add());
}

template <ObjectTable<Handle> Adapter::*table>
void release(Adapter& adapter, const Command& command) {
  (adapter.*table).remove(command.object());
}

// Hands the command to a method of one of the adapter's parts.
template <auto part, auto method>
void call(Adapter& adapter, const Command& command) {
  (adapter.*part.*method)(command);
}

template <State from, State to>
void modify_qp(Adapter& adapter, const Command& command) {
  adapter.qps.named_by(command).modify(command, {from, to});
}

template <auto method>
void call_ports(Adapter& adapter, const Command& command) {
  require(adapter.ports.has_value(), "the port is not InfiniBand", CommandStatus::BadOpcode);
  (*adapter.ports.*method)(command);
}

using A = Adapter;
using C = const Command&;
using Srqs = SharedReceiveQueues;

constexpr CommandEntry kCommands[] = {
    {0x100, "QUERY_HCA_CAP", kHeader, kCapabilitiesSize, [](A&, C c) { query_capabilities(c); }},
    {0x101, "QUERY_ADAPTER", kHeader, kContext, query_board},
    {0x102, "INIT_HCA", kHeader, kHeader, accept},
    {0x103, "TEARDOWN_HCA", kHeader, kHeader, accept},
    {0x104, "ENABLE_HCA", kHeader, kHeader, accept},
    {0x105, "DISABLE_HCA", kHeader, kHeader, accept},
    {0x107, "QUERY_PAGES", kHeader, kHeader, accept},
    {0x108, "MANAGE_PAGES", kHeader, kHeader, manage_pages},
    {0x109, "SET_HCA_CAP", kCapabilitiesSize, kHeader, [](A&, C c) { set_capabilities(c); }},
    {0x10a, "QUERY_ISSI", kHeader, 0x70, query_interface},
    {0x10b, "SET_ISSI", kHeader, kHeader, set_interface},
    {0x80d, "NOP", kHeader, kHeader, accept},

    {0x800, "ALLOC_PD", kHeader, kHeader, allocate<&A::pds>},
    {0x801, "DEALLOC_PD", kHeader, kHeader, release<&A::pds>},
    {0x802, "ALLOC_UAR", kHeader, kHeader, allocate<&A::uars>},
    {0x803, "DEALLOC_UAR", kHeader, kHeader, release<&A::uars>},
    {0x80e, "ALLOC_XRCD", kHeader, kHeader, allocate<&A::xrc_domains>},
    {0x80f, "DEALLOC_XRCD", kHeader, kHeader, release<&A::xrc_domains>},

    {0x50d, "MAD_IFC", kContext, kContext, call_ports<&Ports::process_mad>},
    {0x805, "ACCESS_REG", kHeader, kHeader, call_ports<&Ports::access_register>},

    {0x200, "CREATE_MKEY", kContext, kHeader, [](A& a, C c) { a.keys.create(c, a.pds); }},
    {0x201, "QUERY_MKEY", kHeader, kContext, call<&A::keys, &MemoryKeys::query>},
    {0x202, "DESTROY_MKEY", kHeader, kHeader, call<&A::keys, &MemoryKeys::destroy>},
    {0x203, "QUERY_SPECIAL_CONTEXTS", kHeader, 0x14, query_special_keys},
    {0x204, "PAGE_FAULT_RESUME", kHeader, kHeader, call<&A::qps, &QueuePairs::resume>},
    {0x205, "ALLOC_MEMIC", 0x20, kHeader, call<&A::device_memory, &DeviceMemory::allocate>},
    {0x206, "DEALLOC_MEMIC", 0x20, kHeader, call<&A::device_memory, &DeviceMemory::release>},

    {0x301, "CREATE_EQ", kContext, kHeader, call<&A::events, &EventQueues::create>},
    {0x302, "DESTROY_EQ", kHeader, kHeader, call<&A::events, &EventQueues::destroy>},

    {0x400, "CREATE_CQ", kContext, kHeader, call<&A::cqs, &CompletionQueues::create>},
    {0x401, "DESTROY_CQ", kHeader, kHeader, call<&A::cqs, &CompletionQueues::destroy>},
    {0x403, "MODIFY_CQ", kContext, kHeader, call<&A::cqs, &CompletionQueues::modify>},

    {0x500, "CREATE_QP", kContext, kHeader, call<&A::qps, &QueuePairs::create>},
    {0x501, "DESTROY_QP", kHeader, kHeader, call<&A::qps, &QueuePairs::destroy>},
    {0x502, "RST2INIT_QP", kContext, kHeader, modify_qp<State::Reset, State::Init>},
    {0x50e, "INIT2INIT_QP", kContext, kHeader, modify_qp<State::Init, State::Init>},
    {0x503, "INIT2RTR_QP", kContext, kHeader, modify_qp<State::Init, State::Rtr>},
    {0x504, "RTR2RTS_QP", kContext, kHeader, modify_qp<State::Rtr, State::Rts>},
    {0x505, "RTS2RTS_QP", kContext, kHeader, modify_qp<State::Rts, State::Rts>},
    {0x506, "SQERR2RTS_QP", kContext, kHeader, modify_qp<State::Sqe, State::Rts>},
    {0x50c, "SQD_RTS_QP", kContext, kHeader, modify_qp<State::Sqd, State::Rts>},
    {0x507, "2ERR_QP", kHeader, kHeader, [](A& a, C c) { a.qps.named_by(c).move_to_error(); }},
    {0x50a, "2RST_QP", kHeader, kHeader, [](A& a, C c) { a.qps.named_by(c).reset(); }},
    {0x50b, "QUERY_QP", kHeader, kContext, [](A& a, C c) { a.qps.named_by(c).query(c); }},
    {0x806, "ATTACH_TO_MCG", 0x20, kHeader, call<&A::qps, &QueuePairs::attach>},
    {0x807, "DETACH_FROM_MCG", 0x20, kHeader, call<&A::qps, &QueuePairs::detach>},

    {0x90c, "CREATE_RMP", kContext, kHeader, [](A& a, C c) { a.srqs.create_plain(c, a.pds); }},
    {0x90d, "MODIFY_RMP", kContext, kHeader, call<&A::srqs, &Srqs::arm_plain>},
    {0x90e, "DESTROY_RMP", kHeader, kHeader, call<&A::srqs, &Srqs::destroy>},
    {0x90f, "QUERY_RMP", kHeader, kContext, call<&A::srqs, &Srqs::query_plain>},
    {0x705, "CREATE_XRC_SRQ", kContext, kHeader,
     [](A& a, C c) { a.srqs.create_xrc(c, a.pds, a.xrc_domains, a.cqs); }},
    {0x706, "DESTROY_XRC_SRQ", kHeader, kHeader, call<&A::srqs, &Srqs::destroy>},
    {0x707, "QUERY_XRC_SRQ", kHeader, kContext, call<&A::srqs, &Srqs::query_xrc>},
    {0x708, "ARM_XRC_SRQ", kHeader, kHeader, call<&A::srqs, &Srqs::arm>},
    {0x717, "CREATE_XRQ", Srqs::kTagMatchingPageList, kHeader,
     [](A& a, C c) { a.srqs.create_tag_matching(c, a.pds, a.cqs); }},
    {0x718, "DESTROY_XRQ", kHeader, kHeader, call<&A::srqs, &Srqs::destroy>},
    {0x719, "QUERY_XRQ", kHeader, kContext, call<&A::srqs, &Srqs::query_tag_matching>},
    {0x703, "ARM_RQ", kHeader, kHeader, call<&A::srqs, &Srqs::arm>},
};

const CommandEntry* find_command(std::span<const CommandEntry> table, uint16_t opcode) {
  const auto found = std::ranges::find(table, opcode, &CommandEntry::opcode);
  return found == table.end() ? nullptr : &*found;
}

}  // namespace

void execute_command(Adapter& adapter, const Command& command, std::FILE* log) {
  const uint16_t opcode = get(command.in, Command::kOpcode);
  const CommandEntry* entry = adapter.nic ? find_command(nic::commands(), opcode) : nullptr;
  if (entry == nullptr) entry = find_command(kCommands, opcode);
  const bool known = entry != nullptr;
  const char* result = "done";
  try {
    require(known, "no such command", CommandStatus::BadOpcode);
    require(command.in.size() >= entry->input_size, "the input is too short",
            CommandStatus::BadInputLength);
    require(command.out.size() >= entry->output_size, "the output is too short",
            CommandStatus::BadOutputLength);
    entry->execute(adapter, command);
  } catch (const Refusal& refusal) {
    put(command.out, Command::kStatus, static_cast<uint8_t>(refusal.status));
    result = refusal.reason;
  }
  if (log != nullptr) {
    std::fprintf(log, "%#05x %s, modifier %#x, object %#x: %s\n", opcode,
                 known ? entry->name : "unknown", command.modifier(), command.object(), result);
  }
}

}  // namespace models::connectx
