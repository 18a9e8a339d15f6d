// What a process still holds after it has destroyed what it created. The verbs are called without
// own(), whose records would count as growth of the heap.
#include <climits>

#include "conform/conform.h"
#include "process_memory.h"

using namespace conform;

namespace {

const Source long_running =
    practice("servers create and destroy objects for months, within fixed limits");

template <class T>
void destroy_again(T* object, int (*destroy)(T*)) {
  require_supported(object, "the creating verb");
  require(destroy(object), "the destroying verb");
}

void cycle_cq(ibv_pd* pd) {
  ibv_comp_channel* channel = ibv_create_comp_channel(pd->context);
  require_supported(channel, "ibv_create_comp_channel");
  ibv_cq* cq = ibv_create_cq(pd->context, 4, nullptr, channel, 0);
  require(cq, "ibv_create_cq");
  ibv_resize_cq(cq, 200);  // Optional, and where it exists it replaces the queue's memory.
  destroy_again(cq, ibv_destroy_cq);
  destroy_again(channel, ibv_destroy_comp_channel);
}

void cycle_qp(ibv_pd* pd) {
  ibv_cq* cq = ibv_create_cq(pd->context, 16, nullptr, nullptr, 0);
  require(cq, "ibv_create_cq");
  ibv_qp_init_attr request{.send_cq = cq, .recv_cq = cq, .cap = {4, 4, 1, 1}, .qp_type = rc};
  destroy_again(ibv_create_qp(pd, &request), ibv_destroy_qp);
  destroy_again(cq, ibv_destroy_cq);
}

void cycle_srq(ibv_pd* pd) {
  ibv_srq_init_attr request{.attr = {.max_wr = 4, .max_sge = 1}};
  ibv_srq* srq = ibv_create_srq(pd, &request);
  ibv_srq_attr larger{.max_wr = 200};
  if (srq) ibv_modify_srq(srq, &larger, IBV_SRQ_MAX_WR);
  destroy_again(srq, ibv_destroy_srq);
}

void cycle_mr(ibv_pd* pd) {
  static std::array<char, 64> memory;
  destroy_again(ibv_reg_mr(pd, memory.data(), memory.size(), IBV_ACCESS_LOCAL_WRITE), ibv_dereg_mr);
}

void cycle_ah(ibv_pd* pd) {
  ibv_ah_attr path = device().path_to(device().port_address());
  destroy_again(ibv_create_ah(pd, &path), ibv_destroy_ah);
}

void cycle_context(ibv_pd* pd) {
  destroy_again(ibv_open_device(pd->context->device), ibv_close_device);
}

// A completion vector, a number of SGEs and an address that do not exist.
void cycle_refusals(ibv_pd* pd) {
  if (ibv_cq* cq = ibv_create_cq(pd->context, 4, nullptr, nullptr, INT_MAX)) {
    ibv_destroy_cq(cq);
  }
  ibv_srq_init_attr request{.attr = {.max_wr = 4, .max_sge = 1U << 20}};
  if (ibv_srq* srq = ibv_create_srq(pd, &request)) ibv_destroy_srq(srq);
  if (ibv_mr* mr = ibv_reg_mr(pd, nullptr, 64, IBV_ACCESS_LOCAL_WRITE)) ibv_dereg_mr(mr);
}

const Parameter<void (*)(ibv_pd*)> cycle{{"cq", cycle_cq},
                                         {"qp", cycle_qp, {rc_qp}},
                                         {"srq", cycle_srq, {shared_receive_queue}},
                                         {"mr", cycle_mr},
                                         {"ah", cycle_ah, {ud_qp}},
                                         {"context", cycle_context},
                                         {"refused", cycle_refusals}};

// By how much each cycle raises `held`, once providers and malloc have filled their caches.
template <class Measure>
size_t growth_per_cycle(Measure held, size_t warm_up, size_t cycles) {
  held();
  for (size_t i = 0; i < warm_up; ++i) (*cycle)(device().pd);
  const size_t before = held();
  for (size_t i = 0; i < cycles; ++i) (*cycle)(device().pd);
  return (std::max(held(), before) - before) / cycles;
}

}  // namespace

CASE(no_descriptor_is_left, should("Creating and destroying an object leaves no descriptor open"),
     basis(long_running), each(cycle.only({"cq", "ah", "context"}))) {
  EXPECT_EQ(growth_per_cycle(open_descriptors, 1, 3), 0U);
}

CASE(no_mapping_is_left,
     should("Creating and destroying an object leaves no mapping of the device behind"),
     basis(long_running), each(cycle.only({"cq", "qp", "srq", "context"}))) {
  EXPECT_EQ(growth_per_cycle(device_mappings, 1, 3), 0U);
}

CASE(no_heap_is_left,
     should("Creating and destroying an object, or failing to create one, frees all its memory"),
     basis(long_running), each(cycle)) {
#if __GLIBC_PREREQ(2, 33)
  // The smallest block that malloc returns. Less growth than that per cycle is noise.
  constexpr size_t one_block = 32;

  const size_t growth = growth_per_cycle(heap_in_use, 10, 10);

  EXPECT_FALSE(growth >= one_block) << growth << " bytes a cycle";
#else
  skip("the C library cannot report its heap: build against glibc 2.33 or later");
#endif
}

CASE(closing_returns_everything,
     should("A context that was used, emptied and closed leaves no descriptor and no mapping"),
     basis(man("ibv_open_device.3", "releasing the resources and then the context avoids leaks")),
     needs(rc_qp)) {
  device();
  const size_t descriptors = open_descriptors();
  const size_t mappings = device_mappings();
  const auto context = open_context();
  const auto pd = alloc_pd(context);
  for (const auto use : {cycle_cq, cycle_qp, cycle_mr}) use(pd);
  SETUP_THAT(pd.destroy(), Succeeds());

  ASSERT_THAT(context.destroy(), Succeeds());

  EXPECT_EQ(open_descriptors() - descriptors, 0U);
  EXPECT_EQ(device_mappings() - mappings, 0U);
}
