// Raw packet QPs, their offloads, and the work queues that a hash spreads frames over.
#include "faults/false_results.h"
#include "faults/triggers.h"

using namespace interposer;

namespace {

bool is_raw(const ibv_qp* qp) { return qp->qp_type == IBV_QPT_RAW_PACKET; }

void each_frame(const std::function<void(Request&)>& edit) {
  each_request([=](ibv_qp* qp, Request& work) {
    if (is_raw(qp)) edit(work);
  });
}

}  // namespace

FAULT(a_raw_qp_needs_a_path, attributes, "A raw packet QP does not move to RTR without IBV_QP_AV") {
  refuse_when(on::ibv_modify_qp, strike, EINVAL, [](ibv_qp* qp, ibv_qp_attr* attr, int mask) {
    return is_raw(qp) && mask == IBV_QP_STATE && attr->qp_state == IBV_QPS_RTR;
  });
}

FAULT(a_frame_gathers_one_sge, gather_scatter, "A frame ends with the first entry of its list") {
  each_frame([=](Request& work) {
    if (work.sges.size() > 1 && strike()) work.sges.resize(1);
  });
}

FAULT(an_unsignalled_frame_completes, lost_completions, "Every frame gives a completion") {
  each_frame([=](Request& work) {
    if (!is_signalled(work) && strike()) work.wr.send_flags |= IBV_SEND_SIGNALED;
  });
}

FAULT(checksums_are_not_filled_in, attributes, "IBV_SEND_IP_CSUM is ignored") {
  each_frame([=](Request& work) {
    if (work.has_flag(IBV_SEND_IP_CSUM) && strike()) work.wr.send_flags &= ~IBV_SEND_IP_CSUM;
  });
}

FAULT(every_checksum_is_reported_right, completion_fields, "Each frame has IBV_WC_IP_CSUM_OK") {
  static Marked<ibv_cq> of_frames;
  on::post_recv.before([](ibv_qp* qp, const Receives& /*list*/) {
    if (is_raw(qp)) of_frames->insert(qp->recv_cq);
  });
  each_completion([=](ibv_cq* cq, ibv_wc& wc) {
    if (is_receive(wc) && of_frames->contains(cq) && strike()) wc.wc_flags |= IBV_WC_IP_CSUM_OK;
  });
}

FAULT(the_mss_counts_the_header, boundary_sizes, "The segments of IBV_WR_TSO are too short") {
  each_frame([=](Request& work) {
    auto& tso = work.wr.tso;
    if (work.wr.opcode == IBV_WR_TSO && tso.mss > tso.hdr_sz && strike()) tso.mss -= tso.hdr_sz;
  });
}

FAULT(a_qp_strips_no_vlan_tag, attributes, "IBV_QP_CREATE_CVLAN_STRIPPING is ignored") {
  on::create_qp.before([=](ibv_context* /*context*/, ibv_qp_init_attr_ex* attr) {
    if ((attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) == 0) return;
    if (attr->create_flags == IBV_QP_CREATE_CVLAN_STRIPPING && strike()) attr->create_flags = 0;
  });
}

FAULT(the_vlan_reader_swaps_bytes, extended_polling, "A stripped tag is read in network order") {
  on::read_cvlan.after([=](uint16_t& tag, ibv_cq_ex* /*cq*/) {
    if (strike()) tag = htons(tag);
  });
}

FAULT(a_table_uses_its_first_queue, attributes, "Each entry of a table is its first work queue") {
  on::create_rwq_ind_table.wrap(
      [=](const auto& real, ibv_context* context, ibv_rwq_ind_table_init_attr* attr) {
        const uint32_t bits = attr->log_ind_tbl_size;
        if (bits == 0 || bits > 8 || !strike()) return real(context, attr);
        std::vector queues(size_t{1} << bits, attr->ind_tbl[0]);
        ibv_rwq_ind_table_init_attr same = *attr;
        same.ind_tbl = queues.data();
        return real(context, &same);
      });
}

FAULT(a_hash_always_covers_the_ports, attributes, "UDP ports are hashed with the IPv4 addresses") {
  on::create_qp.before([=](ibv_context* /*context*/, ibv_qp_init_attr_ex* attr) {
    if ((attr->comp_mask & IBV_QP_INIT_ATTR_RX_HASH) == 0) return;
    uint64_t& fields = attr->rx_hash_conf.rx_hash_fields_mask;
    if (fields != (IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4) || !strike()) return;
    fields |= IBV_RX_HASH_SRC_PORT_UDP | IBV_RX_HASH_DST_PORT_UDP;
  });
}

FAULT(create_wq_returns_less_than_the_request, attributes, "ibv_create_wq returns no list size") {
  on::create_wq.after([=](ibv_wq* wq, ibv_context* /*context*/, ibv_wq_init_attr* attr) {
    if (wq && strike()) attr->max_sge = 0;
  });
}

FAULT(create_wq_overstates_its_depth, attributes, "ibv_create_wq returns twice the real max_wr") {
  on::create_wq.after([=](ibv_wq* wq, ibv_context* /*context*/, ibv_wq_init_attr* attr) {
    if (wq && strike()) attr->max_wr *= 2;
  });
}

FAULT(wq_flags_count_outside_the_mask, attributes, "ibv_create_wq always reads create_flags") {
  refuse_when(on::create_wq, strike, EINVAL, [](ibv_context* /*context*/, ibv_wq_init_attr* attr) {
    return (attr->comp_mask & IBV_WQ_INIT_ATTR_FLAGS) == 0 && attr->create_flags != 0;
  });
}

FAULT(a_wq_flag_cannot_be_cleared, attributes, "ibv_modify_wq sets flags, and never clears one") {
  on::modify_wq.wrap([=](const auto& real, ibv_wq* wq, ibv_wq_attr* attr) {
    const bool clears = attr->attr_mask == IBV_WQ_ATTR_FLAGS && attr->flags == 0;
    return clears && strike() ? 0 : real(wq, attr);
  });
}
