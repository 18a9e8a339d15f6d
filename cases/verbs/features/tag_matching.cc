// SRQs that match the tags of incoming messages against a list of buffers: which message goes
// where, and what its completion says.
#include "tag_queue.h"

using namespace conform;

namespace {

const Source placement =
    practice("rdma-core's tag_matching.md: only a matched message loses its header");
const Source in_order = practice(
    "rdma-core's tag_matching.md: as in MPI, a message takes the earliest receive that it matches");
const Source one_list = practice(
    "rdma-core's tag_matching.md: the SRQ matches for all its QPs, and reports on its own CQ");
const Source has_a_buffer = man("ibv_post_srq_ops.3", "an entry's buffer is its list of SGEs");

}  // namespace

CASE(a_match_fills_the_tagged_buffer,
     should("A message whose masked tag matches lands, without its header, in the entry's buffer"),
     basis(matches, placement,
           man("ibv_create_cq_ex.3", "ibv_wc_read_tm_info gives the header's values")),
     needs(tag_matching)) {
  const TagQueue queue;
  queue.add(add_tag(77, 0x1200, queue.tagged, 0xff00));

  const TagCompletion completion = queue.deliver(eager(0x1234));

  ASSERT_THAT(completion, Fills(77));
  EXPECT_EQ(completion.info.tag, 0x1234U);
  EXPECT_EQ(completion.info.priv, user_data);
  EXPECT_THAT(queue.tagged, Holds(pattern(payload_bytes)));
}

CASE(any_other_tag_is_unexpected,
     should("A message that matches no entry lands, header and all, in a plain receive"),
     basis(matches, placement), needs(tag_matching)) {
  const TagQueue queue;
  queue.add(add_tag(77, 0x1200, queue.tagged, 0xff00));

  EXPECT_THAT(queue.deliver(eager(0x1300)), IsUnexpected());

  EXPECT_THAT(queue.plain, Holds(eager(0x1300)));
  EXPECT_THAT(queue.tagged, Unchanged());
}

CASE(a_deleted_entry_matches_nothing, must("An entry that was deleted by its handle takes nothing"),
     basis(man("ibv_post_srq_ops.3", "IBV_WR_TAG_DEL removes the entry with that handle")),
     needs(tag_matching)) {
  const TagQueue queue;
  const uint32_t handle = queue.add(add_tag(77, 0x1200, queue.tagged));

  ASSERT_THAT(queue.run(delete_tag(handle).id(5)), Reports(IBV_WC_TM_DEL, 5));

  EXPECT_THAT(queue.deliver(eager(0x1200)), IsUnexpected());
  EXPECT_THAT(queue.tagged, Unchanged());
}

CASE(without_tag_matching_operations_are_refused,
     should("On an SRQ without tag matching, a list operation gives a positive errno, and bad_wr "
            "names it"),
     basis(man("ibv_post_srq_ops.3", "is for special SRQs, and returns errno on failure"),
           header("verbs.h", "where the call is missing, bad_op is set to the first request")),
     needs(shared_receive_queue)) {
  ibv_ops_wr request{.opcode = IBV_WR_TAG_SYNC};
  ibv_ops_wr* bad_wr = nullptr;

  ASSERT_THAT(ibv_post_srq_ops(create_srq(), &request, &bad_wr), ReturnsPositiveErrno());

  EXPECT_TRUE(bad_wr == &request);
}

CASE(each_part_of_a_tag_counts,
     must("Under a full mask, a tag that differs in one bit of either half does not match"),
     basis(matches), needs(tag_matching)) {
  constexpr uint64_t tag = 0x0123456789abcdef;
  const TagQueue queue;
  queue.add(add_tag(1, tag, queue.tagged));

  for (const int bit : {0, 31, 32, 63}) {
    ASSERT_THAT(queue.deliver(eager(tag ^ uint64_t{1} << bit)), IsUnexpected()) << "bit " << bit;
  }
  ASSERT_THAT(queue.run(list_operation(IBV_WR_TAG_SYNC).having_seen(4)),
              Reports(IBV_WC_TM_SYNC, 0));

  EXPECT_THAT(queue.deliver(eager(tag)), Takes(1));
}

CASE(an_empty_mask_matches_any_tag, must("An entry whose tag and mask are 0 matches any tag"),
     basis(matches), needs(tag_matching)) {
  const TagQueue queue;
  queue.add(add_tag(1, 0, queue.tagged, 0));

  EXPECT_THAT(queue.deliver(eager(UINT64_MAX)), Takes(1));
}

CASE(an_entrys_tag_outside_its_mask,
     observe("Whether an entry can match if its own tag has bits outside its mask"),
     basis(matches, practice("MPI libraries leave a wildcard's bits set in the tag")),
     needs(tag_matching)) {
  const TagQueue queue;
  queue.add(add_tag(1, 0x1234, queue.tagged, 0xff00));

  record("matched", queue.deliver(eager(0x1234)).has_flag(IBV_WC_TM_MATCH));
}

CASE(a_later_entry_may_match_first,
     must("A message passes over the entries that it does not match, and they stay in the list"),
     basis(matches), needs(tag_matching)) {
  const TagQueue queue;
  for (const uint64_t tag : {1, 2, 3}) queue.add(add_tag(10 + tag, tag, queue.tagged));

  for (const uint64_t tag : {3, 1, 2}) EXPECT_THAT(queue.deliver(eager(tag)), Takes(10 + tag));
}

CASE(the_oldest_matching_entry_wins,
     should("Of the entries that match, a message takes the oldest, even if that is a wildcard"),
     basis(in_order), needs(tag_matching)) {
  const TagQueue queue;
  queue.add(add_tag(1, 0, queue.tagged, 0));
  queue.add(add_tag(2, 7, queue.tagged));
  queue.add(add_tag(3, 0, queue.tagged, 0));

  for (const uint64_t entry : {1, 2, 3}) EXPECT_THAT(queue.deliver(eager(7)), Fills(entry));
}

CASE(an_entry_matches_once, should("A second message with the tag of a used entry is unexpected"),
     basis(in_order, man("ibv_post_srq_ops.3", "a match consumes its entry")),
     needs(tag_matching)) {
  const TagQueue queue;
  queue.add(add_tag(1, 7, queue.tagged));
  ASSERT_THAT(queue.deliver(eager(7)), Fills(1));

  EXPECT_THAT(queue.deliver(eager(7, pattern(payload_bytes, 1))), IsUnexpected());

  EXPECT_THAT(queue.tagged, Holds(pattern(payload_bytes)));
}

CASE(a_match_takes_no_plain_receive,
     should("The plain receives are used in their order, and a matched message uses none"),
     basis(placement), needs(tag_matching)) {
  const TagQueue queue;
  queue.add(add_tag(1, 7, queue.tagged));

  EXPECT_EQ(queue.deliver(eager(8)).wr_id, TagQueue::first_plain);
  ASSERT_THAT(queue.deliver(eager(7)), Fills(1));
  EXPECT_EQ(queue.deliver(eager(8)).wr_id, TagQueue::first_plain + 1);
}

CASE(a_message_without_a_tag_is_never_matched,
     should("A message with IBV_TMH_NO_TAG passes a wildcard entry, and completes whole in a plain "
            "receive as IBV_WC_TM_NO_TAG"),
     basis(practice("rdma-core's tag_matching.md: what follows that opcode is not looked at")),
     needs(tag_matching)) {
  const TagQueue queue;
  queue.add(add_tag(1, 0, queue.tagged, 0));
  const Bytes message = tag_header(7, IBV_TMH_NO_TAG) + pattern(payload_bytes);

  EXPECT_THAT(queue.deliver(message), Reports(IBV_WC_TM_NO_TAG, TagQueue::first_plain));

  EXPECT_THAT(queue.plain, Holds(message));
}

CASE(the_length_leaves_the_header_out,
     should("A match's byte_len is that of the payload, and no more of the buffer is written"),
     basis(placement, practice("UCX takes byte_len for the length of the user's message")),
     needs(tag_matching)) {
  const TagQueue queue;
  queue.add(add_tag(1, 7, queue.tagged));

  const TagCompletion completion = queue.deliver(eager(7, pattern(99)));

  ASSERT_THAT(completion, Fills(1));
  EXPECT_EQ(completion.byte_len, 99U);
  EXPECT_THAT(queue.tagged, Holds(zeros(payload_bytes).with(0, pattern(99))));
}

CASE(a_bare_header_needs_no_buffer,
     should("An entry with no SGE takes a message that is only a header"),
     basis(has_a_buffer, practice("MPI programs send empty messages to synchronise")),
     needs(tag_matching)) {
  const TagQueue queue;
  queue.add(add_tag(1, 7, {}));

  EXPECT_THAT(queue.deliver(tag_header(7)), Fills(1));
}

CASE(a_long_message_is_reported_in_two_steps,
     should("A matched message of several packets reports its match and then its valid data, both "
            "with the entry's recv_wr_id"),
     basis(practice("rdma-core's tag_matching.md: the two are distinct events for long messages")),
     needs(tag_matching)) {
  const TagQueue queue;
  const Bytes payload = pattern(3 * device().mtu());
  const Buffer sink(device().pd, zeros(payload.size()));
  queue.add(add_tag(1, 7, sink));

  ASSERT_THAT(queue.deliver(eager(7, payload)), Reports(IBV_WC_TM_RECV, 1, IBV_WC_TM_MATCH));

  ASSERT_THAT(queue.next(), Reports(IBV_WC_TM_RECV, 1, IBV_WC_TM_DATA_VALID));
  EXPECT_THAT(sink, Holds(payload));
}

CASE(a_match_keeps_its_immediate_data,
     should("A matched Send with immediate data reports that data"),
     basis(practice("UCX carries half of a tagged message's user data in it")),
     needs(tag_matching, send_immediate)) {
  const TagQueue queue;
  const Peer& peer = queue.link.peer;
  queue.add(add_tag(1, 7, queue.tagged));

  SETUP_THAT(peer.post(send(peer.buffer(eager(7))).with_immediate(0x11223344)), Accepted());

  const TagCompletion completion = queue.next();
  ASSERT_THAT(completion, Fills(1));
  EXPECT_EQ(completion.immediate, 0x11223344U);
}

CASE(a_payload_never_overruns_its_buffer,
     should("A payload that is longer than its entry's buffer writes nothing beyond it, and is not "
            "reported as valid"),
     basis(has_a_buffer), needs(tag_matching)) {
  const TagQueue queue;
  const Peer& peer = queue.link.peer;
  queue.add(add_tag(1, 7, queue.tagged.slice(0, 100)));

  SETUP_THAT(peer.post(send(peer.buffer(eager(7)))), Accepted());

  SETUP_TRUE(peer.next_send_completion().arrived());
  EXPECT_FALSE(reports_valid_data(queue));
  EXPECT_THAT(queue.tagged.bytes().slice(100, 28), Holds(zeros(28)));
}

CASE(a_tagged_buffer_needs_write_access,
     must("A match writes nothing to a buffer whose region lacks IBV_ACCESS_LOCAL_WRITE"),
     basis(has_a_buffer, man("ibv_reg_mr.3", "only that flag enables local writes")),
     needs(tag_matching)) {
  const TagQueue queue;
  const Peer& peer = queue.link.peer;
  const Buffer read_only(device().pd, zeros(payload_bytes), {.access = 0});

  // The device may refuse the entry at any step.
  if (queue.post(add_tag(1, 7, read_only)).ok()) queue.next();
  SETUP_THAT(peer.post(send(peer.buffer(eager(7)))), Accepted());

  SETUP_TRUE(peer.next_send_completion().arrived());
  queue.next(quiet_period);
  EXPECT_THAT(read_only, Unchanged());
}

CASE(all_qps_share_one_list,
     should("Messages of two QPs use up one list, and each completion names its QP"),
     basis(one_list), needs(tag_matching)) {
  const TagQueue queue;
  const Connection second = queue.attach(queue.plain_cq());
  for (const uint64_t entry : {1, 2}) queue.add(add_tag(entry, 7, queue.tagged));

  uint64_t entry = 0;
  for (const auto& [qp, peer] : {second, queue.link}) {
    TagQueue::send_from(peer, eager(7));

    const TagCompletion completion = queue.next();
    ASSERT_THAT(completion, Fills(++entry));
    EXPECT_TRUE(completion.qp_num == qp.number());
  }
}

CASE(receives_complete_on_the_srqs_cq,
     should("Matched and unexpected messages complete on the SRQ's CQ, and not on their QP's"),
     basis(one_list), needs(tag_matching)) {
  const TagQueue queue;
  const auto other_cq = create_cq();
  const Connection link = queue.attach(other_cq);
  queue.add(add_tag(1, 7, queue.tagged));

  for (const uint64_t tag : {7, 8}) TagQueue::send_from(link.peer, eager(tag));

  EXPECT_THAT(queue.next(), Fills(1));
  EXPECT_THAT(queue.next(), IsUnexpected());
  EXPECT_THAT(next_completion(other_cq, at_once), NoCompletion());
}

CASE(a_match_wakes_an_armed_cq, must("The completion of a match raises a completion event"),
     basis(man("ibv_req_notify_cq.3", "the next entry that is added to the CQ raises an event")),
     needs(tag_matching)) {
  const auto channel = create_comp_channel();
  const TagQueue queue({4, 4}, channel);
  queue.add(add_tag(1, 7, queue.tagged));
  require(ibv_req_notify_cq(queue.plain_cq(), 0), "ibv_req_notify_cq");

  TagQueue::send_from(queue.link.peer, eager(7));

  EXPECT_TRUE(next_cq_event(channel) == queue.plain_cq());
}

CASE(a_write_is_not_matched,
     should("A Write that begins with a tag-matching header lands whole at its target"),
     basis(practice("rdma-core's tag_matching.md: matching changes nothing in the transport")),
     needs(tag_matching)) {
  const TagQueue queue;
  const auto& [qp, peer] = queue.link;
  const Buffer target = qp.expose(zeros(eager(7).size()));
  queue.add(add_tag(1, 7, queue.tagged));

  SETUP_THAT(peer.post(write(peer.buffer(eager(7)), target).unsignaled()), Accepted());

  ASSERT_THAT(queue.deliver(eager(8)), IsUnexpected());
  EXPECT_THAT(target, Holds(eager(7)));
  EXPECT_THAT(queue.tagged, Unchanged());
}
