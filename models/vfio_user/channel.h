// Whole messages, with their descriptors, over a stream socket.
#pragma once

#include <poll.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "vfio_user/descriptor.h"
#include "vfio_user/protocol.h"

namespace models::vfio_user {

struct Message {
  Header header{};
  std::vector<uint8_t> body;
  std::vector<Descriptor> descriptors;
};

// Throws std::runtime_error if the socket fails or the stream cannot be split into messages.
class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  // Waits until bytes arrive, the time is up or `other` is ready, and returns the messages that are
  // now complete.
  std::vector<Message> receive(std::optional<std::chrono::nanoseconds> timeout,
                               pollfd other = {.fd = -1});

  void reply(const Header& request, std::span<const uint8_t> body);
  void refuse(const Header& request, int error);

  // Whether the client has hung up.
  bool closed() const { return closed_; }

 private:
  bool wait(std::optional<std::chrono::nanoseconds> timeout, pollfd other);
  std::vector<Descriptor> read_some();
  void send(const Header& header, std::span<const uint8_t> body);

  Descriptor socket_;
  bool closed_ = false;

  // What has arrived of a message that is not complete.
  std::vector<uint8_t> bytes_;
  std::vector<Descriptor> descriptors_;
};

}  // namespace models::vfio_user
