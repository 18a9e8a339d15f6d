#include "devices.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <endian.h>
#include <fmt/format.h>

#include <array>
#include <cstring>
#include <nlohmann/json.hpp>

#include "conform/port.h"
#include "json_line.h"
#include "library_names.h"
#include "owned.h"
#include "port/interfaces.h"
#include "port/partitions.h"
#include "port_probes.h"

namespace conform::agent {
namespace {

using nlohmann::json;

std::string state_name(ibv_port_state state) {
  constexpr std::array kNames{"NOP", "DOWN", "INIT", "ARMED", "ACTIVE", "ACTIVE_DEFER"};
  const auto index = static_cast<size_t>(state);
  return fmt::format("IBV_PORT_{}", index < kNames.size() ? kNames.at(index) : "UNKNOWN");
}

std::string guid_text(uint64_t guid) {
  return fmt::format("{:04x}:{:04x}:{:04x}:{:04x}", guid >> 48, (guid >> 32) & 0xffff,
                     (guid >> 16) & 0xffff, guid & 0xffff);
}

json describe_gid(const GidEntry& entry, const GidChoice& choice) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(AF_INET6, entry.gid.raw, text.data(), text.size());
  const char* type = "ib";
  if (entry.type == IBV_GID_TYPE_ROCE_V1) type = "roce_v1";
  if (entry.type == IBV_GID_TYPE_ROCE_V2) type = "roce_v2";
  json gid{{"index", entry.index}, {"type", type}, {"gid", text.data()}};
  if (choice.failures.contains(entry.index)) gid["unreachable"] = choice.failures.at(entry.index);
  return gid;
}

json netdev_name(std::span<const detail::Interface> interfaces,
                 const std::optional<GidEntry>& chosen) {
  for (const detail::Interface& interface : interfaces) {
    if (chosen && chosen->netdev_index == interface.index) return interface.name;
  }
  return interfaces.empty() ? json() : json(interfaces.front().name);
}

// A port that cannot be queried is shown in state NOP, so that the device's others can be tested.
json describe_port(ibv_context* context, uint8_t port) {
  ibv_port_attr attr{};
  if (ibv_query_port(context, port, &attr) != 0) attr = {};
  const Transport transport = transport_of(context->device->transport_type, attr);
  const std::vector<GidEntry> table = scan_gids(context, port, attr);
  const bool active = attr.state == IBV_PORT_ACTIVE;
  const GidChoice choice = active && transport == Transport::roce
                               ? probe_gids(context, port, table)
                               : GidChoice{choose_gid(transport, table), {}};
  const std::optional<GidEntry>& chosen = choice.chosen;
  const auto interfaces = detail::port_interfaces(context, port, transport, table);
  const auto addresses = detail::usable_addresses(transport, table, interfaces);
  const char* device = ibv_get_device_name(context->device);

  auto foreign = foreign_addresses(device, port, addresses);
  for (const detail::Interface& each : interfaces) {
    if (transport != Transport::roce || !in_a_vrf(each.index)) continue;
    for (const std::string& address : detail::usable_addresses(transport, table, {&each, 1})) {
      foreign[address] = "a VRF";
    }
  }

  json gids = json::array();
  for (const GidEntry& entry : table) gids.push_back(describe_gid(entry, choice));
  return {{"port", port},
          {"state", state_name(attr.state)},
          {"transport", name_of(transport)},
          {"mtu", mtu_bytes(attr.active_mtu)},
          {"lid", attr.lid},
          {"netdev", netdev_name(interfaces, chosen)},
          {"addresses", addresses},
          {"foreign_addresses", foreign},
          {"full_member", detail::usable_pkey_index(context, port, attr).has_value()},
          {"default_gid_index", chosen ? json(chosen->index) : json()},
          {"gids", gids}};
}

// The library that holds the device's data path. A provider may leave some of it to libibverbs.
std::string provider_library(const ibv_context_ops& ops) {
  for (void* function :
       {reinterpret_cast<void*>(ops.post_send), reinterpret_cast<void*>(ops.poll_cq),
        reinterpret_cast<void*>(ops.post_recv), reinterpret_cast<void*>(ops.req_notify_cq)}) {
    Dl_info info{};
    if (dladdr(function, &info) != 0 && provider_name(info.dli_fname) != "ibverbs") {
      return info.dli_fname;
    }
  }
  return "";
}

// Some kernels show the hardware of such a device's network interface as the device's own.
bool is_software(const std::string& provider) { return provider == "rxe" || provider == "siw"; }

// A software device has no hardware of its own for sysfs to name a driver by.
std::string kernel_driver(const std::string& device, const std::string& provider) {
  if (provider == "rxe") return "rdma_rxe";
  if (provider == "siw") return "siw";
  return hardware_driver(device);
}

json refused(const std::string& name, const char* call, int error) {
  return unusable_device(name, {error == EACCES || error == EPERM ? "permission" : "open_failed",
                                fmt::format("{}: {}", call, std::strerror(error))});
}

json describe_device(ibv_device* device, const std::string& name) {
  const auto context = owned(ibv_open_device(device), ibv_close_device);
  if (!context) return refused(name, "ibv_open_device", errno);
  ibv_device_attr attr{};
  if (const int error = ibv_query_device(context.get(), &attr); error != 0) {
    return refused(name, "ibv_query_device", error);
  }

  json ports = json::array();
  for (int port = 1; port <= attr.phys_port_cnt; ++port) {
    ports.push_back(describe_port(context.get(), static_cast<uint8_t>(port)));
  }
  const std::string library = provider_library(context->ops);
  const std::string provider = provider_name(library);
  const std::string driver = kernel_driver(name, provider);
  return {{"name", name},
          {"obstacle", nullptr},
          {"detail", ""},
          {"provider", provider},
          {"provider_library", library},
          {"driver", driver},
          {"driver_version", or_null(module_version(driver))},
          {"bus_address", is_software(provider) ? json() : or_null(bus_address(name))},
          {"firmware", std::string(attr.fw_ver, strnlen(attr.fw_ver, sizeof attr.fw_ver))},
          {"vendor_id", attr.vendor_id},
          {"part_id", attr.vendor_part_id},
          {"guid", guid_text(be64toh(attr.node_guid))},
          {"ports", ports}};
}

}  // namespace

void describe_devices(const std::set<std::string>& skipped,
                      const std::function<void(const json&)>& report) {
  int count = 0;
  const auto list = owned(ibv_get_device_list(&count), ibv_free_device_list);
  for (int i = 0; list && i < count; ++i) {
    const std::string name = ibv_get_device_name(list.get()[i]);
    if (skipped.contains(name)) continue;
    report(unusable_device(name, {"crashed", ""}));
    report(describe_device(list.get()[i], name));
  }
}

json unusable_device(const std::string& name, const Obstacle& obstacle) {
  return {{"name", name},
          {"obstacle", obstacle.kind},
          {"detail", obstacle.detail},
          {"driver", hardware_driver(name)},
          {"bus_address", or_null(bus_address(name))},
          {"ports", json::array()}};
}

}  // namespace conform::agent
