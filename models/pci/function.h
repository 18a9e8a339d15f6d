// A PCI function with memory BARs and MSI-X, as its link to the emulator sees it.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>

#include "pci/config_space.h"

namespace models::pci {

class Interrupts {
 public:
  virtual ~Interrupts() = default;
  // A vector that the guest has not set up is ignored.
  virtual void raise(uint32_t vector) = 0;
};

class Function {
 public:
  virtual ~Function() = default;

  virtual const Description& description() const = 0;

  // The access lies within one BAR. The offsets of a second BAR start at the size of the first.
  virtual void read(uint64_t offset, std::span<uint8_t> into) = 0;
  virtual void write(uint64_t offset, std::span<const uint8_t> from) = 0;

  virtual void reset() = 0;

  // Does a bounded amount of work. Returns how long the function may sleep, or nothing if only the
  // guest can give it more work.
  virtual std::optional<std::chrono::nanoseconds> run() = 0;
};

}  // namespace models::pci
