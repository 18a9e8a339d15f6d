// Sends and Read Requests with one wrong header field. The probe after each shows at once a device
// that has let the message through.
#include "script.h"

namespace {

const Parameter<uint64_t> version{{"2", 2}, {"3", 3}};
const Parameter<uint32_t> unused_queue{{"7", 7}, {"65536", 65536}};

const Source error_numbers = ddp("7.2", "each failed check has its error type and code");

}  // namespace

CASE(a_send_for_an_unknown_queue,
     must("A Send for a queue that does not exist is terminated as an invalid QN"),
     basis(ddp("7.1", "the QN must be valid"), error_numbers), on_the_wire, each(unused_queue)) {
  const auto [cm, qp, wire] = accept_script();
  const Buffer sink = qp.receive_into(zeros(8));

  wire.send(send_message(pattern(8)).with(queue(*unused_queue)), probe());

  EXPECT_THAT(wire.next(), Terminates({ddp_invalid_queue}));
  EXPECT_THAT(sink, Unchanged());
}

CASE(a_send_for_the_read_queue, must("A Send for queue 1 is terminated, and not delivered"),
     basis(rdmap("4.1 and 7.2", "a Send belongs to queue 0, and the opcode must be valid")),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  qp.receive_into(zeros(8));

  wire.send(send_message(pattern(8)).with(queue(read_queue)), probe());

  EXPECT_THAT(wire.next(), Terminates());
  EXPECT_THAT(qp.next_receive_completion(at_once), NotDelivered());
}

CASE(a_read_for_an_unknown_queue,
     must("A Read Request for a queue that does not exist is terminated as an invalid QN"),
     basis(rdmap("7.2", "DDP validates every field of a Read Request's header"), error_numbers),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();

  wire.send(read_request(qp.expose(pattern(8))).with(queue(7)));

  EXPECT_THAT(wire.next(), Terminates({ddp_invalid_queue}));
}

CASE(
    a_send_without_a_buffer,
    must(
        "A Send that finds no receive is terminated for want of a buffer, unless it waits for one"),
    basis(ddp("7.1", "the MSN needs a buffer, though a device may recover from the lack"),
          error_numbers),
    on_the_wire) {
  const auto [cm, qp, wire] = accept_script();

  wire.send(send_message(pattern(8)), probe());

  const Packet answer = wire.next();
  if (answer.arrived()) {
    EXPECT_THAT(answer, Terminates({ddp_no_buffer, ddp_msn_out_of_range}));
  } else {
    qp.receive_into(zeros(8));
    EXPECT_THAT(qp.next_receive_completion(), Received(8));
  }
}

CASE(a_send_with_a_distant_msn,
     must("A Send whose MSN lies beyond every posted receive is terminated for its MSN"),
     basis(ddp("7.1", "the MSN must be that of an available buffer"), error_numbers), on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  const Buffer sink = qp.receive_into(zeros(8));

  wire.send(send_message(pattern(8)).with(msn(0x10001)), probe());

  EXPECT_THAT(wire.next(), Terminates({ddp_no_buffer, ddp_msn_out_of_range}));
  EXPECT_THAT(sink, Unchanged());
}

CASE(a_repeated_send, must("A second Send with the same MSN is terminated, and not delivered"),
     basis(ddp("5.3 and 7.1", "a message is delivered at most once; a used MSN is out of range"),
           error_numbers),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  qp.receive_into(zeros(8));
  const Buffer spare = qp.receive_into(zeros(8));
  const Packet message = send_message(pattern(8)).with(msn(1));
  wire.send(message);
  SETUP_THAT(qp.next_receive_completion(), Received(8));

  wire.send(message, probe());

  EXPECT_THAT(wire.next(), Terminates({ddp_msn_out_of_range, ddp_no_buffer}));
  EXPECT_THAT(spare, Unchanged());
}

CASE(a_skipped_msn, must("A Send is not delivered while the MSN before it is missing"),
     basis(ddp("5.4", "a message is delivered only after all earlier ones")), on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  qp.receive_into(zeros(8));
  qp.receive_into(zeros(8));

  wire.send(send_message(pattern(8)).with(msn(2)), probe());

  wire.next();
  EXPECT_THAT(qp.next_receive_completion(at_once), NotDelivered());
}

CASE(a_read_with_a_past_msn, must("A first Read Request with MSN 0 is terminated for its MSN"),
     basis(rdmap("7.2", "DDP validates every field of a Read Request's header"), error_numbers),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();

  wire.send(read_request(qp.expose(pattern(8))).with(msn(0)));

  EXPECT_THAT(wire.next(), Terminates({ddp_msn_out_of_range, ddp_no_buffer}));
}

CASE(a_send_that_begins_past_its_buffer,
     must("A Send whose MO lies beyond its receive is terminated as an invalid MO"),
     basis(ddp("7.1", "the MO must fall within the buffer"), error_numbers), on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  const Buffer sink = qp.receive_into(zeros(16));

  wire.send(send_message(pattern(8)).with(message_offset(24)), probe());

  EXPECT_THAT(wire.next(), Terminates({ddp_invalid_message_offset, ddp_message_too_long}));
  EXPECT_THAT(sink, Unchanged());
}

CASE(a_read_with_an_offset,
     must("A Read Request with an MO of 4096 is terminated, and gets no data"),
     basis(rdmap("7.2", "DDP validates every field of a Read Request's header"),
           ddp("7.1", "the MO must fall within the buffer")),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();

  wire.send(read_request(qp.expose(pattern(8))).with(message_offset(4096)));

  EXPECT_THAT(wire.next(), Terminates());
}

CASE(a_send_one_byte_too_long,
     must("A Send that is one byte longer than its receive is terminated as too long"),
     basis(ddp("7.1", "the MO plus the length must fall within the buffer"), error_numbers),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  qp.receive_into(zeros(8));

  wire.send(send_message(pattern(9)), probe());

  EXPECT_THAT(wire.next(), Terminates({ddp_message_too_long}));
  EXPECT_THAT(qp.next_receive_completion(), Failed());
}

CASE(a_later_segment_overflows,
     must("A Send whose second segment overruns its receive is terminated, and spills nowhere"),
     basis(ddp("7.1", "every segment is validated before it is placed")), on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  qp.receive_into(zeros(12));
  const Buffer spare = qp.receive_into(zeros(16));
  const Packet message = send_message(pattern(16));

  wire.send(segment_of(message, 0, 8), segment_of(message, 8, 8), probe());

  EXPECT_THAT(wire.next(), Terminates());
  EXPECT_THAT(qp.next_receive_completion(), Failed());
  EXPECT_THAT(spare, Unchanged());
}

CASE(a_read_with_a_payload, must("A Read Request that carries data is terminated"),
     basis(rdmap("4.2, 5.2.1 and 7.1",
                 "a Read Request has no payload, and an invalid one gets a Terminate")),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();

  wire.send(read_request(qp.expose(pattern(8))).with(payload(pattern(64))));

  EXPECT_THAT(wire.next(), Terminates());
}

CASE(an_unknown_ddp_version,
     must("A Send of another version of DDP is terminated as an untagged buffer's invalid version"),
     basis(ddp("4.1", "all segments of a stream have version 1"), error_numbers), on_the_wire,
     each(version)) {
  const auto [cm, qp, wire] = accept_script();
  const Buffer sink = qp.receive_into(zeros(8));

  wire.send(send_message(pattern(8)).with(ddp_version(*version)), probe());

  EXPECT_THAT(wire.next(), Terminates({ddp_invalid_untagged_version}));
  EXPECT_THAT(sink, Unchanged());
}

CASE(an_unknown_rdmap_version,
     must("A Send of an unknown version of RDMAP is terminated as such, and not delivered"),
     basis(rdmap("4.8 and 7.2", "the version must be valid; the error has code 5")), on_the_wire,
     each(version)) {
  const auto [cm, qp, wire] = accept_script();
  qp.receive_into(zeros(8));

  wire.send(send_message(pattern(8)).with(rdmap_version(*version)), probe());

  EXPECT_THAT(wire.next(), Terminates({rdmap_invalid_version}));
  EXPECT_THAT(qp.next_receive_completion(at_once), NotDelivered());
}

CASE(a_reserved_opcode, must("A message with opcode 15 is terminated as an unexpected opcode"),
     basis(rdmap("4.8 and 7.2", "the opcode must be valid; the error has code 6")), on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  qp.receive_into(zeros(8));

  wire.send(send_message(pattern(8)).with(opcode(15)), probe());

  EXPECT_THAT(wire.next(), Terminates({rdmap_unexpected_opcode}));
  EXPECT_THAT(qp.next_receive_completion(at_once), NotDelivered());
}

CASE(invalidating_an_invalid_stag,
     must("A Send with Invalidate for an STag that no longer exists is terminated, and fails"),
     basis(rdmap("5.3 and 7.2", "the STag to invalidate must be valid")), on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  qp.receive_into(zeros(8));
  const Buffer gone = qp.expose(zeros(8));
  const uint32_t key = gone.span().rkey;
  require(gone.mr().destroy(), "ibv_dereg_mr");

  wire.send(send_message(pattern(8)).with(opcode(4), invalidate_stag(key)), probe());

  EXPECT_THAT(wire.next(),
              Terminates({rdmap_cannot_invalidate, rdmap_may_not_invalidate, rdmap_invalid_stag}));
  EXPECT_THAT(qp.next_receive_completion(at_once), NotDelivered());
}

CASE(invalidating_a_foreign_stag,
     must("A Send with Invalidate for an STag of another PD is terminated as one that cannot be "
          "invalidated"),
     basis(rdmap("5.3", "an STag that is not the stream's gets a Terminate with that code")),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  qp.receive_into(zeros(8));
  const Buffer foreign(alloc_pd(qp->context), zeros(8), {.access = remote_access()});

  wire.send(send_message(pattern(8)).with(opcode(4), invalidate_stag(foreign.span().rkey)),
            probe());

  EXPECT_THAT(wire.next(), Terminates({rdmap_may_not_invalidate, rdmap_cannot_invalidate}));
  EXPECT_THAT(qp.next_receive_completion(at_once), NotDelivered());
}

CASE(a_read_behind_an_unfinished_send,
     must("A Read Request is not answered while an earlier Send lacks its last segment"),
     basis(ddp("4.1", "a message is delivered only after every earlier one"),
           rdmap("5.5, rule 12", "work on a Read Request begins only once it is delivered")),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  qp.receive_into(zeros(16));

  wire.send(segment_of(send_message(pattern(16)), 0, 8), probe());

  EXPECT_THAT(wire.next(quiet_period), Terminates() || Closed() || NoPacket());
  EXPECT_THAT(qp.next_receive_completion(at_once), NotDelivered());
}
