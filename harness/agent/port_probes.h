// Tries a port's addresses once, so that a host's set-up does not show as an error in every case.
#pragma once

#include <infiniband/verbs.h>

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "conform/port.h"

namespace conform::agent {

inline int mtu_bytes(ibv_mtu mtu) {
  return mtu >= IBV_MTU_256 && mtu <= IBV_MTU_4096 ? 128 << mtu : 0;
}

struct GidChoice {
  std::optional<GidEntry> chosen;  // None if the table is empty, or no entry can be reached.
  std::map<int, std::string>
      failures;  // Why the entries that were tried before it cannot, by index.
};

// There Linux 6.12 resolves a port's own address to the VRF's MAC address, and reports no error.
bool in_a_vrf(unsigned netdev_index);

// The GID that choose_gid() likes best among those that a RoCE port can reach itself through.
// The kernel routes to a RoCE v2 GID as to an IP address. That fails for a default GID whose
// address the interface does not have, and can fail in a VRF.
GidChoice probe_gids(ibv_context* context, uint8_t port, std::vector<GidEntry> table);

// Binds to each address until librdmacm takes one for this port's. Returns, for those before it,
// the port ("NAME:PORT") that librdmacm chose instead. Two devices on one interface cause that.
std::map<std::string, std::string> foreign_addresses(const std::string& device, uint8_t port,
                                                     std::span<const std::string> addresses);

}  // namespace conform::agent
