// A parent domain in each verb that takes a PD, and how long it lives.
#include "../mr/reregistration.h"
#include "../odp/on_demand.h"
#include "domain_objects.h"

using namespace conform;

namespace {

const Source in_use =
    man("ibv_alloc_pd.3", "ibv_dealloc_pd may fail while other objects use the domain");

}  // namespace

CASE(its_region_serves_the_pds_qps,
     must("Both keys of a region that was registered in a parent domain serve a QP of its PD"),
     basis(interchangeable), needs(parent_domains, rc_qp)) {
  const Buffer memory(parent_of(device().pd), zeros(256), {.access = remote_access()});

  EXPECT_THAT(all_transfers(connect(rc), memory, memory.data()), MovesTheData());
}

CASE(it_protects_as_its_pd_does,
     must("The peer of a QP in a parent domain cannot write to a region of another PD"),
     basis(interchangeable, man("ibv_reg_mr.3", "a region belongs to the PD that it was given")),
     needs(parent_domains, rc_qp)) {
  const auto link = connect_with({.pd = parent_of(alloc_pd())});
  const Buffer memory(parent_of(device().pd), zeros(256), {.access = remote_access()});

  const Transfer denied(link, Use::write_target, memory, memory.data());

  EXPECT_THAT(memory, Unchanged());
}

CASE(it_takes_an_srq, must("An SRQ of a parent domain receives into a region of its PD"),
     basis(interchangeable), needs(parent_domains, rc_qp, shared_receive_queue)) {
  ibv_srq_init_attr request{.attr = {.max_wr = 4, .max_sge = 1}};

  const auto srq = own(ibv_create_srq(parent_of(device().pd), &request));

  ASSERT_THAT(srq, Succeeds());
  const Buffer memory(device().pd, zeros(256));
  EXPECT_THAT(Transfer(connect_with({.srq = srq}), Use::receive, memory, memory.data()),
              MovesTheData());
}

CASE(it_takes_an_address_handle, must("An address handle of a parent domain serves a QP of its PD"),
     basis(interchangeable), needs(parent_domains, ud_qp)) {
  const auto [qp, peer] = connect(ud);
  const QpAddress remote = peer.address();
  ibv_ah_attr path = device().path_to(remote.port);
  peer.receive_into(zeros(100));

  const auto ah = own(ibv_create_ah(parent_of(device().pd), &path));

  ASSERT_THAT(ah, Succeeds());
  ASSERT_THAT(qp.post(send(qp.buffer(pattern(100))).to(ah, remote.number, remote.qkey)),
              Accepted());
  EXPECT_THAT(peer.next_receive_completion(), Received(ud_header_bytes + 100));
}

CASE(it_takes_a_window, must("A window of a parent domain binds to a region of its PD"),
     basis(interchangeable), needs(parent_domains, rc_qp, type1_windows)) {
  const auto link = connect(rc);
  const Buffer memory(device().pd, zeros(256), {.access = local_access() | IBV_ACCESS_MW_BIND});

  const auto window = own(ibv_alloc_mw(parent_of(device().pd), IBV_MW_TYPE_1));

  ASSERT_THAT(window, Succeeds());
  ibv_mw_bind bind{
      1, IBV_SEND_SIGNALED, {memory.mr(), memory.span().address, 256, IBV_ACCESS_REMOTE_WRITE}};
  ASSERT_THAT(ibv_bind_mw(link.qp, window, &bind), Accepted());
  ASSERT_THAT(link.qp.next_send_completion(), Succeeded());
  EXPECT_THAT(
      Transfer(link, Use::write_target, memory.span().with_rkey(window->rkey), memory.data()),
      MovesTheData());
}

CASE(it_takes_a_region_that_moves,
     must("A region that ibv_rereg_mr moves to a parent domain serves the QPs of that domain's PD"),
     basis(interchangeable, as_if_registered_anew), needs(parent_domains, rc_qp)) {
  const auto parent = parent_of(device().pd);
  const Buffer memory(alloc_pd(), zeros(256));

  ASSERT_THAT(reregister(memory.mr(), IBV_REREG_MR_CHANGE_PD, parent, nullptr, 0, 0), Succeeds());

  EXPECT_THAT(local_transfers(connect(rc), span_of(memory.mr()), memory.data()), MovesTheData());
}

CASE(it_takes_advice, must("ibv_advise_mr answers a parent domain as it answers the domain's PD"),
     basis(interchangeable), needs(parent_domains, on_demand_paging)) {
  ibv_sge range = span_of(register_on_demand(device().pd, map_pages(pages(1)), pages(1))).sge();
  const auto advise = [&](ibv_pd* pd) {
    return ibv_advise_mr(pd, IBV_ADVISE_MR_ADVICE_PREFETCH, IBV_ADVISE_MR_FLAG_FLUSH, &range, 1);
  };

  EXPECT_EQ(advise(parent_of(device().pd)), advise(device().pd));
}

CASE(it_takes_a_cq,
     should("A CQ that names a parent domain reports completions, and can be destroyed"),
     basis(man("ibv_create_cq_ex.3", "parent_domain is the domain that the CQ uses")),
     needs(parent_domains, rc_qp, extended_cq)) {
  const auto parent = parent_of(device().pd);
  ibv_cq_init_attr_ex request{
      .cqe = 64, .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD, .parent_domain = parent};

  const auto cq = own(ibv_create_cq_ex(device().context, &request));

  if (!cq.get()) unsupported("the device's CQs take no parent domain");
  const auto [qp, peer] = connect_with({.send_cq = ibv_cq_ex_to_cq(cq)});
  ASSERT_THAT(send_one(qp, peer), Delivered());
  require(qp.destroy(), "ibv_destroy_qp");
  ASSERT_THAT(cq.destroy(), Succeeds());
  EXPECT_THAT(parent.destroy(), Succeeds());
}

CASE(it_keeps_its_pd, should("Freeing a PD gives a positive errno until its parent domain is gone"),
     basis(in_use), needs(parent_domains)) {
  const auto pd = alloc_pd();
  const auto parent = parent_of(pd);

  ASSERT_THAT(pd.destroy(), ReturnsPositiveErrno());

  ASSERT_THAT(parent.destroy(), Succeeds());
  EXPECT_THAT(pd.destroy(), Succeeds());
}

CASE(a_qp_keeps_it, should("Freeing a parent domain gives a positive errno until its QP is gone"),
     basis(interchangeable, in_use), needs(parent_domains, rc_qp)) {
  const auto parent = parent_of(device().pd);
  const QueuePair qp({}, {.pd = parent});

  ASSERT_THAT(parent.destroy(), ReturnsPositiveErrno());

  require(qp.destroy(), "ibv_destroy_qp");
  EXPECT_THAT(parent.destroy(), Succeeds());
}

CASE(freeing_it_leaves_its_pd,
     must("After a parent domain has been freed, its PD and a second parent domain work on"),
     basis(man("ibv_alloc_parent_domain.3", "ibv_dealloc_pd frees the parent domain itself")),
     needs(parent_domains, rc_qp)) {
  const auto pd = alloc_pd();
  const auto first = parent_of(pd), second = parent_of(pd);

  ASSERT_THAT(first.destroy(), Succeeds());

  const Buffer memory(pd, zeros(256));
  EXPECT_THAT(local_transfers(connect_with({.pd = second}), memory, memory.data()), MovesTheData());
}
