#include <netinet/tcp.h>
#include <sys/socket.h>

#include <map>

#include "conform/packet/iwarp.h"
#include "conform/packet/tcp_frames.h"
#include "conform/verdict.h"
#include "packet/traced_packets.h"

namespace conform::packet::rddp {
namespace {

// A device that never finishes a message must not keep the script reading for ever.
constexpr size_t most_segments = 20000;

TcpFrames::End end_of(int fd, int (*ask)(int, sockaddr*, socklen_t*)) {
  sockaddr_in6 address{};
  socklen_t length = sizeof address;
  // This fails if the device has reset the connection already, which leaves zeros in the capture.
  ask(fd, reinterpret_cast<sockaddr*>(&address), &length);
  const auto* ipv4 = reinterpret_cast<const sockaddr_in*>(&address);
  return {address.sin6_family == AF_INET6 ? bytes_at(&address.sin6_addr, sizeof(in6_addr))
                                          : bytes_at(&ipv4->sin_addr, sizeof(in_addr)),
          ntohs(address.sin6_port)};
}

bool ends_a_message(const Packet& packet) { return !packet.has(last) || packet[last] == 1; }

}  // namespace

struct Stream::State {
  int fd;
  TcpFrames frames;
  std::optional<Packet> own_frame{};
  std::optional<Packet> device_frame{};
  Framer outward{};
  Framer inward{};
  std::map<uint64_t, uint64_t> messages_sent{};  // by queue
  std::map<uint64_t, uint64_t> messages_seen{};
  Bytes unread{};
  std::optional<Packet> end{};
  bool was_reset = false;

  void agree_on_framing() {
    if (!own_frame || !device_frame) return;
    const bool crc = (*own_frame)[wants_crc] == 1 || (*device_frame)[wants_crc] == 1;
    outward = Framer(crc, (*device_frame)[wants_markers] == 1);
    inward = Framer(crc, (*own_frame)[wants_markers] == 1);
  }

  std::optional<Packet> take_packet() {
    std::span<const uint8_t> in(unread);
    std::optional<Packet> packet = device_frame ? inward.take(in) : take_frame(in);
    if (!packet) return packet;
    unread.erase(unread.begin(), unread.end() - std::ssize(in));
    if (!device_frame) {
      device_frame = packet;
      agree_on_framing();
    }
    if (packet->has(queue) && ends_a_message(*packet)) ++messages_seen[(*packet)[queue]];
    return packet;
  }

  // False if nothing has happened on the socket.
  bool receive() {
    static std::array<uint8_t, TcpFrames::most_data> buffer;
    const ssize_t size = recv(fd, buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size < 0 && (errno == EAGAIN || errno == EINTR)) return false;
    if (size > 0) {
      unread.insert(unread.end(), buffer.begin(), buffer.begin() + size);
      capture(frames.next(TcpFrames::device, TcpFrames::data, std::span(buffer).first(size)));
      return true;
    }
    require(size < 0 && errno != ECONNRESET && errno != EPIPE ? -1 : 0, "the script's recv");
    was_reset |= size < 0;
    end = Packet(EndOfStream, {by_reset(was_reset ? 1 : 0)});
    capture(frames.next(TcpFrames::device, was_reset ? TcpFrames::reset : TcpFrames::fin));
    return true;
  }

  Packet next_packet(Duration limit) {
    detail::trace::Wait wait(device_frame ? "an FPDU" : "an MPA frame", limit);
    if (auto* details = wait.details()) details->number("fd", fd);
    return came(wait, await_packet(limit));
  }

  Packet await_packet(Duration limit) {
    while (true) {
      if (std::optional<Packet> packet = take_packet()) return *packet;
      if (!end && (receive() || (readable(fd, limit) && receive()))) continue;
      if (!unread.empty()) return Packet("an unfinished packet");
      return end.value_or(Packet());
    }
  }
};

Stream::Stream(int connected_socket)
    : state_(std::make_shared<State>(
          State{connected_socket, TcpFrames(end_of(connected_socket, getsockname),
                                            end_of(connected_socket, getpeername))})) {
  // Destroying an id waits for its rdma_connect to end, so an unanswered Request is refused first.
  at_teardown(Stage::attachment, [state = state_] {
    if (!state->own_frame && !state->end) shutdown(state->fd, SHUT_WR);
  });
}

Packet Stream::numbered(const Packet& segment) const {
  if (!segment.has(queue) || segment.has(msn)) return segment;
  return segment.with(msn(state_->messages_sent[segment[queue]] + 1));
}

Bytes Stream::encode(const Packet& packet) const {
  if (packet.has(mpa_key)) {
    state_->own_frame = packet;
    state_->agree_on_framing();
    note_frame(packet);
    return encode_frame(packet);
  }
  note_segment(numbered(packet));
  Bytes bytes = state_->outward.encode(numbered(packet));
  if (packet.has(queue) && ends_a_message(packet)) ++state_->messages_sent[packet[queue]];
  return bytes;
}

void Stream::send_bytes(const Bytes& bytes) const {
  note_script("send", state_->fd, bytes.size());
  for (std::span<const uint8_t> rest(bytes); !rest.empty();) {
    const size_t size = std::min(rest.size(), TcpFrames::most_data);
    const ssize_t sent = ::send(state_->fd, rest.data(), size, MSG_NOSIGNAL | MSG_EOR);
    if (sent < 0 && (errno == EPIPE || errno == ECONNRESET)) {
      state_->was_reset = true;
      return;
    }
    require(sent < 0 ? -1 : 0, "the script's send");
    capture(state_->frames.next(TcpFrames::script, TcpFrames::data, rest.first(sent)));
    rest = rest.subspan(sent);
  }
}

void Stream::send_fin() const {
  note_script("shutdown", state_->fd);
  require(shutdown(state_->fd, SHUT_WR) < 0 && errno != ENOTCONN ? -1 : 0, "the script's shutdown");
  capture(state_->frames.next(TcpFrames::script, TcpFrames::fin));
}

void Stream::send_reset() const {
  note_script("reset", state_->fd);
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  require(setsockopt(state_->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once), "SO_LINGER");
  close_script_socket(state_->fd);
  state_->end = Packet(EndOfStream, {by_reset(1)});
  capture(state_->frames.next(TcpFrames::script, TcpFrames::reset));
}

std::vector<Packet> Stream::next_segments(Duration limit) const {
  std::vector<Packet> segments{state_->next_packet(limit)};
  while (!ends_a_message(segments.back())) {
    segments.push_back(segments.size() < most_segments ? state_->next_packet(patience)
                                                       : Packet("a message without an end"));
  }
  return segments;
}

Packet Stream::next(Duration limit) const { return reassembled(next_segments(limit)); }

Packet Stream::ending() const {
  const Packet packet = next();
  return packet.has(cause) ? next() : packet;
}

uint64_t Stream::due_msn(uint32_t its_queue) const { return state_->messages_seen[its_queue] + 1; }

}  // namespace conform::packet::rddp
