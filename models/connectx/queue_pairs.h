// All queue pairs: their commands, doorbells and multicast groups.
#pragma once

#include <map>
#include <set>

#include "connectx/object_table.h"
#include "connectx/queue_pair.h"

namespace models::connectx {

class QueuePairs {
 public:
  explicit QueuePairs(const QueuePair::Surroundings& surroundings);

  void create(const Command& command);
  void destroy(const Command& command);
  QueuePair& named_by(const Command& command) const { return qps_.at(command.object()); }

  void attach(const Command& command);
  void detach(const Command& command);

  void ring_doorbell(uint32_t uar, ConstBytes doorbell);
  void resume(const Command& command);

 private:
  QueuePair::Surroundings surroundings_;
  ObjectTable<QueuePair> qps_;
  std::map<engine::Gid, std::set<uint32_t>> groups_;  // Kept here to enforce the limits.
};

}  // namespace models::connectx
