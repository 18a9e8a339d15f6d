#include "connectx/memory_keys.h"

#include <utility>

#include "connectx/device_limits.h"

namespace models::connectx {
namespace {

using engine::Access;
using engine::Right;

constexpr size_t kContextInCommand = 0x10;
constexpr Field kUnitsInCommand = bytes_at(0x60, 4);
constexpr Field kPagesHaveFlags{0x60, 1};
constexpr uint32_t kFirstIndex = 0x10;

// A UMR writes whole blocks of this size, so a translation has room for its last one.
constexpr uint64_t kTranslationBlock = 64;

// The low bits of a page's entry are flags.
constexpr uint64_t kPageAddressMask = ~uint64_t{7};
constexpr uint8_t kPageIsReadable = 1;
constexpr uint8_t kPageIsWritable = 2;

Field bit_for(Right right) {
  switch (right) {
    case Right::LocalRead:
      return key::kLocalRead;
    case Right::LocalWrite:
      return key::kLocalWrite;
    case Right::RemoteRead:
      return key::kRemoteRead;
    case Right::RemoteWrite:
      return key::kRemoteWrite;
    case Right::RemoteAtomic:
      return key::kRemoteAtomic;
  }
  throw std::logic_error("an access asks for an unknown right");
}

bool covers(const KeyContext& context, uint64_t address, uint64_t length) {
  if (length - 1 > UINT64_MAX - address) return false;
  if (is_set(context, key::kCoversEverything)) return true;
  const uint64_t start =
      key::mode_of(context) == key::kDeviceMemory ? 0 : get(context, key::kStart);
  const uint64_t size = get(context, key::kLength);
  return address >= start && address - start <= size && length <= size - (address - start);
}

bool only_reads(Right right) { return right == Right::LocalRead || right == Right::RemoteRead; }

// The entry for the page of `address`, in a key that is a list of pages. Empty beyond the list.
ConstBytes entry_for(const MemoryKey& key, uint64_t address, size_t entry_size) {
  const uint64_t log_page_size = get(key.context, key::kLogPageSize);
  const uint64_t first_page = get(key.context, key::kStart) >> log_page_size;
  const uint64_t page = address >> log_page_size;
  const bool listed = log_page_size >= limits::kLogPageSize && page >= first_page &&
                      page - first_page < key.translation.size() / entry_size;
  if (!listed) return {};
  return part(ConstBytes(key.translation), (page - first_page) * entry_size, entry_size);
}

uint64_t offset_mask(const MemoryKey& key) {
  return (uint64_t{1} << get(key.context, key::kLogPageSize)) - 1;
}

}  // namespace

MemoryKeys::MemoryKeys(pci::GuestMemory& memory, DeviceMemory& device_memory)
    : memory_(memory), device_memory_(device_memory), keys_(kFirstIndex, 1U << limits::kLogKeys) {}

void MemoryKeys::create(const Command& command, const ObjectTable<Handle>& pds) {
  const auto context = get_bytes<sizeof(KeyContext)>(command.in, kContextInCommand);
  pds.at(get(context, key::kPd));
  const uint64_t mode = key::mode_of(context);
  require(mode <= key::kFixedIndirect || mode == key::kDeviceMemory, "no such kind of key");

  const uint64_t asked = get(context, key::kTranslationUnits) * key::kTranslationUnit;
  const uint64_t size = (asked + kTranslationBlock - 1) / kTranslationBlock * kTranslationBlock;
  const uint64_t given = get(command.in, kUnitsInCommand) * key::kTranslationUnit;
  require(given <= size, "the translation is longer than the key's");
  require(given <= command.page_list().size(), "the translation is cut short",
          CommandStatus::BadInputLength);
  require(size <= limits::kTranslationBytes - translation_bytes_, "no room for the translation",
          CommandStatus::LimitExceeded);

  const uint32_t index = keys_.add(context, size);
  std::vector<uint8_t>& translation = keys_.at(index).translation;
  put_bytes(translation, 0, command.page_list().first(given));
  if (mode == key::kPages && !is_set(command.in, kPagesHaveFlags)) {
    for (size_t end = sizeof(uint64_t); end <= given; end += sizeof(uint64_t)) {
      translation[end - 1] |= kPageIsReadable | kPageIsWritable;
    }
  }
  translation_bytes_ += size;
  command.return_object(index);
}

void MemoryKeys::destroy(const Command& command) {
  translation_bytes_ -= keys_.at(command.object()).translation.size();
  keys_.remove(command.object());
}

// After a page fault behind a window, the driver asks which regions the window has.
void MemoryKeys::query(const Command& command) const {
  const MemoryKey& key = keys_.at(command.object());
  const size_t size = std::min(key.translation.size(), command.out.size() - Command::kPageList);
  put_bytes(command.out, kContextInCommand, key.context);
  put_bytes(command.out, Command::kPageList, std::span(key.translation).first(size));
}

MemoryKey* MemoryKeys::find_valid(uint32_t key, uint32_t qpn, uint32_t pd) const {
  MemoryKey* found = find(key);
  if (found == nullptr) return nullptr;
  const KeyContext& context = found->context;
  const uint32_t bound_to = get(context, key::kQp);
  const bool valid = !is_set(context, key::kFree) &&
                     get(context, key::kVariant) == key::variant_of(key) &&
                     get(context, key::kPd) == pd && (bound_to == key::kAnyQp || bound_to == qpn);
  return valid ? found : nullptr;
}

bool MemoryKeys::translate(const Access& access, uint64_t length, Visit visit) const {
  if (length == 0) return true;
  if (access.key == kNullKey) {
    return access.right == Right::LocalRead || access.right == Right::LocalWrite;
  }
  Walk walk{std::move(visit), limits::kIndirections, 2U << limits::kLogIndirectEntries};
  return walk_key(access, length, walk);
}

bool MemoryKeys::walk_key(const Access& access, uint64_t length, Walk& walk) const {
  const MemoryKey* key = find_valid(access.key, access.qpn, access.pd);
  if (key == nullptr || !is_set(key->context, bit_for(access.right)) ||
      !covers(key->context, access.address, length)) {
    return false;
  }
  switch (key::mode_of(key->context)) {
    case key::kPhysical:
      return !walk.visit || walk.visit(Place::Bus, access.address, length);
    case key::kPages:
      return walk_pages(*key, access, length, walk.visit);
    case key::kFixedIndirect:
      return walk_fixed_indirect(*key, access, length, walk);
    case key::kDeviceMemory:
      return !walk.visit ||
             walk.visit(Place::Device, get(key->context, key::kStart) + access.address, length);
    default:
      return walk_indirect(*key, access, length, walk);
  }
}

// The flags of a page say whether the driver has mapped it. The key's own rights are checked apart.
bool MemoryKeys::walk_pages(const MemoryKey& key, const Access& access, uint64_t length,
                            const Visit& visit) {
  uint64_t address = access.address;
  if (entry_for(key, address, sizeof(uint64_t)).empty() ||
      entry_for(key, address + length - 1, sizeof(uint64_t)).empty()) {
    return false;
  }
  const uint64_t in_page = offset_mask(key);
  const uint8_t flag = only_reads(access.right) ? kPageIsReadable : kPageIsWritable;
  while (visit && length > 0) {
    const uint64_t page = big_endian(entry_for(key, address, sizeof(uint64_t)));
    const uint64_t piece = std::min(length, in_page - (address & in_page) + 1);
    const Place place = (page & flag) != 0 ? Place::Bus : Place::Absent;
    if (!visit(place, (page & kPageAddressMask) + (address & in_page), piece)) return false;
    address += piece;
    length -= piece;
  }
  return true;
}

bool MemoryKeys::walk_fixed_indirect(const MemoryKey& key, Access access, uint64_t length,
                                     Walk& walk) const {
  if (walk.indirections_left == 0) return false;
  --walk.indirections_left;
  access.right = only_reads(access.right) ? Right::LocalRead : Right::LocalWrite;

  const uint64_t in_page = offset_mask(key);
  for (uint64_t address = access.address; length > 0;) {
    const ConstBytes entry = entry_for(key, address, key::entry::kSize);
    if (entry.empty() || walk.entries_left-- == 0) return false;
    const uint64_t piece = std::min(length, in_page - (address & in_page) + 1);
    access.key = get(entry, key::entry::kKey);
    access.address = get(entry, key::entry::kAddress) + (address & in_page);
    const bool passed = access.key == kAbsentKey
                            ? !walk.visit || walk.visit(Place::Absent, 0, piece)
                            : walk_key(access, piece, walk);
    if (!passed) return false;
    address += piece;
    length -= piece;
  }
  ++walk.indirections_left;
  return true;
}

// A bind checks no range, and its region may go, so each access checks the region too. The window
// grants the remote right, and the region must allow its owner the same kind of access.
bool MemoryKeys::walk_indirect(const MemoryKey& key, Access access, uint64_t length,
                               Walk& walk) const {
  if (walk.indirections_left == 0) return false;
  --walk.indirections_left;
  access.right = only_reads(access.right) ? Right::LocalRead : Right::LocalWrite;

  uint64_t skip = access.address - get(key.context, key::kStart);
  for (ConstBytes entries = key.translation; length > 0;
       entries = entries.subspan(key::entry::kSize)) {
    if (entries.empty() || walk.entries_left-- == 0) return false;
    const uint64_t size = get(entries, key::entry::kLength);
    if (skip >= size) {
      skip -= size;
      continue;
    }
    const uint64_t piece = std::min(length, size - skip);
    access.key = get(entries, key::entry::kKey);
    access.address = get(entries, key::entry::kAddress) + std::exchange(skip, 0);
    if (!walk_key(access, piece, walk)) return false;
    length -= piece;
  }
  ++walk.indirections_left;
  return true;
}

bool MemoryKeys::allows(const Access& access, uint64_t length) {
  return translate(access, length, nullptr);
}

bool MemoryKeys::read(const Access& access, Bytes into) {
  if (access.key == kNullKey) std::ranges::fill(into, 0);
  return translate(access, into.size(), [&](Place place, uint64_t address, uint64_t length) {
    const Bytes piece = std::exchange(into, into.subspan(length)).first(length);
    if (place == Place::Device) return device_memory_.read(address, piece);
    return place == Place::Bus && memory_.read(address, piece);
  });
}

bool MemoryKeys::write(const Access& access, ConstBytes from) {
  return translate(access, from.size(), [&](Place place, uint64_t address, uint64_t length) {
    const ConstBytes piece = std::exchange(from, from.subspan(length)).first(length);
    if (place == Place::Device) return device_memory_.write(address, piece);
    return place == Place::Bus && memory_.write(address, piece);
  });
}

bool MemoryKeys::lacks_pages(const Access& access, uint64_t length) {
  const auto is_present = [](Place place, uint64_t /*address*/, uint64_t /*length*/) {
    return place != Place::Absent;
  };
  return !translate(access, length, is_present) && allows(access, length);
}

bool MemoryKeys::invalidate(uint32_t qpn, uint32_t pd, uint32_t rkey) {
  MemoryKey* key = find_valid(rkey, qpn, pd);
  if (key == nullptr || !is_set(key->context, key::kRemoteInvalidate)) return false;
  put(key->context, key::kFree, 1);
  return true;
}

}  // namespace models::connectx
