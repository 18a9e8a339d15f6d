#include "packet/traced_packets.h"

#include "conform/packet/rddp.h"
#include "conform/packet/roce_packets.h"
#include "packet/codec/mismatch_observer.h"

namespace conform::packet {
namespace {

using detail::trace::Object;

std::string fields_of(const Packet& packet) {
  Object fields;
  for (const Value& value : packet.values()) {
    if (value.field->is_number()) {
      fields.number(value.field->name, value.number);
    } else {
      fields.bytes(value.field->name, value.bytes);
    }
  }
  return fields.closed();
}

// The fields are those that a receiver would read from `bytes`.
void note_packet(const char* layer, const Packet& decoded, const Bytes& bytes,
                 const Packet& given) {
  detail::trace::write("packet", Object()
                                     .text("layer", layer)
                                     .text("kind", decoded.kind())
                                     .json("fields", fields_of(decoded))
                                     .json("given", fields_of(given))
                                     .bytes("bytes", bytes));
}

void note_mismatch(const std::string& description, const Packet& expected) {
  if (!tracing()) return;
  detail::trace::note_unmet(
      "packet", description, "",
      Object().text("kind", expected.kind()).json("fields", fields_of(expected)));
}

[[maybe_unused]] const bool is_attached = (mismatch_observer = note_mismatch);

}  // namespace

void note_socket(const char* action, int fd, const Address& address, int mss) {
  if (!tracing()) return;
  detail::trace::write("script", Object()
                                     .text("action", action)
                                     .number("fd", fd)
                                     .text("host", address.host())
                                     .number("port", address.port())
                                     .number("mss", mss));
}

void note_script(const char* action, int fd, size_t bytes) {
  if (!tracing()) return;
  detail::trace::write("script",
                       Object().text("action", action).number("fd", fd).number("bytes", bytes));
}

void note_frame(const Packet& frame) {
  if (!tracing()) return;
  const Bytes bytes = rddp::encode_frame(frame);
  std::span<const uint8_t> in(bytes);
  note_packet("mpa", rddp::take_frame(in).value_or(Packet(frame.kind())), bytes, frame);
}

void note_segment(const Packet& segment) {
  if (!tracing()) return;
  const Bytes bytes = rddp::encode_segment(segment);
  note_packet("ddp", rddp::decode_segment(bytes), bytes, segment);
}

void note_link(const Address& address, uint32_t qp_number) {
  if (!tracing()) return;
  detail::trace::write(
      "script",
      Object().text("action", "link").text("host", address.host()).number("qp_num", qp_number));
}

void note_transport(const Packet& whole, const Packet& given) {
  if (!tracing()) return;
  const Bytes bytes = rocev2::encode_transport(whole);
  note_packet("roce", rocev2::decode_transport(bytes, Packet()), bytes, given);
}

Packet came(detail::trace::Wait& wait, Packet packet) {
  wait.ends(packet.arrived());
  if (auto* details = wait.details()) {
    details->text("came", packet.symbol()).text("kind", packet.kind());
    details->json("fields", fields_of(packet));
  }
  return packet;
}

}  // namespace conform::packet
