// Faults in ibv_start_poll and the calls that go with it.
#include "faults/triggers.h"

using namespace interposer;

FAULT(an_empty_start_poll_returns_eagain, extended_polling,
      "ibv_start_poll gives EAGAIN for an empty CQ") {
  on::start_poll.after([=](int& result, const auto&... /*rest*/) {
    if (result == ENOENT && strike()) result = EAGAIN;
  });
}

FAULT(next_poll_negates_enoent, extended_polling,
      "ibv_next_poll gives -ENOENT at the end of a batch") {
  on::next_poll.after([=](int& result, const auto&... /*rest*/) {
    if (result == ENOENT && strike()) result = -ENOENT;
  });
}

FAULT(next_poll_keeps_the_previous_wr_id, extended_polling, "ibv_next_poll does not update wr_id") {
  on::next_poll.wrap([=](const auto& real, ibv_cq_ex* cq) {
    const uint64_t before = cq->wr_id;
    const int result = real(cq);
    if (result == 0 && cq->wr_id != before && strike()) cq->wr_id = before;
    return result;
  });
}

FAULT(next_poll_keeps_a_good_status, extended_polling,
      "ibv_next_poll reports success for an error that follows a success") {
  on::next_poll.wrap([=](const auto& real, ibv_cq_ex* cq) {
    const ibv_wc_status before = cq->status;
    const int result = real(cq);
    if (result == 0 && before == IBV_WC_SUCCESS && cq->status != before && strike())
      cq->status = before;
    return result;
  });
}

FAULT(start_poll_hides_an_error_status, extended_polling,
      "ibv_start_poll reports success for a flushed request") {
  on::start_poll.after([=](int result, ibv_cq_ex* cq, const auto&... /*rest*/) {
    if (result == 0 && cq->status == IBV_WC_WR_FLUSH_ERR && strike()) cq->status = IBV_WC_SUCCESS;
  });
}

FAULT(the_immediate_reader_swaps_bytes, extended_polling,
      "ibv_wc_read_imm_data returns host order") {
  on::read_imm_data.after([=](__be32& value, const auto&... /*rest*/) {
    if (value != ntohl(value) && strike()) value = ntohl(value);
  });
}

FAULT(the_length_reader_keeps_16_bits, extended_polling,
      "ibv_wc_read_byte_len drops the upper half of the length") {
  on::read_byte_len.after([=](uint32_t& length, const auto&... /*rest*/) {
    if (length > 0xffff && strike()) length &= 0xffff;
  });
}

FAULT(the_source_reader_returns_zero, extended_polling, "ibv_wc_read_src_qp always returns zero") {
  on::read_src_qp.after([=](uint32_t& number, const auto&... /*rest*/) {
    if (number != 0 && strike()) number = 0;
  });
}

FAULT(a_cq_cannot_ignore_overruns, events, "IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN has no effect") {
  on::create_cq_ex.wrap([=](const auto& real, ibv_context* context, ibv_cq_init_attr_ex* attr) {
    ibv_cq_init_attr_ex plain = *attr;
    plain.flags &= ~IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN;
    const bool asks =
        (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) != 0 && plain.flags != attr->flags;
    return real(context, asks && strike() ? &plain : attr);
  });
}
