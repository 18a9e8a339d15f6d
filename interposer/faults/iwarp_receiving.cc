// What an iWARP device makes of the FPDUs that it gets. To skip a check, a fault mends or drops the
// faulty segment before the real device sees it.
#include "faults/iwarp_packets.h"

using namespace interposer;
using namespace conform::packet::rddp;

namespace {

// Only a segment with data has its STag checked.
bool places_data(const Packet& segment) { return segment.has(stag) && !is_empty(segment); }

bool leaves_its_region(const Packet& segment) {
  const auto region = places_data(segment) ? region_with_key(segment[stag]) : std::nullopt;
  if (!region) return false;
  const uint64_t offset = segment[tagged_offset] - region->iova;
  return offset > region->mr->length || segment.bytes().size() > region->mr->length - offset;
}

}  // namespace

FAULT(crcs_are_not_checked, wire, "An FPDU with a wrong CRC is accepted") {
  received().each_packet([=](Packet& segment) {
    if (holds(segment, wrong_crc(1)) && strike()) segment.set(wrong_crc(0));
  });
}

FAULT(only_the_last_crc_is_checked, wire,
      "Only the last segment of a message has its CRC checked") {
  received().each_packet([=](Packet& segment) {
    if (!holds(segment, wrong_crc(1)) || !holds(segment, last(0))) return;
    if (strike()) segment.set(wrong_crc(0));
  });
}

FAULT(crcs_are_always_checked, wire,
      "An FPDU with a wrong CRC is dropped, even if none is agreed") {
  received().drop([=](const Packet& segment) { return holds(segment, wrong_crc(1)) && strike(); });
}

FAULT(the_pad_counts_as_zero_in_the_crc, wire, "An FPDU whose pad is not zero fails its CRC") {
  received().each_packet([=](Packet& segment) {
    if (!segment.has(pad) || segment.bytes(pad) == Bytes(segment.bytes(pad).size())) return;
    if (strike()) segment.set(wrong_crc(1));
  });
}

FAULT(a_packet_must_fit_one_tcp_segment, wire, "The pieces of a packet are thrown away") {
  received().each_burst([=](Burst& burst) {
    if (!burst.rest.empty() && strike()) burst.rest.clear();
  });
}

FAULT(a_tcp_segment_holds_one_fpdu, wire, "Only the first FPDU of a TCP segment is read") {
  received().each_burst([=](Burst& burst) {
    if (burst.packets.size() > 1 && strike()) burst.packets.resize(1);
  });
}

FAULT(any_segment_ends_its_message, wire, "The Last flag of a received segment is not read") {
  received().each_packet([=](Packet& segment) {
    if (holds(segment, last(0)) && strike()) segment.set(last(1));
  });
}

FAULT(reserved_bits_count_as_the_version, wire, "A segment with reserved bits set is refused") {
  received().each_packet([=](Packet& segment) {
    if (!segment.has(ddp_reserved) || segment[ddp_reserved] + segment[rdmap_reserved] == 0) return;
    if (strike()) segment.set(ddp_version(3));
  });
}

FAULT(the_ddp_version_is_not_checked, wire, "A segment of any version of DDP is accepted") {
  received().each_packet([=](Packet& segment) {
    if (segment.has(ddp_version) && segment[ddp_version] != 1 && strike())
      segment.set(ddp_version(1));
  });
}

FAULT(a_solicited_send_is_an_unknown_message, wire, "Opcode 5 is refused") {
  received().each_packet([=](Packet& segment) {
    if (segment.kind() == SendSolicited && strike()) segment.set(opcode(13));
  });
}

FAULT(the_opcode_alone_makes_a_send, wire, "The queue and the MSN of a Send are not checked") {
  static uint64_t due = 1;
  received().each_packet([=](Packet& segment) {
    if (segment.kind() != Send) return;
    const bool is_right = segment[queue] == send_queue && segment[msn] == due;
    if (!is_right && strike()) segment = segment.with(queue(send_queue), msn(due));
    due += segment[last];
  });
}

FAULT(an_empty_send_is_passed_over, wire, "A received Send of no bytes takes no receive or MSN") {
  received().drop([=](const Packet& it) { return it.kind() == Send && is_empty(it) && strike(); });
}

FAULT(an_empty_message_has_its_stag_checked, wire, "A Write or Read of no bytes needs a region") {
  received().each_packet([=](Packet& segment) {
    if (segment.kind() == Write && is_empty(segment)) {
      if (!region_with_key(segment[stag]) && strike()) segment.set(payload(Bytes(1)));
    } else if (holds(segment, read_size(0))) {
      if (!region_with_key(segment[source_stag]) && strike()) segment.set(read_size(1));
    }
  });
}

FAULT(every_untagged_message_invalidates, wire, "The Invalidate STag counts with any opcode") {
  static std::set<uint64_t> invalidated;
  received().each_packet([=](Packet& segment) {
    if (segment.has(source_stag) && invalidated.contains(segment[source_stag])) {
      segment.set(source_stag(0));
    }
    if (!segment.has(invalidate_stag) || segment[invalidate_stag] == 0 || !strike()) return;
    invalidated.insert(segment[invalidate_stag]);
  });
}

FAULT(a_write_is_placed_at_a_whole_word, wire, "The two lowest bits of a Write's TO are ignored") {
  received().each_packet([=](Packet& segment) {
    if (segment.kind() != Write || segment[tagged_offset] % 4 == 0 || !strike()) return;
    segment.set(tagged_offset(segment[tagged_offset] & ~uint64_t{3}));
  });
}

FAULT(a_received_write_takes_a_receive, wire, "A Write also completes a receive, with no bytes") {
  static uint64_t sends = 0;
  static uint64_t surplus = 0;
  received().each_burst([=](Burst& burst) {
    for (const Packet& segment : std::exchange(burst.packets, {})) {
      const bool is_send = segment.kind() == Send;
      burst.packets.push_back(is_send ? segment.with(msn(segment[msn] + surplus)) : segment);
      if (is_send) sends = segment[msn];
      if (segment.kind() != Write || segment[last] == 0 || !strike()) continue;
      burst.packets.push_back(send_message({}).with(msn(sends + ++surplus)));
    }
  });
}

FAULT(a_write_is_placed_late, wire,
      "A Write that a Send or Read follows in its TCP segment is placed with the next segment") {
  static std::vector<Packet> held;
  received().each_burst([=](Burst& burst) {
    std::vector<Packet>& packets = burst.packets;
    const auto is_write = [](const Packet& packet) { return packet.kind() == Write; };
    const auto next = std::ranges::find_if_not(packets, is_write);
    std::vector<Packet> late;
    if (next != packets.begin() && next != packets.end() && strike()) {
      late.assign(packets.begin(), next);
      packets.erase(packets.begin(), next);
    }
    packets.insert(packets.begin(), held.begin(), held.end());
    held = late;
  });
}

FAULT(the_newest_read_is_answered_first, wire, "Two waiting Read Requests change places") {
  received().each_burst([=](Burst& burst) {
    if (burst.packets.size() < 2) return;
    Packet& first = burst.packets[0];
    Packet& second = burst.packets[1];
    if (first.kind() != ReadRequest || second.kind() != ReadRequest || !strike()) return;
    second = std::exchange(first, second.with(msn(first[msn]))).with(msn(second[msn]));
  });
}

FAULT(a_sink_stag_of_zero_is_replaced, wire, "A Read into STag 0 is answered with the source's") {
  received().each_packet([=](Packet& request) {
    if (holds(request, sink_stag(0)) && strike()) request.set(sink_stag(request[source_stag]));
  });
}

FAULT(a_busy_sender_forgets_read_requests, wire,
      "A Read Request that comes while a Write is being sent is never answered") {
  static std::atomic<int> unsent = 0;
  each_request([](ibv_qp* /*qp*/, Request& request) { unsent += request.is_write() ? 1 : 0; });
  sent().each_packet([](Packet& it) { unsent -= it.kind() == Write && it[last] == 1 ? 1 : 0; });
  received().drop(
      [=](const Packet& packet) { return packet.kind() == ReadRequest && unsent > 0 && strike(); });
}

FAULT(an_unknown_stag_is_passed_over, wire, "A tagged segment for no region is dropped silently") {
  received().drop([=](const Packet& segment) {
    return places_data(segment) && !region_with_key(segment[stag]) && strike();
  });
}

FAULT(a_segment_out_of_bounds_is_passed_over, wire,
      "A tagged segment that leaves its region is dropped silently") {
  received().drop([=](const Packet& segment) { return leaves_its_region(segment) && strike(); });
}

FAULT(a_fault_waits_for_the_end_of_the_tcp_segment, wire,
      "The FPDUs behind a faulty Write in its TCP segment still take effect") {
  received().each_burst([=](Burst& burst) {
    std::vector<Packet>& packets = burst.packets;
    if (packets.size() < 2 || !leaves_its_region(packets.front()) || !strike()) return;
    std::ranges::rotate(packets, packets.begin() + 1);
  });
}
