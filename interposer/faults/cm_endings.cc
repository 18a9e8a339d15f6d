// Faults in ending connections and destroying ids, and when a device changes or goes.
#include "faults/cm_triggers.h"

using namespace interposer;

namespace {

using Marks = Shared<std::map<rdma_cm_id*, bool>>;

void refuse_to_destroy(Strike strike, Marks& busy) {
  on::rdma_destroy_id.wrap([strike, &busy](const auto& real, rdma_cm_id* id) {
    return busy->erase(id) != 0 && strike() ? failure_with(EBUSY) : real(id);
  });
}

void disconnect_all_of(Strike strike, Listeners& listeners, const rdma_cm_id* listener,
                       const rdma_cm_id* except) {
  const auto requests = listeners.lock();
  for (const auto& [id, its_listener] : *requests) {
    if (its_listener == listener && id != except && id->qp && !is_iwarp(id) && strike())
      rdma_disconnect(id);
  }
}

void misreport(Strike strike, rdma_cm_event_type type, rdma_cm_event_type as) {
  each_cm_event(type, [=](rdma_cm_event& event) {
    if (strike()) event.event = as;
  });
}

}  // namespace

FAULT(
    destroy_cannot_cancel_a_resolution, teardown,
    "An id cannot be destroyed while its address or route resolves: rdma_destroy_id gives EBUSY") {
  static Marks resolving;
  const auto mark = [](int result, rdma_cm_id* id, const auto&... /*rest*/) {
    if (result == 0 && !id->event) resolving->emplace(id, true);
  };
  on::rdma_resolve_addr.after(mark);
  on::rdma_resolve_route.after(mark);
  on::rdma_get_cm_event.after(
      [](int result, rdma_event_channel* /*channel*/, rdma_cm_event** event) {
        if (result == 0) resolving->erase((*event)->id);
      });
  refuse_to_destroy(strike, resolving);
}

FAULT(a_group_member_cannot_be_destroyed, teardown,
      "rdma_destroy_id gives EBUSY on an id that is still in a multicast group") {
  static Marks members;
  each_cm_event(RDMA_CM_EVENT_MULTICAST_JOIN,
                [](rdma_cm_event& event) { members->emplace(event.id, true); });
  on::rdma_leave_multicast.before([](rdma_cm_id* id, sockaddr* /*group*/) { members->erase(id); });
  refuse_to_destroy(strike, members);
}

FAULT(a_destroyed_listener_ends_its_connections, teardown,
      "Destroying a listener disconnects the connections that it accepted") {
  static Listeners& listeners = listeners_of_requests();
  on::rdma_destroy_id.before([=](rdma_cm_id* id) { disconnect_all_of(strike, listeners, id, id); });
}

FAULT(one_client_takes_the_others_with_it, cm_events,
      "When one client disconnects, the listener's other connections are disconnected too") {
  static Listeners& listeners = listeners_of_requests();
  on::rdma_disconnect.before([=](rdma_cm_id* id) {
    if (listeners->contains(id)) disconnect_all_of(strike, listeners, listeners->at(id), id);
  });
}

FAULT(a_server_is_told_of_a_disconnect_as_an_error, cm_events,
      "When clients or both ends disconnect, the server gets CONNECT_ERROR for each id, and is not "
      "told DISCONNECTED") {
  static Listeners& listeners = listeners_of_requests();
  each_cm_event(RDMA_CM_EVENT_DISCONNECTED, [=](rdma_cm_event& event) {
    if (listeners->contains(event.id) && strike()) event.event = RDMA_CM_EVENT_CONNECT_ERROR;
  });
}

FAULT(disconnect_flushes_nothing, error_and_flush,
      "rdma_disconnect leaves the QP out of the error state, so that no posted receives or Sends "
      "are flushed") {
  on::rdma_disconnect.wrap([=](const auto& real, rdma_cm_id* id) {
    if (!id->qp || is_iwarp(id) || !strike()) return real(id);
    ibv_qp* qp = std::exchange(id->qp, nullptr);
    const int result = real(id);
    id->qp = qp;
    return result;
  });
}

FAULT(disconnect_completes_outstanding_writes_twice, error_and_flush,
      "A Write that is outstanding at rdma_disconnect completes, and is flushed once more") {
  static Shared<std::map<ibv_qp*, Request>> last_write;
  each_request([](ibv_qp* qp, Request& request) {
    if (request.is_write() && !request.extended()) last_write->insert_or_assign(qp, request);
  });
  on::rdma_disconnect.after([=](int result, rdma_cm_id* id) {
    auto write = last_write->extract(id->qp);
    if (result != 0 || !write || !strike()) return;
    ibv_send_wr* refused = nullptr;
    ibv_post_send(id->qp, &write.mapped().wr, &refused);
  });
}

FAULT(timewait_exit_looks_like_a_disconnect, cm_events,
      "After DISCONNECTED each end gets it again, in place of TIMEWAIT_EXIT") {
  misreport(strike, RDMA_CM_EVENT_TIMEWAIT_EXIT, RDMA_CM_EVENT_DISCONNECTED);
}

FAULT(addr_change_looks_like_a_removal, cm_events,
      "A resolved id whose bond fails over is told DEVICE_REMOVAL in place of ADDR_CHANGE") {
  misreport(strike, RDMA_CM_EVENT_ADDR_CHANGE, RDMA_CM_EVENT_DEVICE_REMOVAL);
}

FAULT(a_removal_looks_like_addr_change, cm_events,
      "An id whose device goes is told ADDR_CHANGE in place of DEVICE_REMOVAL") {
  misreport(strike, RDMA_CM_EVENT_DEVICE_REMOVAL, RDMA_CM_EVENT_ADDR_CHANGE);
}

// Only the kernel can make a channel readable, so a spare id's event stands in for the false one.
FAULT(addr_change_goes_to_other_devices, cm_events,
      "ADDR_CHANGE also goes to the ids on devices other than the one that changed") {
  static auto& resolved = notes_on_ids<bool>();
  static Shared<std::set<rdma_cm_id*>> spares;
  each_cm_event(RDMA_CM_EVENT_ADDR_RESOLVED, [](rdma_cm_event& event) {
    if (spares->erase(event.id) == 0) {
      resolved->emplace(event.id, true);
      return;
    }
    event.id = static_cast<rdma_cm_id*>(event.id->context);
    event.event = RDMA_CM_EVENT_ADDR_CHANGE;
  });
  each_cm_event(RDMA_CM_EVENT_ADDR_CHANGE, [=](rdma_cm_event& event) {
    const auto ids = resolved.lock();
    for (const auto& [id, mark] : *ids) {
      rdma_cm_id* spare = nullptr;
      if (id->verbs == event.id->verbs || !strike()) continue;
      if (rdma_create_id(id->channel, &spare, id, id->ps) != 0) continue;
      spares->insert(spare);
      rdma_resolve_addr(spare, nullptr, rdma_get_local_addr(id), 1000);
    }
  });
}

FAULT(disconnect_leaves_the_connection_up, cm_events, "rdma_disconnect only returns 0") {
  on::rdma_disconnect.wrap(
      [=](const auto& real, rdma_cm_id* id) { return strike() ? 0 : real(id); });
}

FAULT(a_failed_handshake_looks_like_a_disconnect, cm_events,
      "REJECTED and CONNECT_ERROR are reported as DISCONNECTED") {
  for (const auto type : {RDMA_CM_EVENT_REJECTED, RDMA_CM_EVENT_CONNECT_ERROR}) {
    each_cm_event(type, [=](rdma_cm_event& event) {
      if (strike()) event.event = RDMA_CM_EVENT_DISCONNECTED;
    });
  }
}

FAULT(accept_hides_its_failure, return_value, "rdma_accept returns 0 although it has failed") {
  on::rdma_accept.after([=](int& result, const auto&... /*arguments*/) {
    if (result != 0 && strike()) result = 0;
  });
}
