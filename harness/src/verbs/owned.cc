#include "conform/owned.h"

#include <rdma/rdma_verbs.h>

#include "verbs/kept_events.h"

namespace conform {
namespace {

template <class T, void (*release)(T*)>
int never_fails(T* object) {
  release(object);
  return 0;
}

int destroy_id_and_queues(rdma_cm_id* id) {
  if (id->qp) {
    detail::forget_events_of(id->qp);
    rdma_destroy_qp(id);
  }
  if (id->srq) rdma_destroy_srq(id);
  return rdma_destroy_id(id);
}

}  // namespace

Owned<ibv_context> own(ibv_context* context) {
  return own(context, Stage::context, ibv_close_device);
}
Owned<ibv_pd> own(ibv_pd* pd) { return own(pd, Stage::domain, ibv_dealloc_pd); }
Owned<ibv_mr> own(ibv_mr* mr) { return own(mr, Stage::region, ibv_dereg_mr); }
// A bound type 2A window keeps its QP from being destroyed.
Owned<ibv_mw> own(ibv_mw* mw) { return own(mw, Stage::attachment, ibv_dealloc_mw); }
Owned<ibv_comp_channel> own(ibv_comp_channel* channel) {
  return own(channel, Stage::channel, ibv_destroy_comp_channel);
}
Owned<ibv_cq> own(ibv_cq* cq) { return own(cq, Stage::cq, ibv_destroy_cq); }
Owned<ibv_cq_ex> own(ibv_cq_ex* cq) {
  return own(cq, Stage::cq, [](ibv_cq_ex* it) { return ibv_destroy_cq(ibv_cq_ex_to_cq(it)); });
}
Owned<ibv_qp> own(ibv_qp* qp) { return own(qp, Stage::qp, ibv_destroy_qp); }
Owned<ibv_srq> own(ibv_srq* srq) { return own(srq, Stage::srq, ibv_destroy_srq); }
Owned<ibv_ah> own(ibv_ah* ah) { return own(ah, Stage::region, ibv_destroy_ah); }
Owned<ibv_device*> own(ibv_device** list) {
  const auto free_list = [](void* erased, void (* /*verb*/)()) {
    ibv_free_device_list(static_cast<ibv_device**>(erased));
    return 0;
  };
  return Owned<ibv_device*>(
      detail::adopt(static_cast<void*>(list), Stage::last, free_list, nullptr));
}
Owned<rdma_event_channel> own(rdma_event_channel* channel) {
  return own(channel, Stage::channel, never_fails<rdma_event_channel, rdma_destroy_event_channel>);
}
Owned<rdma_cm_id> own(rdma_cm_id* id) { return own(id, Stage::cm_id, destroy_id_and_queues); }
Owned<rdma_addrinfo> own(rdma_addrinfo* info) {
  return own(info, Stage::last, never_fails<rdma_addrinfo, rdma_freeaddrinfo>);
}

}  // namespace conform
