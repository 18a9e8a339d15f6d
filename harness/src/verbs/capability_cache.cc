#include "verbs/capability_cache.h"

#include <algorithm>
#include <span>
#include <utility>

#include "check/tally.h"
#include "conform/needs.h"
#include "conform/owned.h"
#include "far/both_ends.h"
#include "far/link.h"
#include "far/side.h"
#include "host/shared_memory.h"
#include "trace/record.h"
#include "verbs/conditions.h"
#include "verbs/interposed.h"

namespace conform {
namespace {

using detail::Ending;

struct Answer {
  detail::FixedText<64> name;
  bool of_scenario;
  Outcome outcome;
  detail::Side side;
  detail::FixedText<180> message;
};

struct Answers {
  size_t interposed;  // A hash of what the self-check did to the provider that gave them.
  size_t count;
  std::array<Answer, 64> all;
};

Answers* answers = nullptr;
bool scenario_has_begun = false;

const Answer* known_answer(const std::string& name) {
  const size_t interposed = detail::interposed_behaviours();
  if (std::exchange(answers->interposed, interposed) != interposed) answers->count = 0;
  for (size_t i = 0; i < answers->count; ++i) {
    if (answers->all.at(i).name.get() == name) return &answers->all.at(i);
  }
  return nullptr;
}

void remember(const std::string& name, bool of_scenario, const Ending& ending) {
  if (answers->count == answers->all.size()) return;
  Answer& answer = answers->all.at(answers->count);
  answer.name.set(name);
  answer.of_scenario = of_scenario;
  answer.outcome = ending.outcome;
  answer.side = ending.side;
  answer.message.set(ending.message);
  ++answers->count;
}

Ending probe(const std::function<void()>& ensure) {
  const detail::Housekeeping own_business;
  const detail::PlainConditions plain;
  const detail::trace::Hidden not_the_cases_own;
  const Scope scope;
  return detail::ending_of(ensure).value_or(Ending{{Outcome::pass, ""}});
}

}  // namespace

void detail::share_capabilities_with_children() { answers = make_shared_with_children<Answers>(); }

void detail::begin_capabilities_of_scenario() {
  scenario_has_begun = true;
  const std::span known(answers->all.data(), answers->count);
  answers->count -= std::ranges::remove_if(known, &Answer::of_scenario).size();
}

std::optional<detail::Lack> detail::known_lack(const std::vector<Need>& needs) {
  // A scenario that was started as a program cannot tell its own probes from the harness's.
  Lack lack{0, !scenario_has_begun};
  for (const Need& need : needs) {
    const Answer* known = answers ? known_answer(need.name) : nullptr;
    if (!known) break;
    lack = {lack.needs + 1, lack.of_scenario || known->of_scenario};
    if (known->outcome == Outcome::unsupported) return lack;
  }
  return std::nullopt;
}

Need capability(std::string name, std::function<void()> ensure) {
  ensure = detail::at_both_ends(name, ensure);
  return {name, [name, ensure = std::move(ensure), of_scenario = scenario_has_begun] {
            const std::string question = detail::far_end_is_apart() ? "both: " + name : name;
            const bool shared = answers && detail::current_side() == detail::Side::near;
            const Answer* known = shared ? known_answer(question) : nullptr;
            const Ending ending =
                known ? Ending{{known->outcome, known->message.get()}, known->side} : probe(ensure);
            const bool lasting =
                ending.outcome == Outcome::pass || ending.outcome == Outcome::unsupported;
            if (shared && !known && lasting) remember(question, of_scenario, ending);
            if (ending.outcome != Outcome::pass) throw Ending(ending);
          }};
}

bool has(const Need& need) {
  const auto ending = detail::ending_of(need.ensure);
  if (ending && ending->outcome != Outcome::unsupported && ending->outcome != Outcome::skip) {
    throw Ending(*ending);
  }
  return !ending;
}

}  // namespace conform
