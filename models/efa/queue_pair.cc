#include "efa/queue_pair.h"

#include "efa/adapter.h"
#include "engine/scatter_gather.h"

namespace models::efa {
namespace {

using engine::Operation;
using engine::State;
using engine::Status;

// What a completion needs of its request travels through the engine as the request's id.
struct Ticket {
  uint16_t id;
  WorkType type;
  WorkStatus fault;
};

WorkStatus work_status(Status status) {
  switch (status) {
    case Status::Success:
      return WorkStatus::Ok;
    case Status::Flushed:
      return WorkStatus::Flushed;
    case Status::LocalLengthError:
      return WorkStatus::BadLength;
    case Status::LocalProtectionError:
      return WorkStatus::BadKey;
    default:
      return WorkStatus::InternalError;
  }
}

uint8_t flags_of(WorkType type) { return static_cast<int>(type) << CompletionEntry::kTypeShift; }

bool is_ring(uint32_t bytes, size_t entry_size, uint32_t most_entries) {
  return std::has_single_bit(bytes) && bytes >= entry_size && bytes / entry_size <= most_entries;
}

Operation operation_of(const SendDescriptor& descriptor) {
  const bool immediate = descriptor.has(SendDescriptor::kImmediate);
  if (descriptor.type() == WorkType::Read) return Operation::Read;
  if (descriptor.type() == WorkType::Write) {
    return immediate ? Operation::WriteWithImmediate : Operation::Write;
  }
  return immediate ? Operation::SendWithImmediate : Operation::Send;
}

}  // namespace

QueuePair::QueuePair(uint32_t number, Adapter& adapter, const CreateQp& command)
    : number_(number),
      adapter_(adapter),
      created_(command),
      pd_(adapter.pds.share(command.pd)),
      uar_(adapter.uars.share(command.uar)),
      send_cq_(adapter.cqs.share(command.send_cq)),
      receive_cq_(adapter.cqs.share(command.receive_cq)) {
  require(command.type == CreateQp::kUd || is_srd(), "an unknown type");
  require(command.flags == 0, "an unknown flag");
  require(is_ring(command.send_ring_bytes, sizeof(SendDescriptor), limits::kSendDepth) &&
              command.send_ring_bytes / sizeof(SendDescriptor) >= limits::kLeastSendDepth,
          "a bad size of send queue");
  require(command.receive_ring_bytes == 0 ||
              is_ring(command.receive_ring_bytes, sizeof(ReceiveDescriptor),
                      limits::kReceiveDescriptors),
          "a bad size of receive queue");
  send_queue_.resize(command.send_ring_bytes / sizeof(SendDescriptor));
  transport_ = adapter.engine.create_qp(
      {.number = engine_qpn(number), .service = engine::Service::Ud}, *this);
}

void QueuePair::modify(const ModifyQp& command) {
  const auto sets = [&](uint32_t bit) { return (command.mask & bit) != 0; };
  require((command.mask & ~ModifyQp::kKnown) == 0, "an unknown attribute");
  require(!sets(ModifyQp::kState) || command.state <= static_cast<uint32_t>(State::Error),
          "an unknown state");
  const State next = sets(ModifyQp::kState) ? static_cast<State>(command.state) : state();

  engine::Attributes changed = attributes();
  changed.pd = pd();
  changed.source_qpn = number_;
  if (state() == State::Reset && is_srd()) changed.rnr_retry = engine::kRetryForEver;
  if (sets(ModifyQp::kQkey)) changed.qkey = command.qkey;
  if (sets(ModifyQp::kSendPsn)) changed.send_psn = command.send_psn;
  if (sets(ModifyQp::kRnrRetry)) changed.rnr_retry = command.rnr_retry;
  require(transport_->modify(next, changed), "no such transition");

  if (next == State::Error) adapter_.srd.flush(*this);
  if (next == State::Reset) {
    adapter_.srd.forget(*this);
    sends_ = receives_ = {};
    unfinished_ = 0;
  }
}

QueriedQp QueuePair::query() const {
  return {static_cast<uint32_t>(state()), attributes().qkey, transport_->next_send_psn(),
          state() == State::Sqd && unfinished_ > 0, attributes().rnr_retry};
}

// Posting

void QueuePair::write_send_queue(uint64_t offset, std::span<const uint8_t> bytes) {
  if (offset + bytes.size() > created_.send_ring_bytes) return;
  std::ranges::copy(bytes, reinterpret_cast<uint8_t*>(send_queue_.data()) + offset);
}

void QueuePair::Progress::advance_to(uint16_t count, uint32_t depth) {
  const Progress next{count, taken};
  if (next.waiting() >= waiting() && next.waiting() <= depth) posted = count;
}

void QueuePair::ring_send_doorbell(const Handle* uar, uint16_t posted) {
  if (uar != uar_.get() || state() == State::Reset) return;
  sends_.advance_to(posted, send_queue_.size());
  transport_->ring_doorbell();
}

void QueuePair::ring_receive_doorbell(const Handle* uar, uint16_t posted) {
  if (uar != uar_.get() || state() == State::Reset) return;
  receives_.advance_to(posted, created_.receive_ring_bytes / sizeof(ReceiveDescriptor));
}

// The engine gets an SRD request only to fail it or to flush it.
std::optional<engine::SendRequest> QueuePair::next_send() {
  while (sends_.waiting() > 0 && unfinished_ < send_queue_.size()) {
    engine::SendRequest request = decode(send_queue_[sends_.taken++ % send_queue_.size()]);
    if (!is_srd() || request.fault != Status::Success || state() != State::Rts) return request;
    ++unfinished_;
    adapter_.srd.start(*this, std::move(request));
  }
  return std::nullopt;
}

engine::SendRequest QueuePair::decode(const SendDescriptor& descriptor) const {
  engine::SendRequest request{
      .operation = operation_of(descriptor),
      .signaled = (descriptor.control & SendDescriptor::kSignaled) != 0,
      .immediate = descriptor.immediate,
      .destination = {.qpn = engine_qpn(descriptor.destination_qpn), .qkey = descriptor.qkey}};
  if (const auto* address = adapter_.address_handles.destination(pd(), descriptor.address_handle)) {
    request.destination.path = {.global = true, .dgid = *address};
  }

  std::span<const SendBuffer> local = descriptor.buffers;
  if (descriptor.type() != WorkType::Send) {
    request.remote_address = local[0].address;
    request.rkey = local[0].key;
    local = local.subspan(1);
  }
  if (descriptor.has(SendDescriptor::kInline)) {
    const auto data = bytes_of(descriptor.buffers);
    request.inline_data.assign(data.begin(),
                               data.begin() + std::min<size_t>(descriptor.length, data.size()));
  } else {
    for (const SendBuffer& each : local.first(std::min<size_t>(descriptor.length, local.size()))) {
      request.segments.push_back({each.address, each.length, each.key & kKeyMask});
    }
  }

  const WorkStatus fault = check(descriptor, request);
  request.id = overlay<uint64_t>(Ticket{descriptor.id, descriptor.type(), fault});
  if (fault != WorkStatus::Ok) request.fault = Status::LocalQpOperationError;
  return request;
}

WorkStatus QueuePair::check(const SendDescriptor& descriptor,
                            const engine::SendRequest& request) const {
  const WorkType type = descriptor.type();
  const bool is_rdma = type != WorkType::Send;
  if (!descriptor.has(SendDescriptor::kValid) || descriptor.has(SendDescriptor::kExtension) ||
      (descriptor.control & SendDescriptor::kWhole) != SendDescriptor::kWhole) {
    return WorkStatus::InternalError;
  }
  if (is_rdma && (!is_srd() || type > WorkType::Write || descriptor.has(SendDescriptor::kInline))) {
    return WorkStatus::UnsupportedOperation;
  }
  if (!request.destination.path.global) return WorkStatus::BadAddressHandle;

  const uint64_t length = engine::total_length(request.segments);
  if (descriptor.length != request.inline_data.size() + request.segments.size() ||
      length > (is_rdma ? limits::kRdmaBytes : limits::kMtu) ||
      (is_rdma && length != descriptor.buffers[0].length)) {
    return WorkStatus::BadLength;
  }
  const auto right = type == WorkType::Read ? engine::Right::LocalWrite : engine::Right::LocalRead;
  for (const auto& [address, size, key] : request.segments) {
    if (size > 0 && !adapter_.regions.allows({number_, pd(), right, key, address}, size)) {
      return WorkStatus::BadKey;
    }
  }
  return WorkStatus::Ok;
}

std::optional<engine::ReceiveRequest> QueuePair::next_receive() {
  if (receives_.waiting() == 0) return std::nullopt;
  engine::ReceiveRequest request;
  for (bool last = false; !last;) {
    if (receives_.waiting() == 0 || request.segments.size() == limits::kReceiveSges) {
      request.fault = Status::LocalQpOperationError;
      break;
    }
    ReceiveDescriptor descriptor;
    const uint32_t offset = receives_.taken++ * sizeof descriptor % created_.receive_ring_bytes;
    adapter_.memory.read(created_.receive_ring + offset, bytes_of(descriptor));
    const bool first = request.segments.empty();
    if (first) request.id = descriptor.id;
    if (first != ((descriptor.key_and_flags & ReceiveDescriptor::kFirst) != 0)) {
      request.fault = Status::LocalQpOperationError;
    }
    last = (descriptor.key_and_flags & ReceiveDescriptor::kLast) != 0;
    request.segments.push_back(
        {descriptor.address, descriptor.length, descriptor.key_and_flags & kKeyMask});
  }
  return request;
}

std::optional<engine::ReceiveRequest> QueuePair::peek_receive() {
  const Progress before = receives_;
  std::optional<engine::ReceiveRequest> request = next_receive();
  receives_ = before;
  return request;
}

// Completing

void QueuePair::complete_send(const engine::SendCompletion& completion) {
  const bool undecoded = completion.status == Status::LocalQpOperationError;
  report_send(completion.id,
              undecoded ? overlay<Ticket>(completion.id).fault : work_status(completion.status),
              completion.byte_count);
}

void QueuePair::finish(const engine::SendRequest& request, WorkStatus status, uint32_t bytes) {
  --unfinished_;
  if (request.signaled || status != WorkStatus::Ok) report_send(request.id, status, bytes);
  if (sends_.waiting() > 0) transport_->ring_doorbell();
}

void QueuePair::report_send(uint64_t id, WorkStatus status, uint32_t bytes) {
  const auto ticket = overlay<Ticket>(id);
  const bool ok = status == WorkStatus::Ok;
  Statistics& counters = adapter_.statistics;
  if (ticket.type == WorkType::Send) {
    counters.messages.sent += 1;
    counters.messages.sent_bytes += ok ? bytes : 0;
  } else {
    Statistics::Rdma& rdma = ticket.type == WorkType::Read ? counters.reads : counters.writes;
    rdma.requests += 1;
    (ok ? rdma.bytes : rdma.errors) += ok ? bytes : 1;
  }
  const uint8_t type = ticket.type > WorkType::Write ? 0 : flags_of(ticket.type);
  send_cq_->add(
      {ticket.id, status, static_cast<uint8_t>(CompletionEntry::kOfSend | type), number_});
}

void QueuePair::complete_receive(const engine::ReceiveCompletion& completion) {
  CompletionEntry entry{static_cast<uint16_t>(completion.id), work_status(completion.status),
                        CompletionEntry::kOfReceive, number_};
  if (entry.status != WorkStatus::Ok) return receive_cq_->add(entry);

  // Nothing joins two cards, so every sender is this one.
  entry.address_handle = adapter_.address_handles.number_of(pd(), adapter_.address);
  entry.source_qpn = completion.source_qpn;
  entry.length = completion.byte_count;
  entry.immediate = completion.immediate;
  if (completion.operation != Operation::Send) entry.flags |= CompletionEntry::kImmediate;
  if (completion.operation == Operation::WriteWithImmediate) {
    entry.flags |= flags_of(WorkType::Write);
    entry.extra = overlay<engine::Gid>(completion.byte_count >> 16);
  } else {
    if (entry.address_handle == kUnknownSender && receive_cq_->wants_sources()) {
      entry.extra = adapter_.address;
    }
    adapter_.statistics.messages.received += 1;
    adapter_.statistics.messages.received_bytes += completion.byte_count;
  }
  receive_cq_->add(entry);
}

}  // namespace models::efa
