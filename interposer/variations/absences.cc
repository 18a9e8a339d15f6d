// Optional features, taken away one by one. In the lab, siw lacks immediate data already, and
// both providers lack ibv_rereg_mr.
#include "interposer.h"
#include "variations/refusals.h"

using namespace interposer;

namespace {

template <class... Hooks>
void remove_calls(Strike strike, Hooks&... hooks) {
  (refuse_call(hooks, EOPNOTSUPP, [=](auto... /*arguments*/) { return strike(); }), ...);
}

template <class Asks>
void refuse_qps(int error, Strike strike, Asks asks_for_it) {
  refuse_call(on::create_qp, error, [=](ibv_context* /*context*/, ibv_qp_init_attr_ex* attr) {
    return asks_for_it(*attr) && strike();
  });
}

void remove_qp_type(ibv_qp_type type, int error, Strike strike) {
  refuse_qps(error, strike, [=](const ibv_qp_init_attr_ex& attr) { return attr.qp_type == type; });
}

uint64_t operations_of(const ibv_qp_init_attr_ex& attr) {
  return (attr.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0 ? attr.send_ops_flags : 0;
}

// From both posting APIs.
void remove_operations(uint64_t flags, const std::set<ibv_wr_opcode>& opcodes, Strike strike) {
  refuse_qps(EOPNOTSUPP, strike,
             [=](const ibv_qp_init_attr_ex& attr) { return (operations_of(attr) & flags) != 0; });
  refuse_posts(on::post_send, [=](ibv_qp* /*qp*/, const Request& request) {
    return opcodes.contains(request.wr.opcode) && strike() ? EINVAL : 0;
  });
}

}  // namespace

ABSENCE(no_rc, "no QPs of type IBV_QPT_RC|none of the case's QP types",
        "The device has no RC, and so no RDMA Read") {
  remove_qp_type(IBV_QPT_RC, EOPNOTSUPP, strike);
  advertise([](ibv_device_attr& attr) {
    attr.max_qp_rd_atom = attr.max_qp_init_rd_atom = attr.max_res_rd_atom = attr.max_sge_rd = 0;
  });
}

ABSENCE(no_uc, "no QPs of type IBV_QPT_UC", "The device refuses UC QPs with EINVAL") {
  remove_qp_type(IBV_QPT_UC, EINVAL, strike);
}

ABSENCE(no_ud, "no QPs of type IBV_QPT_UD", "The device has no UD") {
  remove_qp_type(IBV_QPT_UD, EOPNOTSUPP, strike);
}

ABSENCE(no_srq, "no shared receive queues|does not set IBV_DEVICE_SRQ_RESIZE",
        "The device has no SRQs") {
  remove_calls(strike, on::ibv_create_srq, on::create_srq_ex);
  advertise([=](ibv_device_attr& attr) {
    if (!strike()) return;
    attr.max_srq = attr.max_srq_wr = attr.max_srq_sge = 0;
    attr.device_cap_flags &= ~IBV_DEVICE_SRQ_RESIZE;
  });
}

ABSENCE(no_atomics, "no atomics", "The device has no atomics") {
  remove_operations(IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
                    {IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_FETCH_AND_ADD}, strike);
  advertise([=](ibv_device_attr& attr) {
    if (strike()) attr.atomic_cap = IBV_ATOMIC_NONE;
  });
}

ABSENCE(no_windows, "no memory windows|does not set IBV_DEVICE_MEM_WINDOW",
        "The device has no memory windows") {
  remove_calls(strike, on::alloc_mw);
  remove_operations(IBV_QP_EX_WITH_BIND_MW, {IBV_WR_BIND_MW}, strike);
  advertise([=](ibv_device_attr& attr) {
    if (!strike()) return;
    attr.max_mw = 0;
    attr.device_cap_flags &=
        ~(IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B);
  });
}

ABSENCE(no_wr_api, "does not offer.* ibv_wr_", "The device has no ibv_wr_* calls") {
  refuse_qps(EOPNOTSUPP, strike, [](const ibv_qp_init_attr_ex& attr) {
    return (attr.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0;
  });
}

ABSENCE(no_extended_cq, "does not offer ibv_create_cq_ex", "The device has no extended CQs") {
  remove_calls(strike, on::create_cq_ex);
}

ABSENCE(no_cq_resize, "does not offer ibv_resize_cq", "A CQ cannot be resized") {
  remove_calls(strike, on::ibv_resize_cq);
}

ABSENCE(no_inline_data, "too little inline data", "The device sends no data inline") {
  refuse_qps(EINVAL, strike,
             [](const ibv_qp_init_attr_ex& attr) { return attr.cap.max_inline_data > 0; });
  on::create_qp.after([](ibv_qp* qp, ibv_context* /*context*/, ibv_qp_init_attr_ex* attr) {
    if (qp) attr->cap.max_inline_data = 0;
  });
  on::ibv_query_qp.after(
      [](int /*result*/, ibv_qp* /*qp*/, ibv_qp_attr* attr, int /*mask*/, ibv_qp_init_attr* init) {
        attr->cap.max_inline_data = init->cap.max_inline_data = 0;
      });
  refuse_posts(on::post_send, [=](ibv_qp* /*qp*/, const Request& request) {
    return request.has_flag(IBV_SEND_INLINE) && request.length() > 0 && strike() ? EINVAL : 0;
  });
}

ABSENCE(no_multicast, "no multicast groups", "The device has no multicast") {
  remove_calls(strike, on::ibv_attach_mcast, on::ibv_detach_mcast);
  advertise([=](ibv_device_attr& attr) {
    if (strike())
      attr.max_mcast_grp = attr.max_mcast_qp_attach = attr.max_total_mcast_qp_attach = 0;
  });
}

ABSENCE(no_remote_access, "no remote access", "A region cannot have remote rights") {
  constexpr unsigned remote =
      IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
  refuse_call(
      on::ibv_reg_mr_iova2, EOPNOTSUPP,
      [=](auto* /*pd*/, auto* /*address*/, size_t /*length*/, uint64_t /*iova*/, unsigned access) {
        return (access & (remote | IBV_ACCESS_MW_BIND)) && strike();
      });
}

ABSENCE(no_query_qp, "does not offer ibv_query_qp", "A QP cannot be queried") {
  remove_calls(strike, on::ibv_query_qp);
}
