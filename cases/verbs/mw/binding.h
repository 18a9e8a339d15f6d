// Binding a memory window, as a step of the set-up.
#pragma once

#include "conform/conform.h"

namespace conform {

inline const Parameter<ibv_mw_type> window_type{{"type1", IBV_MW_TYPE_1, {type1_windows}},
                                                {"type2", IBV_MW_TYPE_2, {type2_windows}}};

// Binds the window through the verb for its type, and returns its new key.
inline uint32_t lend(const QueuePair& qp, ibv_mw* window, const ibv_mw_bind_info& range) {
  if (window->type == IBV_MW_TYPE_1) {
    ibv_mw_bind request{.send_flags = IBV_SEND_SIGNALED, .bind_info = range};
    require(ibv_bind_mw(qp, window, &request), "ibv_bind_mw");
  } else {
    const uint32_t key = ibv_inc_rkey(window->rkey);
    require(qp.post(bind_window(window, key, range)), "posting a bind");
    window->rkey = key;
  }
  SETUP_THAT(qp.next_send_completion(), Succeeded());
  return window->rkey;
}

// A new type 2 window over `contents`, which the other end may read.
inline Span lend(const QueuePair& qp, const Bytes& contents) {
  const auto region = qp.buffer(contents, {.access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND});
  const Span all = region.span();
  return all.with_rkey(lend(qp, alloc_mw(IBV_MW_TYPE_2, qp.pd()),
                            {region.mr(), all.address, all.length, IBV_ACCESS_REMOTE_READ}));
}

}  // namespace conform
