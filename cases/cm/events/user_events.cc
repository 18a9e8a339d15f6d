// The events that rdma-core 60 lets a program cause without any peer.
#include "../address/ip_entry.h"
#include "../address/resolving.h"
#include "conform/conform.h"

using namespace conform;

namespace {

const Source writes_an_event = man(
    "rdma_write_cm_event.3", "puts a user event, with status and argument, on the id's channel");

#if CONFORM_RDMA_CORE >= 60
// Both calls use the same kernel command, which older kernels refuse.
Owned<rdma_cm_id> id_that_takes_user_events() {
  Owned<rdma_cm_id> id = bound_id(create_event_channel());
  if (rdma_write_cm_event(id, RDMA_CM_EVENT_USER, 0, 0) != 0) {
    skip("the kernel refuses rdma_write_cm_event: use one that has it");
  }
  require_cm_event(id->channel, RDMA_CM_EVENT_USER);
  return id;
}
#endif

}  // namespace

CASE(a_written_event_arrives,
     must("rdma_write_cm_event gives the id's channel a user event with that status and argument"),
     basis(writes_an_event), needs(connection_manager, library_call("rdma_write_cm_event", 60)),
     tags("library")) {
#if CONFORM_RDMA_CORE >= 60
  const auto id = id_that_takes_user_events();
  constexpr uint64_t argument = 0x8877665544332211;

  ASSERT_THAT(rdma_write_cm_event(id, RDMA_CM_EVENT_USER, -17, argument), Succeeds());

  ASSERT_TRUE(readable(id->channel->fd));
  rdma_cm_event* event = nullptr;
  ASSERT_THAT(rdma_get_cm_event(id->channel, &event), Succeeds());
  EXPECT_EQ(event->event, RDMA_CM_EVENT_USER);
  EXPECT_TRUE(event->id == id.get());
  EXPECT_EQ(event->status, -17);
  EXPECT_EQ(event->param.arg, argument);
  SETUP_THAT(rdma_ack_cm_event(event), Succeeds());
#else
  skip_without_header("rdma_write_cm_event", 60);
#endif
}

CASE(only_user_events_can_be_written,
     should("rdma_write_cm_event refuses an event of another type than RDMA_CM_EVENT_USER"),
     basis(man("rdma_write_cm_event.3", "RDMA_CM_EVENT_USER is the only valid event")),
     needs(connection_manager, library_call("rdma_write_cm_event", 60)), tags("library")) {
#if CONFORM_RDMA_CORE >= 60
  const auto id = id_that_takes_user_events();

  EXPECT_THAT(rdma_write_cm_event(id, RDMA_CM_EVENT_ESTABLISHED, 0, 0), Fails());

  EXPECT_FALSE(readable(id->channel->fd, at_once));
#else
  skip_without_header("rdma_write_cm_event", 60);
#endif
}

CASE(
    a_lookup_ends_in_an_event,
    must("rdma_resolve_addrinfo reports an event, after which rdma_query_addrinfo has the address"),
    basis(man("rdma_resolve_addrinfo.3", "is rdma_getaddrinfo with its result as an event"),
          man("rdma_query_addrinfo.3", "returns the result of a successful resolution")),
    needs(connection_manager, library_call("rdma_resolve_addrinfo", 60)), tags("library")) {
#if CONFORM_RDMA_CORE >= 60
  const auto id = id_that_takes_user_events();
  const Address expected = far_address().with_port(7471);  // nothing is sent there
  rdma_addrinfo hints{};
  hints.ai_flags = RAI_NUMERICHOST | RAI_NOROUTE;
  hints.ai_port_space = RDMA_PS_TCP;

  ASSERT_THAT(rdma_resolve_addrinfo(id, expected.host().c_str(), "7471", &hints), Succeeds());

  ASSERT_THAT(next_cm_event(id->channel), Reports(RDMA_CM_EVENT_ADDRINFO_RESOLVED));
  rdma_addrinfo* info = nullptr;
  ASSERT_THAT(rdma_query_addrinfo(id, &info), Succeeds());
  EXPECT_TRUE(Address(ip_entry(own(info))->ai_dst_addr) == expected);
#else
  skip_without_header("rdma_resolve_addrinfo", 60);
#endif
}
