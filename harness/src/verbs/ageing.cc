#include "verbs/ageing.h"

#include <algorithm>
#include <bit>

#include "check/tally.h"
#include "conform/objects.h"
#include "verbs/conditions.h"
#include "verbs/qp_state.h"

namespace conform {
namespace {

// Explicit, so that the case's own requests keep their numbers. They all begin with "aged".
constexpr uint64_t first_id = 0x6167656400000000;
constexpr uint64_t neighbours_id = first_id + 0xffffffff;
constexpr size_t message_bytes = 8;

Buffer new_sink(const QueuePair& qp) {
  return {qp.srq() ? qp.srq()->pd : qp.pd(), zeros(message_bytes), {.header = qp.header_bytes()}};
}

// A provider may keep or drop the completions of a QP that is destroyed.
Completion next_but_neighbours(const QueuePair& qp, bool of_sends, Duration limit = patience) {
  for (;;) {
    const Completion next =
        of_sends ? qp.next_send_completion(limit) : qp.next_receive_completion(limit);
    if (!next.arrived() || next.wr_id() != neighbours_id) return next;
  }
}

void collect(const QueuePair& qp, bool of_sends, uint64_t first, uint64_t end) {
  for (uint64_t number = first; number < end; ++number) {
    const Completion next = next_but_neighbours(qp, of_sends);
    if (Succeeded(of_sends ? IBV_WC_SEND : IBV_WC_RECV).met_by(next) &&
        next.wr_id() == first_id + number) {
      continue;
    }
    setup_failed(std::string(of_sends ? "the sender got " : "the receiver got ") +
                 (next.succeeded() ? "another request's completion" : next.symbol()));
  }
}

// Small Sends from the near end. Their flags vary, so that the slots keep something to forget.
class Messages {
 public:
  explicit Messages(const Connection& connection)
      : qp_(connection.qp),
        peer_(connection.peer),
        source_(qp_.buffer(pattern(message_bytes, 0xfffe))),
        sink_(Peer::make([](QueuePair& qp) { return new_sink(qp); }, peer_)),
        window_(std::min({qp_.options().send_depth, static_cast<uint32_t>(qp_.send_cq()->cqe),
                          Peer::run(
                              [](QueuePair& qp) {
                                return std::min<uint32_t>(qp.options().receive_depth,
                                                          qp.receive_cq()->cqe);
                              },
                              peer_)})) {}

  // At most `count`: as many as the queues hold.
  void post(uint64_t count) {
    std::vector<Receive> receives;
    std::vector<Request> requests;
    for (count = std::min<uint64_t>(count, window_); count > 0; --count, ++posted_) {
      receives.push_back(receive(sink_).id(first_id + posted_));
      requests.push_back(request(posted_).id(first_id + posted_));
    }
    require(peer_.post(receives), "ibv_post_recv");
    require(qp_.post(requests), "ibv_post_send");
  }

  void collect_sends() { collect(qp_, true, std::exchange(sent_, posted_), posted_); }
  void collect_receives() {
    Peer::run([](QueuePair& qp, uint64_t first, uint64_t end) { collect(qp, false, first, end); },
              peer_, std::exchange(received_, posted_), posted_);
  }

  void exchange(uint64_t count) {
    for (const uint64_t end = posted_ + count; posted_ < end;) {
      post(end - posted_);
      collect_sends();
      collect_receives();
    }
  }

  Span source() const { return source_; }
  Span sink() const { return sink_; }

  void leave_a_receive() const {
    require(peer_.post(receive(sink_).id(neighbours_id - 1)), "ibv_post_recv");
  }

  // The regions would keep the PDs busy, and count against the budget of locked memory.
  void finish() const {
    require(source_.mr().destroy(), "ibv_dereg_mr");
    require(sink_.deregister(), "ibv_dereg_mr");
  }

 private:
  // Five kinds, so that each comes to each slot of a ring whose size is a power of two.
  Request request(uint64_t number) const {
    const Request plain = send(source_);
    const uint64_t kind = number % 5;
    // A device with datagrams only may take no solicited request.
    if (kind == 1 && (qp_.options().type != ud || has(rc_qp))) return plain.solicited();
    if (kind == 2 && device().transport != Transport::iwarp) return plain.with_immediate(~0U);
    return kind == 3 && qp_.options().type == rc ? plain.fenced() : plain;
  }

  QueuePair qp_;
  Peer peer_;
  Buffer source_;
  FarBuffer sink_;
  uint32_t window_;
  uint64_t posted_ = 0;
  uint64_t sent_ = 0;
  uint64_t received_ = 0;
};

// Not through granted(), which would let the case post that many.
uint32_t granted_receives(const QueuePair& qp) {
  if (!qp.srq()) return qp.internals().granted.max_recv_wr;
  ibv_srq_attr attr{};
  return ibv_query_srq(qp.srq(), &attr) == 0 ? attr.max_wr : 2 * qp.options().receive_depth;
}

uint32_t lap_of(uint32_t queue_depth, const ibv_cq* cq) {
  return std::max(2 * std::bit_ceil(queue_depth), std::bit_ceil(static_cast<uint32_t>(cq->cqe)));
}

// Rings are mostly powers of two, so one of the case's first three requests begins a new lap of
// all.
void wrap(const Connection& connection, Messages& messages) {
  const auto& [qp, peer] = connection;
  const uint32_t lap = std::max(
      lap_of(qp.internals().granted.max_send_wr, qp.send_cq()),
      Peer::run([](QueuePair& far) { return lap_of(granted_receives(far), far.receive_cq()); },
                peer));
  messages.exchange(lap - detail::number_for_case(5) % std::min(3U, lap / 2));
}

void enlarge_cqs(const QueuePair& qp) {
  const auto enlarge = [](ibv_cq* cq) {
    const int entries = std::min(2 * cq->cqe, device().attr.max_cqe);
    require_supported(ibv_resize_cq(cq, entries), "ibv_resize_cq");
  };
  enlarge(qp.send_cq());
  if (qp.receive_cq() != qp.send_cq()) enlarge(qp.receive_cq());
}

// What one end has polled shows that completions wait at the other, or are about to.
void resize(const Connection& connection, Messages& messages) {
  messages.exchange(3);
  messages.post(2);
  messages.collect_receives();
  enlarge_cqs(connection.qp);
  messages.collect_sends();

  messages.post(2);
  messages.collect_sends();
  Peer::run([](QueuePair& qp) { enlarge_cqs(qp); }, connection.peer);
  messages.collect_receives();
}

void reset(const QueuePair& qp) {
  require(qp.move_to(IBV_QPS_RESET), "ibv_modify_qp to IBV_QPS_RESET");
  // A late packet of the first connection must look like a duplicate to the second.
  uint32_t& psn = qp.internals().options.first_psn;
  psn = (psn + 0x100000) & 0xffffff;
}

void reconnect(const Connection& connection, Messages& messages) {
  const auto& [qp, peer] = connection;
  if (device().transport == Transport::iwarp) {
    unsupported("on iWARP, ibv_modify_qp cannot connect a QP");
  }
  messages.exchange(3);
  // The reset has to discard it; an SRQ would keep it.
  if (!Peer::run([](QueuePair& far) { return far.srq() != nullptr; }, peer)) {
    messages.leave_a_receive();
  }
  reset(qp);
  Peer::run([](QueuePair& far) { reset(far); }, peer);
  connect(qp, peer);
}

// A QP whose flushed receives wait in a CQ of `qp`.
QueuePair flushed_neighbour(const QueuePair& qp, bool on_send_cq, const Span& sink) {
  ibv_cq* cq = on_send_cq ? qp.send_cq() : qp.receive_cq();
  const QueuePair neighbour(
      {.type = qp.options().type, .send_depth = 1, .receive_depth = 3, .api = Api::post_send},
      {.pd = qp.pd(), .send_cq = cq, .receive_cq = cq});
  neighbour.advance(IBV_QPS_INIT);
  require(neighbour.post(std::vector(3, receive(sink).id(neighbours_id))), "ibv_post_recv");
  require(neighbour.move_to(IBV_QPS_ERR), "ibv_modify_qp to IBV_QPS_ERR");
  const Completion first = on_send_cq ? qp.next_send_completion() : qp.next_receive_completion();
  if (!Flushed(neighbours_id).met_by(first)) {
    setup_failed("the neighbour's flush gave " + first.symbol());
  }
  return neighbour;
}

void require_nothing_left(const QueuePair& qp, bool of_sends) {
  if (next_but_neighbours(qp, of_sends, at_once).arrived()) setup_failed("a surplus completion");
}

void lose_neighbours(const Connection& connection, Messages& messages) {
  const auto& [qp, peer] = connection;
  const QueuePair near = flushed_neighbour(qp, true, messages.source());
  messages.post(2);
  messages.collect_receives();
  require(near.destroy(), "ibv_destroy_qp");
  messages.collect_sends();
  require_nothing_left(qp, true);

  const Peer far(
      Peer::make([](QueuePair& there, Span& sink) { return flushed_neighbour(there, false, sink); },
                 peer, messages.sink()));
  messages.post(2);
  messages.collect_sends();
  require(far.destroy(), "ibv_destroy_qp");
  messages.collect_receives();
  Peer::run([](QueuePair& there) { require_nothing_left(there, false); }, peer);
}

bool suits_end(History history, const QpOptions& options) {
  const QpOptions usual;
  const bool carries_messages = options.send_depth > 0 && options.receive_depth > 0 &&
                                options.send_sges > 0 && options.receive_sges > 0 &&
                                options.opening_send;
  const bool is_patient = options.timeout >= usual.timeout && options.retry_count == 7;
  if (options.fresh || !carries_messages || !is_patient || options.first_psn != usual.first_psn) {
    return false;
  }
  if (history == History::wrapped) {
    return std::max(options.send_depth, options.receive_depth) <= 32 && options.cq_entries <= 256;
  }
  return history == History::reconnected || options.cq_entries == 0;
}

}  // namespace

bool detail::suits(History history, const QpOptions& near, const QpOptions& far) {
  return near.type == far.type && suits_end(history, near) && suits_end(history, far);
}

Ageing age(const Connection& connection, History history) {
  if (history == History::fresh) return {};
  const auto ending = detail::ending_of([&] {
    Messages messages(connection);
    if (history == History::wrapped) wrap(connection, messages);
    if (history == History::resized) resize(connection, messages);
    if (history == History::reconnected) reconnect(connection, messages);
    if (history == History::lost_neighbour) lose_neighbours(connection, messages);
    messages.finish();
  });
  if (ending && ending->outcome != Outcome::error) throw detail::Ending(*ending);
  return {ending ? ending->message : ""};
}

Expectation<Ageing> Aged() {
  return expectation<Ageing>("every message delivered along the way",
                             [](const Ageing& ageing) { return ageing.fault.empty(); });
}

}  // namespace conform
