// Stands for Linux's driver and libefa. It reaches the model only through its BARs and by DMA.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "efa/admin.h"
#include "efa/descriptors.h"
#include "efa/device.h"
#include "efa/device_limits.h"
#include "engine/tests/fake_vendor.h"

namespace models::efa::test {

inline constexpr uint64_t kRamSize = 1 << 20;
inline constexpr uint32_t kQkey = 0x1234;
inline constexpr uint8_t kAllRights = 7;

struct NoAnswer : std::exception {};

struct Cq {
  CreatedCq given;
  uint64_t ring = 0;
  uint32_t polled = 0;
};

struct Qp {
  CreatedQp given;
  uint64_t receive_ring = 0;
  uint16_t sends = 0;
  uint16_t receives = 0;
};

class Driver : public pci::Interrupts {
 public:
  Driver();

  void raise(uint32_t vector) override { interrupts.push_back(vector); }

  uint64_t allocate(size_t size);
  std::span<uint8_t> at(uint64_t address, size_t size) { return {&ram.at(address), size}; }
  template <typename Struct>
  Struct load(uint64_t address) {
    Struct value{};
    memory.read(address, bytes_of(value));
    return value;
  }
  void write_word(uint64_t offset, uint32_t value) { device.write(offset, bytes_of(value)); }
  // Runs the device until it sleeps, before and after the time has passed.
  void pass(engine::Duration time = {});

  void start_admin_queue();
  AdminCompletion submit(const Command& command);
  template <typename Struct>
  AdminStatus status_of(const Struct& command) {
    return submit(overlay<Command>(command)).status;
  }
  // Throws if the command is refused.
  template <typename Result = uint16_t, typename Struct>
  Result execute(const Struct& command) {
    const AdminCompletion completion = submit(overlay<Command>(command));
    if (completion.status != AdminStatus::Ok) throw std::runtime_error("a command was refused");
    return overlay<Result>(completion.answer);
  }
  static ObjectCommand<uint32_t> about(Opcode opcode, uint32_t number = 0) {
    return {{.opcode = opcode}, number};
  }

  CreateCq cq_command(uint16_t depth = 64);
  Cq create_cq(const CreateCq& command);
  CreateQp qp_command(uint8_t type, const Cq& cq);
  Qp create_qp(const CreateQp& command, uint8_t rnr_retry = 7);
  void make_ready(Qp& qp, uint8_t rnr_retry = 7);
  void move(const Qp& qp, engine::State state);
  engine::State state_of(const Qp& qp);
  // Its iova is its physical address.
  RegisterRegion region_command(uint64_t address, uint64_t length, uint8_t rights = kAllRights);
  SendBuffer registered(uint32_t length, uint8_t rights = kAllRights);

  SendDescriptor send_to(const Qp& to, const SendBuffer& from, uint16_t id = 1) const;
  void post(Qp& qp, const SendDescriptor& descriptor);
  void post_receive(Qp& qp, const std::vector<SendBuffer>& buffers, uint16_t id = 2);
  std::optional<CompletionEntry> poll(Cq& cq);

  std::vector<uint8_t> ram = std::vector<uint8_t>(kRamSize);
  pci::GuestMemory memory;
  engine::testing::ManualClock clock;
  std::vector<uint32_t> interrupts;
  Device device{memory, *this, clock};
  std::vector<Command> history;

  uint16_t uar = 0;
  uint16_t pd = 0;
  engine::Gid address{};
  uint16_t own_handle = 0;

 private:
  uint64_t free_ = 0x1000;
  uint64_t command_ring_ = 0;
  uint64_t answer_ring_ = 0;
  uint16_t commands_ = 0;
};

}  // namespace models::efa::test
