// An operation that is meant for one type of window fails on the other type.
#include "conform/conform.h"
#include "window.h"

using namespace conform;

namespace {

const Source ways_to_invalidate = man(
    "ibv_alloc_mw.3", "type 1 is invalidated by an empty bind, type 2 by an invalidating request");

}  // namespace

CASE(ibv_bind_mw_refuses_type2, should("ibv_bind_mw refuses a type 2 window with a positive errno"),
     basis(man("ibv_bind_mw.3", "it binds type 1; type 2 is bound through ibv_post_send")),
     needs(type2_windows), tags("library")) {
  const Lender lender(IBV_MW_TYPE_2);
  ibv_mw_bind request{.send_flags = IBV_SEND_SIGNALED, .bind_info = lender.middle()};

  EXPECT_THAT(ibv_bind_mw(lender.qp, lender.window, &request), ReturnsPositiveErrno());
}

CASE(a_refused_bind_keeps_the_key,
     should("ibv_bind_mw refuses a range without a region, and leaves the window's key alone"),
     basis(man("ibv_bind_mw.3", "the new key is returned when the call succeeds")),
     needs(type1_windows), tags("library")) {
#if CONFORM_RDMA_CORE >= 39
  const Lender lender(IBV_MW_TYPE_1);
  const Span window = lender.bind();
  ibv_mw_bind request{.bind_info = {nullptr, window.address, window.length, read_write}};

  EXPECT_THAT(ibv_bind_mw(lender.qp, lender.window, &request), ReturnsPositiveErrno());

  EXPECT_TRUE(lender.window->rkey == window.rkey);
#else
  // The check moved from the providers to the header, so an old build on a new provider has none.
  skip_without_header("The check of the region in ibv_bind_mw", 39);
#endif
}

CASE(type1_is_not_invalidated_by_request, should("A local invalidate of a type 1 window fails"),
     basis(ways_to_invalidate), needs(type1_windows, type2_windows)) {
  const Lender lender(IBV_MW_TYPE_1);
  const Span window = lender.bind();

  EXPECT_THAT(invalidate(lender.qp, window.rkey), Rejected());
}

CASE(type2_has_no_empty_bind, should("A bind of zero length fails on a type 2 window"),
     basis(ways_to_invalidate), needs(type2_windows)) {
  const Lender lender(IBV_MW_TYPE_2);

  EXPECT_THAT(lender.try_bind(range_of(lender.region, Lender::offset, 0)), Rejected());
}

CASE(a_bound_type2_is_not_bound_again, must("A bind of a type 2 window that is still bound fails"),
     basis(iwarp_verbs("7.10.6.1", "only an invalid window can be bound"),
           practice("a type 2 window is invalidated between two binds")),
     needs(type2_windows)) {
  const Lender lender(IBV_MW_TYPE_2);
  lender.bind();

  EXPECT_THAT(lender.try_bind(lender.middle()), Rejected());
}

CASE(a_zero_based_type1, observe("What comes of binding a type 1 window as zero-based"),
     basis(man("ibv_bind_mw.3", "lists IBV_ACCESS_ZERO_BASED among the flags")),
     needs(type1_windows)) {
  const Lender lender(IBV_MW_TYPE_1);

  record("bind", lender.try_bind(lender.middle(read_write | IBV_ACCESS_ZERO_BASED)));
}
