// Cases whose far end may be on another host, and needs no working device there.
#include <csignal>

#include "conform/conform.h"

using namespace conform;

namespace {

auto made_up() { return basis(man("ibv_query_port.3", "made up for the project's own tests")); }

const Parameter<int> factor{{"twice", 2}};

const Need usual_name = capability("usual_name", [] {
  if (device_name() != "fake0") unsupported("the device has another name");
});

}  // namespace

CASE(names_both_devices, observe("Where the ends are"), made_up(), needs(fresh_process)) {
  record("near", device_name());
  record("far", Peer::run([] { return device_name(); }));
}

CASE(passes_megabytes, must("Values arrive whole"), made_up(), each(factor)) {
  const Bytes bytes = pattern((3 << 20) + 1);

  EXPECT_THAT(Peer::run([](Bytes& same) { return same; }, bytes), Holds(bytes));
  EXPECT_EQ(Peer::run([](int number) { return number * *factor; }, 21), 42);
}

CASE(needs_a_feature, must("Both ends have it"), made_up(), needs(usual_name)) {
  EXPECT_EQ(Peer::run([] { return device_name(); }), "fake0");
}

CASE(kills_it, must("The near end lives on"), made_up(), needs(killable_peer)) {
  const pid_t far = Peer::run([] { return getpid(); });

  Peer::kill();

  EXPECT_EQ(kill(far, 0), -1);
}

CASE(crashes_there, must("Nothing is judged"), made_up(), needs(killable_peer)) {
  Peer::run([] { raise(SIGSEGV); });
}
