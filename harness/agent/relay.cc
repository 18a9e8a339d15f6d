#include "relay.h"

#include <sys/socket.h>

#include "host/base64.h"

namespace conform::agent {
namespace {

// Megabytes pass this way, so they do not go through the JSON library.
constexpr std::string_view kOpening = R"({"far":")";
constexpr std::string_view kClosing = R"("})";

}  // namespace

bool is_relayed(const std::optional<std::string>& line) {
  return line && line->size() >= kOpening.size() + kClosing.size() && line->starts_with(kOpening);
}

Relay::Relay(RunnerStream& runner, Seconds deadline)
    : runner_(runner), input_(duplicate(runner.input)) {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  ours_ = Descriptor(ends[0]);
  theirs_ = Descriptor(ends[1]);
  // A stuck case stops reading, and must not block the agent past its deadline.
  const timeval limit{.tv_sec = static_cast<time_t>(deadline.count()) + 1};
  setsockopt(ours_.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

void Relay::deliver() {
  for (auto& lines = runner_.unread; !lines.empty() && is_relayed(lines.front());
       lines.pop_front()) {
    std::string_view text = lines.front().value();  // NOLINT(bugprone-unchecked-optional-access)
    text.remove_prefix(kOpening.size());
    text.remove_suffix(kClosing.size());
    if (text.empty() || !write_all(ours_.get(), detail::from_base64(text)))
      shutdown(ours_.get(), SHUT_WR);
  }
}

std::array<Inlet, 2> Relay::inlets() {
  const auto from_runner = [this](std::string_view bytes) {
    runner_.feed(bytes);
    deliver();
  };
  const auto from_case = [this](std::string_view bytes) {
    runner_.send(
        std::string(kOpening).append(detail::to_base64(bytes)).append(kClosing).append("\n"));
  };
  return {Inlet{input_, from_runner}, Inlet{ours_, from_case}};
}

}  // namespace conform::agent
