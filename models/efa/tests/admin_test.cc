#include <gtest/gtest.h>

#include "efa/tests/driver.h"

namespace models::efa::test {
namespace {

using enum AdminStatus;

struct AdminTest : testing::Test, Driver {
  // Reads the last byte of the region with an SRD QP.
  uint8_t last_byte_of(const RegisterRegion& command) {
    Cq cq = create_cq(cq_command());
    Qp qp = create_qp(qp_command(CreateQp::kSrd, cq));
    const SendBuffer sink = registered(1);
    const uint32_t key = execute<RegisteredRegion>(command).rkey;
    SendDescriptor read = send_to(qp, {1, key, command.iova + command.length - 1});
    read.format |= static_cast<uint8_t>(WorkType::Read);
    read.buffers[1] = sink;
    post(qp, read);
    EXPECT_EQ(poll(cq).value().status, WorkStatus::Ok);
    return ram[sink.address];
  }

  RegisterRegion listed_region(uint64_t pages, uint8_t flags, const ControlBuffer& list) {
    RegisterRegion command = region_command(0x7000'0010, pages * 0x1000 - 0x10);
    command.header.flags = CommandHeader::kHasBuffer | flags;
    command.log_page_size = 12;
    command.pages = overlay<std::array<uint64_t, 4>>(list);
    return command;
  }

  void store(uint64_t address, const auto& value) { memory.write(address, bytes_of(value)); }
};

TEST_F(AdminTest, ARegisterIsReadByDmaAndShowsAReset) {
  const uint32_t answer = allocate(8);
  const auto status = [&](uint16_t request) {
    write_word(kReadAnswer, answer);
    write_word(kReadRequest, kStatus << 16 | request);
    EXPECT_EQ(load<uint32_t>(answer), kStatus << 16 | request);
    return load<uint32_t>(answer + 4);
  };
  EXPECT_EQ(status(0x101), 0x01);
  write_word(kControl, 1);
  EXPECT_EQ(status(0x102), 0x09);
  start_admin_queue();
  EXPECT_EQ(status(0x103), 0x01);
  EXPECT_EQ(status_of(about(Opcode::FreePd, pd)), IllegalParameter);
}

TEST_F(AdminTest, CommandsGoRoundTheRingAndInterruptUnlessMasked) {
  interrupts.clear();
  for (int i = 0; i < 70; ++i) EXPECT_EQ(status_of(about(Opcode{99})), BadOpcode);
  write_word(kInterruptMask, 1);
  EXPECT_EQ(status_of(FeatureCommand{.feature = Feature{9}}), Unsupported);
  EXPECT_EQ(interrupts, std::vector<uint32_t>(70, 0));
}

TEST_F(AdminTest, AnObjectInUseStays) {
  const Cq cq = create_cq(cq_command());
  const Qp qp = create_qp(qp_command(CreateQp::kUd, cq));
  EXPECT_EQ(status_of(about(Opcode::DestroyCq, cq.given.number)), Busy);
  EXPECT_EQ(status_of(about(Opcode::FreePd, pd)), Busy);
  EXPECT_EQ(status_of(about(Opcode::DestroyQp, qp.given.handle)), Ok);
  EXPECT_EQ(status_of(about(Opcode::FreeUar, uar)), Busy);
  EXPECT_EQ(status_of(about(Opcode::DestroyCq, cq.given.number)), Ok);
  EXPECT_EQ(status_of(about(Opcode::FreeUar, uar)), Ok);
}

TEST_F(AdminTest, QpsRunOutAndTheLowestFreeNumberComesBack) {
  const CreateQp command = qp_command(CreateQp::kUd, create_cq(cq_command()));
  for (uint32_t i = 0; i < limits::kQps; ++i) ASSERT_EQ(execute<CreatedQp>(command).number, i);
  EXPECT_EQ(status_of(command), NoResources);
  for (const uint32_t number : {9, 5}) execute(about(Opcode::DestroyQp, number));
  EXPECT_EQ(execute<CreatedQp>(command).number, 5);
}

TEST_F(AdminTest, QueuesOfBadSizesAreRefused) {
  for (const uint16_t depth : {0, 3}) EXPECT_EQ(status_of(cq_command(depth)), IllegalParameter);
  const CreateQp good = qp_command(CreateQp::kUd, create_cq(cq_command()));
  for (const uint32_t bytes : {0U, 8U, 0x1800U, 1U << 20}) {
    CreateQp bad = good;
    bad.send_ring_bytes = bytes;
    EXPECT_EQ(status_of(bad), IllegalParameter);
    bad = good;
    bad.receive_ring_bytes = bytes;
    EXPECT_EQ(status_of(bad), bytes == 0 ? Ok : IllegalParameter);
  }
}

TEST_F(AdminTest, APdHasOneHandleForEachDestination) {
  const uint16_t other_pd = execute(about(Opcode::AllocatePd));
  EXPECT_EQ(execute(CreateAh{.destination = address, .pd = pd}), own_handle);
  EXPECT_NE(execute(CreateAh{.destination = address, .pd = other_pd}), own_handle);
  EXPECT_EQ(status_of(DestroyAh{.number = own_handle, .pd = other_pd}), IllegalParameter);
  for (const AdminStatus status : {Ok, Ok, IllegalParameter}) {
    EXPECT_EQ(status_of(DestroyAh{.number = own_handle, .pd = pd}), status);
  }
}

TEST_F(AdminTest, ARegionsPagesComeFromAList) {
  const uint32_t list = allocate(6 * 8);
  const uint64_t page = allocate(0x1000);
  ram[page + 0xfff] = 77;
  store(list + 5 * 8, page);
  EXPECT_EQ(last_byte_of(listed_region(6, 0, {6 * 8, {list}})), 77);
  EXPECT_EQ(status_of(listed_region(6, 0, {5 * 8, {list}})), IllegalParameter);
  EXPECT_EQ(status_of(listed_region(6, 0, {6 * 8, {kRamSize - 8}})), IllegalParameter);
}

TEST_F(AdminTest, AChainedListGoesOnInItsNextChunk) {
  const uint32_t first = allocate(0x1000), second = allocate(0x1000);
  const uint64_t last_of_list = allocate(0x1000), page = allocate(0x1000);
  ram[page + 0xfff] = 78;
  store(first + 510 * 8, ControlBuffer{8 + 12, {second}});
  store(second, last_of_list);
  store(last_of_list, page);
  const auto region = [&](uint64_t pages) {
    return listed_region(pages, CommandHeader::kBufferIsIndirect, {510 * 8 + 12, {first}});
  };
  EXPECT_EQ(last_byte_of(region(510 * 512 + 1)), 78);
  EXPECT_EQ(status_of(region(511 * 512 + 1)), IllegalParameter);
}

TEST_F(AdminTest, AnImpossibleRegionIsRefused) {
  EXPECT_EQ(status_of(region_command(UINT64_MAX, 2)), IllegalParameter);
  EXPECT_EQ(status_of(region_command(0, UINT64_MAX)), IllegalParameter);
  EXPECT_EQ(status_of(region_command(1, 4 << 20)), IllegalParameter);
  EXPECT_EQ(status_of(region_command(0, 1, 8)), IllegalParameter);
}

}  // namespace
}  // namespace models::efa::test
