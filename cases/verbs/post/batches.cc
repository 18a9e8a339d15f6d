// ibv_wr_start, ibv_wr_complete and ibv_wr_abort.
#include "batch.h"
#include "conform/conform.h"
#include "conform/usual_qp.h"
#include "flawed_requests.h"
#include "order.h"

using namespace conform;

namespace {

const Source abort_discards =
    man("ibv_wr_post.3", "ibv_wr_abort discards what was built since ibv_wr_start");

}  // namespace

CASE(nothing_runs_before_complete,
     must("A request that has been built is not sent until ibv_wr_complete"),
     basis(man("ibv_wr_post.3", "no work is executed before ibv_wr_complete")), needs(wr_api)) {
  auto [qp, peer, qpx] = connect_for_wr(usual_qp());
  const Request request = addressed_to(peer, send(qp.buffer(pattern(8))));
  peer.receive_into(zeros(8));

  ibv_wr_start(qpx);
  build_request(qpx, request);
  const Completion early = peer.next_receive_completion(quiet_period);
  ASSERT_THAT(ibv_wr_complete(qpx), Succeeds());

  ASSERT_THAT(early, NoCompletion());
  EXPECT_THAT(peer.next_receive_completion(), Received(qp.header_bytes() + 8));
}

CASE(abort_discards_only_its_own_batch,
     must("An aborted batch is never sent, while the batches before and after it are"),
     basis(abort_discards), needs(wr_api)) {
  auto [qp, peer, qpx] = connect_for_wr(usual_qp());
  const auto source = qp.buffer(pattern(8));
  const Request aborted = addressed_to(peer, send(source));
  peer.receive_into(zeros(8));
  SETUP_THAT(qp.post(send(source.slice(0, 1)).id(1)), Accepted());

  ibv_wr_start(qpx);
  build_request(qpx, aborted.id(2));
  build_request(qpx, aborted.id(3));
  ibv_wr_abort(qpx);

  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND, 1));
  ASSERT_THAT(peer.next_receive_completion(), Received(qp.header_bytes() + 1));
  EXPECT_THAT(send_one(qp, peer), Delivered());
}

CASE(abort_gives_the_slots_back,
     must("After more requests were aborted than the send queue holds, its whole depth is free"),
     basis(abort_discards), needs(wr_api, rc_qp)) {
  auto [qp, peer, qpx] =
      connect_for_wr({.send_depth = 4, .cq_entries = 1024}, IBV_QP_EX_WITH_RDMA_WRITE);
  const Request request = write(qp.buffer(pattern(8)), peer.expose(zeros(8)));
  const uint32_t depth = std::min(qp.granted().max_send_wr, 512U);

  for (uint32_t round = 0; round < 2 * depth + 1; ++round) {
    ibv_wr_start(qpx);
    build_request(qpx, request);
    ibv_wr_abort(qpx);
  }

  ASSERT_THAT(qp.post(std::vector(depth, request)), Accepted());
  for (uint32_t id = 1; id <= depth; ++id) {
    ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_WRITE, id));
  }
}

CASE(a_bad_member_drops_the_whole_batch,
     must("When ibv_wr_complete refuses a batch for a bad member, no member of it is sent"),
     basis(man("ibv_wr_post.3", "a flaw that is detected fails the batch, which is dropped whole")),
     needs(wr_api), each(flaw)) {
  auto [qp, peer, qpx] = connect_for_wr(usual_qp());
  const Request good = addressed_to(peer, send(qp.buffer(pattern(8))));
  const Request flawed = addressed_to(peer, (*flaw)(qp));

  ibv_wr_start(qpx);
  for (const Request& request : {good, flawed, good}) build_request(qpx, request);
  const Status completed = ibv_wr_complete(qpx);

  require_refusal(completed);
  record("returned", completed);
  EXPECT_THAT(send_one(qp, peer), Delivered());
}

CASE(an_empty_batch_does_nothing, should("A batch of no requests succeeds, and sends nothing"),
     basis(practice("A loop that posts whatever is ready may find that nothing is")),
     needs(wr_api)) {
  auto [qp, peer, qpx] = connect_for_wr(usual_qp());
  settle(qp, peer);

  ibv_wr_start(qpx);
  EXPECT_THAT(ibv_wr_complete(qpx), Succeeds());

  EXPECT_THAT(send_one(qp, peer), Delivered());
}

CASE(both_ways_of_posting_share_the_queue,
     must("Batches and ibv_post_send can alternate on one QP, and run in the order of posting"),
     basis(man("ibv_wr_post.3", "the two can be interleaved outside each other's regions"),
           ib_order, iwarp_order),
     needs(wr_api)) {
  auto [qp, peer, qpx] = connect_for_wr(usual_qp());
  const auto source = qp.buffer(pattern(8));

  for (uint64_t id = 1; id <= 6; ++id) {
    peer.receive_into(zeros(8));
    const Request request = addressed_to(peer, send(source.slice(0, id)).id(id));
    SendList list{request};
    ibv_send_wr* bad_wr = nullptr;
    const Status posted = id % 2 == 0 ? Status(ibv_post_send(qp, list.head(), &bad_wr))
                                      : qp.post_uncounted({request});
    ASSERT_THAT(posted, Accepted());
  }

  for (uint64_t id = 1; id <= 6; ++id) {
    ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND, id));
    ASSERT_THAT(peer.next_receive_completion(), Received(qp.header_bytes() + id));
  }
}
