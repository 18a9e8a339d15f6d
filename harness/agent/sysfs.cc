#include "sysfs.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace conform::agent {
namespace {

namespace fs = std::filesystem;

// libibverbs honours the same variable.
fs::path sysfs_root() {
  const char* root = std::getenv("SYSFS_PATH");
  return root != nullptr ? root : "/sys";
}

fs::path class_folder(const char* name) { return sysfs_root() / "class" / name; }

std::set<std::string> names_in(const fs::path& folder) {
  std::set<std::string> names;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    names.insert(entry.path().filename());
  }
  return names;
}

}  // namespace

std::set<std::string> kernel_devices() { return names_in(class_folder("infiniband")); }

std::string hardware_driver(const std::string& device) {
  std::error_code ignored;
  return fs::read_symlink(class_folder("infiniband") / device / "device/driver", ignored)
      .filename();
}

std::optional<std::string> module_version(const std::string& driver) {
  std::ifstream file(sysfs_root() / "module" / driver / "version");
  std::string version;
  if (!std::getline(file, version)) return std::nullopt;
  return version;
}

std::optional<std::string> bus_address(const std::string& device) {
  std::error_code missing;
  const fs::path hardware = fs::canonical(class_folder("infiniband") / device / "device", missing);
  if (missing) return std::nullopt;
  return hardware.filename();
}

Obstacle why_unlisted(const std::string& device) {
  const fs::path folder = class_folder("infiniband_verbs");
  for (const std::string& uverbs : names_in(folder)) {
    std::string owner;
    std::getline(std::ifstream(folder / uverbs / "ibdev"), owner);
    if (owner != device) continue;

    const std::string node = "/dev/infiniband/" + uverbs;
    if (std::error_code ignored; !fs::exists(node, ignored)) {
      return {"no_uverbs", node + " is missing"};
    }
    return {"no_provider", "no installed provider library accepts the device"};
  }
  return {"no_uverbs", "the kernel has no uverbs device for it"};
}

}  // namespace conform::agent
