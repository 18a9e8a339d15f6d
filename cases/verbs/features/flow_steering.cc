// Flows, which steer the frames that match them to a QP.
#include "frames.h"
#include "next_entry.h"
#include "optional_objects.h"

using namespace conform;

namespace {

const Source steers = man("ibv_create_flow.3", "packets that match the flow are given to its QP");
const Source availability = man("ibv_create_flow.3",
                                "flows need the device's flag and a UD or raw packet QP, and a "
                                "refusal sets errno");

// Locally administered, so that the flow takes nobody's traffic.
Bytes unused_mac() { return {0x02, 0, 0, 0, 0, 2}; }

}  // namespace

CASE(without_the_flag_a_flow_is_refused,
     must("A device that does not advertise flow steering refuses a flow, and sets errno"),
     basis(availability)) {
  if (has(flow_steering)) unsupported("the case applies only to devices without flow steering");
  const QueuePair qp(has(ud_qp) ? ud : rc);
  qp.advance(IBV_QPS_INIT);

  EXPECT_THAT(create_flow(qp, unused_mac()), RefusedWithACause());

  EXPECT_THAT(qp.destroy(), Succeeds());
}

CASE(with_the_flag_a_flow_is_granted,
     must("A device that advertises flow steering creates and destroys a raw packet QP's flow"),
     basis(availability), needs(flow_steering, raw_packet)) {
  const auto flow = create_flow(ready_raw_qp(), unused_mac());

  ASSERT_THAT(flow, Succeeds());
  EXPECT_THAT(flow.destroy(), Succeeds());
}

CASE(only_matching_frames_are_steered,
     must("A frame that differs from a flow in a masked field does not reach the flow's QP"),
     basis(steers), needs(looped_frames, exclusive_device)) {
  const auto qp = ready_raw_qp();
  const Buffer sink = await_frame(qp);
  ASSERT_THAT(create_flow(qp, group_mac()), Succeeds());

  send_frames({frame(experimental_type + 1), frame()});

  ASSERT_THAT(next_completion(qp->recv_cq), Succeeded(IBV_WC_RECV));
  EXPECT_THAT(sink, Holds(frame()));
}

CASE(a_destroyed_flow_steers_nothing, must("Once its flow is destroyed, a QP receives no frame"),
     basis(steers), needs(looped_frames, exclusive_device)) {
  const auto qp = ready_raw_qp();
  await_frame(qp);
  const auto flow = create_flow(qp, group_mac());
  SETUP_THAT(flow, Succeeds());

  ASSERT_THAT(flow.destroy(), Succeeds());

  send_frames({frame()});
  EXPECT_THAT(next_completion(qp->recv_cq, quiet_period), NoCompletion());
}

CASE(the_tag_reaches_the_completion, must("A frame's completion carries the tag of its flow"),
     basis(man("ibv_create_flow.3", "IBV_FLOW_SPEC_ACTION_TAG tags the packets that match"),
           man("ibv_create_cq_ex.3", "ibv_wc_read_flow_tag gives the completion's flow tag")),
     needs(looped_frames, exclusive_device)) {
  const auto cq = create_cq_with(IBV_WC_EX_WITH_FLOW_TAG);
  require_supported(cq, "ibv_create_cq_ex");
  const auto qp = ready_raw_qp(device().pd, ibv_cq_ex_to_cq(cq));
  await_frame(qp);
  const ibv_flow_spec_action_tag tag{IBV_FLOW_SPEC_ACTION_TAG, sizeof(tag), 0x1234};
  require_supported(create_flow(qp, group_mac(), tag), "ibv_create_flow");

  send_frames({frame()});

  EXPECT_EQ(from_next_entry(cq, ibv_wc_read_flow_tag), 0x1234U);
}

CASE(every_bit_of_a_tag_arrives,
     should("A flow's tag reaches the completion whole, whichever of its bits are set, unless the "
            "flow is refused"),
     basis(man("ibv_create_cq_ex.3", "ibv_wc_read_flow_tag gives the completion's flow tag")),
     needs(looped_frames, exclusive_device)) {
  const auto cq = create_cq_with(IBV_WC_EX_WITH_FLOW_TAG);
  require_supported(cq, "ibv_create_cq_ex");
  const auto qp = ready_raw_qp(device().pd, ibv_cq_ex_to_cq(cq));

  for (const uint32_t value : {0x5555U, 0xaaaaU, 0x550000U, 0xaa0000U}) {
    const ibv_flow_spec_action_tag tag{IBV_FLOW_SPEC_ACTION_TAG, sizeof(tag), value};
    const auto flow = create_flow(qp, group_mac(), tag);
    if (value <= UINT16_MAX) require_supported(flow, "ibv_create_flow");
    if (!flow.get()) continue;
    await_frame(qp);

    send_frames({frame()});

    EXPECT_EQ(from_next_entry(cq, ibv_wc_read_flow_tag), value);
    require(flow.destroy(), "ibv_destroy_flow");
  }
}
