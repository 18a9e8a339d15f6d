#include "connectx/device_memory.h"

#include "connectx/device_limits.h"

namespace models::connectx {
namespace {

namespace allocation {
constexpr Field kLogAlignmentInUnits{0x78, 8};
constexpr Field kRangeStart{0x80, 64};
constexpr Field kRangeSize{0xc0, 32};
constexpr Field kSize{0xe0, 32};
constexpr Field kResult{0x40, 64};
}  // namespace allocation

namespace release {
constexpr Field kStart{0x80, 64};
constexpr Field kSize{0xc0, 32};
}  // namespace release

constexpr uint64_t kUnit = 1U << limits::kLogDeviceMemoryUnit;

}  // namespace

// The driver chooses some pages of the BAR, and the firmware places the block within them.
void DeviceMemory::allocate(const Command& command) {
  const uint64_t first = get(command.in, allocation::kRangeStart);
  const uint64_t range = get(command.in, allocation::kRangeSize);
  const uint64_t size = get(command.in, allocation::kSize);
  const uint64_t log_alignment = get(command.in, allocation::kLogAlignmentInUnits);
  require(size != 0 && size % kUnit == 0, "no such size of device memory");
  require(log_alignment <= limits::kLogDeviceMemoryAlignment, "no such alignment");
  require(first >= limits::kDeviceMemoryStart && first < limits::kBarSize &&
              range <= limits::kBarSize - first,
          "the range lies outside the window of device memory");
  require(size <= limits::kDeviceMemorySize - allocated_, "the device's memory is used up",
          CommandStatus::LimitExceeded);

  const uint64_t alignment = kUnit << log_alignment;
  uint64_t start = (first + alignment - 1) / alignment * alignment;
  while (start + size <= first + range && !is_free(start, size)) start += alignment;
  require(start + size <= first + range, "the range has no room", CommandStatus::NoResources);

  blocks_.emplace(start, size);
  allocated_ += size;
  put(command.out, allocation::kResult, start);
}

void DeviceMemory::release(const Command& command) {
  const auto block = blocks_.find(get(command.in, release::kStart));
  require(block != blocks_.end() && block->second.size() == get(command.in, release::kSize),
          "no such block of device memory", CommandStatus::BadResource);
  allocated_ -= block->second.size();
  blocks_.erase(block);
}

bool DeviceMemory::is_free(uint64_t address, uint64_t length) const {
  const auto after = blocks_.lower_bound(address + length);
  if (after == blocks_.begin()) return true;
  const auto& [start, bytes] = *std::prev(after);
  return start + bytes.size() <= address;
}

bool DeviceMemory::holds(uint64_t address, uint64_t length) const {
  const auto after = blocks_.upper_bound(address);
  if (after == blocks_.begin()) return false;
  const auto& [start, bytes] = *std::prev(after);
  return address - start <= bytes.size() && length <= bytes.size() - (address - start);
}

bool DeviceMemory::read(uint64_t address, Bytes into) const {
  if (!holds(address, into.size())) {
    std::ranges::fill(into, 0xff);
    return false;
  }
  const auto& [start, bytes] = *std::prev(blocks_.upper_bound(address));
  put_bytes(into, 0, part(ConstBytes(bytes), address - start, into.size()));
  return true;
}

bool DeviceMemory::write(uint64_t address, ConstBytes from) {
  if (!holds(address, from.size())) return false;
  auto& [start, bytes] = *std::prev(blocks_.upper_bound(address));
  put_bytes(bytes, address - start, from);
  return true;
}

}  // namespace models::connectx
