#include "connectx/cqe.h"

namespace models::connectx {
namespace {

using engine::Operation;
using engine::Status;

constexpr Field kPathBits = bytes_at(0x11, 1);
constexpr Field kSourceLid = bytes_at(0x16, 2);
constexpr Field kGrh{0xc2, 2};
constexpr Field kServiceLevel{0xc4, 4};
constexpr Field kSourceQp = bytes_at(0x19, 3);
constexpr Field kHasVlanTag{0xef, 1};
constexpr Field kVlanTag = bytes_at(0x1e, 2);
constexpr Field kOwnerIndex = bytes_at(0x21, 3);
constexpr Field kImmediateKeyOrPkey = bytes_at(0x24, 4);
constexpr Field kIsTagEvent = bytes_at(0x28, 1);
constexpr Field kTagEvent = bytes_at(0x29, 1);
constexpr Field kTagIndex = bytes_at(0x2a, 2);
constexpr Field kByteCount = bytes_at(0x2c, 4);
constexpr Field kTimestamp = bytes_at(0x30, 8);
constexpr Field kBothSyndromes = bytes_at(0x36, 2);
constexpr Field kSyndrome = bytes_at(0x37, 1);  // An error has no time stamp.
constexpr Field kSendOpcode = bytes_at(0x38, 1);
constexpr Field kQp = bytes_at(0x39, 3);
constexpr Field kPosition = bytes_at(0x3c, 2);
constexpr Field kKind{0x1f8, 4};
constexpr Field kDataInFirstHalf{0x1fc, 1};
constexpr Field kDataInFields{0x1fd, 1};
constexpr Field kSolicited{0x1fe, 1};
constexpr Field kOddLap{0x1ff, 1};

// Of a list operation.
constexpr Field kSucceeded{0, 1};
constexpr Field kUnexpectedCount = bytes_at(0x04, 2);

// The vendor's "page fault" and the standard "aborted". libmlx5 posts such a receive again.
constexpr uint16_t kGivenBack = 0x9322;

constexpr size_t kRoomInFields = 32;
constexpr uint32_t kNoUserIndex = 0xffffff;

enum Kind : uint8_t {
  kSent = 0,
  kReceivedWrite = 1,
  kReceivedSend = 2,
  kReceivedImmediate = 3,
  kReceivedInvalidation = 4,
  kResized = 5,
  kNoPacket = 6,
  kSendError = 13,
  kReceiveError = 14,
};

uint8_t syndrome_of(Status status) {
  switch (status) {
    case Status::Success:
      return 0x00;
    case Status::LocalLengthError:
      return 0x01;
    case Status::LocalQpOperationError:
      return 0x02;
    case Status::LocalProtectionError:
      return 0x04;
    case Status::Flushed:
      return 0x05;
    case Status::WindowBindError:
      return 0x06;
    case Status::BadResponse:
      return 0x10;
    case Status::LocalAccessError:
      return 0x11;
    case Status::RemoteInvalidRequest:
      return 0x12;
    case Status::RemoteAccessError:
      return 0x13;
    case Status::RemoteOperationError:
      return 0x14;
    case Status::RetryExceeded:
      return 0x15;
    case Status::RnrRetryExceeded:
      return 0x16;
  }
  throw std::logic_error("a completion has an unknown status");
}

std::pair<Kind, uint32_t> kind_and_value_of(const engine::ReceiveCompletion& completion) {
  switch (completion.operation) {
    case Operation::WriteWithImmediate:
      return {kReceivedWrite, completion.immediate};
    case Operation::SendWithImmediate:
      return {kReceivedImmediate, completion.immediate};
    case Operation::SendWithInvalidate:
      return {kReceivedInvalidation, completion.invalidated_rkey};
    default:
      return {kReceivedSend, completion.pkey};
  }
}

}  // namespace

uint64_t Cqe::send_id(uint16_t position, uint8_t opcode) { return opcode << 16 | position; }

Cqe::Cqe(const engine::SendCompletion& completion, uint32_t qpn, const Owner& owner) {
  identify(qpn, completion.id, owner);
  put(fields(), kSendOpcode, completion.id >> 16);
  if (completion.status != Status::Success) {
    fail(kSendError, completion.status);
    return;
  }
  put(fields(), kKind, kSent);
  put(fields(), kByteCount, completion.byte_count);
  carry(completion.data);
}

Cqe::Cqe(const engine::ReceiveCompletion& completion, const Owner& owner) {
  identify(completion.qpn, completion.id, owner);
  if (completion.status != Status::Success || completion.given_back) {
    fail(kReceiveError, completion.status);
    if (completion.given_back) put(fields(), kBothSyndromes, kGivenBack);
    return;
  }
  const auto [kind, value] = kind_and_value_of(completion);
  put(fields(), kKind, kind);
  put(fields(), kImmediateKeyOrPkey, value);
  put(fields(), kByteCount, completion.byte_count);
  put(fields(), kPathBits, completion.dlid_path_bits);
  put(fields(), kSourceLid, completion.slid);
  put(fields(), kGrh, completion.has_grh);
  // RoCE has the kind of network header in place of a service level.
  put(fields(), kServiceLevel,
      completion.roce ? static_cast<uint8_t>(*completion.roce) : completion.service_level);
  put(fields(), kHasVlanTag, completion.vlan_tag.has_value());
  put(fields(), kVlanTag, completion.vlan_tag.value_or(0));
  put(fields(), kSourceQp, completion.source_qpn);
  put(fields(), kSolicited, completion.solicited);
  solicits_ = completion.solicited;
  carry(completion.data);
}

Cqe Cqe::resize_marker() {
  Cqe marker;
  put(marker.fields(), kKind, kResized);
  return marker;
}

Cqe Cqe::list_operation(uint32_t qpn, const Owner& owner, TagEvent event, bool succeeded,
                        uint16_t unexpected) {
  Cqe entry;
  entry.identify(qpn, 0, owner);
  entry.set_tag_event(event);
  put(entry.fields(), kKind, kNoPacket);
  put(entry.fields(), kSucceeded, succeeded);
  put(entry.fields(), kUnexpectedCount, unexpected);
  return entry;
}

void Cqe::set_tag_event(TagEvent event, uint16_t index) {
  put(fields(), kIsTagEvent, 1);
  put(fields(), kTagEvent, static_cast<uint8_t>(event));
  put(fields(), kTagIndex, index);
  // libmlx5 reads a match without its data only from this kind of CQE.
  if (event == TagEvent::Matched) put(fields(), kKind, kNoPacket);
}

void Cqe::identify(uint32_t qpn, uint16_t position, const Owner& owner) {
  put(fields(), kQp, qpn);
  put(fields(), kPosition, position);
  put(fields(), kOwnerIndex, owner.user_index == kNoUserIndex ? owner.srq : owner.user_index);
}

void Cqe::fail(uint8_t kind, Status status) {
  put(fields(), kKind, kind);
  put(fields(), kSyndrome, syndrome_of(status));
  failed_ = solicits_ = true;
}

// Up to 32 bytes take the place of the fields that say where a message came from.
void Cqe::carry(ConstBytes data) {
  if (data.empty()) return;
  const bool fits = data.size() <= kRoomInFields;
  put_bytes(fits ? fields() : std::span(bytes_).first(kShortSize), 0, data);
  put(fields(), fits ? kDataInFields : kDataInFirstHalf, 1);
}

ConstBytes Cqe::finish(size_t size, uint64_t ticks, bool odd_lap) {
  if (!failed_) put(fields(), kTimestamp, ticks);
  put(fields(), kOddLap, odd_lap);
  return std::span(bytes_).last(size);
}

}  // namespace models::connectx
