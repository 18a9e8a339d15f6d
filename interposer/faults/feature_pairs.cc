// Faults that need two features in one request, or in a request and the one before it.
#include "faults/triggers.h"

using namespace interposer;

// Modelled on irdma, 7bc6e3b49.
FAULT(an_empty_send_with_invalidate_uses_sg_list, boundary_sizes,
      "A Send with invalidate and no entries sends the bytes of the last region registered") {
  static std::atomic<ibv_mr*> last = nullptr;
  on::ibv_reg_mr_iova2.after([](ibv_mr* mr, const auto&... /*rest*/) { last = mr; });
  each_request([=](ibv_qp* qp, Request& work) {
    const ibv_mr* mr = last;
    if (work.wr.opcode != IBV_WR_SEND_WITH_INV || !work.sges.empty() || work.extended()) return;
    if (mr && mr->pd == qp->pd && strike())
      work.sges.push_back({reinterpret_cast<uintptr_t>(mr->addr), 1, mr->lkey});
  });
}

// Modelled on siw, b43a76f.
FAULT(a_fence_behind_two_reads_never_opens, ordering_and_results,
      "A fenced request directly behind two Reads is never started") {
  on::post_send.before([=](ibv_qp* /*qp*/, Requests& list) {
    for (size_t i = 2; i < list.size(); ++i) {
      if (list[i].has_flag(IBV_SEND_FENCE) && list[i - 1].is_read() && list[i - 2].is_read() &&
          strike())
        list.resize(i);
    }
  });
}

FAULT(a_bind_weakens_the_next_fence, ordering_and_results,
      "The request behind a bind loses its own fence") {
  on::post_send.before([=](ibv_qp* /*qp*/, Requests& list) {
    for (size_t i = 1; i < list.size(); ++i) {
      if (list[i - 1].wr.opcode == IBV_WR_BIND_MW && list[i].has_flag(IBV_SEND_FENCE) && strike())
        list[i].wr.send_flags &= ~IBV_SEND_FENCE;
    }
  });
}

FAULT(a_solicited_write_into_an_srq_is_silent, events,
      "A Write with immediate data loses its solicited bit if it takes a shared receive") {
  each_request([=](ibv_qp* qp, Request& work) {
    if (work.wr.opcode != IBV_WR_RDMA_WRITE_WITH_IMM || !work.has_flag(IBV_SEND_SOLICITED)) return;
    const ibv_qp* responder = qp_numbered(attributes_of(qp).dest_qp_num);
    if (responder && responder->srq && strike()) work.wr.send_flags &= ~IBV_SEND_SOLICITED;
  });
}

FAULT(a_long_send_does_not_invalidate, keys_and_rights,
      "A Send with invalidate of more than two packets goes out as a plain Send") {
  each_request([=](ibv_qp* qp, Request& work) {
    if (work.wr.opcode != IBV_WR_SEND_WITH_INV) return;
    if (work.length() > 256U << attributes_of(qp).path_mtu && strike())
      work.wr.opcode = IBV_WR_SEND;
  });
}

FAULT(only_the_first_entry_needs_local_write, keys_and_rights,
      "The later entries of a receive or Read are written without the right to") {
  const auto grant = [=](Work& work) {
    for (size_t i = 1; i < work.sges.size(); ++i) {
      const auto region = region_with_key(work.sges[i].lkey);
      if (!region || (region->access & IBV_ACCESS_LOCAL_WRITE) != 0 || !strike()) continue;
      const ibv_mr* mr = region->mr;
      work.sges[i].lkey = ibv_reg_mr(mr->pd, mr->addr, mr->length, IBV_ACCESS_LOCAL_WRITE)->lkey;
    }
  };
  each_receive(grant);
  each_request([=](ibv_qp* /*qp*/, Request& work) {
    if (work.is_read()) grant(work);
  });
}

// Modelled on mana, 8a267cb71, which had the wrong status for a range error at the other end.
FAULT(a_remote_range_error_of_a_read_has_another_status, completion_status,
      "A Read beyond the end of its source completes with IBV_WC_REM_OP_ERR") {
  each_completion([=](ibv_cq* /*cq*/, ibv_wc& wc) {
    if (wc.status != IBV_WC_REM_ACCESS_ERR) return;
    const auto work = request_of(wc);
    const auto region =
        work && work->is_read() ? region_with_key(work->wr.wr.rdma.rkey) : std::nullopt;
    if (region &&
        work->wr.wr.rdma.remote_addr + work->length() > region->iova + region->mr->length &&
        strike())
      wc.status = IBV_WC_REM_OP_ERR;
  });
}

FAULT(a_fence_with_nothing_before_it_never_opens, ordering_and_results,
      "A fenced request that is posted alone is never started") {
  on::post_send.before([=](ibv_qp* /*qp*/, Requests& list) {
    if (list.size() == 1 && list[0].has_flag(IBV_SEND_FENCE) && strike()) list.clear();
  });
}

FAULT(a_fence_is_ignored, ordering_and_results, "A fenced request starts at once") {
  each_request([=](ibv_qp* /*qp*/, Request& work) {
    if (work.has_flag(IBV_SEND_FENCE) && strike()) work.wr.send_flags &= ~IBV_SEND_FENCE;
  });
}

FAULT(an_invalidated_key_looks_like_an_immediate, completion_fields,
      "A Send with invalidate completes its receive with IBV_WC_WITH_IMM") {
  static std::atomic<bool> is_due = false;
  each_request([](ibv_qp* /*qp*/, Request& work) {
    if (work.is_send()) is_due = work.wr.opcode == IBV_WR_SEND_WITH_INV;
  });
  each_success(IBV_WC_RECV, [=](ibv_wc& wc) {
    if (is_due.exchange(false) && strike()) wc.wc_flags |= IBV_WC_WITH_IMM;
  });
}
