// Packets in Ethernet frames: RoCE v1 behind a GRH, and RoCE v2 behind IP and UDP.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/packet.h"
#include "engine/path.h"
#include "ethernet/frame.h"

namespace models::roce {

inline constexpr uint16_t kEtherType = 0x8915;
inline constexpr uint16_t kUdpPort = 4791;

// An entry of a port's GID table.
struct Address {
  engine::Gid gid{};
  engine::Network network = engine::Network::Grh;
  ethernet::Mac mac{};
  std::optional<uint16_t> vlan_id;
};

ethernet::Frame encode(const Address& source, const engine::Path& path,
                       const engine::Packet& packet);

bool is_roce(const ethernet::Headers& headers);

// For a frame that is_roce(). Empty if the frame breaks a rule for its headers, or its ICRC is
// wrong.
std::optional<engine::Packet> decode(ethernet::View frame, const ethernet::Headers& headers);

}  // namespace models::roce
