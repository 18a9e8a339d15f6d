#include "connectx/nic/commands.h"

#include "connectx/nic/capabilities.h"

namespace models::connectx::nic {
namespace {

constexpr size_t kHeader = Command::kHeaderSize;
constexpr size_t kContext = Command::kPageList;

template <auto part, auto method>
void call(Adapter& adapter, const Command& command) {
  (*adapter.nic.*part.*method)(command);
}

template <ObjectTable<Handle> Nic::*table>
void allocate(Adapter& adapter, const Command& command) {
  command.return_object((*adapter.nic.*table).add());
}

template <ObjectTable<Handle> Nic::*table>
void release(Adapter& adapter, const Command& command) {
  (*adapter.nic.*table).remove(command.object());
}

// The model keeps no statistics but those of flows.
void report_zeros(Adapter& /*adapter*/, const Command& /*command*/) {}

template <auto method>
constexpr auto port = call<&Nic::port, method>;
template <auto method>
constexpr auto rqs = call<&Nic::rqs, method>;
template <auto method>
constexpr auto sqs = call<&Nic::sqs, method>;
template <auto method>
constexpr auto tirs = call<&Nic::interfaces, method>;
template <auto method>
constexpr auto flows = call<&Nic::tables, method>;

constexpr CommandEntry kCommands[] = {
    {0x100, "QUERY_HCA_CAP", kHeader, kCapabilitiesSize,
     [](Adapter&, const Command& command) { query_nic_capabilities(command); }},

    {0x805, "ACCESS_REG", kHeader, kHeader, port<&EthernetPort::access_register>},
    {0x750, "QUERY_VPORT_STATE", kHeader, kHeader, port<&EthernetPort::query_state>},
    {0x754, "QUERY_NIC_VPORT_CONTEXT", kHeader, kContext, port<&EthernetPort::query_context>},
    {0x755, "MODIFY_NIC_VPORT_CONTEXT", 0x200, kHeader, port<&EthernetPort::modify_context>},
    {0x761, "SET_ROCE_ADDRESS", 0x30, kHeader, port<&EthernetPort::set_roce_address>},
    {0x765, "QUERY_HCA_VPORT_PKEY", kHeader, 0x14, port<&EthernetPort::query_pkey>},

    {0x770, "QUERY_VPORT_COUNTER", kHeader, kHeader, report_zeros},
    {0x771, "ALLOC_Q_COUNTER", kHeader, kHeader, allocate<&Nic::counter_sets>},
    {0x772, "DEALLOC_Q_COUNTER", kHeader, kHeader, release<&Nic::counter_sets>},
    {0x773, "QUERY_Q_COUNTER", kHeader, kHeader, report_zeros},
    {0x816, "ALLOC_TRANSPORT_DOMAIN", kHeader, kHeader, allocate<&Nic::domains>},
    {0x817, "DEALLOC_TRANSPORT_DOMAIN", kHeader, kHeader, release<&Nic::domains>},

    {0x904, "CREATE_SQ", kContext, kHeader, sqs<&SendQueues::create>},
    {0x905, "MODIFY_SQ", kContext, kHeader, sqs<&SendQueues::modify>},
    {0x906, "DESTROY_SQ", kHeader, kHeader, sqs<&SendQueues::destroy>},
    {0x907, "QUERY_SQ", kHeader, kContext, sqs<&SendQueues::query>},
    {0x912, "CREATE_TIS", 0xc0, kHeader, sqs<&SendQueues::create_interface>},
    {0x913, "MODIFY_TIS", 0xc0, kHeader, sqs<&SendQueues::modify_interface>},
    {0x914, "DESTROY_TIS", kHeader, kHeader, sqs<&SendQueues::destroy_interface>},
    {0x780, "SET_PP_RATE_LIMIT", 0x14, kHeader, sqs<&SendQueues::set_rate>},

    {0x908, "CREATE_RQ", kContext, kHeader, rqs<&ReceiveQueues::create>},
    {0x909, "MODIFY_RQ", kContext, kHeader, rqs<&ReceiveQueues::modify>},
    {0x90a, "DESTROY_RQ", kHeader, kHeader, rqs<&ReceiveQueues::destroy>},
    {0x90b, "QUERY_RQ", kHeader, kContext, rqs<&ReceiveQueues::query>},

    {0x900, "CREATE_TIR", kContext, kHeader, tirs<&ReceiveInterfaces::create>},
    {0x901, "MODIFY_TIR", kContext, kHeader, tirs<&ReceiveInterfaces::modify>},
    {0x902, "DESTROY_TIR", kHeader, kHeader, tirs<&ReceiveInterfaces::destroy>},
    {0x916, "CREATE_RQT", kContext, kHeader, tirs<&ReceiveInterfaces::create_table>},
    {0x917, "MODIFY_RQT", kContext, kHeader, tirs<&ReceiveInterfaces::modify_table>},
    {0x918, "DESTROY_RQT", kHeader, kHeader, tirs<&ReceiveInterfaces::destroy_table>},

    {0x92f, "SET_FLOW_TABLE_ROOT", 0x40, kHeader, flows<&FlowTables::set_root>},
    {0x930, "CREATE_FLOW_TABLE", 0x40, kHeader, flows<&FlowTables::create>},
    {0x93c, "MODIFY_FLOW_TABLE", 0x40, kHeader, flows<&FlowTables::modify>},
    {0x931, "DESTROY_FLOW_TABLE", 0x40, kHeader, flows<&FlowTables::destroy>},
    {0x933, "CREATE_FLOW_GROUP", 0x400, kHeader, flows<&FlowTables::create_group>},
    {0x934, "DESTROY_FLOW_GROUP", 0x40, kHeader, flows<&FlowTables::destroy_group>},
    {0x936, "SET_FLOW_TABLE_ENTRY", 0x340, kHeader, flows<&FlowTables::set_entry>},
    {0x938, "DELETE_FLOW_TABLE_ENTRY", 0x40, kHeader, flows<&FlowTables::delete_entry>},
    {0x939, "ALLOC_FLOW_COUNTER", kHeader, kHeader, flows<&FlowTables::allocate_counter>},
    {0x93a, "DEALLOC_FLOW_COUNTER", kHeader, kHeader, flows<&FlowTables::release_counter>},
    {0x93b, "QUERY_FLOW_COUNTER", 0x20, 0x20, flows<&FlowTables::query_counter>},
};

}  // namespace

std::span<const CommandEntry> commands() { return kCommands; }

}  // namespace models::connectx::nic
