// Tells RDMA's frames from the rest of a host's traffic, which a capture must not hold.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace conform::agent {

class TrafficFilter {
 public:
  // Keeps RoCE v2, and the TCP connections between these IP addresses whose start it has seen.
  explicit TrafficFilter(const std::vector<std::string>& tcp_addresses);

  bool keeps(std::string_view ethernet_frame);

 private:
  std::set<std::string, std::less<>> addresses_;  // As they stand in a packet.
  std::set<std::pair<uint16_t, uint16_t>> connections_;
};

}  // namespace conform::agent
