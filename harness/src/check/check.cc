#include "conform/check.h"

#include <fmt/format.h>

#include "check/tally.h"
#include "far/side.h"
#include "trace/notes.h"

namespace conform::detail {

CheckResult::CheckResult(const CheckSite& site) : errno_(errno), failure_{site} {
  trace::begin_check();
  if (site.kind == CheckKind::setup) return;
  if (current_side() == Side::far) {
    setup_failed(
        fmt::format("{}:{}: a check runs at the far end: return the value and judge it here",
                    site.file, site.line));
  }
  count_check();
}

CheckResult::CheckResult(CheckResult&&) noexcept = default;

CheckResult::~CheckResult() {
  trace::end_check();
  errno = errno_;
}

void CheckResult::failed(std::string expected, Mismatch mismatch) {
  held_ = false;
  failure_.expected = std::move(expected);
  failure_.seen = std::move(mismatch.seen);
  failure_.detail = std::move(mismatch.detail);
  trace::note_failed_check(failure_);
}

// NOLINTNEXTLINE(misc-unconventional-assign-operator)
void CheckResult::operator=(const testing::Message& detail) {
  const std::string more = detail.GetString();
  failure_.detail += (failure_.detail.empty() || more.empty() ? "" : "; ") + more;
  const CheckSite& site = failure_.site;
  if (site.kind == CheckKind::setup) {
    setup_failed(fmt::format("set-up at {}:{}: {}: {}{}{}", site.file, site.line, site.text,
                             describe(failure_), failure_.detail.empty() ? "" : "; ",
                             failure_.detail));
  }
  count_failure(failure_);
  if (site.kind == CheckKind::require) throw CaseEnded{Outcome::fail, describe(failure_)};
}

const char* words_for(Relation relation) {
  constexpr std::array words{"", "not ", "less than ", "at most ", "more than ", "at least "};
  constexpr std::array operators{"==", "!=", "<", "<=", ">", ">="};
  trace::note_relation(operators.at(static_cast<size_t>(relation)));
  return words.at(static_cast<size_t>(relation));
}

CheckResult truth(const CheckSite& site, bool seen, bool expected) {
  CheckResult result(site);
  if (seen != expected) result.failed(symbol(expected), {symbol(seen)});
  return result;
}

}  // namespace conform::detail
