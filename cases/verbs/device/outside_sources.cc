// A device's and a port's attributes against sysfs, the PCI function and the network interface.
#include <net/if.h>

#include <filesystem>
#include <fstream>

#include "conform/conform.h"
#include "sysfs.h"

using namespace conform;

namespace {

const Source one_truth =
    practice("administrators read sysfs and ethtool, programs ask the verbs, and both must agree");

std::string device_file(const std::string& name) {
  return std::string(device().context->device->ibdev_path) + "/" + name;
}
std::string port_file(const std::string& name) {
  return device_file("ports/" + std::to_string(device().port_number) + "/" + name);
}
// The number with which the file begins.
uint64_t number_in(const std::string& path) { return std::stoull(read_sysfs(path), nullptr, 0); }

// Hexadecimal digits in groups, as sysfs shows GUIDs, GIDs and MAC addresses.
Bytes digits_in(const std::string& path) {
  std::string text = read_sysfs(path);
  std::erase(text, ':');
  Bytes bytes;
  for (size_t i = 0; i < text.size(); i += 2) bytes.push_back(std::stoi(text.substr(i, 2), {}, 16));
  return bytes;
}

std::string interface_file(const std::string& name) {
  std::array<char, IF_NAMESIZE> interface {};
  if (!if_indextoname(device().gid().netdev_index, interface.data())) {
    unsupported("the port has no network interface of its own");
  }
  return "/sys/class/net/" + std::string(interface.data()) + "/" + name;
}

// In Mb/s; 0 for a code that is not defined.
uint64_t rate_of(const ibv_port_attr& port) {
  const std::map<int, uint64_t> lanes{{1, 1}, {2, 4}, {4, 8}, {8, 12}, {16, 2}};
  const std::map<int, uint64_t> speeds{{1, 2500},   {2, 5000},   {4, 10000},  {8, 10000},
                                       {16, 14000}, {32, 25000}, {64, 50000}, {128, 100000}};
  if (!lanes.contains(port.active_width) || !speeds.contains(port.active_speed)) return 0;
  return lanes.at(port.active_width) * speeds.at(port.active_speed);
}

}  // namespace

CASE(the_system_image_guid_is_that_of_sysfs,
     should("sys_image_guid is the one in sysfs, in network order"), basis(one_truth)) {
  const __be64 guid = device().attr.sys_image_guid;

  EXPECT_TRUE(bytes_at(&guid, sizeof guid) == digits_in(device_file("sys_image_guid")));
}

CASE(the_part_is_the_pci_function,
     should("A PCI adapter reports a vendor, and its PCI device id as vendor_part_id"),
     basis(practice("MPI libraries choose their tuning by vendor_id and vendor_part_id"))) {
  if (!std::filesystem::exists(device_file("device/subsystem_vendor"))) {
    unsupported("the device is no PCI function");
  }

  EXPECT_NE(device().attr.vendor_id, 0U);
  EXPECT_EQ(device().attr.vendor_part_id, number_in(device_file("device/device")));
}

CASE(the_firmware_version_is_text,
     should("fw_ver is printable and terminated, and not empty if sysfs shows a version"),
     basis(one_truth)) {
  const std::string_view field(device().attr.fw_ver, sizeof device().attr.fw_ver);
  const size_t end = field.find('\0');

  ASSERT_TRUE(end != std::string_view::npos);
  EXPECT_TRUE(
      std::ranges::all_of(field.substr(0, end), [](char c) { return c >= ' ' && c <= '~'; }));
  EXPECT_TRUE(end > 0 || read_sysfs(device_file("fw_ver")).empty());
}

CASE(the_port_count_is_that_of_sysfs,
     should("phys_port_cnt is the number of ports in sysfs, or 255 if there are more"),
     basis(one_truth)) {
  read_sysfs(port_file("state"));
  if (device().context->device->node_type == IBV_NODE_SWITCH) unsupported("a switch has a port 0");
  const auto listed =
      std::ranges::distance(std::filesystem::directory_iterator(device_file("ports")));

  EXPECT_EQ(int{device().attr.phys_port_cnt}, std::min<long>(listed, UINT8_MAX));
}

CASE(the_port_is_that_of_sysfs, should("A port's states, LIDs and rate are those that sysfs shows"),
     basis(one_truth)) {
  const ibv_port_attr& port = device().port;

  EXPECT_TRUE(port.state == number_in(port_file("state")));
  EXPECT_TRUE(port.phys_state == number_in(port_file("phys_state")));
  EXPECT_TRUE(port.lid == number_in(port_file("lid")));
  EXPECT_TRUE(port.sm_lid == number_in(port_file("sm_lid")));
  EXPECT_TRUE(port.lmc == number_in(port_file("lid_mask_count")));
  // Lanes above 100 Gb/s do not fit active_speed.
  if (port.active_speed == 0 || port.active_speed == 128) return;
  EXPECT_TRUE(rate_of(port) / 1000 == number_in(port_file("rate")));
}

CASE(the_gids_are_those_of_sysfs, should("Each GID is the one that sysfs shows at its index"),
     basis(one_truth)) {
  const auto table = scan_gids(device().context, device().port_number, device().port);

  ASSERT_FALSE(table.empty());
  for (const GidEntry& entry : table) {
    const Bytes shown = digits_in(port_file("gids/" + std::to_string(entry.index)));
    ASSERT_TRUE(bytes_at(entry.gid.raw, sizeof entry.gid) == shown) << "index " << entry.index;
  }
}

CASE(the_rate_is_that_of_the_interface,
     should("On Ethernet, a port's width times its speed is the speed of its interface"),
     basis(one_truth, practice("NCCL and UCX weigh their ports by width times speed"))) {
  if (device().port.link_layer != IBV_LINK_LAYER_ETHERNET) unsupported("the port is not Ethernet");
  long speed = 0;
  std::ifstream(interface_file("speed")) >> speed;
  const std::set<long> expressible{10000, 25000, 40000, 50000, 100000, 200000, 400000};
  if (!expressible.contains(speed) || !std::filesystem::exists(interface_file("device"))) {
    unsupported("the interface is virtual, or has a speed that no width and lane speed give");
  }

  EXPECT_EQ(rate_of(device().port), speed);
}

CASE(the_mtu_uses_the_interface,
     should("On Ethernet, the active MTU is the largest that the interface and the port allow"),
     basis(practice("administrators raise the interface's MTU to get larger RDMA packets"))) {
  if (device().port.link_layer != IBV_LINK_LAYER_ETHERNET) unsupported("the port is not Ethernet");
  constexpr size_t headers = 128;  // More than any transport needs.
  const ibv_port_attr& port = device().port;
  const uint64_t room = number_in(interface_file("mtu"));

  EXPECT_TRUE(port.active_mtu == port.max_mtu || 2 * bytes_of(port.active_mtu) + headers > room);
}

CASE(an_iwarp_gid_is_the_mac_address,
     should("An iWARP port's GID is the MAC address of its interface, followed by zeros"),
     basis(practice("Linux and librdmacm find an iWARP port by a GID of this form")),
     needs(iwarp)) {
  const Bytes gid = bytes_at(device().gid().gid.raw, sizeof(ibv_gid));
  bool found = false;

  for (const auto& interface : std::filesystem::directory_iterator("/sys/class/net")) {
    const std::string path = interface.path() / "address";
    if (std::filesystem::exists(path) && digits_in(path) + zeros(10) == gid) found = true;
  }

  EXPECT_TRUE(found);
}

CASE(the_firmware_version_is_not_padded,
     should("fw_ver has no blank at either end or beside a dot"),
     basis(practice("programs split the version at its dots, and compare it as text"))) {
  const std::string version(device().attr.fw_ver,
                            strnlen(device().attr.fw_ver, sizeof device().attr.fw_ver));
  const std::string framed = "." + version + ".";

  EXPECT_FALSE(framed.find(". ") != std::string::npos || framed.find(" .") != std::string::npos)
      << version;
}
