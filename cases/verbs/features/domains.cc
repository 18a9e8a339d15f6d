// Thread domains and parent domains.
#include "../refusals/mistakes.h"
#include "domain_objects.h"

using namespace conform;

namespace {

const Parameter<bool> with_thread_domain{{"plain", false}, {"td", true, {thread_domains}}};

Allocator allocator;

// Each object is destroyed again at once.
void create_everything_in(const Parents& on) {
  for (const Attempt& attempt : all_mistakes()) attempt.make(on);
  for (const Attempt& attempt : valid_requests) {
    // A domain within a domain is undefined.
    if (std::string_view(attempt.name) != "parent domain") attempt.make(on);
  }
  ibv_cq_init_attr_ex cq{.cqe = 4, .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD, .parent_domain = on.pd};
  try_cq(on, cq);
  // Only the kernel refuses these, after the provider has allocated its buffers.
  cq.comp_vector = INT_MAX;
  try_cq(on, cq);
  try_qp(on, [](auto& it) {
    it.comp_mask |= IBV_QP_INIT_ATTR_CREATE_FLAGS;
    it.create_flags = IBV_QP_CREATE_SCATTER_FCS | IBV_QP_CREATE_CVLAN_STRIPPING;
  });
  // The provider refuses this one itself.
  cq.cqe = 0;
  try_cq(on, cq);
}

}  // namespace

CASE(a_thread_domain_is_granted_or_refused,
     must("ibv_alloc_td gives a domain that can be freed, or NULL with errno set"),
     basis(man("ibv_alloc_td.3", "returns the domain, or NULL and sets errno"))) {
  expect_granted_or_refused(alloc_td());
}

CASE(a_parent_domain_is_granted_or_refused,
     must("ibv_alloc_parent_domain gives a domain that can be freed, or NULL with errno set"),
     basis(man("ibv_alloc_parent_domain.3", "returns the domain, or NULL and sets errno"))) {
  const auto pd = alloc_pd();

  expect_granted_or_refused(alloc_parent({.pd = pd}));

  EXPECT_THAT(pd.destroy(), Succeeds());
}

CASE(a_parent_domain_stands_for_its_pd,
     must("A QP of a parent domain uses regions of that domain and of its PD alike"),
     basis(interchangeable, man("ibv_alloc_td.3", "a parent domain can carry a thread domain")),
     needs(parent_domains, rc_qp), each(with_thread_domain)) {
  const auto parent =
      alloc_parent({.pd = device().pd, .td = *with_thread_domain ? alloc_td().get() : nullptr});
  ASSERT_THAT(parent, Succeeds());
  const QueuePair qp({}, {.pd = parent});
  const Peer peer;
  connect(qp, peer);

  for (ibv_pd* pd : {parent.get(), device().pd.get()}) {
    const auto sink = peer.receive_into(zeros(256));
    ASSERT_THAT(qp.post(send(Buffer(pd, pattern(256)))), Accepted());
    ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND));
    ASSERT_THAT(peer.next_receive_completion(), Received(256));
    EXPECT_THAT(sink, Holds(pattern(256)));
  }
}

CASE(the_allocator_gets_its_blocks_back,
     must("A QP works in the blocks that its domain's allocator gave, and returns them all"),
     basis(man("ibv_alloc_parent_domain.3", "providers use alloc and free, passing pd_context")),
     needs(parent_domains, rc_qp)) {
  const auto parent = allocator.new_domain();

  {
    const Scope scope;
    const QueuePair qp({}, {.pd = parent});
    if (allocator.blocks.empty()) unsupported("the device's QPs need no memory from the allocator");
    const Peer peer;
    connect(qp, peer);
    EXPECT_THAT(send_one(qp, peer), Delivered());
  }

  ASSERT_THAT(parent.destroy(), Succeeds());
  EXPECT_EQ(allocator.blocks.size(), 0U);
}

CASE(
    nothing_keeps_a_parent_domain,
    should("A parent domain and its thread domain can be freed after every kind of creation in it, "
           "granted or refused"),
    basis(interchangeable, practice("a refused creation holds nothing")), needs(parent_domains),
    each(with_thread_domain)) {
  const auto td = *with_thread_domain ? alloc_td() : Owned<ibv_td>();
  Parents parents;
  parents.pd = alloc_parent({.pd = device().pd, .td = td});
  require(parents.pd, "ibv_alloc_parent_domain");

  create_everything_in(parents);

  ASSERT_THAT(parents.pd.destroy(), Succeeds());
  if (td.get()) {
    EXPECT_THAT(td.destroy(), Succeeds());
  }
}

CASE(refusals_return_the_allocators_blocks,
     should("Every kind of creation, granted or refused, returns the blocks that it took from its "
            "domain's allocator"),
     basis(man("ibv_alloc_parent_domain.3", "providers use alloc and free, passing pd_context")),
     needs(parent_domains)) {
  Parents parents;
  parents.pd = allocator.new_domain();

  create_everything_in(parents);

  ASSERT_THAT(parents.pd.destroy(), Succeeds());
  EXPECT_EQ(allocator.blocks.size(), 0U);
}
