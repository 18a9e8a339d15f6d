// Unreliable connections: no responses, and a message that loses a packet is dropped whole.
#include "operations.h"

using namespace conform;
using namespace conform::packet;
using namespace conform::packet::rocev2;

namespace {

const Source unreliable =
    practice("UC has no responses, and a loss costs only the message that it hits");

// The marker for a UC QP's silence: a round trip on an RC QP of the same port.
void await_earlier_packets() { connect_to_script().wire.round_trip(); }

// Sends a whole message with this PSN, and checks that the first receive gets that one.
void expect_only_the_next_message(const Scripted& ends, const Buffer& sink, int number) {
  const Bytes data = pattern(full + 9, 7);
  ends.wire.send(send_packets(number, data));
  ends.wire.send(SendOnly(number + 2));  // The receive gets this one if the message is lost.
  const Completion received = ends.qp.next_receive_completion();
  ASSERT_THAT(received, Received(data.size()));
  EXPECT_EQ(received.wr_id(), 1);
  EXPECT_THAT(sink.bytes().slice(0, data.size()), Holds(data));
}

const Parameter<int> jump{{"ahead", 1000}, {"behind", -1000}};

}  // namespace

CASE(a_request_needs_no_ack, should("A UC request completes with no response, and asks for none"),
     basis(unreliable), needs(roce, scripted_peer, uc_qp), each(op.only({"send", "write"}))) {
  const auto [qp, wire] = connect_to_script({.type = uc});
  const Bytes data = pattern(2 * full + 5);
  const auto source = qp.buffer(data);
  const Span target = script_memory(data.size());
  Packets expected = *op == Op::send ? send_packets(0, data) : write_packets(0, target, data);
  for (Packet& packet : expected) packet = packet.with(service(uc_service), ack_request(0));

  ASSERT_THAT(qp.post(*op == Op::send ? send(source) : write(source, target)), Accepted());

  EXPECT_THAT(qp.next_send_completion(), Succeeded());
  EXPECT_THAT(wire.requests(3), Are(expected));
}

CASE(a_responder_never_answers,
     should("A UC responder sends no ACK or NAK, even for AckReq, a gap or a missing receive"),
     basis(unreliable), needs(roce, scripted_peer, uc_qp)) {
  const auto [qp, wire] = connect_to_script({.type = uc});
  qp.receive_into(zeros(8));

  wire.send(SendOnly(0, ack_request(1)), SendOnly(1, ack_request(1)), SendOnly(5, ack_request(1)),
            WriteOnly(6, reth(script_memory(8)), payload(pattern(8)), ack_request(1)));

  ASSERT_THAT(qp.next_receive_completion(), Received(0));
  await_earlier_packets();
  EXPECT_THAT(wire.answer_to(-1, at_once), NoPacket());
}

CASE(any_psn_may_start_a_message,
     should("A UC responder takes a First or Only packet with any PSN, and counts on from it"),
     basis(unreliable), needs(roce, scripted_peer, uc_qp), each(jump)) {
  const Scripted ends = connect_to_script({.type = uc});
  const auto sink = ends.qp.receive_into(zeros(4 * full));

  expect_only_the_next_message(ends, sink, *jump);
}

CASE(
    a_lost_middle_drops_the_message,
    should("A UC Send that lost a Middle packet is not delivered, and its receive serves the next"),
    basis(unreliable), needs(roce, scripted_peer, uc_qp)) {
  const Scripted ends = connect_to_script({.type = uc});
  const auto sink = ends.qp.receive_into(zeros(8 * full));
  const Packets packets = send_packets(0, pattern(3 * full + 5));

  ends.wire.send(packets[0], packets[2], packets[3]);

  expect_only_the_next_message(ends, sink, 4);
}

CASE(a_message_with_a_gap_is_never_delivered,
     should("A UC Send is not delivered with a packet missing or out of order"), basis(unreliable),
     needs(roce, scripted_peer, uc_qp)) {
  const auto [qp, wire] = connect_to_script({.type = uc});
  qp.receive_into(zeros(8 * full));
  const Packets packets = send_packets(0, pattern(3 * full + 5));

  wire.send(packets[0], packets[2], packets[1], packets[3]);

  await_earlier_packets();
  EXPECT_THAT(qp.next_receive_completion(at_once), NoCompletion());
}

CASE(a_lost_first_drops_the_message,
     should("The Middle and Last packets of a UC Send that lost its First are dropped"),
     basis(unreliable), needs(roce, scripted_peer, uc_qp)) {
  const Scripted ends = connect_to_script({.type = uc});
  const auto sink = ends.qp.receive_into(zeros(8 * full));
  const Packets packets = send_packets(0, pattern(2 * full + 5));

  ends.wire.send(packets[1], packets[2]);

  expect_only_the_next_message(ends, sink, 3);
}

CASE(a_lost_last_drops_the_message,
     should("A UC Send that lost its Last packet is dropped, and the next one is delivered"),
     basis(unreliable), needs(roce, scripted_peer, uc_qp)) {
  const Scripted ends = connect_to_script({.type = uc});
  const auto sink = ends.qp.receive_into(zeros(8 * full));
  const Packets packets = send_packets(0, pattern(2 * full + 5));

  ends.wire.send(packets[0], packets[1]);

  expect_only_the_next_message(ends, sink, 3);
}

CASE(a_continuation_in_sequence_needs_a_first,
     should("A UC Middle or Last packet outside any message is dropped, though its PSN is the "
            "expected one"),
     basis(unreliable), needs(roce, scripted_peer, uc_qp)) {
  const Scripted ends = connect_to_script({.type = uc});
  const auto sink = ends.qp.receive_into(zeros(8 * full));

  ends.wire.send(SendMiddle(0, payload(pattern(full))), SendLast(1, payload(pattern(5))));

  expect_only_the_next_message(ends, sink, 2);
}

CASE(a_write_stops_at_a_gap,
     should("The packets of a UC Write that follow a gap are not stored in the wrong place"),
     basis(unreliable), needs(roce, scripted_peer, uc_qp)) {
  const auto [qp, wire] = connect_to_script({.type = uc});
  const Bytes data = pattern(4 * full);
  const auto target = qp.expose(zeros(data.size()));
  const Packets packets = write_packets(0, target, data);

  wire.send(packets[0], packets[2], packets[3]);

  await_earlier_packets();
  EXPECT_THAT(target.bytes().slice(full, full), Holds(zeros(full)));
}

CASE(no_receive_drops_the_message,
     should("A UC Send that began with no receive posted is dropped whole"), basis(unreliable),
     needs(roce, scripted_peer, uc_qp)) {
  const Scripted ends = connect_to_script({.type = uc});
  const Packets packets = send_packets(0, pattern(2 * full + 5));
  ends.wire.send(packets[0]);
  await_earlier_packets();
  const auto sink = ends.qp.receive_into(zeros(8 * full));

  ends.wire.send(packets[1], packets[2]);

  expect_only_the_next_message(ends, sink, 3);
}

CASE(a_wrong_rkey_drops_the_write,
     should("A UC Write with a wrong rkey is dropped, and the QP goes on"), basis(unreliable),
     needs(roce, scripted_peer, uc_qp)) {
  const Scripted ends = connect_to_script({.type = uc});
  const auto sink = ends.qp.receive_into(zeros(4 * full));
  const auto target = ends.qp.expose(zeros(2 * full));

  ends.wire.send(
      write_packets(0, target.span().with_rkey(target.span().rkey ^ 0x80), pattern(2 * full)));

  expect_only_the_next_message(ends, sink, 2);
  EXPECT_THAT(target, Unchanged());
}

CASE(a_short_first_drops_the_message, should("A UC Send whose First packet is not full is dropped"),
     basis(unreliable), needs(roce, scripted_peer, uc_qp)) {
  const Scripted ends = connect_to_script({.type = uc});
  const auto sink = ends.qp.receive_into(zeros(4 * full));

  ends.wire.send(SendFirst(0, payload(pattern(full - 4))), SendLast(1, payload(pattern(5))));

  expect_only_the_next_message(ends, sink, 2);
}

CASE(reads_and_atomics_are_dropped,
     should("A UC QP neither answers nor carries out a Read or atomic"),
     basis(man("ibv_post_send.3", "UC has no Reads or atomics")), needs(roce, scripted_peer, uc_qp),
     each(op.only({"read", "fetch_add"}))) {
  const Scripted ends = connect_to_script({.type = uc});
  const auto sink = ends.qp.receive_into(zeros(4 * full));
  const Incoming foreign = incoming(ends.qp, *op, 0);

  ends.wire.send(foreign.request);

  expect_only_the_next_message(ends, sink, 1);
  EXPECT_THAT(foreign.memory, Unchanged());
  EXPECT_THAT(ends.wire.response(at_once), NoPacket());
}

CASE(a_message_keeps_its_operation,
     should("The Last packet of a Send does not finish a UC Write, though its PSN is the expected "
            "one"),
     basis(unreliable), needs(roce, scripted_peer, uc_qp)) {
  const auto [qp, wire] = connect_to_script({.type = uc});
  qp.receive_into(zeros(2 * full));
  const auto target = qp.expose(zeros(2 * full));

  wire.send(write_packets(0, target, pattern(2 * full))[0], SendLast(1, payload(pattern(full))));

  await_earlier_packets();
  EXPECT_THAT(qp.next_receive_completion(at_once), NoCompletion());
  EXPECT_THAT(target.bytes().slice(full, full), Holds(zeros(full)));
}
