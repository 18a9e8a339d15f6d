#pragma once

#include <infiniband/verbs.h>

namespace conform::detail {

// Whether a successful completion with this opcode has a byte_len.
inline bool has_byte_len(ibv_wc_opcode opcode) {
  return (opcode & IBV_WC_RECV) != 0 || opcode == IBV_WC_RDMA_READ;
}

}  // namespace conform::detail
