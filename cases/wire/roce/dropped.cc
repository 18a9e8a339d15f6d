// Packets that are damaged or not meant for the QP, which it drops without an answer.
#include "operations.h"

using namespace conform;
using namespace conform::packet;
using namespace conform::packet::rocev2;

namespace {

const Source must_conform =
    annex("CA17-24", "a packet that breaks the rules for IP, UDP or the ICRC is dropped silently");
const Source not_for_this_qp =
    practice("a stray packet must neither be delivered nor end the connection");

const Parameter<Values> damage{{"payload", payload(pattern(21, 3))},
                               {"pad", pad(filled(3, 1))},
                               {"solicited", solicited(1)},
                               {"bth_reserved", reserved7(1)},
                               {"source_port", source_port(7)}};
const Parameter<uint16_t> foreign_key{
    {"other", 0x8001}, {"one_bit", 0xfeff}, {"invalid", 0x8000}, {"zero", 0}};
const Parameter<Service> other_service{
    {"as_rc", rc_service}, {"as_uc", uc_service}, {"as_ud", ud_service}};
const Parameter<uint32_t> special_qp{{"zero", 0}, {"multicast", 0xffffff}};
const Parameter<ibv_qp_state> idle_state{{"init", IBV_QPS_INIT}, {"err", IBV_QPS_ERR}};

// In the lab, an address of the guest's that is neither the device's nor the script's.
Bytes third_address(const Wire& wire) {
  Bytes address = ip_bytes(wire.device_address());
  address.back() ^= 3;
  return address;
}

}  // namespace

CASE(a_wrong_icrc, must("A request with a wrong ICRC is dropped silently"), basis(must_conform),
     needs(roce, scripted_peer), each(family, qp_type(rc, uc, ud))) {
  const Scripted ends = connect_to_script({.type = *qp_type, .family = *family});
  const Packet intact = ends.wire.changed_in_transit(stray_send(), {});

  EXPECT_THAT(fate_of(intact.with(icrc(intact[icrc] ^ (*family == AF_INET ? 1 : 1U << 31))), ends),
              Was("dropped"));
}

CASE(damage_on_the_way,
     must("A request is dropped if a field that the ICRC covers has changed on its way"),
     basis(must_conform, annex("CA17-22", "the ICRC covers all but the variant fields")),
     needs(roce, scripted_peer), each(damage)) {
  const Scripted ends = connect_to_script();

  EXPECT_THAT(fate_of(ends.wire.changed_in_transit(stray_send(), *damage), ends), Was("dropped"));
}

CASE(a_changed_ip_id, must("An IPv4 request is dropped if its IP id has changed on its way"),
     basis(must_conform, annex("CA17-22", "the id is not among the masked fields")),
     needs(roce, scripted_peer)) {
  const Scripted ends = connect_to_script({.family = AF_INET});

  EXPECT_THAT(fate_of(ends.wire.changed_in_transit(stray_send(), ip_id(1)), ends), Was("dropped"));
}

CASE(a_damaged_write, must("A Write, Read or atomic with a wrong ICRC has no effect"),
     basis(must_conform), needs(roce, scripted_peer),
     each(op.only({"write", "read", "fetch_add"}))) {
  const auto [qp, wire] = connect_to_script();
  const Incoming damaged = incoming(qp, *op, 0);

  wire.send(wire.changed_in_transit(damaged.request, reserved7(1)),
            incoming(qp, Op::send, 0).request);

  EXPECT_THAT(wire.answer_to(0), Is(Ack(0)));
  EXPECT_THAT(qp.next_receive_completion(), Received(8));
}

// We have no evidence that hardware enforces these two, so they are not judged as `must`.
CASE(ipv4_that_may_be_fragmented,
     should("An IPv4 packet without Don't Fragment is dropped silently"),
     basis(must_conform, annex("CA17-7", "the flags are 010")), needs(roce, scripted_peer)) {
  const Scripted ends = connect_to_script({.family = AF_INET});

  EXPECT_THAT(fate_of(stray_send().with(ip_flags(0)), ends), Was("dropped"));
}

CASE(ipv4_with_options, should("An IPv4 packet with options is dropped silently"),
     basis(must_conform, annex("CA17-3", "the header length is 5")), needs(roce, scripted_peer)) {
  const Scripted ends = connect_to_script({.family = AF_INET});
  const Bytes no_operations{1, 1, 1, 0};

  EXPECT_THAT(fate_of(stray_send().with(ip_options(no_operations)), ends), Was("dropped"));
}

CASE(a_udp_length_beyond_the_packet,
     must("A packet whose UDP length runs past its ICRC is dropped silently"),
     basis(must_conform, annex("CA17-21", "the UDP length ends with the ICRC")),
     needs(roce, scripted_peer)) {
  const Scripted ends = connect_to_script();

  EXPECT_THAT(fate_of(stray_send().with(udp_length(200)), ends), Was("dropped"));
}

CASE(another_transport_version,
     should("A packet whose transport version is not 0 is dropped silently"),
     basis(not_for_this_qp), needs(roce, scripted_peer), each(qp_type(rc, ud))) {
  const Scripted ends = connect_to_script({.type = *qp_type});

  EXPECT_THAT(fate_of(stray_send().with(transport_version(*qp_type == rc ? 1 : 8)), ends),
              Was("dropped"));
}

CASE(another_partition, should("A packet with the P_Key of another partition is dropped silently"),
     basis(not_for_this_qp), needs(roce, scripted_peer), each(qp_type(rc, uc, ud), foreign_key),
     where([] { return *qp_type == rc || foreign_key.symbol() == "other"; })) {
  const Scripted ends = connect_to_script({.type = *qp_type});

  EXPECT_THAT(fate_of(stray_send().with(pkey(*foreign_key)), ends), Was("dropped"));
}

CASE(another_transport_service,
     should("A packet with the opcode of another QP type is dropped silently"),
     basis(not_for_this_qp), needs(roce, scripted_peer), each(qp_type(rc, uc, ud), other_service),
     where([] {
       return *other_service != (*qp_type == rc   ? rc_service
                                 : *qp_type == uc ? uc_service
                                                  : ud_service);
     })) {
  const Scripted ends = connect_to_script({.type = *qp_type});

  EXPECT_THAT(fate_of(stray_send().with(service(*other_service)), ends), Was("dropped"));
}

CASE(a_congestion_notification, should("A CNP is not taken for a request"),
     basis(practice("a peer with congestion management sends CNPs to any QP")),
     needs(roce, scripted_peer)) {
  const Scripted ends = connect_to_script();
  const Packet notification =
      Cnp(0, {service(cnp_service), operation(1), congestion_bits(1)}, payload(zeros(16)));

  EXPECT_THAT(fate_of(notification, ends), Was("dropped"));
}

CASE(another_qp_number,
     should("A packet for a QP number that differs in its top byte does not reach the QP"),
     basis(not_for_this_qp), needs(roce, scripted_peer, lab)) {
  const Scripted ends = connect_to_script();

  EXPECT_THAT(fate_of(stray_send().with(dest_qp(ends.qp.number() ^ 0x800000)), ends),
              Was("dropped"));
}

CASE(a_special_qp_number,
     should("An RC packet for QP 0, or for the multicast QP number, reaches no QP"),
     basis(not_for_this_qp), needs(roce, scripted_peer), each(special_qp)) {
  const Scripted ends = connect_to_script();

  EXPECT_THAT(fate_of(stray_send().with(dest_qp(*special_qp)), ends), Was("dropped"));
}

CASE(another_sender, should("A connected QP drops a packet from an address that is not its peer's"),
     basis(not_for_this_qp), needs(roce, scripted_peer, lab), each(family, qp_type(rc, uc))) {
  const Scripted ends = connect_to_script({.type = *qp_type, .family = *family});
  Bytes stranger = ip_bytes(ends.wire.address());
  stranger.back() ^= 0x40;

  EXPECT_THAT(fate_of(stray_send().with(source_ip(stranger)), ends), Was("dropped"));
}

CASE(another_recipient,
     should("A packet for an address of the host that is no GID of the port is dropped"),
     basis(not_for_this_qp), needs(roce, scripted_peer, lab), each(family, qp_type(rc, ud))) {
  const Scripted ends = connect_to_script({.type = *qp_type, .family = *family});

  EXPECT_THAT(fate_of(stray_send().with(destination_ip(third_address(ends.wire))), ends),
              Was("dropped"));
}

CASE(half_a_bth, should("A packet that ends inside its BTH is dropped silently"),
     basis(not_for_this_qp), needs(roce, scripted_peer)) {
  const Scripted ends = connect_to_script();

  EXPECT_THAT(fate_of(stray_send().with(cut_to(8)), ends), Was("dropped"));
}

CASE(half_a_reth, should("A Write that ends inside its RETH is dropped or refused"),
     basis(not_for_this_qp), needs(roce, scripted_peer)) {
  const Scripted ends = connect_to_script();

  EXPECT_THAT(fate_of(WriteOnly(0, reth({}), cut_to(24)), ends),
              Was("the answer was NAK with aeth.code invalid request") || Was("dropped"));
}

CASE(a_pad_with_no_payload,
     should("A Send whose pad count exceeds its payload is dropped or refused"),
     basis(not_for_this_qp), needs(roce, scripted_peer)) {
  const Scripted ends = connect_to_script();

  EXPECT_THAT(fate_of(SendOnly(0, pad_count(3)), ends),
              Was("the answer was NAK with aeth.code invalid request") || Was("dropped"));
}

CASE(a_qp_that_is_not_receiving,
     should("A QP in INIT or ERR neither carries out a request nor acknowledges it"),
     basis(not_for_this_qp), needs(roce, scripted_peer), each(idle_state, qp_type(rc, ud)),
     where([] { return *qp_type == rc || *idle_state == IBV_QPS_INIT; })) {
  const auto [qp, wire] = connect_to_script({.type = *qp_type});
  require(qp.move_to(*idle_state == IBV_QPS_ERR ? IBV_QPS_ERR : IBV_QPS_RESET), "ibv_modify_qp");
  if (*idle_state == IBV_QPS_INIT) advance(qp, wire, {.type = *qp_type, .state = IBV_QPS_INIT});
  const Incoming first = incoming(qp, *qp_type == rc ? Op::write : Op::send, 0);

  // A QP in INIT has no expected PSN, so 0 is tried as well.
  wire.send(first.request, first.request.with(wire_psn(0)));

  connect_to_script().wire.round_trip();
  EXPECT_THAT(first.memory, Unchanged());
  EXPECT_THAT(wire.answer_to(0, at_once), NoPacket());
}
