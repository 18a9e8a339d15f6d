// When a device takes a work request, and when it does not.
#include "interposer.h"
#include "variations/completions.h"
#include "variations/refusals.h"

using namespace interposer;

namespace {

struct Slot {
  uint64_t wr_id;
  bool signaled;
};

// By send CQ and QP number, which is all that a completion tells.
using SendQueue = std::pair<const ibv_cq*, uint32_t>;
Shared<std::map<SendQueue, std::deque<Slot>>> occupied;

SendQueue send_queue_of(const ibv_qp* qp) { return {qp->send_cq, qp->qp_num}; }

Slot slot_for(ibv_qp* qp, uint64_t wr_id, unsigned flags) {
  return {wr_id, (flags & IBV_SEND_SIGNALED) != 0 || creation_of(qp).sq_sig_all != 0};
}

void free_slots(ibv_cq* cq, const ibv_wc& wc) {
  const bool succeeded = wc.status == IBV_WC_SUCCESS;
  if (succeeded && is_receive(wc)) return;
  const auto all = occupied.lock();
  std::deque<Slot>& slots = (*all)[{cq, wc.qp_num}];
  const auto last = std::ranges::find_if(slots, [&](const Slot& slot) {
    return slot.wr_id == wc.wr_id && (slot.signaled || !succeeded);
  });
  if (last != slots.end()) slots.erase(slots.begin(), last + 1);
}

// The QP's own field misses the steps that the kernel takes for an iWARP connection.
bool is_before(ibv_qp_state state, ibv_qp* qp) {
  return qp->state < state && attributes_of(qp).qp_state < state;
}

}  // namespace

VARIATION(send_slots_are_held_until_polled,
          "A send slot is free only once its completion, or a later one, has been polled") {
  on::post_send.wrap([=](const auto& real, ibv_qp* qp, const Requests& list) {
    // Locked throughout, or another thread could poll a completion before its slot is noted.
    const auto all = occupied.lock();
    std::deque<Slot>& slots = (*all)[send_queue_of(qp)];
    size_t taken = slots.size();
    const size_t depth = creation_of(qp).cap.max_send_wr;
    const Posted posted = post_until_refused(real, qp, list, [&](const Request& /*request*/) {
      return strike() && ++taken > depth ? ENOMEM : 0;
    });
    for (const Request& request : list) {
      if (posted.error != 0 && request.index >= posted.bad_index.value_or(0)) break;
      slots.push_back(slot_for(qp, request.wr.wr_id, request.wr.send_flags));
    }
    return posted;
  });
  on::bind_mw.wrap([](const auto& real, ibv_qp* qp, ibv_mw* mw, ibv_mw_bind* bind) {
    const auto all = occupied.lock();
    const int error = real(qp, mw, bind);
    if (error == 0)
      (*all)[send_queue_of(qp)].push_back(slot_for(qp, bind->wr_id, bind->send_flags));
    return error;
  });
  each_polled(free_slots);
  on::create_qp.after([](ibv_qp* qp, auto... /*arguments*/) {
    if (qp) occupied->erase(send_queue_of(qp));
  });
  on::ibv_modify_qp.after([](int /*result*/, ibv_qp* qp, auto... /*arguments*/) {
    if (qp->state == IBV_QPS_RESET) occupied->erase(send_queue_of(qp));
  });
}

ABSENCE(early_posts_are_accepted, "does not refuse this when it is posted",
        "A send request before RTS, or a receive in RESET, is accepted and comes to nothing") {
  const auto accept_before = [=](ibv_qp_state state) {
    return [=](const auto& real, ibv_qp* qp, const auto& list) {
      return is_before(state, qp) && strike() ? Posted{} : real(qp, list);
    };
  };
  on::post_send.wrap(accept_before(IBV_QPS_RTS));
  on::post_recv.wrap(accept_before(IBV_QPS_INIT));
}

ABSENCE(posts_in_the_error_state_are_refused, "refuses requests in the error state",
        "A QP in the error state refuses requests, and so does not flush them") {
  const auto refuse_in_error = [=](const auto& real, ibv_qp* qp, const auto& list) {
    const int error = attributes_of(qp).qp_state == IBV_QPS_ERR && strike() ? EINVAL : 0;
    return post_until_refused(real, qp, list, [=](const Work& /*entry*/) { return error; });
  };
  on::post_send.wrap(refuse_in_error);
  on::post_recv.wrap(refuse_in_error);
}

VARIATION(a_read_sink_needs_remote_write,
          "A Read into a region without remote write fails, as iWARP has it") {
  each_request([=](ibv_qp* /*qp*/, Request& request) {
    if (!request.is_read() || request.length() == 0 || !strike()) return;
    for (ibv_sge& sge : request.sges) {
      const auto sink = region_with_key(sge.lkey);
      if (sink && (sink->access & IBV_ACCESS_REMOTE_WRITE) == 0) sge.lkey = ~sge.lkey;
    }
  });
}
