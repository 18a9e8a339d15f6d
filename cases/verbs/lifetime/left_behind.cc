// What stays behind after every kind of object, after every refusal, and after real use.
#include "../mr/transfer.h"
#include "../refusals/mistakes.h"
#include "process_memory.h"

using namespace conform;
using testing::IsEmpty;

namespace {

const Source long_running =
    practice("servers create and destroy objects for months, within fixed limits");
const Source inherits = practice("a child inherits all memory that no live object uses");

// The attempts that raise the heap in every one of several rounds. A cache fills and then stays.
std::vector<std::string> leaking_heap([[maybe_unused]] const std::vector<Attempt>& attempts) {
#if __GLIBC_PREREQ(2, 33)
  const Parents parents;
  std::vector<std::string> names;
  for (const Attempt& attempt : attempts) {
    constexpr int rounds = 4, cycles = 8;
    bool grows = true;
    for (int round = 0; round < rounds && grows; ++round) {
      const size_t before = heap_in_use();
      for (int i = 0; i < cycles; ++i) attempt.make(parents);
      grows = heap_in_use() > before;
    }
    if (grows) names.emplace_back(attempt.name);
  }
  return names;
#else
  skip("the C library cannot report its heap: build against glibc 2.33 or later");
#endif
}

// In a context of its own, so that the provider's caches go with it.
void make_in_passing(const std::vector<Attempt>& attempts) {
  const Scope scope;
  const Parents parents(open_context());
  for (const Attempt& attempt : attempts) attempt.make(parents);
}

struct Holdings {
  long descriptors = static_cast<long>(open_descriptors());
  long mappings = static_cast<long>(device_mappings());
  long pinned = pinned_kibibytes();
};

// The first run fills whatever the harness and the provider keep for good.
void expect_nothing_left_by(const std::function<void()>& work) {
  work();
  const Holdings before;

  work();

  const Holdings after;
  EXPECT_FALSE(after.descriptors > before.descriptors);
  EXPECT_FALSE(after.mappings > before.mappings);
  EXPECT_FALSE(after.pinned > before.pinned) << after.pinned - before.pinned << " KiB";
}

void use_and_break_a_connection() {
  const Scope scope;
  const auto link = connect({.fresh = true});
  const Buffer memory = link.qp.expose(pattern(5000));
  SETUP_THAT(all_transfers(link, memory, memory.data()), MovesTheData());
  if (has(atomics)) {
    SETUP_THAT(Transfer(link, Use::atomic_target, memory, memory.data()), MovesTheData());
  }
  link.qp.receive_into(zeros(8));
  require(link.qp.move_to(IBV_QPS_ERR), "ibv_modify_qp to IBV_QPS_ERR");
}

long withheld_after(const std::vector<Attempt>& attempts) {
  require(ibv_fork_init(), "ibv_fork_init");
  has(rc_qp);  // Opens the case's own context, which stays.
  const long before = withheld_kibibytes();
  make_in_passing(attempts);
  return withheld_kibibytes() - before;
}

}  // namespace

CASE(no_kind_of_object_leaks_heap,
     should("Extended queues, windows, domains and the other optional objects free all their heap"),
     basis(long_running)) {
  EXPECT_THAT(leaking_heap(valid_requests), IsEmpty());
}

CASE(no_refusal_leaks_heap,
     should("A creating verb that refuses a bad argument frees the heap that it had taken"),
     basis(long_running)) {
  EXPECT_THAT(leaking_heap(all_mistakes()), IsEmpty());
}

CASE(no_kind_of_object_outlasts_its_context,
     should("A closed context that held every kind of object leaves no descriptor, mapping or "
            "pinned page"),
     basis(long_running)) {
  expect_nothing_left_by([] { make_in_passing(valid_requests); });
}

CASE(no_refusal_keeps_kernel_resources,
     should("Refused creations add no descriptor, mapping or pinned page to a live context"),
     basis(long_running)) {
  const Parents parents;

  expect_nothing_left_by([&] {
    for (const Attempt& attempt : all_mistakes()) attempt.make(parents);
  });
}

CASE(destroyed_objects_unpin_their_pages,
     should("Each kind of object gives its pinned pages back while its context stays open"),
     basis(long_running)) {
  const Parents parents;

  expect_nothing_left_by([&] {
    for (const Attempt& attempt : valid_requests) attempt.make(parents);
  });
}

CASE(a_used_connection_leaves_nothing,
     should("A QP that carried every operation and then failed leaves no descriptor, mapping or "
            "pinned page"),
     basis(long_running), needs(rc_qp)) {
  expect_nothing_left_by(use_and_break_a_connection);
}

CASE(
    destroyed_objects_are_inherited_again,
    should("With fork support on, destroyed objects of every kind withhold no memory from a child"),
    basis(inherits), needs(fresh_process)) {
  EXPECT_FALSE(withheld_after(valid_requests) > 0);
}

CASE(refusals_withhold_nothing_from_a_child,
     should("With fork support on, a refused CQ, QP or SRQ withholds no memory from a child"),
     basis(inherits), needs(fresh_process)) {
  EXPECT_FALSE(withheld_after(all_mistakes()) > 0);
}

CASE(live_queues_share_no_page_with_the_heap,
     should("With fork support on, a child inherits the heap blocks around live queues"),
     basis(inherits), needs(fresh_process)) {
  require(ibv_fork_init(), "ibv_fork_init");
  std::vector<Bytes> blocks;
  const auto allocate = [&] {
    for (size_t size = 24; size < 6000; size *= 3) blocks.push_back(pattern(size));
  };
  allocate();
  const Parents parents;
  allocate();
  const QueuePair qp(parents.type);
  allocate();
  if (has(shared_receive_queue)) create_srq();
  allocate();

  const ChildEnd end = in_child_process([&] {
    for (const Bytes& block : blocks) ASSERT_TRUE(block == pattern(block.size()));
  });

  EXPECT_THAT(end, Returned());
}
