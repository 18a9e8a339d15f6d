// Which successful completions wake a CQ that is armed for solicited events only.
#include "../../verbs/mw/binding.h"
#include "../load/traffic.h"
#include "conform/conform.h"
#include "wakeup.h"

using namespace conform;

namespace {

const Source solicited_receives =
    man("ibv_req_notify_cq.3",
        "of the successful completions, only the receive of a solicited message is solicited");

const Axis messages = operation.only({"send", "send_imm", "write_imm"});

bool type_has_the_operation() { return *qp_type != ud || *operation != Operation::write_immediate; }

// Several packets where the QP type allows it, since only the last one carries the bit.
PlannedTransfer message() { return {*operation, *qp_type == ud ? 64 : 2 * device().mtu() + 1}; }

}  // namespace

CASE(a_solicited_message_wakes_the_receiver,
     must("A solicited message wakes a receive CQ that is armed for solicited events"),
     basis(solicited_receives,
           man("ibv_post_send.3", "Sends and Writes with immediate can be solicited")),
     each(qp_type(rc, uc, ud), messages, both_apis), where(type_has_the_operation)) {
  const auto connection = connect({.type = *qp_type, .channel = true});
  Traffic traffic(connection, {message()});
  traffic.requests[0] = traffic.requests[0].solicited();
  ASSERT_THAT(connection.peer.arm_receive_cq(solicited_only), Succeeds());

  ASSERT_THAT(traffic.run(1), EachCompletedOnceInOrder());

  EXPECT_EQ(connection.peer.next_wakeup(event_lag), Woken::receive_cq);
  EXPECT_THAT(traffic, MovedExactlyItsBytes());
}

CASE(other_messages_do_not_wake_the_receiver,
     must("Unsolicited messages do not wake a receive CQ that is armed for solicited events"),
     basis(solicited_receives), each(qp_type(rc, uc, ud))) {
  const auto connection = connect({.type = *qp_type, .channel = true});
  const Traffic traffic(connection, mixed(connection.qp, 9));
  ASSERT_THAT(connection.peer.arm_receive_cq(solicited_only), Succeeds());

  ASSERT_THAT(traffic.run(9), EachCompletedOnceInOrder());

  EXPECT_EQ(connection.peer.next_wakeup(quiet_period), Woken::nothing);
}

CASE(the_sender_is_not_woken,
     must("The completion of a solicited Send does not wake a send CQ that is armed for solicited "
          "events"),
     basis(solicited_receives), each(qp_type(rc, ud))) {
  const auto connection = connect({.type = *qp_type, .channel = true});
  Traffic traffic(connection, {{Operation::send}});
  traffic.requests[0] = traffic.requests[0].solicited();
  ASSERT_THAT(connection.qp.arm_send_cq(solicited_only), Succeeds());

  ASSERT_THAT(traffic.run(1), EachCompletedOnceInOrder());

  EXPECT_EQ(connection.qp.next_wakeup(quiet_period), Woken::nothing);
}

CASE(other_messages_leave_the_cq_armed,
     must("A CQ stays armed for solicited events while unsolicited completions pass through it"),
     basis(solicited_receives), needs(rc_qp)) {
  const auto connection = connect({.channel = true});
  Traffic traffic(connection, repeated(4, {Operation::send}));
  traffic.requests.back() = traffic.requests.back().solicited();
  ASSERT_THAT(connection.peer.arm_receive_cq(solicited_only), Succeeds());

  ASSERT_THAT(traffic.run(1), EachCompletedOnceInOrder());

  EXPECT_EQ(connection.peer.next_wakeup(event_lag), Woken::receive_cq);
}

CASE(a_send_with_invalidate_can_be_solicited,
     must("A solicited Send with Invalidate wakes a CQ that is armed for solicited events"),
     basis(solicited_receives,
           iwarp_verbs("8.2.5", "a Send with Solicited Event and Invalidate raises the event"),
           ibta("Linux hw/hfi1/rc.c and rdma-core providers/irdma/uverbs.c",
                "a Send with Invalidate carries the solicited bit too")),
     needs(rc_qp, send_invalidate), each(both_apis)) {
  auto [qp, peer] =
      connect({.channel = true,
               .more_wr_operations = IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_SEND_WITH_INV});
  const uint32_t rkey = lend(qp, zeros(64)).rkey;
  const auto sink = qp.receive_into(zeros(8));
  ASSERT_THAT(qp.arm_receive_cq(solicited_only), Succeeds());

  ASSERT_THAT(peer.post(send(peer.buffer(pattern(8))).with_invalidate(rkey).solicited()),
              Accepted());

  ASSERT_THAT(qp.next_receive_completion(), Received(8));
  EXPECT_EQ(qp.next_wakeup(event_lag), Woken::receive_cq);
  EXPECT_THAT(sink, Holds(pattern(8)));
  EXPECT_THAT(peer.next_send_completion(), Succeeded(IBV_WC_SEND));
}
