#include "engine/packet.h"

#include <algorithm>

#include "engine/big_endian.h"

namespace models::engine {

std::array<uint8_t, kGrhSize> encode_grh(const GlobalRouteHeader& grh, uint16_t payload_length,
                                         uint8_t next_header) {
  constexpr uint32_t kIpVersion = 6;
  std::array<uint8_t, kGrhSize> bytes{};
  store<uint32_t>(bytes, 0,
                  kIpVersion << 28 | grh.traffic_class << 20 | (grh.flow_label & 0xfffff));
  store<uint16_t>(bytes, 4, payload_length);
  bytes[6] = next_header;
  bytes[7] = grh.hop_limit;
  std::ranges::copy(grh.sgid, bytes.begin() + 8);
  std::ranges::copy(grh.dgid, bytes.begin() + 24);
  return bytes;
}

std::array<uint8_t, kGrhSize> encode_datagram_grh(const Packet& packet) {
  if (packet.network_header) return *packet.network_header;
  constexpr size_t kBthDethAndIcrc = 12 + 8 + 4;
  const size_t padded = (packet.payload.size() + 3) / 4 * 4;
  const size_t immediate = packet.opcode == Opcode::SendOnlyWithImmediate ? 4 : 0;
  return encode_grh(*packet.grh, kBthDethAndIcrc + immediate + padded, kNextHeaderIsBth);
}

}  // namespace models::engine
