// Creating and destroying objects without own(), whose records would count as growth of the heap.
#pragma once

#include "conform/conform.h"
#include "conform/usual_qp.h"

namespace conform {

// What other objects are created on.
struct Parents {
  explicit Parents(ibv_context* opened = device().context)
      : context(opened), pd(alloc_pd(opened)), cq(create_cq(16, nullptr, opened)) {}

  ibv_qp_init_attr_ex qp_request() const {
    return {.send_cq = cq,
            .recv_cq = cq,
            .cap = {4, 4, 1, 1},
            .qp_type = type,
            .comp_mask = IBV_QP_INIT_ATTR_PD,
            .pd = pd};
  }

  ibv_context* context;
  Owned<ibv_pd> pd;
  Owned<ibv_cq> cq;
  ibv_qp_type type = usual_qp_type();
  Buffer memory = Buffer::unregistered(zeros(64));
};

// One creating call. Whatever it creates is destroyed again at once.
struct Attempt {
  const char* name;
  Status (*make)(const Parents&);
};

template <class T>
Status discard(T* created, int (*destroy)(T*)) {
  const Status status(created);
  if (created) require(destroy(created), "the destroying verb");
  return status;
}

inline Status try_cq(const Parents& on, ibv_cq_init_attr_ex request) {
  return discard(ibv_cq_ex_to_cq(ibv_create_cq_ex(on.context, &request)), ibv_destroy_cq);
}
inline Status try_cq(const Parents& on, int entries, int vector = 0) {
  return discard(ibv_create_cq(on.context, entries, nullptr, nullptr, vector), ibv_destroy_cq);
}
inline Status try_qp(const Parents& on, void (*change)(ibv_qp_init_attr_ex&)) {
  ibv_qp_init_attr_ex request = on.qp_request();
  change(request);
  return discard(ibv_create_qp_ex(on.context, &request), ibv_destroy_qp);
}
inline Status try_srq(const Parents& on, uint32_t depth, uint32_t sges) {
  ibv_srq_init_attr request{.attr = {.max_wr = depth, .max_sge = sges}};
  return discard(ibv_create_srq(on.pd, &request), ibv_destroy_srq);
}
inline Status try_extended_srq(const Parents& on, uint32_t comp_mask, int type = IBV_SRQT_BASIC) {
  ibv_srq_init_attr_ex request{.attr = {.max_wr = 4, .max_sge = 1},
                               .comp_mask = comp_mask,
                               .srq_type = static_cast<ibv_srq_type>(type),
                               .pd = on.pd};
  return discard(ibv_create_srq_ex(on.context, &request), ibv_destroy_srq);
}
inline Status try_mr(const Parents& on, size_t length, unsigned access) {
  return discard(ibv_reg_mr(on.pd, on.memory.data(), length, access), ibv_dereg_mr);
}
inline Status try_mw(const Parents& on, int type) {
  return discard(ibv_alloc_mw(on.pd, static_cast<ibv_mw_type>(type)), ibv_dealloc_mw);
}
inline Status try_wq(const Parents& on, uint32_t sges, uint32_t comp_mask = 0) {
  ibv_wq_init_attr request{.wq_type = IBV_WQT_RQ,
                           .max_wr = 4,
                           .max_sge = sges,
                           .pd = on.pd,
                           .cq = on.cq,
                           .comp_mask = comp_mask};
  return discard(ibv_create_wq(on.context, &request), ibv_destroy_wq);
}
inline Status try_xrcd(const Parents& on, int fd, int flags) {
  ibv_xrcd_init_attr request{IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, fd, flags};
  return discard(ibv_open_xrcd(on.context, &request), ibv_close_xrcd);
}
inline Status try_dm(const Parents& on, ibv_alloc_dm_attr request) {
  return discard(ibv_alloc_dm(on.context, &request), ibv_free_dm);
}
inline Status try_td(const Parents& on, ibv_td_init_attr request) {
  return discard(ibv_alloc_td(on.context, &request), ibv_dealloc_td);
}
inline Status try_parent_domain(const Parents& on, ibv_parent_domain_init_attr request) {
  return discard(ibv_alloc_parent_domain(on.context, &request), ibv_dealloc_pd);
}
inline Status try_counters(const Parents& on, ibv_counters_init_attr request) {
  return discard(ibv_create_counters(on.context, &request), ibv_destroy_counters);
}

// A valid request for each kind of object. A device refuses the kinds that it lacks.
inline const std::vector<Attempt> valid_requests{
    {"PD", [](const Parents& on) { return discard(ibv_alloc_pd(on.context), ibv_dealloc_pd); }},
    {"CQ", [](const Parents& on) { return try_cq(on, 200); }},
    {"extended CQ", [](const Parents& on) { return try_cq(on, {.cqe = 200}); }},
    {"resized CQ",
     [](const Parents& on) {
       ibv_cq* cq = ibv_create_cq(on.context, 4, nullptr, nullptr, 0);
       if (cq && ibv_resize_cq(cq, 300) == 0) ibv_resize_cq(cq, 4);
       return discard(cq, ibv_destroy_cq);
     }},
    {"QP", [](const Parents& on) { return try_qp(on, [](auto& /*request*/) {}); }},
    {"UC QP", [](const Parents& on) { return try_qp(on, [](auto& it) { it.qp_type = uc; }); }},
    {"UD QP", [](const Parents& on) { return try_qp(on, [](auto& it) { it.qp_type = ud; }); }},
    {"QP with inline data and long lists",
     [](const Parents& on) { return try_qp(on, [](auto& it) {
                               it.cap = {40, 40, 3, 3, 32};
                             }); }},
    {"QP without a receive queue",
     [](const Parents& on) { return try_qp(on, [](auto& it) {
                               it.cap = {4, 0, 1, 0};
                             }); }},
    {"extended QP",
     [](const Parents& on) {
       return try_qp(on, [](auto& it) {
         it.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
         it.send_ops_flags = IBV_QP_EX_WITH_SEND;
       });
     }},
    {"SRQ", [](const Parents& on) { return try_srq(on, 40, 1); }},
    {"extended SRQ",
     [](const Parents& on) {
       return try_extended_srq(on, IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD);
     }},
    {"region", [](const Parents& on) { return try_mr(on, 64, IBV_ACCESS_LOCAL_WRITE); }},
    {"on-demand region", [](const Parents& on) { return try_mr(on, 64, IBV_ACCESS_ON_DEMAND); }},
    {"null region",
     [](const Parents& on) { return discard(ibv_alloc_null_mr(on.pd), ibv_dereg_mr); }},
    {"type 1 window", [](const Parents& on) { return try_mw(on, IBV_MW_TYPE_1); }},
    {"type 2 window", [](const Parents& on) { return try_mw(on, IBV_MW_TYPE_2); }},
    {"work queue", [](const Parents& on) { return try_wq(on, 1); }},
    {"XRC domain", [](const Parents& on) { return try_xrcd(on, -1, O_CREAT); }},
    {"device memory", [](const Parents& on) { return try_dm(on, {.length = 64}); }},
    {"thread domain", [](const Parents& on) { return try_td(on, {}); }},
    {"parent domain", [](const Parents& on) { return try_parent_domain(on, {.pd = on.pd}); }},
    {"counters", [](const Parents& on) { return try_counters(on, {}); }}};

}  // namespace conform
