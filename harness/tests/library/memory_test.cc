#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <list>
#include <span>

#include "host/fresh_pages.h"

namespace conform::detail {
namespace {

TEST(FreshPages, AreZeroedAndAlignedWithinTheReserveAndBeyond) {
  const size_t page = getpagesize();
  std::list<FreshPages> held;
  for (size_t turn = 0; turn < 300; ++turn) {
    const size_t length = 1 + turn * 1000 % (6 * page);
    const std::span bytes(held.emplace_back(length).data(), length);

    ASSERT_EQ(reinterpret_cast<uintptr_t>(bytes.data()) % page, 0);
    ASSERT_EQ(std::ranges::count(bytes, 0), length);

    std::ranges::fill(bytes, 0xff);
    if (turn % 2 == 0) held.pop_back();
  }
}

}  // namespace
}  // namespace conform::detail
