#include "trace/record.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <nlohmann/json.hpp>
#include <utility>

#include "check/tally.h"
#include "far/side.h"
#include "host/stream.h"
#include "scenario/settings.h"

namespace conform::detail::trace {
namespace {

constexpr size_t shortest_run = 4;
constexpr size_t most_literal_bytes = 4096;

std::atomic<bool> begun = false;
thread_local bool is_hidden = false;
std::mutex writing;
int console = -1;

bool needs_escapes(std::string_view text) {
  return std::ranges::any_of(text,
                             [](char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; });
}

template <class Follows>
size_t run_length(std::span<const uint8_t> bytes, Follows follows) {
  size_t length = 1;
  while (length < bytes.size() && follows(bytes[length - 1], bytes[length])) ++length;
  return length;
}

}  // namespace

Object& Object::json(std::string_view name, std::string_view value) {
  members_.append(members_.empty() ? "\"" : ",\"").append(name).append("\":").append(value);
  return *this;
}

Object& Object::text(std::string_view name, std::string_view value) {
  if (!needs_escapes(value)) return json(name, "\"" + std::string(value) + "\"");
  using nlohmann::json;
  return this->json(name, json(value).dump(-1, ' ', true, json::error_handler_t::replace));
}

Object& Object::bytes(std::string_view name, std::span<const uint8_t> value) {
  std::string runs, literal;
  const auto add = [&](const char* kind, size_t length, const std::string& content) {
    runs += fmt::format(R"({}["{}",{},{}])", runs.empty() ? "" : ",", kind, length, content);
  };
  const auto end_literal = [&] {
    if (!literal.empty()) add("hex", literal.size() / 2, '"' + literal + '"');
    literal.clear();
  };
  for (size_t literal_bytes = 0; !value.empty();) {
    const size_t same = run_length(value, std::equal_to());
    const size_t ramp = run_length(value, [](uint8_t a, uint8_t b) {
      return a != 0 && a <= ramp_period && b == ramp_byte(a);
    });
    size_t length = std::max(same, ramp);
    if (length >= shortest_run) {
      end_literal();
      add(same > ramp ? "same" : "ramp", length, std::to_string(value[0]));
    } else if (++literal_bytes > most_literal_bytes) {
      end_literal();
      add("unknown", length = value.size(), "0");
    } else {
      literal += fmt::format("{:02x}", value[0]);
      length = 1;
    }
    value = value.subspan(length);
  }
  end_literal();
  return json(name, "[" + runs + "]");
}

void begin() {
  begun = settings().trace;
  if (!begun) return;
  // A guest that dies takes the agent's reply with it, but its console is kept.
  const char* path = std::getenv("VERBS_CONFORM_TRACE_CONSOLE");
  if (path) console = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
}

void end() { begun = false; }

void write(const char* type, const Object& record) {
  const int saved_errno = errno;
  const std::string line = Object()
                               .text("trace", type)
                               .number("process", getpid())
                               .number("thread", gettid())
                               .text("end", current_side() == Side::far ? "far" : "near")
                               .json("of", record.closed())
                               .closed() +
                           "\n";
  const std::lock_guard lock(writing);
  listener().traced(line);
  if (console >= 0 && write_all(console, line)) tcdrain(console);
  errno = saved_errno;
}

Hidden::Hidden(bool hidden) : before_(std::exchange(is_hidden, hidden)) {}
Hidden::~Hidden() { is_hidden = before_; }

}  // namespace conform::detail::trace

bool conform::tracing() { return detail::trace::begun && !detail::trace::is_hidden; }
