// ibv_wr_atomic_write: eight bytes that are stored at once, behind earlier Writes. It has no man
// page, so nothing here is a `must`.
#include "rules.h"

using namespace conform;

namespace {

const Source eight_bytes =
    ibta("oA19-28, paraphrased in Linux sw/rxe/rxe_resp.c", "an atomic write carries eight bytes");
const Source commits = practice("a log's tail pointer is stored atomically, after its records");

#if CONFORM_RDMA_CORE >= 44
Connection connect_for_atomic_writes() {
  QpOptions options = unhurried();
  options.api = Api::wr;
  options.more_wr_operations = IBV_QP_EX_WITH_ATOMIC_WRITE;
  return connect(options, options);  // The far end must know the operation too.
}

Status post_atomic_write(const QueuePair& qp, const Buffer& value, const Span& target) {
  ibv_qp_ex* extended = qp.extended();
  ibv_wr_start(extended);
  extended->wr_id = 0xa70;
  extended->wr_flags = IBV_SEND_SIGNALED;
  ibv_wr_atomic_write(extended, target.rkey, target.address, value.data());
  return ibv_wr_complete(extended);
}
#endif

}  // namespace

CASE(stores_eight_bytes,
     should("An atomic write stores its eight bytes as they are, and no others"),
     basis(eight_bytes)) {
#if CONFORM_RDMA_CORE >= 44
  auto [qp, peer] = connect_for_atomic_writes();
  const auto target = peer.expose(pattern(24));

  ASSERT_THAT(post_atomic_write(qp, qp.buffer(pattern(8, 1)), target.slice(8, 8)), Accepted());

  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_ATOMIC_WRITE, 0xa70));
  settle(qp, peer);
  EXPECT_THAT(target, Holds(pattern(24).with(8, pattern(8, 1))));
#else
  skip_without_header("ibv_wr_atomic_write", 44);
#endif
}

CASE(follows_earlier_writes,
     should("Once the peer sees an atomic write's value, it sees the Writes posted before it"),
     basis(commits)) {
#if CONFORM_RDMA_CORE >= 44
  auto [qp, peer] = connect_for_atomic_writes();
  const auto log = peer.expose(zeros(long_transfer));
  const auto tail = peer.expose(zeros(8));
  const auto value = qp.buffer(pattern(8));
  ASSERT_THAT(qp.post(write(qp.buffer(pattern(long_transfer)), log).unsignaled()), Accepted());

  ASSERT_THAT(post_atomic_write(qp, value, tail), Accepted());

  Completion done;
  eventually([&] {
    if (!done.arrived()) done = qp.next_send_completion(at_once);
    return Failed().met_by(done) || tail.peek() != zeros(8);
  });
  const Bytes log_then = log.peek();
  ASSERT_THAT(tail.peek(), Holds(pattern(8))) << done.symbol();
  EXPECT_THAT(log_then, Holds(pattern(long_transfer)));
#else
  skip_without_header("ibv_wr_atomic_write", 44);
#endif
}

CASE(a_misaligned_target_is_left_alone,
     should("An atomic write to an address that is no multiple of 8 fails, and changes nothing"),
     basis(practice("a store that straddles two words cannot be made at once"))) {
#if CONFORM_RDMA_CORE >= 44
  auto [qp, peer] = connect_for_atomic_writes();
  const auto target = peer.expose(pattern(24));

  const Status posted = post_atomic_write(qp, qp.buffer(pattern(8, 1)), target.slice(4, 8));

  EXPECT_TRUE(!posted.ok() || Failed().met_by(qp.next_send_completion()));
  EXPECT_THAT(target, Unchanged());
#else
  skip_without_header("ibv_wr_atomic_write", 44);
#endif
}
