// Binding a memory window at the far end.
#pragma once

#include "../../verbs/mw/binding.h"
#include "conform/conform.h"

namespace conform {

// A region that grants no remote access by itself.
inline constexpr BufferOptions bindable{.access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND};

// `range`, which lies within `memory`, as the new window grants it.
inline Span open_window(const Peer& peer, const FarBuffer& memory, const Span& range,
                        unsigned rights) {
  return range.with_rkey(Peer::run(
      [](QueuePair& qp, Buffer& buffer, ibv_mw_type type, Span& part, unsigned granted) {
        return lend(qp, alloc_mw(type, qp.pd()), {buffer.mr(), part.address, part.length, granted});
      },
      peer, memory, *window_type, range, rights));
}

inline Span open_window(const Peer& peer, const FarBuffer& memory, unsigned rights) {
  return open_window(peer, memory, memory.span(), rights);
}

}  // namespace conform
