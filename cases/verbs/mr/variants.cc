// The other ways to register ordinary memory.
#include "conform/conform.h"
#include "transfer.h"

using namespace conform;

namespace {

constexpr size_t length = 5000;

// The parentheses keep verbs.h's macros from choosing another function.
const Parameter<ibv_mr* (*)(ibv_pd*, void*, int)> function{
    {"ibv_reg_mr",
     [](ibv_pd* pd, void* at, int access) { return (ibv_reg_mr)(pd, at, length, access); }},
    {"ibv_reg_mr_iova",
     [](ibv_pd* pd, void* at, int access) {
       return (ibv_reg_mr_iova)(pd, at, length, reinterpret_cast<uintptr_t>(at), access);
     }},
    {"ibv_reg_mr_iova2", [](ibv_pd* pd, void* at, int access) {
       return ibv_reg_mr_iova2(pd, at, length, reinterpret_cast<uintptr_t>(at), access);
     }}};

Span span_from_zero(const ibv_mr* mr) { return {0, length, mr->lkey, mr->rkey}; }

void unsupported_if_refused(const Status& registered, const char* what) {
  if (registered.not_supported() || registered.error() == EINVAL) unsupported(what);
}

}  // namespace

CASE(every_exported_function_registers,
     must("Each function behind the registration macros gives a working region at the memory's own "
          "address"),
     basis(man("ibv_reg_mr.3",
               "the iova variant differs only in letting the caller name the base")),
     each(function)) {
  const auto link = connect(usual_qp());
  const auto memory = Buffer::unregistered(zeros(length), 9);

  const auto mr = own((*function)(link.qp.pd(), memory.data(), static_cast<int>(usual_access())));

  ASSERT_THAT(mr, Succeeds());
  EXPECT_THAT(all_transfers(link, span_of(mr), memory.data()), MovesTheData());
}

CASE(the_zero_based_flag_makes_addresses_offsets,
     should("A region that was granted IBV_ACCESS_ZERO_BASED is addressed by offsets"),
     basis(man("ibv_reg_mr.3", "with this flag, byte offsets take the place of pointers")),
     needs(rc_qp)) {
  const auto memory = Buffer::unregistered(zeros(length));

  const auto mr =
      own(ibv_reg_mr(device().pd, memory.data(), length, remote_access() | IBV_ACCESS_ZERO_BASED));

  unsupported_if_refused(mr, "the device has no zero-based regions");
  ASSERT_THAT(mr, Succeeds());
  EXPECT_THAT(all_transfers(connect(rc), span_from_zero(mr), memory.data()), MovesTheData());
}

CASE(an_iova_of_zero_makes_addresses_offsets,
     should("A region that was granted an iova of 0 is addressed by offsets"),
     basis(man("ibv_reg_mr.3", "an hca_va of 0 makes the MR zero-based")), needs(rc_qp)) {
  const auto memory = Buffer::unregistered(zeros(length));

  const auto mr = own(ibv_reg_mr_iova(device().pd, memory.data(), length, 0, remote_access()));

  unsupported_if_refused(mr, "the device has no regions at iova 0");
  ASSERT_THAT(mr, Succeeds());
  EXPECT_THAT(all_transfers(connect(rc), span_from_zero(mr), memory.data()), MovesTheData());
}

CASE(the_extended_call_registers_host_memory,
     must("ibv_reg_mr_ex with an address and an iova gives a working region at that iova"),
     basis(man("ibv_reg_mr.3", "ibv_reg_mr_ex covers the other variants, as comp_mask selects")),
     needs(rc_qp, library_call("ibv_reg_mr_ex", 59))) {
#if CONFORM_RDMA_CORE >= 59
  const auto memory = Buffer::unregistered(zeros(length));
  ibv_mr_init_attr request{.length = length,
                           .access = static_cast<int>(remote_access()),
                           .comp_mask = IBV_REG_MR_MASK_ADDR | IBV_REG_MR_MASK_IOVA,
                           .iova = 0x40000000,
                           .addr = memory.data()};

  const auto mr = own(ibv_reg_mr_ex(device().pd, &request));

  if (mr.status().not_supported()) unsupported("the device has no ibv_reg_mr_ex");
  ASSERT_THAT(mr, Succeeds());
  const Span whole{request.iova, length, mr->lkey, mr->rkey};
  EXPECT_THAT(all_transfers(connect(rc), whole, memory.data()), MovesTheData());
#else
  skip_without_header("ibv_reg_mr_ex", 59);
#endif
}
