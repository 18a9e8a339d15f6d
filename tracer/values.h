// Turns the arguments of a call into JSON, following their pointers.
#pragma once

#include <map>
#include <span>
#include <string>

#include "kinds.h"
#include "trace/record.h"

namespace tracer {

struct Argument {
  uint64_t bits = 0;
  bool is_signed = false;
  bool is_pointer = false;
};

// Replacements for what a call gives back, by path, such as "attr.qp_state". A value is a number,
// a symbol, or &wr[N] for a request of the posted list. ^ before one flips those bits.
using Replacements = std::map<std::string, std::string>;

// False if the memory is not readable. A case may pass a bad pointer on purpose.
bool peek(uint64_t address, void* copy, size_t length);

class Values {
 public:
  Values(std::span<const Description> parameters, std::span<const Argument> arguments)
      : parameters_(parameters), arguments_(arguments) {}

  // A JSON list of all arguments.
  std::string before_call();
  // Those that the call has written. It makes the replacements first, in `result` too.
  conform::detail::trace::Object after_call(const std::string& result_kind, Argument& result,
                                            const Replacements& replacements);

 private:
  using Object = conform::detail::trace::Object;
  using Siblings = std::map<std::string, Argument>;

  std::string arguments(std::string_view marks);
  Object value(const Description& what, const std::string& path, Argument argument,
               const Siblings& siblings, bool opens_handles);
  Object stored(const Description& what, const std::string& path, uint64_t address, size_t size,
                bool is_signed, const Siblings& siblings, bool opens_handles);
  void add_target(Object& to, const Description& what, const std::string& path, uint64_t address,
                  const Siblings& siblings);
  std::string members(const Kind& kind, const std::string& path, uint64_t address);
  bool replace(const std::string& path, const Kind& kind, uint64_t& bits) const;

  std::span<const Description> parameters_;
  std::span<const Argument> arguments_;
  std::optional<Argument> result_;
  const Replacements* replacements_ = nullptr;
  std::vector<uint64_t> requests_;
};

}  // namespace tracer
