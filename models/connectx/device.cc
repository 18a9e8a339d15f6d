#include "connectx/device.h"

#include "connectx/adapter.h"
#include "connectx/command_queue.h"
#include "connectx/firmware.h"

namespace models::connectx {
namespace {

constexpr uint32_t kInfinibandController = 0x020700;

constexpr pci::Description kDescription{.vendor_id = kPciVendorId,
                                        .device_id = kPciDeviceId,
                                        .class_code = kInfinibandController,
                                        .bar_size = limits::kBarSize,
                                        .vectors = limits::kVectors,
                                        .vector_table_offset = 0x4000,
                                        .pending_bits_offset = 0x5000};

// Big-endian words at the start of the BAR. The others read as 0, which says "ready" and "healthy".
enum Register : uint64_t {
  kFirmwareVersion = 0x0000,
  kInterfaceVersion = 0x0004,
  kCommandQueueHigh = 0x0010,
  kCommandQueueLow = 0x0014,
  kCommandDoorbell = 0x0018,
  kTimerHigh = 0x1000,
  kTimerLow = 0x1004,
  kHealthCounter = 0x1010,
};
constexpr size_t kRegisterSize = 4;

// Firmware 16.0.0, which no card has had, with version 5 of the command queue.
constexpr uint32_t kFirmwareMajor = 16;
constexpr uint32_t kCommandQueueVersion = 5;

constexpr uint64_t kPageSize = 1U << limits::kLogPageSize;

// Within a doorbell page.
enum Doorbell : uint64_t {
  kArmCq = 0x020,
  kArmEq = 0x040,
  kUpdateEq = 0x048,
  kFirstSend = 0x800,
};
constexpr uint64_t kSendDoorbellStride = 0x100;

}  // namespace

Device::Device(pci::GuestMemory& memory, pci::Interrupts& interrupts, const engine::Clock& clock,
               const Settings& settings)
    : memory_(memory),
      interrupts_(interrupts),
      clock_(clock),
      settings_(settings),
      description_(kDescription) {
  if (settings.cable != nullptr) description_.class_code = pci::kEthernetController;
  reset();
}

Device::~Device() = default;

void Device::reset() {
  adapter_ =
      std::make_unique<Adapter>(memory_, interrupts_, clock_, settings_.card, settings_.cable);
  command_queue_high_ = command_queue_low_ = waiting_commands_ = 0;
}

uint32_t Device::read_register(uint64_t offset) const {
  switch (offset) {
    case kFirmwareVersion:
      return kFirmwareMajor;
    case kInterfaceVersion:
      return kCommandQueueVersion << 16;
    case kCommandQueueHigh:
      return command_queue_high_;
    case kCommandQueueLow:
      return command_queue_low_ | kLogCommandSlots << 4 | kLogCommandSlotSize;
    case kTimerHigh:
      return adapter_->timer.ticks() >> 32;
    case kTimerLow:
      return adapter_->timer.ticks();
    case kHealthCounter:  // The driver gives the device up if this stands still.
      return adapter_->timer.ticks() >> 16 & 0xffffff;
    default:
      return 0;
  }
}

void Device::read(uint64_t offset, std::span<uint8_t> into) {
  if (offset >= limits::kDeviceMemoryStart) {
    adapter_->device_memory.read(offset, into);
    return;
  }
  uint32_t word = read_register(offset - offset % kRegisterSize);
  for (uint8_t& byte : into) {
    byte = word >> 8 * (kRegisterSize - 1 - offset % kRegisterSize);
    if (++offset % kRegisterSize == 0) word = read_register(offset);
  }
}

void Device::write(uint64_t offset, std::span<const uint8_t> from) {
  const uint32_t page = offset / kPageSize;
  if (offset >= limits::kDeviceMemoryStart) {
    adapter_->device_memory.write(offset, from);
  } else if (page >= limits::kFirstUar) {
    if (adapter_->uars.find(page) != nullptr) ring_doorbell(page, offset % kPageSize, from);
  } else if (from.size() == kRegisterSize) {
    write_register(offset, big_endian(from));
  }
}

void Device::write_register(uint64_t offset, uint32_t value) {
  if (offset == kCommandQueueHigh) command_queue_high_ = value;
  if (offset == kCommandQueueLow) command_queue_low_ = value / kPageSize * kPageSize;
  if (offset == kCommandDoorbell) waiting_commands_ |= value;
}

void Device::ring_doorbell(uint32_t uar, uint64_t offset, std::span<const uint8_t> doorbell) {
  if (doorbell.size() == sizeof(uint32_t) && (offset == kArmEq || offset == kUpdateEq)) {
    adapter_->events.ring_doorbell(uar, doorbell, offset == kArmEq);
  }
  if (doorbell.size() != sizeof(uint64_t)) return;
  if (offset == kArmCq) adapter_->cqs.ring_doorbell(uar, doorbell);
  if (offset >= kFirstSend && offset % kSendDoorbellStride == 0) {
    adapter_->qps.ring_doorbell(uar, doorbell);
    if (adapter_->nic) adapter_->nic->sqs.ring_doorbell(uar, doorbell);
  }
}

void Device::run_commands() {
  if (waiting_commands_ == 0) return;
  // The driver polls for the command that creates its EQ for commands, and expects no event for it.
  const bool by_event = adapter_->events.reports_commands();
  const uint64_t queue = uint64_t{command_queue_high_} << 32 | command_queue_low_;
  const auto execute = [&](const Command& command) {
    execute_command(*adapter_, command, settings_.log);
  };
  uint32_t done = 0;
  for (uint32_t slot = 0; slot < 1U << kLogCommandSlots; ++slot) {
    if ((waiting_commands_ >> slot & 1) != 0 &&
        serve_command_slot(memory_, queue + (slot << kLogCommandSlotSize), execute)) {
      done |= 1U << slot;
    }
  }
  waiting_commands_ = 0;
  if (by_event && done != 0) adapter_->events.report_commands(done);
}

std::optional<std::chrono::nanoseconds> Device::run() {
  // A card's data path is far quicker than its firmware, so work that was posted first goes first.
  std::optional<engine::Time> next = adapter_->nic ? adapter_->nic->run() : std::nullopt;
  adapter_->engine.run();
  // A command can give the queues work.
  if (adapter_->nic && waiting_commands_ != 0) next = clock_.now();
  run_commands();

  next = engine::sooner(next, adapter_->cqs.run());
  next = engine::sooner(next, adapter_->engine.next_run());
  if (!next) return std::nullopt;
  const engine::Time now = clock_.now();
  return std::max(*next, now) - now;
}

}  // namespace models::connectx
