// How flows act together: priorities, actions, and the types of rule that have no specification.
#include "raw_port.h"

using namespace conform;

namespace {

const Source precedes =
    man("ibv_create_flow.3", "of two flows that match, the lower priority value takes precedence");
const Source lets_pass = man("ibv_create_flow.3",
                             "with DONT_TRAP, which only a normal rule takes, packets go on to "
                             "rules of lower priority");
const Source by_default =
    man("ibv_create_flow.3", "a default rule receives the traffic that is steered to no QP");

const Parameter<bool> winner_is_older{{"older", true}, {"newer", false}};
const Parameter<ibv_flow_attr_type> default_type{{"all", IBV_FLOW_ATTR_ALL_DEFAULT},
                                                 {"multicast", IBV_FLOW_ATTR_MC_DEFAULT}};

const ibv_flow_spec_action_drop drop{IBV_FLOW_SPEC_ACTION_DROP, sizeof(ibv_flow_spec_action_drop)};

// A group that the host has not joined, so that its own interface does not take the frame.
Bytes stray_frame() { return frame().with(0, {0x03, 0, 0, 0, 0, 0x77}); }

// Whether the frame comes, among whatever else the port sees.
bool comes(const Inbox& inbox, const Bytes& wanted, Duration limit = patience) {
  for (Bytes seen = inbox.next(limit); !seen.empty(); seen = inbox.next(limit)) {
    if (seen == wanted) return true;
  }
  return false;
}

}  // namespace

CASE(the_lower_value_wins,
     must("A frame that matches two flows goes only to the one with the lower priority value"),
     basis(precedes), needs(looped_unicast, exclusive_device), each(winner_is_older)) {
  const Listener older(own_rule(*winner_is_older ? 0 : 1));
  const Listener newer(own_rule(*winner_is_older ? 1 : 0));

  send_frames({frame_to_self()});

  EXPECT_THAT((*winner_is_older ? older : newer).inbox.next(), Holds(frame_to_self()));
  EXPECT_TRUE((*winner_is_older ? newer : older).inbox.stays_empty());
}

CASE(priorities_hold_for_a_group,
     should("A multicast frame that matches two flows goes only to the lower priority value"),
     basis(precedes), needs(looped_frames, exclusive_device)) {
  const Listener loser(Rule{{.priority = 1}}.with(frames_to(group_mac())));
  const Listener winner(group_rule());

  send_frames({frame()});

  EXPECT_THAT(winner.inbox.next(), Holds(frame()));
  EXPECT_TRUE(loser.inbox.stays_empty());
}

CASE(the_next_flow_takes_over,
     must("Once the flow with precedence is destroyed, frames go to the other that matches"),
     basis(precedes), needs(looped_unicast, exclusive_device)) {
  const Listener first(own_rule(0));
  const Listener second(own_rule(1));

  ASSERT_THAT(first.flow.destroy(), Succeeds());

  send_frames({frame_to_self()});
  EXPECT_THAT(second.inbox.next(), Holds(frame_to_self()));
}

CASE(a_miss_goes_on_to_the_next_priority,
     must("A frame that fails a flow with precedence is still tested against the others"),
     basis(man("ibv_create_flow.3", "flows are tested in the order of their priorities")),
     needs(looped_unicast, exclusive_device)) {
  const Listener first(Rule{}.with(frames_to(own_mac(), experimental_type + 1)));
  const Listener second(own_rule(1));

  send_frames({frame_to_self()});

  EXPECT_THAT(second.inbox.next(), Holds(frame_to_self()));
}

CASE(an_untrapped_frame_goes_on,
     must("A frame that matches a DONT_TRAP flow reaches its QP, and a flow of lower priority too"),
     basis(lets_pass), needs(looped_unicast, exclusive_device)) {
  const Listener later(own_rule(1));
  const Listener tap(own_rule(0, IBV_FLOW_ATTR_FLAGS_DONT_TRAP));

  send_frames({frame_to_self()});

  EXPECT_THAT(tap.inbox.next(), Holds(frame_to_self()));
  EXPECT_THAT(later.inbox.next(), Holds(frame_to_self()));
}

CASE(an_untrapped_frame_finds_a_newer_flow,
     must("A DONT_TRAP flow passes frames on to a flow that was created after it"),
     basis(lets_pass), needs(looped_unicast, exclusive_device)) {
  const Listener tap(own_rule(0, IBV_FLOW_ATTR_FLAGS_DONT_TRAP));
  const Listener later(own_rule(1));

  send_frames({frame_to_self()});

  EXPECT_THAT(later.inbox.next(), Holds(frame_to_self()));
}

CASE(a_default_rule_cannot_let_pass, should("A default rule with DONT_TRAP is refused"),
     basis(lets_pass), needs(flow_steering, raw_packet, exclusive_device), each(default_type)) {
  const Rule rule{{.type = *default_type, .flags = IBV_FLOW_ATTR_FLAGS_DONT_TRAP}};

  EXPECT_THAT(rule.try_on(ready_raw_qp()), RefusedWithACause());
}

CASE(each_qp_of_a_group_gets_a_copy,
     should("Two QPs with the same flow for a multicast address each receive its frames"),
     basis(practice("several processes on one host listen to the same group")),
     needs(looped_frames, exclusive_device)) {
  const Listener one;
  const Listener other;

  send_frames({frame()});

  EXPECT_THAT(one.inbox.next(), Holds(frame()));
  EXPECT_THAT(other.inbox.next(), Holds(frame()));
}

CASE(a_shared_flow_outlives_one_user,
     must("Destroying one of two equal flows leaves the other steering"),
     basis(man("ibv_create_flow.3", "ibv_destroy_flow destroys the flow that it is given")),
     needs(looped_frames, exclusive_device)) {
  const Listener leaving;
  const Listener staying;

  ASSERT_THAT(leaving.flow.destroy(), Succeeds());

  send_frames({frame()});
  EXPECT_THAT(staying.inbox.next(), Holds(frame()));
  EXPECT_TRUE(leaving.inbox.stays_empty());
}

CASE(
    a_dropped_frame_reaches_nobody,
    must(
        "A frame that matches a flow with the drop action reaches neither its QP nor a later flow"),
    basis(man("ibv_create_flow.3", "IBV_FLOW_SPEC_ACTION_DROP drops the packets that match")),
    needs(looped_unicast, exclusive_device)) {
  const Listener later(own_rule(1));
  const Listener dropping(own_rule(0).with(drop));

  send_frames({frame_to_self()});

  EXPECT_TRUE(dropping.inbox.stays_empty());
  EXPECT_TRUE(later.inbox.stays_empty());
}

CASE(an_egress_flow_acts_on_sent_frames,
     must("An egress flow with the drop action stops the sent frames that match, and no others"),
     basis(man("ibv_create_flow.3",
               "sent packets are matched against EGRESS rules, which act on them")),
     needs(looped_frames, exclusive_device)) {
  const Listener listener;
  Rule{{.flags = IBV_FLOW_ATTR_FLAGS_EGRESS}}
      .with(frames_to(group_mac(), experimental_type + 1))
      .with(drop)
      .attach_to(ready_raw_qp());

  send_frames({frame(experimental_type + 1), frame()});

  EXPECT_THAT(listener.inbox.next(), Holds(frame()));
}

CASE(a_qp_outlives_its_flow, should("Destroying a QP is refused until its flow is gone"),
     basis(practice("Linux counts a QP's flows, for every driver")),
     needs(flow_steering, raw_packet, multicast, exclusive_device)) {
  const Listener listener;

  ASSERT_THAT(listener.qp.destroy(), ReturnsPositiveErrno());

  ASSERT_THAT(listener.flow.destroy(), Succeeds());
  EXPECT_THAT(listener.qp.destroy(), Succeeds());
}

// The remaining rules see other people's traffic, so their cases run only in the lab.
CASE(a_default_rule_takes_what_is_left,
     must("A default rule receives a frame that no flow matches"), basis(by_default),
     needs(lab, looped_frames, exclusive_device), each(default_type)) {
  const Listener listener(Rule{{.type = *default_type}});

  send_frames({stray_frame()});

  EXPECT_TRUE(comes(listener.inbox, stray_frame()));
}

CASE(a_default_rule_takes_nothing_steered,
     must("A default rule does not receive a frame that a flow steers to another QP"),
     basis(by_default), needs(lab, looped_frames, exclusive_device), each(default_type)) {
  const Listener leftovers(Rule{{.type = *default_type}});
  const Listener owner;

  send_frames({frame()});

  ASSERT_THAT(owner.inbox.next(), Holds(frame()));
  EXPECT_FALSE(comes(leftovers.inbox, frame(), quiet_period));
}

CASE(a_sniffer_sees_steered_frames,
     must("A sniffer needs no specification, and sees a frame that another QP still receives"),
     basis(man("ibv_create_flow.3", "a sniffer rule receives all the port's traffic")),
     needs(lab, looped_frames, exclusive_device)) {
  const Listener sniffer(Rule{{.type = IBV_FLOW_ATTR_SNIFFER}});
  const Listener owner;

  send_frames({frame()});

  EXPECT_TRUE(comes(sniffer.inbox, frame()));
  EXPECT_THAT(owner.inbox.next(), Holds(frame()));
}
