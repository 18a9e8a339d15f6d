#include "conform/packet/cm_messages.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include "byte_strings.h"

namespace conform::packet::ibcm {
namespace {

// Reserved bits, and fields that RoCE has no use for: written as zeros, and not reported.
template <unsigned bits>
constexpr Field unused{"", bits};

constexpr std::array mad_header{&base_version, &management_class,  &class_version, &method,
                                &mad_status,   &unused<16>,        &transaction,   &attribute,
                                &unused<16>,   &attribute_modifier};
constexpr std::array req{&local_id,        &unused<32>,      &service_id,    &ca_guid,
                         &unused<32>,      &local_qkey,      &local_qpn,     &responder_resources,
                         &unused<24>,      &initiator_depth, &unused<24>,    &remote_cm_timeout,
                         &transport_type,  &flow_control,    &starting_psn,  &local_cm_timeout,
                         &retry_count,     &partition_key,   &path_mtu,      &unused<1>,
                         &rnr_retry_count, &max_cm_retries,  &uses_srq,      &unused<3>,
                         &local_lid,       &remote_lid,      &local_gid,     &remote_gid,
                         &path_flow_label, &unused<6>,       &packet_rate,   &path_traffic_class,
                         &path_hop_limit,  &service_level,   &subnet_local,  &unused<3>,
                         &ack_timeout,     &unused<3>,       &alternate_path};
constexpr std::array mra{&local_id,  &remote_id,       &answered,
                         &unused<6>, &service_timeout, &unused<3>};
constexpr std::array rej{&local_id,           &remote_id, &answered, &unused<6>,
                         &information_length, &unused<1>, &reason,   &information};
constexpr std::array rep{&local_id,        &remote_id,        &local_qkey, &local_qpn,
                         &unused<40>,      &starting_psn,     &unused<8>,  &responder_resources,
                         &initiator_depth, &target_ack_delay, &failover,   &flow_control,
                         &rnr_retry_count, &uses_srq,         &unused<4>,  &ca_guid};
constexpr std::array only_ids{&local_id, &remote_id};
constexpr std::array dreq{&local_id, &remote_id, &remote_qpn, &unused<8>};
constexpr std::array sidr_req{&local_id, &partition_key, &unused<16>, &service_id};
constexpr std::array sidr_rep{&remote_id, &sidr_status, &unused<24>, &local_qpn,
                              &unused<8>, &service_id,  &local_qkey, &information};
constexpr std::array ip_cm_header{&ip_cm_version, &ip_cm_family, &unused<4>,
                                  &ip_cm_port,    &ip_cm_source, &ip_cm_destination};

struct Format {
  const char* kind;
  uint16_t attribute;
  Layout layout;
};

constexpr auto formats = std::to_array<Format>({
    {Req, 0x10, req},
    {Mra, 0x11, mra},
    {Rej, 0x12, rej},
    {Rep, 0x13, rep},
    {Rtu, 0x14, only_ids},
    {Dreq, 0x15, dreq},
    {Drep, 0x16, only_ids},
    {SidrReq, 0x17, sidr_req},
    {SidrRep, 0x18, sidr_rep},
});

constexpr uint8_t cm_class = 7, send_method = 3;

bool has_ip_cm_header(const Format& format, const Packet& message) {
  return (format.kind == Req || format.kind == SidrReq) && message.has(service_id) &&
         message[service_id] >> 24 == 1;
}

}  // namespace

Bytes encode_mad(const Packet& message) {
  const auto* format = std::ranges::find(formats, message.kind(), &Format::kind);
  if (format == formats.end()) throw std::invalid_argument(message.kind() + " is no CM message");
  Packet whole(message.kind(), {base_version(1), management_class(cm_class), class_version(2),
                                method(send_method), attribute(format->attribute)});
  for (const Value& value : message.values()) whole.set(value);

  Bytes mad;
  append_header(mad, mad_header, whole);
  append_header(mad, format->layout, whole);
  if (has_ip_cm_header(*format, whole)) append_header(mad, ip_cm_header, whole);
  if (whole.has(private_data)) {
    append(mad, whole.bytes(private_data));
  }
  if (mad.size() > mad_bytes) {
    throw std::invalid_argument("too much private data for a " + message.kind());
  }
  mad.resize(mad_bytes);
  return mad;
}

Packet decode_mad(const Packet& datagram) {
  if (!datagram.has(payload) || datagram.bytes().size() != mad_bytes) return datagram;
  std::span<const uint8_t> in(datagram.bytes());
  Packet read = datagram;
  take_header(in, mad_header, read);
  const auto* format = std::ranges::find(formats, read[attribute], &Format::attribute);
  if (read[management_class] != cm_class || format == formats.end()) return datagram;
  take_header(in, format->layout, read);
  if (has_ip_cm_header(*format, read)) take_header(in, ip_cm_header, read);

  Packet message(format->kind);
  for (const Value& value : read.values()) {
    if (*value.field->name != '\0' && value != *datagram.find(payload)) message.set(value);
  }
  message.set(private_data(Bytes(in.begin(), in.end())));
  return message;
}

}  // namespace conform::packet::ibcm
