// What ibv_dereg_mr ends, and what it leaves.
#include "conform/conform.h"
#include "rules.h"
#include "transfer.h"

using namespace conform;

namespace {

constexpr size_t length = 5000;

const Source only_that_region =
    man("ibv_reg_mr.3", "ibv_dereg_mr deregisters the MR that it is given");

const Parameter<bool> keep_older{{"older", true}, {"newer", false}};

}  // namespace

CASE(received_data_outlives_the_region,
     must("Data that was placed in a region is still in its memory after ibv_dereg_mr"),
     basis(only_that_region)) {
  auto [qp, peer] = connect(rc);
  const auto sink = qp.receive_into(zeros(length));
  SETUP_THAT(peer.post(send(peer.buffer(pattern(length)))), Accepted());
  SETUP_THAT(qp.next_receive_completion(), Received(length));

  ASSERT_THAT(sink.mr().destroy(), Succeeds());

  EXPECT_THAT(sink, Holds(pattern(length)));
}

CASE(a_twin_region_survives,
     must("Of two regions on the same memory, one works on after the other is deregistered"),
     basis(only_that_region, ib_regions_are_separate, iwarp_regions_are_separate),
     each(keep_older)) {
  const auto link = connect(usual_qp());
  const auto memory = Buffer::unregistered(zeros(length));
  const auto older = register_memory(link.qp.pd(), memory.data(), length, usual_access());
  const auto newer = register_memory(link.qp.pd(), memory.data(), length, usual_access());

  ASSERT_THAT((*keep_older ? newer : older).destroy(), Succeeds());

  EXPECT_THAT(all_transfers(link, span_of(*keep_older ? older : newer), memory.data()),
              MovesTheData());
}

CASE(memory_can_be_registered_again_with_more_rights,
     must("Deregistered memory can be registered again, and has the rights of the new region"),
     basis(man("ibv_reg_mr.3", "access gives the protection of the MR being registered"))) {
  const auto link = connect(usual_qp());
  const auto memory = link.qp.buffer(pattern(length), {.access = 0});
  SETUP_THAT(Transfer(link, Use::send, memory, memory.data()), MovesTheData());
  ASSERT_THAT(memory.mr().destroy(), Succeeds());

  const auto mr = own(ibv_reg_mr(link.qp.pd(), memory.data(), length, usual_access()));

  ASSERT_THAT(mr, Succeeds());
  EXPECT_THAT(all_transfers(link, span_of(mr), memory.data()), MovesTheData());
}

CASE(a_posted_receive_does_not_outlive_its_region,
     should("Once ibv_dereg_mr has succeeded, a receive that was already posted in the region "
            "fails and places nothing"),
     basis(practice("programs free a buffer as soon as it is deregistered"))) {
  auto [qp, peer] = connect(usual_qp());
  const auto sink = qp.receive_into(zeros(200));
  const Status deregistered = sink.mr().destroy();
  record("ibv_dereg_mr", deregistered);
  if (!deregistered.ok()) return;

  SETUP_THAT(peer.post(send(peer.buffer(pattern(200)))), Accepted());

  EXPECT_THAT(qp.next_receive_completion(), Failed());
  EXPECT_THAT(sink, Unchanged());
}
