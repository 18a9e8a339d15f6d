// A window opens its own range, and no more.
#include "conform/conform.h"
#include "remote_access.h"
#include "window.h"

using namespace conform;

namespace {

const Source its_own_range =
    man("ibv_bind_mw.3", "addr and length give the part of the region that the window spans");
const Source to_the_byte =
    iwarp_verbs("7.10.6.2", "an access has to lie within the window, to the byte");

}  // namespace

CASE(the_byte_before_is_closed, must("An access that starts one byte before a window is denied"),
     basis(its_own_range, to_the_byte), each(window_type, peer_operation)) {
  const Lender lender(*window_type);
  const Span window = lender.bind();

  EXPECT_THAT((*peer_operation)(lender, window.slice(-1, 8), lender.region), Denied());
}

CASE(the_byte_after_is_closed, must("An access that ends one byte after a window is denied"),
     basis(its_own_range, to_the_byte), each(window_type, peer_operation)) {
  const Lender lender(*window_type);
  const Span window = lender.bind();

  EXPECT_THAT((*peer_operation)(lender, window.slice(window.length - 7, 8), lender.region),
              Denied());
}

CASE(a_window_never_reaches_beyond_its_region,
     must("A bind that extends past its region opens no memory outside the region"),
     basis(man("ibv_alloc_mw.3", "a window gives access to a part of its region")),
     each(window_type)) {
  const Lender lender(*window_type);
  const auto memory = Buffer::unregistered(pattern(256));
  const auto first_half = register_memory(lender.qp.pd(), memory.data(), 128, bindable);
  const ibv_mw_bind_info range{first_half, memory.span().address, 256, read_write};

  const Handling bind = lender.try_bind(range);

  if (bind.completion.succeeded()) {
    const Span second_half = span_through(lender.window, range).slice(128, 128);
    EXPECT_THAT(peer_reads(lender, second_half, memory), Denied());
  } else {
    EXPECT_THAT(bind, Rejected());
  }
}

CASE(overlapping_windows_are_independent,
     must("Two windows may overlap in one region, each with its own rights and lifetime"),
     basis(iwarp_verbs("7.10.2", "windows on a region may overlap, with any rights"),
           practice("one buffer is lent to several peers, with other rights for each")),
     each(window_type)) {
  const Lender lender(*window_type);
  const Span readable_part = lender.bind(lender.middle(IBV_ACCESS_REMOTE_READ));
  const auto second = alloc_mw(*window_type);
  const auto range = range_of(lender.region, 0, Lender::region_bytes, IBV_ACCESS_REMOTE_WRITE);

  ASSERT_THAT(Handling(lender.qp, post_bind(lender.qp, second, range)), CarriedOut());

  EXPECT_THAT(peer_writes(lender, span_through(second, range), lender.region), Granted());
  ASSERT_THAT(second.destroy(), Succeeds());
  EXPECT_THAT(peer_reads(lender, readable_part, lender.region), Granted());
  EXPECT_THAT(peer_writes(lender, readable_part, lender.region), Denied());
}

CASE(a_window_adds_nothing_to_the_regions_key,
     must("Binding a window gives the region's own key no remote rights"),
     basis(man("ibv_reg_mr.3", "remote access to a region takes the flag for it")),
     each(window_type)) {
  const Lender lender(*window_type);

  const Span window = lender.bind();

  EXPECT_THAT(peer_reads(lender, window.with_rkey(lender.region.span().rkey), lender.region),
              Denied());
}
