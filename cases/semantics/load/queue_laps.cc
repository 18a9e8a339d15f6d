// Work queues are rings: a slot must keep nothing of the request that it held a lap earlier.
#include "conform/conform.h"
#include "crowd.h"

using namespace conform;

namespace {

const Source queue_depths =
    man("ibv_create_qp.3", "the depths limit how many requests are outstanding at one time");

// Requests in one lap of both rings. A provider may grant far more than was asked, and may keep one
// slot empty.
size_t lap_of(const Connection& connection) {
  return 1 + std::max(connection.qp.granted().max_send_wr, connection.peer.granted().max_recv_wr);
}

}  // namespace

CASE(every_kind_of_request_takes_every_slot,
     must("Requests of all kinds, in rotation over many laps of the send queue, each do their own "
          "work"),
     basis(queue_depths, work_queues_complete()), tags("smoke"),
     each(qp_type(rc, uc, ud), both_apis)) {
  constexpr uint32_t depth = 7;
  const auto connection = connect(versatile(*qp_type, depth));
  const size_t laps = std::max<size_t>(3, operations_of(connection.qp).size());
  const Traffic traffic(connection, mixed(connection.qp, laps * lap_of(connection)));

  ASSERT_THAT(traffic.run(depth), EachCompletedOnceInOrder());

  EXPECT_THAT(traffic, MovedExactlyItsBytes());
}

CASE(a_depth_of_one_is_enough,
     must("Queues of depth 1 carry any number of requests, one after the other"),
     basis(queue_depths), each(qp_type(rc, ud), both_apis)) {
  const auto connection = connect(versatile(*qp_type, 1));
  const Traffic traffic(connection,
                        mixed(connection.qp, std::max<size_t>(20, 3 * lap_of(connection))));

  ASSERT_THAT(traffic.run(1), EachCompletedOnceInOrder());

  EXPECT_THAT(traffic, MovedExactlyItsBytes());
}

CASE(a_full_queue_takes_one_for_each_completion,
     must("Queues that are kept full accept a new request after each completion that is polled"),
     basis(queue_depths, iwarp_verbs("8.2.1", "reaping a completion frees its request's slot")),
     each(qp_type(rc, uc, ud), both_apis)) {
  constexpr uint32_t depth = 8;
  const auto connection = connect(versatile(*qp_type, depth));
  const Traffic traffic(connection, mixed(connection.qp, 3 * lap_of(connection)));

  ASSERT_THAT(traffic.stream(depth), EachCompletedOnceInOrder());

  EXPECT_THAT(traffic, MovedExactlyItsBytes());
}

CASE(a_short_gather_list_follows_a_long_one,
     must("A Send from one SGE carries nothing of the longer lists that its slot held before"),
     basis(man("ibv_post_send.3", "num_sge is the size of the request's gather list")),
     needs(rc_qp), each(both_apis)) {
  constexpr uint32_t depth = 4;
  const auto connection = connect(versatile(rc, depth));
  const size_t lap = lap_of(connection);
  std::vector<PlannedTransfer> transfers = repeated(2 * lap, {Operation::gathered_send, 200});
  transfers.resize(4 * lap, {Operation::send, 3});
  const Traffic traffic(connection, transfers);

  ASSERT_THAT(traffic.run(depth), EachCompletedOnceInOrder());

  EXPECT_THAT(traffic, MovedExactlyItsBytes());
}

CASE(inline_requests_share_the_slots,
     must("Inline Sends and other requests that take turns in the same slots each carry their own "
          "bytes"),
     basis(man("ibv_post_send.3", "the inline flag belongs to one request")), needs(inline_data),
     each(qp_type(rc, ud), both_apis), deadline(60)) {
  QpOptions options = versatile(*qp_type, 3);
  options.inline_bytes = small_inline_bytes;
  const auto connection = connect(options);
  const Traffic traffic(connection, mixed(connection.qp, 10 * lap_of(connection)));

  ASSERT_THAT(traffic.run(1), EachCompletedOnceInOrder());

  EXPECT_THAT(traffic, MovedExactlyItsBytes());
}

CASE(small_cqs_wrap_under_traffic,
     must("CQs that are just large enough for the outstanding requests lose nothing over many "
          "laps"),
     basis(man("ibv_create_cq.3", "a CQ has at least the entries that were asked for"),
           work_queues_complete()),
     each(qp_type(rc, ud)), deadline(60)) {
  constexpr int depth = 5;
  const auto connection = connect({.type = *qp_type, .cq_entries = depth});
  const size_t lap = connection.qp.send_cq()->cqe + 1;
  const Traffic traffic(connection, repeated(10 * lap, {Operation::send}));

  ASSERT_THAT(traffic.stream(depth), EachCompletedOnceInOrder());

  EXPECT_THAT(traffic, MovedExactlyItsBytes());
}
