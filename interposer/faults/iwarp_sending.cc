// The FPDUs that an iWARP device sends.
#include "faults/iwarp_packets.h"

using namespace interposer;
using namespace conform::packet::rddp;

namespace {

bool has_pad(const Packet& segment) { return segment.has(pad) && !segment.bytes(pad).empty(); }
bool is_unfinished(const Packet& segment) { return holds(segment, last(0)); }

}  // namespace

FAULT(the_crc_leaves_out_the_pad, wire, "An FPDU with a pad has a wrong CRC") {
  sent().each_packet([=](Packet& segment) {
    if (has_pad(segment) && strike()) segment.set(wrong_crc(1));
  });
}

FAULT(the_length_of_a_send_counts_the_pad, wire, "A Send grows to a multiple of four bytes") {
  sent().each_packet([=](Packet& segment) {
    if (segment.kind() != Send || !has_pad(segment) || !strike()) return;
    segment.set(payload(joined(segment.bytes(), segment.bytes(pad))));
  });
}

FAULT(the_pad_keeps_old_bytes, wire, "The pad of an FPDU is not cleared") {
  sent().each_packet([=](Packet& segment) {
    if (has_pad(segment) && strike()) segment.set(pad(Bytes(segment.bytes(pad).size(), 0xff)));
  });
}

FAULT(a_marker_is_sent_unasked, wire, "A long Send has a marker, although nobody asked for them") {
  sent().each_packet([=](Packet& segment) {
    constexpr ptrdiff_t place = 512 - 2 - 18;  // after the length field and the header
    if (segment.kind() != Send || std::ssize(segment.bytes()) <= place || !strike()) return;
    Bytes data = segment.bytes();
    data.insert(data.begin() + place, {0, 0, 2, 0});
    segment.set(payload(data));
  });
}

FAULT(every_segment_is_the_last, wire, "Each segment of a long message has the Last flag") {
  sent().each_packet([=](Packet& segment) {
    if (is_unfinished(segment) && strike()) segment.set(last(1));
  });
}

FAULT(a_message_offset_counts_a_header, wire, "The MO of a later segment is 18 too high") {
  sent().each_packet([=](Packet& segment) {
    if (!segment.has(message_offset) || segment[message_offset] == 0 || !strike()) return;
    segment.set(message_offset(segment[message_offset] + 18));
  });
}

FAULT(a_tagged_offset_keeps_32_bits, wire, "A TO loses its upper half as it is sent") {
  sent().each_packet([=](Packet& segment) {
    for (const auto* field : {&tagged_offset, &source_offset}) {
      if (segment.has(*field) && strike()) segment.set((*field)(segment[*field] & UINT32_MAX));
    }
  });
}

FAULT(only_the_last_segment_has_the_stag, wire, "The earlier segments of a message have STag 0") {
  sent().each_packet([=](Packet& segment) {
    if (segment.has(stag) && is_unfinished(segment) && strike()) segment.set(stag(0));
  });
}

FAULT(only_the_last_segment_is_solicited, wire, "The earlier segments are those of a plain Send") {
  sent().each_packet([=](Packet& segment) {
    if (segment.kind() == SendSolicited && is_unfinished(segment) && strike())
      segment.set(opcode(3));
  });
}

FAULT(each_segment_takes_an_msn, wire, "The MSN of a Send advances with each segment") {
  static uint64_t surplus = 0;
  sent().each_packet([=](Packet& segment) {
    if (segment.kind() != Send) return;
    segment.set(msn(segment[msn] + surplus));
    if (is_unfinished(segment) && strike()) ++surplus;
  });
}

FAULT(msns_count_from_zero, wire, "Each MSN is one too low") {
  sent().each_packet([=](Packet& segment) {
    if (segment.has(msn) && strike()) segment.set(msn(segment[msn] - 1));
  });
}

FAULT(an_msn_never_advances, wire, "Each untagged message has MSN 1") {
  sent().each_packet([=](Packet& segment) {
    if (segment.has(msn) && segment[msn] > 1 && strike()) segment.set(msn(1));
  });
}

FAULT(a_read_takes_an_msn_of_the_sends, wire,
      "Sends are counted on from Read Requests, both ways") {
  const auto count_together = [=](Direction& direction, int step) {
    direction.each_packet([=, reads = std::make_shared<int>()](Packet& segment) {
      if (segment.kind() == ReadRequest) ++*reads;
      if (segment.kind() != Send || *reads == 0 || !strike()) return;
      segment.set(msn(static_cast<uint32_t>(segment[msn]) + step * *reads));
    });
  };
  count_together(sent(), 1);
  count_together(received(), -1);
}

FAULT(the_send_and_read_queues_are_swapped, wire, "Sends go to queue 1, and Reads to queue 0") {
  sent().each_packet([=](Packet& segment) {
    if (!segment.has(queue) || segment[queue] == terminate_queue) return;
    if (strike()) segment.set(queue(segment[queue] ^ 1));
  });
}

FAULT(the_rdmap_version_is_zero, wire, "Messages have the RDMA Consortium's version of RDMAP") {
  sent().each_packet([=](Packet& segment) {
    if (segment.has(rdmap_version) && strike()) segment.set(rdmap_version(0));
  });
}

FAULT(a_reserved_control_bit_is_set, wire, "A reserved bit of DDP's control field is set") {
  sent().each_packet([=](Packet& segment) {
    if (segment.has(ddp_reserved) && strike()) segment.set(ddp_reserved(1));
  });
}

FAULT(an_unused_invalidate_field_keeps_an_stag, wire,
      "An untagged message holds the STag of the last tagged one") {
  static uint64_t stale = 0;
  sent().each_packet([=](Packet& segment) {
    if (segment.has(stag)) stale = segment[stag];
    if (holds(segment, invalidate_stag(0)) && stale != 0 && strike()) {
      segment.set(invalidate_stag(stale));
    }
  });
}

FAULT(an_empty_send_is_not_sent, wire, "A Send of no bytes completes without a message") {
  sent().drop([=](const Packet& it) { return it.kind() == Send && is_empty(it) && strike(); });
}

FAULT(no_terminate_is_sent, wire, "A fault closes the connection without a Terminate") {
  sent().drop([=](const Packet& packet) { return packet.kind() == Terminate && strike(); });
}

FAULT(a_terminate_is_sent_twice, wire, "A second Terminate follows the first") {
  sent().each_burst([=](Burst& burst) {
    const auto found = std::ranges::find(burst.packets, Terminate, &Packet::kind);
    if (found != burst.packets.end() && strike())
      burst.packets.insert(found + 1, found->with(msn(2)));
  });
}

FAULT(every_terminate_has_one_cause, wire, "Each Terminate reports a catastrophic error") {
  sent().each_packet([=](Packet& packet) {
    if (packet.has(cause) && strike()) packet.set(cause(rdmap_stream_catastrophic));
  });
}

FAULT(every_terminate_quotes_a_read_header, wire, "A Terminate for any message has the R bit") {
  sent().each_packet([=](Packet& packet) {
    if (!holds(packet, has_read_header(0)) || !strike()) return;
    packet = packet.with(has_read_header(1), read_header(read_header_of(Packet())));
  });
}
