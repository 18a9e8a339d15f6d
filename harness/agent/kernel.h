// What the kernel says about its own health.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "descriptor.h"

namespace conform::agent {

class Kernel {
 public:
  // `root` goes before the paths of the kernel's files, and is empty except in tests.
  explicit Kernel(const std::string& root);

  [[nodiscard]] const std::string& root() const { return root_; }

  [[nodiscard]] bool log_readable() const { return static_cast<bool>(log_); }

  // The lines logged since the last call, or since construction.
  std::optional<std::vector<std::string>> take_log();

  [[nodiscard]] std::optional<uint64_t> taint() const;

  // Changes at every boot.
  [[nodiscard]] std::optional<std::string> boot_id() const;

  // Lets WARN_ONCE fire again. This changes the host, so it is only for the lab.
  void rearm_warnings();

 private:
  Descriptor log_;
  Descriptor taint_;
  std::string root_;
  Descriptor clear_warn_once_;
};

}  // namespace conform::agent
