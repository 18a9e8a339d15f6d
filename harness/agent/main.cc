// The agent runs cases for the runner, on the host that has the device.
#include <cstdio>
#include <cstdlib>
#include <exception>

#include "attachment.h"
#include "options.h"
#include "relay.h"
#include "requests.h"

namespace conform::agent {
namespace {

constexpr int kWrongUsage = 4;

void answer_until_end_of_input(Supervisor& supervisor, Requests& requests, RunnerStream& runner) {
  // On a virtio port this blocks until the host is connected; a read before that would see an end.
  runner.send("{\"hello\": 1}\n");

  std::array<char, 4096> buffer{};
  for (;;) {
    supervisor.wait_for_input();
    const ssize_t size = read(runner.input, buffer.data(), buffer.size());
    if (size <= 0) return;
    runner.feed({buffer.data(), static_cast<size_t>(size)});
    while (!runner.unread.empty()) {
      const auto line = std::move(runner.unread.front());
      runner.unread.pop_front();
      const bool is_late = is_relayed(line) || is_for_attachment(line);
      if (!is_late) runner.send(requests.answer(line));
    }
  }
}

void serve_runner(const Options& options) {
  Descriptor stream;
  if (!options.stream.empty()) {
    stream = Descriptor(checked(open(options.stream.c_str(), O_RDWR | O_CLOEXEC | O_NOCTTY),
                                "cannot open " + options.stream));
  }
  RunnerStream runner{stream ? stream.get() : STDIN_FILENO, stream ? stream.get() : STDOUT_FILENO};

  Supervisor supervisor(runner.input, Seconds(options.seconds_to_die));
  Kernel kernel(options.kernel_root);
  Requests requests(supervisor, kernel, runner, options.suite, options.teardown);
  try {
    answer_until_end_of_input(supervisor, requests, runner);
  } catch (const Shutdown&) {  // NOLINT(bugprone-empty-catch): an end like any other.
  }
  supervisor.kill_all();
}

}  // namespace
}  // namespace conform::agent

int main(int argc, char** argv) try {
  const auto options = conform::agent::parse_options(argc, argv);
  if (!options) return conform::agent::kWrongUsage;
  conform::agent::serve_runner(*options);
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fprintf(stderr, "agent: %s\n", error.what());
  return EXIT_FAILURE;
}
