#include "scenario/standalone.h"

#include <gtest/gtest.h>

#include <iostream>

#include "host/subprocess.h"
#include "scenario/run_case.h"
#include "scenario/settings.h"

namespace conform::detail {
namespace {

bool libraries_used = false;

class CaseTest : public testing::Test, Listener {
 public:
  explicit CaseTest(Instance instance) : instance_(std::move(instance)) {}

 private:
  void TestBody() override {
    if (instance_.has_need(fresh_process) && libraries_used) return run_afresh();
    libraries_used = true;
    const Verdict verdict = run_case(instance_, *this);
    const char* where = verdict.side == Side::far ? " at the far end: " : ": ";
    const std::string text = name_of(verdict.outcome) + (where + verdict.message);
    switch (verdict.outcome) {
      case Outcome::pass:
        break;
      case Outcome::warn:
        std::cout << text << '\n' << std::flush;
        break;
      case Outcome::skip:
      case Outcome::unsupported:
        GTEST_SKIP() << text;
      default:
        const Declaration& declared = *instance_.declaration;
        ADD_FAILURE_AT(declared.file.c_str(), declared.line) << declared.requirement << "\n"
                                                             << text;
    }
  }

  void run_afresh() const {
    const Finished child = run_program(own_command({"--case", instance_.id()}));
    std::cout << child.output << std::flush;
    if (child.exit_code != 0) ADD_FAILURE() << "the case failed in its own process";
  }

  void check_failed(const FailedCheck& check) override {
    std::cout << check.site.file << ":" << check.site.line << ": " << check.site.text
              << "\n  expected: " << check.expected << "\n  seen:     " << check.seen << "\n";
    if (!check.detail.empty()) std::cout << "  " << check.detail << "\n";
    std::cout.flush();
  }
  void observed(const std::string& name, const std::string& value) override {
    std::cout << "observed " << name << ": " << value << '\n' << std::flush;
  }
  void lab_changed() override {}
  void traced(std::string_view line) override { std::cout << line << std::flush; }

  Instance instance_;
};

}  // namespace

int run_standalone(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  for (const Instance& instance : all_instances()) {
    if (!settings().only_case.empty() && instance.id() != settings().only_case) continue;
    const Declaration& declared = *instance.declaration;
    testing::RegisterTest(declared.binary.c_str(), (declared.name + instance.parameters()).c_str(),
                          nullptr, nullptr, declared.file.c_str(), declared.line,
                          [instance]() -> testing::Test* { return new CaseTest(instance); });
  }
  return RUN_ALL_TESTS();
}

}  // namespace conform::detail
