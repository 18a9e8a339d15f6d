// Counters of the frames that match a flow.
#include "frames.h"

using namespace conform;

namespace {

const Source accumulates =
    man("ibv_attach_counters_point_flow.3",
        "the values of several flows, and of points that share an index, add up");
const Source only_grow = man("ibv_create_counters.3", "the values increase monotonically");

Owned<ibv_counters> create_counters() {
  ibv_counters_init_attr request{};
  errno = 0;
  return own(ibv_create_counters(device().context, &request), Stage::domain, ibv_destroy_counters);
}

Status attach_point(ibv_counters* counters, ibv_counter_description what, uint32_t index) {
  ibv_counter_attach_attr point{.counter_desc = what, .index = index};
  return ibv_attach_counters_point_flow(counters, &point, nullptr);
}

using Points = std::vector<std::pair<ibv_counter_description, uint32_t>>;

Owned<ibv_counters> counters_with(const Points& points) {
  auto counters = create_counters();
  require_supported(counters, "ibv_create_counters");
  for (const auto& [what, index] : points) {
    require_supported(attach_point(counters, what, index), "attaching a counter");
  }
  return counters;
}

ibv_flow_spec_counter_action count_in(ibv_counters* counters) {
  return {IBV_FLOW_SPEC_ACTION_COUNT, sizeof(ibv_flow_spec_counter_action), counters};
}

// The value at an index, once it has reached `least` or the time is up.
uint64_t settled_value(ibv_counters* counters, size_t index, uint64_t least) {
  std::array<uint64_t, 8> values{};
  eventually([&] {
    ASSERT_THAT(ibv_read_counters(counters, values.data(), values.size(), 0), Succeeds());
    return values.at(index) >= least;
  });
  return values.at(index);
}

struct CountedFlow {
  explicit CountedFlow(const Points& points = {{IBV_COUNTER_PACKETS, 0}, {IBV_COUNTER_BYTES, 1}})
      : counters(counters_with(points)),
        flow(create_flow(ready_raw_qp(), group_mac(), count_in(counters))) {
    require_supported(flow, "ibv_create_flow");
  }

  std::array<uint64_t, 2> values() const {
    std::array<uint64_t, 2> read{UINT64_MAX, UINT64_MAX};
    ASSERT_THAT(ibv_read_counters(counters, read.data(), read.size(), 0), Succeeds());
    return read;
  }

  Owned<ibv_counters> counters;
  Owned<ibv_flow> flow;
};

}  // namespace

CASE(counters_are_granted_or_refused,
     must("ibv_create_counters gives a handle that can be destroyed, or NULL with errno set"),
     basis(man("ibv_create_counters.3", "returns the handle, or NULL and sets errno"))) {
  expect_granted_or_refused(create_counters());
}

CASE(matching_frames_are_counted,
     must("Counters start at zero, and then count a flow's packets and bytes, each at its index"),
     basis(man("ibv_create_counters.3", "counters are cleared when they are created"),
           man("ibv_read_counters.3", "the values are laid out as the points were attached")),
     needs(looped_frames, exclusive_device)) {
  const CountedFlow counted;
  EXPECT_THAT(counted.values(), testing::Each(0U));

  send_frames({frame(experimental_type + 1), frame(), frame()});

  eventually([&counted] { return counted.values()[0] >= 2; });
  const auto [packets, bytes] = counted.values();
  EXPECT_EQ(packets, 2U);
  EXPECT_GE(bytes, 2 * frame_bytes);  // The frame check sequence may count too.
}

CASE(bound_counters_take_no_more_points,
     must("Attaching a point gives EBUSY while the counters are bound to a flow, and not after"),
     basis(man("ibv_attach_counters_point_flow.3", "no attaching while the counters are bound")),
     needs(flow_steering, raw_packet, multicast, exclusive_device)) {
  const CountedFlow counted;

  EXPECT_THAT(attach_point(counted.counters, IBV_COUNTER_PACKETS, 2), FailsWith(EBUSY));

  ASSERT_THAT(counted.flow.destroy(), Succeeds());
  EXPECT_THAT(attach_point(counted.counters, IBV_COUNTER_PACKETS, 2), Succeeds());
}

CASE(flows_add_up, must("Counters that two flows share hold the sum of both"), basis(accumulates),
     needs(looped_frames, exclusive_device)) {
  const CountedFlow counted;
  Rule{}
      .with(frames_to(group_mac(), experimental_type + 1))
      .with(count_in(counted.counters))
      .attach_to(ready_raw_qp());

  send_frames({frame(), frame(experimental_type + 1), frame()});

  EXPECT_EQ(settled_value(counted.counters, 0, 3), 3U);
}

CASE(points_at_one_index_add_up, must("Two points with one index give the sum of their values"),
     basis(accumulates), needs(looped_frames, exclusive_device)) {
  const CountedFlow counted({{IBV_COUNTER_PACKETS, 0}, {IBV_COUNTER_PACKETS, 0}});

  send_frames({frame(), frame(), frame()});

  EXPECT_EQ(settled_value(counted.counters, 0, 6), 6U);
}

CASE(an_index_is_the_callers_choice,
     must("A point's value is at the index that it was given, whatever the order of attaching"),
     basis(man("ibv_attach_counters_point_flow.3", "index is where the counter is to be")),
     needs(looped_frames, exclusive_device)) {
  const CountedFlow counted({{IBV_COUNTER_BYTES, 5}, {IBV_COUNTER_PACKETS, 2}});

  send_frames({frame()});

  EXPECT_EQ(settled_value(counted.counters, 2, 1), 1U);
  EXPECT_GE(settled_value(counted.counters, 5, frame_bytes), frame_bytes);
}

CASE(reading_clears_nothing, must("Reading counters does not set them back"), basis(only_grow),
     needs(looped_frames, exclusive_device)) {
  const CountedFlow counted;
  send_frames({frame(), frame()});
  SETUP_TRUE(settled_value(counted.counters, 0, 2) == 2);

  send_frames({frame()});

  EXPECT_EQ(settled_value(counted.counters, 0, 3), 3U);
}

CASE(counts_outlive_their_flow,
     must("Counters go on from their values when their flow is replaced by another"),
     basis(only_grow), needs(looped_frames, exclusive_device)) {
  const CountedFlow counted;
  send_frames({frame(), frame()});
  SETUP_TRUE(settled_value(counted.counters, 0, 2) == 2);

  ASSERT_THAT(counted.flow.destroy(), Succeeds());
  ASSERT_THAT(create_flow(ready_raw_qp(), group_mac(), count_in(counted.counters)), Succeeds());

  EXPECT_EQ(counted.values()[0], 2U);
}

CASE(a_short_read_fills_no_more,
     must("ibv_read_counters writes only the ncounters that it is given"),
     basis(man("ibv_read_counters.3", "ncounters is the number of counters to fill")),
     needs(flow_steering, raw_packet, multicast, exclusive_device)) {
  const CountedFlow counted;
  std::array<uint64_t, 2> values{UINT64_MAX, UINT64_MAX};

  record("result", Status(ibv_read_counters(counted.counters, values.data(), 1, 0)));

  EXPECT_EQ(values[1], UINT64_MAX);
}

CASE(a_cached_read_is_never_ahead,
     must("A read that prefers the cache succeeds, and gives no more than a later read"),
     basis(man("ibv_read_counters.3",
               "with PREFER_CACHED the values may come from the driver's cache"),
           only_grow),
     needs(looped_frames, exclusive_device)) {
  const CountedFlow counted;
  send_frames({frame()});
  std::array<uint64_t, 2> cached{UINT64_MAX, UINT64_MAX};

  ASSERT_THAT(ibv_read_counters(counted.counters, cached.data(), cached.size(),
                                IBV_READ_COUNTERS_ATTR_PREFER_CACHED),
              Succeeds());

  EXPECT_LE(cached[0], counted.values()[0]);
}

CASE(an_unknown_kind_is_refused,
     must("A point of a kind that does not exist gives ENOTSUP or EINVAL"),
     basis(man("ibv_attach_counters_point_flow.3",
               "ENOTSUP is for a counter_desc that is not supported, EINVAL for a bad argument")),
     needs(flow_steering)) {
  const auto counters = create_counters();
  require_supported(counters, "ibv_create_counters");
  ibv_counter_attach_attr point{};
  const uint32_t unknown = 0x77;
  std::memcpy(&point.counter_desc, &unknown, sizeof unknown);

  EXPECT_THAT(ibv_attach_counters_point_flow(counters, &point, nullptr),
              FailsWith(ENOTSUP) || FailsWith(EINVAL));
}

CASE(counters_outlive_their_flow, should("Destroying counters is refused until their flow is gone"),
     basis(man("ibv_create_counters.3", "the user should detach counters before destroying them")),
     needs(flow_steering, raw_packet, multicast, exclusive_device)) {
  const CountedFlow counted;

  ASSERT_THAT(counted.counters.destroy(), ReturnsPositiveErrno());

  ASSERT_THAT(counted.flow.destroy(), Succeeds());
  EXPECT_THAT(counted.counters.destroy(), Succeeds());
}

CASE(dropped_frames_are_counted, must("A flow that both drops and counts counts what it drops"),
     basis(man("ibv_create_flow.3", "on a match, the flow's actions are carried out")),
     needs(looped_frames, exclusive_device)) {
  const auto counters = counters_with({{IBV_COUNTER_PACKETS, 0}});
  const ibv_flow_spec_action_drop drop{IBV_FLOW_SPEC_ACTION_DROP, sizeof(drop)};
  Rule{}
      .with(frames_to(group_mac(), experimental_type))
      .with(count_in(counters))
      .with(drop)
      .attach_to(ready_raw_qp());

  send_frames({frame(), frame()});

  EXPECT_EQ(settled_value(counters, 0, 2), 2U);
}
