#include "ethernet/offloads.h"

#include <algorithm>

#include "engine/big_endian.h"

namespace models::ethernet {
namespace {

using engine::load;
using engine::store;

constexpr size_t kTcpSequence = 4;
constexpr size_t kTcpFlags = 13;
constexpr uint8_t kOnlyInLast = 0x09;   // FIN and PSH
constexpr uint8_t kOnlyInFirst = 0x80;  // CWR

void set_lengths(Frame& piece, const IpHeader& ip, size_t index) {
  if (ip.version == 4) {
    store<uint16_t>(piece, ip.offset + 2, piece.size() - ip.offset);
    store<uint16_t>(piece, ip.offset + 4, load<uint16_t>(piece, ip.offset + 4) + index);
  } else {
    store<uint16_t>(piece, ip.offset + 4, piece.size() - ip.payload);
  }
  if (ip.protocol == kUdp) store<uint16_t>(piece, ip.payload + 4, piece.size() - ip.payload);
}

void continue_tcp(std::span<uint8_t> header, size_t bytes_before, bool last) {
  store<uint32_t>(header, kTcpSequence, load<uint32_t>(header, kTcpSequence) + bytes_before);
  if (bytes_before > 0) header[kTcpFlags] &= ~kOnlyInFirst;
  if (!last) header[kTcpFlags] &= ~kOnlyInLast;
}

}  // namespace

std::vector<Frame> segment(View frame, size_t size) {
  const std::optional<Headers> headers = parse(frame);
  if (!headers || !headers->transport || size == 0) return {};
  const IpHeader& ip = *headers->ip;
  const View head = frame.first(headers->transport->payload);
  const View payload = frame.subspan(head.size());
  if (head.size() - ip.offset + std::min(size, payload.size()) > UINT16_MAX) return {};

  std::vector<Frame> pieces;
  for (size_t done = 0; done < payload.size() || pieces.empty(); done += size) {
    const View part = payload.subspan(done, std::min(size, payload.size() - done));
    Frame& piece = pieces.emplace_back(head.begin(), head.end());
    piece.insert(piece.end(), part.begin(), part.end());
    set_lengths(piece, ip, pieces.size() - 1);
    if (ip.protocol == kTcp) {
      continue_tcp(std::span(piece).subspan(ip.payload), done, done + size >= payload.size());
    }
  }
  return pieces;
}

uint32_t toeplitz_hash(const ToeplitzKey& key, View input) {
  uint32_t hash = 0;
  uint64_t window = load<uint32_t>(key, 0);
  for (size_t i = 0; i < input.size(); ++i) {
    window = window << 8 | key.at(i + sizeof hash);
    for (int bit = 0; bit < 8; ++bit) {
      if ((input[i] << bit & 0x80) != 0) hash ^= window >> (8 - bit);
    }
  }
  return hash;
}

}  // namespace models::ethernet
