// Responses with the right PSN that cannot be the answer to the request. A requester may fail the
// request or drop the packet, but it may not report success.
#include "operations.h"

using namespace conform;
using namespace conform::packet;
using namespace conform::packet::rocev2;

namespace {

const Source completes = practice("a request that succeeds has been carried out by the responder");
const Source filled_sink = practice("a Read that succeeds has filled its sink");

constexpr uint64_t reserved_aeth_type = 2, reserved_nak_code = 31;

// Set-up: the device has posted the operation, and the script has seen its request.
Outgoing requested(const Scripted& ends, Op kind) {
  Outgoing one = outgoing(ends.qp, kind, 0);
  require(ends.qp.post(one.work), "ibv_post_send");
  SETUP_THAT(ends.wire.request(), Is(one.request));
  return one;
}

// A QP that has failed answers no marker, so this has to wait.
Completion outcome(const Scripted& ends) { return ends.qp.next_send_completion(quiet_period); }
Expectation<Completion> NoSuccess() { return Failed() || NoCompletion(); }

}  // namespace

CASE(a_reserved_nak_code, should("A Send does not succeed on a NAK with a reserved code"),
     basis(completes), needs(roce, scripted_peer)) {
  const Scripted ends = connect_to_script();
  requested(ends, Op::send);

  ends.wire.send(Nak(0, nak_code(reserved_nak_code)));

  EXPECT_THAT(outcome(ends), NoSuccess());
}

CASE(a_reserved_aeth_type,
     should("A Send does not succeed on an AETH that is neither an ACK nor a NAK"),
     basis(completes), needs(roce, scripted_peer)) {
  const Scripted ends = connect_to_script();
  requested(ends, Op::send);

  ends.wire.send(Ack(0, aeth_type(reserved_aeth_type)));

  EXPECT_THAT(outcome(ends), NoSuccess());
}

CASE(a_nak_in_a_response,
     should("A Read or atomic does not succeed on a response whose AETH holds a NAK"),
     basis(completes), needs(roce, scripted_peer), each(op.only({"read", "fetch_add"}))) {
  const Scripted ends = connect_to_script();
  const Outgoing first = requested(ends, *op);

  // In a NAK the code has the place of the credit count.
  ends.wire.send(first.response.with(aeth_type(nak_type), credits(access_error)));

  EXPECT_THAT(outcome(ends), NoSuccess());
}

CASE(an_atomic_ack_for_a_read, should("A Read does not succeed on an atomic's response"),
     basis(filled_sink), needs(roce, scripted_peer, rdma_read)) {
  const Scripted ends = connect_to_script();
  requested(ends, Op::read);

  ends.wire.send(AtomicAck(0, original_value(100)));

  EXPECT_THAT(outcome(ends), NoSuccess());
}

CASE(a_response_that_begins_twice,
     should("A Read does not succeed on a response whose second packet is another First"),
     basis(filled_sink), needs(roce, scripted_peer, rdma_read)) {
  const Scripted ends = connect_to_script();
  const Bytes data = pattern(3 * full);
  require(ends.qp.post(read(script_memory(data.size()), ends.qp.buffer(zeros(data.size())))),
          "ibv_post_send");
  SETUP_THAT(ends.wire.request(), Is(ReadRequest(0)));

  ends.wire.send(ReadFirst(0, part(data, 0)), ReadFirst(1, part(data, 1)));

  EXPECT_THAT(outcome(ends), NoSuccess());
}
