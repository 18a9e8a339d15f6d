// How the device cuts a message that is longer than an FPDU into segments.
#include "script.h"

namespace {

const Parameter<std::string> message{
    {"send", Send}, {"write", Write}, {"read_response", ReadResponse}};

constexpr size_t length = 6001;

// Makes the device send a long message of the chosen kind.
std::vector<Packet> segments_sent() {
  const auto [cm, qp, wire] = open_connection();
  const Buffer source = qp.expose(pattern(length));
  if (*message == ReadResponse) {
    wire.send(read_request(source));
  } else {
    const Request request = *message == Send ? send(source) : write(source, script_memory(length));
    require(qp.post(request), "ibv_post_send");
  }
  std::vector<Packet> segments = wire.next_segments();
  ASSERT_THAT(segments.back(), Is(*message));
  if (segments.front().bytes().size() == length) {
    unsupported("the device puts the whole message into one FPDU");
  }
  return segments;
}

// Where in the message a segment belongs.
uint64_t place_of(const Packet& segment) {
  return segment[tagged] == 1 ? segment[tagged_offset] - script_offset : segment[message_offset];
}

}  // namespace

CASE(the_last_flag_ends_the_data,
     must("The segments up to the first with the Last flag hold exactly the message's bytes"),
     basis(ddp("4.1 and 5.2", "all the data is sent, and only the final segment has L set")),
     on_the_wire, each(message)) {
  size_t total = 0;
  for (const Packet& segment : segments_sent()) total += segment.bytes().size();

  EXPECT_EQ(total, length);
}

CASE(message_offsets_count_from_zero,
     must("The MO of each segment of a Send is the offset of its payload in the message"),
     basis(ddp("4.3 and 5.2", "MO counts from the message's first byte")), on_the_wire,
     each(message.only({"send"}))) {
  for (const Packet& segment : segments_sent()) {
    ASSERT_TRUE(place_of(segment) + segment.bytes().size() <= length);
    EXPECT_THAT(segment.bytes(),
                Holds(pattern(length).slice(place_of(segment), segment.bytes().size())));
  }
}

CASE(tagged_offsets_advance,
     must("The TO of each tagged segment is the message's, plus the offset of its payload"),
     basis(ddp("5.2", "each TO is the first one plus the bytes before the segment")), on_the_wire,
     each(message.only({"write", "read_response"}))) {
  EXPECT_THAT(reassembled(segments_sent()),
              Is(*message, tagged_offset(script_offset), payload(pattern(length))));
}

CASE(segments_share_their_msn, must("All segments of a Send have the same queue and MSN"),
     basis(ddp("4.3", "QN and MSN are the same throughout a message")), on_the_wire,
     each(message.only({"send"}))) {
  const std::vector<Packet> segments = segments_sent();

  for (const Packet& segment : segments) {
    EXPECT_THAT(segment, Has(queue(0), msn(segments.back()[msn])));
  }
}

CASE(segments_share_their_stag, must("All segments of a tagged message have the given STag"),
     basis(ddp("4.2", "the STag is the same throughout a message")), on_the_wire,
     each(message.only({"write", "read_response"}))) {
  for (const Packet& segment : segments_sent()) EXPECT_THAT(segment, Has(stag(script_stag)));
}

CASE(segments_share_their_control_field,
     must("All segments of a message have the same opcode, versions and reserved bits"),
     basis(ddp("4.1, 4.2 and 4.3", "DV and RsvdULP are the same throughout a message")),
     on_the_wire, each(message)) {
  for (const Packet& segment : segments_sent()) {
    EXPECT_THAT(segment,
                Is(*message, ddp_version(1), rdmap_version(1), ddp_reserved(0), rdmap_reserved(0)));
  }
}

CASE(segments_come_in_order, should("The segments of a message are sent with rising offsets"),
     basis(ddp("5.3", "segments should be sent in the order of their offsets")), on_the_wire,
     each(message)) {
  uint64_t due = 0;
  for (const Packet& segment : segments_sent()) {
    ASSERT_TRUE(place_of(segment) == due);
    due += segment.bytes().size();
  }
}

CASE(a_long_send_takes_one_msn,
     must("The Send after one of several segments has the next MSN, and begins at MO 0"),
     basis(ddp("4.3", "the MSN counts messages, not segments")), on_the_wire) {
  const auto [cm, qp, wire] = connect_to_script();
  const uint64_t first = wire.due_msn(send_queue);

  ASSERT_THAT(qp.post(send(qp.buffer(pattern(length))), send(qp.buffer(pattern(8)))), Accepted());

  EXPECT_THAT(wire.next(), Is(Send, msn(first)));
  EXPECT_THAT(wire.next(), Is(Send, msn(first + 1), message_offset(0)));
}

CASE(a_solicited_send_says_so_throughout,
     must("Every segment of a long solicited Send has that opcode, not only the last"),
     basis(ddp("4.3", "RsvdULP is the same throughout, and a receiver may take any segment's")),
     on_the_wire) {
  const auto [cm, qp, wire] = connect_to_script();

  ASSERT_THAT(qp.post(send(qp.buffer(pattern(length))).solicited()), Accepted());

  for (const Packet& segment : wire.next_segments()) EXPECT_THAT(segment, Is(SendSolicited));
}
