// Frames for tests.
#pragma once

#include <string>
#include <string_view>

#include "ethernet/frame.h"

namespace models::ethernet::test {

// Spaces are for the reader.
inline Frame from_hex(std::string_view text) {
  std::string digits(text);
  std::erase(digits, ' ');
  Frame bytes;
  for (size_t i = 0; i < digits.size(); i += 2) {
    bytes.push_back(std::stoi(digits.substr(i, 2), nullptr, 16));
  }
  return bytes;
}

// From 66.9.149.187:2794 to 161.142.100.80:1766, with FIN and PSH, 10 bytes and no checksums.
inline Frame tcp_frame() {
  return from_hex(
      "020000000300 020000000001 0800 4500 0032 0007 4000 4006 0000 420995bb a18e6450"
      "0aea 06e6 00000100 00000000 5009 1000 0000 0000 00010203040506070809");
}

inline Frame udp_frame_over_ipv6() {
  return from_hex(
      "333300000001 020000000001 86dd 6ab12345 000b 11 40 20010db8000000000000000000000001"
      "ff020000000000000000000000000001 1234 5678 000b 0000 aabbcc");
}

}  // namespace models::ethernet::test
