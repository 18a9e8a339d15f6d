// Faults in creating a CQ, and in the entries that it holds and returns.
#include "faults/triggers.h"

using namespace interposer;

FAULT(a_cq_reports_one_entry_fewer_than_asked, boundary_sizes,
      "A CQ whose size is a power of two gives up one entry to tell full from empty") {
  on::ibv_create_cq.after(
      [=](ibv_cq* cq, ibv_context* /*context*/, int size, const auto&... /*rest*/) {
        if (cq && size > 1 && (size & (size - 1)) == 0 && strike()) cq->cqe = size - 1;
      });
}

FAULT(a_full_cq_loses_its_last_entry, boundary_sizes,
      "A CQ holds one completion fewer than its cqe says") {
  static Shared<std::map<ibv_cq*, int>> polled_since_empty;
  on::poll_cq.after([=](int& polled, ibv_cq* cq, const auto&... /*rest*/) {
    const auto locked = polled_since_empty.lock();
    int& run = (*locked)[cq];
    run = polled > 0 ? run + polled : 0;
    if (polled > 0 && run == cq->cqe && strike()) --polled;
  });
}

FAULT(an_extended_cq_forgets_its_context_pointer, attributes,
      "ibv_create_cq_ex does not store cq_context") {
  on::create_cq_ex.after([=](ibv_cq_ex* cq, const auto&... /*rest*/) {
    if (cq && cq->cq_context && strike()) cq->cq_context = nullptr;
  });
}

FAULT(a_granted_field_has_no_reader, extended_polling,
      "An extended CQ is granted with IBV_WC_EX_WITH_SL and has no reader for it") {
  on::create_cq_ex.after([=](ibv_cq_ex* cq, ibv_context* /*context*/, ibv_cq_init_attr_ex* attr) {
    if (cq && (attr->wc_flags & IBV_WC_EX_WITH_SL) && strike()) cq->read_sl = nullptr;
  });
}

FAULT(start_poll_keeps_32_bits_of_the_wr_id, extended_polling,
      "An extended CQ loses the upper half of a wr_id") {
  on::start_poll.after([=](int result, ibv_cq_ex* cq, const auto&... /*rest*/) {
    if (result == 0 && cq->wr_id > UINT32_MAX && strike()) cq->wr_id &= UINT32_MAX;
  });
}

FAULT(the_opcode_reader_takes_a_read_for_a_write, extended_polling,
      "An extended CQ gives the opcode of a Write for a Read") {
  on::read_opcode.after([=](ibv_wc_opcode& opcode, const auto&... /*rest*/) {
    if (opcode == IBV_WC_RDMA_READ && strike()) opcode = IBV_WC_RDMA_WRITE;
  });
}

FAULT(ending_a_batch_skips_an_entry, extended_polling,
      "ibv_end_poll also consumes the first entry that was not yet seen") {
  on::end_poll.wrap([=](const auto& real, ibv_cq_ex* cq) {
    real(cq);
    if (ibv_wc lost{}; strike()) ibv_poll_cq(ibv_cq_ex_to_cq(cq), 1, &lost);
  });
}

FAULT(a_batch_poll_of_an_empty_cq_fails, return_value,
      "ibv_poll_cq for several entries returns -EAGAIN and not zero when there is none") {
  on::poll_cq.after([=](int& polled, ibv_cq* /*cq*/, int room, ibv_wc* /*wcs*/) {
    if (polled == 0 && room > 1 && strike()) polled = -EAGAIN;
  });
}

FAULT(a_poll_fills_its_array_backwards, ordering_and_results,
      "ibv_poll_cq returns the newest of its entries first") {
  on::poll_cq.after([=](int polled, ibv_cq* /*cq*/, int /*room*/, ibv_wc* wcs) {
    if (polled > 1 && strike()) std::reverse(wcs, wcs + polled);
  });
}

FAULT(a_poll_returns_at_most_eight, boundary_sizes,
      "ibv_poll_cq returns fewer entries than asked for although more are waiting") {
  on::poll_cq.before([=](ibv_cq* /*cq*/, int& room, ibv_wc* /*wcs*/) {
    if (room > 8 && strike()) room = 8;
  });
}

FAULT(a_refused_resize_changes_cqe, resizing, "A refused ibv_resize_cq stores the size anyway") {
  on::ibv_resize_cq.after([=](int result, ibv_cq* cq, int size) {
    if (result != 0 && strike()) cq->cqe = size;
  });
}

FAULT(a_shared_cq_names_its_first_qp, completion_fields,
      "A CQ that several QPs share gives every completion the number of the first") {
  static Shared<std::map<ibv_cq*, uint32_t>> first;
  each_completion([=](ibv_cq* cq, ibv_wc& wc) {
    const uint32_t number = first->try_emplace(cq, wc.qp_num).first->second;
    if (number != wc.qp_num && qp_numbered(number) && strike()) wc.qp_num = number;
  });
}

FAULT(one_cq_for_both_queues_takes_a_receive_for_a_send, completion_fields,
      "A completion's queue is told by its CQ, which fails when both queues use one") {
  each_success(IBV_WC_RECV, [=](ibv_wc& wc) {
    const ibv_qp* qp = qp_numbered(wc.qp_num);
    if (qp && qp->send_cq == qp->recv_cq && strike()) wc.opcode = IBV_WC_SEND;
  });
}

FAULT(resetting_a_qp_empties_a_shared_cq, teardown,
      "A move to RESET discards another QP's completions with the QP's own") {
  each_modify(IBV_QP_STATE, [=](ibv_qp* qp, ibv_qp_attr& attr) {
    if (attr.qp_state == IBV_QPS_RESET && qp->recv_cq && strike()) discard_completions(qp->recv_cq);
  });
}

FAULT(a_cq_skips_an_entry_after_its_qp_is_destroyed, teardown,
      "Cleaning a destroyed QP out of a CQ advances the CQ one entry too far") {
  static Shared<std::set<ibv_cq*>> cleaned;
  on::ibv_destroy_qp.before([](ibv_qp* qp) { cleaned->insert(qp->recv_cq); });
  on::ibv_destroy_cq.before([](ibv_cq* cq) { cleaned->erase(cq); });
  drop_completions(
      [=](ibv_cq* cq, const ibv_wc& /*wc*/) { return cleaned->erase(cq) != 0 && strike(); });
}

FAULT(a_cq_with_entries_waiting_is_busy, teardown,
      "ibv_destroy_cq refuses a CQ until all its completions are polled") {
  on::ibv_destroy_cq.wrap([=](const auto& real, ibv_cq* cq) {
    if (ibv_wc waiting{}; strike() && ibv_poll_cq(cq, 1, &waiting) > 0) {
      discard_completions(cq);
      return EBUSY;
    }
    return real(cq);
  });
}

FAULT(destroying_a_qp_empties_its_receive_cq, teardown,
      "ibv_destroy_qp discards the receives of other QPs with its own") {
  on::ibv_destroy_qp.before([=](ibv_qp* qp) {
    if (qp->recv_cq && strike()) discard_completions(qp->recv_cq);
  });
}
