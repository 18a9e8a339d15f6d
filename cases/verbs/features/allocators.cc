// How a provider calls the allocator of a parent domain, and takes its answers.
#include "domain_objects.h"

using namespace conform;

namespace {

const Source may_refuse = man("ibv_alloc_parent_domain.3", "NULL from alloc stands for an error");

Allocator allocator;

Owned<ibv_qp> try_qp_in(ibv_pd* pd) {
  ibv_qp_init_attr request = small_qp_request(rc);
  return own(ibv_create_qp(pd, &request));
}

// Creates a QP and destroys it again.
void use_for_a_qp(ibv_pd* parent) {
  const auto qp = try_qp_in(parent);
  require(qp, "ibv_create_qp");
  if (allocator.calls.empty()) unsupported("the device's QPs need no memory from the allocator");
  require(qp.destroy(), "ibv_destroy_qp");
}

}  // namespace

CASE(it_is_given_its_domain, must("Each call of the allocator names the parent domain"),
     basis(man("ibv_alloc_parent_domain.3", "alloc is passed the parent domain and pd_context")),
     needs(parent_domains, rc_qp)) {
  const auto parent = allocator.new_domain();

  use_for_a_qp(parent);

  for (const Allocator::Call& call : allocator.calls) ASSERT_TRUE(call.pd == parent.get());
}

CASE(its_requests_can_be_served,
     should("Each request has a size, an alignment that is a power of two, and one driver's id"),
     basis(man("ibv_alloc_parent_domain.3", "the upper half of resource_type is the driver's id"),
           practice("allocators hand the request to posix_memalign")),
     needs(parent_domains, rc_qp)) {
  use_for_a_qp(allocator.new_domain());

  const uint64_t driver = allocator.calls.front().type >> 32;
  EXPECT_NE(driver, 0U);
  for (const Allocator::Call& call : allocator.calls) {
    ASSERT_GT(call.size, 0U);
    ASSERT_TRUE(std::has_single_bit(call.alignment));
    ASSERT_EQ(call.type >> 32, driver);
  }
}

CASE(a_block_is_freed_as_it_was_taken,
     should("A block comes back once, with the domain and the resource_type of its allocation"),
     basis(man("ibv_alloc_parent_domain.3", "free is for the buffers that alloc gave"),
           practice("allocators keep a pool for each resource_type")),
     needs(parent_domains, rc_qp)) {
  const auto parent = allocator.new_domain();

  use_for_a_qp(parent);

  require(parent.destroy(), "ibv_dealloc_pd");
  EXPECT_EQ(allocator.wrong_frees, 0);
}

CASE(
    it_may_leave_a_block_to_the_provider,
    must(
        "After IBV_ALLOCATOR_USE_DEFAULT the QP works, and the allocator is given nothing to free"),
    basis(man("ibv_alloc_parent_domain.3",
              "that answer asks for the default allocator; free is for what alloc gave")),
    needs(parent_domains, rc_qp)) {
  allocator.blocks_left = 0;
  allocator.refusal = IBV_ALLOCATOR_USE_DEFAULT;
  const auto parent = allocator.new_domain();
  const auto qp = try_qp_in(parent);
  ASSERT_THAT(qp, Succeeds());
  if (allocator.calls.empty()) unsupported("the device's QPs need no memory from the allocator");

  const auto link = connect_with({.pd = parent});

  EXPECT_THAT(send_one(link.qp, link.peer), Delivered());
  ASSERT_THAT(qp.destroy(), Succeeds());
  EXPECT_EQ(allocator.wrong_frees, 0);
}

CASE(
    each_refusal_fails_the_creation,
    should("Whichever block the allocator refuses, the QP is not created, and the blocks before it "
           "come back"),
    basis(may_refuse), needs(parent_domains, rc_qp)) {
  use_for_a_qp(allocator.new_domain());
  const size_t needed = allocator.calls.size();

  for (size_t granted = 0; granted < needed; ++granted) {
    const auto parent = allocator.new_domain();
    const size_t held = allocator.blocks.size();
    allocator.blocks_left = granted;

    ASSERT_THAT(try_qp_in(parent), Fails()) << "after " << granted << " blocks";

    ASSERT_THAT(parent.destroy(), Succeeds());
    ASSERT_EQ(allocator.blocks.size(), held);
  }
}

CASE(it_is_used_only_with_its_mask_bit,
     must("Without its bit in comp_mask, the allocator is never called"),
     basis(man("ibv_alloc_parent_domain.3", "comp_mask says which optional fields are given")),
     needs(parent_domains, rc_qp)) {
  ibv_parent_domain_init_attr request = allocator.request();
  request.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT;
  const auto parent = alloc_parent(request);
  if (!parent.get()) unsupported("the device's parent domains take no pd_context");

  require(try_qp_in(parent), "ibv_create_qp");

  EXPECT_EQ(allocator.calls.size(), 0U);
}
