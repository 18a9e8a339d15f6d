#include "crash_report.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <charconv>
#include <climits>
#include <csignal>
#include <cstdint>
#include <string_view>
#include <tuple>

#include "server_wire.h"

#include "verbs/conditions.h"

namespace conform::detail {
namespace {

constexpr int kMaxFrames = 48;
constexpr int kHandlerFrames = 2;  // The handler and the signal trampoline.
constexpr size_t kMaxNameBytes = 1500;

int report_fd = -1;
pid_t reporting_process = 0;
std::atomic_flag reporting;
std::array<char, size_t{128} * 1024> handler_stack;

// Builds a record without the heap, which may be what broke. It fits one atomic write to a pipe.
class RecordLine {
 public:
  void literal(std::string_view text) { size_ += text.copy(&bytes_[size_], text.size()); }

  void name(const char* text) {
    for (const char c : std::string_view(text != nullptr ? text : "").substr(0, kMaxNameBytes)) {
      const bool needs_escape = c == '"' || c == '\\' || static_cast<unsigned char>(c) < ' ';
      bytes_[size_++] = needs_escape ? '?' : c;
    }
  }

  void hex(uintptr_t value) {
    size_ = std::to_chars(&bytes_[size_], &bytes_.back(), value, 16).ptr - bytes_.data();
  }

  [[nodiscard]] bool write_to(int fd) const { return ::write(fd, bytes_.data(), size_) > 0; }

 private:
  std::array<char, PIPE_BUF> bytes_{};
  size_t size_ = 0;
};

bool write_frame(void* address) {
  Dl_info info{};
  link_map* module = nullptr;
  dladdr1(address, &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP);

  RecordLine line;
  line.literal("\n");  // Ends any record that the signal cut short.
  line.literal(R"({"record":"frame","symbol":")");
  line.name(info.dli_sname);
  line.literal(R"(","module":")");
  line.name(info.dli_fname);
  line.literal(R"(","offset":"0x)");
  line.hex(reinterpret_cast<uintptr_t>(address) - (module != nullptr ? module->l_addr : 0));
  line.literal("\"}\n");
  return line.write_to(report_fd);
}

void report_and_die(int number) {
  // A core_pattern that pipes to a program ignores RLIMIT_CORE.
  prctl(PR_SET_DUMPABLE, 0);
  if (getpid() == reporting_process && !reporting.test_and_set()) {
    std::array<void*, kMaxFrames> frames{};
    const int count = backtrace(frames.data(), kMaxFrames);
    for (int i = kHandlerFrames; i < count; ++i) {
      // A return address lies after the call, and so may belong to the next line or function.
      const int into_the_call = i == kHandlerFrames ? 0 : 1;
      if (!write_frame(static_cast<char*>(frames[i]) - into_the_call)) break;
    }
    const std::string_view account = account_of_conditions();
    std::ignore = ::write(STDERR_FILENO, account.data(), account.size());
  }
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void report_on(int number) {
  struct sigaction action {};
  action.sa_handler = report_and_die;
  action.sa_flags = SA_ONSTACK | SA_NODEFER;
  sigaction(number, &action, nullptr);
}

}  // namespace

void prepare_crash_report() {
  // The first backtrace() loads the unwinder, which is not safe in a handler.
  void* frame = nullptr;
  backtrace(&frame, 1);

  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);

  stack_t stack{};
  stack.ss_sp = handler_stack.data();
  stack.ss_size = handler_stack.size();
  sigaltstack(&stack, nullptr);

  for (const int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS}) {
    report_on(number);
  }
}

void start_crash_report(int record_fd) {
  report_fd = record_fd;
  reporting_process = getpid();
  report_on(kDeadlineSignal);
}

}  // namespace conform::detail
