// Binding and resolving AF_IB addresses, and routes that the subnet administrator does not have.
#include "gid_address.h"

using namespace conform;

namespace {

const Source service_ids =
    header("rdma_cma.h", "a service id is a port space's prefix and a port of 16 bits");
const Source route_error = man("rdma_get_cm_event.3", "ROUTE_ERROR: route resolution failed");

Owned<rdma_cm_id> new_id(rdma_port_space space = RDMA_PS_IB) {
  return create_id(create_event_channel(), space);
}

GidAddress nowhere() { return GidAddress(RDMA_PS_IB, 7471).with_gid(unassigned_gid()); }

}  // namespace

CASE(a_gid_binds_to_its_port, should("Binding to a port's GID binds the id to that port"),
     basis(names_by_gid, man("rdma_bind_addr.3", "a specific address binds the id to a device")),
     needs(af_ib), tags("library")) {
  const auto id = new_id();

  ASSERT_THAT(rdma_bind_addr(id, GidAddress().get()), Succeeds());

  ASSERT_TRUE(id->verbs != nullptr);
  EXPECT_TRUE(ibv_get_device_name(id->verbs->device) == device_name());
  EXPECT_TRUE(id->port_num == own_port());
  EXPECT_TRUE(local_gid_address(id).has_gid(device().gid().gid));
}

CASE(a_foreign_gid_does_not_bind, should("Binding to a GID that no local port has fails"),
     basis(names_by_gid, practice("as with an IP address, a mistyped source is found at once")),
     needs(af_ib), tags("library")) {
  EXPECT_THAT(rdma_bind_addr(new_id(), GidAddress().with_gid(unassigned_gid()).get()), Fails());
}

CASE(an_open_service_id_is_filled_in,
     should("Binding with a service id mask of 0 picks a whole service id in the id's port space, "
            "whose low 16 bits are the id's port"),
     basis(names_by_gid, service_ids), needs(af_ib), tags("library")) {
  for (const rdma_port_space space : {RDMA_PS_IB, RDMA_PS_TCP, RDMA_PS_UDP}) {
    const auto id = new_id(space);
    const GidAddress open;
    open.raw.sib_sid = open.raw.sib_sid_mask = 0;

    ASSERT_THAT(rdma_bind_addr(id, open.get()), Succeeds());

    const GidAddress bound = local_gid_address(id);
    EXPECT_EQ(hex(bound.service_id() >> 16), hex(space));
    EXPECT_EQ(hex(bound.raw.sib_sid_mask), hex(UINT64_MAX));
    EXPECT_TRUE(rdma_get_src_port(id) != 0);
    EXPECT_TRUE(be16toh(rdma_get_src_port(id)) == (bound.service_id() & RDMA_IB_IP_PORT_MASK));
  }
}

CASE(a_service_id_has_one_owner,
     should("A service id that is bound on a GID cannot be bound there again until its id is gone"),
     basis(names_by_gid, practice("a request names its listener by the service id alone")),
     needs(af_ib), tags("library")) {
  const auto owner = new_id();
  SETUP_THAT(rdma_bind_addr(owner, GidAddress().get()), Succeeds());
  const GidAddress taken = local_gid_address(owner);

  EXPECT_THAT(rdma_bind_addr(new_id(), taken.get()), FailsWith(EADDRINUSE));

  SETUP_THAT(owner.destroy(), Succeeds());
  EXPECT_THAT(rdma_bind_addr(new_id(), taken.get()), Succeeds());
}

CASE(a_service_id_belongs_to_a_port_space,
     should(
         "An RDMA_PS_TCP id cannot bind a service id of RDMA_PS_UDP, though an RDMA_PS_IB id can"),
     basis(service_ids, man("rdma_create_id.3", "RDMA_PS_IB provides for any InfiniBand service")),
     needs(af_ib), tags("library")) {
  const GidAddress of_udp(RDMA_PS_UDP);

  EXPECT_THAT(rdma_bind_addr(new_id(RDMA_PS_TCP), of_udp.get()), Fails());
  EXPECT_THAT(rdma_bind_addr(new_id(RDMA_PS_IB), of_udp.get()), Succeeds());
}

CASE(a_gid_resolves_to_itself,
     should("Resolving an AF_IB address gives ADDR_RESOLVED with that GID and P_Key in the route"),
     basis(names_by_gid, practice("programs use AF_IB on fabrics that run no IPoIB")), needs(af_ib),
     tags("library")) {
  const auto id = new_id();

  ASSERT_THAT(resolve_gid(id, GidAddress(), nowhere()), Succeeds());

  ASSERT_THAT(next_cm_event(id->channel), Reports(RDMA_CM_EVENT_ADDR_RESOLVED));
  const rdma_ib_addr& resolved = id->route.addr.addr.ibaddr;
  EXPECT_TRUE(bytes_of(resolved.dgid) == bytes_of(unassigned_gid()));
  EXPECT_TRUE(bytes_of(resolved.sgid) == bytes_of(device().gid().gid));
  EXPECT_TRUE(resolved.pkey == GidAddress().raw.sib_pkey);
}

CASE(the_subnet_prefix_picks_the_source,
     should("Without a source, resolving a GID binds the id to a port with that subnet prefix"),
     basis(names_by_gid, man("rdma_resolve_addr.3", "without a source it binds to a device")),
     needs(af_ib), tags("library"), deadline(60)) {
  // The lab's ports come up so fast that two of the kernel's ib_cache_update() can overlap, and the
  // slower one leaves "not active" in its cache. Any later event puts that right.
  if (has(lab)) assign_pkeys(own_port(), {foreign_pkey()});
  const auto id = new_id();

  ASSERT_THAT(rdma_resolve_addr(id, nullptr, nowhere().get(), scaled_milliseconds(patience)),
              Succeeds());

  ASSERT_THAT(next_cm_event(id->channel), Reports(RDMA_CM_EVENT_ADDR_RESOLVED));
  ASSERT_TRUE(id->verbs != nullptr);
  ibv_gid first{};
  require(ibv_query_gid(id->verbs, id->port_num, 0, &first), "ibv_query_gid");
  EXPECT_TRUE(first.global.subnet_prefix == unassigned_gid().global.subnet_prefix);
  EXPECT_TRUE(local_gid_address(id).has_gid(first));
}

CASE(getaddrinfo_reads_a_gid,
     must("With RAI_FAMILY and AF_IB, rdma_getaddrinfo reads a numeric node as a GID"),
     basis(man("rdma_getaddrinfo.3",
               "RAI_FAMILY makes ai_family, which may be AF_IB, the hint "
               "by which the node is read"),
           names_by_gid),
     needs(af_ib), tags("library")) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  SETUP_TRUE(inet_ntop(AF_INET6, &device().gid().gid, text.data(), text.size()));
  const rdma_addrinfo hints{.ai_flags = RAI_FAMILY | RAI_NUMERICHOST | RAI_NOROUTE,
                            .ai_family = AF_IB,
                            .ai_qp_type = IBV_QPT_RC,
                            .ai_port_space = RDMA_PS_IB};
  rdma_addrinfo* found = nullptr;

  ASSERT_THAT(rdma_getaddrinfo(text.data(), "7471", &hints, &found), Succeeds());

  const auto info = own(found);
  ASSERT_EQ(info->ai_family, AF_IB);
  ASSERT_GE(info->ai_dst_len, sizeof(sockaddr_ib));
  EXPECT_TRUE(GidAddress(info->ai_dst_addr).has_gid(device().gid().gid));
}

CASE(an_unknown_gid_gives_route_error,
     must("Resolving the route to a GID that no port has gives ROUTE_ERROR with a status other "
          "than 0"),
     basis(route_error, man("rdma_get_cm_event.3", "status is not 0 if the operation failed")),
     needs(af_ib), tags("library")) {
  const CmEvent event = query_route(id_towards(nowhere()));

  ASSERT_THAT(event, Reports(RDMA_CM_EVENT_ROUTE_ERROR));
  EXPECT_NE(event.status(), 0);
}

CASE(a_foreign_partition_gives_route_error,
     should("There is no route in a partition that the port is not in, even to the port itself"),
     basis(route_error, practice("the administrator gives paths only within a shared partition")),
     needs(af_ib), tags("library")) {
  const auto id = id_towards(GidAddress(RDMA_PS_IB, 7471).with_pkey(foreign_pkey()));

  EXPECT_THAT(query_route(id), Reports(RDMA_CM_EVENT_ROUTE_ERROR));
}

CASE(a_synchronous_route_error_is_returned,
     must("On a synchronous id, rdma_resolve_route returns -1 and sets errno if there is no route"),
     basis(man("rdma_create_id.3", "a synchronous call blocks until its operation completes"),
           man("rdma_resolve_route.3", "an error gives -1, with errno set")),
     needs(af_ib), tags("library")) {
  const auto id = create_id(nullptr, RDMA_PS_IB);
  require(resolve_gid(id, GidAddress(), nowhere()), "rdma_resolve_addr");
  errno = 0;

  EXPECT_THAT(rdma_resolve_route(id, scaled_milliseconds(patience)), ReturnsMinusOneAndSetsErrno());
}

CASE(a_route_error_can_be_retried,
     should("After ROUTE_ERROR an id has no route and cannot connect, but can ask again"),
     basis(route_error, practice("programs retry while a subnet manager is taking over")),
     needs(af_ib), tags("library")) {
  const auto id = id_towards(nowhere());
  require_cm_event(query_route(id), RDMA_CM_EVENT_ROUTE_ERROR);
  rdma_conn_param parameters = CmParameters{.qp_num = 2}.conn_param();

  EXPECT_EQ(id->route.num_paths, 0);
  EXPECT_THAT(rdma_connect(id, &parameters), Fails());

  ASSERT_THAT(rdma_resolve_route(id, scaled_milliseconds(patience)), Succeeds());
  EXPECT_THAT(next_cm_event(id->channel), Reports(RDMA_CM_EVENT_ROUTE_ERROR));
}
