#include "efa/device.h"

#include "efa/adapter.h"
#include "efa/firmware.h"

namespace models::efa {
namespace {

constexpr uint16_t kAmazon = 0x1d0f;

constexpr pci::Description kDescription{.vendor_id = kAmazon,
                                        .device_id = limits::kDeviceId,
                                        .subsystem_id = limits::kDeviceId,
                                        .class_code = pci::kEthernetController,
                                        .bar_size = limits::kRegisterBarSize,
                                        .second_bar_size = limits::kMemoryBarSize,
                                        .vectors = limits::kVectors,
                                        .vector_table_offset = 0x2000,
                                        .pending_bits_offset = 0x3000};

constexpr size_t kWord = sizeof(uint32_t);

constexpr uint32_t kOldestVersion = 1;  // That the driver accepts.
constexpr uint32_t kDmaAddressBits = 48 << 8;
constexpr uint32_t kResetPolls = 31 << 1;
constexpr uint32_t kReset = 0x01;
constexpr uint32_t kReady = 0x01;
constexpr uint32_t kResetting = 0x08;
constexpr uint32_t kArmEq = 1U << 31;

uint16_t depth_in(uint32_t shape) { return shape; }
uint8_t vector_in(uint32_t shape) { return shape >> 24; }

}  // namespace

Device::Device(pci::GuestMemory& memory, pci::Interrupts& interrupts, const engine::Clock& clock,
               uint8_t card, std::FILE* log)
    : memory_(memory), interrupts_(interrupts), clock_(clock), card_(card), log_(log) {
  reset();
}

Device::~Device() = default;

const pci::Description& Device::description() const { return kDescription; }

void Device::reset() {
  adapter_ = std::make_unique<Adapter>(memory_, interrupts_, clock_, card_);
  written_ = {};
  answers_.reset();
  commands_taken_ = 0;
}

uint32_t Device::read_register(uint64_t offset) const {
  switch (offset) {
    case kVersion:
    case kControllerVersion:
      return kOldestVersion;
    case kCapabilities:
      return kDmaAddressBits | kResetPolls;
    case kStatus:
      return kReady | ((read_register(kControl) & kReset) != 0 ? kResetting : 0);
    default:
      return offset < kRegistersEnd ? written_.at(offset / kWord) : 0;
  }
}

uint64_t Device::address_in(Register low) const {
  return SplitAddress{read_register(low), read_register(low + kWord)}.value();
}

void Device::read(uint64_t offset, std::span<uint8_t> into) {
  for (uint8_t& byte : into) {
    byte = read_register(offset - offset % kWord) >> 8 * (offset % kWord);
    ++offset;
  }
}

void Device::write(uint64_t offset, std::span<const uint8_t> from) {
  if (offset >= limits::kRegisterBarSize) {
    offset -= limits::kRegisterBarSize;
    if (QueuePair* qp = adapter_->qps.find(offset / limits::kSendQueueBytes)) {
      qp->write_send_queue(offset % limits::kSendQueueBytes, from);
    }
    return;
  }
  if (from.size() != kWord || offset % kWord != 0) return;
  uint32_t value = 0;
  std::ranges::copy(from, bytes_of(value).begin());
  if (offset < kRegistersEnd) {
    write_register(offset, value);
  } else if (const Handle* uar = adapter_->uars.find(offset / limits::kPageSize)) {
    ring_doorbell(uar, offset % limits::kPageSize / kWord, value);
  }
}

void Device::write_register(uint32_t offset, uint32_t value) {
  if (offset == kControl && (value & kReset) != 0) reset();
  written_.at(offset / kWord) = value;
  if (offset == kReadRequest) answer_read(value);
  if (offset == kAnswerRingShape && std::has_single_bit(depth_in(value))) {
    answers_.emplace(memory_, address_in(kAnswerRing), depth_in(value));
  }
  if (offset == kEqDoorbell && (value & kArmEq) != 0) {
    if (EventQueue* eq = adapter_->eqs.find(value & UINT16_MAX)) eq->arm();
  }
}

// The driver reads no register itself. It asks, and polls its memory for the request's number.
void Device::answer_read(uint32_t request) {
  const uint64_t answer = address_in(kReadAnswer);
  const uint32_t value = read_register(request >> 16);
  const auto number_and_offset = bytes_of(request);
  memory_.write(answer + kWord, bytes_of(value));
  memory_.write(answer + 1, number_and_offset.subspan(1));
  memory_.publish(answer, number_and_offset.first(1));
}

void Device::ring_doorbell(const Handle* uar, uint32_t word, uint32_t value) {
  if (word >= limits::kFirstCqDoorbell) {
    CompletionQueue* cq = adapter_->cqs.find(word - limits::kFirstCqDoorbell);
    if (cq != nullptr) cq->ring_doorbell(uar, value);
  } else if (word >= limits::kFirstReceiveDoorbell) {
    QueuePair* qp = adapter_->qps.find(word - limits::kFirstReceiveDoorbell);
    if (qp != nullptr) qp->ring_receive_doorbell(uar, value);
  } else if (QueuePair* qp = adapter_->qps.find(word - limits::kFirstSendDoorbell)) {
    qp->ring_send_doorbell(uar, value);
  }
}

void Device::run_commands() {
  const uint16_t depth = depth_in(read_register(kCommandRingShape));
  const uint16_t waiting = read_register(kCommandDoorbell) - commands_taken_;
  if (!answers_ || waiting == 0 || waiting > depth) return;
  for (uint16_t i = 0; i < waiting; ++i) {
    Command command;
    memory_.read(address_in(kCommandRing) + commands_taken_++ % depth * sizeof command,
                 bytes_of(command));
    AdminCompletion completion = execute_command(*adapter_, command, log_);
    completion.commands_taken = commands_taken_;
    answers_->push(completion);
  }
  if (read_register(kInterruptMask) == 0) {
    interrupts_.raise(vector_in(read_register(kAnswerRingShape)));
  }
}

std::optional<std::chrono::nanoseconds> Device::run() {
  // A card's data path is far quicker than its firmware, so work that was posted first goes first.
  adapter_->engine.run();
  adapter_->srd.run();
  run_commands();

  const auto next = engine::sooner(adapter_->engine.next_run(), adapter_->srd.next_run());
  if (!next) return std::nullopt;
  const engine::Time now = clock_.now();
  return std::max(*next, now) - now;
}

}  // namespace models::efa
