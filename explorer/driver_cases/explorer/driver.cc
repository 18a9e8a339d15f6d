// The device's end of `verbs-conform explore`. It is a scenario, so that any agent can run it, but
// it is in no catalogue. Requests come in variables, and answers go back as observations.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "c_statements.h"
#include "conform/conform.h"
#include "executor.h"
#include "generator.h"
#include "model.h"
#include "probe.h"

using namespace conform;

namespace {

// The agent cuts longer output.
constexpr size_t page_bytes = 30000;

std::string variable(const std::string& name) {
  const char* value = std::getenv(("EXPLORE_" + name).c_str());
  if (!value) setup_failed("EXPLORE_" + name + " is not set: use `verbs-conform explore`");
  return value;
}

explorer::Program requested_program() {
  const auto abilities = explorer::Abilities::parse(variable("LIMITS"), variable("OPERATIONS"));
  try {
    const explorer::Sequence sequence =
        std::getenv("EXPLORE_STEPS")
            ? explorer::parse_sequence(variable("STEPS"))
            : explorer::generate(std::stoul(variable("SEED")), std::stoul(variable("NUMBER")),
                                 abilities);
    return explorer::compile(sequence, abilities);
  } catch (const std::invalid_argument& mistake) {
    setup_failed(mistake.what());
  }
}

explorer::Place requested_place() { return explorer::Place::parse(variable("PLACE")); }

void describe(const explorer::Program& program, size_t actions) {
  record("steps", explorer::text_of(program.steps));
  record("operations", program.used.text());
  record("calls", explorer::verbs_calls(program, actions));
}

}  // namespace

CASE(probe, observe("What sequences may do on this port")) {
  const explorer::Abilities abilities = explorer::probe_abilities();
  record("operations", abilities.operations.text());
  record("limits", abilities.limits());
  record("place", explorer::probe_place().text());
}

CASE(run, observe("Whether one sequence keeps to the model"), needs(locked_memory(2))) {
  const explorer::Program program = requested_program();
  const int patience = scaled_milliseconds(Duration(std::stoi(variable("PATIENCE"))));
  describe(program, program.actions.size());
  const auto breach = explorer::execute(program, requested_place(), patience);
  if (!breach) return;
  if (breach->is_of_setup()) setup_failed(breach->detail);
  record("rule", breach->rule);
  record("detail", breach->detail);
  record("action", breach->action);
  const auto& ends = program.step_ends;
  record("steps made", std::ranges::upper_bound(ends, breach->action) - ends.begin() + 1);
  record("calls made", explorer::verbs_calls(program, breach->action + 1));
}

CASE(print, observe("One sequence as C; this needs no device")) {
  const explorer::Program program = requested_program();
  const size_t last = std::min<size_t>(std::stoul(variable("LAST")), program.actions.size());
  const std::string source = explorer::c_statements(program, last);
  describe(program, last + 1);
  record("bytes", source.size());
  std::fputs(source.substr(std::stoul(variable("OFFSET")), page_bytes).c_str(), stdout);
}
