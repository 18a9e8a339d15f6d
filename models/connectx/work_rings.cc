#include "connectx/work_rings.h"

#include "connectx/device_limits.h"
#include "connectx/qp_context.h"
#include "connectx/wqe.h"

namespace models::connectx {
namespace {

// The send ring is counted in blocks, of which a WQE takes one or more.
constexpr size_t kBlockSize = 64;

// In the doorbell record.
constexpr uint64_t kReceiveCounter = 0;
constexpr uint64_t kSendCounter = 4;

WorkRings::Layout layout_of(const Command& create_qp) {
  const auto field = [&](Field which) -> uint64_t {
    return get(create_qp.in.subspan(qp::kContextInCommand), which);
  };
  return {.pages = {create_qp.page_list(), field(qp::kLogPageSize), field(qp::kPageOffset)},
          .doorbell_record = field(qp::kDoorbellRecord),
          .signed_wqes = field(qp::kSignedWqes) != 0,
          .receives = field(qp::kReceiveQueueKind) == qp::kOwnQueue
                          ? 1U << field(qp::kLogReceiveQueueSize)
                          : 0,
          .receive_stride = uint32_t{kSegmentSize} << field(qp::kLogReceiveSegments),
          .send_blocks = field(qp::kNoSendQueue) == 0 ? 1U << field(qp::kLogSendQueueSize) : 0};
}

}  // namespace

WorkRings::WorkRings(uint32_t qpn, const Command& create_qp, pci::GuestMemory& memory)
    : WorkRings(qpn, layout_of(create_qp), memory) {}

WorkRings::WorkRings(uint32_t qpn, const Layout& layout, pci::GuestMemory& memory)
    : memory_(memory),
      qpn_(qpn),
      doorbell_record_(layout.doorbell_record),
      signed_wqes_(layout.signed_wqes),
      receive_size_(layout.receives),
      receive_stride_(layout.receive_stride),
      send_blocks_(layout.send_blocks),
      buffer_(memory, layout.pages, receive_size_ * receive_stride_ + send_blocks_ * kBlockSize) {
  require(receive_stride_ >= kSegmentSize && receive_stride_ <= 1U << limits::kLogReceiveWqeSize,
          "no such size of receive WQE");
}

void WorkRings::notice_sends() {
  if (send_blocks_ > 0) blocks_posted_ = memory_.load_counter(doorbell_record_ + kSendCounter);
}

void WorkRings::read_block(uint16_t position, Bytes into) const {
  buffer_.read(receive_size_ * receive_stride_ + position % send_blocks_ * kBlockSize, into);
}

std::optional<WorkRings::SendWqe> WorkRings::take_send() {
  const uint16_t waiting = blocks_posted_ - blocks_taken_;
  if (waiting == 0) return std::nullopt;

  SendWqe wqe{.position = blocks_taken_, .bytes = std::vector<uint8_t>(kBlockSize)};
  read_block(wqe.position, wqe.bytes);
  wqe.opcode = get(wqe.bytes, control::kOpcode);
  const size_t size = get(wqe.bytes, control::kSegments) * kSegmentSize;
  const size_t blocks = (size + kBlockSize - 1) / kBlockSize;
  blocks_taken_ += std::clamp<size_t>(blocks, 1, waiting);

  if (blocks > waiting || get(wqe.bytes, control::kPosition) != wqe.position ||
      get(wqe.bytes, control::kQp) != qpn_) {
    wqe.bytes.clear();
    return wqe;
  }
  wqe.bytes.resize(blocks * kBlockSize);
  for (size_t i = 1; i < blocks; ++i) {
    read_block(wqe.position + i, std::span(wqe.bytes).subspan(i * kBlockSize, kBlockSize));
  }
  wqe.bytes.resize(size);
  return wqe;
}

std::optional<engine::ReceiveRequest> WorkRings::take_receive() {
  if (receive_size_ == 0) return std::nullopt;
  const uint16_t posted = memory_.load_counter(doorbell_record_ + kReceiveCounter);
  if (posted == receives_taken_) return std::nullopt;

  std::array<uint8_t, 1U << limits::kLogReceiveWqeSize> storage;
  const Bytes wqe = std::span(storage).first(receive_stride_);
  buffer_.read(receives_taken_ % receive_size_ * receive_stride_, wqe);
  // A signed WQE starts with a segment for its checksum, which the model does not verify.
  return engine::ReceiveRequest{
      .id = receives_taken_++,
      .segments = decode_scatter_list(wqe.subspan(signed_wqes_ ? kSegmentSize : 0))};
}

void WorkRings::rewind() { receives_taken_ = blocks_taken_ = blocks_posted_ = 0; }

}  // namespace models::connectx
