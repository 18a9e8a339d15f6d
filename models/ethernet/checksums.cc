#include "ethernet/checksums.h"

#include <zlib.h>

#include "engine/big_endian.h"

namespace models::ethernet {
namespace {

constexpr uint16_t kAllOnes = 0xffff;
constexpr size_t kIpv4Checksum = 10;

uint16_t sum_of_header(View frame, const IpHeader& ip) {
  return ones_complement_sum(frame.subspan(ip.offset, ip.payload - ip.offset));
}

// Empty unless the frame holds a whole TCP segment or UDP datagram.
std::optional<size_t> checksum_offset(const Headers& headers) {
  if (!headers.transport || headers.ip->end < headers.transport->payload) return std::nullopt;
  return headers.ip->payload + (headers.ip->protocol == kTcp ? 16 : 6);
}

uint16_t sum_of_transport(View frame, const IpHeader& ip) {
  const size_t length = *ip.end - ip.payload;
  uint32_t sum = length + ip.protocol;
  sum = ones_complement_sum(on_the_wire(ip.source, ip.version), sum);
  sum = ones_complement_sum(on_the_wire(ip.destination, ip.version), sum);
  return ones_complement_sum(frame.subspan(ip.payload, length), sum);
}

}  // namespace

uint32_t crc32(View bytes, uint32_t so_far) {
  return bytes.empty() ? so_far : ::crc32_z(so_far, bytes.data(), bytes.size());
}

uint16_t ones_complement_sum(View bytes, uint32_t so_far) {
  uint64_t sum = so_far;
  for (size_t i = 0; i < bytes.size(); ++i) sum += i % 2 == 0 ? bytes[i] << 8 : bytes[i];
  while (sum > kAllOnes) sum = (sum & kAllOnes) + (sum >> 16);
  return sum;
}

void append_crc(Frame& frame, uint32_t crc) {
  for (size_t i = 0; i < sizeof crc; ++i) frame.push_back(crc >> 8 * i);
}

bool ip_checksum_is_right(View frame, const Headers& headers) {
  return headers.ip && headers.ip->end &&
         (headers.ip->version == 6 || sum_of_header(frame, *headers.ip) == kAllOnes);
}

bool transport_checksum_is_right(View frame, const Headers& headers) {
  const std::optional<size_t> offset = checksum_offset(headers);
  if (!offset) return false;
  const IpHeader& ip = *headers.ip;
  const bool left_out =
      ip.version == 4 && ip.protocol == kUdp && engine::load<uint16_t>(frame, *offset) == 0;
  return left_out || sum_of_transport(frame, ip) == kAllOnes;
}

void fill_ip_checksum(Frame& frame, const Headers& headers) {
  if (!headers.ip || headers.ip->version != 4) return;
  const size_t offset = headers.ip->offset + kIpv4Checksum;
  engine::store<uint16_t>(frame, offset, 0);
  engine::store<uint16_t>(frame, offset, ~sum_of_header(frame, *headers.ip));
}

void fill_transport_checksum(Frame& frame, const Headers& headers) {
  const std::optional<size_t> offset = checksum_offset(headers);
  if (!offset) return;
  engine::store<uint16_t>(frame, *offset, 0);
  const uint16_t checksum = ~sum_of_transport(frame, *headers.ip);
  // In UDP, 0 means that there is no checksum.
  const bool reserved = checksum == 0 && headers.ip->protocol == kUdp;
  engine::store<uint16_t>(frame, *offset, reserved ? kAllOnes : checksum);
}

}  // namespace models::ethernet
