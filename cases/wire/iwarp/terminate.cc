// The Terminate message: what the device's holds, what follows it, and what the script's does.
#include "script.h"

namespace {

enum class Fault { send, write, read };
const Parameter<Fault> fault{{"send", Fault::send}, {"write", Fault::write}, {"read", Fault::read}};
const Parameter<bool> quoting{{"bare", false}, {"with_header", true}};

const Source what_is_quoted =
    rdmap("4.8 and 7.1", "a Terminate for an incoming message quotes that message's headers");

// A message that overruns the memory that it names or fills.
Packet faulty_message(const QueuePair& qp, const Stream& wire, Fault kind) {
  if (kind == Fault::send) {
    qp.receive_into(zeros(8));
    return wire.numbered(send_message(pattern(12)));
  }
  const Span too_long = qp.expose(zeros(8)).slice(0, 12);
  return kind == Fault::write ? write_message(too_long, pattern(12))
                              : wire.numbered(read_request(too_long));
}

struct Exchange {
  Packet sent;
  Packet answer;
};

Exchange provoke(const QueuePair& qp, const Stream& wire, Fault kind) {
  const Packet sent = faulty_message(qp, wire, kind);
  wire.send(sent);
  return {sent, wire.next()};
}

Exchange provoke(Fault kind) {
  const auto [cm, qp, wire] = accept_script();
  return provoke(qp, wire, kind);
}

// The script's complaint about `message`, one of the device's.
Packet complaint_about(const Packet& message) {
  if (!*quoting) return terminate_message(rdmap_local_catastrophic);
  return terminate_message(rdmap_invalid_stag)
      .with(has_segment_length(1), has_ddp_header(1), has_read_header(1),
            segment_length(message[ulpdu_length]), ddp_header(ddp_header_of(message)),
            read_header(read_header_of(message)));
}

}  // namespace

CASE(it_is_the_first_of_queue_2,
     must("A Terminate is an untagged message with opcode 7, for queue 2, with MSN 1"),
     basis(rdmap("4.1 and 5.4", "a Terminate is untagged, and goes to queue 2"),
           ddp("4.3", "the first MSN of a queue is 1")),
     on_the_wire) {
  EXPECT_THAT(provoke(Fault::write).answer,
              Is(Terminate, tagged(0), queue(2), msn(1), message_offset(0), ddp_version(1),
                 rdmap_version(1)));
}

CASE(its_unused_fields_are_zero,
     must("A Terminate's reserved bits and its Invalidate STag are zero"),
     basis(rdmap("4.1 and 4.8", "both are sent as zero")), on_the_wire) {
  EXPECT_THAT(provoke(Fault::write).answer, Is(Terminate, terminate_reserved(0), invalidate_stag(0),
                                               ddp_reserved(0), rdmap_reserved(0)));
}

CASE(it_quotes_the_ddp_header, must("A Terminate holds the DDP header of the faulty segment"),
     basis(what_is_quoted), on_the_wire, each(fault)) {
  const auto [sent, answer] = provoke(*fault);

  EXPECT_THAT(answer, Is(Terminate, has_ddp_header(1), ddp_header(ddp_header_of(sent))));
}

// The text does not spell out that the length includes the headers, as a DDP segment does.
CASE(it_gives_the_segments_length,
     should("A Terminate gives the length of the faulty segment, with its headers"),
     basis(rdmap("4.8 and 7.1", "the field is the length of the DDP segment, which is the ULPDU")),
     on_the_wire, each(fault)) {
  const auto [sent, answer] = provoke(*fault);

  EXPECT_THAT(answer,
              Is(Terminate, has_segment_length(1), segment_length(encode_segment(sent).size())));
}

CASE(it_quotes_a_reads_header, must("A Terminate for a Read Request holds that Request's header"),
     basis(rdmap("4.8 and 7.1, rule 3", "a Read that has not begun is quoted as it came")),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  const Packet request = read_request(qp.expose(zeros(8)).slice(-64, 8));

  wire.send(request);

  EXPECT_THAT(wire.next(), Is(Terminate, has_read_header(1), read_header(read_header_of(request))));
}

CASE(it_quotes_no_read_header_otherwise,
     must("A Terminate for a Send or Write claims no RDMA header"),
     basis(rdmap("4.8", "that header is sent back only for a Read Request")), on_the_wire,
     each(fault.only({"send", "write"}))) {
  EXPECT_THAT(provoke(*fault).answer, Is(Terminate, has_read_header(0)));
}

CASE(
    it_holds_what_its_flags_say,
    must("A Terminate for a foreign STag to invalidate holds every header that its flags announce"),
    basis(rdmap("4.8", "a header must be there if its bit is set")), on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  qp.receive_into(zeros(8));
  const Buffer foreign(alloc_pd(qp->context), zeros(8), {.access = remote_access()});

  wire.send(send_message(pattern(8)).with(opcode(4), invalidate_stag(foreign.span().rkey)),
            probe());

  EXPECT_THAT(wire.next(), Terminates());
}

CASE(the_first_fault_is_reported,
     must("Of two faulty Writes in one TCP segment, the Terminate reports the first"),
     basis(rdmap("7.1, rule 4", "the first message with an error is the one that is captured")),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  const Packet first = faulty_message(qp, wire, Fault::write);

  wire.send(first, first.with(stag(first[stag] ^ 1)));

  EXPECT_THAT(wire.next(),
              Is(Terminate, cause(ddp_out_of_bounds), ddp_header(ddp_header_of(first))));
}

CASE(later_segments_are_dropped,
     must("A sound Write and Send after a faulty segment have no effect"),
     basis(ddp("7.1", "after an error, all further segments are silently dropped")), on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  const Buffer target = qp.expose(zeros(8));
  const Buffer sink = qp.receive_into(zeros(8));

  wire.send(faulty_message(qp, wire, Fault::write), write_message(target, pattern(8)),
            send_message(pattern(8)));

  ASSERT_THAT(wire.next(), Terminates());
  EXPECT_THAT(qp.next_receive_completion(), Failed());
  EXPECT_THAT(target.bytes() + sink.bytes(), Holds(zeros(16)));
}

CASE(nothing_follows_it, must("After its Terminate the device sends no message, whoever asks"),
     basis(rdmap("5.4", "nothing more is sent after a Terminate")), on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  const Buffer source = qp.buffer(pattern(8));
  SETUP_THAT(provoke(qp, wire, Fault::write).answer, Terminates());

  qp.post(send(source));
  wire.send(probe());

  EXPECT_THAT(wire.next(quiet_period), Closed() || NoPacket());
}

CASE(the_connection_is_torn_down, must("After its Terminate the device closes the TCP connection"),
     basis(rdmap("7", "a connection whose stream has failed is torn down")), on_the_wire,
     each(fault.only({"write", "read"}))) {
  const auto [cm, qp, wire] = accept_script();
  SETUP_THAT(provoke(qp, wire, *fault).answer, Terminates());

  // A device may wait for the peer to close first.
  wire.send_fin();

  EXPECT_THAT(wire.next(), Closed());
}

CASE(the_user_hears_of_the_fault,
     must("A faulty Write is reported to the user, by a failed receive or a lost connection"),
     basis(ddp("6.2.2 and 7.1", "an invalid header is reported to the upper layer")), on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  qp.receive_into(zeros(8));
  SETUP_THAT(provoke(qp, wire, Fault::write).answer, Terminates());

  wire.send_fin();

  EXPECT_THAT(qp.next_receive_completion(), Failed());
}

CASE(a_local_fault_is_announced,
     must("A Send with a wrong lkey becomes a Terminate that quotes no header"),
     basis(rdmap("7.1, rule 1", "a request that cannot be made is replaced by a Terminate")),
     on_the_wire) {
  const auto [cm, qp, wire] = open_connection();
  const Span source = qp.buffer(pattern(2000));

  if (!qp.post(send(source.with_lkey(source.lkey ^ 1))).ok()) {
    unsupported("the device refuses such a request when it is posted");
  }

  // The text has the headers absent in one place, and zero in another.
  EXPECT_THAT(wire.next(), Is(Terminate, has_ddp_header(0), has_read_header(0)) ||
                               Is(Terminate, ddp_header(zeros(18))));
}

CASE(the_peers_terminate_fails_a_read,
     must("A Terminate from the peer makes the outstanding Read fail"),
     basis(rdmap("5.4 and 6.2.1", "a Terminate is delivered, and what is outstanding fails")),
     on_the_wire, each(quoting)) {
  const auto [cm, qp, wire] = connect_to_script();
  const Packet request = begin_read(qp, wire, qp.buffer(zeros(8)));

  wire.send(complaint_about(request));
  if (wire.next(quiet_period).kind() != EndOfStream) wire.send_fin();

  EXPECT_THAT(qp.next_send_completion(), Failed());
}

CASE(the_peers_terminate_uses_no_receive, must("A Terminate from the peer is not taken for a Send"),
     basis(rdmap("5.4", "a Terminate has a buffer of its own, on queue 2")), on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  const Buffer sink = qp.receive_into(filled(64, 0xee));
  settle(wire);

  wire.send(terminate_message(rdmap_stream_catastrophic));
  wire.send_fin();

  EXPECT_THAT(qp.next_receive_completion(), Failed());
  EXPECT_THAT(sink, Unchanged());
}

CASE(the_peers_terminate_is_not_answered,
     should("The device answers a Terminate by closing the connection, and sends none of its own"),
     basis(rdmap("6.2.1", "after a Terminate the stream is torn down"),
           iwarp_verbs("6.2.2.3, 6.2.3 and 6.2.4", "a QP that receives a Terminate closes")),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  settle(wire);

  wire.send(terminate_message(rdmap_local_catastrophic), probe());

  EXPECT_THAT(wire.next(), Closed());
}

CASE(the_peers_terminate_for_a_write,
     should("A Terminate that quotes only the DDP header of a Write ends the connection"),
     basis(rdmap("4.8 and 5.4", "the Terminate for a Write has no RDMA header, and is delivered"),
           rdmap("6.2.1", "after a Terminate the stream is torn down")),
     on_the_wire) {
  const auto [cm, qp, wire] = connect_to_script();
  qp.receive_into(zeros(8));
  require(qp.post(write(qp.buffer(pattern(8)), script_memory(8))), "ibv_post_send");
  const Packet message = wire.next();
  SETUP_THAT(message, Is(Write));

  wire.send(terminate_message(ddp_invalid_stag)
                .with(has_segment_length(1), has_ddp_header(1),
                      segment_length(message[ulpdu_length]), ddp_header(ddp_header_of(message))));

  EXPECT_THAT(wire.next(), Closed());
  wire.send_fin();
  EXPECT_THAT(qp.next_receive_completion(), Failed());
}

CASE(an_invalid_terminate_is_an_error,
     must("A Terminate with a wrong MSN ends the stream, so that a later Send is not delivered"),
     basis(rdmap("5.4 and 7.2", "a Terminate is validated, and an invalid one is an error"),
           ddp("7.1", "after an error, all further segments are silently dropped")),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  qp.receive_into(zeros(8));

  wire.send(terminate_message(rdmap_local_catastrophic).with(msn(0x10001)),
            send_message(pattern(8)));
  wire.send_fin();

  EXPECT_THAT(qp.next_receive_completion(), Failed());
}
