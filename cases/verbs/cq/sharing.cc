// One CQ that serves several queues.
#include <map>

#include "../post/order.h"
#include "conform/conform.h"
#include "conform/judged_polls.h"
#include "conform/usual_qp.h"
#include "feed.h"

using namespace conform;

namespace {

const Source many_queues =
    iwarp_verbs("5.3", "one CQ serves send queues, receive queues or both, of several QPs");
const Source only_its_own_are_removed =
    ibta("rdma-core providers/mlx5/verbs.c and providers/hns/hns_roce_u_hw_v2.c",
         "destroying or resetting a QP takes only that QP's entries out of a CQ");
const Source completions_are_returned = iwarp_verbs(
    "8.2.4", "polling returns the completion of every receive of a QP that still exists");
const Source names_its_qp =
    man("ibv_poll_cq.3", "a completion carries its request's wr_id and its QP's number");

const Parameter<bool> by_reset{{"destroy", false}, {"reset", true, {ib_states}}};

std::map<uint32_t, Ids> drain_by_qp(ibv_cq* cq) {
  std::map<uint32_t, Ids> found;
  for (const Completion& entry : next_completions(cq, 64, at_once)) {
    found[entry.qp_num()].push_back(entry.wr_id());
  }
  return found;
}

}  // namespace

CASE(several_qps_are_told_apart,
     must("A CQ that three QPs share returns each one's completions, in order, with its number"),
     basis(names_its_qp, many_queues, ib_order, iwarp_order)) {
  const auto cq = create_cq();
  const std::array feeds{Feed(cq), Feed(cq), Feed(cq)};

  for (int round = 0; round < 2; ++round) {
    for (size_t i = 0; i < feeds.size(); ++i) feeds[i].add(i + 1);
  }

  auto found = drain_by_qp(cq);
  EXPECT_EQ(found.size(), feeds.size());
  for (size_t i = 0; i < feeds.size(); ++i) {
    EXPECT_EQ(found[feeds[i].qp.number()], ids(1, 2 * (i + 1)));
  }
}

CASE(both_queues_of_a_qp_are_told_apart,
     must("A CQ for both queues of a QP returns a Send and a receive that have the same wr_id"),
     basis(man("ibv_poll_cq.3", "opcode tells the kind of the completed request"), many_queues),
     each(qp_type(rc, uc, ud))) {
  auto [qp, peer] = connect({.type = *qp_type, .one_cq = true}, {.type = *qp_type});
  qp.receive_into(zeros(8));
  peer.receive_into(zeros(8));

  SETUP_THAT(qp.post(send(qp.buffer(pattern(8)))), Accepted());
  SETUP_THAT(peer.post(send(peer.buffer(pattern(8)))), Accepted());

  std::array both{next_completion(qp.send_cq()), next_completion(qp.send_cq())};
  if (Succeeded(IBV_WC_RECV).met_by(both[0])) std::swap(both[0], both[1]);
  EXPECT_THAT(both[0], Succeeded(IBV_WC_SEND, 1));
  EXPECT_THAT(both[1], Succeeded(IBV_WC_RECV, 1));
}

CASE(entries_survive_the_end_of_another_qp,
     must("Destroying or resetting a QP leaves another QP's completions in their shared CQ"),
     basis(only_its_own_are_removed, completions_are_returned, many_queues), each(by_reset)) {
  const JudgedPolls judged;
  const auto cq = create_cq();
  const Feed stays(cq), goes(cq);
  for (int round = 0; round < 3; ++round) {
    goes.add(1);
    stays.add(2);
  }

  require(*by_reset ? goes.qp.move_to(IBV_QPS_RESET) : goes.qp.destroy(), "ending the QP");

  stays.add(1);
  EXPECT_EQ(drain_by_qp(cq)[stays.qp.number()], ids(1, 7));
}

CASE(entries_survive_the_end_of_a_sender,
     must("Destroying a QP leaves the completions of other QPs in the CQ of its send queue"),
     basis(only_its_own_are_removed, completions_are_returned, many_queues)) {
  const JudgedPolls judged;
  const auto cq = create_cq();
  const QueuePair goes(usual_qp(), {.send_cq = cq});
  const Feed stays(cq);
  stays.add(3);

  require(goes.destroy(), "ibv_destroy_qp");

  EXPECT_EQ(drain(cq), ids(1, 3));
}

CASE(a_cq_outlives_its_qps, must("A CQ whose only QP was destroyed serves a new QP"),
     basis(man("ibv_create_qp.3", "a new QP is associated with the CQs that it names"),
           many_queues)) {
  const auto cq = create_cq();
  const Feed earlier(cq);
  earlier.add(3);
  SETUP_EQ(drain(cq), ids(1, 3));
  require(earlier.qp.destroy(), "ibv_destroy_qp");

  Feed(cq).add(2);

  EXPECT_EQ(drain(cq), ids(1, 2));
}

CASE(the_entries_of_a_destroyed_qp,
     observe("How many of a QP's three completions can be polled after it is destroyed"),
     basis(iwarp_verbs("5.3.1", "requests of a destroyed QP may still take up entries"))) {
  const auto cq = create_cq();
  const Feed feed(cq);
  feed.add(3);

  require(feed.qp.destroy(), "ibv_destroy_qp");

  std::array<ibv_wc, 8> entries{};
  const int polled = ibv_poll_cq(cq, entries.size(), entries.data());
  record("completions", polled < 0 ? "an error" : std::to_string(polled));
}
