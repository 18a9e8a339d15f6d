// The receive request that a QP is filling, whether from its own queue or from an SRQ.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "engine/context.h"

namespace models::engine {

class Receiver {
 public:
  explicit Receiver(Context& qp) : qp_(qp) {}

  // Takes a request for the message of `packet`, unless one is left from a dropped message.
  // Returns false if none is posted.
  bool acquire(const Packet& packet);
  bool holds_request() const { return request_.has_value(); }

  // These need a request. place() returns nothing if the packet has to be dropped for a page fault.
  std::optional<Status> place(uint64_t offset, std::span<const uint8_t> bytes);
  Status check_room(uint64_t length) const;
  void complete(ReceiveCompletion completion);

  // Completes one request as flushed. Returns false if there is none. An SRQ keeps its requests.
  bool flush_one();

  void forget_srq(uint32_t number);

 private:
  void take_from_srq(uint32_t number, const Packet& packet);

  Context& qp_;
  std::optional<ReceiveRequest> request_;
  std::optional<uint32_t> srq_;  // Where `request_` came from.
};

// A successful completion, with what the last packet of a message says.
ReceiveCompletion completion_for(const Packet& packet, Operation operation, uint32_t byte_count);

}  // namespace models::engine
