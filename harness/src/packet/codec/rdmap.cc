// DDP segments, and the RDMAP messages in them.
#include <algorithm>
#include <array>
#include <map>

#include "byte_strings.h"
#include "conform/packet/rddp.h"

namespace conform::packet::rddp {
namespace {

constexpr std::array control{&tagged,        &last,           &ddp_reserved, &ddp_version,
                             &rdmap_version, &rdmap_reserved, &opcode};
constexpr std::array tagged_fields{&stag, &tagged_offset};
constexpr std::array untagged_fields{&invalidate_stag, &queue, &msn, &message_offset};
constexpr std::array read_fields{&sink_stag, &sink_offset, &read_size, &source_stag,
                                 &source_offset};
constexpr std::array terminate_control{&cause, &has_segment_length, &has_ddp_header,
                                       &has_read_header, &terminate_reserved};
constexpr std::array length_field{&segment_length};

// By opcode.
constexpr std::array<std::string_view, 8> kinds{Write,
                                                ReadRequest,
                                                ReadResponse,
                                                Send,
                                                SendInvalidate,
                                                SendSolicited,
                                                SendSolicitedInvalidate,
                                                Terminate};

Layout fields_for(bool is_tagged) {
  return is_tagged ? Layout(tagged_fields) : Layout(untagged_fields);
}

const Field& offset_field(const Packet& segment) {
  return segment[tagged] == 1 ? tagged_offset : message_offset;
}

Packet message(const char* kind, bool is_tagged) {
  const auto code = std::ranges::find(kinds, kind) - kinds.begin();
  return Packet(kind, {tagged(is_tagged ? 1 : 0), last(1), ddp_reserved(0), ddp_version(1),
                       rdmap_version(1), rdmap_reserved(0), opcode(code)});
}

Packet untagged_message(const char* kind, uint32_t its_queue) {
  return message(kind, false).with(invalidate_stag(0), queue(its_queue), message_offset(0));
}

bool take_terminate(std::span<const uint8_t>& in, Packet& packet) {
  if (!take_header(in, terminate_control, packet)) return false;
  const bool quotes = packet[has_ddp_header] == 1;
  if ((quotes || packet[has_segment_length] == 1) && !take_header(in, length_field, packet)) {
    return false;
  }
  if (quotes) {
    const bool is_tagged = !in.empty() && in.front() >> 7 == 1;
    const size_t size = size_of(control) + size_of(fields_for(is_tagged));
    if (!take_bytes(in, size, ddp_header, packet)) return false;
  }
  return packet[has_read_header] == 0 || take_bytes(in, size_of(read_fields), read_header, packet);
}

}  // namespace

const char* name_of_cause(uint64_t number) {
  static const std::map<uint64_t, const char*> names{
      {rdmap_invalid_stag, "RDMAP/protection/invalid STag"},
      {rdmap_out_of_bounds, "RDMAP/protection/base or bounds"},
      {rdmap_access_rights, "RDMAP/protection/access rights"},
      {rdmap_stag_of_another_stream, "RDMAP/protection/STag not associated"},
      {rdmap_offset_wraps, "RDMAP/protection/TO wrap"},
      {rdmap_may_not_invalidate, "RDMAP/protection/cannot invalidate"},
      {rdmap_invalid_version, "RDMAP/operation/invalid version"},
      {rdmap_unexpected_opcode, "RDMAP/operation/unexpected opcode"},
      {rdmap_stream_catastrophic, "RDMAP/operation/catastrophic for the stream"},
      {rdmap_cannot_invalidate, "RDMAP/operation/cannot invalidate"},
      {ddp_local_catastrophic, "DDP/local catastrophic"},
      {ddp_invalid_stag, "DDP/tagged/invalid STag"},
      {ddp_out_of_bounds, "DDP/tagged/base or bounds"},
      {ddp_stag_of_another_stream, "DDP/tagged/STag not associated"},
      {ddp_offset_wraps, "DDP/tagged/TO wrap"},
      {ddp_invalid_tagged_version, "DDP/tagged/invalid version"},
      {ddp_invalid_queue, "DDP/untagged/invalid QN"},
      {ddp_no_buffer, "DDP/untagged/no buffer"},
      {ddp_msn_out_of_range, "DDP/untagged/MSN range"},
      {ddp_invalid_message_offset, "DDP/untagged/invalid MO"},
      {ddp_message_too_long, "DDP/untagged/too long"},
      {ddp_invalid_untagged_version, "DDP/untagged/invalid version"},
      {mpa_wrong_crc, "MPA/wrong CRC"},
      {mpa_invalid_frame, "MPA/invalid frame"},
      {mpa_insufficient_ird, "MPA/insufficient IRD"},
      {mpa_no_matching_rtr, "MPA/no matching RTR"}};
  if (number >> 8 == 0) return "RDMAP/local catastrophic";  // That type has no codes.
  const auto found = names.find(number);
  return found == names.end() ? nullptr : found->second;
}

Packet send_message(Bytes data) {
  return untagged_message(Send, send_queue).with(payload(std::move(data)));
}

Packet write_message(uint32_t key, uint64_t offset, Bytes data) {
  return message(Write, true).with(stag(key), tagged_offset(offset), payload(std::move(data)));
}

Packet read_request(uint32_t key, uint64_t offset, uint32_t size) {
  return untagged_message(ReadRequest, read_queue)
      .with(sink_stag(script_stag), sink_offset(script_offset), read_size(size), source_stag(key),
            source_offset(offset));
}

Packet read_response(const Packet& request, Bytes data) {
  return message(ReadResponse, true)
      .with(stag(request[sink_stag]), tagged_offset(request[sink_offset]),
            payload(std::move(data)));
}

Packet terminate_message(Cause why) {
  return untagged_message(Terminate, terminate_queue).with(cause(why));
}

Packet segment_of(const Packet& message, size_t offset, size_t length) {
  const Bytes& all = message.bytes();
  const auto part = std::span(all).subspan(offset, std::min(length, all.size() - offset));
  const Field& place = offset_field(message);
  return message.with(place(message[place] + offset), payload(Bytes(part.begin(), part.end())),
                      last(offset + part.size() == all.size() ? 1 : 0));
}

Packet reassembled(const std::vector<Packet>& segments) {
  if (segments.size() == 1 || !segments.back().has(payload)) return segments.back();
  const Packet& first = segments.front();
  for (const Packet& segment : segments) {
    if (segment.kind() != first.kind() || segment[tagged] != first[tagged]) {
      return segment.named(segment.kind() + " after an unfinished " + first.kind());
    }
  }
  const Field& place = offset_field(first);
  std::multimap<uint64_t, const Packet*> in_order;
  for (const Packet& segment : segments) in_order.emplace(segment[place], &segment);
  Bytes whole;
  for (const auto& [offset, segment] : in_order) {
    if (offset - in_order.begin()->first != whole.size()) {
      return segment->named(first.kind() + " whose segments do not adjoin");
    }
    append(whole, segment->bytes());
  }
  return in_order.begin()->second->with(last(1), payload(std::move(whole)));
}

Bytes ddp_header_of(const Packet& segment) {
  Bytes out;
  append_header(out, control, segment);
  append_header(out, fields_for(segment[tagged] == 1), segment);
  return out;
}

Bytes read_header_of(const Packet& request) {
  Bytes out;
  append_header(out, read_fields, request);
  return out;
}

Bytes encode_segment(const Packet& segment) {
  Bytes out = ddp_header_of(segment);
  if (segment.has(read_size)) append_header(out, read_fields, segment);
  if (segment.has(cause)) append_header(out, terminate_control, segment);
  if (segment.has(segment_length)) append_header(out, length_field, segment);
  for (const Field* field : {&ddp_header, &read_header, &payload}) {
    const Value* value = segment.find(*field);
    if (value) append(out, value->bytes);
  }
  return out;
}

Packet decode_segment(std::span<const uint8_t> ulpdu) {
  Packet segment;
  if (!take_header(ulpdu, control, segment) ||
      !take_header(ulpdu, fields_for(segment[tagged] == 1), segment)) {
    return Packet("an FPDU too short for a DDP header");
  }
  std::string kind(segment[opcode] < kinds.size() ? kinds.at(segment[opcode]) : "unknown message");
  const bool whole = kind == ReadRequest ? take_header(ulpdu, read_fields, segment)
                                         : kind != Terminate || take_terminate(ulpdu, segment);
  take_bytes(ulpdu, ulpdu.size(), payload, segment);
  return segment.named(whole ? kind : kind + " (cut short)");
}

}  // namespace conform::packet::rddp
