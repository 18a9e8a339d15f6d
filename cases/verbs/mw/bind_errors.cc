// Binds that cannot be carried out.
#include "conform/conform.h"
#include "window.h"

using namespace conform;

namespace {

Source checked_at_bind(const char* gist) { return iwarp_verbs("7.10.6.1", gist); }

const Source fails_at_bind = practice("the owner learns of a bad bind, not the peer that uses it");

enum class Stranger { region, window, both };
const Parameter<Stranger> in_another_pd{
    {"region", Stranger::region}, {"window", Stranger::window}, {"both", Stranger::both}};

const Parameter<int> shifted{{"before", -1}, {"after", 1}};

ibv_mw_bind_info without_the_bind_right(const Lender& lender) {
  return range_of(lender.qp.buffer(zeros(64), {.access = IBV_ACCESS_LOCAL_WRITE}), 0, 64);
}

}  // namespace

CASE(the_region_needs_the_bind_right, must("A bind to a region without IBV_ACCESS_MW_BIND fails"),
     basis(checked_at_bind("the region has to allow binding"), fails_at_bind), each(window_type)) {
  const Lender lender(*window_type);

  EXPECT_THAT(lender.try_bind(without_the_bind_right(lender)), Rejected());
}

CASE(the_range_lies_in_the_region, must("A bind that leaves its region by one byte fails"),
     basis(checked_at_bind("the window has to lie within the region, to the byte"), fails_at_bind),
     each(window_type, shifted)) {
  const Lender lender(*window_type);

  EXPECT_THAT(lender.try_bind(range_of(lender.region, *shifted, Lender::region_bytes)), Rejected());
}

CASE(qp_window_and_region_share_a_pd,
     must("A bind fails if the region, the window or both are in another PD than the QP"),
     basis(checked_at_bind("window, region and QP have to be in one PD"), fails_at_bind),
     each(window_type, in_another_pd)) {
  auto [qp, peer] = connect(rc);
  ibv_pd* other = alloc_pd();
  const Buffer region(*in_another_pd == Stranger::window ? qp.pd() : other, zeros(64),
                      {.access = bindable});
  const auto window = alloc_mw(*window_type, *in_another_pd == Stranger::region ? qp.pd() : other);

  EXPECT_THAT(Handling(qp, post_bind(qp, window, range_of(region, 0, 64))), Rejected());
}

CASE(a_failed_bind_reports_itself,
     should("A bad bind that was accepted completes with IBV_WC_MW_BIND_ERR, even unsignalled"),
     basis(man("ibv_bind_mw.3", "a failed bind shows in its completion"),
           iwarp_verbs("5.3", "an unsignalled request that fails leaves a completion")),
     each(window_type)) {
  const Lender lender(*window_type);
  if (!post_bind(lender.qp, lender.window, without_the_bind_right(lender), 0).ok()) {
    unsupported("the device refuses a bad bind when it is posted");
  }

  const Completion completion = lender.qp.next_send_completion();

  ASSERT_THAT(completion, Failed(IBV_WC_MW_BIND_ERR));
  EXPECT_EQ(completion.wr_id(), bind_id);
}

CASE(a_failed_bind_stops_the_qp, must("After a bind completes in error, the QP is in error"),
     basis(iwarp_verbs("7.10.2", "a bind that fails puts the QP into error"),
           practice("a Send that follows a bind would hand over a key that does not work")),
     each(window_type)) {
  const Lender lender(*window_type);
  lender.qp.receive_into(zeros(8));
  if (!Failed().met_by(lender.try_bind(without_the_bind_right(lender)).completion)) {
    unsupported("the bad bind does not complete in error on this device");
  }

  EXPECT_THAT(lender.qp.next_receive_completion(), Flushed(1));
  // iWARP may flush while the QP is still on its way there.
  eventually([&] { return lender.qp.state() == IBV_QPS_ERR; });
  EXPECT_EQ(lender.qp.state(), IBV_QPS_ERR);
}

CASE(ud_does_not_bind, should("A bind on a UD QP fails"),
     basis(man("ibv_bind_mw.3", "binding takes an RC, UC or XRC send QP")),
     needs(type2_windows, ud_qp)) {
  // A provider may look up the destination of any request on UD, and ibv_bind_mw cannot name one.
  const Lender lender(IBV_MW_TYPE_2, {.type = ud});

  EXPECT_THAT(lender.try_bind(lender.middle()), Rejected());
}

CASE(a_qp_in_error_does_not_bind, should("A bind on a QP in error is refused or flushed"),
     basis(practice("a QP in error carries out no request")), each(window_type)) {
  const Lender lender(*window_type);
  require(lender.qp.move_to(IBV_QPS_ERR), "ibv_modify_qp");

  EXPECT_THAT(lender.try_bind(lender.middle()), Rejected());
}
