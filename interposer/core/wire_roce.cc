// The tap on a RoCE script's packet socket.
#include <sys/socket.h>

#include <algorithm>

#include "conform/packet/roce_packets.h"
#include "core/wire.h"

namespace interposer {
namespace {

namespace roce = conform::packet::rocev2;

// The frames that take this one's place.
std::vector<Bytes> through(const Direction& direction, std::span<const uint8_t> frame) {
  const std::optional<Packet> packet = roce::decode_frame(frame);
  if (!packet) return {Bytes(frame.begin(), frame.end())};
  Burst burst{{without(
      *packet, {&roce::header_words, &roce::ip_length, &roce::ip_checksum, &roce::udp_length,
                &roce::udp_checksum, &roce::pad_count, &roce::pad, &roce::icrc})}};
  if (!direction.apply(burst)) return {Bytes(frame.begin(), frame.end())};
  std::vector<Bytes> frames;
  for (const Packet& changed : burst.packets) frames.push_back(roce::encode_frame(changed));
  return frames;
}

}  // namespace

ssize_t send_roce(std::span<const uint8_t> frame, const Transmit& transmit) {
  for (const Bytes& each : through(to_device(Protocol::roce), frame)) {
    if (transmit(each) < 0) return -1;
  }
  return std::ssize(frame);
}

// The script reads once for each frame, so a fault can change or drop a frame but add none.
ssize_t receive_roce(int fd, std::span<uint8_t> room) {
  const ssize_t size = recvfrom(fd, room.data(), room.size(), MSG_DONTWAIT, nullptr, nullptr);
  if (size < 0) return size;
  const std::vector<Bytes> frames = through(from_device(Protocol::roce), room.first(size));
  if (frames.empty()) return 0;
  const size_t kept = std::min(room.size(), frames.front().size());
  std::copy_n(frames.front().begin(), kept, room.begin());
  return static_cast<ssize_t>(kept);
}

}  // namespace interposer
