// Which QP a datagram reaches, and what happens when none can take it. A later message proves that
// an earlier one was not delivered.
#include "conform/usual_qp.h"
#include "endpoints.h"

using namespace conform;

namespace {

const Source names_its_destination =
    man("ibv_post_send.3", "each UD request names a handle, a QP number and a Q_Key");
const Source fire_and_forget =
    practice("a datagram's sender learns nothing of its fate, and no receiver can stall it");

}  // namespace

CASE(each_request_has_its_own,
     must("Datagrams that are posted in one list each reach the QP that they name, and no other"),
     basis(names_its_destination), needs(ud_qp), each(both_apis)) {
  auto [qp, peer] = connect(ud);
  const std::array receivers{peer, far_endpoint(qp.address()), far_endpoint(qp.address())};
  const auto ah = create_ah(peer.address().port);
  std::vector<FarBuffer> sinks;
  std::vector<Request> sends;
  for (unsigned i = 0; i < receivers.size(); ++i) {
    sinks.push_back(receivers[i].receive_into(zeros(100)));
    receivers[i].receive_into(zeros(100));
    sends.push_back(send(qp.buffer(pattern(100, i))).to(ah, receivers[i].number(), default_qkey));
  }

  ASSERT_THAT(qp.post(sends), Accepted());

  for (unsigned i = 0; i < receivers.size(); ++i) {
    ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND));
    ASSERT_THAT(receivers[i].next_receive_completion(), ReceivedDatagram(100));
    EXPECT_THAT(sinks[i], Holds(pattern(100, i)));
  }
  for (const Peer& one : receivers)
    EXPECT_THAT(one.next_receive_completion(at_once), NoCompletion());
}

CASE(a_qp_reaches_itself, should("A QP receives a datagram that it sends to its own address"),
     basis(names_its_destination, practice("a process treats itself as one more peer")),
     needs(ud_qp)) {
  const QueuePair qp(ud);
  qp.advance(IBV_QPS_RTS);
  const auto sink = qp.receive_into(zeros(100));

  ASSERT_THAT(send_datagram(qp, 100), Succeeded(IBV_WC_SEND));

  const Completion arrival = qp.next_receive_completion();
  ASSERT_THAT(arrival, ReceivedDatagram(100));
  EXPECT_TRUE(arrival.raw().src_qp == qp.number());
  EXPECT_THAT(sink, Holds(pattern(100)));
}

CASE(no_receive_is_no_error,
     should("A datagram that finds no receive succeeds at the sender, and both QPs go on working"),
     basis(fire_and_forget), needs(ud_qp)) {
  auto [qp, peer] = connect(ud);

  ASSERT_THAT(send_datagram(qp, 100), Succeeded(IBV_WC_SEND));

  // The first may still be on its way, and then takes one of these.
  peer.receive_into(zeros(100));
  peer.receive_into(zeros(100));
  ASSERT_THAT(send_datagram(qp, 8), Succeeded(IBV_WC_SEND));
  Completion arrival = peer.next_receive_completion();
  if (ReceivedDatagram(100).met_by(arrival)) arrival = peer.next_receive_completion();
  EXPECT_THAT(arrival, ReceivedDatagram(8));
  EXPECT_EQ(peer.state(), IBV_QPS_RTS);
}

CASE(a_qp_that_is_not_ready_takes_nothing,
     should("A datagram to a QP in INIT succeeds at the sender, and is not delivered later"),
     basis(fire_and_forget,
           practice("receives are posted in INIT, before the QP may take traffic")),
     needs(ud_qp, ib_states)) {
  auto [qp, witness] = connect(ud);
  const Peer unready({.type = ud});
  unready.advance(IBV_QPS_INIT, qp.address());
  unready.receive_into(zeros(100));
  qp.aim_at(unready.address());

  ASSERT_THAT(send_datagram(qp, 100), Succeeded(IBV_WC_SEND));

  qp.aim_at(witness.address());
  ASSERT_THAT(send_one(qp, witness), Delivered());
  unready.advance(IBV_QPS_RTS, qp.address());
  qp.aim_at(unready.address());
  ASSERT_THAT(send_datagram(qp, 8), Succeeded(IBV_WC_SEND));
  EXPECT_THAT(unready.next_receive_completion(), ReceivedDatagram(8));
}

CASE(a_connected_qp_takes_no_datagram,
     should("A datagram to the number of an RC or UC QP is dropped, and the connection goes on"),
     basis(practice("QP numbers are reused, so a stale one may name a QP of another type")),
     needs(ud_qp, ib_or_roce), each(qp_type(rc, uc))) {
  auto [connected, target] = connect(*qp_type);
  auto [qp, witness] = connect(ud);
  target.receive_into(zeros(200));
  qp.aim_at(target.address());

  ASSERT_THAT(send_datagram(qp, 100), Succeeded(IBV_WC_SEND));

  qp.aim_at(witness.address());
  ASSERT_THAT(send_one(qp, witness), Delivered());
  ASSERT_THAT(connected.post(send(connected.buffer(pattern(8)))), Accepted());
  EXPECT_THAT(connected.next_send_completion(), Succeeded(IBV_WC_SEND));
  EXPECT_THAT(target.next_receive_completion(), Received(8));
}

CASE(a_ud_qp_takes_no_connected_send,
     should("An RC Send to the number of a UD QP gets no answer, and takes no receive there"),
     basis(practice("QP numbers are reused, so a stale one may name a QP of another type")),
     needs(ud_qp, rc_qp, ib_or_roce)) {
  auto [qp, peer] = connect(ud);
  QpAddress mistaken = peer.address();
  mistaken.reads_in = 1;
  const QueuePair connected = near_endpoint(mistaken, {.timeout = 12, .retry_count = 1});
  peer.receive_into(zeros(200));

  ASSERT_THAT(connected.post(send(connected.buffer(pattern(100)))), Accepted());

  EXPECT_THAT(connected.next_send_completion(5 * patience), Failed(IBV_WC_RETRY_EXC_ERR));
  ASSERT_THAT(send_datagram(qp, 8), Succeeded(IBV_WC_SEND));
  EXPECT_THAT(peer.next_receive_completion(), ReceivedDatagram(8));
}
