// Calling ibv_query_port and ibv_query_port_speed.
#include "conform/conform.h"
#include "numbers.h"

using namespace conform;

namespace {

const Source returns_attributes =
    man("ibv_query_port.3", "returns the attributes of the numbered port, or else an errno");

// The fields that every release has, less the counters, which traffic can change.
Bytes fields_of(ibv_port_attr attr) {
  attr.bad_pkey_cntr = attr.qkey_viol_cntr = 0;
  return bytes_at(&attr, offsetof(ibv_port_attr, flags) + sizeof attr.flags);
}

}  // namespace

CASE(every_port_can_be_queried,
     must("Each port from 1 to phys_port_cnt can be queried, and has a known state and link layer"),
     basis(returns_attributes, man("ibv_query_port.3", "link_layer has one of three values")),
     tags("field-report", "smoke")) {
  ASSERT_GE(device().attr.phys_port_cnt, 1);
  for (int number = 1; number <= device().attr.phys_port_cnt; ++number) {
    ibv_port_attr attr{};

    ASSERT_THAT(ibv_query_port(device().context, number, &attr), Succeeds()) << "port " << number;

    EXPECT_LE(attr.state, IBV_PORT_ACTIVE_DEFER);
    EXPECT_LE(int{attr.link_layer}, int{IBV_LINK_LAYER_ETHERNET});
  }
}

CASE(a_missing_port_is_refused,
     must("ibv_query_port returns an errno for a port that the device does not have"),
     basis(returns_attributes)) {
  for (const int number : missing_ports()) {
    ibv_port_attr attr{};

    EXPECT_THAT(ibv_query_port(device().context, number, &attr), ReturnsPositiveErrno()) << number;
  }
}

CASE(every_field_is_filled_in, must("ibv_query_port sets every field, whatever the structure held"),
     basis(returns_attributes)) {
  ibv_port_attr attr;
  std::memset(&attr, 0xff, sizeof attr);

  ASSERT_THAT(ibv_query_port(device().context, device().port_number, &attr), Succeeds());

  EXPECT_THAT(fields_of(attr), Holds(fields_of(device().port)));
}

CASE(the_exported_function_keeps_to_the_old_structure,
     should("The function behind the ibv_query_port macro gives the same attributes, and writes "
            "only the structure's first 48 bytes"),
     basis(practice("programs built before the structure grew call the function directly"))) {
  constexpr size_t old_size = 48;
  std::array<ibv_port_attr, 2> room{};
  std::memset(room.data(), 0xff, sizeof room);
  auto* old = reinterpret_cast<_compat_ibv_port_attr*>(room.data());

  ASSERT_THAT((ibv_query_port)(device().context, device().port_number, old), Succeeds());

  EXPECT_THAT(fields_of(room[0]), Holds(fields_of(device().port)));
  EXPECT_THAT(bytes_at(room.data(), sizeof room).slice(old_size, old_size),
              Holds(filled(old_size, 0xff)));
}

CASE(an_active_port_has_bandwidth,
     should("ibv_query_port_speed gives an active port a bandwidth above 0"),
     basis(man("ibv_query_port_speed.3", "it reports the port's effective bandwidth")),
     needs(library_call("ibv_query_port_speed", 62))) {
#if CONFORM_RDMA_CORE >= 62
  uint64_t speed = 0;

  const Status queried = ibv_query_port_speed(device().context, device().port_number, &speed);

  if (queried.not_supported()) unsupported("the device does not report its bandwidth");
  ASSERT_THAT(queried, Succeeds());
  EXPECT_GT(speed, 0);
#else
  skip_without_header("ibv_query_port_speed", 62);
#endif
}
