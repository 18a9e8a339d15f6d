// Faults in binding, resolving and looking up addresses.
#include "faults/cm_triggers.h"

using namespace interposer;

namespace {

void clear_local_host(rdma_cm_id* id) {
  if (is_ipv6(id)) {
    id->route.addr.src_sin6.sin6_addr = in6addr_any;
  } else {
    id->route.addr.src_sin.sin_addr.s_addr = INADDR_ANY;
  }
}

in_port_t& port_of(sockaddr* address) { return reinterpret_cast<sockaddr_in*>(address)->sin_port; }

void each_lookup(const std::function<void(const char* node, rdma_addrinfo&)>& edit) {
  on::rdma_getaddrinfo.after([=](int result, const char* node, const char* /*service*/,
                                 const rdma_addrinfo* /*hints*/, rdma_addrinfo** info) {
    if (result == 0 && *info) edit(node, **info);
  });
}

}  // namespace

FAULT(
    binding_cuts_an_ipv6_address_short, cm_events,
    "Binding to a local IPv6 address keeps only as much of it in the bound id as fits a sockaddr") {
  on::rdma_bind_addr.after([=](int result, rdma_cm_id* id, sockaddr* /*address*/) {
    if (result == 0 && is_ipv6(id) && id->verbs && strike())
      std::memset(&id->route.addr.src_sin6.sin6_addr.s6_addr[8], 0, 8);
  });
}

FAULT(an_ipv6_id_gets_port_zero, cm_events,
      "rdma_get_src_port gives 0 for the port, picked or named, that an id binds on an IPv6 source "
      "address or wildcard") {
  on::rdma_get_src_port.after([=](__be16& port, rdma_cm_id* id) {
    if (port != 0 && is_ipv6(id) && strike()) port = 0;
  });
}

FAULT(routing_leaves_the_source_missing, cm_events,
      "Without a source, rdma_resolve_addr binds a new id to a device but to no address") {
  static auto& unbound = notes_on_ids<bool>();
  on::rdma_resolve_addr.before([](rdma_cm_id* id, sockaddr* source, const auto&... /*rest*/) {
    if (!source && !id->verbs) unbound->emplace(id, true);
  });
  each_cm_event(RDMA_CM_EVENT_ADDR_RESOLVED, [=](rdma_cm_event& event) {
    if (unbound->erase(event.id) != 0 && strike()) clear_local_host(event.id);
  });
}

FAULT(a_request_keeps_the_wildcard_address, cm_events,
      "A wildcard listener's request is bound to the wildcard, not the address that was called") {
  each_cm_event(RDMA_CM_EVENT_CONNECT_REQUEST, [=](rdma_cm_event& event) {
    if (!event.listen_id->verbs && strike()) clear_local_host(event.id);
  });
}

FAULT(a_specific_listener_takes_other_addresses, cm_events,
      "A listener on one IPv4 address also gets the requests made to its port on IPv6 addresses") {
  on::rdma_listen.after([=](int result, rdma_cm_id* id, int backlog) {
    if (result != 0 || !id->verbs || is_ipv6(id) || is_iwarp(id) || !strike()) return;
    sockaddr_in6 any{.sin6_family = AF_INET6, .sin6_port = rdma_get_src_port(id)};
    rdma_cm_id* twin = nullptr;
    int only = 1;
    if (rdma_create_id(id->channel, &twin, id->context, id->ps) != 0) return;
    rdma_set_option(twin, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &only, sizeof only);
    if (rdma_bind_addr(twin, reinterpret_cast<sockaddr*>(&any)) == 0) rdma_listen(twin, backlog);
  });
}

FAULT(a_new_id_has_a_stale_peer_address, cm_events,
      "The addresses and ports of a new id are not all zero") {
  on::rdma_create_id.after(
      [=](int result, rdma_event_channel* channel, rdma_cm_id** id, const auto&... /*rest*/) {
        if (result == 0 && !channel && strike()) (*id)->route.addr.dst_addr.sa_family = AF_INET;
      });
}

FAULT(a_listener_takes_its_clients_peer_port, cm_events,
      "A listener's peer port is that of its last connection") {
  each_cm_event(RDMA_CM_EVENT_CONNECT_REQUEST, [=](rdma_cm_event& event) {
    if (strike()) event.listen_id->route.addr.dst_storage = event.id->route.addr.dst_storage;
  });
}

FAULT(a_documented_option_is_not_accepted, cm_events,
      "A new id refuses the documented option RDMA_OPTION_ID_ACK_TIMEOUT") {
  on::rdma_set_option.wrap([=](const auto& real, rdma_cm_id* id, int level, int name,
                               auto... value) {
    const bool refused = level == RDMA_OPTION_ID && name == RDMA_OPTION_ID_ACK_TIMEOUT && strike();
    return refused ? failure_with(ENOSYS) : real(id, level, name, value...);
  });
}

FAULT(addr_error_has_status_zero, cm_events,
      "Resolving an address where nothing answers gives ADDR_ERROR with status 0") {
  each_cm_event(RDMA_CM_EVENT_ADDR_ERROR, [=](rdma_cm_event& event) {
    if (strike()) event.status = 0;
  });
}

FAULT(a_failed_synchronous_resolution_returns_zero, cm_events,
      "On a synchronous id, resolving an address where nothing answers returns 0") {
  on::rdma_resolve_addr.after([=](int& result, rdma_cm_id* id, const auto&... /*rest*/) {
    if (result != 0 && id->event && strike()) result = 0;
  });
}

FAULT(an_ipv6_address_has_no_route, cm_events,
      "rdma_resolve_route for a resolved IPv6 address gives ROUTE_ERROR") {
  each_cm_event(RDMA_CM_EVENT_ROUTE_RESOLVED, [=](rdma_cm_event& event) {
    if (is_ipv6(event.id) && strike()) event.event = RDMA_CM_EVENT_ROUTE_ERROR;
  });
}

FAULT(resolving_port_zero_reports_no_event, cm_events,
      "An id that resolves an address with port 0 gets no event: its channel never becomes "
      "readable, and nothing wakes a waiting poll or get") {
  on::rdma_resolve_addr.wrap(
      [=](const auto& real, rdma_cm_id* id, sockaddr* source, sockaddr* destination, int timeout) {
        const bool lost = destination && port_of(destination) == 0 && strike();
        return lost ? 0 : real(id, source, destination, timeout);
      });
}

FAULT(a_lookup_gives_the_service_in_host_order, cm_events,
      "rdma_getaddrinfo, active or passive, with or without hints, puts a numeric service into the "
      "source or destination in host order") {
  each_lookup([=](const char* node, rdma_addrinfo& info) {
    sockaddr* address = info.ai_dst_addr ? info.ai_dst_addr : info.ai_src_addr;
    if (node && address && strike()) port_of(address) = ntohs(port_of(address));
  });
}

FAULT(a_lookup_swaps_the_addresses_of_the_hints, cm_events,
      "Without a node, rdma_getaddrinfo's result has the hints' source and destination swapped") {
  each_lookup([=](const char* node, rdma_addrinfo& info) {
    if (!node && info.ai_src_addr && info.ai_dst_addr && strike())
      std::swap(info.ai_src_addr, info.ai_dst_addr);
  });
}

FAULT(a_refused_lookup_returns_zero, cm_events,
      "rdma_getaddrinfo returns 0 and no result for a node, family or hints that it has refused") {
  on::rdma_getaddrinfo.after([=](int& result, const char* /*node*/, const char* /*service*/,
                                 const rdma_addrinfo* /*hints*/, rdma_addrinfo** info) {
    if (result == 0 || !strike()) return;
    *info = nullptr;
    result = 0;
  });
}

FAULT(freeing_the_list_closes_its_devices, cm_events,
      "A context from rdma_get_devices no longer works after rdma_free_devices") {
  static Shared<std::set<ibv_context*>> closed;
  on::rdma_free_devices.before([](ibv_context** list) {
    for (; list && *list; ++list) closed->insert(*list);
  });
  on::ibv_alloc_pd.wrap([=](const auto& real, ibv_context* context) -> ibv_pd* {
    if (!closed->contains(context) || !strike()) return real(context);
    errno = EBADF;
    return nullptr;
  });
}

FAULT(
    the_listed_contexts_are_not_those_of_ids, cm_events,
    "rdma_get_devices opens each device anew, so ids cannot share resources made on its context") {
  on::rdma_get_devices.after([=](ibv_context** list, int* /*count*/) {
    if (!list || !strike()) return;
    for (; *list; ++list) *list = ibv_open_device((*list)->device);
  });
}

FAULT(a_request_has_no_peer_port, cm_events, "The id of a request has 0 for its peer's port") {
  each_cm_event(RDMA_CM_EVENT_CONNECT_REQUEST, [=](rdma_cm_event& event) {
    if (strike()) event.id->route.addr.dst_sin.sin_port = 0;
  });
}

FAULT(a_synchronous_route_leaves_no_event, cm_events,
      "A synchronous rdma_resolve_route returns with no event in the id") {
  on::rdma_resolve_route.after([=](int result, rdma_cm_id* id, int /*time_out*/) {
    if (result == 0 && id->event && strike()) rdma_ack_cm_event(std::exchange(id->event, nullptr));
  });
}
