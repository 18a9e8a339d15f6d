// A fence together with something else. The fenced request sends what the Reads before it fetch, so
// that it carries other bytes if it starts too soon.
#include "../ordering/rules.h"
#include "../protection/keys.h"

using namespace conform;

namespace {

constexpr size_t word_bytes = 8;

// Reads of `part` bytes each into a relay, whose last words a fenced request then forwards.
struct Relay {
  Relay(const QpOptions& options, size_t reads, size_t part_bytes)
      : link(connect(options, {.api = Api::post_send, .reads_in = options.reads_out})),
        count(reads),
        part(part_bytes),
        contents(pattern(count * part)),
        source(link.peer.expose(contents)),
        relay(link.qp.buffer(zeros(count * part))),
        target(link.peer.expose(zeros(word_bytes))) {}

  std::vector<Request> reads() const {
    std::vector<Request> all;
    for (size_t i = 0; i < count; ++i) {
      const auto at = static_cast<int64_t>(i * part);
      all.push_back(read(source.slice(at, part), relay.slice(at, part)).unsignaled());
    }
    return all;
  }
  Span last_word() const {
    return relay.slice(static_cast<int64_t>(count * part - word_bytes), word_bytes);
  }
  Request forward() const { return write(last_word(), target).fenced(); }

  // Posts the Reads and then `rest`, whose one signalled request is the fenced Write.
  void expect_forwarded(const std::vector<Request>& rest) const {
    relay.assign(zeros(count * part));
    target.assign(zeros(word_bytes));
    std::vector list = reads();
    list.insert(list.end(), rest.begin(), rest.end());
    ASSERT_THAT(link.qp.post(list), Accepted());
    expect_arrival();
  }
  void expect_arrival() const {
    ASSERT_THAT(link.qp.next_send_completion(), Succeeded(IBV_WC_RDMA_WRITE));
    settle(link.qp, link.peer);
    ASSERT_THAT(target, Holds(contents.slice(count * part - word_bytes, word_bytes)));
  }

  Connection link;
  size_t count;
  size_t part;
  Bytes contents;
  FarBuffer source;
  Buffer relay;
  FarBuffer target;
};

}  // namespace

CASE(behind_two_reads,
     must("A fenced request directly behind two Reads starts once the second has completed, time "
          "after time"),
     basis(fence_waits), needs(rdma_read), each(both_apis)) {
  const Relay relay(unhurried(), 2, long_transfer / 8);

  for (int round = 0; round < 4; ++round) relay.expect_forwarded({relay.forward()});
}

CASE(behind_more_reads_than_the_depth,
     must("A fenced request also waits for Reads that max_rd_atomic still holds back"),
     basis(fence_waits), needs(rdma_read), tags("smoke")) {
  const Relay relay({.reads_out = 1, .timeout = 18}, 5, long_transfer / 16);

  relay.expect_forwarded({relay.forward()});
}

CASE(in_a_post_of_its_own,
     must("A fenced request that is posted alone waits for Reads from earlier posts, and runs at "
          "once when they are over"),
     basis(fence_waits), needs(rdma_read), each(both_apis)) {
  const Relay relay(unhurried(), 2, long_transfer / 4);
  for (const Request& one : relay.reads()) ASSERT_THAT(relay.link.qp.post(one), Accepted());

  for (int again = 0; again < 2; ++again) {
    relay.target.assign(zeros(word_bytes));
    ASSERT_THAT(relay.link.qp.post(relay.forward()), Accepted());
    relay.expect_arrival();
  }
}

// A provider may fence the request behind a bind for its own ends, and more weakly.
CASE(behind_a_read_and_a_bind,
     must("A fenced request waits for an earlier Read although a window's bind lies between them"),
     basis(fence_waits), needs(rdma_read, type2_windows), each(both_apis)) {
  const Relay relay(unhurried(), 1, long_transfer / 2);
  const QueuePair& qp = relay.link.qp;
  const auto region =
      qp.buffer(pattern(8), {.access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND});
  const auto window = alloc_mw(IBV_MW_TYPE_2, qp.pd());
  const Request bind = bind_window(window, ibv_inc_rkey(window->rkey),
                                   {region.mr(), region.span().address, 8, IBV_ACCESS_REMOTE_READ});

  relay.expect_forwarded({bind.unsignaled(), relay.forward()});
}

CASE(on_an_empty_request,
     must("A fenced Write with no list waits for earlier Reads, and so holds back the requests "
          "behind it"),
     basis(fence_waits, ordering_table, queues_complete_in_order), needs(rdma_read),
     each(both_apis)) {
  const Relay relay(unhurried(), 2, long_transfer / 4);

  relay.expect_forwarded(
      {write(no_sges, relay.target).fenced().unsignaled(), write(relay.last_word(), relay.target)});
}

CASE(on_an_inline_request,
     must("A fenced inline Write does not change the bytes that an earlier Read returns"),
     basis(fence_waits), needs(rdma_read, inline_data)) {
  const Relay relay({.inline_bytes = small_inline_bytes, .timeout = 18}, 1, long_transfer / 2);
  const QueuePair& qp = relay.link.qp;
  const Span tail = relay.source.slice(long_transfer / 2 - word_bytes, word_bytes);

  ASSERT_THAT(
      qp.post(relay.reads()[0], write(qp.buffer(zeros(word_bytes)), tail).inlined().fenced()),
      Accepted());

  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_WRITE));
  EXPECT_THAT(relay.relay, Holds(relay.contents));
}

CASE(on_a_request_with_immediate_data,
     must("A fenced Send or Write with immediate data delivers the bytes that earlier Reads fetch, "
          "and its immediate"),
     basis(fence_waits), needs(rdma_read, send_immediate, write_immediate), each(both_apis)) {
  const Relay relay(unhurried(), 2, long_transfer / 8);
  const auto& [qp, peer] = relay.link;

  for (const Request& last : {send(relay.last_word()), write(relay.last_word(), relay.target)}) {
    relay.relay.assign(zeros(relay.contents.size()));
    relay.target.assign(zeros(word_bytes));
    SETUP_THAT(peer.post(receive(relay.target)), Accepted());
    std::vector list = relay.reads();
    list.push_back(last.with_immediate(0x01020304).fenced());
    ASSERT_THAT(qp.post(list), Accepted());

    ASSERT_THAT(qp.next_send_completion(), Succeeded());
    const Completion got = peer.next_receive_completion();
    ASSERT_THAT(got, Succeeded());
    EXPECT_TRUE(got.has_flag(IBV_WC_WITH_IMM) && got.immediate() == 0x01020304);
    EXPECT_THAT(relay.target,
                Holds(relay.contents.slice(relay.contents.size() - word_bytes, word_bytes)));
  }
}

CASE(
    many_fences_in_a_chain,
    must(
        "In a chain of Reads and fenced Writes that laps the send queue, each Write passes on what "
        "its Read fetched"),
    basis(fence_waits, ordering_table, reads_see_earlier_data), needs(rdma_read), each(both_apis)) {
  auto [qp, peer] = connect({.send_depth = 6, .timeout = 18}, {.api = Api::post_send});
  const int64_t links = (qp.granted().max_send_wr / 3 + 2) * 3, bytes = 80;
  const auto far = peer.expose(pattern(bytes) + zeros(links * bytes));
  const auto near = qp.buffer(zeros(links * bytes));

  for (int64_t first = 0; first < links; first += 3) {
    std::vector<Request> list;
    for (int64_t at = first * bytes; at < (first + 3) * bytes; at += bytes) {
      list.push_back(read(far.slice(at, bytes), near.slice(at, bytes)).unsignaled());
      list.push_back(write(near.slice(at, bytes), far.slice(at + bytes, bytes)).fenced());
    }
    ASSERT_THAT(qp.post(list), Accepted());
    for (int i = 0; i < 3; ++i)
      ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_WRITE));
  }

  settle(qp, peer);
  EXPECT_THAT(far.bytes().slice(links * bytes, bytes), Holds(pattern(bytes)));
}

CASE(behind_a_read_and_an_atomic,
     must("A fenced request waits for an atomic that follows a Read, and sends its result"),
     basis(fence_waits), needs(rdma_read, atomics)) {
  const Relay relay(unhurried(), 1, long_transfer / 2);
  const Buffer result = relay.link.qp.buffer(zeros(word_bytes));
  const Span tail = relay.source.slice(long_transfer / 2 - word_bytes, word_bytes);

  relay.expect_forwarded(
      {fetch_add(tail, 0, result).unsignaled(), write(result, relay.target).fenced()});
}

CASE(
    behind_a_read_that_fails,
    must("A fenced Write behind a Read that the peer denies changes nothing, and does not succeed"),
    basis(fence_waits), needs(rdma_read)) {
  auto [qp, peer] = connect(unhurried());
  const auto target = peer.expose(zeros(checked_length));
  const auto relay = qp.buffer(pattern(checked_length));

  ASSERT_THAT(qp.post(read(with_wrong_rkey(target), relay), write(relay, target).fenced()),
              Accepted());

  ASSERT_THAT(qp.next_send_completion(), Failed());
  EXPECT_THAT(qp.next_send_completion(), Failed());
  EXPECT_THAT(target.peek(), Holds(zeros(checked_length)));
}

CASE(
    at_both_ends_at_once,
    must("A QP whose fenced request waits for a Read still answers the Reads that the peer's fence "
         "waits for"),
    basis(fence_waits), needs(rdma_read)) {
  const Relay relay(unhurried(), 2, long_transfer / 4);
  const auto& [qp, peer] = relay.link;
  const Buffer source = qp.expose(pattern(long_transfer / 2, 1));
  const FarBuffer far_relay = peer.buffer(zeros(source.size()));
  const Buffer sink = qp.receive_into(zeros(word_bytes));
  const size_t tail = source.size() - word_bytes;

  ASSERT_THAT(peer.post(read(source, far_relay).unsignaled(),
                        send(far_relay.slice(static_cast<int64_t>(tail), word_bytes)).fenced()),
              Accepted());
  relay.expect_forwarded({relay.forward()});

  ASSERT_THAT(qp.next_receive_completion(), Received(word_bytes));
  EXPECT_THAT(sink, Holds(source.bytes().slice(tail, word_bytes)));
}
