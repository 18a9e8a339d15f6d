// QPs that send and receive whole Ethernet frames, and their rate limit.
#include "frames.h"

using namespace conform;

namespace {

const Source limits_rate =
    man("ibv_modify_qp_rate_limit.3", "sets the QP's rate in kbps, or returns the value of errno");

}  // namespace

CASE(a_raw_qp_is_granted_or_refused,
     should("A raw packet QP is created and destroyed, or else refused with errno set"),
     basis(man("ibv_create_qp.3", "IBV_QPT_RAW_PACKET is one of the types of QP"),
           practice("no flag advertises the type, so applications try it"))) {
  expect_granted_or_refused(create_raw_qp(device().pd, create_cq()));
}

CASE(a_raw_qp_needs_only_a_port, must("A raw packet QP reaches RTS with no attribute but its port"),
     basis(man("ibv_modify_qp.3", "for this type INIT requires the port, and RTR and RTS nothing")),
     needs(raw_packet)) {
  EXPECT_EQ(state_of(ready_raw_qp()), IBV_QPS_RTS);
}

CASE(a_frame_arrives_whole, should("A frame is received as it was sent, from its first byte"),
     basis(man("ibv_post_send.3", "raw packet QPs take IBV_WR_SEND"),
           practice("user-space network stacks build and parse the Ethernet header themselves")),
     needs(looped_frames, exclusive_device)) {
  const auto qp = ready_raw_qp();
  const Buffer sink = await_frame(qp);
  SETUP_THAT(create_flow(qp, group_mac()), Succeeds());

  send_frames({frame()});

  ASSERT_THAT(next_completion(qp->recv_cq), Received(frame_bytes));
  EXPECT_THAT(sink, Holds(frame()));
}

CASE(an_advertised_rate_is_accepted, should("A raw packet QP takes the highest advertised rate"),
     basis(limits_rate, man("ibv_query_device_ex.3", "packet_pacing_caps has the rates and types")),
     needs(raw_packet)) {
  const ibv_packet_pacing_caps pacing = advertised().packet_pacing_caps;
  if (!ibv_is_qpt_supported(pacing.supported_qpts, IBV_QPT_RAW_PACKET)) {
    unsupported("the device does not pace raw packet QPs");
  }
  ibv_qp_rate_limit_attr limit{.rate_limit = pacing.qp_rate_limit_max};

  EXPECT_THAT(ibv_modify_qp_rate_limit(ready_raw_qp(), &limit), Succeeds());
}
