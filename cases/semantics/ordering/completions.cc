// The order of completions on one work queue. The wr_ids descend, to expose sorting by wr_id.
#include "rules.h"

using namespace conform;

CASE(short_requests_complete_behind_a_long_read,
     must("A Write, a Send and a Read that follow a long Read complete after it, as posted"),
     basis(completed_in_order, queues_complete_in_order), needs(rdma_read), tags("parallel"),
     each(both_apis)) {
  // Overtaking is a race, so the Read outlasts a time slice and the case tries several times.
  constexpr size_t length = 8 * long_transfer;
  auto [qp, peer] = connect(unhurried());
  const auto far = peer.expose(pattern(length));
  const auto source = qp.buffer(pattern(8));
  const std::vector requests{read(far, qp.buffer(zeros(length))).id(4),
                             write(source, peer.expose(zeros(8))).id(3), send(source).id(2),
                             read(far, qp.buffer(zeros(8))).id(1)};

  for (int round = 0; round < 4; ++round) {
    peer.receive_into(zeros(8));
    ASSERT_THAT(qp.post(requests), Accepted());
    Ids ids;
    for (size_t i = 0; i < requests.size(); ++i) {
      const Completion next = qp.next_send_completion(5 * patience);
      ASSERT_THAT(next, Succeeded());
      ids.push_back(next.wr_id());
    }
    ASSERT_THAT(peer.next_receive_completion(), Received(8));
    ASSERT_THAT(ids, InOrder({4, 3, 2, 1}));
  }
}

CASE(a_local_request_waits_its_turn,
     must("A bind, which needs no answer from the peer, completes after an earlier long Read"),
     basis(completed_in_order, queues_complete_in_order), needs(rdma_read, type2_windows)) {
  auto [qp, peer] = connect(unhurried());
  const auto region = qp.buffer(zeros(64), {.access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND});
  const auto window = alloc_mw(IBV_MW_TYPE_2, qp.pd());
  const Request bind =
      bind_window(window, ibv_inc_rkey(window->rkey),
                  {region.mr(), region.span().address, 64, IBV_ACCESS_REMOTE_READ});
  const Request fetch = read(peer.expose(zeros(long_transfer)), qp.buffer(zeros(long_transfer)));

  ASSERT_THAT(qp.post(fetch.id(2), bind.id(1)), Accepted());

  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_READ, 2));
  EXPECT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_BIND_MW, 1));
}

CASE(sends_complete_in_order_at_both_ends,
     must("Ever shorter Sends, posted one by one, complete in that order at both ends"),
     basis(completed_in_order, queues_complete_in_order, messages_arrive_in_order),
     each(qp_type(rc, uc))) {
  constexpr unsigned count = 8;
  const auto length_of = [](unsigned id) { return size_t{1} << (2 * id - 1); };
  auto [qp, peer] = connect(unhurried(*qp_type));
  const auto source = qp.buffer(pattern(length_of(count)));
  std::map<unsigned, FarBuffer> sinks;
  for (unsigned id = count; id > 0; --id) {
    sinks.emplace(id, peer.buffer(zeros(length_of(id))));
    SETUP_THAT(peer.post(receive(sinks.at(id)).id(id)), Accepted());
  }

  for (unsigned id = count; id > 0; --id) {
    ASSERT_THAT(qp.post(send(source.slice(0, length_of(id))).id(id)), Accepted());
  }

  for (unsigned id = count; id > 0; --id) {
    ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND, id));
    ASSERT_THAT(peer.next_receive_completion(), Succeeded(IBV_WC_RECV, id));
    EXPECT_THAT(sinks.at(id), Holds(pattern(length_of(id))));
  }
}

// A fabric may reorder datagrams, so this does not ask which one took which receive.
CASE(datagram_queues_complete_in_order,
     must("On UD, the send queue and the receive queue each complete in the order posted"),
     basis(completed_in_order), needs(ud_qp)) {
  auto [qp, peer] = connect(ud);
  const auto source = qp.buffer(pattern(240));
  std::vector<Request> sends;
  for (size_t id = 6; id > 0; --id) {
    SETUP_THAT(peer.post(receive(peer.buffer(zeros(ud_header_bytes + 240))).id(id)), Accepted());
    sends.push_back(send(source.slice(0, 40 * id)).id(id));
  }

  ASSERT_THAT(qp.post(sends), Accepted());

  for (size_t id = 6; id > 0; --id) {
    ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND, id));
    ASSERT_THAT(peer.next_receive_completion(), Succeeded(IBV_WC_RECV, id));
  }
}

CASE(immediates_keep_their_place_among_sends,
     must("Writes with immediate data and Sends take the peer's receives in the order posted"),
     basis(completed_in_order, rdmap_extensions("6.4", "immediate data is ordered as a Send is")),
     needs(write_immediate), each(qp_type(rc, uc))) {
  auto [qp, peer] = connect(unhurried(*qp_type));
  const auto source = qp.buffer(pattern(long_transfer));
  const auto target = peer.expose(zeros(long_transfer));
  for (int i = 0; i < 3; ++i) peer.receive_into(zeros(8));

  ASSERT_THAT(qp.post(write(source, target).with_immediate(1), send(source.slice(0, 8)),
                      write(source.slice(0, 1), target).with_immediate(3)),
              Accepted());

  const Completion first = peer.next_receive_completion();
  ASSERT_THAT(first, Succeeded(IBV_WC_RECV_RDMA_WITH_IMM, 1));
  ASSERT_TRUE(first.has_flag(IBV_WC_WITH_IMM));
  EXPECT_EQ(first.immediate(), 1);
  ASSERT_THAT(peer.next_receive_completion(), Succeeded(IBV_WC_RECV, 2));
  EXPECT_THAT(peer.next_receive_completion(), Succeeded(IBV_WC_RECV_RDMA_WITH_IMM, 3));
}
