#include "call.h"

#include <infiniband/verbs.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "trace/notes.h"

namespace tracer {
namespace {

namespace trace = conform::detail::trace;
using trace::Object;

constexpr uint64_t largest_copied_region = 4 << 20;

// What this thread's loop has called so far, with the latest answer to each call. A loop is a wait
// of the harness, or polls of an empty CQ. A call that repeats with the same answer is left out.
struct Loop {
  uint64_t wait = 0;
  std::map<std::string, std::string> answers;
};
thread_local Loop loop;

bool is_empty_poll(std::string_view name, uint64_t result) {
  return name == "ibv_poll_cq" ? result == 0 : name == "ibv_start_poll" && result == ENOENT;
}

// VERBS_CONFORM_REPLACE is "CALL ORDINAL PATH=VALUE...". `reproduce` sets it to learn whether a
// failed check depends on a value.
Replacements replacements_for(const char* name, int ordinal) {
  const char* variable = std::getenv("VERBS_CONFORM_REPLACE");
  if (!variable) return {};
  std::istringstream words(variable);
  std::string word;
  int wanted = 0;
  if (!(words >> word >> wanted) || word != name || wanted != ordinal) return {};
  Replacements all;
  while (words >> word) all[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  return all;
}

// As /proc/self/maps has them, such as "rw-p".
std::string permissions_at(uint64_t address) {
  std::ifstream maps("/proc/self/maps");
  uint64_t start = 0, end = 0;
  char dash = 0;
  for (std::string rest; maps >> std::hex >> start >> dash >> end && std::getline(maps, rest);) {
    if (start <= address && address < end) return rest.substr(1, 4);
  }
  return "";
}

// The harness reports its own buffers. This finds what a case has put into other memory.
void note_region(uint64_t address, uint64_t length, uint64_t access) {
  if (length > largest_copied_region || (access & IBV_ACCESS_ON_DEMAND) != 0) return;
  std::vector<uint8_t> bytes(length);
  if (!peek(address, bytes.data(), length)) return;
  Object region;
  region.number("address", address);
  // Reading the maps is slow, and memory that the device may write is surely ordinary.
  if ((access & IBV_ACCESS_LOCAL_WRITE) == 0) region.text("permissions", permissions_at(address));
  trace::write("region", region.bytes("bytes", bytes));
}

}  // namespace

Signature::Signature(const char* name, std::string_view text) : name(name) {
  std::istringstream words{std::string(text)};
  words >> result;
  for (std::string word; words >> word;) parameters.emplace_back(word);
}

Call::Call(const Signature& signature, std::span<const Argument> arguments)
    : signature_(signature), values_(signature.parameters, arguments), errno_before_(errno) {
  const std::string_view name = signature.name;
  if (name == "ibv_post_send") {
    posting_qp_type = reinterpret_cast<const ibv_qp*>(arguments[0].bits)->qp_type;
  } else if (name.starts_with("ibv_reg_mr")) {
    note_region(arguments[1].bits, arguments[2].bits, arguments.back().bits);
  }
  arguments_ = values_.before_call();
  if (loop.wait != trace::Wait::current()) loop = {trace::Wait::current(), {}};
  // The record comes first, so that it survives a crash in the call.
  if (!loop.answers.contains(signature.name + arguments_)) write_call();
  errno = errno_before_;
}

void Call::write_call() {
  is_written_ = true;
  ordinal_ = ++signature_.times_recorded;
  trace::write("call", Object()
                           .text("name", signature_.name)
                           .number("ordinal", ordinal_)
                           .number("errno", errno_before_)
                           .json("arguments", arguments_));
}

uint64_t Call::returned(Argument result) {
  int error = errno;
  const std::string call = signature_.name + arguments_;
  if (!is_written_) {
    if (loop.answers[call] == values_.after_call(signature_.result, result, {}).closed()) {
      errno = error;
      return result.bits;
    }
    write_call();
  }
  // Ordinals must be the same in every run, however often a CQ is found empty.
  const bool counts = !is_empty_poll(signature_.name, result.bits);
  if (!counts) --signature_.times_recorded;
  const Replacements replacements =
      counts ? replacements_for(signature_.name, ordinal_) : Replacements();
  if (replacements.contains("errno"))
    error = static_cast<int>(std::strtol(replacements.at("errno").c_str(), nullptr, 10));
  Object answer = values_.after_call(signature_.result, result, replacements);
  if (loop.wait != 0 || !counts) {
    loop.answers[call] = answer.closed();
  } else {
    loop.answers.clear();
  }
  trace::write("return", answer.number("errno", error));
  errno = error;
  return result.bits;
}

}  // namespace tracer
