// Where a queue pair or a datagram sends: the verbs' address vector.
#pragma once

#include <array>
#include <cstdint>

namespace models::engine {

using Gid = std::array<uint8_t, 16>;

struct Path {
  uint16_t dlid = 0;
  uint8_t source_path_bits = 0;
  uint8_t service_level = 0;
  uint8_t static_rate = 0;  // The vendor's own code. The engine only keeps it.

  // The remaining members count only when `global` is set.
  bool global = false;
  Gid dgid{};
  uint8_t sgid_index = 0;
  uint8_t traffic_class = 0;
  uint32_t flow_label = 0;
  uint8_t hop_limit = 0;

  // RoCE ignores `global`, since all its paths are, and has these in place of LIDs and a level.
  std::array<uint8_t, 6> dmac{};
  uint8_t priority = 0;
  uint16_t udp_source_port = 0;
};

// The header that carries a packet's GIDs: a GRH on InfiniBand and RoCE v1, and IP on RoCE v2.
enum class Network : uint8_t { Grh, Ipv6, Ipv4 };

}  // namespace models::engine
