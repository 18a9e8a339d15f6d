// SRQs that match the tags of incoming messages against a list of buffers.
#include <endian.h>
#include <infiniband/tm_types.h>

#include "next_entry.h"
#include "optional_objects.h"

using namespace conform;

namespace {

const Source matches =
    man("ibv_post_srq_ops.3", "a message matches an entry if its tag, masked, is the entry's tag");
const Source placement =
    practice("rdma-core's tag_matching.md: only a matched message loses its header");

constexpr size_t payload_bytes = 128;
constexpr uint64_t tagged_id = 77;

struct Entry {
  uint64_t wr_id;
  ibv_wc_opcode opcode;
  bool matched;
  ibv_wc_tm_info info;
};

class Matcher {
 public:
  Matcher() {
    require(srq_, "ibv_create_srq_ex");
    ibv_cq* cq = ibv_cq_ex_to_cq(cq_);
    // The send queue belongs to the SRQ, which needs more than 32 plain receives on mlx5.
    const QueuePair qp({.send_depth = 0, .send_sges = 0},
                       {.send_cq = cq, .receive_cq = cq, .srq = srq_});
    SETUP_THAT(qp.post(std::vector(40, receive(plain).id(0))), Accepted());
    connect(qp, peer_);
  }

  // Returns the entry's handle.
  uint32_t add(uint64_t tag, uint64_t mask) const {
    ibv_sge sge = tagged.span().sge();
    ibv_ops_wr request{.opcode = IBV_WR_TAG_ADD, .tm = {.add = {tagged_id, &sge, 1, tag, mask}}};
    run(request, IBV_WC_TM_ADD);
    return request.tm.handle;
  }

  void run(ibv_ops_wr& request, ibv_wc_opcode completes_as) const {
    request.wr_id = 5;
    request.flags = IBV_OPS_SIGNALED | IBV_OPS_TM_SYNC;
    ibv_ops_wr* bad_wr = nullptr;
    ASSERT_THAT(ibv_post_srq_ops(srq_, &request, &bad_wr), Accepted());
    const Entry entry = next_entry();
    ASSERT_EQ(entry.opcode, completes_as);
    EXPECT_EQ(entry.wr_id, 5U);
  }

  static Bytes message(uint64_t tag) {
    const ibv_tmh header{.opcode = IBV_TMH_EAGER, .app_ctx = htobe32(9), .tag = htobe64(tag)};
    return bytes_at(&header, sizeof header) + pattern(payload_bytes);
  }

  Entry deliver(uint64_t tag) const {
    SETUP_THAT(peer_.post(send(peer_.buffer(message(tag)))), Accepted());
    SETUP_THAT(peer_.next_send_completion(), Succeeded(IBV_WC_SEND));
    return next_entry();
  }

  Buffer tagged{device().pd, zeros(payload_bytes)};
  Buffer plain{device().pd, zeros(sizeof(ibv_tmh) + payload_bytes)};

 private:
  Entry next_entry() const {
    return from_next_entry(cq_, [](ibv_cq_ex* cq) {
      Entry entry{cq->wr_id};
      if (cq->status != IBV_WC_SUCCESS) return entry;
      entry.opcode = ibv_wc_read_opcode(cq);
      entry.matched = (ibv_wc_read_wc_flags(cq) & IBV_WC_TM_MATCH) != 0;
      if (entry.matched) ibv_wc_read_tm_info(cq, &entry.info);
      return entry;
    });
  }

  Owned<ibv_cq_ex> cq_ = create_cq_with(IBV_WC_EX_WITH_TM_INFO);
  Owned<ibv_srq> srq_ = create_tag_matching_srq(ibv_cq_ex_to_cq(cq_));
  Peer peer_;
};

}  // namespace

CASE(a_match_fills_the_tagged_buffer,
     should("A message whose masked tag matches lands, without its header, in the entry's buffer"),
     basis(matches, placement,
           man("ibv_create_cq_ex.3", "ibv_wc_read_tm_info gives the header's values")),
     needs(tag_matching)) {
  const Matcher matcher;
  matcher.add(0x1200, 0xff00);

  const Entry entry = matcher.deliver(0x1234);

  ASSERT_TRUE(entry.matched);
  EXPECT_EQ(entry.wr_id, tagged_id);
  EXPECT_EQ(entry.info.tag, 0x1234U);
  EXPECT_EQ(entry.info.priv, 9U);
  EXPECT_THAT(matcher.tagged, Holds(pattern(payload_bytes)));
}

CASE(any_other_tag_is_unexpected,
     should("A message that matches no entry lands, header and all, in a plain receive"),
     basis(matches, placement), needs(tag_matching)) {
  const Matcher matcher;
  matcher.add(0x1200, 0xff00);

  EXPECT_FALSE(matcher.deliver(0x1300).matched);

  EXPECT_THAT(matcher.plain, Holds(Matcher::message(0x1300)));
  EXPECT_THAT(matcher.tagged, Unchanged());
}

CASE(a_deleted_entry_matches_nothing, must("An entry that was deleted by its handle takes nothing"),
     basis(man("ibv_post_srq_ops.3", "IBV_WR_TAG_DEL removes the entry with that handle")),
     needs(tag_matching)) {
  const Matcher matcher;
  ibv_ops_wr request{.opcode = IBV_WR_TAG_DEL, .tm = {.handle = matcher.add(0x1200, 0xff00)}};

  matcher.run(request, IBV_WC_TM_DEL);

  EXPECT_FALSE(matcher.deliver(0x1200).matched);
  EXPECT_THAT(matcher.tagged, Unchanged());
}

CASE(without_tag_matching_operations_are_refused,
     should("Without tag matching, a list operation gives a positive errno, and bad_wr names it"),
     basis(man("ibv_post_srq_ops.3", "is for special SRQs, and returns errno on failure"),
           header("verbs.h", "where the call is missing, bad_op is set to the first request")),
     needs(shared_receive_queue)) {
  if (has(tag_matching)) unsupported("the case applies only to devices without tag matching");
  ibv_ops_wr request{.opcode = IBV_WR_TAG_SYNC};
  ibv_ops_wr* bad_wr = nullptr;

  ASSERT_THAT(ibv_post_srq_ops(create_srq(), &request, &bad_wr), ReturnsPositiveErrno());

  EXPECT_TRUE(bad_wr == &request);
}
