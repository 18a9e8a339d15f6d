// Posting more than a queue holds.
#include "conform/conform.h"
#include "conform/usual_qp.h"
#include "flawed_requests.h"

using namespace conform;

namespace {

const Source actual_depth =
    man("ibv_create_qp.3", "the returned depths are the most requests that can be outstanding");

const QpOptions short_queues{.send_depth = 4, .receive_depth = 4, .cq_entries = 2048};

// Providers round the depth up, not always visibly.
size_t far_more_than(uint32_t depth) { return 4 * size_t{depth} + 256; }

Posted overfill_receive_queue(const QueuePair& qp) {
  const Receive one = receive(qp.buffer(zeros(16), {.header = qp.header_bytes()}));
  return qp.post(std::vector(far_more_than(qp.granted().max_recv_wr), one));
}

// One call, so that nothing is polled meanwhile.
Posted overfill_send_queue(const QueuePair& qp, const Span& target) {
  const Request one = write(qp.buffer(pattern(8)), target);
  return qp.post_uncounted(std::vector(far_more_than(qp.granted().max_send_wr), one));
}

}  // namespace

CASE(a_full_receive_queue_refuses,
     should("A list that overflows the receive queue is refused with ENOMEM, where it overflows"),
     basis(actual_depth, practice("Programs take ENOMEM as the sign to post again later")),
     each(qp_type(rc, uc, ud))) {
  const QueuePair qp({.type = *qp_type, .receive_depth = 4});
  qp.advance(IBV_QPS_INIT);

  const Posted posted = overfill_receive_queue(qp);

  ASSERT_THAT(posted, FailsWith(ENOMEM));
  EXPECT_GE(posted.bad_index, qp.granted().max_recv_wr);
}

CASE(a_full_receive_queue_gives_a_positive_errno,
     must("ibv_post_recv reports a full queue as a positive errno"),
     basis(man("ibv_post_recv.3", "returns 0, or the value of errno"))) {
  const QueuePair qp(usual_qp(short_queues));
  qp.advance(IBV_QPS_INIT);

  const Posted posted = overfill_receive_queue(qp);

  require_refusal(posted);
  EXPECT_THAT(posted, ReturnsPositiveErrno());
}

CASE(the_receives_that_fitted_are_used,
     must("After an overflow, just the receives before bad_wr are used, and new ones fit again"),
     basis(man("ibv_post_recv.3", "posting stops at the first failure, which bad_wr names"))) {
  auto [qp, peer] = connect(usual_qp(short_queues));
  const auto source = peer.buffer(pattern(8));

  const Posted posted = overfill_receive_queue(qp);

  require_refusal(posted);
  ASSERT_GT(posted.bad_index, 0);
  for (int id = 1; id <= posted.bad_index; ++id) {
    SETUP_THAT(peer.post(send(source)), Accepted());
    ASSERT_THAT(qp.next_receive_completion(), Succeeded(IBV_WC_RECV, id));
    SETUP_THAT(peer.next_send_completion(), Succeeded());
  }
  EXPECT_THAT(send_one(peer, qp), Delivered());
}

CASE(a_full_send_queue_refuses,
     should("A list that overflows the send queue is refused with ENOMEM, and what fitted runs"),
     basis(actual_depth, practice("Programs take ENOMEM as the sign to poll and post again")),
     needs(rc_qp)) {
  auto [qp, peer] = connect(short_queues);

  const Posted posted = overfill_send_queue(qp, peer.expose(zeros(8)));

  EXPECT_THAT(posted, FailsWith(ENOMEM));
  ASSERT_GE(posted.bad_index, qp.granted().max_send_wr);
  for (int id = 1; id <= posted.bad_index; ++id) {
    ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_WRITE, id));
  }
  EXPECT_THAT(send_one(qp, peer), Delivered());
}

CASE(a_batch_that_overflows_is_dropped,
     must("When ibv_wr_complete refuses a batch that overflows the queue, none of it runs"),
     basis(man("ibv_wr_post.3", "a batch that fails is dropped as a whole")),
     needs(wr_api, rc_qp)) {
  QpOptions options = short_queues;
  options.api = Api::wr;
  auto [qp, peer] = connect(options);
  const auto target = peer.expose(zeros(8));

  const Posted posted = overfill_send_queue(qp, target);

  require_refusal(posted);
  record("returned", posted);
  ASSERT_THAT(send_one(qp, peer), Delivered());
  EXPECT_THAT(target, Unchanged());
}
