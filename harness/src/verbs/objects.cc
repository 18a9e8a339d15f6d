#include "conform/objects.h"

#include <algorithm>

#include "conform/verdict.h"
#include "host/memlock.h"
#include "verbs/dirty_heap.h"
#include "verbs/ignored_members.h"
#include "verbs/qp_state.h"

namespace conform {
namespace {

template <class T>
Owned<T> created(T* object, const char* verb) {
  Owned<T> owned = own(object);
  require(owned, verb);
  return owned;
}

template <class T>
Owned<T> created_if_supported(T* object, const char* verb) {
  Owned<T> owned = own(object);
  require_supported(owned, verb);
  return owned;
}

ibv_context* or_default(ibv_context* context) { return context ? context : device().context.get(); }
ibv_pd* or_default(ibv_pd* pd) { return pd ? pd : device().pd.get(); }

}  // namespace

Owned<ibv_context> open_context() {
  detail::require_room_for_locked_memory();
  return created(ibv_open_device(listed_device()), "ibv_open_device");
}

Owned<ibv_pd> alloc_pd(ibv_context* context) {
  return created(ibv_alloc_pd(or_default(context)), "ibv_alloc_pd");
}

Owned<ibv_comp_channel> create_comp_channel(ibv_context* context) {
  return created_if_supported(ibv_create_comp_channel(or_default(context)),
                              "ibv_create_comp_channel");
}

Owned<ibv_cq> create_cq(int entries, ibv_comp_channel* channel, ibv_context* context) {
  if (entries > device().attr.max_cqe) unsupported("the device's CQs are too small for the case");
  if (channel) context = channel->context;
  detail::dirty_small_blocks();
  return created(ibv_create_cq(or_default(context), entries, nullptr, channel, 0), "ibv_create_cq");
}

Owned<ibv_srq> create_srq(uint32_t depth, uint32_t sges, ibv_pd* pd) {
  const ibv_device_attr& limits = device().attr;
  if (limits.max_srq == 0) unsupported("the device has no shared receive queues");
  if (std::cmp_greater(depth, limits.max_srq_wr) || std::cmp_greater(sges, limits.max_srq_sge)) {
    unsupported("the device's shared receive queues are too small for the case");
  }
  ibv_srq_init_attr request{.attr = {.max_wr = depth, .max_sge = sges}};
  detail::fill_ignored(request);
  detail::dirty_small_blocks();
  return created_if_supported(ibv_create_srq(or_default(pd), &request), "ibv_create_srq");
}

Owned<ibv_ah> create_ah(const PortAddress& destination, ibv_pd* pd) {
  return detail::create_ah_for(device().path_to(destination), pd);
}

Owned<ibv_ah> detail::create_ah_for(ibv_ah_attr path, ibv_pd* pd) {
  fill_ignored(path);
  return created_if_supported(ibv_create_ah(or_default(pd), &path), "ibv_create_ah");
}

Owned<ibv_mw> alloc_mw(ibv_mw_type type, ibv_pd* pd) {
  return created_if_supported(ibv_alloc_mw(or_default(pd), type), "ibv_alloc_mw");
}

Owned<ibv_mr> register_memory(ibv_pd* pd, void* address, size_t length, unsigned access,
                              std::optional<uint64_t> iova) {
  const size_t charged = detail::charge_locked_memory(address, length);
  ibv_mr* mr = iova ? ibv_reg_mr_iova(or_default(pd), address, length, *iova, access)
                    : ibv_reg_mr(or_default(pd), address, length, access);
  if (iova) require_supported(mr, "ibv_reg_mr_iova");
  constexpr unsigned remote_rights =
      IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
  if (Status(mr).not_supported() && (access & remote_rights) != 0) {
    unsupported("the device offers no remote access to memory");
  }
  require(mr, "ibv_reg_mr");
  auto slot = detail::adopt(mr, Stage::region, nullptr, nullptr);
  slot->destroy = [charged](void* region) {
    const int refused = ibv_dereg_mr(static_cast<ibv_mr*>(region));
    if (refused == 0) detail::refund_locked_memory(charged);
    return refused;
  };
  return Owned<ibv_mr>(slot);
}

ibv_qp_init_attr small_qp_request(ibv_qp_type type) {
  ibv_cq* cq = create_cq();
  return {.send_cq = cq,
          .recv_cq = cq,
          .cap = {.max_send_wr = 4, .max_recv_wr = 4, .max_send_sge = 1, .max_recv_sge = 1},
          .qp_type = type};
}

ibv_qp_attr query_qp(ibv_qp* qp, int mask) {
  ibv_qp_attr attr{};
  ibv_qp_init_attr init{};
  const Status queried = ibv_query_qp(qp, &attr, mask, &init);
  if (queried.not_supported() && ibv_query_qp(qp, &attr, IBV_QP_STATE, &init) == 0) {
    unsupported("the device does not report these attributes of a QP");
  }
  require_supported(queried, "ibv_query_qp");
  return attr;
}

ibv_qp_state state_of(ibv_qp* qp) { return query_qp(qp, IBV_QP_STATE).qp_state; }

Status move_to(ibv_qp* qp, ibv_qp_state state) {
  return Transition{{.qp_state = state}, IBV_QP_STATE}.apply(qp);
}

}  // namespace conform
