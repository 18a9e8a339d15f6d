// Registered memory: its keys, its rights and its pages.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "efa/admin.h"
#include "efa/device_limits.h"
#include "engine/memory.h"
#include "pci/guest_memory.h"

namespace models::efa {

class MemoryRegions final : public engine::Memory {
 public:
  explicit MemoryRegions(pci::GuestMemory& memory) : memory_(memory) {}

  // Returns the key, which is both the local and the remote one.
  uint32_t add(const RegisterRegion& command, std::shared_ptr<Handle> pd);
  void remove(uint32_t key);

  bool allows(const engine::Access& access, uint64_t length) override;
  bool read(const engine::Access& access, std::span<uint8_t> into) override;
  bool write(const engine::Access& access, std::span<const uint8_t> from) override;
  bool invalidate(uint32_t /*qpn*/, uint32_t /*pd*/, uint32_t /*rkey*/) override { return false; }

 private:
  struct Region {
    Region(uint32_t /*number*/, const RegisterRegion& command, std::shared_ptr<Handle> pd,
           std::vector<uint64_t> pages)
        : as_registered(command), pd(std::move(pd)), pages(std::move(pages)) {}

    RegisterRegion as_registered;
    std::shared_ptr<Handle> pd;
    std::vector<uint64_t> pages;
  };

  std::vector<uint64_t> read_pages(const RegisterRegion& command, size_t count) const;
  void read_chained_list(ControlBuffer chunk, std::span<uint8_t> into) const;
  template <typename Byte, typename Copy>
  bool copy(const engine::Access& access, std::span<Byte> bytes, Copy copy_page);

  pci::GuestMemory& memory_;
  ObjectTable<Region> regions_{1, 1 + limits::kRegions};
  uint64_t pages_ = 0;
};

}  // namespace models::efa
