// Traffic whose amount depends on the sizes that the device grants. The model does not know those
// sizes, so a burst is one call of exploration.h that posts, polls and checks all of its own
// requests.
#include <algorithm>
#include <utility>

#include "model.h"

namespace explorer {
namespace {

using Style = Argument::Style;

// Must match MESSAGE in exploration.h.
constexpr uint32_t message_bytes = 8;

}  // namespace

// A burst needs an RC connection with an empty send queue.
bool Model::can_burst(uint32_t slot) const {
  const Qp& it = qp(slot);
  return it.state == State::ready && it.made.type == type_rc && it.may_send && !it.must_open &&
         count([&](const Work& work) { return !work.receive && work.life == it.life; }) == 0;
}

// The CQ has `room` free entries, and no completion is due except those of QPs that are gone.
bool Model::is_quiet(uint32_t slot, uint32_t room) const {
  const auto is_due = [slot](const Work& work) {
    return std::cmp_equal(work.cq, slot) && work.endings != 0 && work.abandoned_at == 0 &&
           work.allowed_endings() != ends_silently;
  };
  return cq(slot).taken == 0 && count(is_due) == 0 && load_of(slot) + room <= cq(slot).size;
}

// A burst starts with a single request. Once that has completed, the entries of QPs that are gone
// have left the CQs, and the rest of the burst may use the whole capacity.
void Model::emit_burst(Call call, const std::set<uint32_t>& slots) {
  const auto is_left_over = [&](const Work& work) {
    return work.abandoned_at != 0 && slots.contains(work.cq);
  };
  for (Work& work : work_) {
    if (is_left_over(work)) tell(work);
  }
  emit(std::move(call));
  work_.remove_if(is_left_over);
  for (const uint32_t slot : slots) {
    Cq& it = cqs_.at(slot);
    it.had_burst = true;
    if (it.armed_at == 0 || it.solicited_only) continue;
    emit({"expect_cq_event", {slot}, 2});
    it.armed_at = 0;
  }
}

bool Model::burst(const Step& step) {
  if (!can_burst(step.qp)) return false;
  const Qp& near = qp(step.qp);
  const Qp& far = qp(near.peer);
  const uint32_t send_cq = near.made.cq, receive_cq = far.made.rcq;
  const uint32_t room = send_cq == receive_cq ? 2 : 1, bytes = most_at_once * message_bytes;
  const auto is_far_receive = [&](const Work& work) {
    return work.receive && work.life == far.life;
  };
  if (far.made.shared || count(is_far_receive) > 0 || !memory_.has_room(2 * bytes)) return false;
  if (!is_quiet(send_cq, room) || !is_quiet(receive_cq, room)) return false;
  if (!may(step.deep ? Operation::deep_burst : Operation::burst)) return false;

  note_opcode(qps_.at(step.qp), IBV_QP_EX_WITH_SEND, Post::Api::post_send);
  const Span source = memory_.allocate(bytes), sink = memory_.allocate(bytes);
  emit_burst({"burst",
              {{cq(send_cq).extended, Style::poller},
               step.qp,
               named("life", near.life),
               named("cq", send_cq),
               {cq(receive_cq).extended, Style::poller},
               near.peer,
               named("life", far.life),
               named("cq", receive_cq),
               named("deep", step.deep),
               named("eighths", step.size),
               named("source", source.offset),
               named("sink", sink.offset)},
              3},
             {send_cq, receive_cq});
  return true;
}

bool Model::fill_cq(const Step& step) {
  if (!can_burst(step.qp)) return false;
  const Qp& it = qp(step.qp);
  const uint32_t slot = it.made.cq;
  if (!is_quiet(slot, 1) || !memory_.has_room(2 * message_bytes)) return false;
  if (!may(Operation::fill_cq) || !may(Operation::write)) return false;

  // Devices round a CQ up to as much as twice its size, and the send queue must be able to fill it.
  raise_argument(it.creation, qp_depth, std::min(2 * cq(slot).size, most_at_once));
  note_opcode(qps_.at(step.qp), IBV_QP_EX_WITH_RDMA_WRITE, Post::Api::post_send);
  const Span source = memory_.allocate(message_bytes), target = memory_.allocate(message_bytes);
  emit_burst({"fill_cq",
              {{cq(slot).extended, Style::poller},
               step.qp,
               named("life", it.life),
               named("cq", slot),
               named("source", source.offset),
               named("target", target.offset)},
              2},
             {slot});
  return true;
}

}  // namespace explorer
