// What a responder makes of the two requests of the memory placement extensions: atomic write and
// flush. Their formats are known to us only from Linux, so nothing here is a `must`.
#include <array>

#include "../../verbs/features/offer.h"
#include "operations.h"

using namespace conform;
using namespace conform::packet;
using namespace conform::packet::rocev2;

namespace {

// From Linux's include/rdma/ib_pack.h and include/uapi/rdma, since older libraries lack them.
constexpr uint64_t flush_opcode = 0x1c, atomic_write_opcode = 0x1d;
constexpr uint64_t can_flush = uint64_t{1} << 38, can_write_atomically = uint64_t{1} << 40;
constexpr unsigned flush_global_right = 1U << 8;
constexpr uint64_t global_visibility = 1, persistence = 2;

constexpr Field feth_reserved{"feth.reserved", 26};
constexpr Field whole_region{"feth.selectivity", 2};
constexpr Field placement_type{"feth.placement_type", 4};
constexpr std::array feth_layout{&feth_reserved, &whole_region, &placement_type};
constexpr std::array reth_layout{&virtual_address, &rkey, &dma_length};

const Source eight_bytes =
    ibta("oA19-28, paraphrased in Linux sw/rxe/rxe_resp.c", "an atomic write carries eight bytes");
const Source flush_rights =
    man("ibv_reg_mr.3", "each placement type of a remote flush has an access flag of its own");
const Source answered = practice("a requester completes either request on a Read response");
const Source lost_answer = practice("a requester repeats a request whose response was lost");

const Parameter<uint64_t> selectivity{{"range", 0}, {"region", 1}};

Need device_flag(const char* name, uint64_t flag) {
  return capability(name, [name, flag] {
    if ((advertised().device_cap_flags_ex & flag) == 0) {
      unsupported(std::string("the device does not advertise ") + name);
    }
  });
}
const Need remote_flush = device_flag("remote_flush", can_flush);
const Need atomic_write = device_flag("atomic_write", can_write_atomically);

// The codec knows neither opcode, so their headers travel as the payload.
Packet atomic_write_of(int number, const Span& target, const Bytes& value) {
  Bytes headers;
  append_header(headers, reth_layout, Packet("", reth(target)));
  return UnknownOpcode(number, operation(atomic_write_opcode), ack_request(1),
                       payload(headers + value));
}

Packet flush_of(int number, const Span& range, uint64_t type, uint64_t level = 0) {
  Bytes headers;
  append_header(headers, feth_layout, Packet("", {placement_type(type), whole_region(level)}));
  append_header(headers, reth_layout, Packet("", reth(range)));
  return UnknownOpcode(number, operation(flush_opcode), ack_request(1), payload(headers));
}

// The answer to a flush with PSN 0. If the flush is dropped, the Write takes that PSN, and its ACK
// saves the wait for a time-out.
Packet answer_to_flush(const Wire& wire, const Packet& flush) {
  wire.send(flush, WriteOnly(0, reth({})));
  return wire.answer_to(0);
}

Scripted connect_for_flushes() {
  return connect_to_script({.access = access_of({}) | flush_global_right});
}

Buffer flushable(const QueuePair& qp) {
  return qp.expose(pattern(64), {.access = remote_access() | flush_global_right});
}

Expectation<Packet> Answers(int number) { return Is(ReadOnly(number, payload(Bytes()))); }
Expectation<Packet> Refuses(int number) {
  return Is(Nak(number, nak_code(access_error))) || Is(Nak(number, nak_code(invalid_request)));
}

}  // namespace

CASE(an_atomic_write_is_answered,
     should("An atomic write is stored, and answered by a Read response of no bytes"),
     basis(eight_bytes, answered), needs(roce, scripted_peer, atomic_write)) {
  const auto [qp, wire] = connect_to_script();
  const auto target = qp.expose(zeros(8));

  wire.send(atomic_write_of(0, target, pattern(8)));

  ASSERT_THAT(wire.answer_to(0), Answers(0));
  settle(qp, wire, 1);
  EXPECT_THAT(target, Holds(pattern(8)));
}

CASE(a_duplicate_atomic_write_is_only_answered,
     should("A duplicate atomic write is answered again, and does not undo a later Write"),
     basis(lost_answer), needs(roce, scripted_peer, atomic_write)) {
  const auto [qp, wire] = connect_to_script();
  const auto target = qp.expose(zeros(8));
  const Packet first = atomic_write_of(0, target, pattern(8));
  wire.send(first, WriteOnly(1, reth(target), payload(pattern(8, 1))));
  ASSERT_THAT(wire.response(), Answers(0));

  wire.send(first);

  EXPECT_THAT(wire.response(), Answers(0));
  settle(qp, wire, 2);
  EXPECT_THAT(target, Holds(pattern(8, 1)));
}

CASE(an_atomic_write_has_eight_bytes,
     should("An atomic write of 16 bytes is an invalid request, and stores nothing"),
     basis(eight_bytes), needs(roce, scripted_peer, atomic_write)) {
  const auto [qp, wire] = connect_to_script();
  const auto target = qp.expose(zeros(16));

  wire.send(atomic_write_of(0, target, pattern(16)));

  EXPECT_THAT(wire.answer_to(0), Is(Nak(0, nak_code(invalid_request))));
  EXPECT_THAT(target, Unchanged());
}

CASE(an_atomic_write_needs_a_right,
     should("An atomic write to a region that may only be read is refused, and stores nothing"),
     basis(man("ibv_reg_mr.3", "a region allows only the remote access that its flags name")),
     needs(roce, scripted_peer, atomic_write)) {
  const auto [qp, wire] = connect_to_script();
  const auto target = qp.expose(zeros(8), {.access = IBV_ACCESS_REMOTE_READ});

  wire.send(atomic_write_of(0, target, pattern(8)));

  EXPECT_THAT(wire.answer_to(0), Is(Nak(0, nak_code(access_error))));
  EXPECT_THAT(target, Unchanged());
}

CASE(a_flush_is_answered,
     should("A flush is answered by a Read response of no bytes, and uses one PSN and one MSN"),
     basis(flush_rights, answered), needs(roce, scripted_peer, remote_flush), each(selectivity)) {
  const auto [qp, wire] = connect_for_flushes();
  const auto region = flushable(qp);

  const Packet answer = answer_to_flush(wire, flush_of(0, region, global_visibility, *selectivity));

  ASSERT_THAT(answer, Answers(0));
  wire.send(WriteOnly(1, reth({})));
  EXPECT_THAT(wire.answer_to(1), Is(Ack(1, msn(2))));
  EXPECT_THAT(region, Unchanged());
}

CASE(a_duplicate_flush_is_answered, should("A duplicate flush is answered again"),
     basis(lost_answer), needs(roce, scripted_peer, remote_flush)) {
  const auto [qp, wire] = connect_for_flushes();
  const Packet first = flush_of(0, flushable(qp), global_visibility);
  ASSERT_THAT(answer_to_flush(wire, first), Answers(0));

  wire.send(first, WriteOnly(1, reth({})));

  EXPECT_THAT(wire.answer_to(1), Answers(0));
}

CASE(a_flush_needs_the_regions_right,
     should("A flush of a region that was registered without that right is refused"),
     basis(flush_rights), needs(roce, scripted_peer, remote_flush)) {
  const auto [qp, wire] = connect_for_flushes();

  const Packet answer =
      answer_to_flush(wire, flush_of(0, qp.expose(pattern(64)), global_visibility));

  EXPECT_THAT(answer, Is(Nak(0, nak_code(access_error))));
}

CASE(a_flush_needs_the_qps_right, should("A flush through a QP that lacks that right is refused"),
     basis(man("ibv_modify_qp.3", "qp_access_flags are the QP's rights for remote operations")),
     needs(roce, scripted_peer, remote_flush)) {
  const auto [qp, wire] = connect_to_script();

  const Packet answer = answer_to_flush(wire, flush_of(0, flushable(qp), global_visibility));

  EXPECT_THAT(answer, Refuses(0));
}

CASE(visibility_does_not_grant_persistence,
     should("A flush for persistence is refused where only global visibility is allowed"),
     basis(flush_rights, practice("an answer would promise that the data survives a power cut")),
     needs(roce, scripted_peer, remote_flush)) {
  const auto [qp, wire] = connect_for_flushes();

  const Packet answer = answer_to_flush(wire, flush_of(0, flushable(qp), persistence));

  EXPECT_THAT(answer, Refuses(0));
}

CASE(a_flush_keeps_to_its_region, should("A flush of a range that overhangs its region is refused"),
     basis(man("ibv_reg_mr.3", "an rkey gives the registered rights to the registered range")),
     needs(roce, scripted_peer, remote_flush)) {
  const auto [qp, wire] = connect_for_flushes();

  const Packet answer =
      answer_to_flush(wire, flush_of(0, flushable(qp).slice(1, 64), global_visibility));

  EXPECT_THAT(answer, Is(Nak(0, nak_code(access_error))));
}
