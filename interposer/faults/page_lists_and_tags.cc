// Regions whose page list is wrong for one layout of memory, and keys that depend on their past.
#include <sys/mman.h>

#include <bit>
#include <fstream>

#include "faults/triggers.h"

using namespace interposer;

namespace {

// From now on the device and the process have different pages there.
void detach_pages(uintptr_t start, uintptr_t end) {
  mmap(reinterpret_cast<void*>(start), end - start, PROT_READ | PROT_WRITE,
       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

bool asks_for_huge_pages(uintptr_t address) {
  std::ifstream smaps("/proc/self/smaps");
  bool inside = false;
  for (std::string line; std::getline(smaps, line);) {
    if (inside && line.starts_with("VmFlags:")) return line.find(" hg") != std::string::npos;
    char* rest = nullptr;
    const uintptr_t start = std::strtoull(line.c_str(), &rest, 16);
    if (*rest == '-') inside = start <= address && address < std::strtoull(rest + 1, nullptr, 16);
  }
  return false;
}

void each_region(const std::function<void(uintptr_t start, size_t length)>& edit) {
  on::ibv_reg_mr_iova2.after([=](ibv_mr* mr, const auto&... /*rest*/) {
    if (mr && mr->addr) edit(reinterpret_cast<uintptr_t>(mr->addr), mr->length);
  });
}

}  // namespace

FAULT(only_the_first_huge_page_is_mapped, keys_and_rights,
      "A region over several transparent huge pages reaches other memory after the first") {
  each_region([=](uintptr_t start, size_t length) {
    constexpr size_t huge_page = size_t{2} << 20;
    const uintptr_t second = start - start % huge_page + huge_page;
    if (length > huge_page && asks_for_huge_pages(start) && strike()) {
      detach_pages(second, second + huge_page);
    }
  });
}

FAULT(an_unaligned_region_counts_one_page_too_few, boundary_sizes,
      "An unaligned region of 64 or more pages, a power of two, lacks its last page") {
  each_region([=](uintptr_t start, size_t length) {
    const size_t page = getpagesize();
    const uintptr_t last = start + length - start % page;
    if (start % page != 0 && length >= 64 * page && std::has_single_bit(length) && strike()) {
      detach_pages(last, last + page);
    }
  });
}

FAULT(a_bind_must_change_the_tag, keys_and_rights,
      "A type 2 bind is refused if the window has that key already") {
  static Shared<std::map<ibv_mw*, uint32_t>> keys;
  on::alloc_mw.after([](ibv_mw* window, const auto&... /*rest*/) {
    if (window) keys->insert_or_assign(window, window->rkey);
  });
  on::post_send.wrap([=](const auto& real, ibv_qp* qp, const Requests& list) {
    for (const Request& request : list) {
      if (request.wr.opcode != IBV_WR_BIND_MW) continue;
      const auto& bind = request.wr.bind_mw;
      const bool same = std::exchange((*keys.lock())[bind.mw], bind.rkey) == bind.rkey;
      if (same && strike()) return Posted{EINVAL, list.front().index};
    }
    return real(qp, list);
  });
}

FAULT(an_invalidated_key_spoils_its_successor, keys_and_rights,
      "After a region's own key was invalidated and deregistered, the next region has no remote "
      "rights") {
  static std::atomic<uint32_t> invalidated = 0;
  static std::atomic<bool> spoilt = false;
  each_request([](ibv_qp* /*qp*/, Request& request) {
    if (request.wr.opcode == IBV_WR_LOCAL_INV) invalidated = request.wr.invalidate_rkey;
  });
  on::ibv_dereg_mr.before([](ibv_mr* mr) { spoilt = spoilt || mr->rkey == invalidated; });
  on::ibv_reg_mr_iova2.before(
      [=](ibv_pd* /*pd*/, void* /*address*/, size_t length, uint64_t /*iova*/, unsigned& access) {
        // Drivers keep their spare keys by size, and a region of many bytes was invalidated.
        if (length > 4096 && spoilt.exchange(false) && strike()) access &= IBV_ACCESS_LOCAL_WRITE;
      });
}

FAULT(a_merged_page_list_lacks_its_end, keys_and_rights,
      "The last page of a region of seven pages or more is another page") {
  each_region([=](uintptr_t start, size_t length) {
    const size_t page = getpagesize();
    const uintptr_t last = (start + length - 1) / page * page;
    if (length >= 7 * page && strike()) detach_pages(last, last + page);
  });
}
