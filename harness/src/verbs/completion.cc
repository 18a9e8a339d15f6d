#include "conform/completion.h"

#include <endian.h>
#include <fmt/format.h>

#include "conform/verdict.h"
#include "trace/notes.h"
#include "verbs/byte_len.h"

namespace conform {
namespace {

using Judgement = std::optional<Mismatch>;

// The wr_id goes into the detail, since it tells which request this was.
Mismatch mismatch_of(const Completion& completion) {
  if (!completion.arrived()) return {completion.symbol()};
  return {completion.symbol(), fmt::format("wr_id {}", completion.wr_id())};
}

void note_unmet(const Completion& completion, const std::string& expected,
                const std::string& condition) {
  detail::trace::note_unmet("completion", expected, condition,
                            detail::trace::Object()
                                .flag("arrived", completion.arrived())
                                .number("wr_id", completion.raw().wr_id)
                                .number("qp_num", completion.raw().qp_num));
}

// `condition` says the same as `holds`, in C.
template <class Predicate>
Expectation<Completion> completion_that(const std::string& expected, std::string condition,
                                        Predicate holds) {
  return {expected, [=](const Completion& completion) -> Judgement {
            if (holds(completion)) return {};
            if (tracing()) note_unmet(completion, expected, condition);
            return mismatch_of(completion);
          }};
}

std::string has_status(ibv_wc_status status) { return "arrived && wc.status == " + symbol(status); }

template <class Field>
Expectation<Completion> also(const Expectation<Completion>& first, const char* name,
                             Field (Completion::*field)() const, uint64_t expected) {
  return {first.description + ", " + name + " " + std::to_string(expected),
          [=](const Completion& completion) -> Judgement {
            if (Judgement mismatch = first.judge(completion)) return mismatch;
            const uint64_t seen = (completion.*field)();
            if (seen == expected) return {};
            if (tracing()) {
              note_unmet(completion, fmt::format("{}, {} {}", first.description, name, expected),
                         fmt::format("{} && wc.{} == {}", has_status(completion.status()), name,
                                     expected));
            }
            return Mismatch{fmt::format("{} {}", name, seen)};
          }};
}

}  // namespace

const ibv_wc& Completion::defined_if(bool defined, const char* field) const {
  if (!defined) setup_failed(fmt::format("{} is undefined for {}", field, symbol()));
  return wc_;
}

ibv_wc_status Completion::status() const { return defined_if(arrived_, "status").status; }
uint64_t Completion::wr_id() const { return defined_if(arrived_, "wr_id").wr_id; }
uint32_t Completion::qp_num() const { return defined_if(arrived_, "qp_num").qp_num; }
ibv_wc_opcode Completion::opcode() const { return defined_if(succeeded(), "opcode").opcode; }

bool Completion::has_flag(ibv_wc_flags flag) const {
  return (defined_if(succeeded(), "wc_flags").wc_flags & flag) != 0;
}

uint32_t Completion::byte_len() const {
  return defined_if(succeeded() && detail::has_byte_len(wc_.opcode), "byte_len").byte_len;
}

uint32_t Completion::immediate() const {
  return be32toh(defined_if(has_flag(IBV_WC_WITH_IMM), "imm_data").imm_data);
}

uint32_t Completion::invalidated_rkey() const {
  return defined_if(has_flag(IBV_WC_WITH_INV), "invalidated_rkey").invalidated_rkey;
}

std::string Completion::symbol() const {
  if (!arrived_) return "no completion";
  return succeeded() ? "a successful " + enum_symbol(wc_.opcode) : enum_symbol(wc_.status);
}

Expectation<Completion> Succeeded() {
  return completion_that("IBV_WC_SUCCESS", has_status(IBV_WC_SUCCESS),
                         std::mem_fn(&Completion::succeeded));
}

Expectation<Completion> Succeeded(ibv_wc_opcode opcode) {
  const std::string condition = has_status(IBV_WC_SUCCESS) + " && wc.opcode == " + symbol(opcode);
  return completion_that("a successful " + symbol(opcode), condition,
                         [opcode](const Completion& completion) {
                           return completion.succeeded() && completion.opcode() == opcode;
                         });
}

Expectation<Completion> Succeeded(ibv_wc_opcode opcode, uint64_t wr_id) {
  return also(Succeeded(opcode), "wr_id", &Completion::wr_id, wr_id);
}

Expectation<Completion> Received(size_t byte_len) {
  return also(Succeeded(IBV_WC_RECV), "byte_len", &Completion::byte_len, byte_len);
}

Expectation<Completion> Failed() {
  return completion_that(
      "a completion in error", "arrived && wc.status != IBV_WC_SUCCESS",
      [](const Completion& completion) { return completion.arrived() && !completion.succeeded(); });
}

Expectation<Completion> Failed(ibv_wc_status status) {
  return completion_that(symbol(status), has_status(status),
                         [status](const Completion& completion) {
                           return completion.arrived() && completion.status() == status;
                         });
}

Expectation<Completion> Flushed(uint64_t wr_id) {
  return also(Failed(IBV_WC_WR_FLUSH_ERR), "wr_id", &Completion::wr_id, wr_id);
}

Expectation<Completion> NoCompletion() {
  return completion_that("no completion", "!arrived", std::not_fn(&Completion::arrived));
}

ibv_cq* next_cq_event(ibv_comp_channel* channel, Duration limit) {
  if (!readable(channel->fd, limit)) return nullptr;
  ibv_cq* cq = nullptr;
  void* context = nullptr;
  require(ibv_get_cq_event(channel, &cq, &context), "ibv_get_cq_event");
  ibv_ack_cq_events(cq, 1);
  return cq;
}

}  // namespace conform
