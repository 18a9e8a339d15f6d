// Who receives a datagram that is sent to a multicast group.
#include "joined_group.h"

using namespace conform;

namespace {

const Source attached_qps_receive =
    man("ibv_attach_mcast.3", "an attached QP gets one copy of each message to a joined group");

}  // namespace

CASE(every_member_gets_a_copy, must("Every QP that is attached to a group receives its datagram"),
     basis(attached_qps_receive, names_the_sender), needs(multicast, connection_manager)) {
  const JoinedGroup group;
  const std::array members{group.new_member(), group.new_member(), group.new_member()};
  std::vector<Buffer> sinks;
  sinks.reserve(members.size());
  for (const QueuePair& member : members) sinks.push_back(member.receive_into(zeros(200)));

  ASSERT_THAT(group.multicast(200), Succeeded(IBV_WC_SEND));

  for (size_t i = 0; i < members.size(); ++i) {
    const Completion arrival = members[i].next_receive_completion();
    ASSERT_THAT(arrival, ReceivedDatagram(200)) << "member " << i;
    EXPECT_TRUE(arrival.qp_num() == members[i].number());
    EXPECT_TRUE(arrival.raw().src_qp == group.sender.number());
    EXPECT_THAT(sinks[i], Holds(pattern(200)));
  }
}

CASE(attaching_twice_gives_one_copy, must("A QP that was attached twice receives a datagram once"),
     basis(attached_qps_receive), needs(multicast, connection_manager)) {
  const JoinedGroup group;
  const QueuePair member = group.new_member();
  ASSERT_THAT(group.attach(member), Succeeds());
  member.receive_into(zeros(200));
  member.receive_into(zeros(200));

  ASSERT_THAT(group.multicast(200), Succeeded(IBV_WC_SEND));

  ASSERT_THAT(member.next_receive_completion(), ReceivedDatagram(200));
  ASSERT_THAT(group.multicast(8), Succeeded(IBV_WC_SEND));
  EXPECT_THAT(member.next_receive_completion(), ReceivedDatagram(8));
}

CASE(a_detached_qp_gets_nothing,
     must("A QP receives nothing from a group while it is detached, though another member does"),
     basis(attached_qps_receive), needs(multicast, connection_manager)) {
  const JoinedGroup group;
  const QueuePair leaving = group.new_member();
  const QueuePair staying = group.new_member();
  leaving.receive_into(zeros(200));
  staying.receive_into(zeros(200));
  ASSERT_THAT(group.detach(leaving), Succeeds());

  ASSERT_THAT(group.multicast(200), Succeeded(IBV_WC_SEND));

  ASSERT_THAT(staying.next_receive_completion(), ReceivedDatagram(200));
  ASSERT_THAT(group.attach(leaving), Succeeds());
  ASSERT_THAT(group.multicast(8), Succeeded(IBV_WC_SEND));
  EXPECT_THAT(leaving.next_receive_completion(), ReceivedDatagram(8));
}

CASE(members_are_served_apart,
     should("Members with no receive, or with another Q_Key, do not keep a datagram from the rest"),
     basis(attached_qps_receive, practice("unrelated programs on a host listen to the same group")),
     needs(multicast, connection_manager)) {
  const JoinedGroup group;
  const uint32_t other_key = group.qkey + 2;
  group.new_member();
  const QueuePair listener = group.new_member();
  const QueuePair stranger = group.new_member(other_key);
  listener.receive_into(zeros(200));
  stranger.receive_into(zeros(200));

  ASSERT_THAT(group.multicast(200), Succeeded(IBV_WC_SEND));

  ASSERT_THAT(listener.next_receive_completion(), ReceivedDatagram(200));
  ASSERT_THAT(group.multicast(8, other_key), Succeeded(IBV_WC_SEND));
  EXPECT_THAT(stranger.next_receive_completion(), ReceivedDatagram(8));
}

CASE(the_header_names_the_group,
     must("A multicast datagram arrives with a header whose destination is the group"),
     basis(man("ibv_post_recv.3", "the GRH of an incoming message goes into the first 40 bytes"),
           ibta("the comment on rdma_network_hdr in Linux include/rdma/ib_verbs.h",
                "an IPv4 header takes the last 20 of the 40 bytes")),
     needs(multicast, connection_manager)) {
  const JoinedGroup group;
  const QueuePair member = group.new_member();
  const auto sink = member.receive_into(zeros(8));

  ASSERT_THAT(group.multicast(8), Succeeded(IBV_WC_SEND));

  const Completion arrival = member.next_receive_completion();
  ASSERT_THAT(arrival, ReceivedDatagram(8));
  ASSERT_TRUE(arrival.has_flag(IBV_WC_GRH));
  // A GRH ends with the destination's 16 bytes, and an IPv4 header with the last four of them.
  EXPECT_TRUE(sink.header().slice(36, 4) == bytes_at(group.here.ah_attr.grh.dgid.raw + 12, 4));
}

CASE(a_member_hears_itself, should("An attached QP receives what it sends to the group itself"),
     basis(attached_qps_receive,
           practice("Linux ulp/ipoib/ipoib_ib.c expects, and discards, its own multicasts")),
     needs(multicast, connection_manager)) {
  const JoinedGroup group;
  const QueuePair member = group.new_member();
  const auto sink = member.receive_into(zeros(200));

  ASSERT_THAT(member.post(to_group(member, group.here, 200, group.qkey)), Accepted());

  ASSERT_THAT(member.next_send_completion(), Succeeded(IBV_WC_SEND));
  ASSERT_THAT(member.next_receive_completion(), ReceivedDatagram(200));
  EXPECT_THAT(sink, Holds(pattern(200)));
}

CASE(a_member_in_init_gets_nothing,
     should("An attached QP that is still in INIT takes no datagram, and another member does"),
     basis(attached_qps_receive, practice("programs attach a QP before they have made it ready")),
     needs(multicast, connection_manager)) {
  const JoinedGroup group;
  const QueuePair ready = group.new_member();
  const QueuePair early({.type = ud, .qkey = group.qkey});
  early.advance(IBV_QPS_INIT);
  if (!group.attach(early).ok()) unsupported("the device attaches no QP in INIT");
  ready.receive_into(zeros(200));
  early.receive_into(zeros(200));

  ASSERT_THAT(group.multicast(200), Succeeded(IBV_WC_SEND));

  EXPECT_THAT(ready.next_receive_completion(), ReceivedDatagram(200));
  EXPECT_THAT(early.next_receive_completion(quiet_period), NoCompletion());
}
