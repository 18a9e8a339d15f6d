// Destroying a CQ that a QP uses, and a completion channel that a CQ uses.
#include "conform/conform.h"
#include "conform/usual_qp.h"

using namespace conform;

namespace {

const Source cq_refuses = man(
    "ibv_create_cq.3", "ibv_destroy_cq fails, returning errno, while a QP is associated with it");
const Source channel_refuses =
    man("ibv_create_comp_channel.3", "destroying it fails, returning errno, while a CQ uses it");

const Parameter<ibv_cq * Sharing::*> role{{"send", &Sharing::send_cq},
                                          {"receive", &Sharing::receive_cq}};

Sharing using_in_role(ibv_cq* cq) {
  Sharing sharing;
  sharing.** role = cq;
  return sharing;
}

}  // namespace

CASE(a_cq_outlives_its_qps,
     must("Destroying a CQ gives a positive errno until the last QP that uses it is gone"),
     basis(cq_refuses), tags("smoke"), each(role)) {
  const auto cq = create_cq();
  const std::array qps{QueuePair(usual_qp(), using_in_role(cq)),
                       QueuePair(usual_qp(), using_in_role(cq))};

  for (const QueuePair& qp : qps) {
    ASSERT_THAT(cq.destroy(), ReturnsPositiveErrno());
    SETUP_THAT(qp.destroy(), Succeeds());
  }

  EXPECT_THAT(cq.destroy(), Succeeds());
}

CASE(a_cq_works_after_the_refusal,
     must("A CQ whose destruction was refused still gives its earlier completions, and new ones"),
     basis(cq_refuses, iwarp_verbs("8.3.1", "a verb that fails leaves its CQ unchanged")),
     each(qp_type(rc, ud))) {
  const auto cq = create_cq();
  const QueuePair qp({.type = *qp_type}, {.send_cq = cq});
  const Peer peer({.type = *qp_type});
  connect(qp, peer);
  peer.receive_into(zeros(16));
  SETUP_THAT(qp.post(send(qp.buffer(pattern(16))).id(7)), Accepted());
  SETUP_THAT(peer.next_receive_completion(), Succeeded(IBV_WC_RECV));

  ASSERT_THAT(cq.destroy(), Fails());

  ASSERT_THAT(next_completion(cq), Succeeded(IBV_WC_SEND, 7));
  EXPECT_THAT(send_one(qp, peer), Delivered());
}

CASE(a_channel_outlives_its_cqs,
     must("Destroying a channel gives a positive errno until the last CQ that uses it is gone"),
     basis(channel_refuses), tags("library")) {
  const auto channel = create_comp_channel();
  const std::array cqs{create_cq(4, channel), create_cq(4, channel)};

  for (const auto& cq : cqs) {
    ASSERT_THAT(channel.destroy(), ReturnsPositiveErrno());
    SETUP_THAT(cq.destroy(), Succeeds());
  }

  EXPECT_THAT(channel.destroy(), Succeeds());
}

CASE(a_channel_works_after_the_refusal,
     must("A channel whose destruction was refused still delivers its CQ's events"),
     basis(channel_refuses)) {
  const auto channel = create_comp_channel();
  const QueuePair qp(usual_qp(), {.receive_cq = create_cq(64, channel)});
  const Peer peer(usual_qp());
  connect(qp, peer);

  ASSERT_THAT(channel.destroy(), Fails());

  ASSERT_THAT(qp.arm_receive_cq(), Succeeds());
  ASSERT_THAT(send_one(peer, qp), Delivered());
  EXPECT_EQ(qp.next_wakeup(), Woken::receive_cq);
}

CASE(a_refused_cq_still_holds_its_channel,
     must("After a CQ's destruction was refused, its channel cannot be destroyed either"),
     basis(cq_refuses, channel_refuses)) {
  const auto channel = create_comp_channel();
  const auto cq = create_cq(64, channel);
  const QueuePair qp(usual_qp(), {.send_cq = cq});

  ASSERT_THAT(cq.destroy(), Fails());

  EXPECT_THAT(channel.destroy(), Fails());
}
