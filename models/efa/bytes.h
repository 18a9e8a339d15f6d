// The device's structures are little-endian and naturally aligned, so they are plain structs here.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <type_traits>

namespace models::efa {

static_assert(std::endian::native == std::endian::little);

template <typename Struct>
auto bytes_of(Struct& value) {
  static_assert(std::is_trivially_copyable_v<Struct>);
  using Byte = std::conditional_t<std::is_const_v<Struct>, const uint8_t, uint8_t>;
  return std::span<Byte, sizeof value>(reinterpret_cast<Byte*>(&value), sizeof value);
}

// The start of `from` as another type. Whatever `from` is too short for is zero.
template <typename To, typename From>
To overlay(const From& from) {
  To to{};
  std::copy_n(bytes_of(from).begin(), std::min(sizeof to, sizeof from), bytes_of(to).begin());
  return to;
}

// A 64-bit address that is aligned only to 4 bytes.
struct SplitAddress {
  uint32_t low = 0;
  uint32_t high = 0;

  uint64_t value() const { return uint64_t{high} << 32 | low; }
};

}  // namespace models::efa
