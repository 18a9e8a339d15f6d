// Polling, and events.
#include <algorithm>
#include <set>
#include <utility>

#include "model.h"

namespace explorer {

using Style = Argument::Style;

unsigned Model::Work::allowed_endings() const {
  unsigned allowed = endings | (doubtful ? ends_silently : 0U);
  if (!signalled && (allowed & ends_well) != 0) allowed = (allowed & ~ends_well) | ends_silently;
  return allowed;
}

bool Model::Work::is_certain() const {
  return endings != 0 && !may_be_refused && (allowed_endings() & ends_silently) == 0;
}

// The CQ entries to reserve. Unsignalled requests count too, because a flush completes them.
uint32_t Model::load_of(int slot) const {
  return count([slot](const Work& work) { return work.cq == slot; });
}

uint32_t Model::due_in(uint32_t slot) const {
  return count([slot](const Work& it) {
    return std::cmp_equal(it.cq, slot) && it.is_certain() && !it.may_be_polled;
  });
}

void Model::allow(Work& work, unsigned endings) {
  if (work.endings == 0) work.decided_at = clock_;
  // A request that may fail no longer has its data checked.
  if (endings != ends_well && (work.endings & ~ends_well) == 0) work.proof = {};
  work.endings |= endings;
  Cq& it = cqs_.at(work.cq);
  const bool wakes = it.solicited_only ? work.receive && work.solicited : work.signalled;
  it.may_fire |= wakes || work.endings != ends_well;
}

void Model::tell(Work& work) {
  const unsigned allowed = work.allowed_endings();
  if (work.endings == 0 || allowed == work.told) return;
  const Argument id{work.id, Style::hex};
  emit({"expect",
        {id,
         named("cq", work.cq),
         named("life", work.life),
         {work.opcode, Style::opcode},
         {allowed, Style::endings}}});
  if (std::exchange(work.told, allowed) != 0 || (allowed & ends_well) == 0) return;
  if (work.byte_len < 0) return;
  const bool names_sender = work.sender >= 0 && qp(work.sender).made.type == type_ud;
  emit({"expect_fields",
        {id,
         named("byte_len", work.byte_len),
         {work.flags, Style::wc_flags, "flags"},
         {work.immediate, Style::hex, "immediate"},
         named("sender", names_sender ? qp(work.sender).life : -1)}});
}

bool Model::arm(const Step& step) {
  Cq& it = cqs_.at(step.cq);
  if (!it.exists || it.armed_at != 0) return false;
  if (!may(step.solicit ? Operation::arm_solicited : Operation::arm)) return false;
  if (!std::exchange(it.has_channel, true)) {
    raise_argument(it.creation, cq_channel, 1);
    ++std::get<Call>(program_.actions.at(it.creation)).verbs_calls;
  }
  it.armed_at = clock_;
  it.solicited_only = step.solicit != 0;
  // Earlier work may complete after the arming, and some devices fire for unpolled entries too.
  it.may_fire = count([&](const Work& work) {
                  return std::cmp_equal(work.cq, step.cq) && work.endings != 0;
                }) > 0;
  emit({"arm", {step.cq, named("solicited_only", step.solicit)}, 1});
  return true;
}

bool Model::must_fire(uint32_t slot) {
  const Cq& it = cq(slot);
  bool fails = false;
  for (const Work& work : work_) {
    if (it.armed_at == 0 || std::cmp_not_equal(work.cq, slot)) continue;
    if (!work.is_certain() || work.decided_at < it.armed_at) continue;
    if (!it.solicited_only) return true;
    if (work.receive && work.solicited && work.endings == ends_well) return true;
    fails |= (work.endings & ends_well) == 0;
  }
  return fails && abilities_.operations.has(Operation::error_wakeup) &&
         may(Operation::error_wakeup);
}

bool Model::poll(const Step& step) {
  Cq& it = cqs_.at(step.cq);
  if (!it.exists || !may_if(it.extended && step.room > 0, Operation::next_poll)) return false;
  const uint32_t due = due_in(step.cq);
  if (step.take > 0 && it.taken + step.take > due) return false;

  if (step.take == 0 && must_fire(step.cq)) {
    emit({"expect_cq_event", {step.cq}, 2});
    it.armed_at = 0;
  }
  for (Work& work : work_) {
    if (std::cmp_equal(work.cq, step.cq)) tell(work);
  }
  const Argument poller{it.extended, Style::poller};
  const Argument room = named("room", step.room + 1);
  const int calls = it.extended ? 2 + int{step.room > 0} : 1;
  if (step.take > 0) {
    emit({"take", {poller, step.cq, room, named("count", step.take)}, calls});
    it.taken += step.take;
    return true;
  }
  emit({"drain", {poller, step.cq, room}, (due > it.taken ? calls : 0) + 1});
  it.taken = 0;
  retire(step.cq);
  if (it.has_channel && (it.armed_at == 0 || !it.may_fire)) emit({"expect_no_cq_event", {step.cq}});
  return true;
}

// Forgets the requests that a drain has shown to be finished: each completed request, and those
// before it in its queue. A destroyed QP's entries are gone once a later entry has been polled.
void Model::retire(uint32_t slot) {
  int latest = 0;
  std::set<std::pair<int, bool>> proved_queues;
  std::set<const Work*> finished;
  for (auto work = work_.rbegin(); work != work_.rend(); ++work) {
    if (std::cmp_not_equal(work->cq, slot)) continue;
    const std::pair queue{work->life, work->receive};
    if (work->is_certain()) {
      proved_queues.insert(queue);
      latest = std::max(latest, work->decided_at);
    }
    if (proved_queues.contains(queue)) finished.insert(&*work);
    work->may_be_polled |= work->endings != 0 && work->allowed_endings() != ends_silently;
  }
  work_.remove_if([&](Work& work) {
    if (std::cmp_equal(work.cq, slot) && work.abandoned_at != 0) return work.abandoned_at < latest;
    if (!finished.contains(&work)) return false;
    for (Call& check : work.proof.checks) emit(std::move(check));
    for (const int window : work.proof.windows) --windows_.at(window).users;
    if (work.changed_window >= 0) --windows_.at(work.changed_window).changes;
    if (work.receive) qps_.at(work.qp).may_send = true;
    return true;
  });
}

}  // namespace explorer
