// The port loses its link, as when a cable is pulled.
#include "../load/traffic.h"
#include "conform/conform.h"
#include "impairments.h"

using namespace conform;

CASE(requests_wait_for_the_link,
     should("Requests that are posted while the link is briefly down take effect once when it is "
            "back"),
     basis(reliable_service(), retried_after_timeouts()), needs(second_guest, rc_qp),
     deadline(60)) {
  const auto connection = connect({.timeout = timeout_1_s});
  const Traffic traffic(connection, repeated(4, {Operation::send, 2 * device().mtu() + 1}));
  traffic.post_receives();
  take_link_down();
  ASSERT_THAT(connection.qp.post(traffic.requests), Accepted());

  bring_link_up();

  ASSERT_THAT(traffic.collect(recovery_patience), EachCompletedOnceInOrder());
  EXPECT_THAT(traffic, MovedExactlyItsBytes());
}

CASE(a_link_that_stays_down_fails_the_request,
     should("An RC Send on a port whose link stays down fails with IBV_WC_RETRY_EXC_ERR"),
     basis(retried_after_timeouts(), exhaustion_has_a_status()),
     needs(ib_or_roce, second_guest, rc_qp), deadline(60)) {
  auto [qp, peer] = connect({.timeout = timeout_17_ms, .retry_count = 3});
  const auto sink = peer.receive_into(zeros(64));
  take_link_down();

  ASSERT_THAT(qp.post(send(qp.buffer(pattern(64)))), Accepted());

  EXPECT_THAT(qp.next_send_completion(recovery_patience), Failed(IBV_WC_RETRY_EXC_ERR));
  EXPECT_THAT(sink, Unchanged());
}

CASE(a_context_serves_new_connections_afterwards,
     should("A context that was open while the link was down can connect and send afterwards"),
     basis(practice("applications reconnect after an outage, and do not open the device again")),
     needs(second_guest, connection_manager, rc_qp), deadline(60)) {
  establish();
  take_link_down();

  bring_link_up();

  const CmConnection again = establish();
  EXPECT_THAT(send_one(again.qp, again.peer), Delivered());
}
