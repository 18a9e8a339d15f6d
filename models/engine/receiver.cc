#include "engine/receiver.h"

#include "engine/scatter_gather.h"

namespace models::engine {

bool Receiver::acquire(const Packet& packet) {
  if (request_) return true;
  srq_ = qp_.service() == Service::Xrc ? packet.xrc_srq : qp_.definition.srq;
  if (srq_) {
    take_from_srq(*srq_, packet);
  } else if (qp_.definition.has_receive_queue) {
    request_ = qp_.queues.next_receive();
  }
  return holds_request();
}

void Receiver::take_from_srq(uint32_t number, const Packet& packet) {
  SharedReceiveQueue* srq = qp_.adapter.find_srq(number);
  if (srq == nullptr) return;
  request_ = qp_.queues.next_shared_receive(*srq, packet);
  if (request_ && srq->limit != 0 && srq->posted() < srq->limit) {
    srq->limit = 0;
    srq->limit_reached();
  }
}

Status Receiver::check_room(uint64_t length) const {
  if (request_->fault != Status::Success) return request_->fault;
  return length <= total_length(request_->segments) ? Status::Success : Status::LocalLengthError;
}

std::optional<Status> Receiver::place(uint64_t offset, std::span<const uint8_t> bytes) {
  if (Status room = check_room(offset + bytes.size()); room != Status::Success) return room;
  const SharedReceiveQueue* srq = srq_ ? qp_.adapter.find_srq(*srq_) : nullptr;
  const SegmentList list{qp_.adapter.memory, qp_.qpn(), srq ? srq->pd : qp_.attributes.pd,
                         request_->segments};
  if (list.scatter(offset, bytes)) return Status::Success;
  if (!list.lacks_pages(Right::LocalWrite, offset, bytes.size())) {
    return Status::LocalProtectionError;
  }

  // After a failed fault the request is kept, so that a second failure has one to complete.
  const Paging& paging = qp_.responder_paging;
  const bool gives_back =
      srq && srq->gives_back_on_fault && offset == 0 && !paging.waiting() && !paging.has_failed();
  if (!qp_.awaits_pages({.kind = PageFault::Kind::Receive,
                         .packet_size = static_cast<uint32_t>(bytes.size()),
                         .request = request_->id,
                         .srq = srq_,
                         .bytes_done = offset})) {
    return Status::LocalProtectionError;
  }
  if (gives_back) complete({.given_back = true});
  return std::nullopt;
}

void Receiver::complete(ReceiveCompletion completion) {
  completion.id = request_->id;
  completion.qpn = qp_.qpn();
  request_.reset();
  if (qp_.service() == Service::Xrc) {
    qp_.adapter.find_srq(*srq_)->complete_xrc_receive(completion);
  } else {
    qp_.queues.complete_receive(completion);
  }
}

bool Receiver::flush_one() {
  const bool has_own_queue =
      qp_.definition.has_receive_queue && !qp_.definition.srq && qp_.service() != Service::Xrc;
  if (!request_ && has_own_queue) request_ = qp_.queues.next_receive();
  if (!request_) return false;
  complete({.status = Status::Flushed});
  return true;
}

void Receiver::forget_srq(uint32_t number) {
  if (srq_ == number) request_.reset();
}

ReceiveCompletion completion_for(const Packet& packet, Operation operation, uint32_t byte_count) {
  const bool has_immediate =
      operation == Operation::SendWithImmediate || operation == Operation::WriteWithImmediate;
  return {
      .operation = operation,
      .byte_count = byte_count,
      .immediate = has_immediate ? packet.immediate : 0,
      .invalidated_rkey = operation == Operation::SendWithInvalidate ? packet.rkey : 0,
      .solicited = packet.solicited,
      .slid = packet.lrh.slid,
      .service_level = packet.lrh.service_level,
      .dlid_path_bits = packet.dlid_path_bits,
      .roce = packet.roce,
      .vlan_tag = packet.vlan_tag,
  };
}

}  // namespace models::engine
