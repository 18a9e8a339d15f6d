// What a queue or its reader keeps from earlier work, and counts that are too narrow.
#include "faults/false_results.h"
#include "faults/triggers.h"

using namespace interposer;

FAULT(a_short_list_keeps_the_old_tail, queue_slots,
      "A receive with fewer entries than the one before it also has that one's last entries") {
  static Shared<std::map<ibv_qp*, std::vector<ibv_sge>>> lists;
  on::post_recv.before([=](ibv_qp* qp, Receives& list) {
    for (Receive& work : list) {
      const auto old = std::exchange((*lists.lock())[qp], work.sges);
      if (work.sges.empty() || work.sges.size() >= old.size() || !strike()) continue;
      work.sges.insert(work.sges.end(), old.begin() + std::ssize(work.sges), old.end());
    }
  });
}

FAULT(a_qp_stays_solicited, queue_slots, "After one solicited Send, each Send of a QP is") {
  static Marked<ibv_qp> solicited;
  each_request([=](ibv_qp* qp, Request& work) {
    if (work.has_flag(IBV_SEND_SOLICITED)) {
      solicited->insert(qp);
    } else if (work.is_send() && solicited->contains(qp) && strike()) {
      work.wr.send_flags |= IBV_SEND_SOLICITED;
    }
  });
}

FAULT(a_send_index_wraps_at_7_bits, queue_slots,
      "In a send queue of 100 or more, the 129th request completes with the wr_id of the first") {
  static Tally posted;
  each_request([=](ibv_qp* qp, Request& work) {
    if (posted.next(qp) != 129 || creation_of(qp).cap.max_send_wr < 100) return;
    if (strike()) work.wr.wr_id -= 128;
  });
}

FAULT(a_refused_receive_takes_a_slot, refusal_at_post, "Each refusal shortens a receive queue") {
  static Shared<std::map<ibv_qp*, size_t>> lost;
  on::post_recv.wrap([=](const auto& real, ibv_qp* qp, const Receives& list) {
    const size_t taken = (*lost.lock())[qp];
    const bool is_full = taken > 0 && taken + list.size() > creation_of(qp).cap.max_recv_wr;
    const Posted posted = is_full && strike() ? Posted{ENOMEM, 0} : real(qp, list);
    if (posted.error != 0) ++(*lost.lock())[qp];
    return posted;
  });
}

FAULT(a_resized_cq_skips_an_entry, resizing, "The first completion after a resize is lost") {
  static Marked<ibv_cq> resized;
  on::ibv_resize_cq.after([](int result, ibv_cq* cq, int /*size*/) {
    if (result == 0) resized->insert(cq);
  });
  on::ibv_destroy_cq.before([](ibv_cq* cq) { resized->erase(cq); });
  drop_completions(
      [=](ibv_cq* cq, const ibv_wc& /*wc*/) { return resized->erase(cq) != 0 && strike(); });
}

FAULT(the_iterator_keeps_its_first_qp, extended_polling, "Each entry has the first one's qp_num") {
  static Shared<std::map<ibv_cq_ex*, uint32_t>> first;
  on::read_qp_num.after([=](uint32_t& number, ibv_cq_ex* cq) {
    const uint32_t kept = first->emplace(cq, number).first->second;
    if (kept != number && strike()) number = kept;
  });
}

FAULT(a_response_completes_the_newest_read, ordering_and_results,
      "A Read's completion has the wr_id of the Read that was posted last") {
  static Shared<std::map<uint32_t, uint64_t>> newest;
  each_request([](ibv_qp* qp, Request& work) {
    if (work.is_read()) newest->insert_or_assign(qp->qp_num, work.wr.wr_id);
  });
  each_success(IBV_WC_RDMA_READ, [=](ibv_wc& wc) {
    const uint64_t id = (*newest.lock())[wc.qp_num];
    if (id != wc.wr_id && strike()) wc.wr_id = id;
  });
}

FAULT(only_the_first_drain_is_announced, events, "A QP's later drains raise another event") {
  static Tally events;
  on::ibv_get_async_event.after([=](int result, ibv_context* /*context*/, ibv_async_event* event) {
    if (result != 0 || event->event_type != IBV_EVENT_SQ_DRAINED) return;
    if (events.next(event->element.qp) > 1 && strike()) event->event_type = IBV_EVENT_COMM_EST;
  });
}

FAULT(an_srq_limit_keeps_8_bits, events, "An SRQ is armed with the low byte of its limit") {
  on::ibv_modify_srq.wrap([=](const auto& real, ibv_srq* srq, ibv_srq_attr* attr, int mask) {
    ibv_srq_attr cut = *attr;
    cut.srq_limit &= UINT8_MAX;
    const bool is_cut = mask == IBV_SRQ_LIMIT && cut.srq_limit != attr->srq_limit && strike();
    return real(srq, is_cut ? &cut : attr, mask);
  });
}

FAULT(a_received_length_keeps_16_bits, completion_fields, "byte_len of a receive has 16 bits") {
  each_success(IBV_WC_RECV, [=](ibv_wc& wc) {
    if (wc.byte_len > UINT16_MAX && strike()) wc.byte_len &= UINT16_MAX;
  });
}
