#include "conform/packet/pcap.h"

#include <initializer_list>
#include "byte_strings.h"

namespace conform::packet {
namespace {

// A reader learns the byte order from the magic number.
Bytes big_endian_words(std::initializer_list<uint32_t> words) {
  Bytes out;
  for (const uint32_t word : words) append_big_endian(out, word, 4);
  return out;
}

}  // namespace

Bytes pcap_header() {
  constexpr uint32_t magic = 0xa1b2c3d4, version = 0x00020004, longest_frame = 0x40000;
  constexpr uint32_t ethernet = 1;
  return big_endian_words({magic, version, 0, 0, longest_frame, ethernet});
}

Bytes pcap_record(std::span<const uint8_t> frame, std::chrono::microseconds since_epoch) {
  const auto seconds = static_cast<uint32_t>(since_epoch.count() / 1'000'000);
  const auto fraction = static_cast<uint32_t>(since_epoch.count() % 1'000'000);
  const auto length = static_cast<uint32_t>(frame.size());
  Bytes record = big_endian_words({seconds, fraction, length, length});
  append(record, frame);
  return record;
}

}  // namespace conform::packet
