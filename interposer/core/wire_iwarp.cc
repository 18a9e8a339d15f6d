// The tap on an iWARP script's TCP socket. It knows no markers, since no lab device uses them.
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "conform/packet/rddp.h"
#include "core/wire.h"

namespace interposer {
namespace {

using namespace conform::packet::rddp;

constexpr int milliseconds_for_the_rest = 1000;

// One direction of a connection: an MPA frame, and then FPDUs.
class Half {
 public:
  bool is_between_packets() const { return unfinished_.empty(); }

  Burst take(std::span<const uint8_t> more) {
    unfinished_.insert(unfinished_.end(), more.begin(), more.end());
    std::span<const uint8_t> in(unfinished_);
    Burst burst;
    while (auto packet = has_begun_ ? take_fpdu(in) : take_frame(in)) {
      has_begun_ = true;
      burst.packets.push_back(without(*packet, {&private_length}));
    }
    unfinished_ = burst.rest = Bytes(in.begin(), in.end());
    return burst;
  }

 private:
  // A wrong CRC is only noted, since the two ends may have agreed to use none.
  static std::optional<Packet> take_fpdu(std::span<const uint8_t>& in) {
    std::span<const uint8_t> again = in;
    const std::optional<Packet> packet = Framer().take(in);
    if (!packet) return packet;
    return packet->with(wrong_crc((*Framer(true, false).take(again))[wrong_crc]));
  }

  bool has_begun_ = false;
  Bytes unfinished_;
};

Bytes bytes_of(const Burst& burst) {
  Bytes all;
  for (const Packet& packet : burst.packets) {
    if (packet.kind() == Close) continue;
    const bool pad_fits =
        packet.has(pad) && (encode_segment(packet).size() + 2 + packet.bytes(pad).size()) % 4 == 0;
    const Bytes one = packet.has(mpa_key)
                          ? encode_frame(packet)
                          : Framer().encode(pad_fits ? packet : without(packet, {&pad}));
    all.insert(all.end(), one.begin(), one.end());
  }
  all.insert(all.end(), burst.rest.begin(), burst.rest.end());
  return all;
}

struct Connection {
  Half outward, inward;
  Bytes ready;             // for the script
  std::optional<int> end;  // 0, or the errno of a reset
  bool end_is_shown = false;
};

// By inode, since a case may close one socket and get its number for the next.
Connection& connection_on(int fd) {
  static std::map<ino_t, Connection> connections;
  struct stat status {};
  fstat(fd, &status);
  return connections[status.st_ino];
}

// What has arrived, and then as much as it takes to finish the last packet.
Burst read_packets(int fd, Connection& connection, Bytes& bytes) {
  static Bytes buffer(1 << 16);
  Burst all;
  pollfd more{.fd = fd, .events = POLLIN};
  do {
    const ssize_t size = recvfrom(fd, buffer.data(), buffer.size(), MSG_DONTWAIT, nullptr, nullptr);
    if (size <= 0) {
      if (size < 0 && errno == EAGAIN) break;
      connection.end = size < 0 ? errno : 0;
      all.packets.emplace_back(Close);
      break;
    }
    bytes.insert(bytes.end(), buffer.begin(), buffer.begin() + size);
    const Burst some = connection.inward.take(std::span(buffer).first(size));
    all.packets.insert(all.packets.end(), some.packets.begin(), some.packets.end());
  } while (!connection.inward.is_between_packets() &&
           poll(&more, 1, milliseconds_for_the_rest) > 0);
  return all;
}

}  // namespace

ssize_t send_iwarp(int fd, std::span<const uint8_t> bytes, const Transmit& transmit) {
  Half& half = connection_on(fd).outward;
  const bool begins_a_packet = half.is_between_packets();
  Burst burst = half.take(bytes);
  if (!begins_a_packet) burst = {{}, Bytes(bytes.begin(), bytes.end())};
  // The socket blocks, so it takes all the bytes or fails.
  const bool changed = to_device(Protocol::iwarp).apply(burst);
  return (changed ? transmit(bytes_of(burst)) : transmit(bytes)) < 0 ? -1 : std::ssize(bytes);
}

ssize_t receive_iwarp(int fd, std::span<uint8_t> room) {
  Connection& connection = connection_on(fd);
  Bytes& ready = connection.ready;
  if (ready.empty() && !connection.end) {
    Burst burst = read_packets(fd, connection, ready);
    if (from_device(Protocol::iwarp).apply(burst)) ready = bytes_of(burst);
    connection.end_is_shown = !burst.packets.empty() && burst.packets.back().kind() == Close;
  }
  if (ready.empty()) {
    errno = connection.end_is_shown ? connection.end.value_or(0) : EAGAIN;
    return errno == 0 ? 0 : -1;
  }
  const auto size = static_cast<ssize_t>(std::min(room.size(), ready.size()));
  std::copy_n(ready.begin(), size, room.begin());
  ready.erase(ready.begin(), ready.begin() + size);
  return size;
}

}  // namespace interposer
