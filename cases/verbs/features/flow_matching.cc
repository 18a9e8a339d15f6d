// Which frames the specifications of a flow match.
#include "ip_frames.h"
#include "raw_port.h"

using namespace conform;

namespace {

const Source matches = man("ibv_create_flow.3",
                           "a packet matches if it has the value, in network order, at each bit "
                           "that is set in the mask");

enum class Field { source, destination, protocol, traffic_class, hop_limit, flow_label };
const Parameter<Field> field{
    {"source", Field::source},       {"destination", Field::destination},
    {"protocol", Field::protocol},   {"traffic_class", Field::traffic_class},
    {"hop_limit", Field::hop_limit}, {"flow_label", Field::flow_label}};
const Axis ends = field.only({"source", "destination"});

IpFrame differing_in_the_field(IpFrame packet) {
  if (*field == Field::source) packet.source_host ^= 1;
  if (*field == Field::destination) packet.destination_host ^= 1;
  if (*field == Field::protocol) packet.protocol = IPPROTO_TCP;
  if (*field == Field::traffic_class) packet.traffic_class ^= 4;
  if (*field == Field::hop_limit) packet.hop_limit = 0;
  if (*field == Field::flow_label) packet.flow_label ^= 1;
  return packet;
}

template <class Spec>
Spec empty_spec(ibv_flow_spec_type type) {
  Spec spec;
  std::memset(&spec, 0, sizeof spec);
  spec.type = type;
  spec.size = sizeof spec;
  return spec;
}

template <class Member>
void demand(Member& value, Member& mask, const Bytes& bytes) {
  std::memcpy(&value, bytes.data(), sizeof value);
  std::memset(&mask, 0xff, sizeof mask);
}

template <class Spec>
Spec address_spec(ibv_flow_spec_type type, const IpFrame& packet, Field which) {
  auto spec = empty_spec<Spec>(type);
  if (which == Field::source) demand(spec.val.src_ip, spec.mask.src_ip, packet.source_ip());
  if (which == Field::destination)
    demand(spec.val.dst_ip, spec.mask.dst_ip, packet.destination_ip());
  return spec;
}

ibv_flow_spec_ipv4 from_the_source(const IpFrame& packet) {
  return address_spec<ibv_flow_spec_ipv4>(IBV_FLOW_SPEC_IPV4, packet, Field::source);
}

ibv_flow_spec_tcp_udp port_spec(const IpFrame& packet, Field which = Field::destination) {
  auto spec = empty_spec<ibv_flow_spec_tcp_udp>(packet.protocol == IPPROTO_TCP ? IBV_FLOW_SPEC_TCP
                                                                               : IBV_FLOW_SPEC_UDP);
  if (which == Field::source) {
    demand(spec.val.src_port, spec.mask.src_port, big_endian(packet.source_port, 2));
  } else {
    demand(spec.val.dst_port, spec.mask.dst_port, big_endian(packet.destination_port, 2));
  }
  return spec;
}

// Sends the others and then the matching frame, and returns the first that the flow steers.
Bytes first_steered(const Rule& rule, std::vector<Bytes> others, const Bytes& matching) {
  const Listener listener(rule);
  others.push_back(matching);
  send_frames(others);
  return listener.inbox.next();
}

}  // namespace

CASE(the_source_mac, must("A flow tells frames apart by their source MAC address"), basis(matches),
     needs(looped_frames, exclusive_device)) {
  ibv_flow_spec_eth spec = frames_to(group_mac());
  demand(spec.val.src_mac, spec.mask.src_mac, frame().slice(6, 6));

  EXPECT_THAT(first_steered(Rule{}.with(spec), {frame().with(11, {0x7f})}, frame()),
              Holds(frame()));
}

CASE(the_vlan_tag, must("A flow for a VLAN tag takes no frame with another tag, or with none"),
     basis(matches), needs(looped_frames, exclusive_device)) {
  ibv_flow_spec_eth spec = frames_to(group_mac());
  demand(spec.val.vlan_tag, spec.mask.vlan_tag, big_endian(0xa000, 2));
  const Bytes matching = with_vlan(frame(), 0xa000);

  EXPECT_THAT(first_steered(Rule{}.with(spec), {frame(), with_vlan(frame(), 0x2000)}, matching),
              Holds(matching));
}

CASE(the_type_follows_the_tags, must("A flow's EtherType is the one after a frame's VLAN tag"),
     basis(man("ibv_create_flow.3", "ether_type is the one that follows the last VLAN tag")),
     needs(looped_frames, exclusive_device)) {
  ibv_flow_spec_eth spec = frames_to(group_mac(), experimental_type);
  demand(spec.val.vlan_tag, spec.mask.vlan_tag, big_endian(0xa000, 2));
  const Bytes matching = with_vlan(frame(), 0xa000);

  EXPECT_THAT(
      first_steered(Rule{}.with(spec), {with_vlan(frame(experimental_type + 1), 0xa000)}, matching),
      Holds(matching));
}

CASE(an_ipv4_address, must("A flow tells frames apart by an IPv4 address"), basis(matches),
     needs(looped_frames, exclusive_device), each(ends)) {
  const IpFrame packet;
  const auto spec = address_spec<ibv_flow_spec_ipv4>(IBV_FLOW_SPEC_IPV4, packet, *field);

  EXPECT_THAT(first_steered(group_rule().with(spec), {differing_in_the_field(packet).bytes()},
                            packet.bytes()),
              Holds(packet.bytes()));
}

CASE(an_extended_ipv4_field,
     must("A flow tells frames apart by IPv4's protocol or type of service"), basis(matches),
     needs(looped_frames, exclusive_device), each(field.only({"protocol", "traffic_class"}))) {
  const IpFrame packet;
  auto spec = empty_spec<ibv_flow_spec_ipv4_ext>(IBV_FLOW_SPEC_IPV4_EXT);
  if (*field == Field::protocol) demand(spec.val.proto, spec.mask.proto, {packet.protocol});
  if (*field == Field::traffic_class) demand(spec.val.tos, spec.mask.tos, {packet.traffic_class});

  EXPECT_THAT(first_steered(group_rule().with(spec), {differing_in_the_field(packet).bytes()},
                            packet.bytes()),
              Holds(packet.bytes()));
}

CASE(an_ipv6_field, must("A flow tells frames apart by a field of the IPv6 header"), basis(matches),
     needs(looped_frames, exclusive_device), each(field)) {
  const IpFrame packet{.ipv6 = true};
  auto spec = address_spec<ibv_flow_spec_ipv6>(IBV_FLOW_SPEC_IPV6, packet, *field);
  auto& [type, size, val, mask] = spec;
  if (*field == Field::protocol) demand(val.next_hdr, mask.next_hdr, {packet.protocol});
  if (*field == Field::hop_limit) demand(val.hop_limit, mask.hop_limit, {packet.hop_limit});
  if (*field == Field::traffic_class) {
    demand(val.traffic_class, mask.traffic_class, {packet.traffic_class});
  }
  if (*field == Field::flow_label) {
    val.flow_label = htonl(packet.flow_label);
    mask.flow_label = htonl(0xfffff);
  }

  EXPECT_THAT(first_steered(group_rule().with(spec), {differing_in_the_field(packet).bytes()},
                            packet.bytes()),
              Holds(packet.bytes()));
}

CASE(the_ip_version, must("A flow with an empty IPv4 specification takes no IPv6 or other frame"),
     basis(man("ibv_create_flow.3", "IBV_FLOW_SPEC_IPV4 is a specification of the IPv4 header")),
     needs(looped_frames, exclusive_device)) {
  const Rule rule = group_rule().with(empty_spec<ibv_flow_spec_ipv4>(IBV_FLOW_SPEC_IPV4));

  EXPECT_THAT(first_steered(rule, {frame(), IpFrame{.ipv6 = true}.bytes()}, IpFrame{}.bytes()),
              Holds(IpFrame{}.bytes()));
}

CASE(a_port, must("A flow tells frames apart by a TCP or UDP port"), basis(matches),
     needs(looped_frames, exclusive_device), each(ip_protocol, ends)) {
  const IpFrame packet{.protocol = *ip_protocol};
  IpFrame other = packet;
  uint16_t& port = *field == Field::source ? other.source_port : other.destination_port;
  port = port << 8 | port >> 8;
  const Rule rule = group_rule().with(from_the_source(packet)).with(port_spec(packet, *field));

  EXPECT_THAT(first_steered(rule, {other.bytes()}, packet.bytes()), Holds(packet.bytes()));
}

CASE(tcp_is_not_udp,
     must("A flow for a TCP port takes no UDP frame with that port, nor the reverse"),
     basis(man("ibv_create_flow.3", "TCP and UDP each have a type of specification")),
     needs(looped_frames, exclusive_device), each(ip_protocol)) {
  const IpFrame packet{.protocol = *ip_protocol};
  const IpFrame other{.protocol = static_cast<uint8_t>(IPPROTO_TCP + IPPROTO_UDP - *ip_protocol)};
  const Rule rule = group_rule().with(from_the_source(packet)).with(port_spec(packet));

  EXPECT_THAT(first_steered(rule, {other.bytes()}, packet.bytes()), Holds(packet.bytes()));
}

CASE(every_specification_counts,
     must("A frame that fails one specification of a flow is not steered"), basis(matches),
     needs(looped_frames, exclusive_device)) {
  const IpFrame packet;
  const Rule rule = group_rule().with(from_the_source(packet)).with(port_spec(packet));

  EXPECT_THAT(first_steered(
                  rule, {IpFrame{.source_host = 1}.bytes(), IpFrame{.destination_port = 9}.bytes()},
                  packet.bytes()),
              Holds(packet.bytes()));
}

CASE(specifications_come_in_any_order,
     must("A flow's specifications match alike when they are listed from the top layer down"),
     basis(man("ibv_create_flow.3", "an application can give the specifications in any order")),
     needs(looped_frames, exclusive_device)) {
  const IpFrame packet;
  const auto qp = raw_qp_on(device().pd);
  const Inbox inbox(qp);
  const Rule upwards = group_rule().with(from_the_source(packet)).with(port_spec(packet));
  require(upwards.attach_to(qp).destroy(), "ibv_destroy_flow");

  ASSERT_THAT(Rule{}
                  .with(port_spec(packet))
                  .with(from_the_source(packet))
                  .with(frames_to(group_mac()))
                  .try_on(qp),
              Succeeds());

  send_frames({IpFrame{.destination_port = 9}.bytes(), packet.bytes()});
  EXPECT_THAT(inbox.next(), Holds(packet.bytes()));
}

CASE(a_value_without_a_mask_is_ignored,
     must("A flow with a value whose mask is zero is refused, or matches any value there"),
     basis(matches), needs(looped_frames, exclusive_device)) {
  const IpFrame packet;
  ibv_flow_spec_ipv4 spec = from_the_source(packet);
  spec.val.dst_ip = 0x01020304;
  const auto qp = raw_qp_on(device().pd);
  const Inbox inbox(qp);

  const auto flow = group_rule().with(spec).try_on(qp);

  record("result", flow.status());
  send_frames({packet.bytes()});
  EXPECT_THAT(inbox.next(flow.get() ? patience : quiet_period),
              Holds(flow.get() ? packet.bytes() : Bytes{}));
}

CASE(a_partial_mask_is_exact,
     must("A flow that is granted with a partial mask matches exactly the masked bits"),
     basis(matches), needs(looped_frames, exclusive_device)) {
  ibv_flow_spec_ipv4 spec = from_the_source({.source_host = 0x30});
  spec.mask.src_ip = htonl(0xfffffff0);
  const Bytes inside = IpFrame{.source_host = 0x3f}.bytes();

  EXPECT_THAT(
      first_steered(group_rule().with(spec), {IpFrame{.source_host = 0x20}.bytes()}, inside),
      Holds(inside));
}
