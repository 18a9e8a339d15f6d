// A ring in the guest's memory that the device fills. Bit 0 of one byte flips with each lap, by
// which the guest knows a new entry.
#pragma once

#include <cstdint>

#include "efa/bytes.h"
#include "pci/guest_memory.h"

namespace models::efa {

template <typename Entry>
class PhaseRing {
 public:
  // `depth` is a power of two. Only the first `entry_size` bytes of an entry are written.
  PhaseRing(pci::GuestMemory& memory, uint64_t address, uint32_t depth,
            size_t entry_size = sizeof(Entry))
      : memory_(memory), address_(address), depth_(depth), entry_size_(entry_size) {}

  uint32_t depth() const { return depth_; }
  uint32_t produced() const { return produced_; }

  void push(Entry entry) {
    const std::span<uint8_t> bytes = bytes_of(entry).first(entry_size_);
    if ((produced_ & depth_) == 0) bytes[Entry::kPhaseByte] |= 1;
    const uint64_t slot = address_ + uint64_t{produced_++ % depth_} * entry_size_;
    constexpr size_t kHead = Entry::kPhaseByte + 1;
    memory_.write(slot + kHead, bytes.subspan(kHead));
    memory_.publish(slot, bytes.first(kHead));
  }

 private:
  pci::GuestMemory& memory_;
  uint64_t address_;
  uint32_t depth_;
  size_t entry_size_;
  uint32_t produced_ = 0;
};

}  // namespace models::efa
