#include "connectx/queue_pair.h"

#include "connectx/umr.h"
#include "connectx/wqe.h"

namespace models::connectx {
namespace {

using engine::Event;
using engine::Service;
using engine::State;

constexpr uint8_t kUmrService = 0x0c;

Service service_of(uint8_t code) {
  switch (code) {
    case 0x00:
    case kUmrService:  // Sends no packets, so any connected service will do.
      return Service::Rc;
    case 0x01:
      return Service::Uc;
    case 0x02:
      return Service::Ud;
    case 0x03:
      return Service::Xrc;
    case 0x07:
      return Service::Smi;
    case 0x08:
      return Service::Gsi;
    default:
      throw Refusal{CommandStatus::BadParameter, "no such service"};
  }
}

EventType type_of(Event event) {
  switch (event) {
    case Event::CommunicationEstablished:
      return EventType::CommunicationEstablished;
    case Event::SendQueueDrained:
      return EventType::SendQueueDrained;
    case Event::PathMigrated:
      return EventType::PathMigrated;
    case Event::PathMigrationError:
      return EventType::PathMigrationFailed;
    case Event::LastWqeReached:
      return EventType::LastWqeReached;
    case Event::InvalidRequest:
      return EventType::InvalidRequest;
    case Event::AccessError:
      return EventType::AccessError;
    case Event::Fatal:
      return EventType::QpFatal;
  }
  throw std::logic_error("a QP raises an unknown event");
}

// How many bytes of a message may go into a CQE. The code's low digit counts halves of a short CQE.
uint32_t scatter_limit(uint8_t code, const CompletionQueue& cq) {
  return std::min<uint32_t>((code & 0xf) * Cqe::kShortSize / 2, cq.entry_size() / 2);
}

}  // namespace

QueuePair::QueuePair(uint32_t number, const Command& create, const Surroundings& surroundings)
    : surroundings_(surroundings),
      number_(number),
      created_(get_bytes<qp::kContextSize>(create.in, qp::kContextInCommand)),
      rings_(number, create, surroundings.memory) {
  const uint32_t receives = created_with(qp::kReceiveQueueKind);
  require(receives == qp::kOwnQueue || receives == qp::kSharedQueue || receives == qp::kNoQueue,
          "no such kind of receive queue");
  if (!is_set(created_, qp::kNoSendQueue)) {
    send_cq_ = surroundings.cqs.share(created_with(qp::kSendCq));
  }
  if (receives != qp::kNoQueue) receive_cq_ = surroundings.cqs.share(created_with(qp::kReceiveCq));

  engine::QpDefinition definition{.number = number,
                                  .service = service_of(created_with(qp::kService)),
                                  .has_receive_queue = receives == qp::kOwnQueue};
  if (receives == qp::kSharedQueue && definition.service != Service::Xrc) {
    definition.srq = created_with(qp::kSrq);
    srq_ = surroundings.srqs.share(*definition.srq);
  }
  if (srq_ && srq_->tags() != nullptr) {
    require(definition.service == Service::Rc, "only RC matches tags");
    matcher_.emplace(number, *srq_, !send_cq_ && is_set(created_, qp::kFetchesRendezvous));
  } else if (receive_cq_ && definition.service != Service::Xrc) {
    definition.scatter_receives_to_completion =
        scatter_limit(created_with(qp::kScatterReceives), *receive_cq_);
  }
  transport_ = surroundings.engine.create_qp(definition, *this);
  if (transport_ == nullptr) throw std::logic_error("the engine refuses a new QP");
}

QueuePair::~QueuePair() { surroundings_.engine.destroy_qp(number_); }

void QueuePair::modify(const Command& command, Transition transition) {
  require(transport_->state() == transition.from, "the QP is in another state",
          CommandStatus::BadQpState);
  engine::Attributes attributes = apply_transition(
      command, transition, transport_->definition().service, transport_->attributes());
  attributes.xrc_domain = created_with(qp::kXrcDomain);
  attributes.block_multicast_loopback = is_set(created_, qp::kBlocksOwnMulticast);
  require(transport_->modify(transition.to, attributes), "the QP cannot have these attributes");
}

void QueuePair::move_unconditionally(State state) {
  if (!transport_->modify(state, {})) throw std::logic_error("the engine refuses to stop a QP");
}

void QueuePair::move_to_error() {
  if (transport_->state() != State::Reset) rings_.notice_sends();
  move_unconditionally(State::Error);
}

void QueuePair::reset() {
  move_unconditionally(State::Reset);
  rings_.rewind();
  if (matcher_) matcher_->reset();
  life_ = (life_ + 1) % FaultToken::kLives;
}

void QueuePair::query(const Command& command) const {
  const Bytes context = part(command.out, qp::kContextInCommand, qp::kContextSize);
  put_bytes(context, 0, created_);
  describe_qp(*transport_, context);
}

void QueuePair::ring_doorbell(uint32_t uar) {
  // A process can ring only on its own pages, and so only for its own QPs.
  if (uar != created_with(qp::kUar) || transport_->state() == State::Reset) return;
  rings_.notice_sends();
  transport_->ring_doorbell();
}

void QueuePair::resume(const FaultAnswer& answer) {
  if (answer.token.life == life_) transport_->resume(answer.token.side, answer.resolved);
}

std::optional<engine::SendRequest> QueuePair::next_send() {
  if (fetches_rendezvous()) return matcher_->next_send();
  auto wqe = rings_.take_send();
  if (!wqe) return std::nullopt;
  engine::SendRequest request = decode_send_wqe(wqe->bytes, transport_->definition().service);
  request.id = Cqe::send_id(wqe->position, wqe->opcode);
  // The driver copies the data out of a CQE, so a request with no CQE must go to memory.
  if (request.signaled) {
    request.scatter_to_completion = scatter_limit(created_with(qp::kScatterResponses), *send_cq_);
  }
  if (request.fault != engine::Status::Success) return request;
  if (wqe->opcode == control::kTagListOpcode) {
    request.local = [this, bytes = std::move(wqe->bytes)] {
      if (!matcher_) return engine::Status::LocalQpOperationError;
      return matcher_->change_list(std::span(bytes).subspan(kSegmentSize));
    };
  } else if (wqe->opcode == control::kUmrOpcode) {
    request.local = [this, bytes = std::move(wqe->bytes)] {
      const UmrSender sender{number_, transport_->attributes().pd,
                             created_with(qp::kService) == kUmrService};
      return execute_umr(surroundings_.keys, sender, get(bytes, control::kImmediateOrKey),
                         std::span(bytes).subspan(kSegmentSize));
    };
  }
  return request;
}

std::optional<engine::ReceiveRequest> QueuePair::next_receive() { return rings_.take_receive(); }

std::optional<engine::ReceiveRequest> QueuePair::next_shared_receive(
    engine::SharedReceiveQueue& srq, const engine::Packet& packet) {
  return matcher_ ? matcher_->next_receive(packet) : srq.next_receive();
}

void QueuePair::complete_send(const engine::SendCompletion& completion) {
  const bool added = fetches_rendezvous()
                         ? matcher_->complete_send(completion)
                         : send_cq_->add(Cqe(completion, number_, {created_with(qp::kUserIndex)}));
  if (!added) transport_->fail();
}

void QueuePair::complete_receive(const engine::ReceiveCompletion& completion) {
  const Cqe::Owner owner{created_with(qp::kUserIndex), transport_->definition().srq.value_or(0)};
  const bool added =
      matcher_ ? matcher_->complete_receive(completion) : receive_cq_->add(Cqe(completion, owner));
  if (!added) transport_->fail();
  if (fetches_rendezvous()) transport_->ring_doorbell();
}

void QueuePair::raise(Event event) { surroundings_.events.report_queue(type_of(event), number_); }

void QueuePair::page_fault(const engine::PageFault& fault) {
  // The driver cannot resolve a fault in a buffer of a tag-matching SRQ.
  const bool in_srq = fault.kind == engine::PageFault::Kind::Receive ||
                      (fault.side() == engine::Side::Requester && fetches_rendezvous());
  if (matcher_ && in_srq) return transport_->resume(fault.side(), false);
  surroundings_.events.report_page_fault(encode_page_fault(fault, {number_, fault.side(), life_}));
}

}  // namespace models::connectx
