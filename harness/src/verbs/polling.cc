// Taking completions from a CQ, plain or extended.
#include <fmt/format.h>

#include <atomic>
#include <cstring>

#include "check/tally.h"
#include "conform/completion.h"
#include "conform/judged_polls.h"
#include "conform/verdict.h"
#include "trace/notes.h"
#include "verbs/byte_len.h"
#include "verbs/conditions.h"
#include "verbs/ledger.h"

namespace conform {
namespace {

std::atomic<int> judges_of_polls = 0;

void judge_poll(bool failed, int result) {
  if (!failed || judges_of_polls == 0) return;
  detail::count_failure({{detail::CheckKind::expect, "polling the CQ"},
                         "a completion, or none",
                         Status(result).symbol()});
}

// So that a field which the provider forgets is not zero.
ibv_wc poisoned_completion() {
  ibv_wc wc;
  std::memset(&wc, 0xa5, sizeof wc);
  return wc;
}

// The first field that the contract defines for this completion and that still holds the poison.
// The fields of fewer than 32 bits could hold it by chance.
const char* unwritten_field(const ibv_wc& wc) {
  static const ibv_wc poison = poisoned_completion();
  const auto kept = [&](auto ibv_wc::*field) {
    return std::memcmp(&(wc.*field), &(poison.*field), sizeof(wc.*field)) == 0;
  };
  if (kept(&ibv_wc::status)) return "status";
  if (kept(&ibv_wc::wr_id)) return "wr_id";
  if (kept(&ibv_wc::qp_num)) return "qp_num";
  if (wc.status != IBV_WC_SUCCESS) return kept(&ibv_wc::vendor_err) ? "vendor_err" : nullptr;
  if (kept(&ibv_wc::opcode)) return "opcode";
  if (kept(&ibv_wc::wc_flags)) return "wc_flags";
  if (detail::has_byte_len(wc.opcode) && kept(&ibv_wc::byte_len)) return "byte_len";
  const bool has_word =
      (wc.opcode & IBV_WC_RECV) != 0 && (wc.wc_flags & (IBV_WC_WITH_IMM | IBV_WC_WITH_INV)) != 0;
  return has_word && kept(&ibv_wc::imm_data) ? "imm_data" : nullptr;
}

void report_unwritten_field(const ibv_wc& wc) {
  const char* field = unwritten_field(wc);
  const bool succeeded = wc.status == IBV_WC_SUCCESS;
  if (field && detail::uses(succeeded ? Garbage::in_completions : Garbage::in_failed_completions)) {
    detail::count_failure({{detail::CheckKind::expect, "the fields of a completion"},
                           "every defined field written",
                           std::string(field) + " as it was before the poll"});
  }
}

// Reading a field that is not defined for the completion is not allowed here.
void read_current(ibv_cq_ex* cq, ibv_wc& wc) {
  wc.wr_id = cq->wr_id;
  wc.status = cq->status;
  wc.qp_num = ibv_wc_read_qp_num(cq);
  if (wc.status != IBV_WC_SUCCESS) {
    wc.vendor_err = ibv_wc_read_vendor_err(cq);
    return;
  }
  wc.opcode = ibv_wc_read_opcode(cq);
  wc.wc_flags = ibv_wc_read_wc_flags(cq);
  if (detail::has_byte_len(wc.opcode)) wc.byte_len = ibv_wc_read_byte_len(cq);
  if ((wc.opcode & IBV_WC_RECV) == 0) return;
  wc.src_qp = ibv_wc_read_src_qp(cq);
  if ((wc.wc_flags & IBV_WC_WITH_IMM) != 0) wc.imm_data = ibv_wc_read_imm_data(cq);
  if ((wc.wc_flags & IBV_WC_WITH_INV) != 0) wc.invalidated_rkey = ibv_wc_read_invalidated_rkey(cq);
}

}  // namespace

JudgedPolls::JudgedPolls() { ++judges_of_polls; }
JudgedPolls::~JudgedPolls() { --judges_of_polls; }

Completion next_completion(ibv_cq* cq, Duration limit) {
  ibv_wc wc = poisoned_completion();
  int polled = 0;
  if (!eventually([&] { return (polled = ibv_poll_cq(cq, 1, &wc)) != 0; }, limit)) return {};
  judge_poll(polled != 1, polled);
  if (polled != 1) setup_failed(fmt::format("ibv_poll_cq for one entry gave {}", polled));
  report_unwritten_field(wc);
  detail::note_completion(cq->context, wc);
  return Completion(wc);
}

Completion next_completion(ibv_cq_ex* cq, Duration limit) {
  ibv_poll_cq_attr attr{};
  int started = ENOENT;
  detail::trace::Wait wait("a completion in a batch of its own", limit);
  const auto starts = [&] { return (started = ibv_start_poll(cq, &attr)) != ENOENT; };
  if (!wait.ends(eventually(starts, limit))) return {};
  judge_poll(started != 0, started);
  require(started, "ibv_start_poll");
  ibv_wc wc = poisoned_completion();
  read_current(cq, wc);
  ibv_end_poll(cq);
  detail::note_completion(cq->context, wc);
  return Completion(wc);
}

std::vector<Completion> next_completions(ibv_cq* cq, size_t count, Duration limit) {
  std::vector<Completion> completions;
  while (completions.size() < count) {
    const Completion next = next_completion(cq, limit);
    if (!next.arrived()) break;
    completions.push_back(next);
  }
  return completions;
}

}  // namespace conform
