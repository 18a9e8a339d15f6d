// Lists of requests for ibv_post_send.
#include "conform/conform.h"
#include "conform/usual_qp.h"
#include "flawed_requests.h"
#include "order.h"

using namespace conform;

namespace {

const Source posts_the_list =
    man("ibv_post_send.3", "every request that is chained to wr is posted");
const Source stops_at_failure =
    man("ibv_post_send.3", "posting stops at the first failure, which bad_wr names");

// Sends of 1 and 3 bytes around the flawed one, which the provider refuses when it comes alone.
Posted post_with_flaw_in_the_middle(const QueuePair& qp) {
  const Buffer source = qp.buffer(pattern(3));
  const Request flawed = (*flaw)(qp);
  require_refusal(qp.post(flawed.id(0)));
  return qp.post_uncounted({send(source.slice(0, 1)).id(1), flawed.id(2), send(source).id(3)});
}

}  // namespace

CASE(every_member_is_posted_in_order,
     must("Each request of a list is sent once, with its own data and wr_id, in the list's order"),
     basis(posts_the_list, ib_order, iwarp_order), tags("smoke"), each(qp_type(rc, uc))) {
  auto [qp, peer] = connect(*qp_type);
  std::vector<Request> requests;
  std::vector<FarBuffer> sinks;
  for (unsigned i = 0; i < 4; ++i) {
    requests.push_back(send(qp.buffer(pattern(8 + i, i))).id(~uint64_t{i}));
    sinks.push_back(peer.receive_into(zeros(8 + i)));
  }
  SendList list(requests);
  ibv_send_wr* bad_wr = nullptr;

  ASSERT_THAT(ibv_post_send(qp, list.head(), &bad_wr), Accepted());

  for (unsigned i = 0; i < 4; ++i) {
    ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND, ~uint64_t{i}));
    ASSERT_THAT(peer.next_receive_completion(), Received(8 + i));
    EXPECT_THAT(sinks[i], Holds(pattern(8 + i, i)));
  }
}

CASE(the_request_can_be_used_again_at_once,
     should("ibv_post_send neither changes nor keeps the request, so it can be edited and posted "
            "again"),
     basis(practice("Programs keep one request and one SGE, and change them between posts")),
     needs(rc_qp)) {
  auto [qp, peer] = connect(rc);
  const auto source = qp.buffer(pattern(16));
  const std::array sinks{peer.receive_into(zeros(8)), peer.receive_into(zeros(8))};
  SendList list{send(source.slice(0, 8)).id(1)};
  const Bytes before = bytes_at(list.head(), sizeof(ibv_send_wr));
  ibv_send_wr* bad_wr = nullptr;

  ASSERT_THAT(ibv_post_send(qp, list.head(), &bad_wr), Accepted());
  ASSERT_TRUE(bytes_at(list.head(), sizeof(ibv_send_wr)) == before);
  list[0].wr_id = 2;
  list[0].sg_list->addr += 8;
  ASSERT_THAT(ibv_post_send(qp, list.head(), &bad_wr), Accepted());

  for (size_t i = 0; i < 2; ++i) {
    ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND, i + 1));
    ASSERT_THAT(peer.next_receive_completion(), Received(8));
    EXPECT_THAT(sinks.at(i), Holds(pattern(16).slice(8 * i, 8)));
  }
}

CASE(a_bad_member_fails_the_call,
     must("A request that is refused alone is also refused in mid-list, and bad_wr points to it"),
     basis(stops_at_failure), each(qp_type(rc, ud), flaw)) {
  auto [qp, peer] = connect(*qp_type);
  peer.receive_into(zeros(8));

  const Posted posted = post_with_flaw_in_the_middle(qp);

  EXPECT_THAT(posted, Refused());
  EXPECT_EQ(posted.bad_index, 1);
}

CASE(only_the_members_before_a_bad_one_run,
     must("The request before a refused one is sent, the one after it is not, and the QP goes on"),
     basis(stops_at_failure,
           iwarp_verbs("8.2.1 and 8.3.1",
                       "the requests before a refused one are queued, and the QP is unchanged")),
     each(qp_type(rc, ud), flaw)) {
  auto [qp, peer] = connect(*qp_type);
  peer.receive_into(zeros(8));

  post_with_flaw_in_the_middle(qp);

  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND, 1));
  ASSERT_THAT(peer.next_receive_completion(), Received(peer.header_bytes() + 1));
  EXPECT_THAT(send_one(qp, peer), Delivered());
}

CASE(a_refusal_is_a_positive_errno, must("ibv_post_send reports a refusal as a positive errno"),
     basis(man("ibv_post_send.3", "returns 0, or the value of errno")), each(flaw)) {
  auto [qp, peer] = connect(usual_qp());

  const Posted posted = qp.post((*flaw)(qp));

  require_refusal(posted);
  EXPECT_THAT(posted, ReturnsPositiveErrno());
  record("returned", posted);
}
