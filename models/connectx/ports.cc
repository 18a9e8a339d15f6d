#include "connectx/ports.h"

#include <string>

#include "connectx/device_limits.h"

namespace models::connectx {
namespace {

using infiniband::PortEvent;

constexpr Field kPortOfMad = bytes_at(0x0b, 1);
constexpr Field kRegister = bytes_at(0x0a, 2);
constexpr uint16_t kWriteRegister = 0;

enum Register : uint16_t {
  kPortCapabilities = 0x5001,
  kNodeDescription = 0x6001,
  kHostByteOrder = 0x7004,
};

constexpr Field kCapabilitiesPort = bytes_at(1, 1);
constexpr Field kCapabilityMask = bytes_at(4, 4);
constexpr size_t kDescriptionSize = 64;
constexpr Field kBigEndianHost{0, 1};

infiniband::AdapterIdentity identity(uint8_t card) {
  return {.node_guid = node_guid_of(card),
          .vendor_id = kIeeeVendorId,
          .device_id = kPciDeviceId,
          .description = std::string(kNodeDescriptionText),
          .ports = limits::kPorts};
}

uint8_t code_of(PortEvent event) {
  switch (event) {
    case PortEvent::Down:
      return 1;
    case PortEvent::Active:
      return 4;
    case PortEvent::Initialized:
      return 5;
    case PortEvent::LidChanged:
      return 6;
    case PortEvent::PkeyChanged:
      return 7;
    case PortEvent::GuidChanged:
      return 8;
    case PortEvent::ClientReregister:
      return 9;
  }
  throw std::logic_error("a port raises an unknown event");
}

ConstBytes register_value(const Command& command, size_t size) {
  require(command.in.size() >= Command::kHeaderSize + size, "the register is cut short",
          CommandStatus::BadInputLength);
  return command.in.subspan(Command::kHeaderSize, size);
}

}  // namespace

Ports::Ports(uint8_t card, engine::Engine& engine, EventQueues& events)
    : events_(events), subnet_(identity(card), engine, *this) {}

void Ports::process_mad(const Command& command) {
  const auto response =
      subnet_.process_local_mad(get(command.in, kPortOfMad),
                                get_bytes<infiniband::kMadSize>(command.in, Command::kHeaderSize));
  require(response.has_value(), "no such port");
  put_bytes(command.out, Command::kHeaderSize, *response);
}

// On a device with these capabilities the driver writes three registers and reads none.
void Ports::access_register(const Command& command) {
  require(command.modifier() == kWriteRegister, "the register cannot be read");
  switch (get(command.in, kRegister)) {
    case kPortCapabilities: {
      const ConstBytes value = register_value(command, kCapabilityMask.end_byte());
      require(
          subnet_.set_capability_mask(get(value, kCapabilitiesPort), get(value, kCapabilityMask)),
          "no such port");
      return;
    }
    case kNodeDescription: {
      const ConstBytes value = register_value(command, kDescriptionSize);
      subnet_.set_description(std::string(value.begin(), std::ranges::find(value, 0)));
      return;
    }
    case kHostByteOrder:
      require(!is_set(register_value(command, 1), kBigEndianHost), "the guest is big-endian");
      return;
    default:
      throw Refusal{CommandStatus::BadParameter, "no such register"};
  }
}

void Ports::port_changed(uint8_t port, PortEvent event) {
  events_.report_port(port, code_of(event));
}

}  // namespace models::connectx
