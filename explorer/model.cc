// Objects, and their states.
#include "model.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace explorer {
namespace {

using Style = Argument::Style;
using enum Operation;

constexpr uint32_t roomy_queue = 16, roomy_cq = 64, smallest_mtu = 256, psns = 1 << 24;
constexpr uint32_t garbage_byte = 0xa5;

}  // namespace

Program compile(const Sequence& sequence, const Abilities& abilities) {
  Model model(abilities);
  for (const Step& step : sequence) model.apply(step);
  return std::move(model).finish();
}

bool Model::apply(const Step& step) {
  Step one = step;
  uint32_t taken = 0;
  for (; taken <= step.more; ++taken, one.join = 1) {
    ++clock_;
    wanted_ = {};
    if (!take(one)) break;
    if (!settling_) program_.used.add(wanted_);
  }
  if (taken == 0) return false;
  if (settling_) return true;
  program_.steps.emplace_back(step).more = taken - 1;
  program_.step_ends.push_back(program_.actions.size());
  return true;
}

bool Model::take(const Step& step) {
  switch (step.verb) {
    case Verb::cq:
      return create_cq(step);
    case Verb::srq:
      return create_srq(step);
    case Verb::qp:
      return create_qp(step);
    case Verb::connect:
      return connect(step);
    case Verb::recv:
      return step.refuse ? post_refused(step) : post_receive(step);
    case Verb::poll:
      return poll(step);
    case Verb::arm:
      return arm(step);
    case Verb::limit:
      return set_limit(step);
    case Verb::resize_cq:
      return resize_cq(step);
    case Verb::resize_srq:
      return resize_srq(step);
    case Verb::error:
      return move_to_error(step);
    case Verb::reset:
    case Verb::destroy_qp:
      return end_life(step);
    case Verb::destroy_cq:
      return destroy_cq(step);
    case Verb::destroy_srq:
      return destroy_srq(step);
    case Verb::burst:
      return burst(step);
    case Verb::fill_cq:
      return fill_cq(step);
    default:
      return step.refuse ? post_refused(step) : post_request(step);
  }
}

bool Model::may(Operation operation) {
  wanted_.set(operation);
  return abilities_.operations.has(operation);
}

size_t Model::emit(Call call) {
  end_list();
  program_.actions.emplace_back(std::move(call));
  return program_.actions.size() - 1;
}

void Model::raise_argument(size_t action, size_t index, uint64_t value) {
  Argument& argument = std::get<Call>(program_.actions.at(action)).arguments.at(index);
  const bool is_set = argument.style == Style::wr_operations;
  argument.value = is_set ? argument.value | value : std::max(argument.value, value);
}

bool Model::create_cq(const Step& step) {
  Cq& it = cqs_.at(step.cq);
  if (it.exists || !may_if(step.ex, extended_cq)) return false;
  it = {.exists = true, .extended = step.ex != 0, .size = step.size ? step.size : roomy_cq};
  it.creation = emit({step.ex ? "create_cq_ex" : "create_cq",
                      {step.cq, named("entries", it.size), named("channel", 0)},
                      1});
  return true;
}

bool Model::create_srq(const Step& step) {
  Srq& it = srqs_.at(step.srq);
  if (it.exists || !may(Operation::srq) || !may_if(step.junk, limit_at_creation)) return false;
  it = {.exists = true, .size = step.size ? step.size : roomy_queue};
  it.has_stray_limit = step.junk != 0;
  it.creation = emit({"create_srq",
                      {step.srq, named("depth", it.size), named("sges", 1),
                       named("ignored_limit", step.junk ? it.size : 0)},
                      1});
  return true;
}

bool Model::create_qp(const Step& step) {
  Qp& it = qps_.at(step.qp);
  if (it.state != State::absent || !cq(step.cq).exists || !cq(step.rcq).exists) return false;
  if (!may(std::array{rc, uc, ud}.at(step.type)) || lives_ == most_lives) return false;
  if (step.shared && (step.type == type_uc || !srq(step.srq).exists)) return false;
  it = {.made = step};
  if (step.size == 0) it.made.size = roomy_queue;
  const ibv_qp_type type = std::array{IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD}.at(step.type);
  it.creation = emit({"create_qp",
                      {step.qp,
                       {type, Style::qp_type},
                       named("send_cq", step.cq),
                       named("recv_cq", step.rcq),
                       named("srq", step.shared ? int64_t{step.srq} : -1),
                       named("depth", it.made.size),
                       named("send_sges", 1),
                       named("recv_sges", 1),
                       named("inline", 0),
                       named("signal_all", step.all),
                       {0, Style::wr_operations}},
                      1});
  begin_life(step.qp);
  return true;
}

void Model::begin_life(uint32_t slot) {
  Qp& it = qps_.at(slot);
  it = {.state = State::init,
        .made = it.made,
        .life = lives_++,
        .creation = it.creation,
        .builders = it.builders,
        .uses_builders = it.uses_builders};
  const Operations& offered = abilities_.operations;
  unsigned access = it.made.type == type_ud ? 0 : IBV_ACCESS_REMOTE_WRITE;
  if (it.made.type == type_rc && offered.has(read)) access |= IBV_ACCESS_REMOTE_READ;
  if (it.made.type == type_rc && offered.has(atomic)) access |= IBV_ACCESS_REMOTE_ATOMIC;
  emit({"move_to_init", {slot, named("life", it.life), {access, Style::access}}, 1});
}

bool Model::connect(const Step& step) {
  Qp& near = qps_.at(step.qp);
  const bool datagrams = near.made.type == type_ud;
  const uint32_t to = datagrams ? step.qp : step.to;
  Qp& far = qps_.at(to);
  if (near.state != State::init || far.state != State::init) return false;
  if (near.made.type != far.made.type || !may_if(!datagrams && to == step.qp, loopback)) {
    return false;
  }
  if (abilities_.iwarp && (step.level || step.junk)) return false;
  if (!may_if(step.level, service_level) || !may_if(step.junk, garbage_in_attributes)) return false;
  const uint32_t mtu = std::max(abilities_.mtu >> (datagrams ? 0 : step.mtu), smallest_mtu);
  const uint32_t reads = std::max(abilities_.reads >> step.reads, std::min(abilities_.reads, 1U));
  near.peer = to;
  far.peer = step.qp;
  near.mtu = far.mtu = mtu;
  near.state = far.state = State::ready;
  far.may_send = !abilities_.iwarp;
  near.may_send = true;
  near.must_open = abilities_.iwarp;
  if (abilities_.iwarp) {
    emit({"connect_by_cm", {step.qp, to, named("reads", reads)}, 2});
    return true;
  }
  for (const uint32_t slot : connection_of(step.qp)) {
    emit({"move_to_rts",
          {slot,
           named("peer", qp(slot).peer),
           {std::bit_width(mtu / smallest_mtu), Style::mtu},
           {(psns - step.psn) % psns, Style::hex, "psn"},
           named("reads", reads),
           named("sl", step.level),
           {step.junk ? garbage_byte : 0, Style::hex, "filler"}},
          2});
  }
  if (datagrams && !std::exchange(has_ah_, true)) emit({"create_ah", {named("sl", step.level)}, 1});
  return true;
}

bool Model::resize_cq(const Step& step) {
  Cq& it = cqs_.at(step.cq);
  const uint32_t size = step.size ? step.size : roomy_cq;
  if (!it.exists || size < load_of(step.cq) || !may(Operation::resize_cq)) return false;
  if (!may_if(it.had_burst, resize_after_burst)) return false;
  emit({"resize_cq", {step.cq, named("entries", size)}, 1});
  it.size = size;
  return true;
}

bool Model::resize_srq(const Step& step) {
  Srq& it = srqs_.at(step.srq);
  if (!it.exists || step.size <= it.size || !may(Operation::resize_srq)) return false;
  it.size = step.size;
  emit({"grow_srq", {step.srq, named("depth", it.size)}, 1});
  return true;
}

bool Model::set_limit(const Step& step) {
  Srq& it = srqs_.at(step.srq);
  const int slot = step.srq;
  const uint32_t limit = std::max(step.size, 1U);
  if (!it.exists || it.limit != 0 || limit >= it.size || !may(srq_limit)) return false;
  if (count([&](const Work& work) { return work.srq == slot && work.endings != 0; }) > 0 ||
      count([&](const Work& work) { return work.srq == slot; }) < limit) {
    return false;
  }
  it.limit = limit;
  has_set_a_limit_ = true;
  emit({"set_srq_limit", {slot, limit}, 1});
  return true;
}

std::vector<uint32_t> Model::connection_of(uint32_t slot) const {
  const int peer = qp(slot).peer;
  if (peer < 0 || std::cmp_equal(peer, slot)) return {slot};
  return {slot, static_cast<uint32_t>(peer)};
}

// A connection must not stop while a message is on its way to an SRQ or a UD QP. That queue stays
// in use, and the model could not know whether the message took a receive.
bool Model::can_stop(uint32_t slot) {
  return std::ranges::none_of(connection_of(slot), [&](int end) {
    const uint32_t reads =
        count([&](const Work& work) { return work.qp == end && work.opcode == IBV_WC_RDMA_READ; });
    return !may_if(reads > 1 && !settling_, stopped_reads) ||
           count([&](const Work& work) {
             return work.sender >= 0 && (work.sender == end || work.qp == end) &&
                    (work.srq >= 0 || qp(work.qp).made.type == type_ud);
           }) > 0;
  });
}

// Moves both ends of the connection to error, as an application would.
bool Model::move_to_error(const Step& step) {
  const State state = qp(step.qp).state;
  if (state == State::absent || state == State::error || !can_stop(step.qp) || !may(error)) {
    return false;
  }
  const auto is_being_sent = [&](const Work& work) {
    return work.life == qp(step.qp).life && !work.receive && work.endings == ends_well;
  };
  if (!may_if(count(is_being_sent) > 0, stopped_sends)) return false;
  for (const uint32_t slot : connection_of(step.qp)) {
    Qp& it = qps_.at(slot);
    const bool undisturbed = slot == step.qp && state != State::failing;
    emit(abilities_.iwarp && !undisturbed
             ? Call{"ensure_error", {slot}, 1}
             : Call{"move_to", {slot, {IBV_QPS_ERR, Style::state}}, 1});
    for (Work& work : work_) {
      if (work.life != it.life) continue;
      const bool may_fail = !undisturbed && (!work.receive || work.endings != 0);
      allow(work, ends_flushed | (may_fail ? ends_in_error : 0U));
      work.doubtful = false;
    }
    it.state = State::error;
    if (it.made.shared && state == State::ready && abilities_.operations.has(last_wqe)) {
      may(last_wqe);
      emit({"expect_last_wqe_event", {slot}, 2});
    }
  }
  return true;
}

bool Model::leaves_entries_in_a_shared_cq(const std::vector<uint32_t>& ends) const {
  std::set<int> shared;
  for (uint32_t slot = 0; slot < qp_slots; ++slot) {
    if (qp(slot).state == State::absent || std::ranges::count(ends, slot) > 0) continue;
    shared.insert(qp(slot).made.cq);
    shared.insert(qp(slot).made.rcq);
  }
  return count([&](const Work& work) {
           return work.is_certain() && shared.contains(work.cq) &&
                  std::ranges::count(ends, work.qp) > 0;
         }) > 0;
}

// Resets or destroys both ends. Their unpolled completions may stay in the CQ or vanish.
bool Model::end_life(const Step& step) {
  const bool resets = step.verb == Verb::reset;
  if (qp(step.qp).state == State::absent || !can_stop(step.qp)) return false;
  if (resets ? !may(reset) || lives_ + 2 > most_lives : !settling_ && !may(destroy)) return false;
  const std::vector<uint32_t> ends = connection_of(step.qp);
  const auto is_sending = [this](int slot) {
    return count([slot](const Work& work) { return work.qp == slot && !work.receive; }) > 0;
  };
  if (!may_if(resets && std::ranges::any_of(ends, is_sending), busy_reset)) return false;
  if (!may_if(!settling_ && leaves_entries_in_a_shared_cq(ends), departure)) return false;
  // A window must outlive the requests that change it.
  const auto changes_window = [this](uint32_t slot) {
    return qp(slot).state != State::error &&
           windows_.at(size_t{2} * slot).changes + windows_.at(size_t{2} * slot + 1).changes > 0;
  };
  if (std::ranges::any_of(ends, changes_window)) {
    if (!settling_) return false;
    for (const uint32_t slot : ends) emit({"ensure_error", {slot}, 1});
  }
  for (const uint32_t slot : ends) {
    for (Work& work : work_) {
      if (work.life != qp(slot).life) continue;
      allow(work, ends_flushed | ends_in_error);
      work.doubtful = true;
      work.abandoned_at = clock_;
      work.proof = {};
      work.qp = work.sender = work.changed_window = -1;
    }
    // A bound type 2A window would keep its QP from being destroyed.
    for (const uint32_t window : {2 * slot, 2 * slot + 1}) {
      if (std::exchange(windows_.at(window), {}).exists) emit({"dealloc_mw", {window}, 1});
    }
  }
  for (const uint32_t slot : ends) {
    emit(resets ? Call{"move_to", {slot, {IBV_QPS_RESET, Style::state}}, 1}
                : Call{"destroy_qp", {slot}, 1});
  }
  for (const uint32_t slot : ends) {
    if (abilities_.iwarp && qp(slot).peer >= 0) emit({"destroy_cm_id", {slot}, 1});
    if (resets) {
      begin_life(slot);
    } else {
      qps_.at(slot) = {};
    }
  }
  return true;
}

bool Model::destroy_cq(const Step& step) {
  if (!cq(step.cq).exists) return false;
  const bool busy = std::ranges::any_of(qps_, [&](const Qp& it) {
    return it.state != State::absent && (it.made.cq == step.cq || it.made.rcq == step.cq);
  });
  if (!may_if(!settling_, busy ? destroy_busy : destroy)) return false;
  emit({busy ? "destroy_busy_cq" : "destroy_cq", {step.cq}, 1});
  if (busy) return true;
  for (Work& work : work_) {
    if (std::cmp_equal(work.cq, step.cq) && work.told != 0) tell(work);
  }
  work_.remove_if([&](const Work& work) { return std::cmp_equal(work.cq, step.cq); });
  cqs_.at(step.cq) = {};
  return true;
}

bool Model::destroy_srq(const Step& step) {
  if (!srq(step.srq).exists) return false;
  const bool busy = std::ranges::any_of(qps_, [&](const Qp& it) {
    return it.state != State::absent && it.made.shared && it.made.srq == step.srq;
  });
  if (!may_if(!settling_, busy ? destroy_busy : destroy)) return false;
  // A limit that was set on purpose may have left an event behind, so it rules out this check.
  if (srq(step.srq).has_stray_limit && !has_set_a_limit_)
    emit({"expect_no_limit_event", {step.srq}, 1});
  emit({busy ? "destroy_busy_srq" : "destroy_srq", {step.srq}, 1});
  if (busy) return true;
  work_.remove_if([&](const Work& work) { return std::cmp_equal(work.srq, step.srq); });
  srqs_.at(step.srq) = {};
  return true;
}

// Polls every due completion. Writes and unsignalled requests get a Send behind them first, so that
// their data can be checked.
void Model::settle() {
  const auto drain_all = [this] {
    for (uint32_t slot = 0; slot < cq_slots; ++slot) {
      const auto is_due = [&](const Work& work) {
        return std::cmp_equal(work.cq, slot) && work.endings != 0 &&
               work.allowed_endings() != work.told;
      };
      if (cq(slot).taken > 0 || count(is_due) > 0) apply({.verb = Verb::poll, .cq = slot});
    }
  };
  for (uint32_t slot = 0; slot < qp_slots; ++slot) {
    const Qp& it = qp(slot);
    const auto is_unproved = [&](const Work& work) {
      return work.life == it.life && !work.signalled && !work.proof.checks.empty();
    };
    if (it.state != State::ready || (it.unordered.checks.empty() && count(is_unproved) == 0)) {
      continue;
    }
    const uint32_t peer = it.peer;
    const Step& far = qp(peer).made;
    for (int attempt = 0; attempt < 2; ++attempt) {
      if (!next_receive(peer)) {
        apply({.verb = Verb::recv, .qp = peer, .srq = far.srq, .shared = far.shared, .len = {1}});
      }
      if (next_receive(peer) && apply({.verb = Verb::send, .qp = slot, .len = {1}})) break;
      drain_all();
    }
  }
  drain_all();
  for (uint32_t slot = 0; slot < cq_slots; ++slot) {
    const auto is_due = [&](const Work& it) {
      return std::cmp_equal(it.cq, slot) && it.is_certain();
    };
    if (count(is_due) > 0) apply({.verb = Verb::poll, .cq = slot});
  }
}

Program Model::finish() && {
  settling_ = true;
  settle();
  for (uint32_t slot = 0; slot < qp_slots; ++slot) apply({.verb = Verb::destroy_qp, .qp = slot});
  for (uint32_t slot = 0; slot < srq_slots; ++slot) apply({.verb = Verb::destroy_srq, .srq = slot});
  for (uint32_t slot = 0; slot < cq_slots; ++slot) apply({.verb = Verb::destroy_cq, .cq = slot});
  emit({"close_port", {}});

  const Operations& used = program_.used;
  unsigned access = IBV_ACCESS_LOCAL_WRITE;
  // On iWARP, a Read's sink needs remote write.
  if (used.has(write) || used.has(read)) access |= IBV_ACCESS_REMOTE_WRITE;
  if (used.has(read)) access |= IBV_ACCESS_REMOTE_READ;
  if (used.has(atomic)) access |= IBV_ACCESS_REMOTE_ATOMIC;
  if (used.has(window1) || used.has(window2)) access |= IBV_ACCESS_MW_BIND;
  for (const int bank : {1, 0}) {
    const Span span = memory_.used(bank);
    if (span.length == 0) continue;
    for (size_t& end : program_.step_ends) end += 2;
    program_.actions.insert(
        program_.actions.begin(),
        {Call{"fill", {span.offset, span.length}},
         Call{"reg_mr", {bank, span.offset, span.length, {access, Style::access}}, 1}});
  }
  return std::move(program_);
}

}  // namespace explorer
