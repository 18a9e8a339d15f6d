// Event moderation through ibv_modify_cq.
#include "../features/offer.h"
#include "conform/conform.h"
#include "feed.h"

using namespace conform;

namespace {

const Source stated_limits =
    man("ibv_query_device_ex.3", "cq_mod_caps gives the most that moderation can be set to");
const Source errno_on_failure = man("ibv_modify_cq.3", "returns 0, or the value of errno");

ibv_cq_moderation_caps limits() { return advertised().cq_mod_caps; }

const Need cq_moderation = capability("cq_moderation", [] {
  if (limits().max_cq_count == 0) unsupported("the device has no CQ moderation");
});

Status moderate(ibv_cq* cq, uint16_t count, uint16_t microseconds) {
  ibv_modify_cq_attr attr{IBV_CQ_ATTR_MODERATE, {count, microseconds}};
  return ibv_modify_cq(cq, &attr);
}

}  // namespace

CASE(works_exactly_if_advertised,
     should("Moderation at the advertised limits is accepted; with none advertised it is refused"),
     basis(stated_limits, errno_on_failure)) {
  const auto cq = create_cq();
  const auto [count, period] = limits();

  if (count != 0) {
    EXPECT_THAT(moderate(cq, count, period), Succeeds());
  } else {
    EXPECT_THAT(moderate(cq, 2, 10), ReturnsPositiveErrno());
  }
}

CASE(an_undefined_attribute_is_refused,
     should("ibv_modify_cq with an undefined mask bit is refused, and the CQ works on"),
     basis(errno_on_failure, practice("applications probe for a newer option by asking for it"))) {
  const auto cq = create_cq();
  const Feed feed(cq);
  feed.add(1);
  ibv_modify_cq_attr attr{.attr_mask = 1U << 30};

  EXPECT_THAT(ibv_modify_cq(cq, &attr), ReturnsPositiveErrno());

  feed.add(1);
  EXPECT_EQ(drain(cq), ids(1, 2));
}

CASE(the_period_ends_the_wait_for_a_count,
     should("A moderated CQ raises its event after the period, even with fewer completions"),
     basis(man("ibv_modify_cq.3", "moderation has a count of completions and a period")),
     needs(cq_moderation)) {
  const auto channel = create_comp_channel();
  const auto cq = create_cq(64, channel);
  const Feed feed(cq);
  const auto [count, period] = limits();
  require(moderate(cq, std::min<uint16_t>(count, 16), std::min<uint16_t>(period, 100)),
          "ibv_modify_cq");
  require(ibv_req_notify_cq(cq, 0), "ibv_req_notify_cq");

  feed.add(1);

  EXPECT_EQ(next_cq_event(channel), cq.get());
}
