// The device's address book. A PD has one entry for each destination, however often it asks.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "efa/admin.h"
#include "efa/device_limits.h"

namespace models::efa {

class AddressHandles {
 public:
  uint16_t add(const CreateAh& command, std::shared_ptr<Handle> pd);
  void remove(const DestroyAh& command);

  // Null unless the PD has that handle.
  const engine::Gid* destination(uint16_t pd, uint16_t number) const;
  // kUnknownSender if the PD has none.
  uint16_t number_of(uint16_t pd, const engine::Gid& address) const;

 private:
  using Key = std::pair<uint16_t, engine::Gid>;
  struct Entry {
    Entry(uint32_t /*number*/, Key key, std::shared_ptr<Handle> pd)
        : key(std::move(key)), pd(std::move(pd)) {}

    Key key;
    std::shared_ptr<Handle> pd;
    uint64_t users = 0;
  };

  ObjectTable<Entry> entries_{0, limits::kAddressHandles};
  std::map<Key, uint16_t> numbers_;
};

}  // namespace models::efa
