#include <gtest/gtest.h>

#include <numeric>

#include "efa/statistics.h"
#include "efa/tests/driver.h"

namespace models::efa::test {
namespace {

using engine::State;
using enum WorkStatus;
using namespace std::chrono_literals;

template <uint8_t type>
struct WorkTest : testing::Test, Driver {
  WorkTest() { std::iota(&ram[source.address], &ram[source.address + source.length], 1); }

  WorkStatus outcome(const SendDescriptor& descriptor) {
    post(sender, descriptor);
    return poll(send_cq).value().status;
  }
  SendDescriptor message(uint32_t length, uint16_t id = 1) {
    return send_to(receiver, {length, source.key, source.address}, id);
  }
  SendDescriptor rdma(WorkType kind, const SendBuffer& remote, const SendBuffer& local) {
    SendDescriptor descriptor = send_to(receiver, remote);
    descriptor.format |= static_cast<uint8_t>(kind);
    descriptor.buffers[1] = local;
    return descriptor;
  }
  bool sink_has_source(size_t offset, size_t length) {
    return std::ranges::equal(at(sink.address + offset, length), at(source.address, length));
  }

  Cq send_cq = create_cq(cq_command());
  Cq receive_cq = create_cq(cq_command());
  Qp sender = create_qp(qp_command(type, send_cq));
  Qp receiver = create_qp(qp_command(type, receive_cq));
  SendBuffer source = registered(70'000);
  SendBuffer sink = registered(70'000);
};
using UdTest = WorkTest<CreateQp::kUd>;
using SrdTest = WorkTest<CreateQp::kSrd>;

TEST_F(UdTest, ADatagramLandsAfterFortyUntouchedBytesAndIsCounted) {
  post_receive(receiver, {{30, sink.key, sink.address}, {9000, sink.key, sink.address + 30}}, 7);
  SendDescriptor descriptor = message(limits::kMtu);
  descriptor.format |= SendDescriptor::kImmediate;
  descriptor.immediate = 0x01020304;
  EXPECT_EQ(outcome(descriptor), Ok);

  const CompletionEntry entry = poll(receive_cq).value();
  EXPECT_EQ(std::tuple(entry.id, entry.flags, entry.qpn, entry.length),
            std::tuple(7, 0x0d, receiver.given.number, 40 + limits::kMtu));
  EXPECT_EQ(std::tuple(entry.address_handle, entry.source_qpn, entry.immediate),
            std::tuple(own_handle, sender.given.number, 0x01020304));
  EXPECT_TRUE(sink_has_source(40, limits::kMtu));
  EXPECT_EQ(std::ranges::count(at(sink.address, 40), 0), 40);
  EXPECT_EQ(execute<Statistics::Packets>(GetStatistics{}).received_bytes, limits::kMtu);
  EXPECT_EQ(execute<Statistics::Messages>(GetStatistics{.group = 1}).sent, 1);
}

TEST_F(UdTest, EachLocalErrorHasItsStatusAndStopsTheSendQueue) {
  SendDescriptor no_handle = message(1), too_many = message(1), too_much_inline = message(1);
  no_handle.address_handle = 99;
  too_many.length = 3;
  too_much_inline.format |= SendDescriptor::kInline;
  too_much_inline.length = 33;
  for (const auto& [descriptor, status] :
       {std::pair{message(limits::kMtu + 1), BadLength},
        {too_many, BadLength},
        {too_much_inline, BadLength},
        {no_handle, BadAddressHandle},
        {send_to(receiver, {2, source.key, source.address + source.length - 1}), BadKey},
        {rdma(WorkType::Read, source, sink), UnsupportedOperation}}) {
    EXPECT_EQ(outcome(descriptor), status);
    EXPECT_EQ(state_of(sender), State::Sqe);
    EXPECT_EQ(outcome(message(1)), Flushed);
    move(sender, State::Rts);
  }
  EXPECT_EQ(outcome(message(1)), Ok);
}

TEST_F(UdTest, AnUnknownSenderIsNamedByItsAddress) {
  CreateQp command = qp_command(CreateQp::kUd, receive_cq);
  command.pd = execute(about(Opcode::AllocatePd));
  receiver = create_qp(command);
  post_receive(receiver, {{40}});
  EXPECT_EQ(outcome(message(0)), Ok);
  const CompletionEntry entry = poll(receive_cq).value();
  EXPECT_EQ(entry.address_handle, kUnknownSender);
  EXPECT_EQ(entry.extra, address);
}

TEST_F(UdTest, ErrorFlushesReceivesAndResetForgetsThem) {
  post_receive(receiver, {sink, sink}, 8);
  move(receiver, State::Error);
  const CompletionEntry entry = poll(receive_cq).value();
  EXPECT_EQ(std::pair(entry.id, entry.status), std::pair(uint16_t{8}, Flushed));

  make_ready(receiver);
  post_receive(receiver, {{100, sink.key, sink.address}});
  make_ready(receiver);
  EXPECT_EQ(outcome(message(1)), Ok);
  EXPECT_FALSE(poll(receive_cq));
}

TEST_F(UdTest, AnotherContextsDoorbellAndAnImpossibleCountAreIgnored) {
  const uint32_t page = execute(about(Opcode::AllocateUar)) * limits::kPageSize;
  write_word(page + sender.given.send_doorbell % limits::kPageSize, 1);
  write_word(sender.given.send_doorbell, 33);
  pass();
  EXPECT_FALSE(poll(send_cq));
}

TEST_F(UdTest, AFullCqDropsEntriesAndKeepsThoseItHas) {
  Cq small = create_cq(cq_command(2));
  sender = create_qp(qp_command(CreateQp::kUd, small));
  for (const uint16_t id : {1, 2, 3}) post(sender, message(1, id));
  EXPECT_EQ(poll(small).value().id, 1);
  post(sender, message(1, 4));
  EXPECT_EQ(poll(small).value().id, 2);
  EXPECT_EQ(poll(small).value().id, 4);
  EXPECT_FALSE(poll(small));
}

TEST_F(UdTest, AnArmingGivesOneEventAndAnUnpolledEntryAnswersIt) {
  const uint32_t ring = allocate(16 * sizeof(EventEntry));
  CreateCq command = cq_command();
  command.mode = CreateCq::kInterrupts;
  command.eq = execute(CreateEq{.depth = 16, .vector = 3, .entry_words = 4, .ring = {ring}});
  const Cq cq = create_cq(command);
  sender = create_qp(qp_command(CreateQp::kUd, cq));
  interrupts.clear();
  constexpr uint32_t kArm = 1U << 31;

  write_word(kEqDoorbell, kArm | command.eq);
  write_word(cq.given.doorbell, kArm);
  EXPECT_TRUE(interrupts.empty());
  post(sender, message(1));
  post(sender, message(1));
  EXPECT_EQ(load<EventEntry>(ring).cq, cq.given.number);
  EXPECT_EQ(load<EventEntry>(ring + 16).phase_and_type, 0);

  write_word(cq.given.doorbell, kArm | 1);
  EXPECT_EQ(load<EventEntry>(ring + 16).phase_and_type, 1);
  EXPECT_EQ(interrupts, std::vector<uint32_t>{3});
  write_word(kEqDoorbell, kArm | command.eq);
  EXPECT_EQ(interrupts, (std::vector<uint32_t>{3, 3}));
}

TEST_F(SrdTest, AMessageHasNoHeaderAndMayBeInline) {
  post_receive(receiver, {{100, sink.key, sink.address}});
  SendDescriptor descriptor = message(0);
  descriptor.format |= SendDescriptor::kInline;
  descriptor.length = 32;
  memory.read(source.address, bytes_of(descriptor.buffers));
  EXPECT_EQ(outcome(descriptor), Ok);
  EXPECT_EQ(poll(receive_cq).value().length, 32);
  EXPECT_TRUE(sink_has_source(0, 32));
}

TEST_F(SrdTest, ARemoteErrorLeavesBothQpsWorking) {
  post_receive(receiver, {{10, sink.key, sink.address}});
  SendDescriptor wrong_qkey = message(1);
  wrong_qkey.qkey += 1;
  const Qp datagrams = create_qp(qp_command(CreateQp::kUd, receive_cq));
  const SendBuffer closed = registered(1, RegisterRegion::kLocalWrite);
  const SendBuffer byte{1, sink.key, sink.address};
  EXPECT_EQ(outcome(message(11)), RemoteBadLength);
  EXPECT_EQ(outcome(wrong_qkey), RemoteBadQp);
  EXPECT_EQ(outcome(send_to(datagrams, byte)), RemoteBadQp);
  EXPECT_EQ(outcome(rdma(WorkType::Read, closed, byte)), RemoteBadAddress);
  EXPECT_EQ(outcome(rdma(WorkType::Write, closed, byte)), RemoteBadAddress);
  EXPECT_EQ(outcome(message(10)), Ok);
  EXPECT_EQ(poll(receive_cq).value().length, 10);
}

TEST_F(SrdTest, AMessageThatWaitsForAReceiveIsOvertaken) {
  post(sender, message(1, 5));
  pass(1s);
  post(sender, rdma(WorkType::Read, source, sink));
  EXPECT_EQ(poll(send_cq).value().id, 1);
  EXPECT_TRUE(sink_has_source(0, source.length));
  post_receive(receiver, {{1, sink.key, sink.address}});
  pass(1ms);
  EXPECT_EQ(poll(send_cq).value().id, 5);
}

TEST_F(SrdTest, RetriesRunOutAndAnAbsentHostIsGivenUp) {
  make_ready(sender, 1);
  post(sender, message(1));
  EXPECT_FALSE(poll(send_cq));
  pass(1ms);
  EXPECT_EQ(poll(send_cq).value().status, RemoteNotReady);

  SendDescriptor descriptor = message(1);
  descriptor.address_handle = execute(CreateAh{.destination = {0xfe, 0x80}, .pd = pd});
  post(sender, descriptor);
  pass(1s);
  EXPECT_EQ(poll(send_cq).value().status, Unreachable);
  EXPECT_EQ(state_of(sender), State::Rts);
}

TEST_F(SrdTest, AWriteWithImmediateTakesAReceiveAndGivesItsWholeLength) {
  post_receive(receiver, {{}});
  SendDescriptor descriptor = rdma(WorkType::Write, sink, source);
  descriptor.format |= SendDescriptor::kImmediate;
  EXPECT_EQ(outcome(descriptor), Ok);
  EXPECT_TRUE(sink_has_source(0, source.length));
  const CompletionEntry entry = poll(receive_cq).value();
  EXPECT_EQ(entry.flags, 0x2d);
  EXPECT_EQ(overlay<uint16_t>(entry.extra) << 16 | entry.length, source.length);
}

TEST_F(SrdTest, WaitingWorkIsFlushedInErrorAndGoesWithItsQp) {
  post(sender, message(1));
  move(sender, State::Error);
  EXPECT_EQ(poll(send_cq).value().status, Flushed);

  make_ready(sender);
  post(sender, message(1));
  execute(about(Opcode::DestroyQp, sender.given.handle));
  post_receive(receiver, {{1, sink.key, sink.address}});
  pass(1s);
  EXPECT_FALSE(poll(send_cq));
  EXPECT_FALSE(poll(receive_cq));
}

TEST_F(SrdTest, AReceiveWithABadKeyFailsAtBothEnds) {
  post_receive(receiver, {{1, 0xbad, sink.address}});
  EXPECT_EQ(outcome(message(1)), RemoteBadStatus);
  EXPECT_EQ(poll(receive_cq).value().status, BadKey);
  EXPECT_EQ(state_of(receiver), State::Error);
}

}  // namespace
}  // namespace models::efa::test
