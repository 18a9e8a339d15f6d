// A refused or aborted request must leave its queue as it was. Providers build a request in place,
// and have to take back every index that they moved, wherever in the ring that happens.
#include "../../semantics/geometry/rings.h"
#include "batch.h"
#include "flawed_requests.h"

using namespace conform;

namespace {

const Source stops_at_the_failure =
    man("ibv_post_send.3", "posting stops at the first failure, which bad_wr names");
const Source receives_stop_too =
    man("ibv_post_recv.3", "posting stops at the first failure, which bad_wr names");
const Source batch_is_dropped =
    man("ibv_wr_post.3", "a batch that fails or is aborted is discarded as a whole");
const Parameter<bool> shared{{"rq", false}, {"srq", true, {shared_receive_queue}}};

// More than fits, even where a provider has rounded the depth up without saying so.
size_t too_many_for(const Ring& ring) { return 2 * ring.depth + 70; }

Ring wide_ring(Api api, uint32_t inline_bytes = 0) {
  return send_ring({.send_depth = 5,
                    .send_sges = static_cast<uint32_t>(std::min(5, device().attr.max_sge)),
                    .inline_bytes = inline_bytes,
                    .api = api});
}

// A whole queue of the widest requests, and with the closing Send one slot more.
Deviation fill_once(const Ring& ring, size_t length = 40) {
  const ibv_wr_opcode opcode = ring.qp.options().type == ud ? IBV_WR_SEND : IBV_WR_RDMA_WRITE;
  return Workload(ring, Shapes(ring.depth, {opcode, length, ring.entries})).run(ring.depth);
}

}  // namespace

CASE(an_overflow_leaves_the_ring_in_step,
     must("After requests of any size have overflowed the send queue, at any position, those that "
          "fitted run and the whole depth is free again"),
     basis(stops_at_the_failure, granted_caps), needs(rc_qp)) {
  const Ring ring = wide_ring(Api::post_send);

  for (uint32_t entries = 1; entries <= std::min(ring.entries, 8U); ++entries) {
    Workload work(ring, Shapes(too_many_for(ring), {IBV_WR_RDMA_WRITE, 16, entries}));
    // A small request first, so that the wide ones do not end where the ring does.
    work[0].spans.resize(1);
    const Posted posted = ring.qp.post_uncounted(work.requests(0, work.size()));
    require_refusal(posted);
    ASSERT_GE(posted.bad_index, ring.depth) << entries << " SGEs";
    ASSERT_THAT(work.collect(0, posted.bad_index), RanAsPosted());
    ASSERT_THAT(fill_once(ring), RanAsPosted()) << entries << " SGEs";
  }
}

CASE(an_overflow_overwrites_nothing,
     must("Posts that are refused by a send queue full of waiting Sends change none of them"),
     basis(stops_at_the_failure, granted_caps), needs(ib_or_roce, rc_qp), each(both_apis)) {
  const Ring ring = send_ring({.send_depth = 5}, {.min_rnr_timer = 14});
  Workload work(ring, Shapes(too_many_for(ring)));
  size_t fitted = 0;
  while (fitted < work.size() && ring.qp.post_uncounted({work[fitted]}).ok()) ++fitted;
  if (fitted == work.size()) unsupported("the device does not refuse this when it is posted");
  ASSERT_GE(fitted, ring.depth);

  for (int i = 0; i < 3; ++i) ASSERT_THAT(ring.qp.post_uncounted({work[fitted]}), Refused());

  for (size_t i = 0; i < fitted; ++i) {
    work.post_receives(i, i + 1);
    ASSERT_THAT(work.collect(i, i + 1), RanAsPosted());
  }
  EXPECT_THAT(work.finish(), RanAsPosted());
}

CASE(flawed_sends_take_no_slot,
     must("After more flawed Sends were refused than the send queue holds, its whole depth is free "
          "and works"),
     basis(stops_at_the_failure, batch_is_dropped), each(flaw, both_apis)) {
  for (const ibv_qp_type type : offered({rc, ud})) {
    const Ring ring = send_ring({.type = type, .send_depth = 5, .send_sges = 3});
    const Request flawed = (*flaw)(ring.qp);

    for (int round = 0; round < 2; ++round) {
      for (size_t i = 0; i <= ring.depth; ++i) require_refusal(ring.qp.post(flawed));
      ASSERT_THAT(fill_once(ring), RanAsPosted());
    }
  }
}

CASE(a_refusal_does_not_hold_back_its_list,
     must("The one, two or three requests before a refused one complete with no further post, at "
          "any position of the ring"),
     basis(stops_at_the_failure), needs(rc_qp), each(flaw)) {
  const Ring ring = send_ring({.send_depth = 5});
  const Request flawed = (*flaw)(ring.qp);
  Workload work(ring, assorted(rc, 3 * ring.depth));

  for (size_t first = 0, round = 0; first < work.size(); ++round) {
    const size_t end = std::min(work.size(), first + 1 + round % 3);
    std::vector list = work.requests(first, end);
    list.push_back(flawed);
    work.post_receives(first, end);
    const Posted posted = ring.qp.post(list);
    require_refusal(posted);
    ASSERT_EQ(posted.bad_index, end - first);
    ASSERT_THAT(work.collect(first, end), RanAsPosted());
    first = end;
  }

  EXPECT_THAT(work.finish(), RanAsPosted());
}

CASE(
    a_dropped_batch_gives_its_slots_back,
    must(
        "After a batch of wide requests has overflowed the queue and been refused, the whole depth "
        "is free"),
    basis(batch_is_dropped, granted_caps), needs(wr_api, rc_qp)) {
  const Ring ring = send_ring({.send_depth = 5, .api = Api::wr});
  const FarBuffer target = ring.peer.expose(zeros(8));
  const std::vector batch(too_many_for(ring), write(ring.qp.buffer(pattern(8)), target));

  for (int round = 0; round < 3; ++round) {
    require_refusal(ring.qp.post_uncounted(batch));
    // One byte in each entry. Lists of unequal entries are the subject of other cases.
    ASSERT_THAT(fill_once(ring, ring.entries), RanAsPosted()) << "round " << round;
  }

  EXPECT_THAT(target, Unchanged());
}

CASE(an_abort_leaves_waiting_requests_alone,
     must("Aborting a batch of wide requests, at any position of the ring, changes neither the "
          "requests before it nor those after it"),
     basis(batch_is_dropped), needs(wr_api, rc_qp)) {
  const Ring ring = wide_ring(Api::wr);
  const FarBuffer target = ring.peer.expose(zeros(40));
  const Request aborted =
      write(scattered(ring.qp.buffer(pattern(80)), 40, ring.entries), target).fenced();
  Workload work(ring, Shapes(2 * ring.depth + 2));

  for (size_t i = 0; i < work.size(); i += 2) {
    work.post_receives(i, i + 2);
    ASSERT_THAT(ring.qp.post(work[i]), Accepted());
    ibv_wr_start(ring.qp.extended());
    for (size_t n = 0; n <= i % 3; ++n) build_request(ring.qp.extended(), aborted);
    ibv_wr_abort(ring.qp.extended());
    ASSERT_THAT(ring.qp.post(work[i + 1]), Accepted());
    ASSERT_THAT(work.collect(i, i + 2), RanAsPosted());
  }

  EXPECT_THAT(work.finish(), RanAsPosted());
  EXPECT_THAT(target, Unchanged());
}

CASE(
    flawed_receives_take_no_slot,
    must(
        "After more flawed receives were refused than the queue holds, its whole depth is free and "
        "works"),
    basis(receives_stop_too, granted_caps, granted_srq), each(shared)) {
  const Ring ring =
      receive_ring({.type = offered({rc, ud})[0], .receive_depth = 5, .srq = *shared});
  const size_t entries =
      Peer::run([] { return std::max(device().attr.max_sge, device().attr.max_srq_sge); });
  const Receive flawed = receive(std::vector<Span>(entries + 1, ring.peer.buffer(zeros(8))));

  for (int round = 0; round < 2; ++round) {
    for (size_t i = 0; i <= ring.depth; ++i) require_refusal(ring.peer.post(flawed));
    ASSERT_THAT(Workload(ring, Shapes(ring.depth)).run(ring.depth), RanAsPosted());
  }
}

CASE(a_wrapped_receive_queue_overflows_cleanly,
     must("Each time a receive queue is overfilled, also once it has wrapped, it takes its whole "
          "depth and the refused receives overwrite none that it took"),
     basis(receives_stop_too, granted_caps, granted_srq), needs(rc_qp), each(shared)) {
  const Ring ring = receive_ring({.receive_depth = 5, .srq = *shared});
  const Request message = send(ring.qp.buffer(pattern(8)));
  const size_t count = too_many_for(ring);
  const FarBuffer sinks = ring.peer.buffer(zeros(8 * count));
  std::vector<Receive> list;
  for (size_t i = 0; i < count; ++i) {
    list.push_back(receive(sinks.slice(static_cast<int64_t>(8 * i), 8)).id(i));
  }

  for (int round = 0; round < 3; ++round) {
    sinks.assign(zeros(8 * count));
    const Posted posted = ring.peer.post(list);
    require_refusal(posted);
    ASSERT_GE(posted.bad_index, ring.depth) << "round " << round;
    Bytes expected = zeros(8 * count);
    for (int i = 0; i < posted.bad_index; ++i) {
      SETUP_THAT(ring.qp.post(message), Accepted());
      ASSERT_THAT(ring.qp.next_send_completion(), Succeeded());
      ASSERT_THAT(ring.peer.next_receive_completion(), Received(8));
      expected = expected.with(8 * static_cast<size_t>(i), pattern(8));
    }
    ASSERT_THAT(sinks, Holds(expected)) << "round " << round;
    ASSERT_THAT(send_one(ring.qp, ring.peer), Delivered());
  }
}
