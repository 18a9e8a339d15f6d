#include "ethernet/socket_cable.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

#include "engine/big_endian.h"

namespace models::ethernet {
namespace {

constexpr size_t kPrefix = sizeof(uint32_t);
constexpr int kHungUp = -1;  // poll() ignores such a descriptor.

}  // namespace

void SocketCable::Buffer::consume(size_t count) {
  used += count;
  if (used < bytes.size() / 2) return;
  bytes.erase(bytes.begin(), bytes.begin() + used);
  used = 0;
}

void SocketCable::send(View frame) {
  if (socket_ == kHungUp || unsent_.rest().size() + frame.size() > kMostUnsent) return;
  std::vector<uint8_t>& bytes = unsent_.bytes;
  bytes.resize(bytes.size() + kPrefix);
  engine::store<uint32_t>(bytes, bytes.size() - kPrefix, frame.size());
  bytes.insert(bytes.end(), frame.begin(), frame.end());
}

pollfd SocketCable::flush() {
  if (const View rest = unsent_.rest(); socket_ != kHungUp && !rest.empty()) {
    unsent_.consume(
        transferred(::send(socket_, rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL)));
  }
  return {.fd = socket_,
          .events = static_cast<short>(POLLIN | (unsent_.rest().empty() ? 0 : POLLOUT))};
}

std::optional<Frame> SocketCable::receive() {
  if (auto frame = take_frame(); frame || socket_ == kHungUp) return frame;
  std::array<uint8_t, kLongestFrame> chunk;
  const size_t size = transferred(recv(socket_, chunk.data(), chunk.size(), MSG_DONTWAIT));
  received_.bytes.insert(received_.bytes.end(), chunk.begin(), chunk.begin() + size);
  return take_frame();
}

std::optional<Frame> SocketCable::take_frame() {
  const View rest = received_.rest();
  if (rest.size() < kPrefix) return std::nullopt;
  const size_t size = engine::load<uint32_t>(rest, 0);
  if (size > kLongestFrame) {
    throw std::runtime_error("a frame on the cable claims to have " + std::to_string(size) +
                             " bytes");
  }
  if (rest.size() - kPrefix < size) return std::nullopt;
  Frame frame(rest.begin() + kPrefix, rest.begin() + kPrefix + size);
  received_.consume(kPrefix + size);
  return frame;
}

size_t SocketCable::transferred(ssize_t result) {
  if (result > 0) return result;
  if (result == 0 || errno == ECONNRESET || errno == EPIPE) {
    socket_ = kHungUp;
  } else if (errno != EAGAIN && errno != EINTR) {
    throw std::system_error(errno, std::generic_category(), "using the cable");
  }
  return 0;
}

}  // namespace models::ethernet
