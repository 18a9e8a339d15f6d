// The formats of work queue entries (WQEs). A WQE is a row of 16-byte segments.
#pragma once

#include <cstdint>
#include <vector>

#include "connectx/field.h"
#include "engine/attributes.h"
#include "engine/work.h"

namespace models::connectx {

inline constexpr size_t kSegmentSize = 16;

// The first segment of a send WQE. Its first 8 bytes are also the send doorbell.
namespace control {
inline constexpr Field kPosition = bytes_at(1, 2);
inline constexpr Field kOpcode = bytes_at(3, 1);
inline constexpr Field kQp = bytes_at(4, 3);
inline constexpr Field kSegments{0x3a, 6};
inline constexpr Field kFence{0x58, 3};
inline constexpr Field kSignaled{0x5c, 1};
inline constexpr Field kSolicited{0x5e, 1};
inline constexpr Field kImmediateOrKey = bytes_at(12, 4);

inline constexpr uint8_t kUmrOpcode = 0x25;
inline constexpr uint8_t kTagListOpcode = 0x28;
}  // namespace control

engine::Segment decode_data_segment(ConstBytes segment);

// The data at the end of a send WQE. Returns false if it is malformed.
bool decode_send_data(ConstBytes rest, engine::SendRequest& request);

// The entries of a receive WQE, up to the one that ends the list.
std::vector<engine::Segment> decode_scatter_list(ConstBytes segments);

// libmlx5 passes on requests that the QP's service lacks, without their segments. Such a WQE, like
// any other that cannot be decoded, gives a request with a fault. A UMR or an operation on a tag
// list gives Operation::Local, and leaves the work to the caller.
engine::SendRequest decode_send_wqe(ConstBytes wqe, engine::Service service);

}  // namespace models::connectx
