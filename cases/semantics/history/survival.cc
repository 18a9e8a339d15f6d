// The histories that the harness gives to other cases' connections. It leaves out one that goes
// wrong on a device, so these are the cases that report it.
#include "conform/conform.h"
#include "conform/usual_qp.h"

using namespace conform;

namespace {

const Parameter<bool> with_srq{{"own_queue", false}, {"srq", true, {shared_receive_queue}}};

bool srq_suits_the_type() { return !*with_srq || *qp_type != uc; }

Connection new_connection() { return connect({.type = *qp_type, .srq = *with_srq, .fresh = true}); }

}  // namespace

CASE(queues_go_round,
     must("A connection works on after its queues have gone round by their granted depths"),
     basis(man("ibv_create_qp.3",
               "the depths limit how many requests are outstanding at one time")),
     tags("smoke"), each(qp_type(rc, uc, ud), with_srq), where(srq_suits_the_type)) {
  const Connection connection = new_connection();

  ASSERT_THAT(age(connection, History::wrapped), Aged());

  for (int i = 0; i < 3; ++i) ASSERT_THAT(send_one(connection.qp, connection.peer), Delivered());
}

CASE(cqs_grow_under_traffic,
     must("A connection works on after the CQs of both ends were enlarged between its messages"),
     basis(man("ibv_resize_cq.3", "the new size has to hold the entries that are not yet polled")),
     each(qp_type(rc, uc, ud), with_srq), where(srq_suits_the_type)) {
  const Connection connection = new_connection();

  ASSERT_THAT(age(connection, History::resized), Aged());

  EXPECT_THAT(send_one(connection.qp, connection.peer), Delivered());
  EXPECT_THAT(send_one(connection.peer, connection.qp), Delivered());
}

CASE(used_qps_connect_again,
     should("Two QPs that have carried messages can be reset and connected again, and keep no "
            "receive from before"),
     basis(practice("applications keep pools of QPs, and reset one to reuse it")), needs(ib_states),
     each(qp_type(rc, uc, ud), with_srq), where(srq_suits_the_type)) {
  const Connection connection = new_connection();

  ASSERT_THAT(age(connection, History::reconnected), Aged());

  EXPECT_THAT(send_one(connection.qp, connection.peer), Delivered());
  EXPECT_THAT(send_one(connection.peer, connection.qp), Delivered());
}

CASE(a_neighbour_leaves,
     should("A connection works on after another QP of its CQs was destroyed with completions "
            "waiting"),
     basis(practice("servers share one CQ between connections that come and go")),
     each(qp_type(rc, uc, ud), with_srq), where(srq_suits_the_type)) {
  const Connection connection = new_connection();

  ASSERT_THAT(age(connection, History::lost_neighbour), Aged());

  EXPECT_THAT(send_one(connection.qp, connection.peer), Delivered());
}
