#include "attachment.h"

#include <fmt/format.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "host/base64.h"

namespace conform::agent {
namespace {

using nlohmann::json;

constexpr Seconds kTimeBetweenDeliveries{0.005};

}  // namespace

bool is_for_attachment(const std::optional<std::string>& line) {
  return line && line->starts_with(R"({"attached":)");
}

Attachment::Attachment(Supervisor& supervisor, RunnerStream& runner, const json& request)
    : supervisor_(supervisor), runner_(runner), from_runner_(duplicate(runner.input)) {
  Pipe errors = make_pipe();
  errors_ = std::move(errors.ours);
  their_errors_ = std::move(errors.theirs);
  if (request.contains("terminal")) {
    open_terminal(request.at("terminal"));
    return;
  }
  Pipe output = make_pipe();
  output_ = std::move(output.ours);
  their_output_ = std::move(output.theirs);
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "pipe");
  their_input_ = Descriptor(ends[0]);
  input_ = Descriptor(ends[1]);
  fcntl(input_.get(), F_SETFL, O_NONBLOCK);
}

void Attachment::open_terminal(const json& terminal) {
  constexpr int kFlags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  output_ = Descriptor(checked(posix_openpt(kFlags | O_NONBLOCK), "cannot open a terminal"));
  checked(unlockpt(output_.get()), "unlockpt");
  terminal_ = ptsname(output_.get());
  input_ = duplicate(output_.get());
  their_output_ = Descriptor(checked(open(terminal_.c_str(), kFlags), "cannot open " + terminal_));
  if (!terminal.value("errors_apart", false)) their_errors_ = duplicate(their_output_.get());
  resize(terminal);
}

void Attachment::resize(const json& size) const {
  const winsize window{.ws_row = size.at("rows"), .ws_col = size.at("columns")};
  ioctl(output_.get(), TIOCSWINSZ, &window);
}

void Attachment::start(const std::vector<std::string>& command, const std::vector<int>& more,
                       const std::vector<std::string>& variables) {
  std::vector<int> fds{their_output_.get(), their_errors_.get()};
  fds.insert(fds.end(), more.begin(), more.end());
  supervisor_.spawn(command, fds, variables, {their_input_.get(), terminal_});
  their_input_ = Descriptor();
}

bool Attachment::wait(Seconds limit, std::vector<Inlet> inlets) {
  inlets.push_back(relay(output_, "output"));
  inlets.push_back(relay(errors_, "errors"));
  inlets.push_back({from_runner_, [this](std::string_view bytes) { runner_.feed(bytes); }});
  const auto ended = [this] { return supervisor_.child_status().has_value(); };
  const auto has_news = [&] {
    return ended() || (!runner_.unread.empty() && is_for_attachment(runner_.unread.front()));
  };
  const auto began = Clock::now();
  for (Seconds left = limit; !ended() && left > Seconds(0); left = limit - (Clock::now() - began)) {
    obey_runner();
    deliver_input();
    supervisor_.wait_until(has_news, inlets,
                           undelivered_.empty() ? left : std::min(left, kTimeBetweenDeliveries));
  }
  inlets.pop_back();  // Reading the runner's stream could block.
  for (const Inlet& inlet : inlets) inlet.drain();
  return ended();
}

void Attachment::obey_runner() {
  for (auto& lines = runner_.unread; !lines.empty() && is_for_attachment(lines.front());) {
    const json order = json::parse(*lines.front(), nullptr, false);
    lines.pop_front();
    const json& what = order.at("attached");
    if (what.contains("input")) undelivered_ += detail::from_base64(what.value("input", ""));
    if (what.contains("end_of_input")) input_ = Descriptor();
    if (what.contains("rows")) resize(what);
    if (what.contains("signal")) supervisor_.signal_group(what.at("signal"));
  }
}

// The runner sends more only when told, so a program that does not read costs no memory.
void Attachment::deliver_input() {
  if (undelivered_.empty()) return;
  const ssize_t written = write(input_.get(), undelivered_.data(), undelivered_.size());
  if (written < 0 && errno != EAGAIN) {
    undelivered_.clear();  // The program has closed its input, so the runner is not asked for more.
  } else if (written > 0 && undelivered_.erase(0, written).empty()) {
    runner_.send("{\"attached\":{\"more_input\":true}}\n");
  }
}

Inlet Attachment::relay(Descriptor& source, const char* name) {
  return {source, [this, name](std::string_view bytes) {
            runner_.send(fmt::format("{{\"attached\":{{\"{}\":\"{}\"}}}}\n", name,
                                     detail::to_base64(bytes)));
          }};
}

}  // namespace conform::agent
