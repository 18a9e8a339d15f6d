// The list of a tag-matching SRQ.
#include "interposer.h"

using namespace interposer;

namespace {

// `edit` changes the caller's own requests, since the provider returns a handle in them.
void each_operation(ibv_ops_wr_opcode opcode, const std::function<void(ibv_ops_wr&)>& edit) {
  on::post_srq_ops.before([=](ibv_srq* /*srq*/, ibv_ops_wr* list, ibv_ops_wr** /*bad*/) {
    for (ibv_ops_wr* wr = list; wr; wr = wr->next) {
      if (wr->opcode == opcode) edit(*wr);
    }
  });
}

}  // namespace

FAULT(an_unsignalled_addition_completes, lost_completions, "Adding a tag always completes") {
  each_operation(IBV_WR_TAG_ADD, [=](ibv_ops_wr& wr) {
    if ((wr.flags & IBV_OPS_SIGNALED) == 0 && strike()) wr.flags |= IBV_OPS_SIGNALED;
  });
}

FAULT(a_tag_keeps_32_bits, boundary_sizes, "The upper half of a tag is not compared") {
  each_operation(IBV_WR_TAG_ADD, [=](ibv_ops_wr& wr) {
    if (wr.tm.add.tag <= UINT32_MAX || !strike()) return;
    wr.tm.add.tag &= UINT32_MAX;
    wr.tm.add.mask &= UINT32_MAX;
  });
}

FAULT(a_tag_mask_is_inverted, attributes, "The bits that a tag's mask has set are not compared") {
  each_operation(IBV_WR_TAG_ADD, [=](ibv_ops_wr& wr) {
    if (!strike()) return;
    wr.tm.add.mask = ~wr.tm.add.mask;
    wr.tm.add.tag &= wr.tm.add.mask;
  });
}

FAULT(a_deletion_takes_the_entry_before, queue_slots, "A tag's handle counts from one") {
  each_operation(IBV_WR_TAG_DEL, [=](ibv_ops_wr& wr) {
    if (wr.tm.handle > 0 && strike()) --wr.tm.handle;
  });
}

FAULT(a_deleted_tag_still_matches, queue_slots, "The newest entry outlives its deletion") {
  static ibv_ops_wr newest;
  static ibv_sge buffer;
  each_operation(IBV_WR_TAG_ADD, [](ibv_ops_wr& wr) {
    newest = wr;
    if (wr.tm.add.num_sge > 0) buffer = *wr.tm.add.sg_list;
  });
  on::post_srq_ops.after([=](int result, ibv_srq* srq, ibv_ops_wr* wr, ibv_ops_wr** bad) {
    if (result != 0 || wr->opcode != IBV_WR_TAG_DEL || !strike()) return;
    newest.next = nullptr;
    newest.flags &= ~IBV_OPS_SIGNALED;
    newest.tm.add.sg_list = &buffer;
    ibv_post_srq_ops(srq, &newest, bad);
  });
}

FAULT(deleting_a_consumed_tag_succeeds, completion_status, "IBV_WC_TM_ERR is reported as success") {
  on::start_poll.after([=](int result, ibv_cq_ex* cq, const auto&... /*rest*/) {
    if (result == 0 && cq->status == IBV_WC_TM_ERR && strike()) cq->status = IBV_WC_SUCCESS;
  });
}
