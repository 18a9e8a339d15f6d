#include "conform/bytes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <string_view>

#include "conform/verdict.h"
#include "scenario/settings.h"
#include "trace/notes.h"

namespace conform {
namespace {

// SplitMix64's output function.
uint64_t mixed(uint64_t value) {
  value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
  return value ^ (value >> 31);
}

void require_within(const Bytes& bytes, size_t offset, size_t length) {
  if (offset > bytes.size() || length > bytes.size() - offset) {
    setup_failed(fmt::format("{} bytes at {} are not within {}", length, offset, bytes.size()));
  }
}

}  // namespace

Bytes Bytes::slice(size_t offset, size_t length) const {
  require_within(*this, offset, length);
  return Bytes(data() + offset, data() + offset + length);
}

Bytes Bytes::with(size_t offset, const Bytes& part) const {
  require_within(*this, offset, part.size());
  Bytes result = *this;
  std::ranges::copy(part, result.data() + offset);
  return result;
}

uint64_t Bytes::word(size_t offset) const {
  uint64_t value = 0;
  require_within(*this, offset, sizeof value);
  std::memcpy(&value, data() + offset, sizeof value);
  return value;
}

std::string Bytes::symbol() const {
  constexpr size_t shown = 8;
  constexpr std::string_view digits = "0123456789abcdef";
  // Every Holds() calls this, so it stays out of libfmt, which a fork would have to fault in.
  std::string text = std::to_string(size()) + " bytes" + (empty() ? "" : ":");
  for (size_t i = 0; i < std::min(size(), shown); ++i) {
    text += {' ', digits[(*this)[i] / 16], digits[(*this)[i] % 16]};
  }
  return size() > shown ? text + " ..." : text;
}

Bytes operator+(const Bytes& front, const Bytes& back) {
  Bytes result = front;
  result.insert(result.end(), back.begin(), back.end());
  return result;
}

Bytes pattern(size_t length, unsigned variant) {
  constexpr uint64_t low_bits = 0x0101010101010101;
  const uint64_t start = seeded_number(variant);
  Bytes bytes(length);
  if (detail::settings().plain_data) {
    constexpr uint64_t apart = 37;  // so that nearby variants differ throughout
    for (size_t i = 0; i < length; ++i) bytes[i] = detail::trace::ramp_byte(variant * apart + i);
    return bytes;
  }
  for (size_t offset = 0; offset < length; offset += sizeof(uint64_t)) {
    uint64_t next = mixed(start + offset);
    next |= ((next - low_bits) & ~next) >> 7 & low_bits;  // Turns zero bytes into ones.
    std::memcpy(&bytes[offset], &next, std::min(sizeof next, length - offset));
  }
  // So that even one-byte patterns of nearby variants differ.
  if (length > 0) bytes[0] = 1 + (detail::settings().seed + variant) % 255;
  return bytes;
}

Bytes zeros(size_t length) { return Bytes(length); }
Bytes filled(size_t length, uint8_t value) { return Bytes(length, value); }
Bytes word(uint64_t native_value) { return bytes_at(&native_value, sizeof native_value); }

Bytes bytes_at(const void* address, size_t length) {
  detail::trace::note_memory("load", address, length);
  const auto* begin = static_cast<const uint8_t*>(address);
  return Bytes(begin, begin + length);
}

uint64_t seeded_number(uint64_t index) {
  return mixed(mixed(detail::settings().seed) + (index + 1) * 0x9e3779b97f4a7c15);
}

}  // namespace conform
