// Posting to a QP that is in error already, as applications do to drain it. Nothing here queries
// the QP first, since a query refreshes the state that the provider remembers. iWARP allows a
// refusal, and so do some adapters, so these are `should`.
#include "aftermath.h"
#include "conform/usual_qp.h"
#include "faults.h"

using namespace conform;

namespace {

const Source flushed_when_posted =
    ibta("C10-96, as Linux sw/rdmavt/qp.c paraphrases it, and rdma-core providers/hns",
         "work that is posted in the error state is accepted, and completes in error");
const Source draining =
    practice("applications drain a QP by a last request, whose flush they await");

// Each leaves the QP in error, and returns how many completions of that wait in its send CQ.
using Way = size_t (*)(const Connection&);

size_t by_modify(const Connection& link) {
  require(link.qp.move_to(IBV_QPS_ERR), "ibv_modify_qp");
  return 0;
}
template <Fault which>
size_t by_fault(const Connection& link) {
  provoke(link.qp, link.peer, which);
  return 1;
}
size_t by_retries(const Connection& link) {
  require(link.qp.post(send(link.qp.buffer(pattern(8))).id(culprit)), "ibv_post_send");
  return 1;
}

const std::map<std::string, Way> ways{{"a modify", by_modify},
                                      {"a local fault", by_fault<Fault::send_lkey>},
                                      {"a remote fault", by_fault<Fault::write_rkey>},
                                      {"RNR retries", by_retries}};

Connection broken_by(Way way, QpOptions options = {}) {
  options.rnr_retry = 0;
  options.fresh = true;
  const Connection link = connect(options, {.api = Api::post_send});
  if (way(link) > 0) {
    SETUP_THAT(link.qp.next_send_completion(), Failed());
  }
  return link;
}

}  // namespace

CASE(a_send_is_flushed,
     should("However a QP came to be in error, a Send that is posted then is accepted and flushed"),
     basis(flushed_when_posted, draining), needs(ib_or_roce, rc_qp), each(both_apis)) {
  for (const auto& [cause, way] : ways) {
    const auto [qp, peer] = broken_by(way);

    ASSERT_THAT(qp.post(send(qp.buffer(pattern(8))).id(7)), Accepted()) << "after " << cause;

    ASSERT_THAT(qp.next_send_completion(), Flushed(7)) << "after " << cause;
  }
}

CASE(a_receive_is_flushed,
     should(
         "However a QP came to be in error, a receive that is posted then is accepted and flushed"),
     basis(flushed_when_posted, draining), needs(ib_or_roce, rc_qp)) {
  for (const auto& [cause, way] : ways) {
    const auto [qp, peer] = broken_by(way);

    ASSERT_THAT(qp.post(receive(qp.buffer(zeros(8))).id(7)), Accepted()) << "after " << cause;

    ASSERT_THAT(qp.next_receive_completion(event_lag), Flushed(7)) << "after " << cause;
  }
}

CASE(an_unreliable_qp_flushes_too, should("A UC or UD QP in error accepts a Send, and flushes it"),
     basis(flushed_when_posted, draining), needs(ib_states), each(qp_type(uc, ud))) {
  auto [qp, peer] = connect(*qp_type);
  SETUP_THAT(qp.move_to(IBV_QPS_ERR), Succeeds());

  ASSERT_THAT(qp.post(send(qp.buffer(pattern(8))).id(7)), Accepted());

  EXPECT_THAT(qp.next_send_completion(), Flushed(7));
}

CASE(
    a_list_is_flushed_whole,
    should("Every request of a list that is posted after a fault is flushed in order, signalled or "
           "not"),
    basis(flushed_when_posted), needs(ib_or_roce, rdma_read), each(both_apis)) {
  const auto [qp, peer] = broken_by(by_fault<Fault::write_rkey>);
  const Span here = qp.buffer(pattern(8)), there = peer.expose(zeros(8));

  ASSERT_THAT(qp.post(send(here).id(1).unsignaled(), write(here, there).id(2),
                      read(there, here).id(3).unsignaled(), send(here).id(4).fenced(),
                      write(here, there).id(5).unsignaled()),
              Accepted());

  for (uint64_t id = 1; id <= 5; ++id) ASSERT_THAT(qp.next_send_completion(), Flushed(id));
  EXPECT_THAT(qp.next_send_completion(at_once), NoCompletion());
}

CASE(before_the_error_is_polled,
     should("A Send that is posted while the error still waits in the CQ is flushed behind it"),
     basis(flushed_when_posted), needs(ib_or_roce, rc_qp)) {
  for (const Way way : {by_fault<Fault::send_lkey>, by_fault<Fault::write_rkey>}) {
    const Connection link = connect({.channel = true});
    SETUP_THAT(link.qp.arm_send_cq(), Succeeds());
    way(link);
    SETUP_EQ(link.qp.next_wakeup(), Woken::send_cq);

    ASSERT_THAT(link.qp.post(send(link.qp.buffer(pattern(8))).id(7)), Accepted());

    ASSERT_THAT(link.qp.next_send_completion(), Failed());
    ASSERT_THAT(link.qp.next_send_completion(), Flushed(7));
  }
}

// A provider that makes these completions up while polling has to raise the event by other means.
CASE(the_flush_wakes_an_armed_cq,
     should("The flush of a Send that is posted in error wakes an armed CQ, with no poll to prompt "
            "it"),
     basis(flushed_when_posted, man("ibv_req_notify_cq.3", "any new entry raises the event")),
     needs(ib_or_roce, rc_qp)) {
  for (const Way way : {by_modify, by_fault<Fault::write_rkey>}) {
    const auto [qp, peer] = broken_by(way, {.channel = true});

    for (uint64_t id = 1; id <= 2; ++id) {
      SETUP_THAT(qp.arm_send_cq(), Succeeds());
      ASSERT_THAT(qp.post(send(qp.buffer(pattern(8))).id(id)), Accepted());
      ASSERT_EQ(qp.next_wakeup(), Woken::send_cq);
      ASSERT_THAT(qp.next_send_completion(), Flushed(id));
    }
  }
}

CASE(flushes_free_their_slots,
     should("A QP in error goes on accepting and flushing Sends for three laps of its queue"),
     basis(flushed_when_posted), needs(ib_or_roce, rc_qp)) {
  const auto [qp, peer] = broken_by(by_modify, {.send_depth = 5});
  const Request one = send(qp.buffer(pattern(8)));

  for (uint64_t id = 0; id < 3 * uint64_t{qp.granted().max_send_wr}; id += 2) {
    ASSERT_THAT(qp.post(one.id(id), one.id(id + 1)), Accepted());
    ASSERT_THAT(qp.next_send_completion(), Flushed(id));
    ASSERT_THAT(qp.next_send_completion(), Flushed(id + 1));
  }
}

CASE(a_responder_flushes_too,
     should("A QP that a failed receive has put in error accepts a Send, and flushes it"),
     basis(flushed_when_posted, draining), needs(ib_or_roce, rc_qp)) {
  auto [qp, peer] = connect(rc);
  provoke(qp, peer, Fault::short_receive);
  SETUP_THAT(peer.next_receive_completion(), Failed());

  ASSERT_THAT(peer.post(send(peer.buffer(pattern(8))).id(7)), Accepted());

  EXPECT_THAT(peer.next_send_completion(), Flushed(7));
}

CASE(a_qp_that_never_sent_flushes_too,
     should("A QP that went to error from INIT or RTR accepts a Send, and flushes it"),
     basis(flushed_when_posted, draining), needs(ib_or_roce, rc_qp)) {
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR}) {
    const QueuePair qp;
    qp.advance(state);
    SETUP_THAT(qp.move_to(IBV_QPS_ERR), Succeeds());

    ASSERT_THAT(qp.post(send(qp.buffer(pattern(8))).id(7)), Accepted()) << symbol(state);

    ASSERT_THAT(qp.next_send_completion(), Flushed(7)) << symbol(state);
  }
}

CASE(a_bind_is_flushed_and_opens_nothing,
     should("A bind that is posted in error does not succeed, and the window can then be bound on "
            "another QP"),
     basis(flushed_when_posted), needs(ib_or_roce, type2_windows)) {
  const auto [qp, peer] = broken_by(by_modify);
  const Connection other = connect(rc);
  const auto region =
      qp.buffer(pattern(8), {.access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND});
  const auto window = alloc_mw(IBV_MW_TYPE_2, qp.pd());
  const Request bind = bind_window(window, ibv_inc_rkey(window->rkey),
                                   {region.mr(), region.span().address, 8, IBV_ACCESS_REMOTE_READ});

  if (qp.post(bind.id(7)).ok()) {
    ASSERT_THAT(qp.next_send_completion(), Flushed(7));
  }

  ASSERT_THAT(other.qp.post(bind), Accepted());
  EXPECT_THAT(other.qp.next_send_completion(), Succeeded(IBV_WC_BIND_MW));
}
