#include "engine/responder.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace models::engine {
namespace {

constexpr Psn kPsnSpace = Psn{kPsnMask} + 1;

}  // namespace

Responder::Refusal Responder::invalid_request() {
  return {syndrome::kInvalidRequest, Status::RemoteInvalidRequest};
}

Responder::Refusal Responder::access_error() {
  return {syndrome::kRemoteAccessError, Status::LocalAccessError};
}

Responder::Refusal Responder::not_ready() { return {syndrome::kRnrNak, Status::Success}; }

// A message that is too long is the requester's fault; any other is the responder's own.
Responder::Refusal Responder::receive_error(Status status) {
  const bool too_long = status == Status::LocalLengthError;
  return {too_long ? syndrome::kInvalidRequest : syndrome::kRemoteOperationalError, status};
}

// Starting one wrap in leaves room to count back to a duplicate.
void Responder::start(uint32_t psn) { expected_psn_ = kPsnSpace + psn; }

void Responder::receive(const Packet& request) {
  if (!is_reliable(qp_.service())) return receive_unreliable(request);
  if (fatal_) return;
  receive_reliable(request);
  if (take_turn()) qp_.wake();
}

bool Responder::take_turn() {
  if (qp_.responder_paging.waiting() && responses_.stalled()) return false;
  if (!responses_.send()) {
    enter_error(access_error());
  } else if (fatal_ && responses_.empty()) {
    enter_error(*fatal_);
  }
  return !responses_.empty();
}

// Sequencing

void Responder::receive_reliable(const Packet& request) {
  const Psn ahead = (request.psn - expected_psn_) & kPsnMask;
  if (ahead >= kPsnSpace / 2) return receive_duplicate(request, expected_psn_ + ahead - kPsnSpace);
  if (ahead > 0) {
    if (!std::exchange(awaiting_resend_, true)) {
      acknowledge(expected_psn_, syndrome::kSequenceError);
    }
    return;
  }

  const Psn psn = expected_psn_;
  const Outcome refusal = execute(request);
  awaiting_resend_ = refusal.has_value();
  if (!refusal) {
    if (request.ack_request && !is_read_or_atomic(decode_request(request.opcode)->operation)) {
      acknowledge(psn, syndrome::kAckWithoutCredits);
    }
  } else if (refusal->syndrome == syndrome::kRnrNak) {
    acknowledge(psn, syndrome::kRnrNak | qp_.attributes.min_rnr_timer);
  } else {
    acknowledge(psn, refusal->syndrome);
    fatal_ = refusal;
  }
}

// UC drops a message that is damaged or refused, and keeps the receive request for the next one.
void Responder::receive_unreliable(const Packet& request) {
  const std::optional<RequestPart> part = decode_request(request.opcode);
  if (request.psn != expected_psn() || (part && part->first)) message_.reset();
  start(request.psn);
  const Outcome refusal = execute(request);
  if (!refusal) return;
  message_.reset();
  const bool receive_failed = refusal->syndrome == syndrome::kRemoteOperationalError ||
                              refusal->status == Status::WindowBindError;
  if (receive_failed) enter_error(*refusal);
}

// A duplicate changes no memory: a Read is read again, and an atomic gets its first answer.
void Responder::receive_duplicate(const Packet& request, Psn psn) {
  const std::optional<RequestPart> part = decode_request(request.opcode);
  if (!part) return;
  if (!is_read_or_atomic(part->operation)) {
    // As in hfi1, the ACK names the latest request, unless it would then pass a Read or an atomic.
    const bool passes = !history_.empty() && history_.back().end_psn > psn;
    if (request.ack_request) {
      acknowledge(passes ? psn : expected_psn_ - 1, syndrome::kAckWithoutCredits);
    }
    return;
  }

  const auto record = std::ranges::find_if(
      history_, [&](const Record& each) { return each.first_psn <= psn && psn < each.end_psn; });
  const std::optional<uint32_t> pd = protection_domain(request);
  if (record == history_.end() || !pd) return;
  if (record->original.has_value() != is_atomic(part->operation)) return;

  Response response{.psn = psn, .msn = msn_, .replay = true};
  if (record->original) {
    response.kind = Response::Kind::Atomic;
    response.original = *record->original;
  } else {
    if (psn + packet_count(request.dma_length, qp_.attributes.mtu) > record->end_psn) return;
    response.kind = Response::Kind::Read;
    response.source = remote_access(request, *pd, Right::RemoteRead);
    response.remaining = request.dma_length;
  }
  responses_.drop_from(psn);
  responses_.push(response);
}

void Responder::acknowledge(Psn psn, uint8_t code) {
  responses_.push({.psn = psn, .msn = msn_, .syndrome = code});
}

// The error is reported once: by the receive request in use, or else by an event.
void Responder::enter_error(const Refusal& refusal) {
  qp_.enter(State::Error);
  if (receiver_.holds_request()) {
    receiver_.complete({.status = refusal.status});
  } else {
    const bool access = refusal.syndrome == syndrome::kRemoteAccessError;
    qp_.queues.raise(access ? Event::AccessError : Event::InvalidRequest);
  }
}

// Carrying out

// Moves `expected_psn_` on unless the packet is refused.
Responder::Outcome Responder::execute(const Packet& request) {
  const std::optional<RequestPart> part = decode_request(request.opcode);
  const std::optional<uint32_t> pd = protection_domain(request);
  if (!part || !pd || !is_well_formed(request, *part)) return invalid_request();

  Outcome refusal;
  if (qp_.responder_paging.waiting()) {
    refusal = not_ready();
  } else if (is_send(part->operation)) {
    refusal = execute_send(request, *part, *pd);
  } else if (is_write(part->operation)) {
    refusal = execute_write(request, *part, *pd);
  } else if (responses_.resources_in_use() >= qp_.attributes.responder_resources) {
    refusal = invalid_request();
  } else if (part->operation == Operation::Read) {
    refusal = execute_read(request, *pd);
  } else {
    refusal = execute_atomic(request, *pd);
  }
  if (refusal) {
    if (part->first) message_.reset();  // After an RNR NAK it begins again.
    return refusal;
  }

  const bool read = part->operation == Operation::Read;
  expected_psn_ += read ? packet_count(request.dma_length, qp_.attributes.mtu) : 1;
  if (part->last) {
    message_.reset();
    msn_ = next_msn();
  }
  return std::nullopt;
}

bool Responder::is_well_formed(const Packet& request, const RequestPart& part) const {
  if (!supports(qp_.service(), part.operation) || part.first == message_.has_value()) return false;
  if (message_ && message_->is_write != is_write(part.operation)) return false;
  if (message_ && qp_.service() == Service::Xrc && message_->xrc_srq != request.xrc_srq) {
    return false;
  }
  const size_t size = request.payload.size();
  if (is_read_or_atomic(part.operation)) return size == 0;
  if (!part.last) return size == qp_.attributes.mtu;
  return size <= qp_.attributes.mtu && (part.first || size > 0);
}

// Empty if an XRC request names no SRQ of the QP's domain.
std::optional<uint32_t> Responder::protection_domain(const Packet& request) const {
  if (qp_.service() != Service::Xrc) return qp_.attributes.pd;
  const SharedReceiveQueue* srq = qp_.adapter.find_srq(request.xrc_srq);
  if (srq == nullptr || srq->xrc_domain != qp_.attributes.xrc_domain) return std::nullopt;
  return srq->pd;
}

Responder::Outcome Responder::execute_send(const Packet& request, const RequestPart& part,
                                           uint32_t pd) {
  if (part.first) {
    if (!receiver_.acquire(request)) return not_ready();
    message_ = Message{.xrc_srq = request.xrc_srq};
  } else if (!receiver_.holds_request()) {
    return invalid_request();  // The SRQ was destroyed in the middle of the message.
  }

  const std::span<const uint8_t> payload = request.payload;
  const bool to_completion =
      part.first && part.last && payload.size() <= qp_.definition.scatter_receives_to_completion;
  std::optional<Status> status = to_completion ? receiver_.check_room(payload.size())
                                               : receiver_.place(message_->received, payload);
  if (!status) return not_ready();
  message_->received += payload.size();
  if (message_->received > qp_.attributes.max_message_size) status = Status::LocalLengthError;
  if (status != Status::Success) return receive_error(*status);

  if (part.operation == Operation::SendWithInvalidate &&
      !qp_.adapter.memory.invalidate(qp_.qpn(), pd, request.rkey)) {
    return Refusal{syndrome::kRemoteAccessError, Status::WindowBindError};
  }
  if (part.last)
    complete_receive(request, part.operation, to_completion ? payload : payload.first(0));
  return std::nullopt;
}

Responder::Outcome Responder::execute_write(const Packet& request, const RequestPart& part,
                                            uint32_t pd) {
  if (!qp_.attributes.remote_write) return invalid_request();
  const bool immediate = part.operation == Operation::WriteWithImmediate;
  if (immediate && !receiver_.acquire(request)) return not_ready();

  Memory& memory = qp_.adapter.memory;
  if (part.first) {
    message_ = Message{.is_write = true,
                       .xrc_srq = request.xrc_srq,
                       .target = remote_access(request, pd, Right::RemoteWrite),
                       .length = request.dma_length};
    if (message_->length > qp_.attributes.max_message_size) return invalid_request();
    if (message_->length != 0 && !memory.allows(message_->target, message_->length)) {
      return access_error();
    }
  }

  const uint64_t received = message_->received + request.payload.size();
  const bool fits = part.last ? received == message_->length : received < message_->length;
  if (!fits) return invalid_request();
  if (!request.payload.empty() && !memory.write(message_->target, request.payload)) {
    return refuse_access(message_->target, message_->length - message_->received);
  }
  message_->received = received;
  message_->target.address += request.payload.size();
  if (immediate) complete_receive(request, part.operation, {});
  return std::nullopt;
}

Responder::Outcome Responder::execute_read(const Packet& request, uint32_t pd) {
  const uint32_t length = request.dma_length;
  if (!qp_.attributes.remote_read || length > qp_.attributes.max_message_size) {
    return invalid_request();
  }
  const Access source = remote_access(request, pd, Right::RemoteRead);
  if (length != 0 && !qp_.adapter.memory.allows(source, length)) return access_error();
  if (length != 0 && qp_.adapter.memory.lacks_pages(source, length)) {
    return refuse_access(source, length);
  }

  remember({expected_psn_, expected_psn_ + packet_count(length, qp_.attributes.mtu), std::nullopt});
  responses_.push({.kind = Response::Kind::Read,
                   .psn = expected_psn_,
                   .msn = next_msn(),
                   .source = source,
                   .remaining = length});
  return std::nullopt;
}

Responder::Outcome Responder::execute_atomic(const Packet& request, uint32_t pd) {
  std::array<uint8_t, sizeof(uint64_t)> bytes{};
  if (!qp_.attributes.remote_atomic || request.remote_address % bytes.size() != 0) {
    return invalid_request();
  }
  const Access target = remote_access(request, pd, Right::RemoteAtomic);
  if (!qp_.adapter.memory.read(target, bytes)) return refuse_access(target, bytes.size());

  const auto original = std::bit_cast<uint64_t>(bytes);
  const bool add = request.opcode == Opcode::FetchAdd;
  if (add || original == request.compare) {
    bytes = std::bit_cast<decltype(bytes)>(request.swap_or_add + (add ? original : 0));
    if (!qp_.adapter.memory.write(target, bytes)) return access_error();
  }

  remember({expected_psn_, expected_psn_ + 1, original});
  responses_.push({.kind = Response::Kind::Atomic,
                   .psn = expected_psn_,
                   .msn = next_msn(),
                   .original = original});
  return std::nullopt;
}

// While the driver brings pages in, the requester is told to try again.
Responder::Outcome Responder::refuse_access(const Access& access, uint32_t length) {
  return qp_.awaits_remote_pages(access, length) ? not_ready() : access_error();
}

Access Responder::remote_access(const Packet& request, uint32_t pd, Right right) const {
  return {qp_.qpn(), pd, right, request.rkey, request.remote_address};
}

void Responder::complete_receive(const Packet& request, Operation operation,
                                 std::span<const uint8_t> data) {
  ReceiveCompletion completion = completion_for(request, operation, message_->received);
  completion.source_qpn = qp_.attributes.remote_qpn;
  completion.pkey = qp_.pkey();
  completion.data = data;
  receiver_.complete(completion);
}

void Responder::remember(const Record& record) {
  history_.push_back(record);
  while (history_.size() > qp_.attributes.responder_resources) history_.pop_front();
}

}  // namespace models::engine
