// Carries one case's bytes to and from its other end, through the runner.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "inlet.h"
#include "runner_stream.h"

namespace conform::agent {

bool is_relayed(const std::optional<std::string>& line);

class Relay {
 public:
  Relay(RunnerStream& runner, Seconds deadline);

  // The case's end of the socket. Its last copy has to close when the case ends.
  Descriptor take_their_end() { return std::move(theirs_); }

  // Hands the case what the runner has sent so far. The inlets do so from then on.
  void deliver();
  std::array<Inlet, 2> inlets();

 private:
  RunnerStream& runner_;
  Descriptor input_;
  Descriptor ours_;
  Descriptor theirs_;
};

}  // namespace conform::agent
