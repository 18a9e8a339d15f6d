// Turns on some of the kernel's debug messages for a while.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace conform::agent {

class DynamicDebug {
 public:
  // `root` goes before the path of the control file, and is empty except in tests.
  explicit DynamicDebug(const std::string& root) : control_(root + "/proc/dynamic_debug/control") {}
  DynamicDebug(const DynamicDebug&) = delete;
  DynamicDebug& operator=(const DynamicDebug&) = delete;
  // Turns off the messages that enable() turned on. Those that were on before stay on.
  ~DynamicDebug();

  // A query is a match-spec of the kernel's dynamic-debug-howto, such as "module rdma_rxe".
  void enable(const std::vector<std::string>& queries);

  // For a guest, which is thrown away. It spares reading every message's state, twice.
  void enable_for_good(const std::vector<std::string>& queries) const;

 private:
  [[nodiscard]] std::set<std::string> enabled() const;
  [[nodiscard]] int order(const std::string& command) const;

  std::string control_;
  std::vector<std::string> turned_on_;
};

}  // namespace conform::agent
