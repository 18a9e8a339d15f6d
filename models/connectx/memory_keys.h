// Memory keys: regions and windows, their access checks and their translation.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "connectx/command.h"
#include "connectx/device_memory.h"
#include "connectx/key_context.h"
#include "connectx/object_table.h"
#include "engine/memory.h"
#include "pci/guest_memory.h"

namespace models::connectx {

struct MemoryKey {
  MemoryKey(uint32_t /*index*/, const KeyContext& context, size_t translation_size)
      : context(context), translation(translation_size) {}

  KeyContext context;
  std::vector<uint8_t> translation;
};

class MemoryKeys final : public engine::Memory {
 public:
  // Keys that no table holds.
  static constexpr uint32_t kEndOfList = 0x100;
  static constexpr uint32_t kAbsentKey = 0x600;  // Marks an empty entry of a fixed indirect key.
  static constexpr uint32_t kNullKey = 0x700;    // Discards what is written, and reads as zeros.

  MemoryKeys(pci::GuestMemory& memory, DeviceMemory& device_memory);

  void create(const Command& command, const ObjectTable<Handle>& pds);
  void destroy(const Command& command);
  void query(const Command& command) const;

  // Looks only at the key's index.
  MemoryKey* find(uint32_t key) const { return keys_.find(key::index_of(key)); }
  // Null unless the key is in use, and open to this QP and PD.
  MemoryKey* find_valid(uint32_t key, uint32_t qpn, uint32_t pd) const;

  bool allows(const engine::Access& access, uint64_t length) override;
  bool read(const engine::Access& access, Bytes into) override;
  bool write(const engine::Access& access, ConstBytes from) override;
  bool lacks_pages(const engine::Access& access, uint64_t length) override;
  bool invalidate(uint32_t qpn, uint32_t pd, uint32_t rkey) override;

 private:
  enum class Place : uint8_t { Bus, Device, Absent };

  // Takes the next piece of an access. Empty for a check alone.
  using Visit = std::function<bool(Place place, uint64_t address, uint64_t length)>;

  struct Walk {
    Visit visit;
    uint32_t indirections_left;
    uint32_t entries_left;  // Bounds the work that a guest's tangle of indirect keys can cause.
  };

  bool translate(const engine::Access& access, uint64_t length, Visit visit) const;
  bool walk_key(const engine::Access& access, uint64_t length, Walk& walk) const;
  static bool walk_pages(const MemoryKey& key, const engine::Access& access, uint64_t length,
                         const Visit& visit);
  bool walk_fixed_indirect(const MemoryKey& key, engine::Access access, uint64_t length,
                           Walk& walk) const;
  bool walk_indirect(const MemoryKey& key, engine::Access access, uint64_t length,
                     Walk& walk) const;

  pci::GuestMemory& memory_;
  DeviceMemory& device_memory_;
  ObjectTable<MemoryKey> keys_;
  uint64_t translation_bytes_ = 0;
};

}  // namespace models::connectx
