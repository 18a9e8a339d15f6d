#include "program.h"

#include "capped_text.h"

namespace conform::agent {

ProgramResult run_program(Supervisor& supervisor, const std::vector<std::string>& command,
                          Seconds deadline) {
  Pipe pipe = make_pipe();
  supervisor.spawn(command, {pipe.theirs.get(), pipe.theirs.get()});

  CappedText output;
  const Inlet inlet{pipe.ours, [&](std::string_view bytes) { output.append(bytes); }};
  supervisor.wait_until([&] { return supervisor.child_status().has_value(); }, {&inlet, 1},
                        deadline);
  const std::optional<int> status = supervisor.child_status();
  supervisor.kill_all();
  inlet.drain();

  if (!status) return {std::nullopt, output.text()};
  return {exit_code_of(*status), output.text()};
}

}  // namespace conform::agent
