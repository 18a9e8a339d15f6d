// The send and receive rings of a QP, which share one buffer and one doorbell record. An SQ or an
// RQ has only one of the two.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "connectx/command.h"
#include "connectx/queue_buffer.h"
#include "engine/work.h"
#include "pci/guest_memory.h"

namespace models::connectx {

class WorkRings {
 public:
  struct SendWqe {
    uint16_t position;
    uint8_t opcode;
    std::vector<uint8_t> bytes;  // Empty unless the ring holds a whole WQE for this position.
  };

  struct Layout {
    QueueBuffer::Pages pages;
    uint64_t doorbell_record = 0;
    bool signed_wqes = false;
    uint32_t receives = 0;
    uint32_t receive_stride = 16;
    uint32_t send_blocks = 0;
  };

  WorkRings(uint32_t qpn, const Layout& layout, pci::GuestMemory& memory);
  WorkRings(uint32_t qpn, const Command& create_qp, pci::GuestMemory& memory);

  // The device looks for new sends only when the doorbell rings. Receives have no doorbell.
  void notice_sends();
  std::optional<SendWqe> take_send();
  std::optional<engine::ReceiveRequest> take_receive();

  void rewind();

 private:
  void read_block(uint16_t position, Bytes into) const;

  pci::GuestMemory& memory_;
  uint32_t qpn_;
  uint64_t doorbell_record_;
  bool signed_wqes_;
  uint32_t receive_size_;
  uint32_t receive_stride_;
  uint32_t send_blocks_;
  QueueBuffer buffer_;

  uint16_t receives_taken_ = 0;
  uint16_t blocks_taken_ = 0;
  uint16_t blocks_posted_ = 0;
};

}  // namespace models::connectx
