// The ConnectX model as a PCI function: its registers and doorbell pages.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>

#include "engine/clock.h"
#include "ethernet/cable.h"
#include "pci/function.h"
#include "pci/guest_memory.h"

namespace models::connectx {

struct Adapter;

class Device final : public pci::Function {
 public:
  struct Settings {
    uint8_t card = 0;                  // Cards with different numbers have different GUIDs.
    std::FILE* log = nullptr;          // Gets a line for each firmware command.
    ethernet::Cable* cable = nullptr;  // With one, the card has an Ethernet port and no InfiniBand.
  };

  Device(pci::GuestMemory& memory, pci::Interrupts& interrupts, const engine::Clock& clock,
         const Settings& settings);
  ~Device() override;

  const pci::Description& description() const override { return description_; }
  void read(uint64_t offset, std::span<uint8_t> into) override;
  void write(uint64_t offset, std::span<const uint8_t> from) override;
  void reset() override;
  std::optional<std::chrono::nanoseconds> run() override;

 private:
  uint32_t read_register(uint64_t offset) const;
  void write_register(uint64_t offset, uint32_t value);
  void ring_doorbell(uint32_t uar, uint64_t offset, std::span<const uint8_t> doorbell);
  void run_commands();

  pci::GuestMemory& memory_;
  pci::Interrupts& interrupts_;
  const engine::Clock& clock_;
  Settings settings_;
  pci::Description description_;

  std::unique_ptr<Adapter> adapter_;
  uint32_t command_queue_high_ = 0;
  uint32_t command_queue_low_ = 0;
  uint32_t waiting_commands_ = 0;  // A bit for each slot.
};

}  // namespace models::connectx
