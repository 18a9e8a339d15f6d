#include "connectx/tests/connected_pair.h"
#include "connectx/tests/offloads.h"

namespace models::connectx::test {
namespace {

class DeviceMemoryTest : public ConnectedPair {
 protected:
  uint64_t place(const Block& input) { return execute(input).number(8, 8); }
  static Block release(uint64_t start, uint32_t size) {
    return command(0x206, 0, 0x20).set(0x10, 8, start).set(0x18, 4, size);
  }

  uint64_t window = device_memory_window(*this);
};

TEST_F(DeviceMemoryTest, BlocksAreAlignedAndApart) {
  EXPECT_EQ(place(allocation(window, 0x1000, 64)), window);
  EXPECT_EQ(place(allocation(window, 0x1000, 64, 2)), window + 256);
  EXPECT_EQ(place(allocation(window, 0x1000, 256)), window + 320);
  EXPECT_EQ(status_of(allocation(window, 0x1000, 0x1000)), 0x0f);
}

TEST_F(DeviceMemoryTest, ABadRequestIsRefused) {
  EXPECT_EQ(status_of(allocation(window, 0x1000, 0)), 0x03);
  EXPECT_EQ(status_of(allocation(window, 0x1000, 64, 200)), 0x03);
  EXPECT_EQ(status_of(allocation(window - 0x1000, 0x2000, 64)), 0x03);
  EXPECT_EQ(status_of(allocation(window, UINT32_MAX, 64)), 0x03);
  EXPECT_EQ(status_of(release(window, 64)), 0x05);
}

TEST_F(DeviceMemoryTest, WhatIsReleasedCanBeAllocatedAgain) {
  const uint32_t all = execute(command(0x100).set(6, 2, 15 << 1), 0x110).number(0x24, 4);
  ASSERT_EQ(status_of(allocation(window, all, all)), 0);
  EXPECT_EQ(status_of(allocation(window + all, 0x1000, 64)), 0x08);
  ASSERT_EQ(status_of(release(window, all)), 0);
  EXPECT_EQ(status_of(allocation(window + all, 0x1000, 64)), 0);
}

TEST_F(DeviceMemoryTest, TheBarAndAKeyReachTheSameBytes) {
  const uint64_t block = place(allocation(window + 0x1000, 0x1000, 128));
  const uint32_t region = create_device_region(*this, block + 64, 64);
  write_register(block + 68, 0x01020304);
  EXPECT_EQ(outcome(kWrite, remote(key, buffer) + data(region, 4, 4)), kSuccess);
  EXPECT_EQ(load(buffer, 4), (Block{1, 2, 3, 4}));

  EXPECT_EQ(outcome(kWrite, remote(region, 56) + inline_data(message)), kSuccess);
  EXPECT_EQ(read_register(block + 124), 0x05060708);
  EXPECT_EQ(outcome(kWrite, remote(region, 57) + inline_data(message)), kRemoteAccessError);
}

TEST_F(DeviceMemoryTest, NothingLiesBeyondABlock) {
  const uint64_t block = place(allocation(window, 0x1000, 64));
  write_register(block + 64, 0);
  EXPECT_EQ(read_register(block + 64), UINT32_MAX);
  EXPECT_EQ(outcome(kSend, data(create_device_region(*this, block, 128), 60, 8)), kProtectionError);
}

}  // namespace
}  // namespace models::connectx::test
