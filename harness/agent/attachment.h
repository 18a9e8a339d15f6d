// Runs a program whose standard streams lead to the runner, through pipes or a terminal.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "inlet.h"
#include "runner_stream.h"
#include "supervisor.h"

namespace conform::agent {

// Whether the line is the runner's word to an attached program, and not a request.
bool is_for_attachment(const std::optional<std::string>& line);

class Attachment {
 public:
  // `request` may have the member `terminal`.
  Attachment(Supervisor& supervisor, RunnerStream& runner, const nlohmann::json& request);

  // `more` become the program's descriptors 3, 4 and so on.
  void start(const std::vector<std::string>& command, const std::vector<int>& more = {},
             const std::vector<std::string>& variables = {});

  // Relays until the program ends, and returns false if the time runs out first.
  bool wait(Seconds limit, std::vector<Inlet> inlets = {});

 private:
  void open_terminal(const nlohmann::json& terminal);
  void resize(const nlohmann::json& size) const;
  void obey_runner();
  void deliver_input();
  Inlet relay(Descriptor& source, const char* name);

  Supervisor& supervisor_;
  RunnerStream& runner_;
  Descriptor from_runner_;
  Descriptor input_, output_, errors_;
  Descriptor their_input_, their_output_, their_errors_;
  std::string terminal_;  // Its path, if there is one.
  std::string undelivered_;
};

}  // namespace conform::agent
