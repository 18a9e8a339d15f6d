// Garbage in what a work request does not use, and in the ibv_wc that a poll fills. The harness
// leaves out a kind that a device trips over, so these are the cases that report it.
#include "conform/conform.h"

using namespace conform;

namespace {

const Source members_by_opcode =
    man("ibv_post_send.3",
        "opcode gives the operation, and so which members of the unions describe it");
const Source valid_fields =
    man("ibv_poll_cq.3", "after an error, wr_id, status, qp_num and vendor_err are valid");

}  // namespace

CASE(unused_members_do_not_matter,
     must("Members of ibv_send_wr that belong to other opcodes and QP types have no effect"),
     basis(members_by_opcode), tags("smoke"), each(qp_type(rc, uc, ud))) {
  use_only(Garbage::in_requests);
  auto [qp, peer] = connect(*qp_type);

  ASSERT_THAT(send_one(qp, peer), Delivered());

  if (*qp_type == ud) return;
  const auto target = peer.expose(zeros(8));
  ASSERT_THAT(qp.post(write(qp.buffer(pattern(8)), target)), Accepted());
  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_WRITE));
  ASSERT_THAT(send_one(qp, peer), Delivered());
  EXPECT_THAT(target, Holds(pattern(8)));
}

CASE(a_read_or_atomic_ignores_other_members,
     must("Members of ibv_send_wr that a Read or an atomic has no use for have no effect"),
     basis(members_by_opcode), needs(rdma_read)) {
  use_only(Garbage::in_requests);
  auto [qp, peer] = connect(rc);
  const auto there = peer.expose(word(5));
  const auto here = qp.buffer(zeros(8));

  if (has(atomics)) {
    ASSERT_THAT(qp.post(compare_swap(there, 5, 2, here), fetch_add(there, 3, here)), Accepted());
    ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_COMP_SWAP));
    ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_FETCH_ADD));
  }
  ASSERT_THAT(qp.post(read(there, here)), Accepted());

  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_READ));
  EXPECT_THAT(here, Holds(word(5)));
}

CASE(a_bind_ignores_other_members,
     should(
         "Members of ibv_send_wr that a bind or a local invalidate has no use for have no effect"),
     basis(members_by_opcode), needs(type2_windows, rc_qp)) {
  use_only(Garbage::in_requests);
  const QueuePair qp = connect(rc).qp;
  const auto region = qp.buffer(zeros(8), {.access = local_access() | IBV_ACCESS_MW_BIND});
  const auto window = alloc_mw(IBV_MW_TYPE_2, qp.pd());
  const uint32_t key = ibv_inc_rkey(window->rkey);
  const ibv_mw_bind_info range{region.mr(), region.span().address, 8, IBV_ACCESS_REMOTE_READ};

  ASSERT_THAT(qp.post(bind_window(window, key, range)), Accepted());
  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_BIND_MW));
  ASSERT_THAT(qp.post(local_invalidate(key)), Accepted());
  EXPECT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_LOCAL_INV));
}

CASE(a_list_ends_at_num_sge,
     must("An SGE beyond num_sge is not sent, even if num_sge is 0 and sg_list points to it"),
     basis(man("ibv_post_send.3", "num_sge is the size of the list")),
     each(qp_type(rc, uc, ud), both_apis)) {
  use_only(Garbage::beyond_lists);
  auto [qp, peer] = connect(*qp_type);
  ASSERT_THAT(send_one(qp, peer), Delivered());
  const auto sink = peer.receive_into(zeros(32));

  ASSERT_THAT(qp.post(send(no_sges)), Accepted());

  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND));
  EXPECT_THAT(peer.next_receive_completion(), Received(qp.header_bytes()));
  EXPECT_THAT(sink, Unchanged());
}

CASE(an_inline_key_may_be_anything, must("Inline data is sent whatever its SGE's lkey holds"),
     basis(man("ibv_post_send.3", "with IBV_SEND_INLINE the lkey is not checked")),
     needs(inline_data), each(qp_type(rc, ud))) {
  use_only(Garbage::in_inline_keys);
  auto [qp, peer] = connect({.type = *qp_type, .inline_bytes = small_inline_bytes});
  const auto sink = peer.receive_into(zeros(8));

  ASSERT_THAT(qp.post(send(qp.buffer(pattern(8))).inlined()), Accepted());

  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND));
  ASSERT_THAT(peer.next_receive_completion(), Received(qp.header_bytes() + 8));
  EXPECT_THAT(sink, Holds(pattern(8)));
}

// In the next two, each poll of the harness fails the case if a defined field is left as it was.
CASE(a_success_overwrites_the_wc,
     must("ibv_poll_cq writes every field that is defined for a successful completion"),
     basis(man("ibv_poll_cq.3", "the call returns each completion in an ibv_wc")),
     each(qp_type(rc, uc, ud))) {
  use_only(Garbage::in_completions);
  auto [qp, peer] = connect(*qp_type);

  ASSERT_THAT(send_one(qp, peer), Delivered());

  if (*qp_type == ud) return;
  ASSERT_THAT(qp.post(write(qp.buffer(pattern(8)), peer.expose(zeros(8)))), Accepted());
  EXPECT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_WRITE));
}

CASE(a_flush_overwrites_the_wc,
     must("ibv_poll_cq writes every field that is defined for a flushed completion"),
     basis(valid_fields), each(qp_type(rc, uc, ud))) {
  use_only(Garbage::in_failed_completions);
  auto [qp, peer] = connect(*qp_type);
  qp.receive_into(zeros(8));

  SETUP_THAT(qp.move_to(IBV_QPS_ERR), Succeeds());

  EXPECT_THAT(qp.next_receive_completion(), Failed());
}
