// InfiniBand's transport headers.
#include <algorithm>
#include <array>
#include <stdexcept>

#include "byte_strings.h"
#include "conform/packet/roce_packets.h"

namespace conform::packet::rocev2 {
namespace {

constexpr std::array bth{&service,           &operation, &solicited,       &mig_req,   &pad_count,
                         &transport_version, &pkey,      &congestion_bits, &reserved6, &dest_qp,
                         &ack_request,       &reserved7, &wire_psn};
constexpr std::array deth{&qkey, &deth_reserved, &source_qp};
constexpr std::array reth{&virtual_address, &rkey, &dma_length};
constexpr std::array atomic_eth{&virtual_address, &rkey, &swap_or_add, &compare_with};
constexpr std::array atomic_ack_eth{&original_value};
constexpr std::array immediate_data{&immediate};
constexpr std::array ieth{&invalidated_rkey};
constexpr std::array aeth{&aeth_type, &credits, &msn};
constexpr std::array rnr_aeth{&aeth_type, &rnr_timer, &msn};
constexpr std::array nak_aeth{&aeth_type, &nak_code, &msn};

enum class Role { part_of_request, end_of_request, response };

struct Format {
  Kind kind;
  uint8_t operation;
  Role role;
  std::array<Layout, 2> headers{};
  AethType type = ack_type;
};

constexpr uint8_t acknowledge = 0x11;
constexpr auto formats = std::to_array<Format>({
    {SendFirst, 0x00, Role::part_of_request},
    {SendMiddle, 0x01, Role::part_of_request},
    {SendLast, 0x02, Role::end_of_request},
    {SendLastImmediate, 0x03, Role::end_of_request, {immediate_data}},
    {SendOnly, 0x04, Role::end_of_request},
    {SendOnlyImmediate, 0x05, Role::end_of_request, {immediate_data}},
    {WriteFirst, 0x06, Role::part_of_request, {reth}},
    {WriteMiddle, 0x07, Role::part_of_request},
    {WriteLast, 0x08, Role::end_of_request},
    {WriteLastImmediate, 0x09, Role::end_of_request, {immediate_data}},
    {WriteOnly, 0x0a, Role::end_of_request, {reth}},
    {WriteOnlyImmediate, 0x0b, Role::end_of_request, {reth, immediate_data}},
    {ReadRequest, 0x0c, Role::end_of_request, {reth}},
    {ReadFirst, 0x0d, Role::response, {aeth}},
    {ReadMiddle, 0x0e, Role::response},
    {ReadLast, 0x0f, Role::response, {aeth}},
    {ReadOnly, 0x10, Role::response, {aeth}},
    {Ack, acknowledge, Role::response, {aeth}},
    {RnrNak, acknowledge, Role::response, {rnr_aeth}, rnr_nak_type},
    {Nak, acknowledge, Role::response, {nak_aeth}, nak_type},
    {AtomicAck, 0x12, Role::response, {aeth, atomic_ack_eth}},
    {CompareSwap, 0x13, Role::end_of_request, {atomic_eth}},
    {FetchAdd, 0x14, Role::end_of_request, {atomic_eth}},
    {SendLastInvalidate, 0x16, Role::end_of_request, {ieth}},
    {SendOnlyInvalidate, 0x17, Role::end_of_request, {ieth}},
});

template <class Predicate>
const Format* find_format(Predicate fits) {
  const auto* found = std::ranges::find_if(formats, fits);
  return found == formats.end() ? nullptr : found;
}

const Format* format_of(const Packet& packet) {
  return find_format([&](const Format& format) { return packet.kind() == format.kind.name; });
}

// It goes by the opcode where there is one, so that a damaged packet keeps its direction.
std::optional<Role> role_of(const Packet& packet) {
  const Format* format = format_of(packet);
  if (packet.has(operation)) {
    format = find_format([&](const Format& each) { return each.operation == packet[operation]; });
  }
  return format ? std::optional(format->role) : std::nullopt;
}

bool is_datagram(const Packet& packet) {
  return packet.has(service) && packet[service] == ud_service;
}

}  // namespace

const char* service_name(uint64_t number) {
  constexpr std::array names{"RC", "UC", "RD", "UD", "CNP", "XRC"};
  return number < names.size() ? names.at(number) : nullptr;
}

const char* nak_name(uint64_t number) {
  constexpr std::array names{"sequence error", "invalid request", "remote access error",
                             "remote operational error"};
  return number < names.size() ? names.at(number) : nullptr;
}

Packet Kind::operator()(int its_psn, const Values& a, const Values& b, const Values& c,
                        const Values& d) const {
  Packet packet(name, {psn(static_cast<uint32_t>(its_psn) & psn_mask)});
  for (const Values* values : {&a, &b, &c, &d}) {
    for (const Value& value : *values) packet.set(value);
  }
  return packet;
}

bool is_response(const Packet& packet) { return role_of(packet) == Role::response; }
bool ends_a_request(const Packet& packet) { return role_of(packet) == Role::end_of_request; }

Bytes encode_transport(const Packet& packet) {
  const Format* format = format_of(packet);
  if (!format && !packet.has(operation)) {
    throw std::invalid_argument("no opcode stands for " + packet.kind());
  }
  const Bytes data = packet.has(payload) ? packet.bytes() : Bytes();
  const Bytes padding = packet.has(pad) ? packet.bytes(pad) : Bytes(-data.size() % 4);
  Packet whole = packet;
  if (!whole.has(operation)) whole.set(operation(format->operation));
  if (!whole.has(pad_count)) whole.set(pad_count(padding.size()));
  if (format && !whole.has(aeth_type)) whole.set(aeth_type(format->type));

  Bytes out;
  append_header(out, bth, whole);
  if (is_datagram(whole)) append_header(out, deth, whole);
  if (format) {
    for (const Layout header : format->headers) append_header(out, header, whole);
  }
  append(out, data);
  append(out, padding);
  if (packet.has(cut_to)) out.resize(std::min<size_t>(out.size(), packet[cut_to]));
  return out;
}

Packet decode_transport(std::span<const uint8_t> bytes, const Packet& outer) {
  Packet packet = outer.named(Malformed);
  if (!take_header(bytes, bth, packet) || bytes.size() % 4 != 0) return packet;
  if (is_datagram(packet) && !take_header(bytes, deth, packet)) return packet;
  if (packet[service] == cnp_service) return packet.named(Cnp);

  if (packet[operation] == acknowledge && bytes.empty()) return packet;
  const Format* format = find_format([&](const Format& each) {
    return each.operation == packet[operation] &&
           (each.operation != acknowledge || each.type == bytes[0] >> 5);
  });
  if (!format) return packet.named(UnknownOpcode);
  for (const Layout header : format->headers) {
    if (!take_header(bytes, header, packet)) return packet;
  }
  if (bytes.size() < packet[pad_count]) return packet;
  const auto end_of_data = bytes.end() - static_cast<ptrdiff_t>(packet[pad_count]);
  packet.set(payload(Bytes(bytes.begin(), end_of_data)));
  packet.set(pad(Bytes(end_of_data, bytes.end())));
  return packet.named(format->kind);
}

}  // namespace conform::packet::rocev2
