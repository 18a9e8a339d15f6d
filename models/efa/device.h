// The EFA model as a PCI function: its registers, admin queue, doorbells and send queues.
#pragma once

#include <array>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>

#include "efa/admin.h"
#include "efa/phase_ring.h"
#include "engine/clock.h"
#include "pci/function.h"
#include "pci/guest_memory.h"

namespace models::efa {

struct Adapter;

// Words at the start of BAR 0.
enum Register : uint32_t {
  kVersion = 0x00,
  kControllerVersion = 0x04,
  kCapabilities = 0x08,
  kCommandRing = 0x10,  // Two words, as are the other addresses.
  kCommandRingShape = 0x18,
  kAnswerRing = 0x20,
  kAnswerRingShape = 0x28,
  kCommandDoorbell = 0x2c,
  kInterruptMask = 0x4c,
  kControl = 0x54,
  kStatus = 0x58,
  kReadRequest = 0x5c,
  kReadAnswer = 0x60,
  kEqDoorbell = 0x68,
  kRegistersEnd = 0x6c,
};

class Device final : public pci::Function {
 public:
  // Cards with different numbers have different addresses. `log` gets a line for each command.
  Device(pci::GuestMemory& memory, pci::Interrupts& interrupts, const engine::Clock& clock,
         uint8_t card = 0, std::FILE* log = nullptr);
  ~Device() override;

  const pci::Description& description() const override;
  void read(uint64_t offset, std::span<uint8_t> into) override;
  void write(uint64_t offset, std::span<const uint8_t> from) override;
  void reset() override;
  std::optional<std::chrono::nanoseconds> run() override;

 private:
  uint32_t read_register(uint64_t offset) const;
  uint64_t address_in(Register low) const;
  void write_register(uint32_t offset, uint32_t value);
  void answer_read(uint32_t request);
  void ring_doorbell(const Handle* uar, uint32_t word, uint32_t value);
  void run_commands();

  pci::GuestMemory& memory_;
  pci::Interrupts& interrupts_;
  const engine::Clock& clock_;
  uint8_t card_;
  std::FILE* log_;

  std::unique_ptr<Adapter> adapter_;
  std::array<uint32_t, kRegistersEnd / sizeof(uint32_t)> written_{};
  std::optional<PhaseRing<AdminCompletion>> answers_;
  uint16_t commands_taken_ = 0;
};

}  // namespace models::efa
