// What the model makes of a sequence: calls and checks, with every value decided. The executor runs
// a program, and the C writer prints it.
#pragma once

#include <infiniband/verbs.h>

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "abilities.h"
#include "step.h"

namespace explorer {

struct Argument {
  enum class Style {
    number,
    hex,
    qp_type,
    state,
    mtu,
    access,
    wr_operations,
    opcode,
    endings,
    wc_flags,
    window_type,
    poller
  };

  template <class Number>
  Argument(Number number, Style how = Style::number, const char* label = nullptr)
      : value(static_cast<uint64_t>(number)), style(how), name(label) {}

  uint64_t value;
  Style style;
  const char* name;  // the C writer prints it as a comment
};

inline Argument named(const char* name, int64_t value) {
  return {value, Argument::Style::number, name};
}

// How a request may end. exploration.h has the same values.
enum Ending : unsigned { ends_well = 1, ends_silently = 2, ends_flushed = 4, ends_in_error = 8 };

// A call of a function in exploration.h.
struct Call {
  std::string function;
  std::vector<Argument> arguments;
  int verbs_calls = 0;
};

// Part of the program's memory.
struct Span {
  uint32_t offset = 0;
  uint32_t length = 0;
  int region = 0;
};

struct Request {
  uint64_t id = 0;
  ibv_wr_opcode opcode = IBV_WR_SEND;
  unsigned flags = 0;
  std::vector<Span> entries;
  bool as_list = false;           // through a list setter
  bool too_many_entries = false;  // the post must be refused
  Span remote;                    // the target, or the range of a bind
  int window = -1;                // the window that is accessed, bound or invalidated
  unsigned window_access = 0;
  uint32_t immediate = 0;
  uint64_t compare_add = 0;
  uint64_t swap = 0;
  int destination = -1;  // of a datagram
  bool wrong_qkey = false;
  bool has_garbage = false;
  std::optional<Span> stale_entry;  // what sg_list points to, although num_sge is 0

  bool is_inline() const { return (flags & IBV_SEND_INLINE) != 0; }
  bool is_atomic() const {
    return opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
  }
  bool is_rdma() const {
    return opcode == IBV_WR_RDMA_READ || opcode == IBV_WR_RDMA_WRITE ||
           opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  }
  bool has_immediate() const {
    return opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  }
  bool invalidates() const { return opcode == IBV_WR_LOCAL_INV || opcode == IBV_WR_SEND_WITH_INV; }
  bool has_data() const { return opcode != IBV_WR_BIND_MW && opcode != IBV_WR_LOCAL_INV; }
};

struct Post {
  enum class Api { post_send, wr, bind_mw, post_recv, post_srq_recv };

  Api api = Api::post_send;
  int queue = 0;  // the QP or SRQ
  std::vector<Request> requests;
  bool aborted = false;
  bool may_be_refused = false;
};

using Action = std::variant<Call, Post>;

struct Program {
  std::vector<Action> actions;
  Sequence steps;                 // those that the model took
  std::vector<size_t> step_ends;  // the number of actions up to the end of each
  Operations used;
};

// The calls of libibverbs in the first `actions`. A loop that waits counts once.
int verbs_calls(const Program& program, size_t actions);

// The rules for posts, shared so that the executor and the C file report the same words.
inline constexpr const char* post_is_accepted = "a valid post is accepted";
inline constexpr const char* post_is_refused = "a request with too many entries is refused";

// An inline buffer may be reused right after the post, so programs fill it with this byte.
inline constexpr int overwritten = 0xee;

}  // namespace explorer
