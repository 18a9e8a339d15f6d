// ibv_wr_flush, which asks the peer to make earlier Writes visible or persistent.
#include "rules.h"

using namespace conform;

namespace {

const Source flush_rights =
    man("ibv_reg_mr.3", "each placement type of a remote flush has an access flag of its own");
const Source makes_visible = practice("a flush replaces the Read that follows a series of Writes");

const Parameter<bool> whole_region{{"range", false}, {"region", true}};

#if CONFORM_RDMA_CORE >= 46
unsigned flushable() { return remote_access() | IBV_ACCESS_FLUSH_GLOBAL; }

Connection connect_for_flushes() {
  QpOptions near = unhurried();
  near.api = Api::wr;
  near.more_wr_operations = IBV_QP_EX_WITH_FLUSH;
  const QueuePair qp(near);
  const Buffer probe = Buffer::unregistered(zeros(8));
  if (!own(ibv_reg_mr(qp.pd(), probe.data(), probe.size(), flushable())).get()) {
    unsupported("the device has no regions that can be flushed");
  }
  QpOptions far = unhurried();
  far.access = access_of(far) | IBV_ACCESS_FLUSH_GLOBAL;
  const Peer peer(far);
  connect(qp, peer);
  return {qp, peer};
}

Status post_flush(const QueuePair& qp, const Span& range, uint8_t level = IBV_FLUSH_RANGE) {
  ibv_qp_ex* extended = qp.extended();
  ibv_wr_start(extended);
  extended->wr_id = 0xf1;
  extended->wr_flags = IBV_SEND_SIGNALED;
  ibv_wr_flush(extended, range.rkey, range.address, range.length, IBV_FLUSH_GLOBAL, level);
  return ibv_wr_complete(extended);
}
#endif

}  // namespace

CASE(makes_earlier_writes_visible,
     should("Once a flush for global visibility has completed, the peer sees earlier Writes"),
     basis(flush_rights, makes_visible), each(whole_region)) {
#if CONFORM_RDMA_CORE >= 46
  auto [qp, peer] = connect_for_flushes();
  const auto target = peer.expose(zeros(long_transfer), {.access = flushable()});
  ASSERT_THAT(qp.post(write(qp.buffer(pattern(long_transfer)), target).unsignaled()), Accepted());

  ASSERT_THAT(post_flush(qp, target, *whole_region ? IBV_FLUSH_MR : IBV_FLUSH_RANGE), Accepted());

  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_FLUSH, 0xf1));
  EXPECT_THAT(target.peek(), Holds(pattern(long_transfer)));
#else
  skip_without_header("ibv_wr_flush", 46);
#endif
}

CASE(takes_no_receive_and_changes_nothing,
     should("A flush leaves its range as it was, and the next Send takes the first receive"),
     basis(makes_visible)) {
#if CONFORM_RDMA_CORE >= 46
  auto [qp, peer] = connect_for_flushes();
  const auto target = peer.expose(pattern(256), {.access = flushable()});
  peer.receive_into(zeros(8));

  ASSERT_THAT(post_flush(qp, target.slice(3, 100)), Accepted());

  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_FLUSH, 0xf1));
  ASSERT_THAT(qp.post(send(qp.buffer(pattern(8)))), Accepted());
  EXPECT_THAT(peer.next_receive_completion(), Received(8));
  EXPECT_THAT(target, Unchanged());
#else
  skip_without_header("ibv_wr_flush", 46);
#endif
}

CASE(needs_its_right, must("A flush of a region that was registered without that right fails"),
     basis(flush_rights)) {
#if CONFORM_RDMA_CORE >= 46
  auto [qp, peer] = connect_for_flushes();

  ASSERT_THAT(post_flush(qp, peer.expose(pattern(256))), Accepted());

  EXPECT_THAT(qp.next_send_completion(), Failed());
#else
  skip_without_header("ibv_wr_flush", 46);
#endif
}
