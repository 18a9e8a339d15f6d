// A cable to QEMU's socket netdev: a stream in which each frame follows its 32-bit length.
#pragma once

#include <poll.h>
#include <sys/types.h>

#include <cstdint>
#include <vector>

#include "ethernet/cable.h"

namespace models::ethernet {

// Throws std::runtime_error if the socket fails, or the stream cannot be split into frames. Once
// the other end has hung up, the cable leads nowhere.
class SocketCable final : public Cable {
 public:
  static constexpr size_t kLongestFrame = 68 << 10;
  // A guest is far slower than a card, so much may wait for it. Beyond this, frames are lost.
  static constexpr size_t kMostUnsent = 64 << 20;

  // The socket stays the caller's. With -1, the cable leads nowhere.
  explicit SocketCable(int socket = -1) : socket_(socket) {}

  void send(View frame) override;
  std::optional<Frame> receive() override;

  // Writes what the socket will take, and returns what to wait for before the next call.
  pollfd flush();

 private:
  // Bytes of which the first `used` are done with.
  struct Buffer {
    View rest() const { return View(bytes).subspan(used); }
    void consume(size_t count);

    std::vector<uint8_t> bytes;
    size_t used = 0;
  };

  std::optional<Frame> take_frame();
  size_t transferred(ssize_t result);

  int socket_;
  Buffer unsent_;
  Buffer received_;
};

}  // namespace models::ethernet
