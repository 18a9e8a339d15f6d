#include "case_runner.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "deadline.h"
#include "line_splitter.h"
#include "records.h"

namespace conform::agent {
namespace {

using Kind = detail::ServerNotice::Kind;

constexpr int kServerSocket = 3;
constexpr Seconds kLeastTimeToStart{10};
// Most cases end this soon. Until then their output waits in the pipes, and the agent sleeps.
constexpr Seconds kTimeUndisturbed{0.2};
constexpr size_t kPipes = 2;

// A failed send needs no check: the server is dead, and await_notice() will see that.
void send_order(const Descriptor& socket, const std::string& packet, const Descriptor& link) {
  iovec part{const_cast<char*>(packet.data()), packet.size()};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1};
  const int passed = link.get();
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof passed)> control{};
  if (link) {
    auto* header = new (control.data()) cmsghdr{CMSG_LEN(sizeof passed), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(header), &passed, sizeof passed);
    message.msg_control = control.data();
    message.msg_controllen = control.size();
  }
  sendmsg(socket.get(), &message, MSG_NOSIGNAL);
}

}  // namespace

const std::string& fork_server() {
  std::error_code ignored;
  static const std::string path =
      std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename("fork-server");
  return path;
}

CaseResult CaseRunner::run(const std::vector<std::string>& command, const std::string& packet,
                           Seconds deadline, Relay* relay) {
  CaseResult result;
  LineSplitter lines;
  const auto take_records = [&](std::string_view bytes) {
    lines.feed(bytes, [&](const auto& line) { apply_record(line, result); });
  };
  const auto take_notice = [&](std::string_view bytes) {
    if (bytes.size() == sizeof *notice_)
      std::memcpy(&notice_.emplace(), bytes.data(), bytes.size());
  };
  const Inlet output{output_, [&](std::string_view bytes) { result.output.append(bytes); }};
  const Inlet records{records_, take_records};
  std::vector<Inlet> inlets{output, records, Inlet{socket_, take_notice}};

  std::optional<Mishap> mishap;
  if (command != command_ || supervisor_.child_status()) {
    mishap = start(command, inlets, deadline);
    // What libibverbs prints while it loads the providers matters only if the start failed.
    output.drain();
    if (!mishap) result.output = CappedText();
  }
  if (!mishap) {
    const auto began = Clock::now();
    send_order(socket_, packet, relay ? relay->take_their_end() : Descriptor());
    if (relay) {
      relay->deliver();
      for (const Inlet& inlet : relay->inlets()) inlets.push_back(inlet);
    }
    mishap = execute(inlets, deadline, result);
    result.seconds = Seconds(Clock::now() - began).count();
  }
  output.drain();
  records.drain();
  result.seconds -= result.trial_seconds;

  if (!mishap && result.outcome.empty() && notice_) {
    mishap = {"crash", "The case " + describe_end(notice_->value) + " before its end", {}};
  }
  if (mishap) {
    result.outcome = mishap->outcome;
    result.message = mishap->message;
    result.signal = mishap->signal;
    result.end = "near";
  }
  if (result.outcome == "error") stop();  // The server's list of devices may be out of date.
  return result;
}

void CaseRunner::stop() {
  supervisor_.kill_all();
  command_.clear();
  through_fork_server_ = false;
}

int CaseRunner::trials_file(const std::vector<std::string>& command) {
  if (const std::vector flags(command.begin() + 1, command.end());
      !trials_ || flags != tried_flags_) {
    trials_ = Descriptor(checked(memfd_create("trials", MFD_CLOEXEC), "memfd_create"));
    tried_flags_ = flags;
  }
  return trials_.get();
}

void CaseRunner::spawn(const std::vector<std::string>& command,
                       const std::vector<std::string>& variables) {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  socket_ = Descriptor(ends[0]);
  const Descriptor their_socket(ends[1]);
  fcntl(socket_.get(), F_SETFL, O_NONBLOCK);
  Pipe output = make_pipe();
  Pipe records = make_pipe();
  output_ = std::move(output.ours);
  records_ = std::move(records.ours);

  std::vector<std::string> serving = command;
  serving.insert(serving.end(), {"--serve", std::to_string(kServerSocket), "--trials", "5"});
  static_assert(detail::record_fd_beside(kServerSocket) == 4);
  supervisor_.spawn(serving,
                    {output.theirs.get(), output.theirs.get(), their_socket.get(),
                     records.theirs.get(), trials_file(command)},
                    variables);
  command_ = command;
}

// False if the fork server cannot load the scenario. Starting it as a program then shows why.
bool CaseRunner::load(const std::vector<std::string>& command, Inlets inlets, Seconds limit) {
  const std::string mark(1, detail::kScenarioMark);
  const bool same_flags =
      through_fork_server_ && !supervisor_.child_status() &&
      std::equal(command.begin() + 1, command.end(), command_.begin() + 1, command_.end());
  const Inlets notices = inlets.subspan(kPipes);
  if (same_flags) {
    send_order(socket_, mark, Descriptor());
  } else {
    stop();
    if (access(fork_server().c_str(), X_OK) != 0) return false;
    std::vector<std::string> server = command;
    server.front() = fork_server();
    spawn(server, {std::string(detail::kBindNow) + "=1"});
    if (!await_notice(notices, limit) || !notice_) return false;
  }
  send_order(socket_, mark + command.front(), Descriptor());
  if (!await_notice(notices, limit) || !notice_) return false;
  command_ = command;
  through_fork_server_ = true;
  return true;
}

std::optional<CaseRunner::Mishap> CaseRunner::start(const std::vector<std::string>& command,
                                                    Inlets inlets, Seconds deadline) {
  try {
    if (load(command, inlets, kLeastTimeToStart / 2)) return std::nullopt;
    stop();
    spawn(command);
  } catch (const std::system_error& error) {
    return Mishap{"error", error.what(), {}};
  }
  await_notice(inlets, std::max(deadline, kLeastTimeToStart));
  if (notice_) return std::nullopt;

  const std::optional<int> status = supervisor_.child_status();
  stop();
  if (!status) return Mishap{"timeout", "The scenario binary hung while starting", {}};
  const auto signal = fatal_signal(*status);
  return Mishap{signal ? "crash" : "error",
                "The scenario binary " + describe_end(*status) + " while starting", signal};
}

std::optional<CaseRunner::Mishap> CaseRunner::execute(Inlets inlets, Seconds deadline,
                                                      const CaseResult& so_far) {
  const Seconds undisturbed = std::min(kTimeUndisturbed, deadline);
  bool in_time = await_notice(inlets.subspan(kPipes), undisturbed) ||
                 await_notice(inlets, deadline - undisturbed);
  for (double added = 0; !in_time && added < so_far.trial_seconds;) {
    const Seconds more(so_far.trial_seconds - added);
    added = so_far.trial_seconds;
    in_time = await_notice(inlets, more);
  }
  if (!in_time) {
    supervisor_.signal_child(detail::kDeadlineSignal);
    await_notice(inlets, kTimeForBacktrace);
  }
  if (!notice_ || notice_->kind != Kind::ended) stop();

  if (!in_time) {
    return Mishap{"timeout", describe_timeout(deadline), {}};
  }
  if (!notice_) {
    const int status = supervisor_.child_status().value_or(0);
    return Mishap{"crash", "The case's parent process " + describe_end(status),
                  fatal_signal(status)};
  }
  if (notice_->kind == Kind::fork_failed) {
    return Mishap{"error", fmt::format("cannot fork: {}", std::strerror(notice_->value)), {}};
  }
  if (const auto signal = fatal_signal(notice_->value)) {
    return Mishap{"crash", "The case " + describe_end(notice_->value), signal};
  }
  return std::nullopt;
}

// Also returns true when the server has died.
bool CaseRunner::await_notice(Inlets inlets, Seconds limit) {
  notice_.reset();
  return supervisor_.wait_until([&] { return notice_ || supervisor_.child_status(); }, inlets,
                                limit);
}

}  // namespace conform::agent
