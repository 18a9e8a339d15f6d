#include "engine/requester.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "engine/opcode.h"
#include "engine/timers.h"

namespace models::engine {
namespace {

// How far the requester runs ahead of the acknowledgements, and how often it asks for one.
constexpr Psn kWindow = 256;
constexpr Psn kAckInterval = 16;

constexpr uint32_t kControlledQkey = 0x80000000;
constexpr uint32_t kAtomicSize = sizeof(uint64_t);

}  // namespace

void Requester::start(uint32_t psn) { oldest_unacked_ = next_psn_ = sent_end_ = psn; }

bool Requester::take_turn() {
  if (rnr_wait_ && qp_.adapter.clock.now() < *rnr_wait_) return false;
  rnr_wait_.reset();
  for (int i = 0; i < kBurst; ++i) {
    if (!qp_.can_send() || qp_.requester_paging.waiting()) return false;
    if (!step()) return check_ack_timer();
  }
  return true;
}

// A page fault stops the timers, so that it costs no retry.
std::optional<Time> Requester::alarm() const {
  if (qp_.requester_paging.waiting()) return std::nullopt;
  return rnr_wait_ ? rnr_wait_ : ack_deadline_;
}

bool Requester::flush_one() {
  if (work_.empty()) {
    std::optional<SendRequest> request = may_have_posted_ ? qp_.queues.next_send() : std::nullopt;
    may_have_posted_ = request.has_value();
    if (!request) return false;
    work_.push_back({.request = std::move(*request)});
  }
  retire(Status::Flushed);
  return true;
}

// Sending

bool Requester::step() {
  if (cursor_ == work_.size() && !fetch()) return false;
  Work& work = work_[cursor_];
  if (must_wait(work)) return false;
  if (work.request.fault != Status::Success || work.request.operation == Operation::Local) {
    finish_without_packets(work);
  } else {
    send_packet(work);
  }
  return true;
}

bool Requester::fetch() {
  if (qp_.state != State::Rts || !may_have_posted_) return false;
  std::optional<SendRequest> request = qp_.queues.next_send();
  may_have_posted_ = request.has_value();
  if (!request) return false;

  if (is_read_or_atomic(request->operation) && !request->inline_data.empty()) {
    request->fault = Status::LocalQpOperationError;
  }
  const uint64_t length = request->inline_data.size() + total_length(request->segments);
  if (request->fault == Status::Success) request->fault = check(*request, length);

  Work& work = work_.emplace_back(Work{std::move(*request), 0, sent_end_, sent_end_});
  if (work.request.fault == Status::Success && work.request.operation != Operation::Local) {
    work.length = is_atomic(work.request.operation) ? kAtomicSize : length;
    work.end_psn += packet_count(work.length, mtu());
  }
  return true;
}

Status Requester::check(const SendRequest& request, uint64_t length) const {
  if (!supports(qp_.service(), request.operation)) return Status::LocalQpOperationError;
  if (request.operation == Operation::Local) return Status::Success;
  if (is_read_or_atomic(request.operation) && qp_.attributes.initiator_depth == 0) {
    return Status::LocalQpOperationError;
  }
  const uint32_t least = is_atomic(request.operation) ? kAtomicSize : 0;
  const uint32_t most =
      is_connected(qp_.service()) ? qp_.attributes.max_message_size : qp_.port().active_mtu();
  return length >= least && length <= most ? Status::Success : Status::LocalLengthError;
}

// A datagram is never cut up: check() has held its length to the port's MTU.
uint32_t Requester::mtu() const {
  return is_connected(qp_.service()) ? qp_.attributes.mtu : UINT32_MAX;
}

bool Requester::must_wait(const Work& work) const {
  const SendRequest& request = work.request;
  if (qp_.state == State::Sqd && !work.started) return true;
  if (request.fault != Status::Success || request.operation == Operation::Local) return cursor_ > 0;
  if (next_psn_ - oldest_unacked_ >= kWindow) return true;
  if (!request.fence && !is_read_or_atomic(request.operation)) return false;

  const auto outstanding = std::count_if(work_.begin(), work_.begin() + cursor_, [](auto& earlier) {
    return is_read_or_atomic(earlier.request.operation);
  });
  return outstanding > 0 && (request.fence || outstanding >= qp_.attributes.initiator_depth);
}

void Requester::finish_without_packets(Work& work) {
  SendRequest& request = work.request;
  if (request.fault == Status::Success && request.local) request.fault = request.local();
  if (request.fault == Status::Success) {
    retire(Status::Success);
  } else {
    fail(request.fault);
  }
}

void Requester::send_packet(Work& work) {
  const SendRequest& request = work.request;
  const uint64_t offset = (next_psn_ - work.first_psn) * mtu();
  // One packet asks for all that is left of a Read, and the responses use up the PSNs.
  const bool asks_for_data = is_read_or_atomic(request.operation);
  const bool last = asks_for_data || next_psn_ + 1 == work.end_psn;

  Packet packet;
  if (!asks_for_data) {
    packet.payload.resize(std::min<uint64_t>(mtu(), work.length - offset));
    if (!gather(work, offset, packet.payload)) {
      if (!awaits_pages(PageFault::Kind::Gather, work, offset, packet.payload.size())) {
        work.request.fault = Status::LocalProtectionError;
      }
      return;
    }
  }
  packet.opcode = request_opcode(request.operation, asks_for_data || offset == 0, last);
  packet.psn = next_psn_ & kPsnMask;
  packet.solicited =
      last && request.solicited &&
      (is_send(request.operation) || request.operation == Operation::WriteWithImmediate);
  packet.ack_request = is_reliable(qp_.service()) && (last || next_psn_ % kAckInterval == 0);
  packet.xrc_srq = request.xrc_srq;
  packet.remote_address = request.remote_address + offset;
  packet.rkey = request.rkey;
  packet.dma_length = work.length - offset;
  packet.swap_or_add = request.swap_or_add;
  packet.compare = request.compare;
  packet.immediate = request.immediate;
  if (is_connected(qp_.service())) {
    qp_.transmit(std::move(packet));
  } else {
    send_datagram(request.destination, std::move(packet));
  }

  work.started = true;
  next_psn_ = last ? work.end_psn : next_psn_ + 1;
  sent_end_ = std::max(sent_end_, next_psn_);
  if (last) ++cursor_;
  if (is_reliable(qp_.service())) {
    restart_ack_timer();
  } else {
    advance(next_psn_);
  }
}

bool Requester::gather(const Work& work, uint64_t offset, std::span<uint8_t> into) const {
  const std::vector<uint8_t>& inlined = work.request.inline_data;
  const uint64_t inline_offset = std::min<uint64_t>(offset, inlined.size());
  const size_t inline_size = std::min<uint64_t>(into.size(), inlined.size() - inline_offset);
  std::copy_n(inlined.begin() + inline_offset, inline_size, into.begin());
  return segments_of(work).gather(offset - inline_offset, into.subspan(inline_size));
}

SegmentList Requester::segments_of(const Work& work) const {
  return {qp_.adapter.memory, qp_.qpn(), qp_.attributes.pd, work.request.segments};
}

// For a packet's bytes that could not be moved. Returns false if that is an error.
bool Requester::awaits_pages(PageFault::Kind kind, const Work& work, uint64_t offset,
                             uint32_t size) {
  const uint64_t inlined = work.request.inline_data.size();
  const uint64_t start = std::max(offset, inlined);
  const Right right = kind == PageFault::Kind::Gather ? Right::LocalRead : Right::LocalWrite;
  return segments_of(work).lacks_pages(right, start - inlined, offset + size - start) &&
         qp_.awaits_pages(
             {.kind = kind, .packet_size = size, .request = work.request.id, .bytes_done = offset});
}

void Requester::send_datagram(const DatagramDestination& destination, Packet packet) {
  packet.destination_qpn = destination.qpn;
  packet.qkey = (destination.qkey & kControlledQkey) != 0 ? qp_.attributes.qkey : destination.qkey;
  packet.source_qpn = qp_.attributes.source_qpn.value_or(qp_.qpn());
  if (qp_.service() == Service::Smi) packet.source_qpn = kSmiQpn;
  if (qp_.service() == Service::Gsi) packet.source_qpn = kGsiQpn;
  qp_.transmit(destination.path, std::move(packet));
}

// Responses

void Requester::receive(const Packet& response) {
  const Psn psn = oldest_unacked_ + ((response.psn - oldest_unacked_) & kPsnMask);
  if (!qp_.can_send() || psn >= sent_end_) return;  // A duplicate, or for nothing that was sent.
  qp_.wake();

  if (!acknowledge_before(psn)) {
    // Every later response shows the same gap, and only the first may cost a retry.
    if (!std::exchange(gap_reported_, true)) retry();
  } else if (response.opcode == Opcode::Acknowledge ||
             (response.syndrome & syndrome::kKindMask) != syndrome::kAck) {
    // As in hfi1, a NAK counts in any response.
    receive_acknowledge(response.syndrome, psn);
  } else {
    receive_data(response);
  }
}

// Any response acknowledges the Sends and Writes before it. Returns false at a Read or an atomic,
// whose own response must then have been lost.
bool Requester::acknowledge_before(Psn psn) {
  while (oldest_unacked_ < psn) {
    if (is_read_or_atomic(work_.front().request.operation)) return false;
    advance(std::min(psn, work_.front().end_psn));
  }
  return true;
}

void Requester::receive_acknowledge(uint8_t code, Psn psn) {
  const uint8_t kind = code & syndrome::kKindMask;
  if (kind == syndrome::kAck) {
    if (!acknowledge_before(psn + 1) && !std::exchange(gap_reported_, true)) retry();
  } else if (kind == syndrome::kRnrNak) {
    wait_for_receiver(code & syndrome::kValueMask);
  } else if (code == syndrome::kSequenceError) {
    retry();
  } else if (code == syndrome::kInvalidRequest) {
    fail(Status::RemoteInvalidRequest);
  } else if (code == syndrome::kRemoteAccessError) {
    fail(Status::RemoteAccessError);
  } else if (code == syndrome::kRemoteOperationalError) {
    fail(Status::RemoteOperationError);
  }
}

// Takes the Read or atomic response with the oldest unacknowledged PSN.
void Requester::receive_data(const Packet& response) {
  // As in Linux's rxe_comp.c, only an ACK may come with data.
  if ((response.syndrome & syndrome::kKindMask) != syndrome::kAck) return fail(Status::BadResponse);
  const Work& work = work_.front();
  const uint64_t offset = (oldest_unacked_ - work.first_psn) * mtu();
  const bool last = oldest_unacked_ + 1 == work.end_psn;

  uint8_t original[kAtomicSize];
  std::span<const uint8_t> data = response.payload;
  if (response.opcode == Opcode::AtomicAcknowledge) {
    if (!is_atomic(work.request.operation)) return fail(Status::BadResponse);
    std::memcpy(original, &response.original, kAtomicSize);
    data = original;
  } else {
    const bool says_last =
        response.opcode == Opcode::ReadResponseLast || response.opcode == Opcode::ReadResponseOnly;
    if (work.request.operation != Operation::Read || says_last != last) {
      return fail(Status::BadResponse);
    }
    if (data.size() != std::min<uint64_t>(mtu(), work.length - offset)) {
      return fail(Status::LocalLengthError);
    }
  }

  if (offset == 0 && last && work.length <= work.request.scatter_to_completion) {
    return advance(work.end_psn, data);
  }
  if (segments_of(work).scatter(offset, data)) return advance(oldest_unacked_ + 1);
  if (!awaits_pages(PageFault::Kind::Scatter, work, offset, data.size())) {
    return fail(Status::LocalProtectionError);
  }
  // The response is dropped, with those behind it, and asked for again after the fault.
  gap_reported_ = true;
  rewind();
}

void Requester::wait_for_receiver(uint8_t timer) {
  if (rnr_wait_) return;
  if (qp_.attributes.rnr_retry != kRetryForEver && rnr_retries_++ >= qp_.attributes.rnr_retry) {
    return fail(Status::RnrRetryExceeded);
  }
  retries_ = 0;
  rewind();
  rnr_wait_ = qp_.adapter.clock.now() + rnr_delay(timer);
}

// Completing

// `psn` lies in the oldest request, or is its end.
void Requester::advance(Psn psn, std::span<const uint8_t> data) {
  oldest_unacked_ = psn;
  next_psn_ = std::max(next_psn_, psn);
  retries_ = rnr_retries_ = 0;
  gap_reported_ = false;
  rnr_wait_.reset();
  restart_ack_timer();
  if (psn == work_.front().end_psn) retire(Status::Success, data);
}

void Requester::retire(Status status, std::span<const uint8_t> data) {
  const Work& work = work_.front();
  if (work.request.signaled || status != Status::Success) {
    qp_.queues.complete_send({work.request.id, status, work.length, data});
  }
  work_.pop_front();
  if (cursor_ > 0) --cursor_;
}

void Requester::fail(Status status) {
  qp_.enter(is_reliable(qp_.service()) ? State::Error : State::Sqe);
  oldest_unacked_ = next_psn_ = sent_end_;
  retire(status);
}

// Retrying

bool Requester::check_ack_timer() {
  if (!ack_deadline_ || qp_.adapter.clock.now() < *ack_deadline_) return false;
  // The host may have stalled the whole engine. Before the response counts as lost, every other QP
  // gets one more turn in which to send it.
  if (std::exchange(overdue_, true)) retry();
  return true;
}

void Requester::restart_ack_timer() {
  const uint8_t code = qp_.attributes.primary.ack_timeout;
  overdue_ = false;
  ack_deadline_.reset();
  if (code != 0 && oldest_unacked_ < sent_end_) {
    const uint8_t least = qp_.port().least_ack_timeout(qp_.attributes.primary.path);
    ack_deadline_ = qp_.adapter.clock.now() + ack_timeout(std::max(code, least));
  }
}

void Requester::retry() {
  if (retries_++ >= qp_.attributes.retry_count) {
    if (qp_.attributes.migration != Migration::Armed) return fail(Status::RetryExceeded);
    qp_.migrate();
    retries_ = 0;
  }
  rewind();
}

void Requester::rewind() {
  next_psn_ = oldest_unacked_;
  cursor_ = 0;
  ack_deadline_.reset();
}

}  // namespace models::engine
