// The MPA Request and Reply, with and without the enhanced data.
#include "faults/cm_triggers.h"
#include "faults/iwarp_packets.h"

using namespace interposer;
using namespace conform::packet::rddp;

namespace {

constexpr size_t frame_header_bytes = 20;

bool names_an_rtr_message(const Packet& frame) {
  return holds(frame, rtr_send(1)) || holds(frame, rtr_write(1)) || holds(frame, rtr_read(1));
}

Packet rtr_message() { return write_message(0, 0, {}); }

}  // namespace

FAULT(the_mpa_keys_are_swapped, wire, "A Request has the key of a Reply, and the reverse") {
  sent().each_packet([=](Packet& frame) {
    if (!frame.has(mpa_key) || !strike()) return;
    frame.set(mpa_key((frame.kind() == MpaRequest ? mpa_reply() : mpa_request()).bytes(mpa_key)));
  });
}

FAULT(the_mpa_key_is_not_checked, wire, "A frame with any key is taken for the one that is due") {
  static bool has_asked = false;
  sent().each_packet([](Packet& frame) { has_asked |= frame.kind() == MpaRequest; });
  received().each_packet([=](Packet& frame) {
    const Value due = mpa_key((has_asked ? mpa_reply() : mpa_request()).bytes(mpa_key));
    if (frame.has(mpa_key) && !holds(frame, due) && strike()) frame.set(due);
  });
}

FAULT(a_request_has_a_reserved_bit_set, wire, "The lowest reserved bit of a Request is set") {
  sent().each_packet([=](Packet& frame) {
    if (frame.kind() == MpaRequest && strike()) frame.set(mpa_reserved(1));
  });
}

FAULT(reserved_bits_spoil_a_frame, wire, "A frame with reserved bits set counts as a rejection") {
  received().each_packet([=](Packet& frame) {
    if (frame.has(mpa_reserved) && frame[mpa_reserved] != 0 && strike()) frame.set(rejected(1));
  });
}

FAULT(the_rejection_bit_is_ignored, wire, "A Reply that rejects the connection establishes it") {
  received().each_packet([=](Packet& frame) {
    if (holds(frame, rejected(1)) && strike()) frame.set(rejected(0));
  });
}

FAULT(a_frame_loses_its_last_private_byte, wire, "Private data is one byte short, both ways") {
  const auto shorten = [=](Packet& frame) {
    if (!frame.has(private_data) || frame.bytes(private_data).empty() || !strike()) return;
    const Bytes& data = frame.bytes(private_data);
    frame.set(private_data(Bytes(data.begin(), data.end() - 1)));
  };
  sent().each_packet(shorten);
  received().each_packet(shorten);
}

FAULT(too_much_private_data_is_cut, wire, "A frame with over 512 private bytes is cut to fit") {
  received().each_packet([=](Packet& frame) {
    if (!frame.has(private_data) || frame.bytes(private_data).size() <= 512 || !strike()) return;
    const Bytes& data = frame.bytes(private_data);
    frame.set(private_data(Bytes(data.begin(), data.begin() + UINT8_MAX)));
  });
}

FAULT(a_frame_is_whole_after_its_header, wire, "Private data that has not come yet reads as zero") {
  received().each_burst([=](Burst& burst) {
    Bytes& rest = burst.rest;
    if (rest.size() < frame_header_bytes || std::memcmp(rest.data(), "MPA", 3) != 0) return;
    if (strike()) rest.resize(frame_header_bytes + (rest[18] << 8 | rest[19]));
  });
}

FAULT(private_data_runs_to_the_end_of_the_segment, wire,
      "The bytes behind a Request in its TCP segment join its private data") {
  received().each_burst([=](Burst& burst) {
    if (burst.packets.size() != 1 || burst.rest.empty()) return;
    Packet& frame = burst.packets.front();
    if (frame.kind() != MpaRequest || !strike()) return;
    frame.set(private_data(joined(frame.bytes(private_data), std::exchange(burst.rest, {}))));
  });
}

FAULT(a_reply_does_not_wait_for_the_request, wire, "A listener answers a new TCP connection") {
  static bool is_due = false;
  on::rdma_listen.before([](const auto&... /*arguments*/) { is_due = true; });
  received().each_burst([](Burst& /*burst*/) { is_due = false; });
  sent().each_burst([=](Burst& burst) {
    if (std::exchange(is_due, false) && strike()) burst.packets.push_back(mpa_reply());
  });
}

FAULT(the_rtr_message_does_not_wait_for_the_reply, wire, "An empty Write follows the Request") {
  sent().each_burst([=](Burst& burst) {
    if (burst.packets.empty() || burst.packets.back().kind() != MpaRequest) return;
    if (strike()) burst.packets.push_back(rtr_message());
  });
}

FAULT(an_enhanced_frame_has_revision_1, wire, "A frame with the enhanced data has revision 1") {
  sent().each_packet([=](Packet& frame) {
    if (frame.has(ird) && strike()) frame.set(revision(1));
  });
}

FAULT(every_reply_is_enhanced, wire,
      "A Reply has the enhanced data although the Request had none") {
  sent().each_packet([=](Packet& frame) {
    if (frame.kind() == MpaReply && !frame.has(ird) && strike())
      frame = enhanced_frame(frame, 1, 1);
  });
}

FAULT(the_enhanced_data_reaches_the_user, wire, "Private data begins four bytes too early") {
  received().each_packet([=](Packet& frame) {
    if (!frame.has(ird) || frame.bytes(private_data).empty() || !strike()) return;
    frame.set(private_data(joined(Bytes(4), frame.bytes(private_data))));
  });
}

FAULT(the_length_leaves_out_the_enhanced_data, wire,
      "A Reply's length counts only the user's data") {
  sent().each_packet([=](Packet& frame) {
    if (frame.kind() != MpaReply || !frame.has(ird)) return;
    const size_t size = frame.bytes(private_data).size();
    if (size != 0 && strike()) frame.set(private_length(size));
  });
}

FAULT(missing_enhanced_data_reads_as_zero, wire, "The enhanced flag is believed without its data") {
  received().each_packet([=](Packet& frame) {
    if (!holds(frame, enhanced(1)) || frame.has(ird) || !strike()) return;
    frame = enhanced_frame(frame, 0, 0);
  });
}

FAULT(the_ord_is_always_eight, wire, "Eight Reads may be outstanding, whatever the peer's IRD is") {
  constexpr uint8_t depth = 8;
  static bool is_struck = false;
  received().each_packet([=](Packet& frame) {
    is_struck |= holds(frame, ird(1)) && strike();
    if (is_struck && frame.has(ird)) frame.set(ird(depth));
  });
  each_accept([](rdma_conn_param& parameters) {
    if (is_struck) parameters.initiator_depth = depth;
  });
}

FAULT(the_ird_does_not_grow, wire, "The Reply's ORD is neither granted nor refused") {
  static uint64_t own_ird = 0;
  sent().each_packet([](Packet& frame) {
    if (frame.has(ird)) own_ird = frame[ird];
  });
  received().each_packet([=](Packet& frame) {
    if (frame.kind() != MpaReply || !frame.has(ord)) return;
    if (frame[ord] > own_ird && strike()) frame.set(ord(own_ird));
  });
}

FAULT(a_client_offers_an_rtr_message, wire, "A Request that is not peer-to-peer offers a Read") {
  sent().each_packet([=](Packet& frame) {
    if (frame.kind() != MpaRequest || !holds(frame, peer_to_peer(0))) return;
    if (strike()) frame.set(rtr_read(1));
  });
}

FAULT(rtr_flags_count_without_peer_to_peer, wire,
      "Without flag A, a Reply still echoes the RTR flags, and a client still sends the message") {
  static bool is_named = false;
  received().each_packet([](Packet& frame) {
    if (holds(frame, peer_to_peer(0))) is_named = names_an_rtr_message(frame);
  });
  sent().each_burst([=](Burst& burst) {
    if (burst.packets.empty() || !std::exchange(is_named, false) || !strike()) return;
    if (Packet& first = burst.packets.front(); first.kind() == MpaReply) {
      first.set(rtr_write(1));
    } else {
      burst.packets.insert(burst.packets.begin(), rtr_message());
    }
  });
}

FAULT(a_reply_is_never_peer_to_peer, wire, "A Request's flag A is ignored") {
  received().each_packet([=](Packet& frame) {
    if (frame.kind() == MpaRequest && holds(frame, peer_to_peer(1)) && strike())
      frame.set(peer_to_peer(0));
  });
}

FAULT(the_device_never_closes_its_half, wire, "No FIN or reset is ever sent") {
  sent().drop([=](const Packet& packet) { return packet.kind() == Close && strike(); });
}
