// The configuration space of a function with one or two memory BARs and MSI-X.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace models::pci {

constexpr uint32_t kEthernetController = 0x020000;  // A class code.

struct Description {
  uint16_t vendor_id = 0;
  uint16_t device_id = 0;
  uint16_t subsystem_id = 0;
  uint32_t class_code = 0;

  // Of BAR 0 and BAR 2. Each is a power of two, but the second may be 0.
  uint32_t bar_size = 0;
  uint32_t second_bar_size = 0;

  // The emulator keeps the MSI-X table and the pending bits, at these offsets in BAR 0.
  uint16_t vectors = 0;
  uint32_t vector_table_offset = 0;
  uint32_t pending_bits_offset = 0;
};

class ConfigSpace {
 public:
  static constexpr size_t kSize = 256;

  explicit ConfigSpace(const Description& description);

  // The access must lie within kSize.
  void read(size_t offset, std::span<uint8_t> into) const;
  void write(size_t offset, std::span<const uint8_t> from);

 private:
  void define(size_t offset, size_t size, uint32_t value, uint32_t writable_bits = 0);

  std::array<uint8_t, kSize> bytes_{};
  std::array<uint8_t, kSize> writable_{};
};

}  // namespace models::pci
