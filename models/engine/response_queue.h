// What a reliable responder owes its requester, in PSN order. An acknowledgement must not overtake
// the data of an earlier Read, and a long Read is answered over many turns.
#pragma once

#include <cstdint>
#include <deque>

#include "engine/context.h"

namespace models::engine {

struct Response {
  enum class Kind : uint8_t { Acknowledge, Read, Atomic };

  Kind kind = Kind::Acknowledge;
  Psn psn = 0;
  uint32_t msn = 0;
  uint8_t syndrome = syndrome::kAckWithoutCredits;
  bool replay = false;    // For a duplicate request.
  uint64_t original = 0;  // Of an atomic.

  // Of a Read. These and `psn` move on with each packet.
  Access source;
  uint32_t remaining = 0;
  bool begun = false;
};

class ResponseQueue {
 public:
  explicit ResponseQueue(Context& qp) : qp_(qp) {}

  void push(const Response& response);
  // Forgets the responses that end at `psn` or later, which the requester will ask for again.
  void drop_from(Psn psn);

  // Sends a burst. If a Read's key has gone bad, sends the NAK, forgets the rest and returns false.
  [[nodiscard]] bool send();

  // Whether the last send() stopped at a page that was taken away during a Read.
  bool stalled() const { return stalled_; }
  bool empty() const { return responses_.empty(); }
  // The Reads and atomics that hold one of the responder's resources.
  size_t resources_in_use() const;

 private:
  bool send_next_packet();

  Context& qp_;
  std::deque<Response> responses_;
  bool stalled_ = false;
};

}  // namespace models::engine
