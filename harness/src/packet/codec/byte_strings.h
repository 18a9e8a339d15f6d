// What the codecs do with plain bytes.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "conform/bytes.h"
#include "conform/packet/fields.h"

namespace conform::packet {

inline void append(Bytes& out, std::span<const uint8_t> more) {
  out.insert(out.end(), more.begin(), more.end());
}

inline void append_big_endian(Bytes& out, uint64_t number, int size) {
  while (size-- > 0) out.push_back(number >> (8 * size) & 0xff);
}

// Moves `size` bytes from `in` to that field. False if there are too few.
inline bool take_bytes(std::span<const uint8_t>& in, size_t size, const Field& field,
                       Packet& packet) {
  if (in.size() < size) return false;
  const auto part = in.first(size);
  packet.set(field(Bytes(part.begin(), part.end())));
  in = in.subspan(size);
  return true;
}

// The 32-bit CRCs of Ethernet and of iSCSI differ only in their polynomial.
template <uint32_t reflected_polynomial>
uint32_t crc_of(std::span<const uint8_t> bytes) {
  static constexpr auto table = [] {
    std::array<uint32_t, 256> remainders{};
    for (uint32_t byte = 0; byte < remainders.size(); ++byte) {
      uint32_t crc = byte;
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * reflected_polynomial;
      remainders.at(byte) = crc;
    }
    return remainders;
  }();
  uint32_t crc = ~0U;
  for (const uint8_t byte : bytes) crc = crc >> 8 ^ table.at((crc ^ byte) & 0xff);
  return ~crc;
}

// Unlike every other field, a CRC has its least significant byte first.
inline Bytes crc_field(uint32_t crc) {
  Bytes field;
  for (const int shift : {0, 8, 16, 24}) field.push_back(crc >> shift & 0xff);
  return field;
}

}  // namespace conform::packet
