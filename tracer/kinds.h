// What the arguments of the traced calls are: enumerations, flags, handles and structs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tracer {

// A parameter or a member is described as NAME:[MARK]KIND[COUNT], as in wc:>ibv_wc[result].
//
//   < > =   a pointer to what the call reads, writes, or both
//   + !     a handle whose members the call reads, or changes
//   ~       a handle that the call destroys
//
// COUNT names a sibling, or `result`. It may begin with * for what that points to, and end with /4.
// Without a KIND it is a number, unless NAME is one of the usual names in kinds.cc.
struct Description {
  explicit Description(std::string_view text);

  std::string name;
  char mark = 0;
  std::string kind;
  std::string count;

  bool is_pointer() const { return mark == '<' || mark == '>' || mark == '='; }
};

struct Member {
  Description description;
  size_t offset;
  size_t size;
  bool is_signed;
  bool (*is_in_use)(const void* whole) = nullptr;  // for the members of a union
};

struct Symbol {
  int64_t value;
  const char* name;
};

struct Kind {
  enum class Form { number, enumeration, flags, handle, record };

  Form form = Form::number;
  std::string c_type;
  size_t size = 0;
  std::vector<Symbol> symbols{};
  std::vector<Member> members{};
  std::optional<size_t> next{};  // the offset of the link, in a list of work requests

  // "" for a value that has no name.
  std::string symbol_of(int64_t value) const;
};

// Any other name is that of a number with a meaning, such as rkey, which the runner knows.
const Kind& kind_named(const std::string& name);

struct NamedKind {
  const char* name;
  Kind kind;
};
std::vector<NamedKind> symbolic_kinds();
std::vector<NamedKind> compound_kinds();

// The type of the QP that this thread is posting to, which decides what a request's union holds.
inline thread_local int posting_qp_type = 0;

}  // namespace tracer
