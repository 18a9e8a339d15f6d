// Buffers of device memory. Offsets and lengths are multiples of 4, since mlx5 copies nothing
// smaller.
#pragma once

#include "optional_objects.h"

namespace conform {

inline const Source copies =
    man("ibv_alloc_dm.3", "the two copying calls write and read the buffer from a byte offset");
inline const Source zero_based =
    man("ibv_alloc_dm.3", "requests name a region of device memory by offsets from its start");

inline constexpr size_t dm_bytes = 256;

inline Owned<ibv_dm> dm_holding(const Bytes& contents, uint32_t log_alignment = 0) {
  auto dm = alloc_dm(contents.size(), log_alignment);
  require(dm, "ibv_alloc_dm");
  ASSERT_THAT(ibv_memcpy_to_dm(dm, 0, contents.data(), contents.size()), Succeeds());
  return dm;
}

inline Bytes contents_of(ibv_dm* dm, size_t offset = 0) {
  Bytes bytes = zeros(dm_bytes - offset);
  ASSERT_THAT(ibv_memcpy_from_dm(bytes.data(), dm, offset, bytes.size()), Succeeds());
  return bytes;
}

inline Owned<ibv_mr> register_second_half(ibv_dm* dm, unsigned access = IBV_ACCESS_LOCAL_WRITE,
                                          ibv_pd* pd = device().pd) {
  auto mr = own(ibv_reg_dm_mr(pd, dm, dm_bytes / 2, dm_bytes / 2, IBV_ACCESS_ZERO_BASED | access));
  ASSERT_THAT(mr, Succeeds());
  return mr;
}

inline Span from_offset(const ibv_mr* mr, uint64_t offset, uint32_t length) {
  return {offset, length, mr->lkey, mr->rkey};
}

}  // namespace conform
