// What the kernel and the C library say of this process's memory.
#pragma once

#include <malloc.h>

#include <array>
#include <fstream>

#include "conform/conform.h"

namespace conform {

inline std::ifstream open_proc(const std::string& name) {
  std::ifstream file("/proc/self/" + name);
  if (!file) skip("/proc/self/" + name + " cannot be read: mount /proc");
  return file;
}

inline long status_kibibytes(const std::string& label) {
  std::ifstream status = open_proc("status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(label)) return std::stol(line.substr(label.size()));
  }
  skip("/proc/self/status has no " + label + " use a kernel that reports it");
}

inline long pinned_kibibytes() { return status_kibibytes("VmPin:"); }

// Ordinary memory that MADV_DONTFORK keeps from children. Mappings of a device do not count.
inline long withheld_kibibytes() {
  std::ifstream smaps = open_proc("smaps");
  long total = 0, size = 0;
  bool of_a_device = false;
  for (std::string line; std::getline(smaps, line);) {
    if (line.find("/dev/infiniband/") != std::string::npos) of_a_device = true;
    if (line.starts_with("Size:")) size = std::stol(line.substr(5));
    if (!line.starts_with("VmFlags:")) continue;
    if (!of_a_device && line.find(" dc") != std::string::npos) total += size;
    of_a_device = false;
  }
  return total;
}

#if __GLIBC_PREREQ(2, 33)
// glibc counts the freed blocks in a thread's cache as in use, and the leftovers of aligned
// allocations take hundreds of cycles to fill that cache. So fill the cache before each reading,
// which keeps its share constant.
inline size_t heap_in_use() {
  constexpr size_t largest_cached = 1032;
  for (size_t size = 24; size <= largest_cached; size += 16) {
    std::array<void* volatile, 16> blocks{};
    for (auto& block : blocks) block = malloc(size);
    for (void* block : blocks) free(block);
  }
  return mallinfo2().uordblks;
}
#endif

}  // namespace conform
