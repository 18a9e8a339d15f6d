#include "connectx/umr.h"

#include <vector>

#include "connectx/wqe.h"

namespace models::connectx {
namespace {

using engine::Status;

constexpr Field kInline{0, 1};
constexpr Field kMustBeInUse{1, 1};
constexpr Field kMustBeFree{2, 1};
constexpr Field kHasOffset{3, 1};
constexpr Field kMustBeBoundHere{4, 1};
constexpr Field kUnits = bytes_at(0x04, 2);
constexpr Field kOffsetLow = bytes_at(0x06, 2);
constexpr Field kChanges = bytes_at(0x08, 8);
constexpr Field kOffsetHigh = bytes_at(0x10, 4);
constexpr size_t kContext = 0x30;
constexpr size_t kTranslation = kContext + sizeof(KeyContext);

// The bit in kChanges that selects each field.
constexpr std::pair<int, Field> kChangeable[] = {
    {0, key::kLength},
    {0, key::kCoversEverything},
    {1, key::kLogPageSize},
    {6, key::kStart},
    {7, key::kPd},
    {8, key::kRemoteInvalidate},
    {13, key::kVariant},
    {14, key::kQp},
    {17, key::kLocalRead},
    {18, key::kLocalWrite},
    {19, key::kRemoteRead},
    {20, key::kRemoteWrite},
    {21, key::kRemoteAtomic},
    {29, key::kFree},
};

bool may_change(const KeyContext& context, const UmrSender& sender, uint32_t key, ConstBytes umr) {
  if (!is_set(context, key::kAllowsUmr)) return false;
  if (!sender.privileged && get(context, key::kPd) != sender.pd) return false;
  if (is_set(umr, is_set(context, key::kFree) ? kMustBeInUse : kMustBeFree)) return false;
  return !is_set(umr, kMustBeBoundHere) || (get(context, key::kQp) == sender.qpn &&
                                            get(context, key::kVariant) == key::variant_of(key));
}

// The new entries follow in the WQE, or a data segment there points to them.
Status fetch_entries(MemoryKeys& keys, const UmrSender& sender, ConstBytes umr, Bytes entries) {
  const ConstBytes rest = umr.subspan(kTranslation);
  if (is_set(umr, kInline)) {
    if (rest.size() < entries.size()) return Status::LocalQpOperationError;
    put_bytes(entries, 0, rest.first(entries.size()));
    return Status::Success;
  }
  if (rest.size() < kSegmentSize) return Status::LocalQpOperationError;
  const engine::Segment source = decode_data_segment(rest);
  if (source.length < entries.size()) return Status::LocalLengthError;
  const engine::Access access{sender.qpn, sender.pd, engine::Right::LocalRead, source.key,
                              source.address};
  return keys.read(access, entries) ? Status::Success : Status::LocalProtectionError;
}

// Each region behind a window must be of its PD, and writable if the window is.
bool regions_allow(const MemoryKeys& keys, const UmrSender& sender, const KeyContext& window,
                   ConstBytes entries) {
  const bool writes = is_set(window, key::kRemoteWrite) || is_set(window, key::kRemoteAtomic);
  for (; !entries.empty(); entries = entries.subspan(key::entry::kSize)) {
    if (!is_set(entries, key::entry::kLength)) continue;
    const MemoryKey* region =
        keys.find_valid(get(entries, key::entry::kKey), sender.qpn, get(window, key::kPd));
    if (region == nullptr || (writes && !is_set(region->context, key::kLocalWrite))) return false;
  }
  return true;
}

Status update_translation(MemoryKeys& keys, const UmrSender& sender, ConstBytes umr,
                          const KeyContext& context, Bytes translation) {
  const uint64_t size = get(umr, kUnits) * key::kTranslationUnit;
  if (size == 0) return Status::Success;
  const uint64_t offset =
      is_set(umr, kHasOffset)
          ? (get(umr, kOffsetHigh) << 16 | get(umr, kOffsetLow)) * key::kTranslationUnit
          : 0;
  if (offset + size > translation.size()) return Status::WindowBindError;

  std::vector<uint8_t> entries(size);
  const Status status = fetch_entries(keys, sender, umr, entries);
  if (status != Status::Success) return status;
  if (key::mode_of(context) == key::kIndirect && !regions_allow(keys, sender, context, entries)) {
    return Status::WindowBindError;
  }
  put_bytes(translation, offset, entries);
  return Status::Success;
}

}  // namespace

Status execute_umr(MemoryKeys& keys, const UmrSender& sender, uint32_t key, ConstBytes segments) {
  if (segments.size() < kTranslation) return Status::LocalQpOperationError;
  MemoryKey* target = keys.find(key);
  if (target == nullptr || !may_change(target->context, sender, key, segments)) {
    return Status::WindowBindError;
  }

  KeyContext changed = target->context;
  const uint64_t changes = get(segments, kChanges);
  for (const auto& [bit, field] : kChangeable) {
    if ((changes >> bit & 1) != 0) put(changed, field, get(segments.subspan(kContext), field));
  }
  if (!sender.privileged && get(changed, key::kPd) != sender.pd) return Status::WindowBindError;

  const Status status = update_translation(keys, sender, segments, changed, target->translation);
  if (status == Status::Success) target->context = changed;
  return status;
}

}  // namespace models::connectx
