// What a device says about on-demand paging, and regions that use it.
#pragma once

#include "../mr/pages.h"
#include "../mr/transfer.h"
#include "conform/conform.h"

namespace conform {

inline ibv_odp_caps odp_caps() {
  ibv_device_attr_ex attr{};
  require(ibv_query_device_ex(device().context, nullptr, &attr), "ibv_query_device_ex");
  return attr.odp_caps;
}

inline void require_paging(uint64_t general) {
  if ((odp_caps().general_caps & general) != general) {
    unsupported(general == IBV_ODP_SUPPORT ? "the device has no on-demand paging"
                                           : "the device has no implicit on-demand paging");
  }
}

inline const Need on_demand_paging = capability("odp", [] { require_paging(IBV_ODP_SUPPORT); });
inline const Need implicit_paging =
    capability("implicit_odp", [] { require_paging(IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT); });

// `operations`: IBV_ODP_SUPPORT_SEND and its like.
inline Need paging_for(const char* name, ibv_qp_type type, uint32_t operations) {
  return capability(name, [=] {
    require_paging(IBV_ODP_SUPPORT);
    const auto caps = odp_caps().per_transport_caps;
    const uint32_t offered = type == rc   ? caps.rc_odp_caps
                             : type == uc ? caps.uc_odp_caps
                                          : caps.ud_odp_caps;
    if ((offered & operations) != operations) {
      unsupported("the device has no on-demand paging for this operation");
    }
  });
}

inline const Need paged_messages =
    paging_for("odp_rc_messages", rc, IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV);
inline const Need paged_writes = paging_for("odp_rc_write_target", rc, IBV_ODP_SUPPORT_WRITE);
inline const Need paged_reads = paging_for("odp_rc_read_source", rc, IBV_ODP_SUPPORT_READ);

inline Owned<ibv_mr> register_on_demand(ibv_pd* pd, void* memory, size_t length,
                                        unsigned access = local_access()) {
  auto mr = own(ibv_reg_mr(pd, memory, length, access | IBV_ACCESS_ON_DEMAND));
  require(mr, "ibv_reg_mr with IBV_ACCESS_ON_DEMAND");
  return mr;
}

inline void discard_pages(uint8_t* memory, size_t length) {
  require(madvise(memory, length, MADV_DONTNEED), "madvise");
}

// A few pages that stay absent until something touches each, whatever the host's huge page policy.
inline uint8_t* map_absent_pages(size_t length) {
  uint8_t* memory = map_pages(length);
  madvise(memory, length, MADV_NOHUGEPAGE);  // It fails only where there are no huge pages.
  return memory;
}

}  // namespace conform
