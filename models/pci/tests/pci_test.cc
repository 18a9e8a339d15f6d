#include <gtest/gtest.h>

#include <array>

#include "pci/config_space.h"
#include "pci/guest_memory.h"

namespace models::pci {
namespace {

using Word = std::array<uint8_t, 4>;

class GuestMemoryTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(memory.add(0x1000, ram, true)); }

  alignas(4) std::array<uint8_t, 0x100> ram{};
  GuestMemory memory;
};

TEST_F(GuestMemoryTest, ReachesTheLastByteAndNoFurther) {
  EXPECT_TRUE(memory.write(0x10fc, Word{1, 2, 3, 4}));
  EXPECT_EQ(memory.load_counter(0x10fc), 0x01020304);
  EXPECT_FALSE(memory.write(0x10fd, Word{9, 9, 9, 9}));
  EXPECT_FALSE(memory.publish(0x0fff, Word{9, 9, 9, 9}));
  EXPECT_EQ(ram[0xfd], 2);
  EXPECT_EQ(ram[0], 0);
}

TEST_F(GuestMemoryTest, ReadsAllOnesWhereThereIsNoMemory) {
  Word word{};
  EXPECT_FALSE(memory.read(UINT64_MAX - 1, word));
  EXPECT_EQ(word, (Word{0xff, 0xff, 0xff, 0xff}));
  memory.remove(0x1000);
  EXPECT_EQ(memory.load_counter(0x1000), UINT32_MAX);
}

TEST_F(GuestMemoryTest, RefusesRangesThatOverlapOrWrap) {
  EXPECT_FALSE(memory.add(0x10ff, ram, true));
  EXPECT_FALSE(memory.add(0x0f01, ram, true));
  EXPECT_FALSE(memory.add(UINT64_MAX - 1, ram, true));
  EXPECT_TRUE(memory.add(0x1100, ram, true));
}

TEST_F(GuestMemoryTest, DropsWritesToReadOnlyMemory) {
  ASSERT_TRUE(memory.add(0x2000, ram, false));
  EXPECT_FALSE(memory.write(0x2000, Word{1, 1, 1, 1}));
  EXPECT_EQ(memory.load_counter(0x2000), 0);
}

TEST(ConfigSpaceTest, KeepsItsIdentityAndShowsTheSizeOfItsBar) {
  ConfigSpace config({.vendor_id = 0x1234, .device_id = 0x5678, .bar_size = 0x10000, .vectors = 8});
  const auto after_writing_ones = [&](size_t offset) {
    Word word{0xff, 0xff, 0xff, 0xff};
    config.write(offset, word);
    config.read(offset, word);
    return word;
  };
  EXPECT_EQ(after_writing_ones(0x00), (Word{0x34, 0x12, 0x78, 0x56}));
  EXPECT_EQ(after_writing_ones(0x10), (Word{0x00, 0x00, 0xff, 0xff}));
  EXPECT_EQ(after_writing_ones(0x18), (Word{}));
  EXPECT_EQ(after_writing_ones(0x40), (Word{0x11, 0x00, 0x07, 0xc0}));

  config = ConfigSpace({.subsystem_id = 0xabcd, .bar_size = 0x1000, .second_bar_size = 0x100000});
  EXPECT_EQ(after_writing_ones(0x18), (Word{0x00, 0x00, 0xf0, 0xff}));
  EXPECT_EQ(after_writing_ones(0x2c), (Word{0x00, 0x00, 0xcd, 0xab}));
}

}  // namespace
}  // namespace models::pci
