// A window at this end, the region behind it, and a peer that uses it.
#pragma once

#include "binding.h"
#include "conform/conform.h"

namespace conform {

inline constexpr unsigned read_write = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
inline constexpr unsigned bindable = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND;
inline constexpr uint64_t bind_id = 0xb1d0000000000001;

inline ibv_mw_bind_info range_of(const Buffer& region, int64_t offset, size_t length,
                                 unsigned rights = read_write) {
  return {region.mr(), region.span().address + offset, length, rights};
}

// Through the verb for the window's type. Afterwards the window's rkey is the new one.
inline Status post_bind(const QueuePair& qp, ibv_mw* window, const ibv_mw_bind_info& range,
                        unsigned flags = IBV_SEND_SIGNALED) {
  if (window->type == IBV_MW_TYPE_1) {
    ibv_mw_bind request{bind_id, flags, range};
    return ibv_bind_mw(qp, window, &request);
  }
  Request request = bind_window(window, ibv_inc_rkey(window->rkey), range).id(bind_id);
  request.wr.send_flags = flags;
  const Status posted = qp.post(request);
  if (posted.ok()) window->rkey = request.wr.bind_mw.rkey;
  return posted;
}

// What the peer needs to be told of a binding.
inline Span span_through(const ibv_mw* window, const ibv_mw_bind_info& range) {
  return {range.addr, static_cast<uint32_t>(range.length), 0, window->rkey};
}

// A request that works on a window may be refused when it is posted, or fail later.
struct Handling {
  Handling(const QueuePair& qp, const Status& status)
      : posted(status), completion(status.ok() ? qp.next_send_completion() : Completion()) {}
  std::string symbol() const { return posted.ok() ? completion.symbol() : posted.symbol(); }

  Status posted;
  Completion completion;
};

inline Handling invalidate(const QueuePair& qp, uint32_t rkey) {
  return {qp, qp.post(local_invalidate(rkey))};
}

inline Expectation<Handling> CarriedOut() {
  return expectation<Handling>("a successful completion",
                               [](const Handling& it) { return it.completion.succeeded(); });
}

inline Expectation<Handling> Rejected() {
  return expectation<Handling>("a refusal or a completion in error", [](const Handling& it) {
    return !it.posted.ok() || Failed().met_by(it.completion);
  });
}

// The region has no remote rights of its own.
struct Lender : Connection {
  static constexpr size_t region_bytes = 512, offset = 128, length = 128;

  explicit Lender(ibv_mw_type type, const QpOptions& options = {}, const Sharing& sharing = {})
      : Connection{QueuePair(options, sharing), Peer(options)},
        region(qp.buffer(pattern(region_bytes), {.access = bindable})),
        window(alloc_mw(type)) {
    connect(qp, peer);
  }

  // The window's usual place: well inside the region.
  ibv_mw_bind_info middle(unsigned rights = read_write) const {
    return range_of(region, offset, length, rights);
  }

  Handling try_bind(const ibv_mw_bind_info& range) const {
    return {qp, post_bind(qp, window, range)};
  }

  // Set-up.
  Span bind(const ibv_mw_bind_info& range) const {
    SETUP_THAT(try_bind(range), CarriedOut());
    return span_through(window, range);
  }
  Span bind() const { return bind(middle()); }

  Buffer region;
  Owned<ibv_mw> window;
};

}  // namespace conform
