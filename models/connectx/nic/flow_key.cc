#include "connectx/nic/flow_key.h"

#include "connectx/field.h"

namespace models::connectx::nic {
namespace {

constexpr size_t kSourceMac = 0x00;
constexpr Field kEtherType{0x030, 16};
constexpr size_t kDestinationMac = 0x08;
constexpr Field kVlanControl{0x070, 16};
constexpr Field kProtocol{0x080, 8};
constexpr Field kTrafficClass{0x088, 8};
constexpr Field kHasCustomerVlan{0x090, 1};
constexpr Field kHasServiceVlan{0x091, 1};
constexpr Field kIsFragment{0x092, 1};
constexpr Field kIpVersion{0x093, 4};
constexpr Field kTcpFlags{0x097, 9};
constexpr Field kTcpPorts{0x0a0, 32};
constexpr Field kHopLimit{0x0d8, 8};
constexpr Field kUdpPorts{0x0e0, 32};
constexpr size_t kSourceIpEnd = 0x30;
constexpr size_t kDestinationIpEnd = 0x40;
constexpr Field kFlowLabel{0x2ec, 20};

void add_ip(const ethernet::IpHeader& ip, FlowKey& key) {
  put(key, kIpVersion, ip.version);
  put(key, kProtocol, ip.protocol);
  put(key, kTrafficClass, ip.traffic_class);
  put(key, kIsFragment, ip.is_fragment);
  put(key, kHopLimit, ip.hop_limit);
  put(key, kFlowLabel, ip.flow_label);
  const ConstBytes source = ethernet::on_the_wire(ip.source, ip.version);
  put_bytes(key, kSourceIpEnd - source.size(), source);
  put_bytes(key, kDestinationIpEnd - source.size(),
            ethernet::on_the_wire(ip.destination, ip.version));
}

}  // namespace

FlowKey flow_key_of(const ethernet::Headers& headers) {
  FlowKey key{};
  put_bytes(key, kSourceMac, headers.source);
  put_bytes(key, kDestinationMac, headers.destination);
  put(key, kEtherType, headers.type);
  if (headers.vlan) {
    put(key, kVlanControl, headers.vlan->control);
    put(key, headers.vlan->type == ethernet::kCustomerVlan ? kHasCustomerVlan : kHasServiceVlan, 1);
  }
  if (headers.ip) add_ip(*headers.ip, key);
  if (const auto& transport = headers.transport) {
    put(key, headers.ip->protocol == ethernet::kTcp ? kTcpPorts : kUdpPorts,
        uint32_t{transport->source_port} << 16 | transport->destination_port);
    put(key, kTcpFlags, transport->tcp_flags);
  }
  return key;
}

}  // namespace models::connectx::nic
