// Raw packet QPs, and flows that steer frames to them. The frames go to the allowed multicast
// group, which ports loop back, and have an EtherType that is set aside for experiments.
#pragma once

#include "offer.h"

namespace conform {

inline constexpr uint16_t experimental_type = 0x88b5;
inline constexpr size_t frame_bytes = 128;

inline Bytes group_mac() {
  const Address group = multicast_group();
  if (group.family() == AF_INET6) {
    const in6_addr& ip = reinterpret_cast<const sockaddr_in6*>(group.get())->sin6_addr;
    return Bytes{0x33, 0x33} + bytes_at(ip.s6_addr + 12, 4);
  }
  const Bytes ip = bytes_at(&reinterpret_cast<const sockaddr_in*>(group.get())->sin_addr, 4);
  return {0x01, 0x00, 0x5e, static_cast<uint8_t>(ip[1] & 0x7f), ip[2], ip[3]};
}

inline Bytes frame(uint16_t type = experimental_type) {
  const uint16_t on_the_wire = htons(type);
  const Bytes header = group_mac() + Bytes{0x02, 0, 0, 0, 0, 1} + bytes_at(&on_the_wire, 2);
  return header + pattern(frame_bytes - header.size());
}

inline Bytes with_vlan(const Bytes& frame, uint16_t tag) {
  const std::array<uint16_t, 2> header{htons(0x8100), htons(tag)};
  return frame.slice(0, 12) + bytes_at(&header, sizeof header) + frame.slice(12, frame.size() - 12);
}

inline Owned<ibv_qp> create_raw_qp(ibv_pd* pd, ibv_cq* cq) {
  ibv_qp_init_attr request{
      .send_cq = cq, .recv_cq = cq, .cap = {8, 8, 1, 1}, .qp_type = IBV_QPT_RAW_PACKET};
  errno = 0;
  return own(ibv_create_qp(pd, &request));
}

inline Status initialize_raw_qp(ibv_qp* qp) {
  const Transition init{{.qp_state = IBV_QPS_INIT, .port_num = device().port_number},
                        IBV_QP_STATE | IBV_QP_PORT};
  return init.apply(qp);
}

// From RESET to RTS.
inline void start_raw_qp(ibv_qp* qp) {
  ASSERT_THAT(initialize_raw_qp(qp), Succeeds());
  ASSERT_THAT(move_to(qp, IBV_QPS_RTR), Succeeds());
  ASSERT_THAT(move_to(qp, IBV_QPS_RTS), Succeeds());
}

// A raw packet QP in RTS, with one CQ.
inline Owned<ibv_qp> ready_raw_qp(ibv_pd* pd = device().pd, ibv_cq* cq = nullptr) {
  auto qp = create_raw_qp(pd, cq ? cq : create_cq(64, nullptr, pd->context).get());
  require(qp, "ibv_create_qp");
  start_raw_qp(qp);
  return qp;
}

inline Buffer await_frame(ibv_qp* qp) {
  Buffer sink(qp->pd, zeros(frame_bytes));
  ReceiveList list{receive(sink)};
  ibv_recv_wr* bad_wr = nullptr;
  require(ibv_post_recv(qp, list.head(), &bad_wr), "ibv_post_recv");
  return sink;
}

// Sends from a new context, since devices do not loop frames back to the sending context.
inline void send_frames(const std::vector<Bytes>& frames) {
  const auto qp = ready_raw_qp(alloc_pd(open_context()));
  for (const Bytes& bytes : frames) {
    SendList list{send(Buffer(qp->pd, bytes))};
    ibv_send_wr* bad_wr = nullptr;
    ASSERT_THAT(ibv_post_send(qp, list.head(), &bad_wr), Accepted());
    ASSERT_THAT(next_completion(qp->send_cq), Succeeded(IBV_WC_SEND));
  }
}

// The attributes and the specifications of a flow, as ibv_create_flow takes them.
struct Rule {
  template <class Spec>
  Rule with(const Spec& spec) const {
    Rule longer = *this;
    longer.specs = specs + bytes_at(&spec, sizeof spec);
    ++longer.attr.num_of_specs;
    return longer;
  }

  Owned<ibv_flow> try_on(ibv_qp* qp) const {
    ibv_flow_attr head = attr;
    head.size = sizeof head + specs.size();
    head.port = device().port_number;
    Bytes whole = bytes_at(&head, sizeof head) + specs;
    errno = 0;
    return own(ibv_create_flow(qp, reinterpret_cast<ibv_flow_attr*>(whole.data())),
               Stage::attachment, ibv_destroy_flow);
  }

  // No flag says which specifications and actions a device has.
  Owned<ibv_flow> attach_to(ibv_qp* qp) const {
    auto flow = try_on(qp);
    if (flow.status().error() == EINVAL) unsupported("the device does not take this kind of flow");
    require_supported(flow, "ibv_create_flow");
    return flow;
  }

  ibv_flow_attr attr{};
  Bytes specs;
};

inline ibv_flow_spec_eth frames_to(const Bytes& mac, uint16_t type = 0) {
  ibv_flow_spec_eth spec{.type = IBV_FLOW_SPEC_ETH,
                         .size = sizeof(ibv_flow_spec_eth),
                         .val = {.ether_type = htons(type)},
                         .mask = {.ether_type = static_cast<uint16_t>(type == 0 ? 0 : 0xffff)}};
  std::ranges::copy(mac, spec.val.dst_mac);
  std::ranges::fill(spec.mask.dst_mac, 0xff);
  return spec;
}

// A flow for the experimental EtherType at this address, with any actions.
template <class... Actions>
Owned<ibv_flow> create_flow(ibv_qp* qp, const Bytes& mac, const Actions&... actions) {
  Rule rule = Rule{}.with(frames_to(mac, experimental_type));
  ((rule = rule.with(actions)), ...);
  return rule.try_on(qp);
}

inline const Need raw_packet = capability("raw_packet", [] {
  if (device().port.link_layer != IBV_LINK_LAYER_ETHERNET) unsupported("the port is not Ethernet");
  const Status created = create_raw_qp(device().pd, create_cq());
  if (created.error() == EPERM) skip("raw packet QPs need CAP_NET_RAW: run as root");
  if (!created.ok()) unsupported("the device has no raw packet QPs");
});

inline const Need flow_steering =
    device_flag(IBV_DEVICE_MANAGED_FLOW_STEERING, "IBV_DEVICE_MANAGED_FLOW_STEERING");

// Cases that use it see each other's frames, so they also need the device to themselves.
inline const Need looped_frames = capability("looped_frames", [] {
  for (const Need* need : {&flow_steering, &raw_packet, &multicast}) need->ensure();
  const auto qp = ready_raw_qp();
  await_frame(qp);
  require(create_flow(qp, group_mac()), "ibv_create_flow");
  send_frames({frame()});
  if (!next_completion(qp->recv_cq).arrived()) unsupported("the port does not loop frames back");
});

}  // namespace conform
