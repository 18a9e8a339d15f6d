#include "connectx/tag_matcher.h"

#include <tuple>
#include <utility>

#include "connectx/memory_keys.h"
#include "engine/opcode.h"

namespace models::connectx {
namespace {

using engine::Operation;
using engine::Status;

// The tag-matching header, and the rendezvous header that may follow it.
namespace header {
constexpr size_t kSize = 16;
constexpr Field kOpcode = bytes_at(0x00, 1);
constexpr Field kTag = bytes_at(0x08, 8);
constexpr Field kAddress = bytes_at(0x10, 8);
constexpr Field kKey = bytes_at(0x18, 4);
constexpr Field kLength = bytes_at(0x1c, 4);
constexpr size_t kSizeWithRendezvous = 32;
enum Opcode : uint8_t { kRendezvous = 1, kFinished = 2, kEager = 3 };
}  // namespace header

constexpr uint32_t kLongestRendezvousRequest = 64;

// The ids of the two requests of a rendezvous.
enum Step : uint8_t { kFetch, kAnswer, kSteps };

bool has_tag(const engine::Packet& packet) {
  const ConstBytes payload = packet.payload;
  if (!is_send(decode_request(packet.opcode)->operation) || payload.size() < header::kSize) {
    return false;
  }
  const uint8_t opcode = get(payload, header::kOpcode);
  return opcode == header::kEager ||
         (opcode == header::kRendezvous && payload.size() >= header::kSizeWithRendezvous);
}

engine::Segment discarding(uint32_t length) { return {0, length, MemoryKeys::kNullKey}; }

}  // namespace

Status TagMatcher::change_list(ConstBytes segments) {
  const auto outcome = srq_.tags()->execute(segments);
  if (!outcome) return Status::LocalQpOperationError;
  if (outcome->signaled) {
    // The CQ reports an overrun itself.
    std::ignore = srq_.report(Cqe::list_operation(qpn_, srq_.owner(), outcome->event,
                                                  outcome->succeeded, outcome->unexpected));
  }
  return Status::Success;
}

// Receiving

std::optional<engine::ReceiveRequest> TagMatcher::next_receive(const engine::Packet& packet) {
  const ConstBytes payload = packet.payload;
  const bool tagged = has_tag(packet);
  const auto entry = tagged ? srq_.tags()->match(get(payload, header::kTag)) : std::nullopt;
  if (!entry) {
    auto request = srq_.next_receive();
    unmatched_ = tagged ? TagEvent::Unexpected : TagEvent::NoTag;
    if (request && tagged) srq_.tags()->count_unexpected();
    return request;
  }

  match_ = Match{kind_of(packet, entry->buffer), *entry};
  put_bytes(match_->headers, 0, payload.first(std::min(payload.size(), sizeof(Headers))));
  // After an overrun the completion of the data fails too, and that stops the QP.
  if (match_->kind == Match::Kind::ManyPackets) std::ignore = report(*match_, TagEvent::Matched);
  return request_for(*match_);
}

TagMatcher::Match::Kind TagMatcher::kind_of(const engine::Packet& packet,
                                            const engine::Segment& buffer) const {
  if (get(packet.payload, header::kOpcode) == header::kEager) {
    return decode_request(packet.opcode)->last ? Match::Kind::OnePacket : Match::Kind::ManyPackets;
  }
  const bool fits = get(packet.payload, header::kLength) <= buffer.length;
  return fetches_ && fits ? Match::Kind::Rendezvous : Match::Kind::LeftToSoftware;
}

engine::ReceiveRequest TagMatcher::request_for(const Match& match) const {
  engine::Segment buffer = match.entry.buffer;
  switch (match.kind) {
    case Match::Kind::Rendezvous:
      return {.segments = {discarding(kLongestRendezvousRequest)}};
    case Match::Kind::LeftToSoftware:
      buffer.length = std::min<uint32_t>(buffer.length, header::kSizeWithRendezvous);
      return {.segments = {buffer, discarding(kLongestRendezvousRequest - buffer.length)}};
    default:
      return {.segments = {discarding(header::kSize), buffer}};
  }
}

bool TagMatcher::complete_receive(const engine::ReceiveCompletion& completion) {
  if (const auto match = std::exchange(match_, std::nullopt)) return finish(*match, completion);
  Cqe entry(completion, srq_.owner());
  if (completion.status == Status::Success) entry.set_tag_event(unmatched_);
  return srq_.report(entry);
}

bool TagMatcher::finish(const Match& match, engine::ReceiveCompletion completion) {
  // The driver would take an error's CQE for that of a plain receive.
  if (completion.status != Status::Success) return report(match, TagEvent::Cancelled);
  switch (match.kind) {
    case Match::Kind::Rendezvous:
      rendezvous_.push_back(match);
      return report(match, TagEvent::Matched, completion);
    case Match::Kind::LeftToSoftware:
      return report(match, TagEvent::LeftToSoftware, completion);
    default:
      completion.byte_count -= header::kSize;
      const bool whole = match.kind == Match::Kind::OnePacket;
      return report(match, whole ? TagEvent::MatchedAndFilled : TagEvent::Filled, completion);
  }
}

bool TagMatcher::report(const Match& match, TagEvent event, engine::ReceiveCompletion completion) {
  completion.qpn = qpn_;
  Cqe entry(completion, srq_.owner());
  entry.set_tag_event(event, match.entry.index);
  if (event != TagEvent::Filled)
    entry.set_tag_header(std::span(match.headers).first(header::kSize));
  if (event != TagEvent::Matched) srq_.tags()->release(match.entry.index);
  return srq_.report(entry);
}

// Rendezvous

std::optional<engine::SendRequest> TagMatcher::next_send() {
  if (sends_taken_ == rendezvous_.size() * kSteps) return std::nullopt;
  const Match& match = rendezvous_[sends_taken_ / kSteps];
  engine::SendRequest request{.id = sends_taken_++ % kSteps, .signaled = true};
  if (request.id == kFetch) {
    request.operation = Operation::Read;
    request.segments = {match.entry.buffer};
    request.segments[0].length = get(match.headers, header::kLength);
    request.remote_address = get(match.headers, header::kAddress);
    request.rkey = get(match.headers, header::kKey);
  } else {
    request.fence = true;
    request.inline_data.assign(match.headers.begin(), match.headers.end());
    put(request.inline_data, header::kOpcode, header::kFinished);
  }
  return request;
}

// The buffer is reported when the Read ends, but its rendezvous lasts until the answer has gone.
bool TagMatcher::complete_send(const engine::SendCompletion& completion) {
  if (completion.id == kAnswer) {
    rendezvous_.pop_front();
    sends_taken_ -= kSteps;
    fetched_ = false;
    return true;
  }
  fetched_ = true;
  const bool done = completion.status == Status::Success;
  return report(rendezvous_.front(), done ? TagEvent::Filled : TagEvent::Cancelled,
                {.byte_count = completion.byte_count});
}

void TagMatcher::reset() {
  if (std::exchange(fetched_, false)) rendezvous_.pop_front();
  if (match_) rendezvous_.push_back(*std::exchange(match_, std::nullopt));
  for (const Match& match : rendezvous_) std::ignore = report(match, TagEvent::Cancelled);
  rendezvous_.clear();
  sends_taken_ = 0;
}

}  // namespace models::connectx
