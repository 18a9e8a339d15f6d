// What disconnecting does to the QP and to its work.
#include "conform/conform.h"
#include "parting.h"

using namespace conform;

namespace {

const Source flushes =
    man("rdma_disconnect.3", "moves the QP to the error state, which flushes the posted requests");

const Parameter<bool> starts{{"starting", true}, {"answering", false}};

void part_as_chosen(const Link& link) {
  if (*starts) {
    part(link.here, link.there);
  } else {
    part(link.there, link.here);
  }
}

// rdma_disconnect.3 promises no order.
void expect_three_flushes(ibv_cq* cq) {
  std::set<uint64_t> waiting{1, 2, 3};
  while (!waiting.empty()) {
    const Completion completion = next_completion(cq);
    ASSERT_THAT(completion, Failed(IBV_WC_WR_FLUSH_ERR));
    ASSERT_EQ(waiting.erase(completion.wr_id()), 1);
  }
}

}  // namespace

CASE(receives_are_flushed, must("Disconnecting flushes each posted receive once"), basis(flushes),
     needs(connection_manager, rc_qp), each(open_link, starts)) {
  const Link link = (*open_link)();
  const auto sink = link.qp.buffer(pattern(64));
  SETUP_THAT(link.qp.post(receive(sink), receive(sink), receive(sink)), Accepted());

  part_as_chosen(link);

  expect_three_flushes(link.qp.receive_cq());
  EXPECT_THAT(link.qp.next_receive_completion(at_once), NoCompletion());
}

CASE(the_qp_ends_in_error, must("After rdma_disconnect the id's QP is in the error state"),
     basis(flushes), needs(connection_manager, rc_qp, ib_or_roce), each(starts)) {
  const Link link = link_as_client();

  part_as_chosen(link);

  EXPECT_EQ(link.qp.state(), IBV_QPS_ERR);
}

CASE(
    stalled_sends_are_flushed,
    must(
        "rdma_disconnect flushes Sends that wait for the peer to post a receive, signalled or not"),
    basis(flushes), needs(connection_manager, rc_qp, ib_or_roce)) {
  const Link link = link_as_client();
  const auto source = link.qp.buffer(pattern(64));
  SETUP_THAT(link.qp.post(send(source), send(source).unsignaled(), send(source)), Accepted());

  ASSERT_THAT(rdma_disconnect(link.here.id()), Succeeds());

  expect_three_flushes(link.qp.send_cq());
}

CASE(writes_in_flight_complete_once,
     must("Each Write that is outstanding at rdma_disconnect completes once, well or in error"),
     basis(flushes), needs(connection_manager, rc_qp)) {
  constexpr size_t count = 8;
  const Link link = link_as_client();
  const auto source = link.qp.buffer(pattern(65536));
  const auto target = link.peer.expose(zeros(65536));
  SETUP_THAT(link.qp.post(std::vector(count, write(source, target))), Accepted());

  ASSERT_THAT(rdma_disconnect(link.here.id()), Succeeds());

  require_cm_event(link.there.next_event(), RDMA_CM_EVENT_DISCONNECTED);
  link.there.disconnect();
  std::multiset<uint64_t> completed;
  std::string seen;
  for (const Completion& one : next_completions(link.qp.send_cq(), count)) {
    completed.insert(one.wr_id());
    seen += std::to_string(one.wr_id()) + ": " + one.symbol() + ". ";
  }
  EXPECT_TRUE(completed == std::multiset<uint64_t>{1, 2, 3, 4, 5, 6, 7, 8}) << seen;
  EXPECT_THAT(link.qp.next_send_completion(quiet_period), NoCompletion());
}

CASE(
    a_last_message_is_not_lost,
    should("A Send that completed before its sender disconnected can be polled after DISCONNECTED"),
    basis(practice("a client sends its last message, waits for the completion and disconnects")),
    needs(connection_manager, rc_qp)) {
  const Link link = link_as_client();
  const auto sink = link.peer.receive_into(zeros(64));
  SETUP_THAT(link.qp.post(send(link.qp.buffer(pattern(64)))), Accepted());
  SETUP_THAT(link.qp.next_send_completion(), Succeeded());

  part(link.here, link.there);

  ASSERT_THAT(link.peer.next_receive_completion(), Received(64));
  EXPECT_THAT(sink, Holds(pattern(64)));
}
