#include "efa/memory_regions.h"

#include <utility>

namespace models::efa {
namespace {

// A chunk of a chained list holds the addresses of pages of the list, and then the next chunk's.
constexpr size_t kAddressesInChunk = (limits::kPageSize - sizeof(ControlBuffer)) / sizeof(uint64_t);

bool grants(uint8_t rights, engine::Right right) {
  switch (right) {
    case engine::Right::LocalRead:
      return true;
    case engine::Right::LocalWrite:
      return (rights & RegisterRegion::kLocalWrite) != 0;
    case engine::Right::RemoteRead:
      return (rights & RegisterRegion::kRemoteRead) != 0;
    case engine::Right::RemoteWrite:
      return (rights & RegisterRegion::kRemoteWrite) != 0;
    default:
      return false;
  }
}

}  // namespace

uint32_t MemoryRegions::add(const RegisterRegion& command, std::shared_ptr<Handle> pd) {
  require(command.log_page_size < 32 && (limits::kPageSizes >> command.log_page_size & 1) != 0,
          "a bad page size");
  require(command.rights < 8, "an unknown right");
  require(command.length == 0 || command.length - 1 <= UINT64_MAX - command.iova,
          "the addresses wrap around");
  const uint64_t page_size = uint64_t{1} << command.log_page_size;
  require(command.length <= limits::kPages * page_size, "the region is too long");
  const size_t count = (command.iova % page_size + command.length + page_size - 1) / page_size;
  require(pages_ + count <= limits::kPages, "too many pages", AdminStatus::NoResources);

  const uint32_t key = regions_.add(command, std::move(pd), read_pages(command, count));
  pages_ += count;
  return key;
}

void MemoryRegions::remove(uint32_t key) {
  pages_ -= regions_.at(key).pages.size();
  regions_.remove(key);
}

std::vector<uint64_t> MemoryRegions::read_pages(const RegisterRegion& command, size_t count) const {
  if ((command.header.flags & CommandHeader::kHasBuffer) == 0) {
    require(count <= command.pages.size(), "the command has too few pages");
    return {command.pages.begin(), command.pages.begin() + count};
  }
  const auto buffer = overlay<ControlBuffer>(command.pages);
  const bool chained = (command.header.flags & CommandHeader::kBufferIsIndirect) != 0;
  require(chained || buffer.length >= count * sizeof(uint64_t), "the list has too few pages");
  std::vector<uint64_t> pages(count);
  const std::span list(reinterpret_cast<uint8_t*>(pages.data()), count * sizeof(uint64_t));
  if (chained) {
    read_chained_list(buffer, list);
  } else {
    require(memory_.read(buffer.address.value(), list), "the list is not in memory");
  }
  return pages;
}

void MemoryRegions::read_chained_list(ControlBuffer chunk, std::span<uint8_t> into) const {
  const auto fetch = [&](uint64_t address, std::span<uint8_t> bytes) {
    require(memory_.read(address, bytes), "the list is not in memory");
  };
  for (size_t index = 0; !into.empty(); ++index) {
    if (index == kAddressesInChunk) {
      fetch(chunk.address.value() + index * sizeof(uint64_t), bytes_of(chunk));
      index = 0;
    }
    require((index + 1) * sizeof(uint64_t) + sizeof chunk <= chunk.length, "a chunk is too short");
    uint64_t page = 0;
    fetch(chunk.address.value() + index * sizeof page, bytes_of(page));
    const size_t size = std::min<size_t>(into.size(), limits::kPageSize);
    fetch(page, into.first(size));
    into = into.subspan(size);
  }
}

bool MemoryRegions::allows(const engine::Access& access, uint64_t length) {
  const Region* region = regions_.find(access.key);
  if (region == nullptr) return false;
  const RegisterRegion& given = region->as_registered;
  return given.pd == access.pd && grants(given.rights, access.right) &&
         access.address >= given.iova && length <= given.length &&
         access.address - given.iova <= given.length - length;
}

template <typename Byte, typename Copy>
bool MemoryRegions::copy(const engine::Access& access, std::span<Byte> bytes, Copy copy_page) {
  if (!allows(access, bytes.size())) return false;
  const Region& region = regions_.at(access.key);
  const uint64_t iova = region.as_registered.iova;
  const uint64_t page_size = uint64_t{1} << region.as_registered.log_page_size;
  for (uint64_t offset = access.address - iova + iova % page_size; !bytes.empty();) {
    const size_t size = std::min<uint64_t>(bytes.size(), page_size - offset % page_size);
    copy_page(region.pages.at(offset / page_size) + offset % page_size, bytes.first(size));
    offset += size;
    bytes = bytes.subspan(size);
  }
  return true;
}

bool MemoryRegions::read(const engine::Access& access, std::span<uint8_t> into) {
  return copy(access, into, [&](uint64_t address, auto part) { memory_.read(address, part); });
}

bool MemoryRegions::write(const engine::Access& access, std::span<const uint8_t> from) {
  return copy(access, from, [&](uint64_t address, auto part) { memory_.write(address, part); });
}

}  // namespace models::efa
