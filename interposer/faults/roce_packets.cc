// The packets that a RoCE v2 device sends, and what it makes of those that it gets.
#include "conform/packet/roce_packets.h"

#include "core/wire.h"
#include "interposer.h"

using namespace interposer;
using namespace conform::packet::rocev2;
using conform::packet::Field;
using conform::packet::payload;

namespace {

Direction& sent() { return from_device(Protocol::roce); }
Direction& received() { return to_device(Protocol::roce); }

// Changes a numeric field in each packet that has it.
void distort(Direction& direction, Strike strike, const Field& field,
             uint64_t (*wrong)(uint64_t right)) {
  direction.each_packet([=, &field](Packet& packet) {
    if (!packet.has(field) || wrong(packet[field]) == packet[field]) return;
    if (strike()) packet.set(field(wrong(packet[field])));
  });
}

bool is_ipv4(const Packet& packet) { return packet[ip_version] == 4; }
uint64_t swapped(uint64_t word) { return __builtin_bswap32(word); }

}  // namespace

FAULT(the_icrc_is_not_checked, wire, "A packet with a wrong ICRC is accepted") {
  received().each_packet([=](Packet& packet) {
    if (packet.kind() != WrongIcrc.name || !strike()) return;
    // The opcode stays, so any kind with the same headers will do.
    packet = packet.named(packet.has(dma_length) ? WriteOnly
                          : packet.has(msn)      ? ReadOnly
                                                 : SendOnly);
  });
}

FAULT(the_udp_length_is_not_checked, wire, "A Send ends where its IP packet does") {
  received().each_packet([=](Packet& packet) {
    if (packet.kind() != Malformed.name || !packet.has(payload) || !strike()) return;
    // The decoder has taken the ICRC for four more bytes of data.
    Bytes data = packet.bytes();
    data.resize(data.size() - std::min<size_t>(data.size(), 4));
    packet = packet.named(SendOnly).with(payload(data));
  });
}

FAULT(a_congestion_mark_spoils_the_icrc, wire, "The ICRC of a received packet covers its ECN") {
  received().drop([=](const Packet& packet) { return packet[ecn] == 3 && strike(); });
}

FAULT(the_sent_icrc_is_zero, wire, "A packet whose data has a pad leaves with an ICRC of zero") {
  sent().each_packet([=](Packet& packet) {
    if (packet.has(payload) && packet.bytes().size() % 4 != 0 && strike()) packet.set(icrc(0));
  });
}

FAULT(the_ip_length_leaves_out_the_icrc, wire, "The IP length of a Send is four bytes short") {
  sent().each_packet([=](Packet& packet) {
    if (packet.kind() != SendOnly.name || !strike()) return;
    const size_t headers = is_ipv4(packet) ? 20 + 8 : 8;
    packet.set(ip_length(headers + encode_transport(packet).size()));
  });
}

FAULT(a_packet_leaves_from_another_address, wire, "The source address is not the path's GID") {
  sent().each_packet([=](Packet& packet) {
    if (!strike()) return;
    Bytes address = packet.bytes(source_ip);
    address.back() ^= 0x40;
    packet.set(source_ip(address));
  });
}

FAULT(an_ipv4_header_has_options, wire, "An IPv4 header ends in a word of empty options") {
  sent().each_packet([=](Packet& packet) {
    if (is_ipv4(packet) && strike()) packet.set(ip_options(Bytes(4)));
  });
}

FAULT(a_packet_may_be_fragmented, wire, "Don't Fragment is clear") {
  distort(sent(), strike, ip_flags, [](uint64_t flags) { return flags & ~dont_fragment; });
}

FAULT(the_traffic_class_is_not_shifted, wire, "The DSCP's lower bits land in the ECN field") {
  sent().each_packet([=](Packet& packet) {
    if (packet[dscp] != 0 && strike())
      packet = packet.with(dscp(packet[dscp] >> 2), ecn(packet[dscp] & 3));
  });
}

FAULT(a_request_goes_to_the_next_qp, wire, "The destination QP is one too high") {
  distort(sent(), strike, dest_qp, [](uint64_t number) { return number + 1; });
}

FAULT(a_sent_psn_keeps_23_bits, wire, "The PSN in a packet loses its top bit") {
  distort(sent(), strike, wire_psn, [](uint64_t number) { return number & psn_mask >> 1; });
}

FAULT(a_sent_address_keeps_32_bits, wire, "A RETH or AtomicETH loses the top of its address") {
  distort(sent(), strike, virtual_address, [](uint64_t address) { return address & UINT32_MAX; });
}

FAULT(the_se_bit_stays_set, wire, "After one solicited request, each has the SE bit") {
  static bool was_set = false;
  sent().each_packet([=](Packet& packet) {
    if (was_set && ends_a_request(packet) && strike()) packet.set(solicited(1));
    was_set |= holds(packet, solicited(1));
  });
}

FAULT(a_received_se_bit_is_ignored, wire, "No packet solicits an event") {
  distort(received(), strike, solicited, [](uint64_t /*bit*/) { return uint64_t{0}; });
}

// Two such devices understand each other, so only a wire case can see these two.
FAULT(an_immediate_travels_in_host_order, wire, "Immediate data has its bytes swapped, both ways") {
  distort(sent(), strike, immediate, swapped);
  distort(received(), strike, immediate, swapped);
}

FAULT(an_invalidated_rkey_travels_in_host_order, wire, "An IETH has its bytes swapped, both ways") {
  distort(sent(), strike, invalidated_rkey, swapped);
  distort(received(), strike, invalidated_rkey, swapped);
}

FAULT(an_rnr_nak_has_a_fixed_timer, wire, "Each RNR NAK asks for 0.64 ms") {
  distort(sent(), strike, rnr_timer, [](uint64_t /*code*/) { return uint64_t{12}; });
}

FAULT(a_source_qp_keeps_16_bits, wire, "The source QP of a received datagram loses its top byte") {
  distort(received(), strike, source_qp, [](uint64_t number) { return number & UINT16_MAX; });
}

FAULT(a_repeated_packet_has_other_data, wire, "A Send that is repeated is read from a stale slot") {
  static std::set<uint64_t> seen;
  sent().each_packet([=](Packet& packet) {
    if (packet.kind() != SendOnly.name || seen.insert(packet[wire_psn]).second) return;
    if (strike()) packet.set(payload(Bytes(packet.bytes().size())));
  });
}
