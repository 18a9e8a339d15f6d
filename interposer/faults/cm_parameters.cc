// Faults in what the messages of a handshake carry.
#include "faults/cm_triggers.h"

using namespace interposer;

namespace {

void clear_in_requests(Strike strike, uint8_t rdma_conn_param::*field) {
  each_cm_event(RDMA_CM_EVENT_CONNECT_REQUEST, [=](rdma_cm_event& event) {
    if (event.id->qp_type == IBV_QPT_RC && event.param.conn.*field != 0 && strike())
      event.param.conn.*field = 0;
  });
}

void* writable_data_of(const rdma_cm_event& event) {
  return const_cast<void*>(event.param.conn.private_data);
}

}  // namespace

FAULT(a_request_has_srq_clear, cm_events,
      "A request's event has srq clear although the peer's QP has an SRQ, or the peer passed srq") {
  clear_in_requests(strike, &rdma_conn_param::srq);
}

FAULT(a_request_has_flow_control_clear, cm_events,
      "A request's event has flow_control 0, whatever value the peer passed") {
  clear_in_requests(strike, &rdma_conn_param::flow_control);
}

FAULT(accept_sends_whole_words_of_private_data, cm_events,
      "rdma_accept rounds the length of the private data in its parameters down to a multiple of "
      "8, so that not every length arrives in the event") {
  on::rdma_accept.wrap([=](const auto& real, rdma_cm_id* id, rdma_conn_param* param) {
    if (!param || param->private_data_len % 8 == 0 || !strike()) return real(id, param);
    rdma_conn_param copy = *param;
    copy.private_data_len -= copy.private_data_len % 8;
    return real(id, &copy);
  });
}

FAULT(private_data_ends_at_a_zero, cm_events,
      "A connect's private data is copied as a string, and nothing after its first zeros arrives") {
  each_connect([=](rdma_conn_param& param) {
    if (!param.private_data) return;
    const auto* text = static_cast<const char*>(param.private_data);
    const size_t length = strnlen(text, param.private_data_len);
    if (length < param.private_data_len && strike()) param.private_data_len = length;
  });
}

FAULT(private_data_is_read_after_the_call, cm_events,
      "The buffer of private data is read only after rdma_connect returns, so overwriting it "
      "changes the request") {
  static Shared<rdma_conn_param> last;
  each_connect([](const rdma_conn_param& param) { *last.lock() = param; });
  each_cm_event(RDMA_CM_EVENT_CONNECT_REQUEST, [=](rdma_cm_event& event) {
    const rdma_conn_param sent = std::exchange(*last.lock(), {});
    const size_t length = std::min(sent.private_data_len, event.param.conn.private_data_len);
    if (length != 0 && strike()) std::memcpy(writable_data_of(event), sent.private_data, length);
  });
}

FAULT(held_requests_share_their_private_data, cm_events,
      "The private data of a held CONNECT_REQUEST is not intact once a later one has come") {
  static std::atomic<rdma_cm_event*> held = nullptr;
  on::rdma_ack_cm_event.before(
      [](rdma_cm_event* event) { held.compare_exchange_strong(event, nullptr); });
  each_cm_event(RDMA_CM_EVENT_CONNECT_REQUEST, [=](rdma_cm_event& event) {
    const rdma_cm_event* earlier = held.exchange(&event);
    if (!earlier) return;
    const rdma_conn_param& later = event.param.conn;
    const size_t length = std::min(earlier->param.conn.private_data_len, later.private_data_len);
    if (length != 0 && strike())
      std::memcpy(writable_data_of(*earlier), later.private_data, length);
  });
}

FAULT(a_null_accept_grants_one_read, cm_events,
      "rdma_accept with NULL parameters answers with depths of 1, whatever the client asked for") {
  on::rdma_accept.wrap([=](const auto& real, rdma_cm_id* id, rdma_conn_param* param) {
    rdma_conn_param least{.responder_resources = 1, .initiator_depth = 1, .rnr_retry_count = 7};
    return real(id, !param && id->qp && strike() ? &least : param);
  });
}

FAULT(accept_echoes_the_senders_rnr_count, cm_events,
      "A client's Send waits for a late receive by its own count of RNR retries, and not by what "
      "the receiver allowed") {
  static std::atomic<uint8_t> requested = 7;
  each_connect([](const rdma_conn_param& param) { requested = param.rnr_retry_count; });
  each_accept([=](rdma_conn_param& param) {
    if (param.rnr_retry_count != requested && strike()) param.rnr_retry_count = requested;
  });
}

FAULT(ece_options_lose_their_upper_half, cm_events,
      "The client or server reads only 16 bits of the ECE options that a request or response "
      "carries") {
  on::rdma_get_remote_ece.after([=](int result, rdma_cm_id* /*id*/, ibv_ece* ece) {
    if (result == 0 && ece->options > 0xffff && strike()) ece->options &= 0xffff;
  });
}

FAULT(reject_ece_carries_no_data, cm_events, "rdma_reject_ece drops its private data") {
  on::rdma_reject_ece.before([=](rdma_cm_id* /*id*/, const void* /*data*/, uint8_t& length) {
    if (length != 0 && strike()) length = 0;
  });
}

FAULT(sent_private_data_loses_a_byte, cm_events,
      "rdma_connect and rdma_accept leave out the last byte of their private data") {
  const auto shorten = [=](rdma_conn_param& param) {
    if (param.private_data_len > 0 && strike()) --param.private_data_len;
  };
  each_connect(shorten);
  each_accept(shorten);
}

FAULT(an_answer_loses_its_last_private_byte, cm_events,
      "The last byte of private data in ESTABLISHED is zero") {
  each_cm_event(RDMA_CM_EVENT_ESTABLISHED, [=](rdma_cm_event& event) {
    // The members for datagram services lie in the same place.
    const rdma_conn_param& param = event.param.conn;
    auto* data = static_cast<uint8_t*>(const_cast<void*>(param.private_data));
    if (param.private_data_len == 0 || data[param.private_data_len - 1] == 0) return;
    if (strike()) data[param.private_data_len - 1] = 0;
  });
}

FAULT(a_qp_number_conflicts_with_the_ids_qp, cm_events,
      "rdma_connect refuses a qp_num if the id has a QP") {
  on::rdma_connect.wrap([=](const auto& real, rdma_cm_id* id, rdma_conn_param* param) {
    return id->qp && param && param->qp_num != 0 && strike() ? failure_with(EINVAL)
                                                             : real(id, param);
  });
}
