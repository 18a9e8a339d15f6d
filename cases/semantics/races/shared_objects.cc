// Every verb that may be called on one object, each on a thread of its own, beside traffic through
// that object.
#include "../../verbs/cq/resizing.h"
#include "../../verbs/lifetime/kinds.h"
#include "../../verbs/multicast/group.h"
#include "../../verbs/srq/shared_queue.h"
#include "conform/usual_qp.h"
#include "race.h"

using namespace conform;

namespace {

const Source meanwhile = practice("one thread manages an object while another moves data");

// One message from the peer at each call, with new contents each time.
Action traffic_into(const QueuePair& qp) {
  const Peer peer({.type = qp.options().type});
  connect(qp, peer);
  const Buffer sink = qp.buffer(zeros(96), {.header = qp.header_bytes()});
  return [qp, peer, sink, source = peer.buffer(zeros(96)), count = 0U]() mutable {
    const Bytes message = pattern(96, ++count);
    source.assign(message);
    ASSERT_THAT(qp.post(receive(sink).id(count)), Accepted());
    ASSERT_THAT(peer.post(send(source)), Accepted());
    ASSERT_THAT(peer.next_send_completion(), Succeeded(IBV_WC_SEND));
    ASSERT_THAT(qp.next_receive_completion(), Succeeded(IBV_WC_RECV, count));
    ASSERT_THAT(sink, Holds(message));
  };
}

// A QP that is reset and destroyed, each of which makes a provider clean the CQ and the SRQ.
Action passing_qp(const Sharing& parts) {
  return [parts, type = usual_qp_type(), resets = has(ib_or_roce)] {
    const QueuePair qp({.type = type}, parts);
    if (resets) {
      qp.advance(IBV_QPS_INIT);
      ASSERT_THAT(qp.move_to(IBV_QPS_RESET), Succeeds());
    }
    ASSERT_THAT(qp.destroy(), Succeeds());
  };
}

}  // namespace

CASE(every_verb_of_a_cq,
     should("A CQ delivers each message while other threads resize it, arm it, take its events, "
            "and add and remove QPs"),
     basis(safe_by_default(), meanwhile)) {
  const auto channel = create_comp_channel();
  const auto cq = create_cq(32, channel);
  const Action qps = passing_qp({.send_cq = cq, .receive_cq = cq});
  std::vector<Action> actions{
      traffic_into(QueuePair({.type = usual_qp_type()}, {.receive_cq = cq})), qps, qps, [&] {
        ASSERT_THAT(ibv_req_notify_cq(cq, 0), Succeeds());
        next_cq_event(channel, at_once);
      }};
  if (has(resizable_cq)) {
    actions.emplace_back([&] {
      for (const int size : {200, 32}) ASSERT_THAT(ibv_resize_cq(cq, size), Succeeds());
    });
  }

  all_at_once(actions);
}

CASE(every_verb_of_an_srq,
     should("An SRQ delivers each message while other threads query it, set its limit, resize it, "
            "and add and remove QPs"),
     basis(safe_by_default(), meanwhile), needs(shared_receive_queue)) {
  const auto srq = create_srq();
  const auto cq = create_cq();
  const auto answered = [](const Status& status) { return status.ok() || status.not_supported(); };
  std::vector<Action> actions{traffic_into(QueuePair({.type = usual_qp_type()}, {.srq = srq})),
                              passing_qp({.send_cq = cq, .receive_cq = cq, .srq = srq}), [&] {
                                ibv_srq_attr attr{};
                                ASSERT_TRUE(answered(ibv_query_srq(srq, &attr)));
                                ASSERT_TRUE(answered(modify(srq, {.srq_limit = 1}, IBV_SRQ_LIMIT)));
                              }};
  if (device().has_flag(IBV_DEVICE_SRQ_RESIZE)) {
    actions.emplace_back([&] {
      for (const uint32_t size : {64, 16}) {
        ASSERT_THAT(modify(srq, {.max_wr = size}, IBV_SRQ_MAX_WR), Succeeds());
      }
    });
  }

  all_at_once(actions);
}

CASE(every_verb_of_a_qp,
     should("A QP delivers each message while two threads query it and two modify it"),
     basis(safe_by_default(), meanwhile), needs(ib_states), each(qp_type(rc, ud))) {
  const QueuePair qp(*qp_type);
  const Action query = [&] { ASSERT_EQ(qp.state(), IBV_QPS_RTS); };
  const Transition stay{{.qp_state = IBV_QPS_RTS, .qkey = default_qkey, .min_rnr_timer = 12},
                        IBV_QP_STATE | (*qp_type == ud ? IBV_QP_QKEY : IBV_QP_MIN_RNR_TIMER)};
  const Action change = [&] { ASSERT_THAT(stay.apply(qp), Succeeds()); };

  all_at_once({traffic_into(qp), query, query, change, change});
}

CASE(every_kind_of_object_in_one_pd,
     should("A QP delivers each message while three threads create and destroy objects of every "
            "kind in its PD"),
     basis(safe_by_default(), meanwhile)) {
  const std::vector<Kind> kinds = offered_kinds();
  std::atomic<size_t> turn = 0;
  const Action churn = [&] {
    // Two threads in a row get the same kind.
    const Kind& kind = kinds[turn++ / 2 % kinds.size()];
    const Family family = kind.create(device().pd);
    ASSERT_THAT(family.destroy(), Succeeds()) << kind.name;
  };

  all_at_once({traffic_into(QueuePair(usual_qp_type())), churn, churn, churn});
}

CASE(contexts_and_queries,
     should("Queries of the device and its port give the same answers while other threads open "
            "and close it"),
     basis(safe_by_default(), meanwhile)) {
  const Device& known = device();
  const GidEntry entry = known.gid();
  const Action query = [&] {
    ibv_device_attr_ex attr{};
    ibv_port_attr port{};
    ibv_gid gid{};
    ASSERT_THAT(ibv_query_device_ex(known.context, nullptr, &attr), Succeeds());
    ASSERT_THAT(ibv_query_port(known.context, known.port_number, &port), Succeeds());
    ASSERT_THAT(ibv_query_gid(known.context, known.port_number, entry.index, &gid), Succeeds());
    ASSERT_TRUE(attr.orig_attr.node_guid == known.attr.node_guid);
    ASSERT_TRUE(port.active_mtu == known.port.active_mtu);
    ASSERT_TRUE(std::ranges::equal(gid.raw, entry.gid.raw));
  };
  const Action reopen = [] { ASSERT_THAT(open_context().destroy(), Succeeds()); };

  all_at_once({query, query, reopen, reopen});
}

// Disruptive, because a driver that loses this race keeps the QP until it is unloaded.
CASE(members_of_one_group,
     should("Threads can each attach their own QP to one multicast group and detach it, at once"),
     basis(safe_by_default(), meanwhile), needs(multicast), tags("disruptive")) {
  const Group group = allowed_group();
  std::vector<Action> actions;
  for (int i = 0; i < std::min(3, device().attr.max_mcast_qp_attach); ++i) {
    actions.emplace_back([group, qp = ready_member()] {
      ASSERT_THAT(ibv_attach_mcast(qp, &group.gid, group.lid), Succeeds());
      ASSERT_THAT(detach(qp, group), Succeeds());
    });
  }

  all_at_once(actions);
}

CASE(a_batch_holds_its_qp_in_every_state,
     should("In RESET, INIT, RTR and error too, an open batch keeps a second thread's batch out "
            "until it is closed"),
     basis(man("ibv_wr_post.3",
               "the calls from ibv_wr_start to the closing one are a critical region")),
     needs(ib_or_roce, wr_api)) {
  for (const ibv_qp_state state : {IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_ERR}) {
    const QueuePair qp({.type = usual_qp_type(), .one_cq = true, .api = Api::wr});
    if (state != IBV_QPS_RESET) qp.advance(state == IBV_QPS_ERR ? IBV_QPS_RTS : state);
    if (state == IBV_QPS_ERR) require(qp.move_to(state), "ibv_modify_qp");
    ibv_wr_start(qp.extended());

    const auto second = in_background([handle = qp.extended()] {
      ibv_wr_start(handle);
      ibv_wr_abort(handle);
    });

    EXPECT_FALSE(second.finished(quiet_period / 5)) << symbol(state);
    ibv_wr_abort(qp.extended());
    ASSERT_TRUE(second.finished()) << symbol(state);
  }
}
