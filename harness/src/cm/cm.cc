#include "conform/cm.h"

#include <fmt/format.h>

#include "conform/device.h"
#include "conform/environment.h"
#include "conform/verdict.h"
#include "trace/notes.h"

namespace conform {
namespace {

// A synchronous id has waited for the event itself.
void await(rdma_cm_id* id, rdma_cm_event_type type) {
  if (!id->event) require_cm_event(id->channel, type);
}

// `condition` says the same as `holds`, in C.
template <class Predicate>
Expectation<CmEvent> event_that(const std::string& expected, std::string condition,
                                Predicate holds) {
  return expectation<CmEvent>(expected, [=](const CmEvent& event) {
    if (holds(event)) return true;
    if (tracing()) detail::trace::note_unmet("cm_event", expected, condition);
    return false;
  });
}

}  // namespace

std::string CmEvent::symbol() const {
  if (!arrived) return "no event";
  if (status() == 0) return enum_symbol(type());
  return enum_symbol(type()) + ", status " +
         (status() < 0 ? "-" + errno_symbol(-status()) : std::to_string(status()));
}

CmEvent copy_of(const rdma_cm_event& event) {
  // Both members of the union begin with the private data.
  const rdma_conn_param& parameters = event.param.conn;
  const bool is_multicast =
      event.event == RDMA_CM_EVENT_MULTICAST_JOIN || event.event == RDMA_CM_EVENT_MULTICAST_ERROR;
  CmEvent copy{true, event};
  if (parameters.private_data && !is_multicast) {
    copy.private_data = bytes_at(parameters.private_data, parameters.private_data_len);
  }
  return copy;
}

CmEvent next_cm_event(rdma_event_channel* channel, Duration limit) {
  detail::trace::Wait wait("a CM event", limit);
  if (auto* details = wait.details()) details->address("channel", channel);
  if (!wait.ends(readable(channel->fd, limit))) return {};
  rdma_cm_event* event = nullptr;
  require(rdma_get_cm_event(channel, &event), "rdma_get_cm_event");
  CmEvent copy = copy_of(*event);
  require(rdma_ack_cm_event(event), "rdma_ack_cm_event");
  return copy;
}

Expectation<CmEvent> Reports(rdma_cm_event_type type) {
  return event_that(symbol(type), "arrived && event.event == " + symbol(type),
                    [type](const CmEvent& event) { return event.arrived && event.type() == type; });
}

Expectation<CmEvent> NoCmEvent() {
  return event_that("no event", "!arrived", [](const CmEvent& event) { return !event.arrived; });
}

Owned<rdma_event_channel> create_event_channel() {
  Owned<rdma_event_channel> channel = own(rdma_create_event_channel());
  const int error = channel.status().error();
  if (error == ENODEV || error == ENOENT || error == EACCES || error == EPERM) {
    skip("/dev/infiniband/rdma_cm does not open: load rdma_ucm, and check its permissions");
  }
  require(channel, "rdma_create_event_channel");
  return channel;
}

Owned<rdma_cm_id> create_id(rdma_event_channel* channel, rdma_port_space space) {
  rdma_cm_id* id = nullptr;
  require(rdma_create_id(channel, &id, nullptr, space), "rdma_create_id");
  return own(id);
}

void bind_here(rdma_cm_id* id, int family) {
  require(rdma_bind_addr(id, device().ip_address(family).get()), "rdma_bind_addr");
  require_on_tested_port(id);
}

void resolve_address(rdma_cm_id* id, const Address& destination) {
  if (!id->verbs) bind_here(id, destination.family());
  require(rdma_resolve_addr(id, nullptr, destination.get(), scaled_milliseconds(patience)),
          "rdma_resolve_addr");
  await(id, RDMA_CM_EVENT_ADDR_RESOLVED);
  require_on_tested_port(id);
}

void resolve_route(rdma_cm_id* id) {
  require(rdma_resolve_route(id, scaled_milliseconds(patience)), "rdma_resolve_route");
  await(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
}

void require_on_tested_port(const rdma_cm_id* id) {
  const std::string name = id->verbs ? ibv_get_device_name(id->verbs->device) : "no device";
  if (name != device_name() || id->port_num != device().port_number) {
    setup_failed(
        fmt::format("librdmacm chose {}:{}, not {}:{}: pass an --address that only this port has",
                    name, id->port_num, device_name(), device().port_number));
  }
}

CmEvent require_cm_event(rdma_event_channel* channel, rdma_cm_event_type type) {
  return require_cm_event(next_cm_event(channel), type);
}

CmEvent require_cm_event(const CmEvent& event, rdma_cm_event_type type) {
  if (!Reports(type).met_by(event)) {
    setup_failed("set-up: expected " + symbol(type) + ", seen " + event.symbol());
  }
  return event;
}

}  // namespace conform
