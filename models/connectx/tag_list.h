// The list of tagged buffers of a tag-matching SRQ, and the WQE that changes it.
#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <vector>

#include "connectx/cqe.h"
#include "connectx/field.h"
#include "engine/work.h"

namespace models::connectx {

class TagList {
 public:
  struct Entry {
    uint16_t index;  // What the driver knows it by.
    uint64_t tag;
    uint64_t mask;
    engine::Segment buffer;
    bool active = false;
  };

  // What a list operation did, for its completion.
  struct Outcome {
    TagEvent event;
    bool succeeded;
    bool signaled;
    uint16_t unexpected;
  };

  explicit TagList(uint32_t log_size) : in_use_(size_t{1} << log_size) {}

  // `segments` is the WQE after its control segment. A malformed one changes and returns nothing.
  std::optional<Outcome> execute(ConstBytes segments);

  // Takes the oldest entry that matches. Its index stays in use until release().
  std::optional<Entry> match(uint64_t tag);
  void release(uint16_t index) { in_use_[index] = false; }

  void count_unexpected() { ++unexpected_; }

 private:
  bool append(ConstBytes segments);
  bool remove(uint16_t index);

  std::list<Entry> entries_;
  std::vector<bool> in_use_;
  uint16_t next_index_ = 0;

  // Software may be about to give an unexpected message to a buffer that it has just added. So a
  // new entry is not active until software has seen every such message.
  uint16_t unexpected_ = 0;
  uint16_t seen_ = 0;
};

}  // namespace models::connectx
