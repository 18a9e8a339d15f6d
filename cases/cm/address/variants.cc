// Binding, resolving and listening across address families, port spaces and synchronous ids.
#include "../connect/handshake.h"
#include "../datagram/service.h"
#include "ip_entry.h"

using namespace conform;

namespace {

const Source synchronous_ids = man(
    "rdma_create_id.3", "without a channel, each operation blocks and leaves its event in the id");
const Source like_sockets =
    practice("programs use the addresses and ports of ids as those of sockets");

// A listener at this end that asks for one port, or for any with port 0.
struct Listener {
  Listener(const Address& address, rdma_port_space space) : id(create_id(channel, space)) {
    status = rdma_bind_addr(id, address.get());
    if (status.ok()) status = rdma_listen(id, 4);
  }

  // Whether a request from the far end comes to this listener, which rejects it.
  bool is_reached() const {
    const CmPeer client = CmPeer::resolved(local_address(id), {.space = id->ps});
    client.create_qp({.type = id->ps == RDMA_PS_UDP ? ud : rc});
    require(client.connect(), "rdma_connect");
    const CmEvent event = next_cm_event(channel);
    if (!Reports(RDMA_CM_EVENT_CONNECT_REQUEST).met_by(event)) return false;
    require(rdma_reject(own(event.raw.id), nullptr, 0), "rdma_reject");
    SETUP_TRUE(client.next_event().arrived);
    return event.raw.listen_id == id.get();
  }

  Owned<rdma_event_channel> channel = create_event_channel();
  Owned<rdma_cm_id> id;
  Status status;
};

// Two listeners with one port number. Another program may hold that number for the second.
std::pair<Listener, Listener> on_one_port(int family, rdma_port_space space) {
  for (int attempt = 1;; ++attempt) {
    const Listener first(device().ip_address(AF_INET), RDMA_PS_TCP);
    require(first.status, "rdma_listen");
    const Listener second(device().ip_address(family).with_port(local_address(first.id).port()),
                          space);
    if (second.status.error() == EADDRINUSE && attempt < 3) continue;
    ASSERT_THAT(second.status, Succeeds());
    return {first, second};
  }
}

Address with_dirty_padding(const Address& address) {
  const Address copy = address;
  auto* ipv4 = reinterpret_cast<sockaddr_in*>(copy.get());
  fill_with_garbage(static_cast<void*>(ipv4->sin_zero), sizeof ipv4->sin_zero);
  return copy;
}

#if CONFORM_RDMA_CORE >= 60
auto start_lookup(rdma_cm_id* id, const std::string& node, int flags) {
  return in_background([=] {
    const rdma_addrinfo hints{.ai_flags = flags, .ai_port_space = RDMA_PS_TCP};
    return Status(rdma_resolve_addrinfo(id, node.empty() ? nullptr : node.c_str(), "7471", &hints));
  });
}
#endif

}  // namespace

CASE(each_family_has_its_listener,
     should("Listeners on a port's IPv4 and IPv6 addresses share a port number, and each gets the "
            "requests of its family"),
     basis(like_sockets), needs(connection_manager, rc_qp)) {
  const auto [ipv4, ipv6] = on_one_port(AF_INET6, RDMA_PS_TCP);

  EXPECT_TRUE(ipv6.is_reached());
  EXPECT_TRUE(ipv4.is_reached());
}

CASE(a_listener_outlives_that_of_the_other_family,
     should("Destroying the listener of one family leaves the other's on that port number working"),
     basis(like_sockets), needs(connection_manager, rc_qp), each(ip_family)) {
  const auto [ipv4, ipv6] = on_one_port(AF_INET6, RDMA_PS_TCP);

  ASSERT_THAT((*ip_family == AF_INET ? ipv6 : ipv4).id.destroy(), Succeeds());

  EXPECT_TRUE((*ip_family == AF_INET ? ipv4 : ipv6).is_reached());
}

CASE(each_port_space_has_its_listener,
     should("A connected and a datagram listener with one port number each get their own requests"),
     basis(like_sockets), needs(datagram_service, rc_qp)) {
  const auto [connected, datagram] = on_one_port(AF_INET, RDMA_PS_UDP);

  EXPECT_TRUE(datagram.is_reached());
  EXPECT_TRUE(connected.is_reached());
}

CASE(a_port_serves_one_listener_after_another,
     should("Each of several listeners that take one address and port in turn gets its requests"),
     basis(like_sockets), needs(connection_manager, rc_qp)) {
  Address address = device().ip_address();
  for (int i = 0; i < 3; ++i) {
    const Listener earlier(address, RDMA_PS_TCP);
    require(earlier.status, "rdma_listen");
    address = local_address(earlier.id);
    require(earlier.id.destroy(), "rdma_destroy_id");
  }

  const Listener last(address, RDMA_PS_TCP);

  ASSERT_THAT(last.status, Succeeds());
  EXPECT_TRUE(last.is_reached());
}

CASE(the_padding_of_an_address_is_ignored,
     should("A listener and a client whose addresses have garbage in sin_zero find each other"),
     basis(like_sockets), needs(connection_manager, rc_qp)) {
  const Listener listener(with_dirty_padding(device().ip_address(AF_INET)), RDMA_PS_TCP);
  const auto client = bound_id(create_event_channel(), AF_INET);
  const Address destination = with_dirty_padding(far_address(AF_INET));

  ASSERT_THAT(listener.status, Succeeds());
  ASSERT_THAT(rdma_resolve_addr(client, nullptr, destination.get(), resolve_timeout()), Succeeds());

  EXPECT_THAT(next_cm_event(client->channel), Reports(RDMA_CM_EVENT_ADDR_RESOLVED));
  EXPECT_TRUE(listener.is_reached());
}

CASE(
    a_synchronous_id_resolves_in_every_port_space,
    must(
        "A synchronous id of the UDP or IB port space returns from each resolution with its event"),
    basis(synchronous_ids), needs(datagram_service), each(ip_family)) {
  for (const rdma_port_space space : {RDMA_PS_UDP, RDMA_PS_IB}) {
    const auto id = create_id(nullptr, space);
    bind_here(id, *ip_family);

    ASSERT_THAT(rdma_resolve_addr(id, nullptr, far_address(*ip_family).get(), resolve_timeout()),
                Succeeds());
    ASSERT_TRUE(id->event && id->event->event == RDMA_CM_EVENT_ADDR_RESOLVED);
    ASSERT_THAT(rdma_resolve_route(id, resolve_timeout()), Succeeds());
    ASSERT_TRUE(id->event && id->event->event == RDMA_CM_EVENT_ROUTE_RESOLVED);
  }
}

CASE(a_refused_synchronous_call_does_not_wait,
     should("A synchronous id returns from calls that come too early, and can then be resolved"),
     basis(synchronous_ids), needs(connection_manager), tags("library")) {
  const auto id = bound_id(nullptr);

  const auto refusals = in_background([id] {
    rdma_conn_param parameters{};
    return rdma_connect(id, &parameters) != 0 && rdma_disconnect(id) != 0 &&
           rdma_reject(id, nullptr, 0) != 0 && rdma_establish(id) != 0;
  });

  ASSERT_TRUE(refusals.finished());
  EXPECT_TRUE(refusals.result());
  EXPECT_THAT(rdma_resolve_addr(id, nullptr, far_address().get(), resolve_timeout()), Succeeds());
}

CASE(a_synchronous_listener_serves_a_lookup,
     should("rdma_get_request and rdma_accept on a synchronous datagram listener answer a lookup"),
     basis(synchronous_ids), needs(datagram_service)) {
  const auto listener = create_id(nullptr, RDMA_PS_UDP);
  bind_here(listener);
  require(rdma_listen(listener, 4), "rdma_listen");
  const CmPeer client = CmPeer::resolved(local_address(listener), {.space = RDMA_PS_UDP});
  require(client.connect(), "rdma_connect");
  SETUP_TRUE(readable(listener->channel->fd, cm_patience));
  rdma_cm_id* request = nullptr;
  ASSERT_THAT(rdma_get_request(listener, &request), Succeeds());
  const QueuePair qp({.type = ud}, {.id = own(request)});

  const auto accepting = in_background([request] { return Status(rdma_accept(request, nullptr)); });

  ASSERT_TRUE(accepting.finished());
  EXPECT_THAT(accepting.result(), Succeeds());
  EXPECT_THAT(client.next_event(), Reports(RDMA_CM_EVENT_ESTABLISHED));
}

CASE(a_synchronous_lookup_of_a_name_returns,
     should("rdma_resolve_addrinfo on a synchronous id returns, with the address or an error"),
     basis(synchronous_ids), needs(connection_manager, library_call("rdma_resolve_addrinfo", 60)),
     tags("library")) {
#if CONFORM_RDMA_CORE >= 60
  const auto id = bound_id(nullptr);
  if (rdma_write_cm_event(bound_id(create_event_channel()), RDMA_CM_EVENT_USER, 0, 0) != 0) {
    skip("the kernel refuses rdma_write_cm_event: use one that has it");
  }

  const auto lookup =
      start_lookup(id, far_address().host(), RAI_DNS | RAI_NUMERICHOST | RAI_NOROUTE);

  ASSERT_TRUE(lookup.finished(cm_patience));
  ASSERT_THAT(lookup.result(), Succeeds());
  rdma_addrinfo* info = nullptr;
  ASSERT_THAT(rdma_query_addrinfo(id, &info), Succeeds());
  EXPECT_TRUE(Address(ip_entry(own(info))->ai_dst_addr) == far_address().with_port(7471));
#else
  skip_without_header("rdma_resolve_addrinfo", 60);
#endif
}

CASE(a_synchronous_lookup_of_a_service_returns,
     should("rdma_resolve_addrinfo with RAI_SA returns on a synchronous id, whatever the answer"),
     basis(synchronous_ids, man("rdma_resolve_addrinfo.3", "RAI_SA asks the subnet administrator")),
     needs(connection_manager, library_call("rdma_resolve_addrinfo", 60)), deadline(40),
     tags("library")) {
#if CONFORM_RDMA_CORE >= 60
  const auto id = bound_id(nullptr);

  for (const int flags : {RAI_SA, RAI_SA | RAI_DNS}) {
    ASSERT_TRUE(start_lookup(id, "", flags).finished(3 * cm_patience));
  }
#else
  skip_without_header("rdma_resolve_addrinfo", 60);
#endif
}
