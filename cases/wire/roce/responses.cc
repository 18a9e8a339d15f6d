// What a requester makes of ACKs, NAKs and the responses to its Reads and atomics.
#include "operations.h"

using namespace conform;
using namespace conform::packet;
using namespace conform::packet::rocev2;

namespace {

const Source completes = practice("a completion means that the responder has the request");
const Source stray = practice("the network may repeat, delay or damage any response");

struct Refusal {
  NakCode code;
  ibv_wc_status status;
};
const Parameter<Refusal> refusal{{"invalid_request", {invalid_request, IBV_WC_REM_INV_REQ_ERR}},
                                 {"access_error", {access_error, IBV_WC_REM_ACCESS_ERR}},
                                 {"operational_error", {operational_error, IBV_WC_REM_OP_ERR}}};
const Parameter<uint64_t> credit_count{{"0", 0}, {"30", 30}};
const Parameter<Values> flaw{{"pkey", pkey(0x8001)}, {"version", transport_version(1)}};
const Parameter<int> error{{"short", -4}, {"long", 4}};
const Axis fetching_op = op.only({"read", "fetch_add"});

// Set-up: the device has posted the operation, and the script has seen its request.
Outgoing requested(const QueuePair& qp, const Wire& wire, Op kind, int number) {
  Outgoing one = outgoing(qp, kind, number);
  require(qp.post(one.work), "ibv_post_send");
  ASSERT_THAT(wire.repeated(number), Is(one.request));
  return one;
}

// The completion, if any, that the packets sent so far have brought.
Completion completion_so_far(const QueuePair& qp, const Wire& wire) {
  wire.round_trip();
  return qp.next_send_completion(at_once);
}

}  // namespace

CASE(a_request_completes_on_its_response,
     should("A request completes when its response comes, and not before"), basis(completes),
     needs(roce, scripted_peer), each(op)) {
  const auto [qp, wire] = connect_to_script();
  const Outgoing first = requested(qp, wire, *op, 0);
  ASSERT_THAT(completion_so_far(qp, wire), NoCompletion());

  wire.send(first.response);

  EXPECT_THAT(qp.next_send_completion(), Succeeded(completion_opcode(first.work.wr.opcode)));
}

CASE(an_ack_covers_earlier_requests,
     should("One ACK completes every Send and Write up to its PSN, and none beyond"),
     basis(practice("responders coalesce ACKs")), needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script();
  for (int number = 0; number < 4; ++number)
    requested(qp, wire, number == 1 ? Op::write : Op::send, number);

  wire.send(Ack(2));

  EXPECT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND, 1));
  EXPECT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_WRITE, 2));
  EXPECT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND, 3));
  EXPECT_THAT(completion_so_far(qp, wire), NoCompletion());
}

CASE(an_ack_of_a_part_completes_nothing,
     should("An ACK for a First or Middle packet does not complete the message"), basis(completes),
     needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script();
  require(qp.post(send(qp.buffer(pattern(3 * full)))), "ibv_post_send");
  ASSERT_THAT(wire.repeated(2), Is(SendLast));

  wire.send(Ack(0), Ack(1));
  ASSERT_THAT(completion_so_far(qp, wire), NoCompletion());

  wire.send(Ack(2));
  EXPECT_THAT(qp.next_send_completion(), Succeeded());
}

CASE(an_ack_of_a_part_covers_earlier_requests,
     should("An ACK for the First packet of a long Write completes the Send before it, and only "
            "that"),
     basis(practice("responders coalesce ACKs")), needs(roce, scripted_peer)) {
  constexpr int count = 140;
  const auto [qp, wire] = connect_to_script();
  requested(qp, wire, Op::send, 0);
  require(qp.post(write(qp.buffer(pattern(count * full)), script_memory(count * full))),
          "ibv_post_send");
  ASSERT_THAT(wire.repeated(1), Is(WriteFirst));
  while (wire.request(quiet_period).has(psn)) {
  }

  wire.send(Ack(1));

  EXPECT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND, 1));
  EXPECT_THAT(completion_so_far(qp, wire), NoCompletion());
}

CASE(a_response_covers_earlier_requests,
     should("The response to a Read or atomic also acknowledges the Sends before it"),
     basis(practice("responders coalesce ACKs")), needs(roce, scripted_peer), each(fetching_op)) {
  const auto [qp, wire] = connect_to_script();
  requested(qp, wire, Op::send, 0);
  const Outgoing second = requested(qp, wire, *op, 1);

  wire.send(second.response);

  EXPECT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND, 1));
  EXPECT_THAT(qp.next_send_completion(), Succeeded());
}

CASE(a_duplicate_response_is_ignored,
     should("A response that comes again completes nothing, and does no harm"), basis(stray),
     needs(roce, scripted_peer), each(op)) {
  const auto [qp, wire] = connect_to_script();
  const Outgoing first = requested(qp, wire, *op, 0);
  wire.send(first.response, first.response);
  ASSERT_THAT(qp.next_send_completion(), Succeeded());
  const Outgoing second = requested(qp, wire, *op, 1);

  wire.send(first.response);
  ASSERT_THAT(completion_so_far(qp, wire), NoCompletion());

  wire.send(second.response);
  EXPECT_THAT(qp.next_send_completion(), Succeeded());
}

CASE(an_ack_for_an_unsent_psn_is_ignored,
     should("An ACK for a PSN that the requester has not sent completes nothing"),
     basis(completes, practice("an ACK may be a stray from an earlier connection")),
     needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script();
  requested(qp, wire, Op::send, 0);

  wire.send(Ack(1000));

  wire.round_trip();
  EXPECT_THAT(qp.next_send_completion(quiet_period), NoCompletion());
}

CASE(a_response_to_an_idle_qp_is_ignored,
     should("ACKs and NAKs that come while nothing is outstanding have no effect"), basis(stray),
     needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script();

  wire.send(Ack(5), Nak(5, nak_code(access_error)), ReadOnly(5, payload(pattern(8))));
  ASSERT_THAT(completion_so_far(qp, wire), NoCompletion());

  EXPECT_EQ(qp.state(), IBV_QPS_RTS);
}

CASE(a_response_in_rtr_is_ignored,
     should("An ACK that comes while the QP is in RTR does not complete its first Send in RTS"),
     basis(stray), needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script({.state = IBV_QPS_RTR});
  wire.send(Ack(0));
  wire.round_trip();
  advance(qp, wire, {});

  requested(qp, wire, Op::send, 0);

  EXPECT_THAT(completion_so_far(qp, wire), NoCompletion());
}

CASE(a_queue_drains_with_its_last_ack,
     should("A QP in SQD raises IBV_EVENT_SQ_DRAINED when its last Send is acknowledged, and not "
            "before"),
     basis(man("ibv_get_async_event.3", "the event means that no message is in progress any more")),
     needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script();
  requested(qp, wire, Op::send, 0);
  ibv_qp_attr draining{.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1};
  if (ibv_modify_qp(qp, &draining, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY) != 0) {
    unsupported("the device's QPs do not enter SQD");
  }
  ASSERT_THAT(qp.next_async_event({IBV_EVENT_SQ_DRAINED}, quiet_period), NotRaised());

  wire.send(Ack(0));

  EXPECT_THAT(qp.next_send_completion(), Succeeded());
  EXPECT_THAT(qp.next_async_event({IBV_EVENT_SQ_DRAINED}), Raised(IBV_EVENT_SQ_DRAINED));
}

CASE(a_stale_nak_is_ignored,
     should("A NAK for a request that has completed does not fail the next one"), basis(stray),
     needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script({.retry_count = 0, .rnr_retry = 0});
  wire.send(requested(qp, wire, Op::send, 0).response);
  ASSERT_THAT(qp.next_send_completion(), Succeeded());
  requested(qp, wire, Op::send, 1);

  wire.send(Nak(0, nak_code(sequence_error)), RnrNak(0, rnr_timer(1)),
            Nak(0, nak_code(access_error)), Ack(1));

  EXPECT_THAT(qp.next_send_completion(), Succeeded());
}

CASE(a_damaged_response_is_ignored, must("A response with a wrong ICRC completes nothing"),
     basis(annex("CA17-24", "a packet with a wrong ICRC is dropped silently")),
     needs(roce, scripted_peer), each(op.only({"send", "read"}))) {
  const auto [qp, wire] = connect_to_script();
  const Outgoing first = requested(qp, wire, *op, 0);

  wire.send(wire.changed_in_transit(first.response, reserved7(1)));
  ASSERT_THAT(completion_so_far(qp, wire), NoCompletion());

  wire.send(first.response);
  EXPECT_THAT(qp.next_send_completion(), Succeeded());
}

CASE(a_foreign_ack_is_ignored,
     should("An ACK of another partition or transport version completes nothing"), basis(stray),
     needs(roce, scripted_peer), each(flaw)) {
  const auto [qp, wire] = connect_to_script();
  requested(qp, wire, Op::send, 0);

  wire.send(Ack(0, *flaw));

  EXPECT_THAT(completion_so_far(qp, wire), NoCompletion());
}

CASE(any_credit_count_acknowledges,
     should("An ACK completes its request whatever its credit count"),
     basis(practice("hardware puts real credit counts in its ACKs")), needs(roce, scripted_peer),
     each(op.only({"send", "read", "fetch_add"}), credit_count)) {
  const auto [qp, wire] = connect_to_script();

  wire.send(requested(qp, wire, *op, 0).response.with(credits(*credit_count)));

  EXPECT_THAT(qp.next_send_completion(), Succeeded());
}

CASE(a_nak_gives_its_status,
     should("Each fatal NAK fails its request with the status for its code"),
     basis(practice("applications tell the far end's faults apart by the status")),
     needs(roce, scripted_peer), each(op.only({"write", "read"}), refusal)) {
  const auto [qp, wire] = connect_to_script();
  requested(qp, wire, *op, 0);

  wire.send(Nak(0, nak_code(refusal->code)));

  EXPECT_THAT(qp.next_send_completion(), Failed(refusal->status));
  EXPECT_THAT(wire.request(at_once), NoPacket());
}

CASE(a_nak_fails_only_its_request,
     should("A fatal NAK acknowledges the requests before its PSN, and flushes those after"),
     basis(completes), needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script();
  for (int number = 0; number < 3; ++number) requested(qp, wire, Op::write, number);

  wire.send(Nak(1, nak_code(access_error)));

  EXPECT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_WRITE, 1));
  EXPECT_THAT(qp.next_send_completion(), Failed(IBV_WC_REM_ACCESS_ERR));
  EXPECT_THAT(qp.next_send_completion(), Flushed(3));
}

CASE(a_nak_may_interrupt_a_read,
     should("A fatal NAK in the middle of a Read's response fails the Read with its status"),
     basis(practice("a region can go away while it is being read")),
     needs(roce, scripted_peer, rdma_read)) {
  const auto [qp, wire] = connect_to_script();
  require(qp.post(read(script_memory(3 * full), qp.buffer(zeros(3 * full)))), "ibv_post_send");
  ASSERT_THAT(wire.request(), Is(ReadRequest(0)));

  wire.send(ReadFirst(0, payload(pattern(full))), Nak(1, nak_code(access_error)));

  EXPECT_THAT(qp.next_send_completion(), Failed(IBV_WC_REM_ACCESS_ERR));
}

CASE(a_read_gathers_its_response,
     should("A Read stores each packet of its response once, without the pad"), basis(stray),
     needs(roce, scripted_peer, rdma_read)) {
  const auto [qp, wire] = connect_to_script();
  const Bytes data = pattern(3 * full + 5);
  const auto sink = qp.buffer(zeros(data.size() + 3));
  const Packets response = read_responses(0, data);
  require(qp.post(read(script_memory(data.size()), sink.slice(0, data.size()))), "ibv_post_send");
  ASSERT_THAT(wire.request(), Is(ReadRequest(0)));

  wire.send(response[0], response[0], response[1], response[1], response[2],
            response[3].with(pad(filled(3, 0xee))));

  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_READ));
  EXPECT_THAT(sink, Holds(data + zeros(3)));
}

CASE(an_atomic_stores_the_original,
     should("An atomic stores the value in its ACK, in the host's byte order"),
     basis(practice("the value travels with its most significant byte first")),
     needs(roce, scripted_peer, atomics)) {
  const auto [qp, wire] = connect_to_script();
  const auto result = qp.buffer(zeros(8));
  require(qp.post(fetch_add(script_memory(8), 1, result)), "ibv_post_send");
  ASSERT_THAT(wire.request(), Is(FetchAdd(0)));

  wire.send(AtomicAck(0, original_value(0x0102030405060708)));

  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_FETCH_ADD));
  EXPECT_THAT(result, Holds(word(0x0102030405060708)));
}

CASE(a_plain_ack_does_not_answer_a_read,
     should("A plain ACK does not make a Read or atomic succeed"),
     basis(practice("after a lost response, a duplicate's ACK can carry the Read's PSN")),
     needs(roce, scripted_peer), each(fetching_op)) {
  const auto [qp, wire] = connect_to_script();
  requested(qp, wire, *op, 0);

  wire.send(Ack(0));

  EXPECT_THAT(qp.next_send_completion(quiet_period), Failed() || NoCompletion());
}

CASE(a_read_needs_its_whole_length,
     should("A Read does not succeed on a response of another length, nor store beyond its sink"),
     basis(practice("a Read that succeeds has filled its sink")),
     needs(roce, scripted_peer, rdma_read), each(error)) {
  const auto [qp, wire] = connect_to_script();
  const auto sink = qp.buffer(zeros(32));
  require(qp.post(read(script_memory(16), sink.slice(0, 16))), "ibv_post_send");
  ASSERT_THAT(wire.request(), Is(ReadRequest(0)));

  wire.send(ReadOnly(0, payload(pattern(16 + *error))));

  EXPECT_THAT(qp.next_send_completion(quiet_period), Failed() || NoCompletion());
  EXPECT_THAT(sink.bytes().slice(16, 16), Holds(zeros(16)));
}

CASE(a_read_response_does_not_answer_a_write,
     should("A Read response to a Send or Write does not change the request's source"),
     basis(practice("a responder can store only into the sink of a Read")),
     needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script();
  const auto source = qp.buffer(pattern(8));
  require(qp.post(write(source, script_memory(8))), "ibv_post_send");
  ASSERT_THAT(wire.request(), Is(WriteOnly(0)));

  wire.send(ReadOnly(0, payload(pattern(8, 1))));

  EXPECT_THAT(qp.next_send_completion(quiet_period), Failed() || NoCompletion());
  EXPECT_THAT(source, Unchanged());
}

CASE(a_read_needs_its_first_packet,
     should("A Read does not succeed on a response that begins with a Middle packet"),
     basis(practice("a Read that succeeds has filled its sink")),
     needs(roce, scripted_peer, rdma_read)) {
  const auto [qp, wire] = connect_to_script();
  require(qp.post(read(script_memory(3 * full), qp.buffer(zeros(3 * full)))), "ibv_post_send");
  ASSERT_THAT(wire.request(), Is(ReadRequest(0)));

  wire.send(ReadMiddle(0, payload(pattern(full))));

  EXPECT_THAT(qp.next_send_completion(quiet_period), Failed() || NoCompletion());
}

CASE(a_long_message_asks_for_acks,
     should("A long Write completes with a responder that acknowledges only what AckReq asks for"),
     basis(practice("a requester that limits its unacknowledged packets has to ask for ACKs")),
     needs(roce, scripted_peer)) {
  constexpr int count = 140;
  const auto [qp, wire] = connect_to_script();
  require(qp.post(write(qp.buffer(pattern(count * full)), script_memory(count * full))),
          "ibv_post_send");

  for (int number = 0; number < count; ++number) {
    const Packet packet = wire.request();
    ASSERT_THAT(packet, Has(psn(number)));
    if (packet[ack_request] == 1) wire.send(Ack(number));
  }

  EXPECT_THAT(qp.next_send_completion(), Succeeded());
}
