// Answers the runner's requests, as docs/protocol.md describes them.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "case_runner.h"
#include "kernel.h"
#include "supervisor.h"

namespace conform::agent {

class Requests {
 public:
  Requests(Supervisor& supervisor, Kernel& kernel, RunnerStream& stream, std::string suite,
           std::string teardown_program);

  // The reply's line. `line` is missing if the request was too long.
  std::string answer(const std::optional<std::string>& line);

 private:
  nlohmann::json dispatch(const nlohmann::json& request);
  nlohmann::json run(const nlohmann::json& request);
  CaseResult run_case(const nlohmann::json& request, std::vector<std::string> command);
  nlohmann::json execute(const nlohmann::json& request);
  nlohmann::json teardown(const nlohmann::json& request);
  void reset_lab(const std::string& lab_control, Seconds deadline, CaseResult& result);
  nlohmann::json with_health(nlohmann::json reply, std::optional<uint64_t> taint_before);

  Supervisor& supervisor_;
  Kernel& kernel_;
  RunnerStream& stream_;
  std::string suite_;
  std::string teardown_program_;
  CaseRunner runner_;
};

}  // namespace conform::agent
