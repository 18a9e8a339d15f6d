// Receives that ibv_post_srq_recv accepts.
#include "shared_queue.h"

using namespace conform;

namespace {

const Source posts = man("ibv_post_srq_recv.3", "posts a linked list of requests to the SRQ");
const Source actual_values =
    man("ibv_create_srq.3", "the request is updated with the values of the SRQ that was created");

}  // namespace

CASE(max_wr_receives_are_all_used,
     must("A list of max_wr receives is accepted, and each is used once, under its own wr_id"),
     basis(posts, actual_values), needs(shared_receive_queue), each(qp_type(rc, ud))) {
  SharedQueue srq(5);
  const Connection link = srq.attach(*qp_type);
  const uint32_t depth = std::min(srq.granted().max_wr, 512U);

  ASSERT_THAT(post_to(srq, srq.prepare(depth)), Accepted());

  EXPECT_THAT(srq.deliver(link, depth), Delivered());
}

CASE(a_deep_srq_tells_its_receives_apart,
     must("Each of more than 256 receives that wait in an SRQ completes under its own wr_id"),
     basis(posts, man("ibv_poll_cq.3", "wr_id is that of the completed request")),
     needs(shared_receive_queue)) {
  constexpr uint32_t depth = 260;
  SharedQueue srq(depth);

  ASSERT_THAT(post_to(srq, srq.prepare(depth)), Accepted());

  EXPECT_THAT(srq.deliver(srq.attach(), depth), Delivered());
}

CASE(a_polled_receive_frees_its_slot,
     must("A full SRQ takes a new receive after each completion is polled, for three laps"),
     basis(actual_values,
           iwarp_verbs("6.3.5", "once a completion is polled, another WR can be posted at once")),
     needs(shared_receive_queue)) {
  SharedQueue srq(3);
  const Connection link = srq.attach();
  const size_t depth = std::min(srq.granted().max_wr, 64U);
  srq.stock(depth);

  for (const Receive& next : srq.prepare(3 * depth + 1)) {
    ASSERT_THAT(srq.deliver(link), Delivered());
    ASSERT_THAT(post_to(srq, {next}), Accepted());
  }
}

CASE(a_receive_scatters_to_max_sge,
     must("A receive scatters a message over max_sge entries of unequal lengths, in their order"),
     basis(posts, actual_values), needs(shared_receive_queue), each(qp_type(rc, ud))) {
  const SharedQueue srq(4, std::min(3, device().attr.max_srq_sge));
  const auto [qp, peer] = srq.attach(*qp_type);
  std::vector<Buffer> sinks;
  size_t length = 0;
  for (size_t i = 0; i < std::min(srq.granted().max_sge, 8U); ++i) {
    sinks.push_back(qp.buffer(zeros(11 + 3 * i), {.header = i == 0 ? qp.header_bytes() : 0}));
    length += sinks.back().size();
  }

  ASSERT_THAT(post_to(srq, {receive(std::vector<Span>(sinks.begin(), sinks.end()))}), Accepted());

  SETUP_THAT(peer.post(send(peer.buffer(pattern(length)))), Accepted());
  ASSERT_THAT(qp.next_receive_completion(), Received(qp.header_bytes() + length));
  EXPECT_THAT(peer.next_send_completion(), Succeeded(IBV_WC_SEND));
  Bytes joined;
  for (const Buffer& sink : sinks) joined = joined + sink.bytes();
  EXPECT_THAT(joined, Holds(pattern(length)));
}

CASE(an_empty_entry_takes_no_bytes,
     should("An empty entry between two others in a receive of an SRQ takes no bytes"),
     basis(posts, practice("lists are built with a fixed entry for an optional part")),
     needs(shared_receive_queue)) {
  const SharedQueue srq(4, 3);
  const auto [qp, peer] = srq.attach();
  // The empty entry points at registered memory, so that bytes which go there do no harm.
  const auto head = qp.buffer(zeros(70)), gap = qp.buffer(zeros(90)), tail = qp.buffer(zeros(90));

  ASSERT_THAT(post_to(srq, {receive({head, gap.slice(0, 0), tail})}), Accepted());

  SETUP_THAT(peer.post(send(peer.buffer(pattern(160)))), Accepted());
  ASSERT_THAT(qp.next_receive_completion(), Received(160));
  EXPECT_THAT(gap, Unchanged());
  EXPECT_THAT(head.bytes() + tail.bytes(), Holds(pattern(160)));
}

CASE(a_receive_needs_no_sge, should("A receive with no SGE takes a Send of no bytes"),
     basis(practice("receives that serve only as notifications are posted without a buffer")),
     needs(shared_receive_queue)) {
  const SharedQueue srq;
  const auto [qp, peer] = srq.attach();

  ASSERT_THAT(post_to(srq, {receive(no_sges)}), Accepted());

  SETUP_THAT(peer.post(send(no_sges)), Accepted());
  EXPECT_THAT(qp.next_receive_completion(), Received(0));
  EXPECT_THAT(peer.next_send_completion(), Succeeded(IBV_WC_SEND));
}

CASE(threads_post_at_the_same_time,
     must("Receives that several threads post to one SRQ at the same time are each used once"),
     basis(posts, man("ibv_alloc_td.3", "by default every verbs object is safe for many threads")),
     needs(shared_receive_queue), tags("field-report")) {
  constexpr size_t threads = 3;
  constexpr size_t share = 20;
  SharedQueue srq(threads * share);
  const auto ready = std::make_shared<std::atomic<size_t>>(0);
  std::vector<Background<Status>> posters;

  for (size_t i = 0; i < threads; ++i) {
    posters.push_back(in_background(
        [ready, to = static_cast<ibv_srq*>(srq), receives = srq.prepare(share)]() -> Status {
          for (++*ready; *ready < threads;) sched_yield();
          for (const Receive& one : receives) {
            if (const Posted posted = post_to(to, {one}); !posted.ok()) return posted;
          }
          return {};
        }));
  }

  for (const auto& poster : posters) ASSERT_THAT(poster.result(), Accepted());
  EXPECT_THAT(srq.deliver(srq.attach(), threads * share), Delivered());
}
