// Objects in a thread domain, which one thread at a time uses without the provider's locks.
#include "../../semantics/threads/together.h"
#include "domain_objects.h"

using namespace conform;

namespace {

const Source one_thread =
    man("ibv_alloc_td.3", "objects of a thread domain only lose the locks against other threads");
const Source frees =
    man("ibv_alloc_td.3", "ibv_dealloc_td frees the domain, after its objects have been destroyed");

Owned<ibv_td> new_td() {
  auto td = alloc_td();
  require(td, "ibv_alloc_td");
  return td;
}

// A QP that sends to itself, so that a thread needs nothing else.
struct Loop {
  explicit Loop(ibv_pd* parent) : qp({}, {.pd = parent}) { qp.advance(IBV_QPS_RTS); }

  void expect_a_round_trip(unsigned round) const {
    source.assign(pattern(100, round));
    ASSERT_THAT(qp.post(receive(sink)), Accepted());
    ASSERT_THAT(qp.post(send(source)), Accepted());
    ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND));
    ASSERT_THAT(qp.next_receive_completion(), Received(100));
    ASSERT_THAT(sink, Holds(pattern(100, round)));
  }

  QueuePair qp;
  Buffer source = qp.buffer(zeros(100));
  Buffer sink = qp.buffer(zeros(100));
};

}  // namespace

CASE(its_qps_may_take_turns,
     must("QPs of one thread domain, in two parent domains, carry messages in turn"),
     basis(one_thread), needs(thread_domains, parent_domains, rc_qp, ib_or_roce)) {
  const auto td = new_td();
  const auto first = parent_of(device().pd, td), second = parent_of(alloc_pd(), td);
  const std::array loops{Loop(first), Loop(first), Loop(second)};

  for (unsigned round = 0; round < 9; ++round) loops.at(round % 3).expect_a_round_trip(round);
}

CASE(two_domains_work_at_once,
     must("Two threads, each with a QP in a thread domain of its own, carry messages at once"),
     basis(one_thread), needs(thread_domains, parent_domains, rc_qp, ib_or_roce)) {
  const std::array loops{Loop(parent_of(device().pd, new_td())),
                         Loop(parent_of(device().pd, new_td()))};

  together(2, [&](size_t thread) {
    for (unsigned round = 0; round < 20; ++round) loops.at(thread).expect_a_round_trip(round);
  });
}

CASE(a_parent_domain_keeps_it,
     should("Freeing a thread domain gives a positive errno until its parent domain is gone"),
     basis(frees), needs(thread_domains, parent_domains)) {
  const auto td = new_td();
  const auto parent = parent_of(device().pd, td);

  ASSERT_THAT(td.destroy(), ReturnsPositiveErrno());

  ASSERT_THAT(parent.destroy(), Succeeds());
  EXPECT_THAT(td.destroy(), Succeeds());
}

CASE(freeing_it_harms_no_other_qp,
     must("After a thread domain has been freed, QPs of another domain and of none work on"),
     basis(frees), needs(thread_domains, parent_domains, rc_qp, ib_or_roce)) {
  const auto td = new_td();
  const std::array loops{Loop(parent_of(device().pd, new_td())), Loop(device().pd)};

  ASSERT_THAT(td.destroy(), Succeeds());

  for (const Loop& loop : loops) loop.expect_a_round_trip(0);
  Loop(parent_of(device().pd, new_td())).expect_a_round_trip(0);
}

CASE(domains_come_and_go_without_a_trace,
     should("Thread domains that are freed in turn add no mappings of the device"),
     basis(frees, practice("thread pools allocate a domain for each new thread")),
     needs(thread_domains)) {
  require(new_td().destroy(), "ibv_dealloc_td");
  const size_t mappings = device_mappings();

  for (int i = 0; i < 20; ++i) ASSERT_THAT(new_td().destroy(), Succeeds());

  EXPECT_EQ(device_mappings(), mappings);
}
