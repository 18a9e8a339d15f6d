// The adapter's InfiniBand ports, as the firmware offers them to the driver.
#pragma once

#include <cstdint>
#include <string_view>

#include "connectx/command.h"
#include "connectx/event_queues.h"
#include "engine/engine.h"
#include "infiniband/subnet.h"

namespace models::connectx {

inline constexpr uint16_t kPciVendorId = 0x15b3;
inline constexpr uint16_t kPciDeviceId = 0x1017;  // A ConnectX-5.
inline constexpr uint32_t kIeeeVendorId = 0x0002c9;
inline constexpr std::string_view kNodeDescriptionText = "verbs-conform ConnectX model";

constexpr uint64_t node_guid_of(uint8_t card) {
  return uint64_t{kIeeeVendorId} << 40 | 0x03'0000'1000 | card << 16;
}

class Ports final : private infiniband::PortListener {
 public:
  Ports(uint8_t card, engine::Engine& engine, EventQueues& events);

  void process_mad(const Command& command);
  void access_register(const Command& command);

 private:
  void port_changed(uint8_t port, infiniband::PortEvent event) override;

  EventQueues& events_;
  infiniband::Subnet subnet_;
};

}  // namespace models::connectx
