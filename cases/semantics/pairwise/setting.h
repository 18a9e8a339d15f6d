// The objects, memory and flags that the combination asks for, around one request.
#pragma once

#include "../../verbs/mw/binding.h"
#include "combination.h"

namespace conform {

inline constexpr uint64_t request_id = 0xfedcba9876543210, receive_id = 0x0123456789abcdef;
inline constexpr uint32_t immediate = 0x81c3e7f5;
inline constexpr unsigned bindable = IBV_ACCESS_MW_BIND;

inline size_t length_of_data() {
  if (with("packets")) return 2 * device().mtu() + 7;
  return with("packet") ? 201 : with("empty") ? 0 : 23;
}

// `length` bytes in a buffer: in one entry, or in two unequal ones that lie in reverse order.
struct Layout {
  size_t length;
  bool split;

  size_t front() const { return split ? length - length / 3 : length; }
  Spans spans(const Span& whole) const {
    if (length == 0) return no_sges;
    if (!split) return whole;
    const size_t back = length - front();
    return {whole.slice(static_cast<int64_t>(back), front()), whole.slice(0, back)};
  }
  Bytes stored(const Bytes& message) const {
    return message.slice(front(), length - front()) + message.slice(0, front());
  }
  Bytes message(const Bytes& stored) const {
    return stored.slice(length - front(), front()) + stored.slice(0, length - front());
  }
};

inline ibv_mw_bind_info all_of(const Buffer& region) {
  return {region.mr(), region.span().address, region.size(),
          remote_access() & ~IBV_ACCESS_LOCAL_WRITE};
}

// Memory at the peer, and how a request names it.
struct Target {
  FarBuffer memory;
  Span span;
};

class Setting : public Connection {
 public:
  Setting() : Connection(connect(options(true), options(false))) {
    const History history = with("wrapped")          ? History::wrapped
                            : with("resized")        ? History::resized
                            : with("reconnected")    ? History::reconnected
                            : with("lost_neighbour") ? History::lost_neighbour
                                                     : History::fresh;
    ASSERT_THAT(age(*this, history), Aged());
  }

  Target window_on(const Bytes& contents, ibv_mw_type type) const {
    const FarBuffer memory = peer.buffer(contents, {.access = IBV_ACCESS_LOCAL_WRITE | bindable});
    const uint32_t key = Peer::run(
        [](QueuePair& far, Buffer& region, ibv_mw_type kind) {
          return lend(far, alloc_mw(kind, far.pd()), all_of(region));
        },
        peer, memory, type);
    return {memory, memory.span().with_rkey(key)};
  }

  Target target(const Bytes& contents) const {
    if (with("window1")) return window_on(contents, IBV_MW_TYPE_1);
    if (with("window2")) return window_on(contents, IBV_MW_TYPE_2);
    BufferOptions how;
    if (with("iova")) how.iova = 0x1234'5678'0000;
    const FarBuffer memory = peer.expose(contents, how);
    return {memory, memory};
  }

  // Posts the receive that the request is to take, for `length` bytes after any header.
  FarBuffer post_receive(size_t length) const {
    const Layout layout = layout_of_receive(length);
    const FarBuffer sink = peer.buffer(zeros(layout.length));
    require(peer.post(receive(layout.spans(sink)).id(receive_id)), "ibv_post_recv");
    if (with("solicited")) require(peer.arm_receive_cq(true), "ibv_req_notify_cq");
    return sink;
  }

  // All that follows the header, with the spare bytes.
  Bytes payload_in(const FarBuffer& sink, size_t length) const {
    const Bytes all = layout_of_receive(length).message(sink.peek());
    return all.slice(qp.header_bytes(), all.size() - qp.header_bytes());
  }
  static constexpr size_t spare_bytes = 24;

  // Posts the request with the combination's flags, after a Read if it is fenced, and before a Send
  // that shows where it ends. Checks the requester's completions, and returns the request's
  // receive.
  Completion carry_out(Request request, bool takes_a_receive) const {
    const Buffer here = qp.buffer(zeros(16));
    const FarBuffer there = peer.expose(pattern(8, 7) + zeros(qp.header_bytes() + 8));
    require(peer.post(receive(there.slice(8, qp.header_bytes() + 8)).id(marker_id)),
            "ibv_post_recv");
    std::vector<Request> list;
    if (with("fenced")) list.push_back(read(there.slice(0, 8), here.slice(0, 8)).id(read_id));
    list.push_back(flagged(request.id(request_id)));
    list.push_back(send(here.slice(8, 8)).id(marker_id));
    // iWARP lets a Send run ahead of a Read, which other cases are about.
    if (with("read") && device().transport == Transport::iwarp) list.back() = list.back().fenced();

    if (with("listed")) {
      ASSERT_THAT(qp.post(list), Accepted());
    } else {
      for (const Request& one : list) ASSERT_THAT(qp.post(one), Accepted());
    }

    if (with("fenced")) {
      ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_READ, read_id));
      EXPECT_THAT(here, Holds(pattern(8, 7) + zeros(8)));
    }
    if (!with("unsignaled")) {
      ASSERT_THAT(qp.next_send_completion(),
                  Succeeded(completion_opcode(request.wr.opcode), request_id));
    }
    ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND, marker_id));
    const Completion received = takes_a_receive ? peer.next_receive_completion() : Completion();
    if (takes_a_receive) {
      ASSERT_THAT(received, Succeeded());
    }
    ASSERT_THAT(peer.next_receive_completion(), Succeeded(IBV_WC_RECV, marker_id));
    if (with("solicited")) {
      EXPECT_EQ(peer.next_wakeup(), Woken::receive_cq);
    }
    return received;
  }

 private:
  static constexpr uint64_t read_id = 1, marker_id = 2;

  static QpOptions options(bool requester) {
    // Short queues, which soon wrap.
    QpOptions options{.type = with("rc")   ? rc
                              : with("uc") ? uc
                                           : ud,
                      .send_depth = 4,
                      .receive_depth = 4,
                      .cq_entries = 12,
                      .extended_cqs = with("extended_cq"),
                      .fresh = true};
    if (requester) {
      options.send_sges = with("sges") ? 2 : 1;
      options.inline_bytes = with("inline") ? small_inline_bytes : 0;
      options.signal_all = with("signal_all");
      options.api = with("wr") ? Api::wr : Api::post_send;
    } else {
      options.receive_sges = with("sinks") ? 2 : 1;
      options.srq = with("srq");
      options.channel = with("solicited");
    }
    return options;
  }

  static Request flagged(Request request) {
    if (with("unsignaled") || with("signal_all")) request = request.unsignaled();
    if (with("inline")) request = request.inlined();
    if (with("solicited")) request = request.solicited();
    return with("fenced") ? request.fenced() : request;
  }

  // With the spare bytes, a UD header always fits the first entry, as some devices need.
  Layout layout_of_receive(size_t length) const {
    return {qp.header_bytes() + length + spare_bytes, with("sinks")};
  }
};

}  // namespace conform
