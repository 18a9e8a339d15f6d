// Flow tables, which decide where a frame goes, and the counters of their entries.
//
// A table is a row of entries, and the first that matches decides. A group is a range of entries
// that share a mask. An entry or a miss can lead on to a table of a higher level.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "connectx/device_limits.h"
#include "connectx/nic/flow_key.h"
#include "connectx/nic/receive_interfaces.h"
#include "connectx/object_table.h"

namespace models::connectx::nic {

// Each has its own tables, and its own first table.
enum class Pipeline : uint8_t { Receive = 0, Send = 1, SniffReceived = 5, SniffSent = 6 };

struct Steering {
  struct Target {
    uint32_t interface;
    uint32_t flow_tag;
  };

  std::vector<Target> targets;
  bool dropped = false;
};

class FlowTables {
 public:
  explicit FlowTables(const ReceiveInterfaces& interfaces) : interfaces_(interfaces) {}

  void create(const Command& command);
  void modify(const Command& command);
  void destroy(const Command& command);
  void set_root(const Command& command);
  void create_group(const Command& command);
  void destroy_group(const Command& command);
  void set_entry(const Command& command);
  void delete_entry(const Command& command);

  void allocate_counter(const Command& command);
  void query_counter(const Command& command);
  void release_counter(const Command& command);

  // Counts the frame, which has `size` bytes on the wire, at the entries that it matches.
  Steering steer(Pipeline pipeline, const ethernet::Headers& headers, size_t size);

 private:
  struct Group {
    Group(uint32_t /*number*/, const Command& create);

    uint32_t first;
    uint32_t last;
    FlowKey mask;
  };

  struct Entry {
    bool matches(const FlowKey& key) const;

    std::shared_ptr<Group> group;
    FlowKey value{};
    uint32_t flow_tag = 0;
    bool drops = false;
    std::vector<uint32_t> interfaces;
    std::vector<uint32_t> tables;
    std::vector<uint32_t> counters;
  };

  struct Table {
    Table(uint32_t /*number*/, const Command& create);

    Pipeline pipeline;
    uint32_t level;
    uint32_t log_size;
    std::optional<uint32_t> on_miss;
    ObjectTable<Group> groups{1, 1U << limits::kLogNicObjects};
    std::map<uint32_t, Entry> entries;
  };

  struct Counter {
    explicit Counter(uint32_t /*number*/) {}

    uint64_t packets = 0;
    uint64_t bytes = 0;
  };

  Table& table_named_by(const Command& command) const;
  uint32_t successor(const Table& table, uint32_t number) const;
  std::optional<uint32_t> miss_table(const Table& table, const Command& command) const;
  void read_destinations(const Table& table, const Command& command, Entry& entry) const;

  const ReceiveInterfaces& interfaces_;
  ObjectTable<Table> tables_{1, 1U << limits::kLogNicObjects};
  ObjectTable<Counter> counters_{1, 1U << limits::kLogNicObjects};
  std::map<Pipeline, uint32_t> roots_;
};

}  // namespace models::connectx::nic
