// Markers: a pointer to the start of its FPDU at every 512th byte, for a receiver that asks for
// them.
#include "script.h"

namespace {

const Source every_sender_can =
    mpa("4.3 and 7.1.1", "every sender can generate markers, and does if the receiver asks");

// The device accepts a script that asks for markers. It has sent no FPDU yet.
Scripted with_markers() {
  const auto [cm, wire] = listen_for_script();
  wire.send(mpa_request().with(wants_markers(1)));
  if (!reaches_listener(cm, wire)) unsupported("the device refuses a peer that needs markers");
  const QueuePair qp = accept_request(cm);
  SETUP_THAT(wire.next(), Is(MpaReply, rejected(0)));
  return {cm, qp, wire};
}

}  // namespace

CASE(a_responder_serves_a_peer_that_needs_them,
     must("A Request that asks for markers reaches the listener"), basis(every_sender_can),
     on_the_wire) {
  const auto [cm, wire] = listen_for_script();

  wire.send(mpa_request().with(wants_markers(1)));

  EXPECT_TRUE(reaches_listener(cm, wire));
  cm.next_event(at_once);
}

CASE(an_initiator_serves_a_peer_that_needs_them,
     must("After a Reply that asks for markers, the device's Sends have them"),
     basis(every_sender_can), on_the_wire) {
  const Scripted ends = begin_connecting();
  const Packet reply = reply_to(take_request(ends.wire)).with(wants_markers(1));

  ASSERT_THAT(finish_connecting(ends, reply), Reports(RDMA_CM_EVENT_ESTABLISHED));
  ASSERT_THAT(ends.qp.post(send(ends.qp.buffer(pattern(700)))), Accepted());

  EXPECT_THAT(ends.wire.next(), Is(Send, wrong_marker(0), payload(pattern(700))));
}

CASE(none_are_sent_unasked, must("A device that was not asked for markers sends none"),
     basis(mpa("7.1.1", "with M clear, no markers are added")), on_the_wire) {
  const auto [cm, qp, wire] = connect_to_script({.crc = false});

  ASSERT_THAT(qp.post(send(qp.buffer(pattern(1100)))), Accepted());

  EXPECT_THAT(wire.next(), Is(Send, payload(pattern(1100))));
}

CASE(the_stream_begins_with_one, must("The first FPDU follows a marker of four zero bytes"),
     basis(mpa("4.3 and 7.1.2, rule 7", "the first marker comes before the first FPDU")),
     on_the_wire, tags("provisional")) {
  const auto [cm, qp, wire] = with_markers();

  wire.send(probe());

  EXPECT_THAT(wire.next(), Is(ReadResponse, markers(zeros(4))));
}

CASE(each_points_to_its_fpdu,
     must("A long message has a marker at every 512th byte, which points to its FPDU's length and "
          "counts in its CRC"),
     basis(mpa("4.2, 4.3 and 4.4", "all markers of an FPDU point to its length field")),
     on_the_wire, tags("provisional")) {
  const auto [cm, qp, wire] = with_markers();

  wire.send(read_request(qp.expose(pattern(5000))));

  const std::vector<Packet> segments = wire.next_segments();
  for (const Packet& segment : segments) EXPECT_THAT(segment, Has(wrong_marker(0), wrong_crc(0)));
  EXPECT_THAT(reassembled(segments), Is(ReadResponse, payload(pattern(5000))));
}

CASE(one_between_fpdus_is_zero,
     must("A marker that falls between two FPDUs is zero, and counts in the second one's CRC"),
     basis(mpa("4.3", "such a marker belongs to the FPDU after it")), on_the_wire,
     tags("provisional")) {
  const auto [cm, qp, wire] = with_markers();
  // With the first marker, the length, the DDP header and the CRC, this makes 512 bytes.
  wire.send(read_request(qp.expose(pattern(488))));
  if (wire.next_segments().size() != 1) unsupported("the device cuts even short messages");

  wire.send(probe());

  EXPECT_THAT(wire.next(), Is(ReadResponse, markers(zeros(4))));
}

CASE(they_are_removed_on_receipt, must("A device that asks for markers delivers none as data"),
     basis(mpa("4.3", "DDP gets the ULPDU without the markers")), on_the_wire,
     tags("provisional")) {
  const auto [cm, wire] = listen_for_script();
  wire.send(mpa_request());
  const QueuePair qp = accept_request(cm);
  if (!Has(wants_markers(1)).met_by(wire.next())) unsupported("the device asks for no markers");
  const Buffer sink = qp.receive_into(zeros(1100));

  wire.send(send_message(pattern(1100)));

  ASSERT_THAT(qp.next_receive_completion(), Received(1100));
  EXPECT_THAT(sink, Holds(pattern(1100)));
}
