// Registering memory with IBV_ACCESS_ON_DEMAND.
#include "../mr/ordinary_user.h"
#include "conform/conform.h"
#include "on_demand.h"

using namespace conform;

namespace {

constexpr unsigned on_demand = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_ON_DEMAND;

const Source not_pinned = practice("on-demand regions exist so that memory need not be pinned");

Expectation<Status> GrantedExactlyWith(uint64_t capability) {
  return (odp_caps().general_caps & capability) != 0 ? Succeeds() : Fails();
}

}  // namespace

CASE(the_flag_works_as_advertised,
     should("An on-demand region is granted if the device sets IBV_ODP_SUPPORT, and else refused"),
     basis(man("ibv_query_device_ex.3", "the bit says that on-demand paging is supported"),
           practice("a program that asks for paging relies on it when it remaps memory")),
     tags("smoke")) {
  uint8_t* memory = map_pages(pages(2));
  const auto expected = GrantedExactlyWith(IBV_ODP_SUPPORT);

  EXPECT_THAT(own(ibv_reg_mr(device().pd, memory, pages(2), on_demand)), expected);
}

CASE(the_implicit_region_exists_as_advertised,
     should("A region of the whole address space is granted if the device sets "
            "IBV_ODP_SUPPORT_IMPLICIT, and else refused"),
     basis(man("ibv_reg_mr.3", "address 0 and length SIZE_MAX ask for an implicit region"),
           man("ibv_query_device_ex.3", "the bit says that implicit paging is supported"))) {
  const auto expected = GrantedExactlyWith(IBV_ODP_SUPPORT_IMPLICIT);

  EXPECT_THAT(own(ibv_reg_mr(device().pd, nullptr, SIZE_MAX, on_demand)), expected);
}

CASE(the_capabilities_agree,
     should("A device names operations with on-demand paging, or implicit paging, only together "
            "with IBV_ODP_SUPPORT"),
     basis(man("ibv_query_device_ex.3",
               "odp_caps has general bits, and bits for each transport"))) {
  const ibv_odp_caps caps = odp_caps();
  const auto [for_rc, for_uc, for_ud] = caps.per_transport_caps;
  const bool supported = (caps.general_caps & IBV_ODP_SUPPORT) != 0;

  EXPECT_TRUE(supported || (for_rc | for_uc | for_ud) == 0);
  EXPECT_TRUE(supported || (caps.general_caps & IBV_ODP_SUPPORT_IMPLICIT) == 0);
}

CASE(registration_brings_no_page_in,
     should("Registering untouched memory on demand makes none of it resident"), basis(not_pinned),
     needs(on_demand_paging)) {
  uint8_t* memory = map_absent_pages(pages(16));
  SETUP_EQ(resident_pages(memory, pages(16)), 0);

  ASSERT_THAT(own(ibv_reg_mr(device().pd, memory, pages(16), on_demand)), Succeeds());

  EXPECT_EQ(resident_pages(memory, pages(16)), 0);
}

CASE(the_memlock_limit_does_not_apply,
     should("An ordinary user can register more memory on demand than RLIMIT_MEMLOCK"),
     basis(not_pinned), needs(on_demand_paging)) {
  const auto body = [](ibv_pd* pd) {
    EXPECT_THAT(own(ibv_reg_mr(pd, map_pages(pages(4096)), pages(4096), on_demand)), Succeeds());
  };
  EXPECT_THAT(as_ordinary_user(pages(256), body), Returned());
}

CASE(a_range_may_be_mapped_later,
     should("A range with a hole can be registered on demand, and used once the hole is mapped"),
     basis(practice("programs register an arena once and populate it as they go")),
     needs(paged_messages)) {
  const auto link = connect(rc);
  uint8_t* memory = map_pages_around_a_hole();

  const auto mr = own(ibv_reg_mr(link.qp.pd(), memory, pages(3), on_demand));

  replace_pages(memory + pages(1), pages(1));
  ASSERT_THAT(mr, Succeeds());
  EXPECT_THAT(local_transfers(link, span_of(mr), memory), MovesTheData());
}
