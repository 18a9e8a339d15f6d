#include "connectx/nic/flow_tables.h"

namespace models::connectx::nic {
namespace {

// In every command about a table or its parts.
constexpr Field kPipeline{0x080, 8};
constexpr Field kTable{0x0a8, 24};

namespace table {
constexpr Field kMissAction{0x0c4, 4};
constexpr Field kLevel{0x0c8, 8};
constexpr Field kLogSize{0x0d8, 8};
constexpr Field kMissTable{0x0e8, 24};
}  // namespace table

namespace group {
constexpr Field kNumber{0x0c0, 32};
constexpr Field kFirst{0x0e0, 32};
constexpr Field kLast{0x120, 32};
constexpr Field kUsedParts{0x1f8, 8};  // A bit for each 64 bytes of the mask.
constexpr size_t kMask = 0x40;
}  // namespace group

namespace entry {
constexpr Field kIndex{0x100, 32};
constexpr Field kGroup{0x220, 32};
constexpr Field kFlowTag{0x248, 24};
constexpr Field kActions{0x270, 16};
constexpr Field kDestinations{0x288, 24};
constexpr Field kCounters{0x2a8, 24};
constexpr size_t kValue = 0x80;
constexpr size_t kList = 0x340;  // The destinations, and then the counters.
constexpr size_t kItemSize = 8;
}  // namespace entry

enum Action : uint16_t { kAllow = 1, kDrop = 2, kForward = 4, kCount = 8 };
enum Destination : uint8_t { kToTable = 1, kToInterface = 2 };

Pipeline pipeline_of(const Command& command) {
  const auto pipeline = static_cast<Pipeline>(get(command.in, kPipeline));
  require(pipeline == Pipeline::Receive || pipeline == Pipeline::Send ||
              pipeline == Pipeline::SniffReceived || pipeline == Pipeline::SniffSent,
          "no such type of table");
  return pipeline;
}

}  // namespace

FlowTables::Table::Table(uint32_t /*number*/, const Command& create)
    : pipeline(pipeline_of(create)),
      level(get(create.in, table::kLevel)),
      log_size(get(create.in, table::kLogSize)) {
  require(log_size <= limits::kLogFlowTableSize, "the table is too large");
}

FlowTables::Group::Group(uint32_t /*number*/, const Command& create)
    : first(get(create.in, group::kFirst)),
      last(get(create.in, group::kLast)),
      mask(get_bytes<sizeof mask>(create.in, group::kMask)) {
  const uint64_t used = get(create.in, group::kUsedParts);
  for (size_t i = 0; i < mask.size(); ++i) mask[i] *= used >> i / 64 & 1;
}

bool FlowTables::Entry::matches(const FlowKey& key) const {
  for (size_t i = 0; i < key.size(); ++i) {
    if (((key[i] ^ value[i]) & group->mask[i]) != 0) return false;
  }
  return true;
}

FlowTables::Table& FlowTables::table_named_by(const Command& command) const {
  Table& table = tables_.at(get(command.in, kTable));
  require(table.pipeline == pipeline_of(command), "the table has another type");
  return table;
}

uint32_t FlowTables::successor(const Table& table, uint32_t number) const {
  const Table& next = tables_.at(number);
  require(next.pipeline == table.pipeline && next.level > table.level,
          "a table can lead only to a higher one of its type");
  return number;
}

std::optional<uint32_t> FlowTables::miss_table(const Table& table, const Command& command) const {
  require(get(command.in, table::kMissAction) <= 1, "no such action for a miss");
  if (!is_set(command.in, table::kMissAction)) return std::nullopt;
  return successor(table, get(command.in, table::kMissTable));
}

void FlowTables::create(const Command& command) {
  const std::optional<uint32_t> on_miss = miss_table(Table(0, command), command);
  const uint32_t number = tables_.add(command);
  tables_.at(number).on_miss = on_miss;
  command.return_object(number);
}

void FlowTables::modify(const Command& command) {
  Table& table = table_named_by(command);
  table.on_miss = miss_table(table, command);
}

void FlowTables::destroy(const Command& command) {
  table_named_by(command);
  const uint32_t number = get(command.in, kTable);
  tables_.remove(number);
  std::erase_if(roots_, [&](const auto& root) { return root.second == number; });
}

void FlowTables::set_root(const Command& command) {
  constexpr uint16_t kDisconnect = 1;
  if (command.modifier() == kDisconnect) {
    roots_.erase(pipeline_of(command));
  } else {
    const Pipeline pipeline = table_named_by(command).pipeline;
    roots_[pipeline] = get(command.in, kTable);
  }
}

void FlowTables::create_group(const Command& command) {
  Table& table = table_named_by(command);
  const Group wanted(0, command);
  require(wanted.first <= wanted.last && wanted.last >> table.log_size == 0,
          "the group does not lie in the table");
  for (const auto& [number, other] : table.groups) {
    require(wanted.last < other->first || other->last < wanted.first, "the groups overlap");
  }
  command.return_object(table.groups.add(command));
}

void FlowTables::destroy_group(const Command& command) {
  table_named_by(command).groups.remove(get(command.in, group::kNumber));
}

void FlowTables::read_destinations(const Table& table, const Command& command, Entry& entry) const {
  const size_t destinations = get(command.in, entry::kDestinations);
  const size_t items = destinations + get(command.in, entry::kCounters);
  require(items <= 1U << limits::kLogFlowDestinations, "too many destinations");
  require(items * entry::kItemSize <= command.in.size() - entry::kList, "the list is cut short",
          CommandStatus::BadInputLength);
  for (size_t i = 0; i < items; ++i) {
    const ConstBytes item = part(command.in, entry::kList + i * entry::kItemSize, entry::kItemSize);
    const uint32_t number = get(item, bytes_at(1, 3));
    if (i >= destinations) {
      counters_.at(entry.counters.emplace_back(get(item, bytes_at(0, 4))));
    } else if (item[0] == kToTable) {
      entry.tables.push_back(successor(table, number));
    } else {
      require(item[0] == kToInterface && table.pipeline != Pipeline::Send, "no such destination");
      interfaces_.require_interface(entry.interfaces.emplace_back(number));
    }
  }
}

// The driver gives the whole entry, also when it changes a part.
void FlowTables::set_entry(const Command& command) {
  Table& table = table_named_by(command);
  const uint32_t index = get(command.in, entry::kIndex);
  const uint64_t actions = get(command.in, entry::kActions);
  require((actions & ~(kAllow | kDrop | kForward | kCount)) == 0, "no such action");
  Entry entry{.group = table.groups.share(get(command.in, entry::kGroup)),
              .value = get_bytes<sizeof(FlowKey)>(command.in, entry::kValue),
              .flow_tag = static_cast<uint32_t>(get(command.in, entry::kFlowTag)),
              .drops = (actions & kDrop) != 0};
  require(entry.group->first <= index && index <= entry.group->last,
          "the entry is not in its group");
  read_destinations(table, command, entry);
  table.entries[index] = std::move(entry);
}

void FlowTables::delete_entry(const Command& command) {
  require(table_named_by(command).entries.erase(get(command.in, entry::kIndex)) == 1,
          "no such entry", CommandStatus::BadResource);
}

void FlowTables::allocate_counter(const Command& command) {
  command.return_object(counters_.add());
}

void FlowTables::release_counter(const Command& command) { counters_.remove(command.object()); }

void FlowTables::query_counter(const Command& command) {
  constexpr Field kClear{0x0c0, 1};
  constexpr Field kCounter{0x0e0, 32};
  Counter& counter = counters_.at(get(command.in, kCounter));
  put(command.out, bytes_at(0x10, 8), counter.packets);
  put(command.out, bytes_at(0x18, 8), counter.bytes);
  if (is_set(command.in, kClear)) counter.packets = counter.bytes = 0;
}

Steering FlowTables::steer(Pipeline pipeline, const ethernet::Headers& headers, size_t size) {
  const auto root = roots_.find(pipeline);
  if (root == roots_.end()) return {};
  const FlowKey key = flow_key_of(headers);
  Steering steering;
  std::vector<uint32_t> ahead{root->second};
  std::set<uint32_t> visited;
  while (!ahead.empty()) {
    const uint32_t number = ahead.back();
    ahead.pop_back();
    const Table* table = tables_.find(number);
    if (table == nullptr || !visited.insert(number).second) continue;
    const auto hit = std::ranges::find_if(
        table->entries, [&](const auto& each) { return each.second.matches(key); });
    if (hit == table->entries.end()) {
      if (table->on_miss) ahead.push_back(*table->on_miss);
      continue;
    }
    const Entry& entry = hit->second;
    for (const uint32_t each : entry.counters) {
      if (Counter* counter = counters_.find(each)) {
        ++counter->packets;
        counter->bytes += size;
      }
    }
    steering.dropped = steering.dropped || entry.drops;
    if (entry.drops) continue;
    for (const uint32_t each : entry.interfaces) steering.targets.push_back({each, entry.flow_tag});
    ahead.insert(ahead.end(), entry.tables.begin(), entry.tables.end());
  }
  return steering;
}

}  // namespace models::connectx::nic
