// Objects that are destroyed while the device or its driver is still working for them, and numbers
// that pass from one thread's object to another's.
#include "../../verbs/async/srq_alarm.h"
#include "../../verbs/odp/on_demand.h"
#include "../../verbs/srq/shared_queue.h"
#include "race.h"

using namespace conform;

namespace {

const Source no_waiting = practice(
    "a program that gives up destroys its objects at once, and cannot know what is under way");
const Source reused = practice("servers create and destroy objects on many threads");

// Once every object has gone, only the port and the device can have events.
void expect_a_clean_device() {
  while (readable(device().context->async_fd, at_once)) {
    ibv_async_event event{};
    require(ibv_get_async_event(device().context, &event), "ibv_get_async_event");
    const EventTypes of_objects{IBV_EVENT_CQ_ERR,
                                IBV_EVENT_QP_FATAL,
                                IBV_EVENT_QP_REQ_ERR,
                                IBV_EVENT_QP_ACCESS_ERR,
                                IBV_EVENT_COMM_EST,
                                IBV_EVENT_SQ_DRAINED,
                                IBV_EVENT_SRQ_LIMIT_REACHED,
                                IBV_EVENT_QP_LAST_WQE_REACHED};
    ASSERT_FALSE(std::ranges::count(of_objects, event.event_type) > 0) << symbol(event.event_type);
    ibv_ack_async_event(&event);
  }
  EXPECT_THAT(send_on_new_qps(), Delivered());
}

// A QP that sends to itself, and a buffer for both directions.
struct Loop {
  QueuePair ready(Sharing parts = {}, QpOptions options = {}) const {
    options.type = type;
    if (!parts.send_cq) parts.send_cq = cq;
    if (!parts.receive_cq) parts.receive_cq = cq;
    QueuePair qp(options, parts);
    qp.advance(IBV_QPS_RTS);
    return qp;
  }
  Receive sink() const { return receive(memory.slice(128, 128)); }
  Request message() const { return send(memory.slice(0, 8)); }
  void start(const QueuePair& qp, size_t count) const {
    require(qp.post(std::vector(count, sink())), "ibv_post_recv");
    require(qp.post(std::vector(count, message())), "ibv_post_send");
  }
  void discard_entries() const { next_completions(cq, 256, at_once); }

  ibv_qp_type type = usual_qp_type();
  Owned<ibv_cq> cq = create_cq(256);
  Buffer memory{device().pd, pattern(256), {.access = remote_access()}};
};

const Need loops = capability("qps_without_a_cm", [] {
  if (device().transport == Transport::iwarp) unsupported("an iWARP QP cannot send to itself");
});

const Parameter<bool> implicit{{"explicit", false, {on_demand_paging}},
                               {"implicit", true, {implicit_paging}}};

// Each thread has a Loop of its own.
void on_three_threads(const std::function<void(const Loop&)>& action) {
  const std::array<Loop, 3> own_loops;
  std::vector<Action> actions;
  for (const Loop& loop : own_loops) actions.emplace_back([&] { action(loop); });
  all_at_once(actions);
}

}  // namespace

CASE(a_qp_goes_as_it_faults,
     should("A QP can be destroyed at any moment after a request that breaks it was posted"),
     basis(no_waiting), needs(rc_qp), tags("smoke")) {
  in_rounds([](const Round& round) {
    const auto [qp, peer] = connect({.one_cq = true, .fresh = true});
    const Buffer memory = qp.buffer(pattern(128));
    const Span target = peer.buffer(zeros(128));  // without remote rights on InfiniBand and RoCE
    require(qp.post(receive(memory)), "ibv_post_recv");
    require(qp.post(write(memory, target.with_rkey(target.rkey ^ 0x100000))), "ibv_post_send");
    round.pause();

    ASSERT_THAT(round.number % 2 == 0 ? qp.destroy() : peer.destroy(), Succeeds());
  });

  expect_a_clean_device();
}

CASE(a_qp_goes_as_it_flushes,
     should("A QP can be destroyed at any moment of its flush, even just after a further post"),
     basis(no_waiting), needs(ib_or_roce)) {
  const Loop loop;

  in_rounds([&](const Round& round) {
    const QueuePair qp = loop.ready();
    loop.start(qp, 4);
    SETUP_THAT(qp.move_to(IBV_QPS_ERR), Succeeds());
    // Either may be refused.
    qp.post(loop.sink());
    qp.post(loop.message());
    round.pause();

    ASSERT_THAT(qp.destroy(), Succeeds());
    loop.discard_entries();
  });

  expect_a_clean_device();
}

CASE(a_cq_goes_as_it_overruns,
     should("A CQ can be destroyed at any moment after its overrun, with the event unread"),
     basis(no_waiting), needs(ib_or_roce)) {
  const Loop loop;

  in_rounds([&](const Round& round) {
    const auto cq = create_cq(1);
    const uint32_t count = cq->cqe + 2;
    const QueuePair qp = loop.ready({.receive_cq = cq}, {.receive_depth = count});
    require(qp.post(std::vector(count, loop.sink())), "ibv_post_recv");
    qp.move_to(IBV_QPS_ERR);
    round.pause();

    ASSERT_THAT(qp.destroy(), Succeeds());
    ASSERT_THAT(cq.destroy(), Succeeds());
  });

  expect_a_clean_device();
}

CASE(a_cq_goes_as_its_event_comes,
     should("An armed CQ can be destroyed as its completions arrive, and leaves no event in its "
            "channel"),
     basis(no_waiting), needs(loops)) {
  const Loop loop;
  const auto channel = create_comp_channel();

  in_rounds([&](const Round& round) {
    const auto cq = create_cq(16, channel);
    const QueuePair qp = loop.ready({.send_cq = cq, .receive_cq = cq});
    require(ibv_req_notify_cq(cq, 0), "ibv_req_notify_cq");
    loop.start(qp, 2);
    round.pause();

    ASSERT_THAT(qp.destroy(), Succeeds());
    ASSERT_THAT(cq.destroy(), Succeeds());
    ASSERT_FALSE(readable(channel->fd, at_once));
  });
}

CASE(an_srq_goes_as_it_reaches_its_limit,
     should("An armed SRQ can be destroyed as messages take it below its limit"), basis(no_waiting),
     needs(ib_or_roce, shared_receive_queue)) {
  const Loop loop;

  in_rounds([&](const Round& round) {
    const auto srq = create_srq();
    const QueuePair qp = loop.ready({.srq = srq});
    require(qp.post(loop.sink(), loop.sink()), "ibv_post_srq_recv");
    require_supported(modify(srq, {.srq_limit = 2}, IBV_SRQ_LIMIT), "ibv_modify_srq");
    require(qp.post(loop.message(), loop.message()), "ibv_post_send");
    round.pause();

    ASSERT_THAT(qp.destroy(), Succeeds());
    ASSERT_THAT(srq.destroy(), Succeeds());
    loop.discard_entries();
  });

  expect_a_clean_device();
}

CASE(a_qp_goes_before_its_last_wqe,
     should("A QP of an SRQ can be destroyed at any moment after its move to error"),
     basis(no_waiting), needs(ib_or_roce, shared_receive_queue)) {
  const Loop loop;

  in_rounds([&](const Round& round) {
    const QueuePair qp = loop.ready({.srq = create_srq()});
    loop.start(qp, 2);
    SETUP_THAT(qp.move_to(IBV_QPS_ERR), Succeeds());
    round.pause();

    ASSERT_THAT(qp.destroy(), Succeeds());
    loop.discard_entries();
  });

  expect_a_clean_device();
}

CASE(a_qp_goes_as_it_drains,
     should("A QP can be destroyed at any moment after it was told to drain and to report that"),
     basis(no_waiting), needs(ib_or_roce)) {
  const Loop loop;
  const Transition drain{{.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1},
                         IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY};

  in_rounds([&](const Round& round) {
    const QueuePair qp = loop.ready();
    loop.start(qp, 4);
    if (!drain.apply(qp).ok()) unsupported("the device's QPs do not enter SQD");
    round.pause();

    ASSERT_THAT(qp.destroy(), Succeeds());
    loop.discard_entries();
  });

  expect_a_clean_device();
}

CASE(a_qp_goes_as_its_timers_run_out,
     should("A QP can be reset or destroyed at any moment while it retries a Send"),
     basis(no_waiting), needs(ib_or_roce, rc_qp)) {
  const Loop loop;

  in_rounds([&](const Round& round) {
    // No receive is posted, and both timers are far shorter than the longest pause.
    const QueuePair qp = loop.ready({}, {.timeout = 5, .rnr_retry = 6, .min_rnr_timer = 1});
    require(qp.post(loop.message()), "ibv_post_send");
    round.pause();

    if (round.number % 2 == 1) {
      ASSERT_THAT(qp.move_to(IBV_QPS_RESET), Succeeds());
    }
    ASSERT_THAT(qp.destroy(), Succeeds());
    loop.discard_entries();
  });

  expect_a_clean_device();
}

CASE(a_region_goes_as_it_is_prefetched,
     should("An on-demand region can be deregistered at any moment of a prefetch that was not "
            "waited for"),
     basis(no_waiting, man("ibv_advise_mr.3", "without the flush flag the call need not wait")),
     each(implicit)) {
  const auto length = static_cast<uint32_t>(pages(32));
  uint8_t* memory = map_absent_pages(length);

  in_rounds([&](const Round& round) {
    discard_pages(memory, length);
    const auto mr = *implicit ? register_on_demand(device().pd, nullptr, SIZE_MAX)
                              : register_on_demand(device().pd, memory, length);
    ibv_sge range{reinterpret_cast<uintptr_t>(memory), length, mr->lkey};
    require_supported(ibv_advise_mr(mr->pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, 0, &range, 1),
                      "ibv_advise_mr");
    round.pause();

    ASSERT_THAT(mr.destroy(), Succeeds());
  });

  expect_a_clean_device();
}

CASE(each_new_qp_and_cq_works,
     should("While threads create and destroy QPs and CQs, each new pair carries a message and "
            "raises its event"),
     basis(safe_by_default(), reused), needs(loops)) {
  on_three_threads([](const Loop& loop) {
    const auto channel = create_comp_channel();
    const auto cq = create_cq(16, channel);
    const QueuePair qp = loop.ready({.receive_cq = cq});
    require(ibv_req_notify_cq(cq, 0), "ibv_req_notify_cq");

    loop.start(qp, 1);

    ASSERT_TRUE(next_cq_event(channel) == cq.get());
    ASSERT_THAT(qp.next_receive_completion(), Received(qp.header_bytes() + 8));
    ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND));
    ASSERT_THAT(qp.destroy(), Succeeds());
    ASSERT_THAT(cq.destroy(), Succeeds());
    ASSERT_THAT(channel.destroy(), Succeeds());
  });
}

CASE(each_new_srq_works,
     should("While threads create and destroy SRQs, each new one takes a message and raises its "
            "limit event"),
     basis(safe_by_default(), reused),
     needs(ib_or_roce, rc_qp, shared_receive_queue, srq_limit_event)) {
  on_three_threads([](const Loop& loop) {
    const auto srq = create_srq();
    const QueuePair qp = loop.ready({.srq = srq});
    require(qp.post(loop.sink()), "ibv_post_srq_recv");
    require(qp.post(loop.sink()), "ibv_post_srq_recv");
    require(modify(srq, {.srq_limit = 2}, IBV_SRQ_LIMIT), "ibv_modify_srq");

    require(qp.post(loop.message()), "ibv_post_send");

    for (int i = 0; i < 2; ++i) ASSERT_THAT(next_completion(loop.cq), Succeeded());
    ASSERT_THAT(next_async_event(srq, {IBV_EVENT_SRQ_LIMIT_REACHED}),
                Raised(IBV_EVENT_SRQ_LIMIT_REACHED));
    ASSERT_THAT(qp.destroy(), Succeeds());
    ASSERT_THAT(srq.destroy(), Succeeds());
  });
}

CASE(each_new_region_works,
     should("While threads register and deregister memory, each new key leads to its own memory"),
     basis(safe_by_default(), reused), needs(loops)) {
  const std::array<Loop, 3> all;
  std::vector<Action> actions;
  for (const Loop& loop : all) {
    const QueuePair qp = loop.ready();
    actions.emplace_back([&loop, qp, sink = Buffer::unregistered(zeros(256))] {
      sink.assign(zeros(256));
      const auto mr = own(ibv_reg_mr(qp.pd(), sink.data(), sink.size(), IBV_ACCESS_LOCAL_WRITE));
      ASSERT_THAT(mr, Succeeds());

      require(qp.post(receive(span_of(mr))), "ibv_post_recv");
      require(qp.post_uncounted({send(loop.memory.slice(0, 128))}), "ibv_post_send");

      for (int i = 0; i < 2; ++i) ASSERT_THAT(next_completion(loop.cq), Succeeded());
      ASSERT_THAT(sink.bytes().slice(qp.header_bytes(), 128), Holds(pattern(128)));
      ASSERT_THAT(mr.destroy(), Succeeds());
    });
  }

  all_at_once(actions);
}
