// Requests in sequence that an RC responder has to refuse with a NAK.
#include "operations.h"

using namespace conform;
using namespace conform::packet;
using namespace conform::packet::rocev2;

namespace {

const Source refused = practice("a requester learns of its fault from the NAK's code and PSN");
const Source lengths =
    ibta("C9-92, named in Linux sw/rxe/rxe_resp.c", "a responder checks each payload's length");
const Source region =
    man("ibv_reg_mr.3", "an rkey gives the registered rights to the registered range");

const Parameter<Kind> continuation{{"send_middle", SendMiddle},
                                   {"send_last", SendLast},
                                   {"write_middle", WriteMiddle},
                                   {"write_last", WriteLast}};
const Parameter<Kind> intruder{
    {"send_first", SendFirst},          {"send_only", SendOnly},
    {"write_first", WriteFirst},        {"write_only", WriteOnly},
    {"read", ReadRequest, {rdma_read}}, {"fetch_add", FetchAdd, {atomics}}};
const Parameter<int> error{{"short", -4}, {"long", 4}};
const Parameter<int> overhang{{"before", -8}, {"after", 8}};
const Axis remote_op = op.only({"write", "read", "fetch_add"});
const Axis message_op = op.only({"send", "write"});

Expectation<Packet> Invalid(int number) { return Is(Nak(number, nak_code(invalid_request))); }
Expectation<Packet> Denied(int number) { return Is(Nak(number, nak_code(access_error))); }

// A Send or Write of three full packets, with room to spare at its target.
Packets long_message(const QueuePair& qp) {
  if (*op == Op::write) {
    return write_packets(0, qp.expose(zeros(4 * full)).slice(0, 3 * full), pattern(3 * full));
  }
  qp.receive_into(zeros(4 * full));
  return send_packets(0, pattern(3 * full));
}

unsigned right_for(Op kind) {
  if (kind == Op::write) return IBV_ACCESS_REMOTE_WRITE;
  return kind == Op::read ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_ATOMIC;
}

Packet aimed_at(const Packet& request, const Span& memory) {
  return request.with(virtual_address(memory.address), rkey(memory.rkey));
}

}  // namespace

CASE(a_message_needs_its_first_packet,
     should("A Middle or Last packet outside any message is an invalid request"), basis(refused),
     needs(roce, scripted_peer), each(continuation)) {
  const auto [qp, wire] = connect_to_script();
  const auto target = qp.expose(zeros(4 * full));
  qp.receive_into(zeros(4 * full));
  wire.send(WriteOnly(0, reth(target.slice(0, 8)), payload(zeros(8))));

  wire.send((*continuation)(1, payload(pattern(full)), ack_request(1)));

  EXPECT_THAT(wire.answer_to(1), Invalid(1));
  EXPECT_THAT(target, Unchanged());
}

CASE(a_message_needs_its_last_packet,
     should("A new request inside an unfinished message is an invalid request"), basis(refused),
     needs(roce, scripted_peer), each(message_op, intruder)) {
  const auto [qp, wire] = connect_to_script();
  const Packets unfinished = long_message(qp);
  const auto memory = qp.expose(zeros(2 * full));
  const std::string kind = *intruder;
  const bool has_data = kind.starts_with("Send") || kind.starts_with("Write");

  wire.send(unfinished[0],
            (*intruder)(1, reth(memory.slice(0, kind == WriteFirst.name ? 2 * full : full)),
                        payload(pattern(has_data ? full : 0)), swap_or_add(1), ack_request(1)));

  EXPECT_THAT(wire.answer_to(1), Invalid(1));
  EXPECT_THAT(memory, Unchanged());
}

CASE(a_message_keeps_its_operation,
     should("A Send that goes on as a Write, or a Write as a Send, is an invalid request"),
     basis(refused), needs(roce, scripted_peer), each(message_op, continuation),
     where([] { return !continuation.symbol().starts_with(op.symbol()); })) {
  const auto [qp, wire] = connect_to_script();
  const Packets message = long_message(qp);
  qp.receive_into(zeros(4 * full));
  const int number = continuation.symbol().ends_with("last") ? 2 : 1;

  wire.send(Packets(message.begin(), message.begin() + number));
  wire.send(message[number].named(*continuation).with(ack_request(1)));

  EXPECT_THAT(wire.answer_to(number), Invalid(number));
}

CASE(a_first_packet_is_full,
     should("A First packet that is not exactly the path MTU is an invalid request"),
     basis(lengths), needs(roce, scripted_peer), each(message_op, error)) {
  const auto [qp, wire] = connect_to_script();

  wire.send(long_message(qp)[0].with(payload(pattern(full + *error)), ack_request(1)));

  EXPECT_THAT(wire.answer_to(0), Invalid(0));
}

CASE(a_middle_packet_is_full,
     should("A Middle packet that is not exactly the path MTU is an invalid request"),
     basis(lengths), needs(roce, scripted_peer), each(message_op, error)) {
  const auto [qp, wire] = connect_to_script();
  const Packets message = long_message(qp);

  wire.send(message[0], message[1].with(payload(pattern(full + *error)), ack_request(1)));

  EXPECT_THAT(wire.answer_to(1), Invalid(1));
}

CASE(an_only_packet_fits_the_mtu, should("An Only packet above the path MTU is an invalid request"),
     basis(lengths), needs(roce, scripted_peer), each(message_op)) {
  const auto [qp, wire] = connect_to_script();
  const auto target = qp.expose(zeros(full + 4));
  qp.receive_into(zeros(full + 4));

  wire.send((*op == Op::send ? SendOnly : WriteOnly)(0, reth(target), payload(pattern(full + 4))));

  EXPECT_THAT(wire.answer_to(0), Invalid(0));
}

CASE(a_last_packet_fits_the_mtu, should("A Last packet above the path MTU is an invalid request"),
     basis(lengths), needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script();
  qp.receive_into(zeros(3 * full));

  wire.send(SendFirst(0, payload(pattern(full))), SendLast(1, payload(pattern(full + 4))));

  EXPECT_THAT(wire.answer_to(1), Invalid(1));
}

CASE(a_last_packet_has_data, should("A Last packet with no payload is an invalid request"),
     basis(lengths), needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script();
  qp.receive_into(zeros(3 * full));

  wire.send(SendFirst(0, payload(pattern(full))), SendLast(1));

  EXPECT_THAT(wire.answer_to(1), Invalid(1));
}

CASE(a_write_is_no_longer_than_its_reth,
     should(
         "A Write with more data than its RETH announces is refused, and the excess is not stored"),
     basis(lengths), needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script();
  const auto target = qp.expose(zeros(2 * full));

  wire.send(write_packets(0, target.slice(0, full + 8), pattern(full + 16)));

  EXPECT_THAT(wire.answer_to(1), Invalid(1));
  EXPECT_THAT(target.bytes().slice(full + 8, 8), Holds(zeros(8)));
}

CASE(a_write_only_matches_its_reth,
     should("A Write Only whose payload is not the length in its RETH is an invalid request"),
     basis(lengths), needs(roce, scripted_peer), each(error)) {
  const auto [qp, wire] = connect_to_script();
  const auto target = qp.expose(zeros(32));

  wire.send(WriteOnly(0, reth(target.slice(0, 16)), payload(pattern(16 + *error))));

  EXPECT_THAT(wire.answer_to(0), Invalid(0));
  EXPECT_THAT(target.bytes().slice(16, 16), Holds(zeros(16)));
}

CASE(a_write_may_not_end_early,
     should("A Write whose last packet comes before the length in its RETH is an invalid request"),
     basis(lengths), needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script();

  wire.send(write_packets(0, qp.expose(zeros(3 * full)), pattern(2 * full)));

  EXPECT_THAT(wire.answer_to(1), Invalid(1));
}

CASE(a_length_is_at_most_2_gib, should("A Read of more than 2^31 bytes is refused"),
     basis(ibta("C9-94, named in Linux sw/rxe/rxe_resp.c", "a RETH's length is at most 2^31")),
     needs(roce, scripted_peer, rdma_read)) {
  const auto [qp, wire] = connect_to_script();

  wire.send(ReadRequest(0, reth(qp.expose(zeros(8)).slice(0, 0xfffffff8))));

  EXPECT_THAT(wire.answer_to(0), Invalid(0) || Denied(0));
}

CASE(a_send_fits_its_receive,
     should(
         "A Send that overflows its receive gets an invalid-request NAK for the packet that does"),
     basis(refused), needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script();
  qp.receive_into(zeros(full + 7));

  wire.send(send_packets(0, pattern(full + 8)));

  EXPECT_THAT(wire.answer_to(1), Invalid(1));
  EXPECT_THAT(qp.next_receive_completion(), Failed());
}

CASE(an_atomic_is_aligned,
     should("An atomic at an address that is no multiple of 8 is an invalid request"),
     basis(refused), needs(roce, scripted_peer, atomics)) {
  const auto [qp, wire] = connect_to_script();
  const auto target = qp.expose(zeros(16));

  wire.send(FetchAdd(0, atomic_eth(target.slice(4, 8), 1)));

  EXPECT_THAT(wire.answer_to(0), Invalid(0));
  EXPECT_THAT(target, Unchanged());
}

CASE(a_faulty_receive_is_an_operational_error,
     should("A Send into a receive with a wrong lkey gets a remote-operational-error NAK"),
     basis(refused), needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script();
  const auto sink = qp.buffer(zeros(128));  // A shorter message may be put into its completion.
  require(qp.post(receive(sink.span().with_lkey(sink.span().lkey ^ 0x80))), "ibv_post_recv");

  wire.send(SendOnly(0, payload(pattern(128))));

  EXPECT_THAT(wire.answer_to(0), Is(Nak(0, nak_code(operational_error))));
}

CASE(a_wrong_rkey_is_an_access_error,
     should("A request with a wrong rkey gets a remote-access-error NAK, asked for or not"),
     basis(region, refused), needs(roce, scripted_peer), each(remote_op)) {
  const auto [qp, wire] = connect_to_script();
  const Incoming second = incoming(qp, *op, 1);
  wire.round_trip();

  wire.send(second.request.with(rkey(second.request[rkey] ^ 0x80), ack_request(0)));

  EXPECT_THAT(wire.answer_to(1), Denied(1));
  EXPECT_THAT(second.memory, Unchanged());
}

CASE(leaving_the_region_is_an_access_error,
     should("A request that leaves its region gets a remote-access-error NAK"),
     basis(region, refused), needs(roce, scripted_peer), each(remote_op, overhang)) {
  const auto [qp, wire] = connect_to_script();
  const Incoming first = incoming(qp, *op, 0);

  wire.send(aimed_at(first.request, first.memory.slice(*overhang, 8)));

  EXPECT_THAT(wire.answer_to(0), Denied(0));
}

CASE(a_missing_right_is_an_access_error,
     should("A request that its region does not allow gets a remote-access-error NAK"),
     basis(region, refused), needs(roce, scripted_peer), each(remote_op)) {
  const auto [qp, wire] = connect_to_script();
  const auto memory = qp.expose(word(100), {.access = remote_access() & ~right_for(*op)});

  wire.send(aimed_at(incoming(qp, *op, 0).request, memory));

  EXPECT_THAT(wire.answer_to(0), Denied(0));
  EXPECT_THAT(memory, Unchanged());
}

CASE(the_qps_rights_are_enforced,
     should("A request that the QP's access flags do not allow gets a NAK"),
     basis(man("ibv_modify_qp.3", "qp_access_flags are the remote operations that are enabled")),
     needs(roce, scripted_peer), each(remote_op)) {
  const auto [qp, wire] =
      connect_to_script({.access = remote_access() & ~IBV_ACCESS_LOCAL_WRITE & ~right_for(*op)});
  const Incoming first = incoming(qp, *op, 0);

  wire.send(first.request);

  EXPECT_THAT(wire.answer_to(0), Invalid(0) || Denied(0));
  EXPECT_THAT(first.memory, Unchanged());
}

CASE(a_refusal_ends_the_qp,
     should("After an invalid request or an access error the QP is in ERR, and carries out nothing "
            "more"),
     basis(practice("the requester flushes its later requests, so they must have had no effect")),
     needs(roce, scripted_peer), each(message_op)) {
  const auto [qp, wire] = connect_to_script();
  const Incoming next = incoming(qp, Op::write, 0);
  const Packet faulty = *op == Op::send ? SendLast(0, payload(pattern(8)))
                                        : next.request.with(rkey(next.request[rkey] ^ 0x80));

  wire.send(faulty);
  ASSERT_THAT(wire.answer_to(0), Is(Nak));
  wire.send(next.request, next.request.with(psn(1)));

  EXPECT_TRUE(eventually([&] { return qp.state() == IBV_QPS_ERR; }));
  EXPECT_THAT(next.memory, Unchanged());
}

CASE(a_reserved_opcode_is_an_invalid_request,
     should("An RC packet in sequence with a reserved opcode is an invalid request"),
     basis(practice(
         "a requester that tries a newer operation learns at once that the responder lacks it")),
     needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script();

  wire.send(UnknownOpcode(0, operation(0x1f), ack_request(1)), WriteOnly(0, reth({})));

  EXPECT_THAT(wire.answer_to(0), Invalid(0));
}

CASE(a_read_needs_a_responder_resource,
     should("A Read is refused by a QP whose max_dest_rd_atomic is 0"),
     basis(man("ibv_modify_qp.3", "max_dest_rd_atomic is the number of responder resources"),
           refused),
     needs(roce, scripted_peer, rdma_read)) {
  const ScriptOptions options{.state = IBV_QPS_INIT};
  const auto [qp, wire] = connect_to_script(options);
  const QpAddress script{device().port_address(), wire.qp_number(), options.script_psn};
  Transition step = transition_to(IBV_QPS_RTR, {.path_mtu = options.path_mtu}, script);
  step.attr.ah_attr = wire.path();
  step.attr.max_dest_rd_atomic = 0;
  require(step.apply(qp), "ibv_modify_qp to RTR");
  if (query_qp(qp, IBV_QP_MAX_DEST_RD_ATOMIC).max_dest_rd_atomic != 0) {
    unsupported("the device rounds a depth of 0 up");
  }

  wire.send(incoming(qp, Op::read, 0).request);

  EXPECT_THAT(wire.answer_to(0), Invalid(0) || Denied(0));
}
