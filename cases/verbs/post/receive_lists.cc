// Lists of requests for ibv_post_recv.
#include "conform/conform.h"
#include "conform/usual_qp.h"
#include "flawed_requests.h"
#include "order.h"

using namespace conform;

namespace {

Completion deliver(const Peer& peer, const QueuePair& qp, const Bytes& message) {
  SETUP_THAT(peer.post(send(peer.buffer(message))), Accepted());
  SETUP_THAT(peer.next_send_completion(), Succeeded());
  return qp.next_receive_completion();
}

Buffer sink_of(const QueuePair& qp) { return qp.buffer(zeros(8), {.header = qp.header_bytes()}); }

}  // namespace

CASE(every_member_is_posted_in_order,
     must("Each receive of a list takes one message, with its own wr_id, in the list's order"),
     basis(man("ibv_post_recv.3", "every request that is chained to wr is posted"), ib_order,
           iwarp_order),
     each(qp_type(rc, uc, ud))) {
  auto [qp, peer] = connect(*qp_type);
  const std::array sinks{sink_of(qp), sink_of(qp), sink_of(qp)};
  const std::array<uint64_t, 3> ids{~uint64_t{0}, 0, uint64_t{1} << 63};
  ReceiveList list{receive(sinks[0]).id(ids[0]), receive(sinks[1]).id(ids[1]),
                   receive(sinks[2]).id(ids[2])};
  ibv_recv_wr* bad_wr = nullptr;

  ASSERT_THAT(ibv_post_recv(qp, list.head(), &bad_wr), Accepted());

  for (unsigned i = 0; i < 3; ++i) {
    ASSERT_THAT(deliver(peer, qp, pattern(8, i)), Succeeded(IBV_WC_RECV, ids.at(i)));
    EXPECT_THAT(sinks.at(i), Holds(pattern(8, i)));
  }
}

CASE(the_request_is_not_kept,
     should("Changing a receive and its SGE after ibv_post_recv has returned has no effect"),
     basis(practice("Programs build their receives on the stack"))) {
  auto [qp, peer] = connect(usual_qp());
  const Buffer sink = sink_of(qp), other = sink_of(qp);
  ReceiveList list{receive(sink).id(1)};
  ibv_recv_wr* bad_wr = nullptr;
  ASSERT_THAT(ibv_post_recv(qp, list.head(), &bad_wr), Accepted());

  list[0].wr_id = 2;
  *list[0].sg_list = other.span().sge();

  ASSERT_THAT(deliver(peer, qp, pattern(8)), Succeeded(IBV_WC_RECV, 1));
  EXPECT_THAT(sink, Holds(pattern(8)));
  EXPECT_THAT(other, Unchanged());
}

CASE(a_list_stops_at_its_bad_member,
     must("bad_wr names a refused receive; the one before it is posted, the one after it is not"),
     basis(man("ibv_post_recv.3", "posting stops at the first failure, which bad_wr names")),
     each(qp_type(rc, ud))) {
  auto [qp, peer] = connect(*qp_type);

  const Posted posted = qp.post(receive(sink_of(qp)).id(1), receive(too_many_entries(qp)).id(2),
                                receive(sink_of(qp)).id(3));

  require_refusal(posted);
  EXPECT_EQ(posted.bad_index, 1);
  ASSERT_THAT(deliver(peer, qp, pattern(8)), Succeeded(IBV_WC_RECV, 1));
  EXPECT_THAT(send_one(peer, qp), Delivered());
}

CASE(a_refusal_is_a_positive_errno,
     must("ibv_post_recv reports a receive with too many entries as a positive errno"),
     basis(man("ibv_post_recv.3", "returns 0, or the value of errno"))) {
  const QueuePair qp(usual_qp());
  qp.advance(IBV_QPS_INIT);

  const Posted posted = qp.post(receive(too_many_entries(qp)));

  require_refusal(posted);
  EXPECT_THAT(posted, ReturnsPositiveErrno());
  record("returned", posted);
}
