// A provider that reads what it has to ignore, or leaves what it has to write.
#include "faults/false_results.h"
#include "faults/triggers.h"

using namespace interposer;

FAULT(a_port_is_checked_outside_the_mask, attributes, "ibv_modify_qp always checks port_num") {
  refuse_when(on::ibv_modify_qp, strike, EINVAL, [](ibv_qp* /*qp*/, ibv_qp_attr* attr, int mask) {
    return (mask & IBV_QP_PORT) == 0 && attr->port_num > 2;
  });
}

FAULT(a_local_path_has_its_grh_checked, attributes, "sgid_index counts although is_global is 0") {
  refuse_when(on::ibv_modify_qp, strike, EINVAL, [](ibv_qp* /*qp*/, ibv_qp_attr* attr, int mask) {
    return (mask & IBV_QP_AV) != 0 && attr->ah_attr.is_global == 0 &&
           attr->ah_attr.grh.sgid_index != 0;
  });
}

FAULT(a_query_leaves_the_srq_member, attributes, "For a QP without an SRQ, srq is not written") {
  on::ibv_query_qp.wrap(
      [=](const auto& real, ibv_qp* qp, ibv_qp_attr* attr, int mask, ibv_qp_init_attr* init) {
        ibv_srq* before = init->srq;
        const int result = real(qp, attr, mask, init);
        if (!init->srq && before && strike()) init->srq = before;
        return result;
      });
}

FAULT(a_write_leaves_the_opcode, completion_fields, "A Write's completion has no opcode written") {
  on::poll_cq.wrap([=](const auto& real, ibv_cq* cq, int room, ibv_wc* wcs) {
    if (room < 1) return real(cq, room, wcs);
    const ibv_wc_opcode before = wcs->opcode;
    const int polled = real(cq, room, wcs);
    if (polled > 0 && wcs->opcode == IBV_WC_RDMA_WRITE && strike()) wcs->opcode = before;
    return polled;
  });
}

FAULT(an_inline_send_checks_its_lkey, inline_data, "An inline Send needs the key of a region") {
  refuse_when(on::post_send, strike, EINVAL, [](ibv_qp* /*qp*/, const Requests& list) {
    if (list.empty() || list[0].extended() || !list[0].is_send() || !is_inline(list[0]))
      return false;
    return !list[0].sges.empty() && !region_with_key(list[0].sges[0].lkey);
  });
}

FAULT(an_empty_list_has_one_entry, gather_scatter,
      "A request or receive with num_sge 0 uses the region that was registered last") {
  static Shared<std::optional<ibv_sge>> last;
  on::ibv_reg_mr_iova2.after([](ibv_mr* mr, const auto&... /*rest*/) {
    if (!mr) return;
    *last.lock() = {reinterpret_cast<uintptr_t>(mr->addr), static_cast<uint32_t>(mr->length),
                    mr->lkey};
  });
  const auto fill = [=](Work& work) {
    if (work.sges.empty() && last->has_value() && strike()) work.sges.push_back(last->value());
  };
  each_request([=](ibv_qp* /*qp*/, Request& work) {
    if (!work.extended() && (work.is_send() || work.is_write())) fill(work);
  });
  each_receive(fill);
}
