// Which addresses a listener answers on. A wildcard reaches beyond the port, so these need the lab.
#include "../connect/refusal.h"
#include "conform/conform.h"

using namespace conform;

namespace {

const Source on_all_devices =
    man("rdma_listen.3", "an id that is bound to a port alone listens on all devices");
const Source v6_only = man("rdma_set_option.3", "RDMA_OPTION_ID_AFONLY sets IPV6_V6ONLY");

Owned<rdma_cm_id> wildcard_listener(int family, std::optional<int> family_only = {}) {
  Owned<rdma_cm_id> id = create_id(create_event_channel());
  if (family_only) {
    require(set_id_option(id, RDMA_OPTION_ID_AFONLY, *family_only), "rdma_set_option");
  }
  require(rdma_bind_addr(id, Address::wildcard(family).get()), "rdma_bind_addr");
  ASSERT_THAT(rdma_listen(id, 4), Succeeds());
  return id;
}

// The id of the request that the listener gets when the far end calls that host.
Owned<rdma_cm_id> call(rdma_cm_id* listener, const Address& host) {
  const auto client = CmPeer::resolved(host.with_port(local_address(listener).port()));
  client.create_qp();
  ASSERT_THAT(client.connect(), Succeeds());
  CmEvent request, refusal;
  eventually(
      [&] {
        request = next_cm_event(listener->channel, at_once);
        if (!request.arrived) refusal = client.next_event(at_once);
        return request.arrived || refusal.arrived;
      },
      cm_patience);
  ASSERT_FALSE(refusal.arrived) << refusal.symbol();
  ASSERT_THAT(request, Reports(RDMA_CM_EVENT_CONNECT_REQUEST));
  Owned<rdma_cm_id> id = own(request.raw.id);
  SETUP_THAT(rdma_reject(id, nullptr, 0), Succeeds());
  require_cm_event(client.next_event(), RDMA_CM_EVENT_REJECTED);
  return id;
}

}  // namespace

CASE(a_request_is_bound_to_the_address_called,
     must("A wildcard listener's request is bound to the address that was called, and its device"),
     basis(on_all_devices, man("rdma_accept.3", "a request's id is bound to a specific device")),
     needs(connection_manager, lab), each(ip_family)) {
  const auto listener = wildcard_listener(*ip_family);
  const Address host = device().ip_address(*ip_family);

  const auto id = call(listener, host);

  ASSERT_NE(id->verbs, nullptr);
  EXPECT_EQ(ibv_get_device_name(id->verbs->device), device_name());
  EXPECT_EQ(local_address(id).host(), host.host());
}

CASE(a_later_device_is_served_too,
     should("A wildcard listener also gets requests on a device that is added while it listens"),
     basis(on_all_devices, practice("servers outlive the reload of a driver")),
     needs(connection_manager, lab, one_process), tags("disruptive"), deadline(60)) {
  const auto listener = wildcard_listener(AF_INET);
  const auto spare = lab_control({"add-spare", device_name()});
  Peer::run([](std::string& name, std::string& address) { switch_device(name, address); },
            spare.at(0), spare.at(1));

  const auto id = call(listener, Address::parse(spare.at(1)).value());

  EXPECT_EQ(ibv_get_device_name(id->verbs->device), spare.at(0));
}

CASE(without_afonly_ipv6_serves_ipv4,
     should("With AFONLY off, a listener on the IPv6 wildcard gets requests over IPv4"),
     basis(v6_only, practice("a server opens one listener for both families")),
     needs(connection_manager, lab)) {
  const auto listener = wildcard_listener(AF_INET6, 0);

  const auto id = call(listener, device().ip_address(AF_INET));

  require_on_tested_port(id);
}

CASE(with_afonly_each_family_has_its_listener,
     must("With AFONLY on, an IPv6 and an IPv4 wildcard share a port, each getting its own family"),
     basis(v6_only), needs(connection_manager, lab)) {
  const auto ipv6 = wildcard_listener(AF_INET6, 1);
  const auto ipv4 = create_id(create_event_channel());
  const Address same_port = Address::wildcard(AF_INET).with_port(local_address(ipv6).port());

  ASSERT_THAT(rdma_bind_addr(ipv4, same_port.get()), Succeeds());
  ASSERT_THAT(rdma_listen(ipv4, 4), Succeeds());

  require_on_tested_port(call(ipv4, device().ip_address(AF_INET)));
  require_on_tested_port(call(ipv6, device().ip_address(AF_INET6)));
}

CASE(a_specific_listener_ignores_other_addresses,
     must("A listener on one address gets no request that is made to another address of its port"),
     basis(man("rdma_listen.3", "a listen is restricted to the address that the id is bound to")),
     needs(connection_manager, lab), each(ip_family)) {
  const auto server = CmPeer::listening({.family = *ip_family});
  const Address other = far_address(*ip_family == AF_INET ? AF_INET6 : AF_INET);

  EXPECT_THAT(try_to_connect(other.with_port(server.address().port())), DoesNotConnect());

  EXPECT_THAT(server.next_event(at_once), NoCmEvent());
}
