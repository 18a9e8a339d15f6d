// The receiving side of a connected QP: checks the order of request packets and carries them out.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "engine/context.h"
#include "engine/opcode.h"
#include "engine/receiver.h"
#include "engine/response_queue.h"

namespace models::engine {

class Responder {
 public:
  Responder(Context& qp, Receiver& receiver) : qp_(qp), receiver_(receiver), responses_(qp) {}

  void start(uint32_t psn);
  void receive(const Packet& request);

  // Sends a burst of responses. Returns true if more are waiting.
  bool take_turn();

  uint32_t expected_psn() const { return expected_psn_ & kPsnMask; }

 private:
  // Why a packet was not carried out: the NAK for a reliable requester, and the status for the
  // receive request, if one is in use.
  struct Refusal {
    uint8_t syndrome;
    Status status;
  };
  using Outcome = std::optional<Refusal>;

  // The Send or Write that has begun and not ended.
  struct Message {
    bool is_write = false;
    uint32_t xrc_srq = 0;
    uint64_t received = 0;
    Access target;        // Of a Write.
    uint32_t length = 0;  // Of a Write.
  };

  // A Read or atomic that was carried out, kept in case the requester repeats it.
  struct Record {
    Psn first_psn;
    Psn end_psn;
    std::optional<uint64_t> original;  // Of an atomic.
  };

  static Refusal invalid_request();
  static Refusal access_error();
  static Refusal not_ready();
  static Refusal receive_error(Status status);

  void receive_reliable(const Packet& request);
  void receive_unreliable(const Packet& request);
  void receive_duplicate(const Packet& request, Psn psn);
  void acknowledge(Psn psn, uint8_t code);
  void enter_error(const Refusal& refusal);

  Outcome execute(const Packet& request);
  bool is_well_formed(const Packet& request, const RequestPart& part) const;
  std::optional<uint32_t> protection_domain(const Packet& request) const;
  Outcome execute_send(const Packet& request, const RequestPart& part, uint32_t pd);
  Outcome execute_write(const Packet& request, const RequestPart& part, uint32_t pd);
  Outcome execute_read(const Packet& request, uint32_t pd);
  Outcome execute_atomic(const Packet& request, uint32_t pd);
  Outcome refuse_access(const Access& access, uint32_t length);
  Access remote_access(const Packet& request, uint32_t pd, Right right) const;
  void complete_receive(const Packet& request, Operation operation, std::span<const uint8_t> data);
  void remember(const Record& record);
  uint32_t next_msn() const { return (msn_ + 1) & kPsnMask; }

  Context& qp_;
  Receiver& receiver_;
  ResponseQueue responses_;

  Psn expected_psn_ = 0;
  uint32_t msn_ = 0;
  std::optional<Message> message_;
  std::deque<Record> history_;

  // A NAK has named `expected_psn_`, so later packets are dropped in silence.
  bool awaiting_resend_ = false;
  // The QP enters Error once the responses before this refusal's NAK have gone out.
  Outcome fatal_;
};

}  // namespace models::engine
