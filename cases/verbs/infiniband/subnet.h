// The adapter's ports as the subnet manager has set them up, and the lab's ways to change that.
#pragma once

#include <endian.h>

#include "conform/conform.h"

namespace conform {

inline constexpr uint16_t full_member = 0x8000, first_multicast_lid = 0xc000;

// The lab's second port is known to be on the first one's switch, and may be sent to.
inline const Need second_port = capability("second_port", [] {
  if (device().attr.phys_port_cnt != 2) unsupported("the adapter does not have two ports");
});

inline const Need local_routes = capability("local_routes", [] {
  if ((device().port.flags & IBV_QPF_GRH_REQUIRED) != 0) unsupported("the port requires a GRH");
});

inline const Need alternate_paths =
    device_flag(IBV_DEVICE_AUTO_PATH_MIG, "IBV_DEVICE_AUTO_PATH_MIG");

inline uint8_t own_port() { return device().port_number; }
inline uint8_t other_port() { return 3 - own_port(); }

// Unlike device().port, this follows changes to the subnet.
inline ibv_port_attr query_port(uint8_t port = own_port()) {
  ibv_port_attr attr{};
  require(ibv_query_port(device().context, port, &attr), "ibv_query_port");
  return attr;
}

// In host order.
inline uint16_t pkey_at(int index) {
  __be16 key = 0;
  require(ibv_query_pkey(device().context, own_port(), index, &key), "ibv_query_pkey");
  return be16toh(key);
}

// -1 if the port lacks the key.
inline int index_of_pkey(uint16_t key, uint8_t port = own_port()) {
  return ibv_get_pkey_index(device().context, port, htobe16(key));
}

// A full member's key of a partition that the tested port is not in.
inline uint16_t foreign_pkey() {
  uint16_t key = 0x7abc;
  while (index_of_pkey(key) >= 0 || index_of_pkey(key | full_member) >= 0) --key;
  return key | full_member;
}

// On the port's subnet. Its GUID is from a range that no maker assigns.
inline ibv_gid unassigned_gid() {
  ibv_gid gid = device().gid().gid;
  gid.global.interface_id = htobe64(0x02c0'4f0e'dead'0001);
  return gid;
}

inline Bytes bytes_of(const ibv_gid& gid) { return bytes_at(gid.raw, sizeof gid.raw); }

// From the tested port to itself, with a GRH only where the port requires one.
inline ibv_ah_attr loopback_path() { return device().path_to(device().port_address()); }

inline ibv_ah_attr global_loopback_path() {
  ibv_ah_attr path = loopback_path();
  path.is_global = 1;
  path.grh = {.dgid = device().gid().gid,
              .sgid_index = static_cast<uint8_t>(device().gid().index),
              .hop_limit = 64};
  return path;
}

inline ibv_ah_attr path_between_ports(uint8_t from, uint8_t to) {
  return {.dlid = query_port(to).lid, .port_num = from};
}

// Adds an alternate path to a step of ibv_modify_qp.
inline Transition with_alternate_path(Transition step, const ibv_ah_attr& path) {
  step.attr.alt_ah_attr = path;
  step.attr.alt_port_num = path.port_num;
  step.attr.alt_pkey_index = device().pkey_index();
  step.attr.alt_timeout = QpOptions{}.timeout;
  step.mask |= IBV_QP_ALT_PATH;
  return step;
}

inline Transition rearming(const ibv_ah_attr& path) {
  return with_alternate_path({{.qp_state = IBV_QPS_RTS, .path_mig_state = IBV_MIG_REARM},
                              IBV_QP_STATE | IBV_QP_PATH_MIG_STATE},
                             path);
}

inline ibv_mig_state migration_state(ibv_qp* qp) {
  return query_qp(qp, IBV_QP_PATH_MIG_STATE).path_mig_state;
}

// The rest needs(lab). The lab undoes each change when the case has ended.

inline std::string lab_port(uint8_t port = own_port()) {
  return device_name() + ":" + std::to_string(port);
}

// Beside the default partition's.
inline void assign_pkeys(uint8_t port, const std::vector<uint16_t>& keys) {
  std::vector<std::string> command{"pkeys", lab_port(port)};
  for (const uint16_t key : keys) {
    std::array<char, sizeof "0xffff"> text{};
    (void)snprintf(text.data(), text.size(), "0x%04x", key);
    command.emplace_back(text.data());
  }
  // The kernel keeps a copy of the table, and has updated it only when it raises the event.
  const auto context = open_context();
  lab_control(command);
  (void)next_async_event(context, {IBV_EVENT_PKEY_CHANGE}, cm_patience);
}

}  // namespace conform
