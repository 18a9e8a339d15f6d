// Deregistering a region that a window is bound to, or that a request names.
#include "../mw/binding.h"
#include "conform/conform.h"

using namespace conform;

namespace {

const Source refuses =
    man("ibv_reg_mr.3", "ibv_dereg_mr fails, returning errno, while a window is bound to the MR");

struct BoundWindow {
  Buffer region;
  Owned<ibv_mw> window;
  uint32_t rkey;
};

BoundWindow bind_new_window(const QueuePair& qp) {
  const auto region = qp.buffer(zeros(256), {.access = local_access() | IBV_ACCESS_MW_BIND});
  const auto window = alloc_mw(*window_type);
  const ibv_mw_bind_info info{region.mr(), region.span().address, 256, IBV_ACCESS_REMOTE_WRITE};
  return {region, window, lend(qp, window, info)};
}

}  // namespace

CASE(a_region_outlives_its_window,
     should("Deregistering a region gives a positive errno until the window bound to it is freed"),
     basis(refuses, ibta("10.6.7.2.6, paraphrased in rdma-unit-test's unit/mw_test.cc",
                         "an adapter may also deregister the region, and orphan the window")),
     each(window_type)) {
  const BoundWindow bound = bind_new_window(connect(rc).qp);

  ASSERT_THAT(bound.region.mr().destroy(), ReturnsPositiveErrno());

  ASSERT_THAT(bound.window.destroy(), Succeeds());
  EXPECT_THAT(bound.region.mr().destroy(), Succeeds());
}

CASE(a_region_works_after_the_refusal,
     must("After a refused deregistration, the window takes a Write and the region feeds a Send"),
     basis(refuses), each(window_type)) {
  const auto [qp, peer] = connect(rc);
  const BoundWindow bound = bind_new_window(qp);

  if (bound.region.mr().destroy().ok()) unsupported("the device lets a window's region go");

  const Span target = bound.region.span().with_rkey(bound.rkey);
  SETUP_THAT(peer.post(write(peer.buffer(pattern(256)), target)), Accepted());
  ASSERT_THAT(peer.next_send_completion(), Succeeded(IBV_WC_RDMA_WRITE));
  ASSERT_THAT(send_one(peer, qp), Delivered());
  const auto sink = peer.receive_into(zeros(256));
  ASSERT_THAT(qp.post(send(bound.region)), Accepted());
  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND));
  ASSERT_THAT(peer.next_receive_completion(), Received(256));
  EXPECT_THAT(sink, Holds(pattern(256)));
}

CASE(a_posted_receive_does_not_hold_a_region,
     should("A region that only an unused receive names can be deregistered before the QP goes"),
     basis(practice("applications free their buffers and their QP in either order")),
     each(qp_type(rc, ud))) {
  const auto [qp, peer] = connect(*qp_type);
  const auto sink = qp.receive_into(zeros(256));

  EXPECT_THAT(sink.mr().destroy(), Succeeds());

  EXPECT_THAT(qp.destroy(), Succeeds());
}
