// Puts a known sequence of completions into a CQ, without polling it.
#pragma once

#include <numeric>
#include <thread>

#include "conform/conform.h"
#include "conform/usual_qp.h"

namespace conform {

using Ids = std::vector<uint64_t>;

// first, first + 1 ... last.
inline Ids ids(uint64_t first, uint64_t last) {
  Ids all(last + 1 - first);
  std::iota(all.begin(), all.end(), first);
  return all;
}

// A connection whose receives complete on the CQ, with the wr_ids 1, 2, 3...
class Feed {
 public:
  // `depth` is the most entries that will be waiting at one time.
  explicit Feed(ibv_cq* cq, uint32_t depth = 32)
      : qp(usual_qp({.receive_depth = depth, .cq_entries = 32}), {.receive_cq = cq}),
        peer(usual_qp({.send_depth = depth + 1, .cq_entries = static_cast<int>(depth) + 32})),
        sink_(qp.expose(zeros(8), {.header = qp.header_bytes()})),
        source_(peer.buffer(pattern(8))),
        marker_sink_(peer.buffer(zeros(8), {.header = qp.header_bytes()})) {
    connect(qp, peer);
  }

  // Returns once the entries are in the CQ.
  void add(size_t count) const {
    if (by_datagrams()) {
      SETUP_THAT(try_add(count), Succeeded(IBV_WC_SEND));
    } else {
      SETUP_THAT(try_add(count), Succeeded(IBV_WC_RDMA_READ));
    }
  }

  // For cases on what a CQ can hold. Returns the last completion, which an overrun can fail.
  Completion try_add(size_t count) const {
    if (by_datagrams()) return try_add_datagrams(count);
    start(count, true);
    if (const Completion first = peer.next_send_completion(); !first.succeeded()) return first;
    SETUP_THAT(peer.post(read(sink_, source_)), Accepted());
    const Completion second = peer.next_send_completion();
    if (second.succeeded()) await_entries();
    return second;
  }

  // Adds entries without waiting or freeing the sender's slots. Use it for a case's last entries.
  void start_adding(size_t count) const { start(count, false); }

  QueuePair qp;
  Peer peer;

 private:
  bool by_datagrams() const { return qp.options().type == ud; }

  // One at a time, since a burst of datagrams may be lost.
  Completion try_add_datagrams(size_t count) const {
    Completion last;
    for (size_t i = 0; i < count && (i == 0 || last.succeeded()); ++i) {
      start(1, false);
      last = peer.next_send_completion();
    }
    if (last.succeeded()) await_entries();
    return last;
  }

  // Waits until the entries are in the CQ, without polling it, since a poll would remove them. A
  // Read is answered only after the Sends before it, but a device may write their entries later. So
  // this sends a message the other way, whose CQs can be polled. That measures how long the device
  // takes to complete work, and the earlier entries are given twice that time.
  void await_entries() const {
    const auto began = std::chrono::steady_clock::now();
    if (!peer.post(receive(marker_sink_)).ok() || !qp.post(send(sink_.slice(0, 8))).ok()) return;
    if (qp.next_send_completion().succeeded()) peer.next_receive_completion();
    std::this_thread::sleep_for(std::chrono::steady_clock::now() - began);
  }

  void start(size_t count, bool with_read) const {
    SETUP_THAT(qp.post(std::vector(count, receive(sink_))), Accepted());
    std::vector requests(count, by_datagrams() ? send(source_) : send(source_).unsignaled());
    if (with_read) requests.push_back(read(sink_, source_));
    SETUP_THAT(peer.post(requests), Accepted());
  }

  Buffer sink_;
  FarBuffer source_;
  FarBuffer marker_sink_;
};

// The wr_ids of the successful entries that the CQ holds now. It stops if they never end.
inline Ids drain(ibv_cq* cq) {
  Ids found;
  for (const Completion& entry : next_completions(cq, 2 * size_t{1024}, at_once)) {
    if (entry.succeeded()) found.push_back(entry.wr_id());
  }
  return found;
}

}  // namespace conform
