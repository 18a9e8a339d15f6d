// Faults in resizing a live queue.
#include "faults/triggers.h"

using namespace interposer;

FAULT(resizing_a_cq_loses_an_entry, resizing, "ibv_resize_cq loses the oldest waiting completion") {
  on::ibv_resize_cq.after([=](int result, ibv_cq* cq, const auto&... /*rest*/) {
    if (ibv_wc lost{}; result == 0 && strike()) ibv_poll_cq(cq, 1, &lost);
  });
}

FAULT(a_resized_cq_reports_its_old_size, resizing, "ibv_resize_cq does not update cq->cqe") {
  on::ibv_resize_cq.wrap([=](const auto& real, ibv_cq* cq, int size) {
    const int before = cq->cqe;
    const int result = real(cq, size);
    if (result == 0 && size > before && strike()) cq->cqe = before;
    return result;
  });
}

FAULT(a_cq_only_claims_to_grow, resizing,
      "ibv_resize_cq raises cq->cqe and leaves the queue as it was") {
  on::ibv_resize_cq.wrap([=](const auto& real, ibv_cq* cq, int size) {
    if (size <= cq->cqe || size > 16384 || !strike()) return real(cq, size);
    cq->cqe = size;
    return 0;
  });
}

FAULT(shrinking_a_cq_discards_what_waits, resizing,
      "A CQ shrinks below the number of waiting completions by discarding them") {
  on::ibv_resize_cq.wrap([=](const auto& real, ibv_cq* cq, int size) {
    const int result = real(cq, size);
    if (result != EINVAL || size <= 0 || size >= cq->cqe || !strike()) return result;
    discard_completions(cq);
    return real(cq, size);
  });
}

FAULT(resizing_arms_the_cq, resizing, "ibv_resize_cq arms a CQ that was not armed") {
  on::ibv_resize_cq.after([=](int result, ibv_cq* cq, const auto&... /*rest*/) {
    if (result == 0 && cq->channel && strike()) ibv_req_notify_cq(cq, 0);
  });
}

FAULT(an_srq_only_claims_to_resize, resizing, "ibv_modify_srq accepts a new size and ignores it") {
  on::ibv_modify_srq.wrap([=](const auto& real, ibv_srq* srq, ibv_srq_attr* attr, int mask) {
    return mask == IBV_SRQ_MAX_WR && strike() ? 0 : real(srq, attr, mask);
  });
}

FAULT(a_resize_with_a_limit_drops_the_limit, resizing,
      "ibv_modify_srq ignores the limit when it also resizes") {
  on::ibv_modify_srq.before([=](ibv_srq* /*srq*/, ibv_srq_attr* /*attr*/, int& mask) {
    if (mask == (IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT) && strike()) mask = IBV_SRQ_MAX_WR;
  });
}

FAULT(a_refused_resize_returns_minus_one, return_value, "ibv_resize_cq fails with -1") {
  on::ibv_resize_cq.after([=](int& result, const auto&... /*rest*/) {
    if (result != 0 && strike()) result = -1;
  });
}
