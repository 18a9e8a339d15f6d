// Faults in which a count or a size is cut to too few bits, or a budget is one short.
#include "faults/triggers.h"

using namespace interposer;

// Modelled on qedr, 13b2b3cf1.
FAULT(a_cq_index_wraps_at_16_bits, lost_completions, "A CQ skips its 65,537th entry") {
  static Tally polled;
  drop_completions(
      [=](ibv_cq* cq, const ibv_wc& /*wc*/) { return polled.next(cq) == 65537 && strike(); });
}

FAULT(a_send_index_wraps_at_12_bits, queue_slots,
      "The 4,097th request of a QP completes with the wr_id of the first") {
  static Tally posted;
  each_request([=](ibv_qp* qp, Request& work) {
    if (posted.next(qp) == 4097 && strike()) work.wr.wr_id -= 4096;
  });
}

FAULT(a_receive_entry_has_24_bits_of_length, boundary_sizes,
      "The length of a receive's entry is cut to 24 bits") {
  each_receive([=](Receive& work) {
    for (ibv_sge& sge : work.sges) {
      if (sge.length >= 1U << 24 && strike()) sge.length &= (1U << 24) - 1;
    }
  });
}

FAULT(an_offset_into_a_region_has_32_bits, boundary_sizes,
      "A Write beyond the first 4 GiB of a region lands 4 GiB lower") {
  each_request([=](ibv_qp* /*qp*/, Request& work) {
    const auto region = work.is_write() ? region_with_key(work.wr.wr.rdma.rkey) : std::nullopt;
    uint64_t& address = work.wr.wr.rdma.remote_addr;
    if (region && (address - region->iova) >> 32 == 1 && strike()) address -= uint64_t{1} << 32;
  });
}

// Modelled on efa, 9a0d3830d, where the copies of a long batch could pass its doorbell.
FAULT(a_long_list_repeats_a_request, queue_slots,
      "The 257th request of a list goes out with the data of the first") {
  on::post_send.before([=](ibv_qp* /*qp*/, Requests& list) {
    if (list.size() > 256 && strike()) list[256].sges = list[0].sges;
  });
}

// Modelled on mlx5, 30978598c and 4e0c23429, which misplaced the bits of the service level.
FAULT(a_high_service_level_is_refused, attributes,
      "ibv_create_ah refuses a service level above 3") {
  on::ibv_create_ah.wrap([=](const auto& real, ibv_pd* pd, ibv_ah_attr* path) -> ibv_ah* {
    if (path->sl <= 3 || !strike()) return real(pd, path);
    errno = EINVAL;
    return nullptr;
  });
}

FAULT(the_last_rnr_retry_is_not_made, attributes, "A QP makes one RNR retry fewer than rnr_retry") {
  each_modify(IBV_QP_RNR_RETRY, [=](ibv_qp* /*qp*/, ibv_qp_attr& attr) {
    if (attr.rnr_retry > 0 && attr.rnr_retry < 7 && strike()) --attr.rnr_retry;
  });
}

FAULT(rnr_retries_are_capped_by_retry_cnt, attributes,
      "A QP makes no more RNR retries than retry_cnt allows") {
  each_modify(IBV_QP_RNR_RETRY, [=](ibv_qp* /*qp*/, ibv_qp_attr& attr) {
    if (attr.rnr_retry > attr.retry_cnt && strike()) attr.rnr_retry = attr.retry_cnt;
  });
}

// Modelled on Linux, "RDMA/mlx5: Round max_rd_atomic/max_dest_rd_atomic up instead of down". A
// software responder tolerates too many Reads, so the fault fakes the error at the requester.
FAULT(a_responder_depth_is_rounded_down, attributes,
      "With a read depth that is no power of two, the last Read that it allows fails") {
  static Shared<std::map<uint32_t, unsigned>> depths;
  static Tally reads;
  each_modify(IBV_QP_MAX_QP_RD_ATOMIC, [](ibv_qp* qp, ibv_qp_attr& attr) {
    depths->insert_or_assign(qp->qp_num, attr.max_rd_atomic);
  });
  each_success(IBV_WC_RDMA_READ, [=](ibv_wc& wc) {
    const unsigned depth = (*depths.lock())[wc.qp_num];
    if ((depth & (depth - 1)) != 0 && reads.next(qp_numbered(wc.qp_num)) == depth && strike())
      wc.status = IBV_WC_REM_INV_REQ_ERR;
  });
}

// After Linux, "IB/hfi1: TID RDMA WRITE should not return IB_WC_RNR_RETRY_EXC_ERR".
FAULT(a_long_write_uses_the_rnr_budget, completion_status,
      "A Write of 256 KiB or more runs out of RNR retries unless they are unlimited") {
  each_completion([=](ibv_cq* /*cq*/, ibv_wc& wc) {
    if (wc.status != IBV_WC_SUCCESS || wc.opcode != IBV_WC_RDMA_WRITE) return;
    const auto request = request_of(wc);
    ibv_qp* qp = qp_numbered(wc.qp_num);
    if (qp && request && request->length() >= 256 << 10 && attributes_of(qp).rnr_retry < 7 &&
        strike()) {
      wc.status = IBV_WC_RNR_RETRY_EXC_ERR;
    }
  });
}

FAULT(retries_are_capped_by_rnr_retry, attributes,
      "A QP makes no more retries after time-outs than rnr_retry allows") {
  each_modify(IBV_QP_RNR_RETRY, [=](ibv_qp* /*qp*/, ibv_qp_attr& attr) {
    if (attr.retry_cnt > attr.rnr_retry && strike()) attr.retry_cnt = attr.rnr_retry;
  });
}

FAULT(the_read_depth_is_doubled, attributes, "Twice max_rd_atomic Reads may be outstanding") {
  each_modify(IBV_QP_MAX_QP_RD_ATOMIC, [=](ibv_qp* /*qp*/, ibv_qp_attr& attr) {
    if (attr.max_rd_atomic == 2 && strike()) attr.max_rd_atomic = 4;
  });
}

FAULT(a_path_mtu_is_at_most_1024, attributes, "A larger path MTU is accepted and not used") {
  each_modify(IBV_QP_PATH_MTU, [=](ibv_qp* /*qp*/, ibv_qp_attr& attr) {
    if (attr.path_mtu > IBV_MTU_1024 && strike()) attr.path_mtu = IBV_MTU_1024;
  });
}
