#include "connectx/nic/send_wqe.h"

#include "connectx/device_limits.h"
#include "connectx/wqe.h"
#include "engine/scatter_gather.h"
#include "ethernet/checksums.h"
#include "ethernet/offloads.h"

namespace models::connectx::nic {
namespace {

using engine::Status;
using ethernet::Frame;

enum Opcode : uint8_t { kNop = 0x00, kSend = 0x0a, kLargeSend = 0x0e };

// The Ethernet segment follows the control segment. It holds the frame's first bytes or a VLAN tag.
constexpr Field kFillsTransportChecksum{0x20, 1};
constexpr Field kFillsIpChecksum{0x21, 1};
constexpr Field kSegmentPayload = bytes_at(6, 2);
constexpr Field kInsertsVlan{0x60, 1};
constexpr Field kServiceVlan{0x6f, 1};
constexpr Field kVlanControl = bytes_at(14, 2);
constexpr Field kHeadSize{0x66, 10};
constexpr size_t kHead = 14;

// Bounds the work that a WQE with tiny segments can cause.
constexpr size_t kMostFrames = 4096;

Status gather(ConstBytes segments, const Sender& sender, Frame& frame) {
  const size_t head_size = is_set(segments, kInsertsVlan) ? 0 : get(segments, kHeadSize);
  const size_t data = (kHead + head_size + kSegmentSize - 1) / kSegmentSize * kSegmentSize;
  engine::SendRequest request;
  if (data > segments.size() || !decode_send_data(segments.subspan(data), request)) {
    return Status::LocalQpOperationError;
  }
  const ConstBytes head = segments.subspan(kHead, head_size);
  frame.assign(head.begin(), head.end());
  frame.insert(frame.end(), request.inline_data.begin(), request.inline_data.end());

  const size_t inlined = frame.size();
  const uint64_t length = total_length(request.segments);
  if (length > 1U << limits::kLogLargeSend || inlined + length < ethernet::kHeaderSize) {
    return Status::LocalLengthError;
  }
  frame.resize(inlined + length);
  const engine::SegmentList list{sender.keys, sender.number, sender.pd, request.segments};
  return list.gather(0, std::span(frame).subspan(inlined)) ? Status::Success
                                                           : Status::LocalProtectionError;
}

void finish(Frame& frame, ConstBytes segment, bool large) {
  const ethernet::Headers headers = ethernet::parse(frame).value();
  if (large || is_set(segment, kFillsIpChecksum)) fill_ip_checksum(frame, headers);
  if (large || is_set(segment, kFillsTransportChecksum)) fill_transport_checksum(frame, headers);
  if (is_set(segment, kInsertsVlan)) {
    ethernet::insert_tag(
        frame, {is_set(segment, kServiceVlan) ? ethernet::kServiceVlan : ethernet::kCustomerVlan,
                static_cast<uint16_t>(get(segment, kVlanControl))});
  }
}

Status build(ConstBytes wqe, const Sender& sender, std::vector<Frame>& frames) {
  const uint64_t opcode = get(wqe, control::kOpcode);
  if (opcode == kNop) return Status::Success;
  const ConstBytes segments = wqe.subspan(kSegmentSize);
  if ((opcode != kSend && opcode != kLargeSend) || segments.empty()) {
    return Status::LocalQpOperationError;
  }
  Frame frame;
  if (const Status status = gather(segments, sender, frame); status != Status::Success) {
    return status;
  }
  if (opcode == kLargeSend) {
    const size_t size = get(segments, kSegmentPayload);
    if (frame.size() <= size * kMostFrames) frames = ethernet::segment(frame, size);
    if (frames.empty()) return Status::LocalQpOperationError;
  } else {
    frames.push_back(std::move(frame));
  }
  for (Frame& each : frames) finish(each, segments, opcode == kLargeSend);
  return Status::Success;
}

}  // namespace

Transmission build_frames(ConstBytes wqe, const Sender& sender) {
  if (wqe.empty()) return {.status = Status::LocalQpOperationError};
  Transmission transmission{.signaled = is_set(wqe, control::kSignaled)};
  transmission.status = build(wqe, sender, transmission.frames);
  return transmission;
}

}  // namespace models::connectx::nic
