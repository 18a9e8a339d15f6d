#include "roce/port.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace models::roce {
namespace {

// A tag with the id 0 only carries a priority.
bool is_addressed_to(const Address& address, const engine::Packet& packet) {
  return packet.grh->dgid == address.gid && packet.roce == address.network &&
         (packet.vlan_tag.value_or(0) & 0xfff) == address.vlan_id.value_or(0);
}

}  // namespace

Port::Port(engine::Engine& engine, uint8_t number, Output output)
    : engine_(engine), number_(number), output_(std::move(output)) {
  engine.add_port(number, *this);
}

void Port::set_address(uint8_t index, const std::optional<Address>& address) {
  addresses_.erase(index);
  if (address) addresses_.emplace(index, *address);
}

bool Port::has_mac(const ethernet::Mac& mac) const {
  return std::ranges::any_of(addresses_, [&](const auto& each) { return each.second.mac == mac; });
}

void Port::transmit(const engine::Path& path, engine::Packet packet) {
  const auto source = addresses_.find(path.sgid_index);
  if (source != addresses_.end()) output_(encode(source->second, path, packet));
}

void Port::receive(ethernet::View frame, const ethernet::Headers& headers, bool looped_back) {
  std::optional<engine::Packet> packet = decode(frame, headers);
  if (!packet) return;
  const auto is_recipient = [&](const auto& each) {
    return each.second.mac == headers.destination && is_addressed_to(each.second, *packet);
  };
  const bool ours = packet->destination_qpn == engine::kMulticastQpn
                        ? ethernet::is_multicast(headers.destination)
                        : std::ranges::any_of(addresses_, is_recipient);
  if (!ours) return;
  packet->looped_back = looped_back;
  engine_.receive(number_, std::move(*packet));
}

bool Port::comes_from(const engine::Path& path, const engine::Packet& packet) const {
  const auto own = addresses_.find(path.sgid_index);
  return own != addresses_.end() && packet.grh->sgid == path.dgid &&
         is_addressed_to(own->second, packet);
}

// Whoever is on the link runs under emulation, and would drown in early retransmissions.
uint8_t Port::least_ack_timeout(const engine::Path& path) const {
  constexpr uint8_t k134Milliseconds = 15;
  return has_mac(path.dmac) ? 0 : k134Milliseconds;
}

uint32_t Port::active_mtu() const {
  // IPv6, UDP, the BTH, an XRCETH, an AtomicETH and the ICRC, as in Linux's iboe_get_mtu().
  constexpr size_t kLongestHeaders = 40 + 8 + 12 + 4 + 28 + 4;
  if (link_mtu_ < kLongestHeaders + 256) return 0;
  return std::min<size_t>(std::bit_floor(link_mtu_ - kLongestHeaders), 4096);
}

}  // namespace models::roce
