// The RDMA devices as the kernel shows them, whether or not libibverbs can use them.
#pragma once

#include <optional>
#include <set>
#include <string>

namespace conform::agent {

struct Obstacle {
  std::string kind;
  std::string detail;
};

std::set<std::string> kernel_devices();

// The driver bound to the device's hardware; empty if there is none.
std::string hardware_driver(const std::string& device);

// The version that the driver's module states. Drivers in the kernel's own tree mostly have none.
std::optional<std::string> module_version(const std::string& driver);

// Where the device's hardware is, such as the PCI address 0000:03:00.0. None for a software device.
std::optional<std::string> bus_address(const std::string& device);

// Why libibverbs does not list one of kernel_devices().
Obstacle why_unlisted(const std::string& device);

}  // namespace conform::agent
