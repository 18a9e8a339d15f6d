// A QP's context, as the commands that create, modify and query a QP carry it.
#pragma once

#include <cstdint>

#include "connectx/command.h"
#include "engine/attributes.h"
#include "engine/queue_pair.h"

namespace models::connectx {

namespace qp {

inline constexpr size_t kContextInCommand = 0x18;
inline constexpr size_t kContextSize = 0xe8;

// The fields that are fixed at creation.
inline constexpr Field kService{0x008, 8};
inline constexpr Field kFetchesRendezvous{0x018, 4};
inline constexpr Field kSignedWqes{0x020, 1};
inline constexpr Field kBlocksOwnMulticast{0x021, 1};
inline constexpr Field kLogReceiveQueueSize{0x049, 4};
inline constexpr Field kLogReceiveSegments{0x04d, 3};
inline constexpr Field kNoSendQueue{0x050, 1};
inline constexpr Field kLogSendQueueSize{0x051, 4};
inline constexpr Field kUar{0x068, 24};
inline constexpr Field kUserIndex{0x088, 24};
inline constexpr Field kLogPageSize{0x0a3, 5};
inline constexpr Field kSendCq{0x3e8, 24};
inline constexpr Field kPageOffset{0x494, 6};
inline constexpr Field kXrcDomain{0x4c8, 24};
inline constexpr Field kReceiveCq{0x4e8, 24};
inline constexpr Field kDoorbellRecord{0x500, 64};
inline constexpr Field kReceiveQueueKind{0x565, 3};
inline constexpr Field kSrq{0x568, 24};
inline constexpr Field kScatterResponses{0x630, 8};
inline constexpr Field kScatterReceives{0x638, 8};

enum ReceiveQueueKind : uint8_t { kOwnQueue = 0, kSharedQueue = 1, kNoQueue = 3 };

}  // namespace qp

struct Transition {
  engine::State from;
  engine::State to;
};

// The attributes after the command: a transition always sets some, and names the others in a mask.
engine::Attributes apply_transition(const Command& command, Transition transition,
                                    engine::Service service, engine::Attributes attributes);

// Writes the state and the attributes.
void describe_qp(const engine::QueuePair& qp, Bytes context);

}  // namespace models::connectx
