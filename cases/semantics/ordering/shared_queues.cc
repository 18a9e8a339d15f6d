// Order where several work queues meet in one CQ or SRQ: each keeps its own.
#include "../../verbs/qp/sharing.h"
#include "rules.h"

using namespace conform;

namespace {

// The ids of the successful completions that `belongs` picks.
template <class Predicate>
Ids ids_of(const std::vector<Completion>& completions, Predicate belongs) {
  Ids ids;
  for (const Completion& one : completions) {
    if (one.succeeded() && belongs(one)) ids.push_back(one.wr_id());
  }
  return ids;
}

}  // namespace

CASE(both_queues_of_a_qp_keep_their_order,
     must("With traffic both ways and one CQ, Sends and receives each complete in their order"),
     basis(completed_in_order, queues_complete_in_order), each(qp_type(rc, uc))) {
  const size_t longest = 2 * device().mtu();
  auto [qp, peer] = connect({.type = *qp_type, .one_cq = true}, {.type = *qp_type});
  const auto source = qp.buffer(pattern(longest));
  const auto far_source = peer.buffer(pattern(longest));
  for (int i = 0; i < 4; ++i) {
    qp.receive_into(zeros(longest));
    peer.receive_into(zeros(longest));
  }

  for (const size_t length : {longest, size_t{1}, longest, size_t{1}}) {
    ASSERT_THAT(qp.post(send(source.slice(0, length))), Accepted());
    ASSERT_THAT(peer.post(send(far_source.slice(0, length))), Accepted());
  }

  const std::vector<Completion> all = next_completions(qp.send_cq(), 8);
  for (const ibv_wc_opcode opcode : {IBV_WC_SEND, IBV_WC_RECV}) {
    const Ids ids = ids_of(all, [&](const Completion& one) { return one.opcode() == opcode; });
    EXPECT_THAT(ids, InOrder({1, 2, 3, 4})) << symbol(opcode);
  }
}

CASE(each_qp_keeps_its_order_in_a_shared_cq,
     must("Long and short Writes of QPs that share a CQ complete in each QP's own order"),
     basis(completed_in_order, queues_complete_in_order)) {
  const auto cq = create_cq();
  const std::array connections{connect_sharing(unhurried(), {.send_cq = cq}),
                               connect_sharing(unhurried(), {.send_cq = cq})};
  const auto source = connections[0].qp.buffer(pattern(long_transfer / 2));
  const auto target = connections[0].peer.expose(zeros(source.size()));

  for (const size_t length : {source.size(), size_t{1}, source.size(), size_t{1}}) {
    for (const auto& [qp, peer] : connections) {
      ASSERT_THAT(qp.post(write(source.slice(0, length), target)), Accepted());
    }
  }

  const std::vector<Completion> all = next_completions(cq, 8);
  for (const Connection& connection : connections) {
    const uint32_t number = connection.qp.number();
    const Ids ids = ids_of(all, [&](const Completion& one) { return one.qp_num() == number; });
    EXPECT_THAT(ids, InOrder({1, 2, 3, 4}));
  }
}

CASE(each_connection_keeps_its_order_in_an_srq,
     must("Messages of connections that share an SRQ and a CQ arrive in each one's own order"),
     basis(completed_in_order, messages_arrive_in_order), needs(shared_receive_queue)) {
  const Ids lengths{3 * device().mtu(), 1, device().mtu() + 1, 2};
  const Sharing sharing{.receive_cq = create_cq(), .srq = create_srq()};
  const std::array connections{connect_sharing(unhurried(), sharing),
                               connect_sharing(unhurried(), sharing)};
  const auto source = connections[0].peer.buffer(pattern(lengths[0]));
  for (int i = 0; i < 8; ++i) connections[0].qp.receive_into(zeros(lengths[0]));

  for (const uint64_t length : lengths) {
    for (const auto& [qp, peer] : connections) {
      ASSERT_THAT(peer.post(send(source.slice(0, length))), Accepted());
    }
  }

  std::map<uint32_t, Ids> arrived;
  for (int i = 0; i < 8; ++i) {
    const Completion next = next_completion(sharing.receive_cq);
    ASSERT_THAT(next, Succeeded(IBV_WC_RECV));
    arrived[next.qp_num()].push_back(next.byte_len());
  }
  for (const auto& [qp, peer] : connections) EXPECT_THAT(arrived[qp.number()], InOrder(lengths));
}
