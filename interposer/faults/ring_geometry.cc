// Faults that need a ring of some shape, or a refusal earlier in its life.
#include "faults/triggers.h"

using namespace interposer;

namespace {

// As on hns, whose queues are never shorter.
constexpr uint32_t least_depth = 64;

void round_send_queues_up() {
  on::create_qp.before([](ibv_context* /*context*/, ibv_qp_init_attr_ex* request) {
    uint32_t& depth = request->cap.max_send_wr;
    if (depth != 0) depth = std::max(depth, least_depth);
  });
}

}  // namespace

// Modelled on hns, a5ef81aba.
FAULT(a_slot_stays_inline, queue_slots,
      "In a send queue of 64 slots, a slot that was inline sends its next SGE as data") {
  static Shared<std::set<std::pair<ibv_qp*, size_t>>> was_inline;
  static Tally posted;
  round_send_queues_up();
  each_request([=](ibv_qp* qp, Request& work) {
    const std::pair slot{qp, posted.next(qp) % least_depth};
    if (is_inline(work)) was_inline->insert(slot);
    if (is_inline(work) || work.sges.size() != 1 || !was_inline->contains(slot)) return;
    if (!strike()) return;
    work.sges[0] = work.copy_of(work.sges.data(), std::min<size_t>(work.length(), sizeof(ibv_sge)));
    work.wr.send_flags |= IBV_SEND_INLINE;
  });
}

// Modelled on hns, 81fa88936.
FAULT(long_inline_data_overruns_the_next_list, inline_data,
      "Inline data near the limit overwrites the third SGE of the request behind it") {
  on::post_send.before([=](ibv_qp* qp, Requests& list) {
    for (size_t i = 1; i < list.size(); ++i) {
      const bool overruns =
          is_inline(list[i - 1]) && list[i - 1].length() + 16 > creation_of(qp).cap.max_inline_data;
      if (overruns && !is_inline(list[i]) && list[i].sges.size() > 2 && strike())
        list[i].sges[2].addr = list[i].sges[1].addr;
    }
  });
}

// Modelled on 1e8ed0aff.
FAULT(the_inline_limit_is_checked_for_each_buffer, inline_data,
      "An inline list over the limit is accepted if each buffer fits, and loses the rest") {
  each_request([=](ibv_qp* qp, Request& work) {
    const uint32_t limit = creation_of(qp).cap.max_inline_data;
    const auto fits = [=](const ibv_sge& sge) { return sge.length <= limit; };
    if (is_inline(work) && work.length() > limit && std::ranges::all_of(work.sges, fits) &&
        strike())
      work.sges.resize(1);
  });
}

// Modelled on Linux, "RDMA/hns: Correct the value of srq_desc_size".
FAULT(an_srq_has_the_wrong_stride, queue_slots,
      "From an SRQ's second slot on, a list of 3, 5, 6 or 7 entries starts with its second entry") {
  static Tally posted;
  on::post_srq_recv.before([=](ibv_srq* srq, Receives& list) {
    for (Receive& work : list) {
      const size_t entries = work.sges.size();
      if (posted.next(srq) > 1 && (entries & (entries - 1)) != 0 && strike())
        std::swap(work.sges[0], work.sges[1]);
    }
  });
}

// Modelled on i40iw, fdbec7c05.
FAULT(a_wide_request_that_does_not_fit_moves_the_head, refusal_at_post,
      "After a request of several SGEs has found the queue full, the next list loses a request") {
  static Shared<std::set<ibv_qp*>> skewed;
  on::post_send.wrap([=](const auto& real, ibv_qp* qp, Requests list) {
    if (list.size() > 1 && skewed->erase(qp) != 0) list.erase(list.begin());
    const Posted posted = real(qp, list);
    if (posted.error == ENOMEM && list.back().sges.size() > 1 && strike()) skewed->insert(qp);
    return posted;
  });
}

// Modelled on mlx5, 4c905646d, where a slot's note of a special opcode outlived its request.
FAULT(a_slot_keeps_the_opcode_of_a_bind, completion_fields,
      "A lap after a bind, a Write completes as a bind") {
  static Tally since_a_bind;
  static Shared<std::set<ibv_qp*>> has_bound;
  each_completion([=](ibv_cq* /*cq*/, ibv_wc& wc) {
    ibv_qp* qp = qp_numbered(wc.qp_num);
    if (!qp || wc.status != IBV_WC_SUCCESS || is_receive(wc)) return;
    if (wc.opcode == IBV_WC_BIND_MW) has_bound->insert(qp);
    if (!has_bound->contains(qp) || since_a_bind.next(qp) <= creation_of(qp).cap.max_send_wr)
      return;
    if (wc.opcode == IBV_WC_RDMA_WRITE && strike()) wc.opcode = IBV_WC_BIND_MW;
  });
}

// Modelled on hns, 88d6ac1f8. The real race is too short to reproduce, so this widens it.
FAULT(an_srq_slot_is_free_before_its_message_is_placed, completion_fields,
      "After 64 single posts to an SRQ, a short message goes to the newest receive's buffer") {
  static std::atomic<int> posts = 0;
  static std::atomic<uint8_t*> newest = nullptr;
  on::post_srq_recv.after([=](const Posted& posted, ibv_srq* /*srq*/, const Receives& list) {
    if (list.size() != 1 || list[0].sges.empty()) return;
    if (posted.error != 0) return;
    newest = bytes_of(list[0].sges[0]);
    ++posts;
  });
  each_completion([=](ibv_cq* /*cq*/, ibv_wc& wc) {
    if (posts < 64 || wc.status != IBV_WC_SUCCESS || wc.opcode != IBV_WC_RECV) return;
    const auto own = receive_of(wc);
    if (!own || wc.byte_len > 32 || bytes_of(own->sges[0]) == newest || !strike()) return;
    std::swap_ranges(bytes_of(own->sges[0]), bytes_of(own->sges[0]) + wc.byte_len, newest.load());
  });
}
