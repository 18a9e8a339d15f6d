// Completions with the wrong status.
#include "faults/triggers.h"

using namespace interposer;

namespace {

void replace_status(Strike strike, ibv_wc_status right, ibv_wc_status wrong,
                    bool (Request::*applies)() const) {
  each_completion([=](ibv_cq* /*cq*/, ibv_wc& wc) {
    if (wc.status != right) return;
    const auto request = request_of(wc);
    if (request && ((*request).*applies)() && strike()) wc.status = wrong;
  });
}

}  // namespace

FAULT(a_denied_read_succeeds, completion_status,
      "A Read that the responder refused completes with success") {
  replace_status(strike, IBV_WC_REM_ACCESS_ERR, IBV_WC_SUCCESS, &Request::is_read);
}

FAULT(a_denied_atomic_looks_flushed, completion_status,
      "An atomic that the responder refused completes as flushed") {
  replace_status(strike, IBV_WC_REM_ACCESS_ERR, IBV_WC_WR_FLUSH_ERR, &Request::is_atomic);
}

FAULT(a_denied_write_is_a_local_error, completion_status,
      "A Write that the responder refused gives a local protection error") {
  replace_status(strike, IBV_WC_REM_ACCESS_ERR, IBV_WC_LOC_PROT_ERR, &Request::is_write);
}

FAULT(rnr_exhaustion_is_a_transport_timeout, completion_status,
      "Running out of RNR retries gives IBV_WC_RETRY_EXC_ERR") {
  replace_status(strike, IBV_WC_RNR_RETRY_EXC_ERR, IBV_WC_RETRY_EXC_ERR, &Request::is_send);
}

FAULT(an_unanswered_write_succeeds, completion_status,
      "A Write that ran out of retries completes with success") {
  replace_status(strike, IBV_WC_RETRY_EXC_ERR, IBV_WC_SUCCESS, &Request::is_write);
}

FAULT(a_flushed_send_is_a_general_error, completion_status,
      "A flushed Send gives IBV_WC_GENERAL_ERR") {
  replace_status(strike, IBV_WC_WR_FLUSH_ERR, IBV_WC_GENERAL_ERR, &Request::is_send);
}

FAULT(a_short_receive_succeeds, completion_status,
      "A receive that was too short for its message completes with success") {
  each_completion([=](ibv_cq* /*cq*/, ibv_wc& wc) {
    if (wc.status == IBV_WC_SUCCESS || is_flush(wc)) return;
    const auto work = receive_of(wc);
    if (work && !request_of(wc) && strike()) {
      wc.status = IBV_WC_SUCCESS;
      wc.opcode = IBV_WC_RECV;
      wc.byte_len = static_cast<uint32_t>(work->length());
    }
  });
}

FAULT(a_failed_bind_succeeds, completion_status,
      "A window bind that failed completes with success") {
  each_completion([=](ibv_cq* /*cq*/, ibv_wc& wc) {
    // By the request and not the status, since rxe reports a bad bind as flushed.
    if (wc.status == IBV_WC_SUCCESS) return;
    const auto work = request_of(wc);
    if (work && work->wr.opcode == IBV_WR_BIND_MW && strike()) {
      wc.status = IBV_WC_SUCCESS;
      wc.opcode = IBV_WC_BIND_MW;
    }
  });
}

FAULT(a_flushed_receive_succeeds, completion_status, "A flushed receive completes with success") {
  each_completion([=](ibv_cq* /*cq*/, ibv_wc& wc) {
    if (!is_flush(wc) || !receive_of(wc) || !strike()) return;
    wc = {.wr_id = wc.wr_id, .opcode = IBV_WC_RECV, .qp_num = wc.qp_num};
  });
}
