#include "pci/config_space.h"

namespace models::pci {
namespace {

constexpr size_t kVendorId = 0x00;
constexpr size_t kDeviceId = 0x02;
constexpr size_t kCommand = 0x04;
constexpr size_t kStatus = 0x06;
constexpr size_t kClassCode = 0x09;
constexpr size_t kBar = 0x10;
constexpr size_t kSecondBar = 0x18;
constexpr size_t kSubsystemVendorId = 0x2c;
constexpr size_t kSubsystemId = 0x2e;
constexpr size_t kFirstCapability = 0x34;
constexpr size_t kMsix = 0x40;

constexpr uint32_t kMemoryBusMasterAndIntxDisable = 0x0406;
constexpr uint32_t kHasCapabilities = 0x0010;
constexpr uint32_t kMsixId = 0x11;
constexpr uint32_t kMsixEnableAndMask = 0xc000;

}  // namespace

ConfigSpace::ConfigSpace(const Description& description) {
  define(kVendorId, 2, description.vendor_id);
  define(kDeviceId, 2, description.device_id);
  define(kCommand, 2, 0, kMemoryBusMasterAndIntxDisable);
  define(kStatus, 2, kHasCapabilities);
  define(kClassCode, 3, description.class_code);
  define(kBar, 4, 0, ~(description.bar_size - 1));
  define(kSecondBar, 4, 0, ~(description.second_bar_size - 1));
  define(kSubsystemVendorId, 2, description.vendor_id);
  define(kSubsystemId, 2, description.subsystem_id);
  define(kFirstCapability, 1, kMsix);
  define(kMsix, 1, kMsixId);
  define(kMsix + 2, 2, description.vectors - 1, kMsixEnableAndMask);
  define(kMsix + 4, 4, description.vector_table_offset);
  define(kMsix + 8, 4, description.pending_bits_offset);
}

void ConfigSpace::define(size_t offset, size_t size, uint32_t value, uint32_t writable_bits) {
  for (size_t i = 0; i < size; ++i) {
    bytes_.at(offset + i) = value >> (8 * i);
    writable_.at(offset + i) = writable_bits >> (8 * i);
  }
}

void ConfigSpace::read(size_t offset, std::span<uint8_t> into) const {
  for (uint8_t& byte : into) byte = bytes_.at(offset++);
}

void ConfigSpace::write(size_t offset, std::span<const uint8_t> from) {
  for (const uint8_t byte : from) {
    const uint8_t mask = writable_.at(offset);
    bytes_[offset] = (bytes_[offset] & ~mask) | (byte & mask);
    ++offset;
  }
}

}  // namespace models::pci
