// Allocating and freeing windows.
#include <set>

#include "../mr/rules.h"
#include "conform/conform.h"
#include "remote_access.h"
#include "window.h"

using namespace conform;

namespace {

const Source allocation =
    man("ibv_alloc_mw.3", "makes a window of the given type in the PD, or returns NULL");

const Parameter<ibv_mw_type> any_type{{"type1", IBV_MW_TYPE_1}, {"type2", IBV_MW_TYPE_2}};

}  // namespace

CASE(an_advertised_type_can_be_allocated,
     should("A window can be allocated exactly if the device's flags advertise its type"),
     basis(allocation, practice("applications choose the type by device_cap_flags")),
     each(any_type)) {
  const bool advertised = *any_type == IBV_MW_TYPE_1
                              ? device().has_flag(IBV_DEVICE_MEM_WINDOW)
                              : device().has_flag(IBV_DEVICE_MEM_WINDOW_TYPE_2A) ||
                                    device().has_flag(IBV_DEVICE_MEM_WINDOW_TYPE_2B);

  EXPECT_THAT(own(ibv_alloc_mw(device().pd, *any_type)), advertised ? Succeeds() : Fails());
  if (advertised) {
    EXPECT_GT(device().attr.max_mw, 0);
  }
}

CASE(a_window_names_its_pd_and_type,
     must("A new window has the PD and type that were asked for, and can be freed"),
     basis(allocation), tags("smoke"), each(window_type)) {
  const auto pd = alloc_pd();

  const auto window = own(ibv_alloc_mw(pd, *window_type));

  ASSERT_THAT(window, Succeeds());
  EXPECT_EQ(window->pd, pd.get());
  EXPECT_EQ(window->context, pd->context);
  EXPECT_EQ(window->type, *window_type);
  EXPECT_THAT(window.destroy(), Succeeds());
}

CASE(an_undefined_type_is_refused, should("A window of type 0 or 3 is refused"), basis(allocation),
     needs(type1_windows)) {
  for (const int type : {0, 3}) {
    EXPECT_THAT(own(ibv_alloc_mw(device().pd, static_cast<ibv_mw_type>(type))), Fails()) << type;
  }
}

CASE(each_window_has_an_index_of_its_own,
     must("No two windows or regions have keys that differ only in the tag, which a bind changes"),
     basis(man("ibv_inc_rkey.3", "a window's next key keeps the index and changes the low 8 bits"),
           ib_index_is_unique, iwarp_key_names_one_object),
     each(window_type)) {
  const int count = std::clamp(device().attr.max_mw, 1, 40);  // mlx4 misreports max_mw.
  const Buffer region(device().pd, zeros(8), {.access = remote_access()});
  std::set<uint32_t> indexes{region.span().rkey >> 8};

  for (int i = 0; i < count; ++i) indexes.insert(alloc_mw(*window_type)->rkey >> 8);

  EXPECT_EQ(indexes.size(), count + 1);
}

CASE(a_new_window_grants_nothing, must("The key of a window that was never bound gives no access"),
     basis(man("ibv_alloc_mw.3", "a window starts unbound, and is of use only once bound")),
     each(window_type)) {
  const Lender lender(*window_type);

  EXPECT_THAT(peer_reads(lender, span_through(lender.window, lender.middle()), lender.region),
              Denied());
}

CASE(inc_rkey_changes_only_the_tag,
     must("ibv_inc_rkey adds one to the low 8 bits, and never carries into the index"),
     basis(man("ibv_inc_rkey.3", "increases the low 8 bits and keeps the others")),
     tags("library")) {
  EXPECT_EQ(ibv_inc_rkey(0), 1);
  EXPECT_EQ(ibv_inc_rkey(0x1234567f), 0x12345680);
  EXPECT_EQ(ibv_inc_rkey(0x123456ff), 0x12345600);
  EXPECT_EQ(ibv_inc_rkey(0xffffffff), 0xffffff00);
}
