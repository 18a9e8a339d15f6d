// How the event loops of applications arm their CQs and acknowledge events.
#include "conform/conform.h"
#include "sources.h"

using namespace conform;

CASE(a_cq_is_armed_before_it_has_a_qp,
     should("A CQ that was armed when it was new raises an event for a QP that is created later"),
     basis(ceph("Infiniband.cc:639", "each CQ is armed as it is created"),
           libfabric("verbs_cq.c:667", "the same"), spdk("nvmf/rdma.c:4194", "the same"))) {
  const auto channel = create_comp_channel();
  const auto cq = create_cq(64, channel);
  ASSERT_THAT(Status(ibv_req_notify_cq(cq, 0)), Succeeds());
  const QueuePair qp({}, {.receive_cq = cq});
  const Peer peer;
  connect(qp, peer);

  SETUP_THAT(send_one(peer, qp), Delivered());

  EXPECT_TRUE(next_cq_event(channel) == cq.get());
}

CASE(arming_again_and_again_does_no_harm,
     should("A CQ that is armed many times with no completion in between raises an event for the "
            "next one, and can be armed for the one after"),
     basis(ceph("RDMAStack.cc:326", "both CQs are armed again when either has woken the thread"),
           libfabric("verbs_cq.c:433", "the CQ is armed before every wait"))) {
  auto [qp, peer] = connect({.channel = true, .fresh = true}, {});

  // The counts leave each remainder of the two-bit sequence number that some devices arm with.
  for (const int times : {2, 3, 4, 5, 65}) {
    for (int i = 0; i < times; ++i) ASSERT_THAT(qp.arm_receive_cq(), Succeeds());
    SETUP_THAT(send_one(peer, qp), Delivered());

    ASSERT_EQ(qp.next_wakeup(), Woken::receive_cq) << "after arming " << times << " times";
    while (qp.next_wakeup(at_once) != Woken::nothing) continue;
  }
}

CASE(acknowledging_no_events_is_harmless,
     should("After ibv_ack_cq_events with a count of 0, the CQ and its channel can be destroyed"),
     basis(ceph("Infiniband.cc:592", "the events so far are acknowledged, even if there are none"),
           libfabric("verbs_cq.c:518", "the same")),
     tags("library")) {
  const auto channel = create_comp_channel();
  const auto cq = create_cq(64, channel);
  require(ibv_req_notify_cq(cq, 0), "ibv_req_notify_cq");

  ibv_ack_cq_events(cq, 0);

  const auto destroying = in_background([cq] { return cq.destroy(); });
  ASSERT_TRUE(destroying.finished());
  ASSERT_THAT(destroying.result(), Succeeds());
  EXPECT_THAT(channel.destroy(), Succeeds());
}
