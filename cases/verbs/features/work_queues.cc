// Receive work queues, and the tables through which a hashing QP spreads frames over them.
#include "hashing.h"
#include "optional_objects.h"
#include "raw_port.h"

using namespace conform;

namespace {

const Source dispatches = man("ibv_create_rwq_ind_table.3",
                              "a QP that is created with the table dispatches packets to its WQs");
const Source moves = man("ibv_modify_wq.3", "moves the WQ to the state that is given");

// A ready WQ that gets the group's frames.
Owned<ibv_wq> steered_wq() {
  auto wq = ready_wq();
  group_rule().attach_to(create_hashing_qp(create_table_of(wq)));
  return wq;
}

Inbox inbox_of(ibv_wq* wq) {
  return {wq->pd, wq->cq, 4, [wq](const Receive& each) { return post_to_wq(wq, each); }};
}

}  // namespace

CASE(returns_at_least_the_request,
     must("A new WQ carries its context, and sizes come back no less than they were requested"),
     basis(man("ibv_create_wq.3", "max_wr and max_sge are updated, to no less than requested")),
     needs(work_queues)) {
  ibv_wq_init_attr request = small_wq_request();
  request.wq_context = &request;
  const ibv_wq_init_attr wanted = request;

  const auto wq = own(ibv_create_wq(device().context, &request), Stage::srq, ibv_destroy_wq);

  ASSERT_THAT(wq, Succeeds());
  EXPECT_TRUE(wq->wq_context == &request);
  EXPECT_GE(request.max_wr, wanted.max_wr);
  EXPECT_GE(request.max_sge, wanted.max_sge);
}

CASE(a_wq_outlives_its_table, should("Destroying a WQ is refused until its table is gone"),
     basis(dispatches, practice("Linux counts a WQ's tables, for every driver")), needs(rss)) {
  const auto wq = create_wq();
  const auto table = create_table_of(wq);

  ASSERT_THAT(wq.destroy(), ReturnsPositiveErrno());

  ASSERT_THAT(table.destroy(), Succeeds());
  EXPECT_THAT(wq.destroy(), Succeeds());
}

CASE(a_frame_reaches_the_wq,
     should("A frame that is steered to a hashing QP completes a receive of its table's only WQ"),
     basis(dispatches, moves), needs(rss, looped_frames, exclusive_device)) {
  const auto wq = create_wq();
  const auto qp = create_hashing_qp(create_table_of(wq));
  ASSERT_THAT(move_wq(wq, IBV_WQS_RDY), Succeeds());
  const Buffer sink(device().pd, zeros(frame_bytes));
  ASSERT_THAT(post_to_wq(wq, receive(sink).id(7)), Accepted());
  ASSERT_THAT(create_flow(qp, group_mac()), Succeeds());

  send_frames({frame()});

  ASSERT_THAT(next_completion(wq->cq), Succeeded(IBV_WC_RECV, 7));
  EXPECT_THAT(sink, Holds(frame()));
}

CASE(the_state_follows_each_change,
     should("A WQ starts in RESET, and shows each state it is moved to"),
     basis(moves, header("verbs.h", "a WQ has a state")), needs(work_queues)) {
  const auto wq = create_wq();
  require(wq, "ibv_create_wq");
  EXPECT_EQ(wq->state, IBV_WQS_RESET);

  for (const ibv_wq_state state : {IBV_WQS_RDY, IBV_WQS_ERR, IBV_WQS_RESET, IBV_WQS_RDY}) {
    ASSERT_THAT(move_wq(wq, state), Succeeds());
    EXPECT_EQ(wq->state, state);
  }
}

CASE(a_wrong_current_state_is_refused, should("A change that assumes another state is refused"),
     basis(man("ibv_modify_wq.3", "curr_wq_state is assumed to be the current state")),
     needs(work_queues)) {
  ibv_wq_attr attr{.attr_mask = IBV_WQ_ATTR_STATE | IBV_WQ_ATTR_CURR_STATE,
                   .wq_state = IBV_WQS_RDY,
                   .curr_wq_state = IBV_WQS_RESET};

  EXPECT_THAT(ibv_modify_wq(ready_wq(), &attr), ReturnsPositiveErrno());
}

CASE(the_error_state_flushes, should("Moving a WQ to ERR flushes its receives in order"),
     basis(moves, practice("applications get their buffers back so, as from a QP")),
     needs(work_queues)) {
  const auto wq = ready_wq();
  inbox_of(wq);

  ASSERT_THAT(move_wq(wq, IBV_WQS_ERR), Succeeds());

  for (uint64_t id = 0; id < 4; ++id) EXPECT_THAT(next_completion(wq->cq), Flushed(id));
}

CASE(a_reset_wq_starts_afresh,
     should("After RESET, a WQ has forgotten its receives, and works again"), basis(moves),
     needs(rss, looped_frames, exclusive_device)) {
  const auto wq = steered_wq();
  const Inbox old = inbox_of(wq);
  send_frames({frame()});
  SETUP_THAT(old.next(), Holds(frame()));

  ASSERT_THAT(move_wq(wq, IBV_WQS_RESET), Succeeds());
  ASSERT_THAT(move_wq(wq, IBV_WQS_RDY), Succeeds());

  const Inbox fresh = inbox_of(wq);
  send_frames({frame()});
  EXPECT_THAT(fresh.next(), Holds(frame()));
}

CASE(a_cq_and_a_pd_outlive_their_wq, should("A WQ keeps its CQ and its PD from being destroyed"),
     basis(man("ibv_create_wq.3", "the PD and the CQ are associated with the WQ"),
           man("ibv_alloc_pd.3", "a PD that other resources use may fail to be deallocated")),
     needs(work_queues)) {
  const auto pd = alloc_pd();
  const auto cq = create_cq();
  const auto wq = create_wq({.wq_type = IBV_WQT_RQ, .max_wr = 4, .max_sge = 1, .pd = pd, .cq = cq});
  require(wq, "ibv_create_wq");

  ASSERT_THAT(cq.destroy(), ReturnsPositiveErrno());
  ASSERT_THAT(pd.destroy(), ReturnsPositiveErrno());

  ASSERT_THAT(wq.destroy(), Succeeds());
  EXPECT_THAT(cq.destroy(), Succeeds());
  EXPECT_THAT(pd.destroy(), Succeeds());
}

CASE(the_granted_sizes_can_be_used,
     must("A WQ takes max_wr receives of max_sge entries, as ibv_create_wq returned them"),
     basis(man("ibv_create_wq.3", "max_wr and max_sge are updated to the WQ's actual values")),
     needs(work_queues)) {
  ibv_wq_init_attr request = small_wq_request();
  request.max_sge = 3;
  const auto wq = own(ibv_create_wq(device().context, &request), Stage::srq, ibv_destroy_wq);
  require_supported(wq, "ibv_create_wq");
  require(move_wq(wq, IBV_WQS_RDY), "ibv_modify_wq");
  const std::vector<Span> spans(request.max_sge, Buffer(device().pd, zeros(frame_bytes)));

  for (uint32_t i = 0; i < request.max_wr; ++i)
    ASSERT_THAT(post_to_wq(wq, receive(spans)), Accepted());
}

CASE(a_long_scatter_list_is_named, should("A receive with too many entries is refused, in bad_wr"),
     basis(header("verbs.h", "ibv_post_wq_recv has a bad_recv_wr, as ibv_post_recv has")),
     needs(work_queues)) {
  const auto wq = ready_wq();
  const Span sink = Buffer(device().pd, zeros(frame_bytes));
  ReceiveList list{receive(sink), receive(std::vector(device().attr.max_sge + 64, sink))};
  ibv_recv_wr* bad_wr = nullptr;

  EXPECT_THAT(ibv_post_wq_recv(wq, list.head(), &bad_wr), ReturnsPositiveErrno());
  EXPECT_EQ(list.index_of(bad_wr), 1);
}

CASE(stripping_can_be_switched,
     must("ibv_modify_wq turns the stripping of VLAN tags on, and off again"),
     basis(man("ibv_modify_wq.3", "flags_mask says which flags take the values in flags"),
           man("ibv_create_wq.3",
               "IBV_WQ_FLAGS_CVLAN_STRIPPING strips the tag of incoming packets")),
     needs(rss, looped_frames, exclusive_device)) {
  if ((advertised().raw_packet_caps & IBV_RAW_PACKET_CAP_CVLAN_STRIPPING) == 0) {
    unsupported("the device strips no VLAN tags");
  }
  const auto wq = steered_wq();
  const Inbox inbox = inbox_of(wq);
  const Bytes tagged = with_vlan(frame(), 0xa000);

  for (const bool strip : {true, false}) {
    ibv_wq_attr attr{.attr_mask = IBV_WQ_ATTR_FLAGS,
                     .flags = strip ? unsigned{IBV_WQ_FLAGS_CVLAN_STRIPPING} : 0U,
                     .flags_mask = IBV_WQ_FLAGS_CVLAN_STRIPPING};
    ASSERT_THAT(ibv_modify_wq(wq, &attr), Succeeds());

    send_frames({tagged});
    EXPECT_THAT(inbox.next(), Holds(strip ? frame() : tagged));
  }
}

CASE(a_granted_flag_takes_effect,
     should("A change that turns on IBV_WQ_FLAGS_SCATTER_FCS is refused, or has its effect"),
     basis(man("ibv_modify_wq.3", "flags_mask says which flags take the values in flags")),
     needs(rss, looped_frames, exclusive_device)) {
  const auto wq = steered_wq();
  const Inbox inbox = inbox_of(wq);
  ibv_wq_attr attr{.attr_mask = IBV_WQ_ATTR_FLAGS,
                   .flags = IBV_WQ_FLAGS_SCATTER_FCS,
                   .flags_mask = IBV_WQ_FLAGS_SCATTER_FCS};

  const bool granted = ibv_modify_wq(wq, &attr) == 0;

  send_frames({frame()});
  EXPECT_EQ(inbox.next().size(), frame_bytes + (granted ? 4 : 0));
}
