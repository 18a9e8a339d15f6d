#include "connectx/nic/ethernet_port.h"

#include "connectx/device_limits.h"
#include "connectx/ports.h"

namespace models::connectx::nic {
namespace {

enum Register : uint16_t {
  kMtu = 0x5003,
  kSpeed = 0x5004,
  kLinkState = 0x5006,
  kFlowControl = 0x5007,
  kPortCounters = 0x5008,
  kNodeDescription = 0x6001,
  kHostByteOrder = 0x7004,
};

constexpr Field kRegister = bytes_at(0x0a, 2);
constexpr uint16_t kWriteRegister = 0;
constexpr size_t kLongestRegister = 0x40;  // Of the parts that the model looks at.

constexpr Field kLargestMtu{0x20, 16};
constexpr Field kWantedMtu{0x40, 16};
constexpr Field kActiveMtu{0x60, 16};
constexpr uint16_t kJumboMtu = 10000;
constexpr size_t kMtuOverhead = ethernet::kHeaderSize + ethernet::kTagSize + ethernet::kFcsSize;

constexpr Field kWantedState{0x14, 4};
constexpr Field kActiveState{0x1c, 4};
enum LinkState : uint8_t { kUp = 1, kDown = 2 };
enum PortChange : uint8_t { kWentDown = 1, kWentUp = 4 };

constexpr Field kSpeeds[] = {{0x060, 32}, {0x0c0, 32}, {0x120, 32}};  // Possible, wanted, active.
constexpr uint32_t k100GigabitCopper = 1 << 20;

namespace context {
constexpr size_t kInQuery = 0x10;
constexpr size_t kInModify = 0x100;
constexpr Field kChangesList{0x7d, 1};
constexpr Field kChangesRoce{0x7e, 1};
constexpr Field kRoceEnabled{0x01f, 1};
constexpr Field kMtu{0x130, 16};
constexpr Field kGuids[] = {{0x140, 64}, {0x180, 64}, {0x1c0, 64}};  // System image, port, node.
constexpr Field kQkeyViolations{0x340, 16};
constexpr Field kListKind{0x785, 3};
constexpr Field kListSize{0x794, 12};
constexpr size_t kPermanentMac = 0xf6;
constexpr size_t kList = 0x100;
constexpr size_t kItemSize = 8;
constexpr uint64_t kUnicastList = 0;
}  // namespace context

namespace address {
constexpr Field kIndex{0x040, 16};
constexpr size_t kGid = 0x10;
constexpr Field kHasVlan{0x103, 1};
constexpr Field kVlanId{0x104, 12};
constexpr size_t kMac = 0x22;
constexpr Field kIsIpv6{0x154, 4};
constexpr Field kVersion{0x158, 8};
enum Version : uint8_t { kV1 = 0, kV2 = 2 };
}  // namespace address

engine::Network network_of(const Command& command) {
  const uint64_t version = get(command.in, address::kVersion);
  require(version == address::kV1 || version == address::kV2, "no such version of RoCE");
  if (version == address::kV1) return engine::Network::Grh;
  return is_set(command.in, address::kIsIpv6) ? engine::Network::Ipv6 : engine::Network::Ipv4;
}

}  // namespace

EthernetPort::EthernetPort(uint8_t card, roce::Port& roce, EventQueues& events)
    : roce_(roce), events_(events), guid_(node_guid_of(card)), permanent_mac_{0x02, 0,    0,
                                                                              0,    0x03, card} {
  std::ranges::copy(kNodeDescriptionText, description_.begin());
}

void EthernetPort::access_register(const Command& command) {
  const uint16_t number = get(command.in, kRegister);
  std::array<uint8_t, kLongestRegister> value{};
  if (command.modifier() == kWriteRegister) {
    const ConstBytes given = command.in.subspan(Command::kHeaderSize);
    put_bytes(value, 0, given.first(std::min(given.size(), value.size())));
    write_register(number, value);
  } else {
    read_register(number, value);
    const Bytes room = command.out.subspan(Command::kHeaderSize);
    put_bytes(room, 0, std::span(value).first(std::min(room.size(), value.size())));
  }
}

void EthernetPort::write_register(uint16_t number, ConstBytes value) {
  switch (number) {
    case kMtu:
      require(get(value, kWantedMtu) > kMtuOverhead && get(value, kWantedMtu) <= kJumboMtu,
              "no such MTU");
      mtu_ = get(value, kWantedMtu);
      return roce_.set_link_mtu(mtu_ - kMtuOverhead);
    case kLinkState:
      if (up_ == (get(value, kWantedState) == kUp)) return;
      up_ = !up_;
      return events_.report_port(kNumber, up_ ? kWentUp : kWentDown);
    case kNodeDescription:
      return put_bytes(description_, 0, value);
    case kHostByteOrder:
      return require(!is_set(value, {0, 1}), "the guest is big-endian");
    default:
      throw Refusal{CommandStatus::BadParameter, "the register cannot be written"};
  }
}

void EthernetPort::read_register(uint16_t number, Bytes value) const {
  switch (number) {
    case kMtu:
      put(value, kLargestMtu, kJumboMtu);
      put(value, kWantedMtu, mtu_);
      return put(value, kActiveMtu, mtu_);
    case kSpeed:
      for (const Field field : kSpeeds) put(value, field, k100GigabitCopper);
      return;
    case kLinkState:
      put(value, kWantedState, up_ ? kUp : kDown);
      return put(value, kActiveState, up_ ? kUp : kDown);
    case kNodeDescription:
      return put_bytes(value, 0, description_);
    case kFlowControl:
    case kPortCounters:
      return;
    default:
      throw Refusal{CommandStatus::BadParameter, "the register cannot be read"};
  }
}

void EthernetPort::query_state(const Command& command) const {
  put(command.out, {0x78, 4}, up_);
  put(command.out, {0x7c, 4}, up_);
}

void EthernetPort::query_context(const Command& command) const {
  const Bytes out = command.out.subspan(context::kInQuery);
  put(out, context::kRoceEnabled, roce_enabled_);
  put(out, context::kMtu, mtu_);
  for (const Field field : context::kGuids) put(out, field, guid_);
  put(out, context::kQkeyViolations, roce_.qkey_violations());
  put_bytes(out, context::kPermanentMac, permanent_mac_);
}

// The other settings are for a switch between functions, which the card lacks.
void EthernetPort::modify_context(const Command& command) {
  const ConstBytes in = command.in.subspan(context::kInModify);
  if (is_set(command.in, context::kChangesList) &&
      get(in, context::kListKind) == context::kUnicastList) {
    const size_t end = context::kList + get(in, context::kListSize) * context::kItemSize;
    require(end <= in.size(), "the list is cut short", CommandStatus::BadInputLength);
    macs_.clear();
    for (size_t item = context::kList; item < end; item += context::kItemSize) {
      macs_.insert(get_bytes<sizeof(ethernet::Mac)>(in, item + 2));
    }
  }
  if (is_set(command.in, context::kChangesRoce)) roce_enabled_ = is_set(in, context::kRoceEnabled);
}

void EthernetPort::query_pkey(const Command& command) const {
  const size_t index = get(command.in, bytes_at(0x0e, 2));
  require(index < roce_.pkeys().size(), "no such P_Key index");
  put(command.out, bytes_at(0x12, 2), roce_.pkeys()[index]);
}

void EthernetPort::set_roce_address(const Command& command) {
  const uint64_t index = get(command.in, address::kIndex);
  require(index < limits::kRoceAddresses, "no such GID index");
  roce::Address entry{.gid = get_bytes<sizeof(engine::Gid)>(command.in, address::kGid),
                      .network = network_of(command),
                      .mac = get_bytes<sizeof(ethernet::Mac)>(command.in, address::kMac)};
  if (is_set(command.in, address::kHasVlan)) entry.vlan_id = get(command.in, address::kVlanId);
  roce_.set_address(index, entry.gid == engine::Gid{} ? std::nullopt : std::optional(entry));
}

bool EthernetPort::carries(size_t frame_size) const {
  return up_ && frame_size + ethernet::kFcsSize <= mtu_;
}

bool EthernetPort::has_mac(const ethernet::Mac& mac) const {
  return mac == permanent_mac_ || macs_.contains(mac) || roce_.has_mac(mac);
}

}  // namespace models::connectx::nic
