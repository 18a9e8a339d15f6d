// On-demand paging: an access finds a page absent, and its side of the QP waits for the driver.
#pragma once

#include <cstdint>
#include <optional>

namespace models::engine {

// The two sides of a QP fault and resume apart from each other.
enum class Side : uint8_t { Requester, Responder };

struct PageFault {
  enum class Kind : uint8_t {
    Gather,   // The source of a Send or Write.
    Scatter,  // The sink of a Read or atomic.
    Receive,  // A receive request.
    Remote,   // The range that the peer's Write, Read or atomic names.
  };

  Side side() const {
    return kind == Kind::Gather || kind == Kind::Scatter ? Side::Requester : Side::Responder;
  }
  bool operator==(const PageFault&) const = default;

  Kind kind = Kind::Gather;
  uint32_t packet_size = 0;

  // For all kinds but Remote.
  uint64_t request = 0;         // Its id.
  std::optional<uint32_t> srq;  // Where a receive came from.
  uint64_t bytes_done = 0;

  // For Remote: what is left of the operation.
  uint32_t rkey = 0;
  uint64_t address = 0;
  uint32_t length = 0;
};

// One side has at most one fault with the driver.
class Paging {
 public:
  bool waiting() const { return fault_ && !failed_; }
  bool has_failed() const { return failed_; }
  bool has_failed(const PageFault& fault) const { return failed_ && fault_ == fault; }

  void begin(const PageFault& fault) {
    fault_ = fault;
    failed_ = false;
  }
  // A failure is kept until the access is tried again, which then fails as with a bad key.
  void end(bool resolved) {
    failed_ = !resolved;
    if (resolved) fault_.reset();
  }

 private:
  std::optional<PageFault> fault_;
  bool failed_ = false;
};

}  // namespace models::engine
