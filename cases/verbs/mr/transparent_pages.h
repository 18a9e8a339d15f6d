// Memory that the kernel is asked to back with transparent huge pages.
#pragma once

#include "pages.h"

namespace conform {

// The kernel may decline, and then the pages are ordinary ones.
inline uint8_t* map_transparent_huge_pages(size_t count) {
  uint8_t* memory = map_pages((count + 1) * huge_page);
  memory += -reinterpret_cast<uintptr_t>(memory) % huge_page;
  if (madvise(memory, count * huge_page, MADV_HUGEPAGE) != 0) {
    skip("the kernel has no transparent huge pages: use one that has");
  }
  return memory;
}

}  // namespace conform
