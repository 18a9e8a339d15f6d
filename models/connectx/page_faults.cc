#include "connectx/page_faults.h"

#include "connectx/device_limits.h"

namespace models::connectx {
namespace {

using Kind = engine::PageFault::Kind;

constexpr Field kSubtype = bytes_at(0x03, 1);
constexpr Field kPacketSize = bytes_at(0x2a, 2);
constexpr Field kType = bytes_at(0x38, 1);

// The driver reads the WQE itself, and brings in all that it names after the bytes that are done.
namespace in_wqe {
constexpr Field kBytesDone = bytes_at(0x20, 4);
constexpr Field kPosition = bytes_at(0x26, 2);
constexpr Field kToken = bytes_at(0x2c, 4);
constexpr Field kQueue = bytes_at(0x39, 3);
enum Type : uint8_t { kSrq = 0, kGather = 1, kReceive = 2, kScatter = 3 };
}  // namespace in_wqe

namespace in_range {
constexpr uint8_t kSubtypeCode = 1;
constexpr Field kKey = bytes_at(0x24, 4);
constexpr Field kLength = bytes_at(0x2c, 4);
constexpr Field kAddress = bytes_at(0x30, 8);
constexpr Field kToken = bytes_at(0x39, 3);
constexpr uint8_t kTypeCode = 4;
}  // namespace in_range

namespace answer {
constexpr Field kFailed{0x40, 1};
constexpr Field kToken{0x68, 24};
}  // namespace answer

constexpr uint32_t kSideBit = 1U << limits::kLogQps;
constexpr uint32_t kFirstLife = 2 * kSideBit;
static_assert(kFirstLife * FaultToken::kLives <= 1U << answer::kToken.width);

uint32_t number_of(const FaultToken& token) {
  return token.life * kFirstLife + (token.side == engine::Side::Responder ? kSideBit : 0) +
         token.qpn;
}

in_wqe::Type type_of(const engine::PageFault& fault) {
  if (fault.kind == Kind::Receive) return fault.srq ? in_wqe::kSrq : in_wqe::kReceive;
  return fault.kind == Kind::Gather ? in_wqe::kGather : in_wqe::kScatter;
}

}  // namespace

Eqe encode_page_fault(const engine::PageFault& fault, const FaultToken& token) {
  Eqe entry{};
  put(entry, kPacketSize, fault.packet_size);
  if (fault.kind == Kind::Remote) {
    put(entry, kSubtype, in_range::kSubtypeCode);
    put(entry, kType, in_range::kTypeCode);
    put(entry, in_range::kKey, fault.rkey);
    put(entry, in_range::kLength, fault.length);
    put(entry, in_range::kAddress, fault.address);
    put(entry, in_range::kToken, number_of(token));
  } else {
    put(entry, kType, type_of(fault));
    put(entry, in_wqe::kBytesDone, fault.bytes_done);
    put(entry, in_wqe::kPosition, fault.request);  // The low bits of an id.
    put(entry, in_wqe::kToken, number_of(token));
    put(entry, in_wqe::kQueue, fault.srq.value_or(token.qpn));
  }
  return entry;
}

FaultAnswer decode_fault_answer(const Command& command) {
  const uint32_t number = get(command.in, answer::kToken);
  const bool responder = (number & kSideBit) != 0;
  return {{.qpn = number % kSideBit,
           .side = responder ? engine::Side::Responder : engine::Side::Requester,
           .life = static_cast<uint8_t>(number / kFirstLife)},
          !is_set(command.in, answer::kFailed)};
}

}  // namespace models::connectx
