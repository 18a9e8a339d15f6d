// Writes, Read Requests and Read Responses that name memory which the script may not use. Guard
// bytes around every buffer show a stray write.
#include "script.h"

namespace {

const Parameter<int> overhang{{"before", -1}, {"after", 1}};

const Source error_numbers = ddp("7.2", "each failed check has its error type and code");
const Source read_errors = rdmap("4.8 and 7.1", "the Terminate has the code of the failed check");

// Where a region was, with the key that it had.
Span deregistered(const Buffer& buffer) {
  const Span span = buffer;
  require(buffer.mr().destroy(), "ibv_dereg_mr");
  return span;
}

Buffer in_another_pd(const QueuePair& qp, const Bytes& contents) {
  return Buffer(alloc_pd(qp->context), contents, {.access = remote_access()});
}

}  // namespace

CASE(a_write_to_a_deregistered_region,
     must("A Write to an STag that no longer exists is terminated as an invalid STag"),
     basis(ddp("7.1 and 8.3.1", "the STag must be valid, and a revoked one gives no access"),
           error_numbers),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  const Buffer target = qp.expose(zeros(8));

  wire.send(write_message(deregistered(target), pattern(8)), probe());

  EXPECT_THAT(wire.next(), Terminates({ddp_invalid_stag}));
  EXPECT_THAT(target, Unchanged());
}

CASE(a_write_with_a_near_stag,
     must("A Write whose STag is wrong in its lowest bit is terminated as an invalid STag"),
     basis(ddp("7.1", "the STag must be valid"), error_numbers), on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  const Buffer target = qp.expose(zeros(8));

  wire.send(write_message(target.span().with_rkey(target.span().rkey ^ 1), pattern(8)), probe());

  EXPECT_THAT(wire.next(), Terminates({ddp_invalid_stag}));
  EXPECT_THAT(target, Unchanged());
}

CASE(a_write_to_another_pd, must("A Write to a region of another PD is terminated for its STag"),
     basis(ddp("8.2", "an STag serves only the streams of its PD"), error_numbers), on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  const Buffer target = in_another_pd(qp, zeros(8));

  wire.send(write_message(target, pattern(8)), probe());

  EXPECT_THAT(wire.next(), Terminates({ddp_stag_of_another_stream, ddp_invalid_stag}));
  EXPECT_THAT(target, Unchanged());
}

// DDP has no code for this error, so devices use one of several.
CASE(a_write_without_the_right, must("A Write to a region without remote write is terminated"),
     basis(ddp("7.1", "the STag's buffer must allow placement")), on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  const Buffer target =
      qp.expose(zeros(8), {.access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ});

  wire.send(write_message(target, pattern(8)), probe());

  EXPECT_THAT(wire.next(), Terminates());
  EXPECT_THAT(target, Unchanged());
}

CASE(a_write_out_of_bounds,
     must("A Write that overhangs its region by one byte is terminated as out of bounds, and none "
          "of it is placed"),
     basis(ddp("7.1", "a segment's start and end are validated before it is placed"),
           error_numbers),
     on_the_wire, each(overhang)) {
  const auto [cm, qp, wire] = accept_script();
  const Buffer target = qp.expose(zeros(8));

  wire.send(write_message(target.slice(*overhang, 8), pattern(8)), probe());

  EXPECT_THAT(wire.next(), Terminates({ddp_out_of_bounds}));
  EXPECT_THAT(target, Unchanged());
}

CASE(a_write_that_differs_in_the_high_half,
     must("A Write whose TO is wrong only in its upper 32 bits is terminated as out of bounds"),
     basis(ddp("4.2 and 7.1", "the TO has 64 bits, and must fall within the buffer"),
           error_numbers),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  const Buffer target = qp.expose(zeros(8));

  wire.send(write_message(target.slice(int64_t{1} << 32, 8), pattern(8)), probe());

  EXPECT_THAT(wire.next(), Terminates({ddp_out_of_bounds}));
  EXPECT_THAT(target, Unchanged());
}

CASE(a_writes_later_segment_is_checked,
     must("A Write whose second segment overhangs the region is terminated as out of bounds"),
     basis(ddp("7.1", "every segment is validated"), error_numbers), on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  const Packet message = write_message(qp.expose(zeros(12)), pattern(16));

  wire.send(segment_of(message, 0, 8), segment_of(message, 8, 8), probe());

  EXPECT_THAT(wire.next(), Terminates({ddp_out_of_bounds}));
}

CASE(a_write_of_an_unknown_version,
     must("A Write of another version of DDP is terminated as a tagged buffer's invalid version"),
     basis(ddp("4.1", "all segments of a stream have version 1"), error_numbers), on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  const Buffer target = qp.expose(zeros(8));

  wire.send(write_message(target, pattern(8)).with(ddp_version(2)), probe());

  EXPECT_THAT(wire.next(), Terminates({ddp_invalid_tagged_version}));
  EXPECT_THAT(target, Unchanged());
}

CASE(a_tagged_send, must("A segment with the Tagged flag and a Send's opcode fills no receive"),
     basis(ddp("4.1", "with T set, the payload goes to a tagged buffer"),
           rdmap("4.1 and 7.2", "a Send is untagged, and the opcode must be valid")),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  const Buffer sink = qp.receive_into(zeros(8));

  // But for the flag, these are the bytes of a sound first Send.
  wire.send(write_message(0, 1, zeros(4) + pattern(8)).with(opcode(3)), probe());

  EXPECT_THAT(wire.next(), Terminates());
  EXPECT_THAT(sink, Unchanged());
}

CASE(a_read_of_a_deregistered_region,
     must("A Read of an STag that no longer exists is terminated as an invalid STag"),
     basis(rdmap("7.2", "the source's STag must be valid"), read_errors), on_the_wire) {
  const auto [cm, qp, wire] = accept_script();

  wire.send(read_request(deregistered(qp.expose(pattern(8)))));

  EXPECT_THAT(wire.next(), Terminates({rdmap_invalid_stag}));
}

CASE(a_read_of_another_pd, must("A Read of a region of another PD is terminated for its STag"),
     basis(rdmap("7.2 and 8.1.1", "the source's STag must belong to the stream"), read_errors),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();

  wire.send(read_request(in_another_pd(qp, pattern(8))));

  EXPECT_THAT(wire.next(), Terminates({rdmap_stag_of_another_stream, rdmap_invalid_stag}));
}

CASE(a_read_without_the_right,
     must("A Read of a region without remote read is terminated for its access rights"),
     basis(rdmap("8.1.1", "the user decides whether a buffer may be read"), read_errors),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  const Buffer source =
      qp.expose(pattern(8), {.access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE});

  wire.send(read_request(source));

  EXPECT_THAT(wire.next(), Terminates({rdmap_access_rights}));
}

CASE(a_read_out_of_bounds,
     must("A Read that overhangs its region by one byte is terminated as out of bounds"),
     basis(rdmap("7.2", "the source's start and end must fall within its region"), read_errors),
     on_the_wire, each(overhang)) {
  const auto [cm, qp, wire] = accept_script();

  wire.send(read_request(qp.expose(pattern(8)).slice(*overhang, 8)));

  EXPECT_THAT(wire.next(), Terminates({rdmap_out_of_bounds}));
}

CASE(a_response_without_a_read, must("A Read Response that no Read asked for is terminated"),
     basis(rdmap("5.2.2 and 7.1", "an invalid Response gets a Terminate")), on_the_wire) {
  const auto [cm, qp, wire] = accept_script();

  wire.send(write_message(deregistered(qp.expose(zeros(8))), pattern(8)).with(opcode(2)), probe());

  EXPECT_THAT(wire.next(), Terminates());
  EXPECT_THAT(qp.next_send_completion(at_once), NoCompletion());
}

CASE(a_response_with_an_invalid_stag,
     must("A Read Response with an invalid STag is terminated, and the Read does not succeed"),
     basis(rdmap("7.2", "DDP validates a Response as it does a Write")), on_the_wire) {
  const auto [cm, qp, wire] = connect_to_script();
  const Buffer sink = qp.buffer(zeros(8));
  const uint32_t invalid = deregistered(qp.expose(zeros(8))).rkey;
  const Packet request = begin_read(qp, wire, sink);

  wire.send(read_response(request, pattern(8)).with(stag(invalid)), probe());

  EXPECT_THAT(wire.next(), Terminates());
  EXPECT_THAT(qp.next_send_completion(), Failed());
  EXPECT_THAT(sink, Unchanged());
}

CASE(a_responses_later_segment_is_checked,
     must("A Read Response whose second segment has an invalid STag is terminated"),
     basis(ddp("7.1", "every segment is validated")), on_the_wire) {
  const auto [cm, qp, wire] = connect_to_script();
  const Buffer sink = qp.buffer(zeros(16));
  const uint32_t invalid = deregistered(qp.expose(zeros(8))).rkey;
  const Packet response = read_response(begin_read(qp, wire, sink), pattern(16));

  wire.send(segment_of(response, 0, 8), segment_of(response, 8, 8).with(stag(invalid)), probe());

  ASSERT_THAT(wire.next(), Terminates());
  EXPECT_THAT(qp.next_send_completion(), Failed());
}

CASE(a_response_that_overruns_its_region,
     must("A Read Response that is longer than the sink's region is terminated, and the Read does "
          "not succeed"),
     basis(ddp("7.1", "a segment's end must fall within the buffer")), on_the_wire) {
  const auto [cm, qp, wire] = connect_to_script();
  const Packet request = begin_read(qp, wire, qp.buffer(zeros(8)));

  wire.send(read_response(request, pattern(9)), probe());

  EXPECT_THAT(wire.next(), Terminates());
  EXPECT_THAT(qp.next_send_completion(), Failed());
}

CASE(a_write_whose_offset_wraps,
     must("A Write whose TO plus its length passes 2^64 is terminated for its bounds"),
     basis(ddp("7.1", "the sum of the TO and the length must not wrap"), error_numbers),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  const Buffer target = qp.expose(zeros(8));

  wire.send(write_message(target.span().rkey, UINT64_MAX - 3, pattern(8)), probe());

  EXPECT_THAT(wire.next(), Terminates({ddp_offset_wraps, ddp_out_of_bounds}));
  EXPECT_THAT(target, Unchanged());
}

CASE(a_read_whose_offset_wraps,
     must("A Read whose TO plus its size passes 2^64 is terminated for its bounds"),
     basis(rdmap("7.2", "the sum of the source's TO and the size must not wrap"), read_errors),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();

  wire.send(read_request(qp.expose(pattern(8)).span().rkey, UINT64_MAX - 3, 8));

  EXPECT_THAT(wire.next(), Terminates({rdmap_offset_wraps, rdmap_out_of_bounds}));
}

CASE(a_writes_later_segment_has_an_invalid_stag,
     must("A Write whose second segment has an invalid STag is terminated, and that one is not "
          "placed"),
     basis(ddp("7.1", "the STag of every segment must be valid"), error_numbers), on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  const Buffer target = qp.expose(zeros(16));
  const uint32_t invalid = deregistered(qp.expose(zeros(8))).rkey;
  const Packet message = write_message(target, pattern(16));

  wire.send(segment_of(message, 0, 8), segment_of(message, 8, 8).with(stag(invalid)), probe());

  EXPECT_THAT(wire.next(), Terminates({ddp_invalid_stag}));
  EXPECT_THAT(target.bytes().slice(8, 8), Holds(zeros(8)));
}

CASE(a_region_that_goes_during_a_write,
     must("A Write's second segment is not placed if its region has been deregistered since the "
          "first"),
     basis(ddp("7.1 and 8.3.1", "every segment is validated, and a revoked STag gives no access")),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  const Buffer target = qp.expose(zeros(16));
  const Packet message = write_message(target, pattern(16));
  wire.send(segment_of(message, 0, 8));
  // A device need not place a segment before the message is whole.
  eventually([&] { return target.bytes() != zeros(16); }, quiet_period);
  deregistered(target);

  wire.send(segment_of(message, 8, 8), probe());

  EXPECT_THAT(wire.next(), Terminates());
  EXPECT_THAT(target.bytes().slice(8, 8), Holds(zeros(8)));
}

CASE(a_response_that_begins_outside_its_region,
     must("A Read Response whose TO lies before the sink's region is terminated, and the Read does "
          "not succeed"),
     basis(ddp("7.1", "a segment's TO must fall within the buffer")), on_the_wire) {
  const auto [cm, qp, wire] = connect_to_script();
  const Packet response = read_response(begin_read(qp, wire, qp.buffer(zeros(8))), pattern(8));

  wire.send(response.with(tagged_offset(response[tagged_offset] - 8)), probe());

  EXPECT_THAT(wire.next(), Terminates());
  EXPECT_THAT(qp.next_send_completion(), Failed());
}

CASE(a_responses_later_segment_overruns,
     must("A Read Response whose second segment overruns the sink's region is terminated, and the "
          "Read does not succeed"),
     basis(ddp("7.1", "the end of every segment must fall within the buffer")), on_the_wire) {
  const auto [cm, qp, wire] = connect_to_script();
  const Packet response = read_response(begin_read(qp, wire, qp.buffer(zeros(16))), pattern(20));

  wire.send(segment_of(response, 0, 8), segment_of(response, 8, 12), probe());

  EXPECT_THAT(wire.next(), Terminates());
  EXPECT_THAT(qp.next_send_completion(), Failed());
}
