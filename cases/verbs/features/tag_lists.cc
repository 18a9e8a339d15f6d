// A tag-matching SRQ's list: its sizes, the operations on it, and keeping it in step with software.
#include "tag_queue.h"

using namespace conform;

namespace {

const Source has_limits =
    man("ibv_query_device_ex.3", "tm_caps gives the most tags, list operations and SGEs");
const Source has_sizes =
    man("ibv_create_srq_ex.3", "tm_cap sets the list's size, and the operations outstanding");
const Source signals =
    man("ibv_post_srq_ops.3", "IBV_OPS_SIGNALED asks for a completion with the operation's wr_id");
const Source returns_errno = man("ibv_post_srq_ops.3", "returns 0, or an errno on failure");
const Source asks_for_sync =
    man("ibv_post_srq_ops.3", "IBV_WC_TM_SYNC_REQ says that the count has to be brought in step");
const Source suspends = practice(
    "rdma-core's tag_matching.md: after an unexpected message, new entries wait until software has "
    "reported it");

constexpr uint64_t stray_tag = 99;

ibv_cq* extended_cq_for_tags() { return ibv_cq_ex_to_cq(create_cq_with(IBV_WC_EX_WITH_TM_INFO)); }

}  // namespace

CASE(
    the_capabilities_are_usable,
    should("A device with IBV_TM_CAP_RC has room for a tag, an operation, an SGE and both headers"),
    basis(has_limits), needs(tag_matching)) {
  const ibv_tm_caps caps = advertised().tm_caps;

  EXPECT_GE(caps.max_num_tags, 1U);
  EXPECT_GE(caps.max_ops, 1U);
  EXPECT_GE(caps.max_sge, 1U);
  EXPECT_GE(caps.max_rndv_hdr_size, sizeof(ibv_tmh) + sizeof(ibv_rvh));
}

CASE(the_list_holds_the_advertised_tags,
     should("A list of max_num_tags entries can be filled, and its first and last entries match"),
     basis(has_limits, has_sizes), needs(tag_matching)) {
  const uint32_t count = std::min(advertised().tm_caps.max_num_tags, 1024U);
  const TagQueue queue({.max_num_tags = count, .max_ops = 4});

  for (uint32_t tag = 1; tag <= count; ++tag) queue.add(add_tag(tag, tag, queue.tagged));

  EXPECT_THAT(queue.deliver(eager(count)), Fills(count));
  if (count > 1) {
    EXPECT_THAT(queue.deliver(eager(1)), Fills(1));
  }
}

CASE(a_list_above_the_limit_is_refused,
     should("An SRQ for twice the advertised number of tags is refused, with errno set"),
     basis(has_limits), needs(tag_matching)) {
  const ibv_tm_cap sizes{.max_num_tags = 2 * advertised().tm_caps.max_num_tags + 2, .max_ops = 4};
  ibv_cq* cq = extended_cq_for_tags();
  errno = 0;

  EXPECT_THAT(create_tag_matching_srq(cq, sizes), RefusedWithACause());
}

CASE(an_srq_with_entries_can_be_destroyed,
     should("A tag-matching SRQ that still has entries can be destroyed, and then its CQ too"),
     basis(man("ibv_create_srq_ex.3", "ibv_destroy_srq fails while a QP uses the SRQ"),
           practice("a program that ends has receives that were never matched")),
     needs(tag_matching)) {
  const TagQueue queue;
  queue.add(add_tag(1, 7, queue.tagged));
  require(queue.link.qp.destroy(), "ibv_destroy_qp");

  ASSERT_THAT(queue.srq.destroy(), Succeeds());

  EXPECT_THAT(queue.cq.destroy(), Succeeds());
}

CASE(the_list_works_after_a_refused_destruction,
     should("After ibv_destroy_srq has failed for an attached QP, entries can still be added"),
     basis(man("ibv_create_srq_ex.3", "ibv_destroy_srq fails while a QP uses the SRQ"),
           practice("a call that fails changes nothing")),
     needs(tag_matching)) {
  const TagQueue queue;

  ASSERT_THAT(queue.srq.destroy(), Fails());

  queue.add(add_tag(1, 7, queue.tagged));
  EXPECT_THAT(queue.deliver(eager(7)), Fills(1));
}

CASE(the_limit_counts_plain_receives,
     should("A tag-matching SRQ raises its limit event when too few plain receives remain"),
     basis(man("ibv_modify_srq.3", "the event comes when the receives drop below the limit")),
     needs(tag_matching)) {
  const TagQueue queue;
  ibv_srq_attr attr{.srq_limit = TagQueue::plain_receives - 1};
  require_supported(ibv_modify_srq(queue.srq, &attr, IBV_SRQ_LIMIT), "ibv_modify_srq");

  for (int i = 0; i < 3; ++i) SETUP_THAT(queue.deliver(eager(stray_tag)), IsUnexpected());

  EXPECT_THAT(next_async_event(queue.srq), Raised(IBV_EVENT_SRQ_LIMIT_REACHED));
}

CASE(each_operation_completes_as_itself,
     must("Signalled operations of one list each complete with their own opcode and 64-bit wr_id"),
     basis(signals), needs(tag_matching)) {
  constexpr uint64_t id = 0xfedcba9876543210;
  const TagQueue queue;
  std::array list{add_tag(1, 7, queue.tagged).id(id), list_operation(IBV_WR_TAG_SYNC).id(id + 1),
                  delete_tag(queue.add(add_tag(2, 8, queue.tagged))).id(id + 2)};

  ASSERT_THAT(queue.post(list), Accepted());

  std::array seen{queue.next(), queue.next(), queue.next()};
  std::ranges::sort(seen, {}, &TagCompletion::wr_id);
  EXPECT_THAT(seen[0], Reports(IBV_WC_TM_ADD, id));
  EXPECT_THAT(seen[1], Reports(IBV_WC_TM_SYNC, id + 1));
  EXPECT_THAT(seen[2], Reports(IBV_WC_TM_DEL, id + 2));
}

CASE(an_unsignalled_operation_is_silent,
     must("An addition without IBV_OPS_SIGNALED gives no completion, and its entry matches"),
     basis(signals), needs(tag_matching)) {
  const TagQueue queue;

  ASSERT_THAT(queue.post(add_tag(1, 7, queue.tagged).without(IBV_OPS_SIGNALED)), Accepted());

  ASSERT_THAT(queue.run(list_operation(IBV_WR_TAG_SYNC).id(5)), Reports(IBV_WC_TM_SYNC, 5));
  EXPECT_THAT(queue.deliver(eager(7)), Takes(1));
}

CASE(max_ops_can_be_outstanding,
     must("As many operations as the SRQ was created for are accepted before any is polled"),
     basis(has_sizes), needs(tag_matching)) {
  const uint32_t count = std::min(advertised().tm_caps.max_ops, 33U);
  const TagQueue queue({.max_num_tags = 1, .max_ops = count});

  for (uint32_t i = 0; i < count; ++i) {
    ASSERT_THAT(queue.post(list_operation(IBV_WR_TAG_SYNC).id(5)), Accepted()) << i;
  }

  for (uint32_t i = 0; i < count; ++i) ASSERT_THAT(queue.next(), Reports(IBV_WC_TM_SYNC, 5)) << i;
}

CASE(a_handle_names_one_entry,
     must("Entries with one tag have different handles, and deleting one leaves the others"),
     basis(man("ibv_post_srq_ops.3", "a handle identifies its entry uniquely")),
     needs(tag_matching)) {
  const TagQueue queue;
  std::vector<uint32_t> handles;
  for (const uint64_t entry : {1, 2, 3})
    handles.push_back(queue.add(add_tag(entry, 7, queue.tagged)));
  ASSERT_EQ(std::set(handles.begin(), handles.end()).size(), 3U);

  ASSERT_THAT(queue.run(delete_tag(handles[1]).id(5)), Reports(IBV_WC_TM_DEL, 5));

  const std::set matched{queue.deliver(eager(7)).wr_id, queue.deliver(eager(7)).wr_id};
  EXPECT_THAT(matched, testing::ElementsAre(1, 3));
}

CASE(deleting_a_consumed_entry_fails,
     must("Deleting an entry that a message has just consumed completes with IBV_WC_TM_ERR"),
     basis(man("ibv_post_srq_ops.3", "a deletion that loses to a match gives that status")),
     needs(tag_matching)) {
  const TagQueue queue;
  const uint32_t handle = queue.add(add_tag(1, 7, queue.tagged));
  TagQueue::send_from(queue.link.peer, eager(7));

  ASSERT_THAT(queue.post(delete_tag(handle).id(5)), Accepted());

  TagCompletion completion = queue.next();
  while (completion.arrived && completion.wr_id == 1) completion = queue.next();
  EXPECT_EQ(completion.symbol(), "IBV_WC_TM_ERR, wr_id 5");
}

CASE(places_in_the_list_are_used_again,
     should("Entries that were matched or deleted make room for new ones, lap after lap"),
     basis(has_sizes), needs(tag_matching)) {
  const TagQueue queue({.max_num_tags = 2, .max_ops = 2});
  const auto message = queue.link.peer.buffer(eager(7));

  for (uint64_t entry = 1; entry <= 12; ++entry) {
    const uint32_t doomed = queue.add(add_tag(0, 7, queue.tagged));
    queue.add(add_tag(entry, 7, queue.tagged));
    ASSERT_THAT(queue.run(delete_tag(doomed).id(5)), Reports(IBV_WC_TM_DEL, 5));
    SETUP_THAT(queue.link.peer.post(send(message)), Accepted());
    ASSERT_THAT(queue.next(), Fills(entry));
  }
}

CASE(a_full_list_refuses_an_entry,
     should("An addition to a full list gives a positive errno, and the entries before it stay"),
     basis(returns_errno, man("ibv_post_srq_ops.3", "max_num_tags limits the size of the list")),
     needs(tag_matching)) {
  const TagQueue queue({.max_num_tags = 2, .max_ops = 2});
  const uint32_t most = advertised().tm_caps.max_num_tags;

  // The list may be larger than was asked for.
  Posted posted;
  uint32_t added = 0;
  for (; added <= most; ++added) {
    posted = queue.post(add_tag(added, added, queue.tagged).id(5));
    if (!posted.ok()) break;
    ASSERT_THAT(queue.next(), Reports(IBV_WC_TM_ADD, 5));
  }

  ASSERT_THAT(posted, ReturnsPositiveErrno());
  ASSERT_GE(added, 2U);
  EXPECT_THAT(queue.deliver(eager(added - 1)), Fills(added - 1));
}

CASE(a_bad_operation_ends_its_list,
     should("An unknown opcode is named in bad_wr, and only the operations before it take effect"),
     basis(returns_errno, practice("lists of operations behave as those of ibv_post_send")),
     needs(tag_matching)) {
  const TagQueue queue;
  std::array list{add_tag(1, 7, queue.tagged).id(5),
                  list_operation(static_cast<ibv_ops_wr_opcode>(3)), add_tag(2, 8, queue.tagged)};

  const Posted posted = queue.post(list);

  ASSERT_THAT(posted, ReturnsPositiveErrno());
  EXPECT_EQ(posted.bad_index, 1);
  ASSERT_THAT(queue.next(), Reports(IBV_WC_TM_ADD, 5));
  EXPECT_THAT(queue.deliver(eager(7)), Fills(1));
  EXPECT_THAT(queue.deliver(eager(8)), IsUnexpected());
}

CASE(an_addition_that_is_behind_asks_for_a_sync,
     should("An addition has IBV_WC_TM_SYNC_REQ exactly if it reports too few unexpected messages"),
     basis(asks_for_sync), needs(tag_matching)) {
  const TagQueue queue;
  SETUP_THAT(queue.deliver(eager(stray_tag)), IsUnexpected());

  EXPECT_TRUE(queue.run(add_tag(1, 7, queue.tagged)).has_flag(IBV_WC_TM_SYNC_REQ));

  EXPECT_FALSE(queue.run(add_tag(2, 8, queue.tagged).having_seen(1)).has_flag(IBV_WC_TM_SYNC_REQ));
}

CASE(a_sync_settles_the_request,
     should("After IBV_WR_TAG_SYNC has reported every unexpected message, an addition that reports "
            "no count does not ask for a sync"),
     basis(asks_for_sync, man("ibv_post_srq_ops.3", "IBV_WR_TAG_SYNC updates the count alone")),
     needs(tag_matching)) {
  const TagQueue queue;
  SETUP_THAT(queue.deliver(eager(stray_tag)), IsUnexpected());
  ASSERT_THAT(queue.run(list_operation(IBV_WR_TAG_SYNC).having_seen(1)),
              Reports(IBV_WC_TM_SYNC, 0));

  const TagCompletion added = queue.run(add_tag(1, 7, queue.tagged).without(IBV_OPS_TM_SYNC));

  ASSERT_THAT(added, Reports(IBV_WC_TM_ADD, 0));
  EXPECT_FALSE(added.has_flag(IBV_WC_TM_SYNC_REQ));
}

CASE(a_new_entry_waits_for_the_sync,
     should("An entry that was added behind an unexpected message matches only after a sync"),
     basis(suspends), needs(tag_matching)) {
  const TagQueue queue;
  SETUP_THAT(queue.deliver(eager(7)), IsUnexpected());
  queue.add(add_tag(1, 7, queue.tagged));

  ASSERT_THAT(queue.deliver(eager(7)), IsUnexpected());

  ASSERT_THAT(queue.run(list_operation(IBV_WR_TAG_SYNC).having_seen(2)),
              Reports(IBV_WC_TM_SYNC, 0));
  EXPECT_THAT(queue.deliver(eager(7)), Fills(1));
}

CASE(an_older_entry_needs_no_sync,
     should("An entry that was in the list before an unexpected message still matches after it"),
     basis(suspends), needs(tag_matching)) {
  const TagQueue queue;
  queue.add(add_tag(1, 7, queue.tagged));
  SETUP_THAT(queue.deliver(eager(stray_tag)), IsUnexpected());
  queue.add(add_tag(2, 8, queue.tagged));

  EXPECT_THAT(queue.deliver(eager(7)), Fills(1));
}

CASE(a_message_without_a_tag_needs_no_sync,
     should("A message with IBV_TMH_NO_TAG does not count as unexpected"),
     basis(suspends, practice("libmlx5 and UCX count only unexpected messages that have a tag")),
     needs(tag_matching)) {
  const TagQueue queue;
  SETUP_THAT(queue.deliver(tag_header(7, IBV_TMH_NO_TAG)),
             Reports(IBV_WC_TM_NO_TAG, TagQueue::first_plain));

  queue.add(add_tag(1, 7, queue.tagged));

  EXPECT_THAT(queue.deliver(eager(7)), Fills(1));
}
