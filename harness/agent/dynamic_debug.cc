#include "dynamic_debug.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <tuple>

#include "descriptor.h"

namespace conform::agent {

DynamicDebug::~DynamicDebug() {
  for (const std::string& site : turned_on_) std::ignore = order(site + " -p");
}

void DynamicDebug::enable(const std::vector<std::string>& queries) {
  const std::set<std::string> before = enabled();
  const auto note_changes = [&] {
    std::ranges::set_difference(enabled(), before, std::back_inserter(turned_on_));
  };
  try {
    enable_for_good(queries);
  } catch (const std::system_error&) {
    note_changes();
    throw;
  }
  note_changes();
}

void DynamicDebug::enable_for_good(const std::vector<std::string>& queries) const {
  for (const std::string& query : queries) {
    if (const int error = order(query + " +p")) {
      throw std::system_error(error, std::generic_category(),
                              fmt::format("cannot write '{} +p' to {}", query, control_));
    }
  }
}

// A query for each message that is on. A line is `file:line [module]function =flags "format"`.
std::set<std::string> DynamicDebug::enabled() const {
  std::set<std::string> sites;
  std::ifstream control(control_);
  for (std::string line; std::getline(control, line);) {
    std::string place, owner, flags;
    std::istringstream(line) >> place >> owner >> flags;
    const size_t colon = place.rfind(':'), bracket = owner.find(']');
    if (!flags.starts_with('=') || flags.find('p') == std::string::npos) continue;
    sites.insert(fmt::format("module {} file {} line {}", owner.substr(1, bracket - 1),
                             place.substr(0, colon), place.substr(colon + 1)));
  }
  return sites;
}

// Returns 0, or the error's number.
int DynamicDebug::order(const std::string& command) const {
  const Descriptor control(open(control_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  return control && write_all(control.get(), command + '\n') ? 0 : errno;
}

}  // namespace conform::agent
