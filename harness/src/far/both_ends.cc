#include "far/both_ends.h"

#include <map>
#include <mutex>

#include "conform/far_call.h"
#include "far/link.h"

namespace conform::detail {
namespace {

std::mutex mutex;

std::map<std::string, std::function<void()>>& known() {
  static std::map<std::string, std::function<void()>> by_name;
  return by_name;
}

std::function<void()> named(const std::string& name) {
  const std::lock_guard lock(mutex);
  return known()[name];
}

}  // namespace

std::function<void()> at_both_ends(const std::string& name, const std::function<void()>& ensure) {
  const std::lock_guard lock(mutex);
  known()[name] = ensure;
  return [name, ensure] {
    ensure();
    if (!far_end_is_apart()) return;
    const Housekeeping own_business;
    run_far(
        [](std::string& wanted) {
          if (const auto ensure_there = named(wanted)) ensure_there();
        },
        name);
  };
}

}  // namespace conform::detail
