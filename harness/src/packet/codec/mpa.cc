// MPA: the frames that start a connection, and the framing of DDP segments.
#include <algorithm>
#include <array>
#include <stdexcept>
#include <string_view>

#include "byte_strings.h"
#include "conform/packet/rddp.h"

namespace conform::packet::rddp {
namespace {

constexpr std::array frame_header{&mpa_key,  &wants_markers, &wants_crc, &rejected,
                                  &enhanced, &mpa_reserved,  &revision,  &private_length};
constexpr std::array enhanced_data{&peer_to_peer, &rtr_send, &ird, &rtr_write, &rtr_read, &ord};

constexpr std::string_view request_key = "MPA ID Req Frame", reply_key = "MPA ID Rep Frame";
constexpr size_t marker_interval = 512, word_size = 4, length_size = 2;

Packet frame(const char* kind, std::string_view key, Bytes data) {
  return Packet(
      kind, {mpa_key(Bytes(key.begin(), key.end())), wants_markers(0), wants_crc(1), rejected(0),
             enhanced(0), mpa_reserved(0), revision(1), private_data(std::move(data))});
}

size_t pad_size(size_t ulpdu_size) { return -(length_size + ulpdu_size) % word_size; }

// A marker before the FPDU points nowhere. Any other points back to the FPDU's length field.
Bytes marker_at(size_t offset, bool fpdu_begins_with_marker) {
  const size_t pointer = offset != 0 && fpdu_begins_with_marker ? offset - word_size : offset;
  return {0, 0, static_cast<uint8_t>(pointer >> 8), static_cast<uint8_t>(pointer)};
}

}  // namespace

Packet mpa_request(Bytes data) { return frame(MpaRequest, request_key, std::move(data)); }
Packet mpa_reply(Bytes data) { return frame(MpaReply, reply_key, std::move(data)); }

Packet enhanced_frame(const Packet& frame, uint64_t its_ird, uint64_t its_ord) {
  return frame.with(enhanced(1), revision(2), peer_to_peer(0), rtr_send(0), ird(its_ird),
                    rtr_write(0), rtr_read(0), ord(its_ord));
}

Bytes encode_frame(const Packet& frame) {
  Bytes data;
  if (frame.has(ird)) append_header(data, enhanced_data, frame);
  append(data, frame.bytes(private_data));
  Bytes out;
  append_header(out, frame_header,
                frame.has(private_length) ? frame : frame.with(private_length(data.size())));
  append(out, data);
  return out;
}

std::optional<Packet> take_frame(std::span<const uint8_t>& in) {
  std::span<const uint8_t> rest = in;
  Packet frame;
  if (!take_header(rest, frame_header, frame) || rest.size() < frame[private_length]) return {};
  std::span<const uint8_t> data = rest.first(frame[private_length]);
  in = rest.subspan(data.size());
  // In revision 1 the flag is a reserved bit.
  if (frame[enhanced] == 1 && frame[revision] > 1) take_header(data, enhanced_data, frame);
  frame.set(private_data(Bytes(data.begin(), data.end())));
  if (std::ranges::equal(frame.bytes(mpa_key), request_key)) return frame.named(MpaRequest);
  if (std::ranges::equal(frame.bytes(mpa_key), reply_key)) return frame.named(MpaReply);
  return frame.named("a frame with neither of MPA's keys");
}

uint32_t crc32c(std::span<const uint8_t> bytes) { return crc_of<0x82f63b78>(bytes); }

bool Framer::marker_is_due(size_t offset) const {
  return with_markers_ && (position_ + offset) % marker_interval == 0;
}

Bytes Framer::encode(const Packet& segment) {
  const Bytes ulpdu = encode_segment(segment);
  Bytes plain;
  append_header(plain, std::array{&ulpdu_length}, Packet("", {ulpdu_length(ulpdu.size())}));
  append(plain, ulpdu);
  const Bytes padding = segment.has(pad) ? segment.bytes(pad) : Bytes(pad_size(ulpdu.size()));
  if (padding.size() != pad_size(ulpdu.size())) {
    throw std::invalid_argument("the given pad does not fill the FPDU's last word");
  }
  append(plain, padding);

  Bytes out;
  // The last turn adds only a marker that falls between the pad and the CRC.
  for (size_t done = 0; done <= plain.size(); done += word_size) {
    if (marker_is_due(out.size())) append(out, marker_at(out.size(), marker_is_due(0)));
    if (done < plain.size()) append(out, std::span(plain).subspan(done, word_size));
  }
  const bool spoil = segment.has(wrong_crc) && segment[wrong_crc] == 1;
  append(out, crc_field(crc32c(out) ^ (spoil ? 0x100 : 0)));
  position_ += out.size();
  return out;
}

std::optional<Packet> Framer::take(std::span<const uint8_t>& in) {
  const size_t start = marker_is_due(0) ? word_size : 0;
  if (in.size() < start + length_size) return {};
  const size_t ulpdu_size = in[start] << 8 | in[start + 1];
  const size_t plain_size = length_size + ulpdu_size + pad_size(ulpdu_size);
  if (in.size() < plain_size) return {};

  Bytes plain;
  Bytes seen_markers;
  Bytes due_markers;
  size_t offset = 0;
  while (plain.size() < plain_size || marker_is_due(offset)) {
    const bool is_marker = marker_is_due(offset);
    size_t run = is_marker ? word_size : plain_size - plain.size();
    if (with_markers_)
      run = std::min(run, marker_interval - (position_ + offset) % marker_interval);
    if (in.size() < offset + run) return {};
    append(is_marker ? seen_markers : plain, in.subspan(offset, run));
    if (is_marker) append(due_markers, marker_at(offset, start != 0));
    offset += run;
  }
  if (in.size() < offset + word_size) return {};

  Packet segment = decode_segment(std::span(plain).subspan(length_size, ulpdu_size));
  const auto padding = std::span(plain).subspan(length_size + ulpdu_size);
  segment.set(ulpdu_length(ulpdu_size));
  segment.set(pad(Bytes(padding.begin(), padding.end())));
  std::string faults;
  if (with_markers_) {
    segment.set(markers(seen_markers));
    segment.set(wrong_marker(seen_markers != due_markers ? 1 : 0));
    if (segment[wrong_marker] == 1) faults += " (wrong marker)";
  }
  if (with_crc_) {
    const Bytes due = crc_field(crc32c(in.first(offset)));
    segment.set(wrong_crc(std::ranges::equal(due, in.subspan(offset, word_size)) ? 0 : 1));
    if (segment[wrong_crc] == 1) faults += " (wrong CRC)";
  }
  in = in.subspan(offset + word_size);
  position_ += offset + word_size;
  return faults.empty() ? segment : segment.named(segment.kind() + faults);
}

}  // namespace conform::packet::rddp
