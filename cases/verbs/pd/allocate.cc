// Allocating and deallocating protection domains.
#include "../mr/rules.h"
#include "../mr/transfer.h"
#include "conform/conform.h"

using namespace conform;

namespace {

const Source allocates =
    man("ibv_alloc_pd.3", "each successful call allocates a PD on the context");
const Source deallocates = man("ibv_alloc_pd.3", "ibv_dealloc_pd frees the PD and returns 0");

Status register_in(ibv_pd* pd) {
  const Scope frees_the_region;
  return own(ibv_reg_mr(pd, Buffer::unregistered(zeros(8)).data(), 8, IBV_ACCESS_LOCAL_WRITE));
}

}  // namespace

CASE(a_pd_comes_and_goes,
     must("ibv_alloc_pd gives a PD of that context, and ibv_dealloc_pd returns 0 for it"),
     basis(allocates, deallocates), tags("field-report", "smoke")) {
  const auto context = open_context();

  const auto pd = own(ibv_alloc_pd(context));

  ASSERT_THAT(pd, Succeeds());
  EXPECT_TRUE(pd->context == context);
  EXPECT_THAT(ibv_dealloc_pd(pd.release()), Succeeds());
}

CASE(many_pds_are_independent,
     must("Of many PDs, any can be deallocated while the others still take regions"),
     basis(allocates, deallocates)) {
  const size_t count = std::clamp(device().attr.max_pd / 2, 2, 64);
  std::vector<Owned<ibv_pd>> pds(count);
  for (auto& pd : pds) pd = alloc_pd();

  for (size_t i = 0; i < count; i += 2) ASSERT_THAT(pds[i].destroy(), Succeeds());

  for (size_t i = 1; i < count; i += 2) ASSERT_THAT(register_in(pds[i]), Succeeds());
}

CASE(a_late_pd_carries_traffic,
     must("After many PDs have come and gone, a QP and a region in a new PD work together"),
     basis(allocates, deallocates), each(qp_type(rc, ud))) {
  for (int round = 0; round < 300; ++round) ASSERT_THAT(alloc_pd().destroy(), Succeeds());

  auto [qp, peer] = connect({.type = *qp_type, .own_pd = true});

  EXPECT_THAT(send_one(qp, peer), Delivered());
  EXPECT_THAT(send_one(peer, qp), Delivered());
}

CASE(memory_can_be_in_two_pds,
     must("Memory that is registered in two PDs is reached through the QPs of both"),
     basis(ib_regions_are_separate, iwarp_regions_are_separate)) {
  const auto one = connect(usual_qp({.own_pd = true})), other = connect(usual_qp({.own_pd = true}));
  const auto memory = one.qp.expose(zeros(500));

  const auto mr = own(ibv_reg_mr(other.qp.pd(), memory.data(), memory.size(), usual_access()));

  ASSERT_THAT(mr, Succeeds());
  EXPECT_THAT(all_transfers(one, memory, memory.data()), MovesTheData());
  EXPECT_THAT(all_transfers(other, span_of(mr), memory.data()), MovesTheData());
}

CASE(threads_may_allocate_at_once,
     should("Threads that allocate and deallocate PDs at once all get different, working PDs"),
     basis(practice("libibverbs is thread-safe")), tags("field-report")) {
  const auto churn = [context = device().context] {
    for (int round = 0; round < 30; ++round) EXPECT_THAT(alloc_pd(context).destroy(), Succeeds());
    return own(ibv_alloc_pd(context));
  };

  const std::array threads{in_background(churn), in_background(churn), in_background(churn)};

  std::set<uint32_t> handles;
  for (const auto& thread : threads) {
    const auto pd = thread.result();
    ASSERT_THAT(pd, Succeeds());
    EXPECT_TRUE(handles.insert(pd->handle).second);
  }
  for (const auto& thread : threads) EXPECT_THAT(register_in(thread.result()), Succeeds());
}
