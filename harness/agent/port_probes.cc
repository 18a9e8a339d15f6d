#include "port_probes.h"

#include <net/if.h>
#include <netdb.h>
#include <rdma/rdma_cma.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "owned.h"
#include "port/ip_address.h"

namespace conform::agent {
namespace {

// The errno with which the kernel finds no way to the GID, or 0. Any other refusal is the
// provider's, and is left for the cases to judge.
int routing_error(ibv_pd* pd, uint8_t port, const GidEntry& entry) {
  constexpr std::array kOfRouting{ENETUNREACH,  EHOSTUNREACH, ETIMEDOUT, EADDRNOTAVAIL,
                                  EAFNOSUPPORT, ENODATA,      ENODEV,    ENXIO};
  ibv_ah_attr path{
      .grh = {.dgid = entry.gid, .sgid_index = static_cast<uint8_t>(entry.index), .hop_limit = 64},
      .is_global = 1,
      .port_num = port};
  errno = 0;
  if (owned(ibv_create_ah(pd, &path), ibv_destroy_ah)) return 0;
  return std::ranges::find(kOfRouting, errno) != kOfRouting.end() ? errno : 0;
}

// Empty if the address cannot be bound at all.
std::string port_that_has(rdma_event_channel* channel, const std::string& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST};
  addrinfo* found = nullptr;
  if (getaddrinfo(address.c_str(), nullptr, &hints, &found) != 0) return "";
  const auto parsed = owned(found, freeaddrinfo);
  rdma_cm_id* created = nullptr;
  if (rdma_create_id(channel, &created, nullptr, RDMA_PS_TCP) != 0) return "";
  const auto id = owned(created, rdma_destroy_id);
  if (rdma_bind_addr(id.get(), parsed->ai_addr) != 0 || !id->verbs) return "";
  return ibv_get_device_name(id->verbs->device) + (":" + std::to_string(id->port_num));
}

}  // namespace

bool in_a_vrf(unsigned netdev_index) {
  std::array<char, IF_NAMESIZE> name{};
  if (if_indextoname(netdev_index, name.data()) == nullptr) return false;
  // sysfs does not name the kind of a master. A bridge lacks the first flag, and a bond the second.
  constexpr unsigned kOfAVrf = IFF_MASTER | IFF_NOARP;
  unsigned flags = 0;
  std::ifstream(std::string("/sys/class/net/") + name.data() + "/master/flags") >> std::hex >>
      flags;
  return (flags & kOfAVrf) == kOfAVrf;
}

GidChoice probe_gids(ibv_context* context, uint8_t port, std::vector<GidEntry> table) {
  const auto pd = owned(ibv_alloc_pd(context), ibv_dealloc_pd);
  GidChoice choice;
  while ((choice.chosen = choose_gid(Transport::roce, table))) {
    const GidEntry tried = *choice.chosen;
    const int error = pd ? routing_error(pd.get(), port, tried) : 0;
    // Only a link-local GID of RoCE v1 needs no route.
    const bool routed = tried.type != IBV_GID_TYPE_ROCE_V1 ||
                        detail::reach_of(tried.gid) != detail::Reach::link_local;
    if (error == 0 && !(routed && in_a_vrf(tried.netdev_index))) break;
    choice.failures[tried.index] = error != 0 ? std::strerror(error) : "its interface is in a VRF";
    // A failure can take a second and a table can be long, so one entry stands for its kind.
    std::erase_if(table, [&](const GidEntry& entry) {
      return entry.type == tried.type && detail::reach_of(entry.gid) == detail::reach_of(tried.gid);
    });
  }
  return choice;
}

std::map<std::string, std::string> foreign_addresses(const std::string& device, uint8_t port,
                                                     std::span<const std::string> addresses) {
  std::map<std::string, std::string> foreign;
  if (addresses.empty()) return foreign;
  const auto channel = owned(rdma_create_event_channel(), rdma_destroy_event_channel);
  if (!channel) return foreign;
  for (const std::string& address : addresses) {
    const std::string owner = port_that_has(channel.get(), address);
    if (owner.empty() || owner == device + ":" + std::to_string(port)) break;
    foreign[address] = owner;
  }
  return foreign;
}

}  // namespace conform::agent
