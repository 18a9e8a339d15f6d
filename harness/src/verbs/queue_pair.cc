#include "conform/queue_pair.h"

#include <array>

#include "conform/objects.h"
#include "conform/verdict.h"
#include "far/link.h"
#include "host/fresh_pages.h"
#include "verbs/ignored_members.h"
#include "verbs/kept_events.h"
#include "verbs/ledger.h"
#include "verbs/qp_state.h"
#include "verbs/wr_api.h"

namespace conform {
namespace {

using State = QueuePair::State;

std::vector<Request> made_ready(std::vector<Request> requests, State& state) {
  for (Request& request : requests) {
    if (!request.has_id) request.wr.wr_id = ++state.last_send_id;
    detail::spoil_inline_keys(request, state.granted.max_inline_data);
    if (state.options.type != ud || request.has_destination) continue;
    if (!state.default_ah.get())
      setup_failed("a UD request has no destination: use to() or aim_at()");
    const QpAddress& remote = state.default_destination;
    request = request.to(state.default_ah, remote.number, remote.qkey);
  }
  return requests;
}

Posted post_through_wr_api(const QueuePair& qp, const std::vector<Request>& requests) {
  for (const Request& request : requests) {
    if ((qp.internals().wr_operations & detail::wr_operation_of(request.wr.opcode)) == 0) {
      unsupported("the device does not offer " + symbol(request.wr.opcode) + " through ibv_wr_*");
    }
  }
  ibv_qp_ex* extended = qp.extended();
  ibv_wr_start(extended);
  for (const Request& request : requests) build_request(extended, request);
  return {ibv_wr_complete(extended)};
}

Posted post_through_its_api(const QueuePair& qp, const std::vector<Request>& requests) {
  if (qp.options().api == Api::wr) return post_through_wr_api(qp, requests);
  SendList list(requests);
  ibv_send_wr* bad_wr = nullptr;
  const Status status = ibv_post_send(qp, list.head(), &bad_wr);
  return {status, list.index_of(bad_wr)};
}

bool grants_remote_access(ibv_pd* pd) {
  // A page of its own, since after ibv_fork_init a registration keeps its pages from children.
  const detail::FreshPages page(1);
  const Owned<ibv_mr> probe = own(ibv_reg_mr(pd, page.data(), 1, remote_access()));
  if (!probe) return !probe.status().not_supported();
  probe.destroy();
  return true;
}

const char* special_kind_of(const Request& request, const QpOptions& options) {
  const unsigned flags = request.wr.send_flags;
  if ((flags & IBV_SEND_SIGNALED) == 0 && !options.signal_all) return "unsignalled";
  if ((flags & IBV_SEND_SOLICITED) != 0) return "solicited";
  return (flags & IBV_SEND_FENCE) != 0 ? "fenced" : nullptr;
}

// A device with datagrams only, such as EFA, may take nothing but plain signalled requests. No flag
// advertises that. With RC these kinds of request are required, so there a refusal is judged.
Posted post_sends(const QueuePair& qp, const std::vector<Request>& requests) {
  const Posted posted = post_through_its_api(qp, requests);
  if (posted.ok() || qp.options().type != ud || posted.error() != EINVAL) return posted;
  for (int index = 0; const Request& request : requests) {
    const bool refused = posted.bad_index < 0 || posted.bad_index == index++;
    const char* kind = special_kind_of(request, qp.options());
    if (refused && kind && !has(rc_qp)) {
      unsupported(std::string("the device takes no ") + kind + " requests");
    }
  }
  return posted;
}

// Such a device has no solicited events either.
Status arm(ibv_cq* cq, bool solicited_only) {
  const Status armed = ibv_req_notify_cq(cq, solicited_only ? 1 : 0);
  if (solicited_only && armed.not_supported() && !has(rc_qp)) {
    unsupported("the device has no solicited events");
  }
  return armed;
}

}  // namespace

std::string enum_symbol(Woken woken) {
  constexpr std::array names{"no event", "the send CQ", "the receive CQ", "another CQ"};
  return names.at(static_cast<size_t>(woken));
}

QueuePair::QueuePair(const QpOptions& options, const Sharing& sharing)
    : state_(std::make_shared<State>()) {
  state_->options = options;
  state_->parts = sharing;
  state_->connecting_id = sharing.id;
  state_->send_slots = options.send_depth;
  detail::create_queue_pair(*state_);
  detail::open_account(get());
}

ibv_qp* QueuePair::get() const {
  return state_->parts.id ? state_->parts.id->qp : state_->qp.get();
}

ibv_qp_ex* QueuePair::extended() const {
  if (options().api != Api::wr) setup_failed("extended() needs a QP with Api::wr");
  return ibv_qp_to_qp_ex(get());
}

ibv_pd* QueuePair::pd() const { return state_->parts.pd; }
ibv_cq* QueuePair::send_cq() const { return state_->parts.send_cq; }
ibv_cq* QueuePair::receive_cq() const { return state_->parts.receive_cq; }
ibv_srq* QueuePair::srq() const { return state_->parts.srq; }
ibv_comp_channel* QueuePair::channel() const { return state_->channel; }
const QpOptions& QueuePair::options() const { return state_->options; }
rdma_cm_id* QueuePair::cm_id() const { return state_->connecting_id; }
ibv_qp_state QueuePair::state() const { return state_of(get()); }
size_t QueuePair::header_bytes() const { return options().type == ud ? ud_header_bytes : 0; }

const ibv_qp_cap& QueuePair::granted() const {
  state_->send_slots = std::max(options().send_depth, state_->granted.max_send_wr);
  return state_->granted;
}

QpAddress QueuePair::address() const {
  return {device().port_address(), number(), options().first_psn, options().qkey,
          reads_in_of(options())};
}

Buffer QueuePair::buffer(const Bytes& contents, BufferOptions options) const {
  return {pd(), contents, options};
}

Buffer QueuePair::expose(const Bytes& contents, BufferOptions options) const {
  if (options.access) return {pd(), contents, options};
  // UD uses no remote rights, so its cases can run on a device that has none.
  const bool do_without = state_->options.type == ud && !grants_remote_access(pd());
  options.access = do_without ? local_access() : remote_access();
  return {pd(), contents, options};
}

Buffer QueuePair::receive_into(const Bytes& contents) const {
  Buffer sink(srq() ? srq()->pd : pd(), contents, {.header = header_bytes()});
  require(post(receive(sink)), "ibv_post_recv");
  return sink;
}

Posted QueuePair::post(const std::vector<Request>& requests) const {
  if (detail::occupied_send_slots(get()) + requests.size() > state_->send_slots) {
    setup_failed("the case overfills the send queue: a slot is free only once it has been polled");
  }
  const std::vector<Request> ready = made_ready(requests, *state_);
  detail::note_posted(get(), ready, options().signal_all);
  const Posted posted = post_sends(*this, ready);
  if (!posted.ok()) detail::note_refused(get(), ready.size() - std::max(0, posted.bad_index));
  return posted;
}

Posted QueuePair::post_uncounted(const std::vector<Request>& requests) const {
  return post_sends(*this, made_ready(requests, *state_));
}

Posted QueuePair::post(const std::vector<Receive>& receives) const {
  ReceiveList list(receives);
  for (size_t i = 0; i < receives.size(); ++i) {
    if (!receives[i].wr_id) list[i].wr_id = ++state_->last_receive_id;
  }
  ibv_recv_wr* bad_wr = nullptr;
  const Status status = srq() ? ibv_post_srq_recv(srq(), list.head(), &bad_wr)
                              : ibv_post_recv(get(), list.head(), &bad_wr);
  return {status, list.index_of(bad_wr)};
}

Completion QueuePair::next_send_completion(Duration limit) const {
  ibv_cq_ex* extended = state_->extended_send_cq;
  return extended ? next_completion(extended, limit) : next_completion(send_cq(), limit);
}

Completion QueuePair::next_receive_completion(Duration limit) const {
  ibv_cq_ex* extended = state_->extended_receive_cq;
  return extended ? next_completion(extended, limit) : next_completion(receive_cq(), limit);
}

AsyncEvent QueuePair::next_async_event(const EventTypes& types, Duration limit) const {
  return conform::next_async_event(get(), types, limit);
}

Status QueuePair::arm_send_cq(bool solicited_only) const { return arm(send_cq(), solicited_only); }

Status QueuePair::arm_receive_cq(bool solicited_only) const {
  return arm(receive_cq(), solicited_only);
}

Woken QueuePair::next_wakeup(Duration limit) const {
  if (!channel()) setup_failed("next_wakeup() needs a QP with a completion channel");
  const ibv_cq* cq = next_cq_event(channel(), limit);
  if (!cq) return Woken::nothing;
  if (cq == receive_cq()) return Woken::receive_cq;
  return cq == send_cq() ? Woken::send_cq : Woken::another_cq;
}

void QueuePair::advance(ibv_qp_state state, const QpAddress& remote) const {
  if (state > IBV_QPS_INIT && device().transport == Transport::iwarp) {
    unsupported("on iWARP, ibv_modify_qp cannot connect a QP");
  }
  if (get()->state == IBV_QPS_RESET) detail::open_account(get());
  for (const ibv_qp_state step : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    if (step <= get()->state || step > state) continue;
    require(transition_to(step, options(), remote).apply(get()),
            ("ibv_modify_qp to " + symbol(step)).c_str());
  }
  if (options().type == ud && state == IBV_QPS_RTS) aim_at(remote);
}

Status QueuePair::move_to(ibv_qp_state state) const { return conform::move_to(get(), state); }

void QueuePair::aim_at(const QpAddress& remote) const {
  // Cases size their datagrams by this port's MTU.
  if (detail::far_end_is_apart() && remote.port.active_mtu != device().port.active_mtu) {
    skip("the two ports' MTUs differ: give them the same");
  }
  state_->default_ah = detail::create_ah_for(detail::path_of(options(), remote.port), pd());
  state_->default_destination = remote;
}

Status QueuePair::destroy() const {
  if (!state_->parts.id) return state_->qp.destroy();
  detail::forget_events_of(get());
  rdma_destroy_qp(std::exchange(state_->parts.id, nullptr));
  return {};
}

}  // namespace conform
