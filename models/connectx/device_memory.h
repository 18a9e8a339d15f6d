// Memory on the card, which the guest maps from the end of the BAR and names in memory keys.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "connectx/command.h"

namespace models::connectx {

// Addresses are offsets into the BAR.
class DeviceMemory {
 public:
  void allocate(const Command& command);
  void release(const Command& command);

  // Unless one block holds all the bytes, both return false, and a read gives all ones.
  bool read(uint64_t address, Bytes into) const;
  bool write(uint64_t address, ConstBytes from);

 private:
  bool holds(uint64_t address, uint64_t length) const;
  bool is_free(uint64_t address, uint64_t length) const;

  std::map<uint64_t, std::vector<uint8_t>> blocks_;
  uint64_t allocated_ = 0;
};

}  // namespace models::connectx
