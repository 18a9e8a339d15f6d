#include "vfio_user/channel.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>
#include <system_error>

namespace models::vfio_user {
namespace {

constexpr size_t kMaxMessageSize = 64 * 1024;

[[noreturn]] void fail(const char* what) {
  throw std::system_error(errno, std::generic_category(), what);
}

bool hung_up(int error) { return error == ECONNRESET || error == EPIPE; }

std::vector<Descriptor> descriptors_of(msghdr& message) {
  std::vector<Descriptor> descriptors;
  for (cmsghdr* part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    for (size_t at = 0; CMSG_LEN(at) < part->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
      descriptors.emplace_back(fd);
    }
  }
  return descriptors;
}

}  // namespace

bool Channel::wait(std::optional<std::chrono::nanoseconds> timeout, pollfd other) {
  const int64_t nanoseconds = timeout ? std::max<int64_t>(timeout->count(), 0) : 0;
  const timespec limit{nanoseconds / std::nano::den, nanoseconds % std::nano::den};
  std::array inputs{pollfd{.fd = socket_.get(), .events = POLLIN}, other};
  const int ready = ppoll(inputs.data(), inputs.size(), timeout ? &limit : nullptr, nullptr);
  if (ready < 0 && errno != EINTR) fail("waiting for the vfio-user client");
  return ready > 0 && inputs[0].revents != 0;
}

std::vector<Descriptor> Channel::read_some() {
  std::array<uint8_t, 16 * 1024> buffer;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int))> control;
  iovec piece{buffer.data(), buffer.size()};
  msghdr message{.msg_iov = &piece,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket_.get(), &message, MSG_CMSG_CLOEXEC));
  if (size < 0 && !hung_up(errno)) fail("reading from the vfio-user client");
  if (size <= 0) {
    closed_ = true;
    return {};
  }
  bytes_.insert(bytes_.end(), buffer.begin(), buffer.begin() + size);
  return descriptors_of(message);
}

std::vector<Message> Channel::receive(std::optional<std::chrono::nanoseconds> timeout,
                                      pollfd other) {
  // With nothing else to wait for, the read itself can do the waiting, which saves a system call.
  if ((timeout || other.fd >= 0) && !wait(timeout, other)) return {};
  std::vector<Descriptor> arrived = read_some();

  std::vector<Message> messages;
  std::span<const uint8_t> rest = bytes_;
  while (rest.size() >= sizeof(Header)) {
    Header header{};
    std::memcpy(&header, rest.data(), sizeof header);
    if (header.size < sizeof header || header.size > kMaxMessageSize) {
      throw std::runtime_error("a vfio-user message claims to have " + std::to_string(header.size) +
                               " bytes");
    }
    if (header.size > rest.size()) break;
    messages.push_back({header,
                        {rest.begin() + sizeof header, rest.begin() + header.size},
                        std::exchange(descriptors_, {})});
    rest = rest.subspan(header.size);
  }

  // The kernel ends a read at the bytes that came with descriptors, so the descriptors belong to
  // the last message that the read touched.
  if (!arrived.empty()) {
    (rest.empty() ? messages.back().descriptors : descriptors_) = std::move(arrived);
  }
  bytes_.erase(bytes_.begin(), bytes_.end() - rest.size());
  return messages;
}

void Channel::reply(const Header& request, std::span<const uint8_t> body) {
  const uint32_t size = sizeof(Header) + body.size();
  send({request.id, request.request, size, Header::kReply, 0}, body);
}

void Channel::refuse(const Header& request, int error) {
  send({request.id, request.request, sizeof(Header), Header::kReply | Header::kError,
        static_cast<uint32_t>(error)},
       {});
}

void Channel::send(const Header& header, std::span<const uint8_t> body) {
  std::vector<uint8_t> bytes(sizeof header);
  std::memcpy(bytes.data(), &header, sizeof header);
  bytes.insert(bytes.end(), body.begin(), body.end());
  for (std::span<const uint8_t> rest = bytes; !rest.empty() && !closed_;) {
    const ssize_t sent =
        TEMP_FAILURE_RETRY(::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent >= 0) {
      rest = rest.subspan(sent);
    } else if (hung_up(errno)) {
      closed_ = true;
    } else {
      fail("writing to the vfio-user client");
    }
  }
}

}  // namespace models::vfio_user
