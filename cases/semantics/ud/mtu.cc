// A datagram is one packet, so the port's MTU is its limit.
#include "endpoints.h"

using namespace conform;

namespace {

const Source nothing_is_sent =
    ibta("C10-93.1.1, quoted in Linux sw/rxe/rxe_req.c",
         "a UD message above the port's MTU puts no packet on the wire, and causes no error");

// Posts a Send that is too long, and waits for whatever comes of it.
void try_oversize(const QueuePair& qp, const Spans& source) {
  if (qp.post(send(source)).ok()) qp.next_send_completion();
}

// The first completion at the peer, once another QP has sent it 8 bytes: the sender may have
// failed.
Completion first_arrival(const Peer& peer) {
  SETUP_THAT(send_datagram(near_endpoint(peer.address()), 8), Succeeded(IBV_WC_SEND));
  return peer.next_receive_completion();
}

}  // namespace

CASE(a_full_packet_arrives, must("A datagram of the port's MTU, or a byte less, arrives whole"),
     basis(header_comes_first, nothing_is_sent,
           man("ibv_query_port.3", "active_mtu is the port's MTU")),
     needs(ud_qp), each(message_size(mtu - 1, mtu))) {
  auto [qp, peer] = connect(ud);
  if (peer.address().port.active_mtu < device().port.active_mtu) {
    skip("the peer's MTU is smaller than this port's: raise it");
  }
  const auto sink = peer.receive_into(zeros(*message_size));

  ASSERT_THAT(send_datagram(qp, *message_size), Succeeded(IBV_WC_SEND));

  ASSERT_THAT(peer.next_receive_completion(), ReceivedDatagram(*message_size));
  EXPECT_THAT(sink, Holds(pattern(*message_size)));
}

CASE(a_long_message_is_not_cut_up,
     must("Of a UD Send that is longer than any MTU, no part is delivered"), basis(nothing_is_sent),
     needs(ud_qp), each(both_apis)) {
  constexpr size_t length = 16384;
  auto [qp, peer] = connect(ud);
  peer.receive_into(zeros(length));

  try_oversize(qp, qp.buffer(pattern(length)));

  EXPECT_THAT(first_arrival(peer), ReceivedDatagram(8));
}

// Linux hw/mlx5/qp.c gives a UD QP an MTU of 4096 whatever the port's is, so this is no `must`.
CASE(one_byte_too_many,
     should("A UD Send whose entries add up to one byte above the port's MTU is not delivered"),
     basis(nothing_is_sent), needs(ud_qp)) {
  // active_mtu ends at 4096, so a transport with larger packets gives their size as max_msg_sz.
  const bool larger = device().transport == Transport::other;
  const size_t half = (larger ? device().port.max_msg_sz : device().mtu()) / 2;
  auto [qp, peer] = connect({.type = ud, .send_sges = 2});
  peer.receive_into(zeros(4 * half));

  try_oversize(qp, {qp.buffer(pattern(half)), qp.buffer(pattern(half + 1))});

  EXPECT_THAT(first_arrival(peer), ReceivedDatagram(8));
}

CASE(an_oversize_send_is_answered,
     should("An oversize UD Send is refused or completes, and if it succeeds the QP still sends"),
     basis(nothing_is_sent, practice("adapters report a length error in place of the success")),
     needs(ud_qp)) {
  auto [qp, peer] = connect(ud);

  const Posted posted = qp.post(send(qp.buffer(pattern(16384))));

  const Completion completion = posted.ok() ? qp.next_send_completion() : Completion();
  record("the outcome", posted.ok() ? completion.symbol() : "refused");
  ASSERT_TRUE(!posted.ok() || completion.arrived());
  if (Failed().met_by(completion)) return;
  EXPECT_THAT(send_one(qp, peer), Delivered());
}
