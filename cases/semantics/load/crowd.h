// Many connections that are all busy at once.
#pragma once

#include "../../verbs/qp/sharing.h"
#include "conform/conform.h"
#include "traffic.h"

namespace conform {

inline Source work_queues_complete() {
  return man("ibv_wr_post.3",
             "a request moves its bytes and, if signalled, ends in a completion with its wr_id");
}

// Posts `count` mixed requests on each connection, and collects nothing.
inline std::vector<Traffic> start_traffic(const std::vector<Connection>& connections,
                                          size_t count) {
  std::vector<Traffic> all;
  all.reserve(connections.size());
  for (const Connection& connection : connections) {
    all.emplace_back(connection, mixed(connection.qp, count), all.size());
    all.back().post_receives();
  }
  for (size_t i = 0; i < all.size(); ++i) {
    ASSERT_THAT(connections[i].qp.post(all[i].requests), Accepted()) << "connection " << i;
  }
  return all;
}

inline void expect_all_delivered(const std::vector<Traffic>& all) {
  for (size_t i = 0; i < all.size(); ++i) {
    ASSERT_THAT(all[i].collect(), EachCompletedOnceInOrder()) << "connection " << i;
    ASSERT_THAT(all[i], MovedExactlyItsBytes()) << "connection " << i;
  }
}

}  // namespace conform
