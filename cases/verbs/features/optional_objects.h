// Small requests for the objects that a device advertises. Each returns whatever the verb did.
#pragma once

#include "offer.h"

namespace conform {

inline Owned<ibv_xrcd> open_xrcd(int fd = -1, int flags = O_CREAT) {
  ibv_xrcd_init_attr request{IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, fd, flags};
  return own(ibv_open_xrcd(device().context, &request), Stage::domain, ibv_close_xrcd);
}

inline Owned<ibv_dm> alloc_dm(size_t length, uint32_t log_alignment = 0) {
  ibv_alloc_dm_attr request{.length = length, .log_align_req = log_alignment};
  auto dm = own(ibv_alloc_dm(device().context, &request), Stage::memory, ibv_free_dm);
  if (dm.status().error() == ENOMEM) skip("the device's memory is in use: stop its other users");
  return dm;
}

inline Owned<ibv_cq_ex> create_cq_with(uint64_t wc_flags) {
  ibv_cq_init_attr_ex request{.cqe = 128, .wc_flags = wc_flags};
  return own(ibv_create_cq_ex(device().context, &request));
}

inline Owned<ibv_srq> create_tag_matching_srq(ibv_cq* cq, ibv_tm_cap sizes = {.max_num_tags = 4,
                                                                              .max_ops = 4}) {
  ibv_srq_init_attr_ex request{.attr = {.max_wr = 64, .max_sge = 1},
                               .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
                                            IBV_SRQ_INIT_ATTR_CQ | IBV_SRQ_INIT_ATTR_TM,
                               .srq_type = IBV_SRQT_TM,
                               .pd = device().pd,
                               .cq = cq,
                               .tm_cap = sizes};
  return own(ibv_create_srq_ex(device().context, &request));
}

inline ibv_wq_init_attr small_wq_request() {
  return {.wq_type = IBV_WQT_RQ, .max_wr = 5, .max_sge = 1, .pd = device().pd, .cq = create_cq()};
}

inline Owned<ibv_wq> create_wq(ibv_wq_init_attr request = small_wq_request()) {
  return own(ibv_create_wq(device().context, &request), Stage::srq, ibv_destroy_wq);
}

inline const Need xrc = device_flag(IBV_DEVICE_XRC, "IBV_DEVICE_XRC");

inline const Need device_memory = capability("device_memory", [] {
  if (advertised().max_dm_size == 0) unsupported("the device has no memory of its own");
});

inline const Need timestamps = capability("timestamps", [] {
  if (advertised().completion_timestamp_mask == 0) unsupported("the device has no timestamps");
});

inline const Need tag_matching = capability("tag_matching", [] {
  if ((advertised().tm_caps.flags & IBV_TM_CAP_RC) == 0) unsupported("the device matches no tags");
});

inline const Need work_queues = capability("work_queues", [] {
  if (advertised().max_wq_type_rq == 0) unsupported("the device has no work queues");
});

}  // namespace conform
