// Absent pages: who waits, what the vendor is told, and how the transfer goes on or fails.
#include "engine/tests/bench.h"

namespace models::engine::testing {
namespace {

using Kind = PageFault::Kind;

// Every transfer has three packets. The third is the first to touch the second page of its range.
constexpr uint32_t kLength = 3 * kMtu;
constexpr uint64_t kNear = 2 * kPage - 2 * kMtu;
constexpr uint64_t kFar = 5 * kPage - 2 * kMtu;
constexpr uint64_t kNearPage = 2;
constexpr uint64_t kFarPage = 5;

class PagingTest : public Bench {
 protected:
  // With no retries, a fault that cost one would fail the request.
  PagingTest() { for_a.retry_count = 0; }

  void resolve(FakeQp& qp) {
    memory.absent_pages.clear();
    qp.qp->resume(qp.faults.back().side(), true);
    run(1s);
  }
  void give_up(FakeQp& qp) {
    qp.qp->resume(qp.faults.back().side(), false);
    run(1s);
  }
  void start(Operation operation, uint64_t absent_page) {
    connect(Service::Rc);
    memory.absent_pages = {absent_page};
    b->post_receive(kFar, kLength);
    a->post(request(operation, kNear, kLength, kFar));
    run(1s);
  }
  void share_receives(int count) {
    srq.gives_back_on_fault = true;
    for (int id = 0; id < count; ++id) {
      srq.queue.push_back({.id = 10U + id, .segments = {{kFarPage * kPage, kLength, kKey}}});
    }
    ASSERT_TRUE(engine.add_srq(1, srq));
    connect(Service::Rc, State::Rts, 1);
    memory.absent_pages = {kFarPage};
    a->post(request(Operation::Send, kNear, kLength));
    run(1s);
  }

  FakeSrq srq;
};

TEST_F(PagingTest, ASendWaitsForItsSource) {
  const Bytes message = memory.fill(kNear, kLength);
  start(Operation::Send, kNearPage);
  const PageFault expected{.kind = Kind::Gather, .packet_size = kMtu, .bytes_done = 2 * kMtu};
  ASSERT_EQ(a->faults, std::vector{expected});
  EXPECT_TRUE(a->sent.empty());
  EXPECT_EQ(engine.next_run(), std::nullopt);

  resolve(*a);
  EXPECT_EQ(statuses(a->sent), Statuses{Status::Success});
  EXPECT_EQ(memory.at(kFar, kLength), message);
}

TEST_F(PagingTest, AReadIsAskedForAgainFromTheDroppedResponse) {
  const Bytes message = memory.fill(kFar, kLength);
  start(Operation::Read, kNearPage);
  ASSERT_EQ(a->faults.size(), 1U);
  EXPECT_EQ(a->faults[0].kind, Kind::Scatter);

  resolve(*a);
  EXPECT_EQ(statuses(a->sent), Statuses{Status::Success});
  EXPECT_EQ(memory.at(kNear, kLength), message);
  EXPECT_EQ(count(Opcode::ReadResponseOnly), 1U);
}

TEST_F(PagingTest, AnAtomicWhoseResultFaultsIsDoneOnce) {
  connect(Service::Rc);
  memory.absent_pages = {0};
  SendRequest add = request(Operation::FetchAdd, 0, 8, kFar);
  add.swap_or_add = 1;
  a->post(add);
  a->post(add);
  run(1s);
  resolve(*a);
  EXPECT_EQ(statuses(a->sent), Statuses(2, Status::Success));
  EXPECT_EQ(memory.bytes[kFar], 2);
}

TEST_F(PagingTest, AReceiveIsKeptWhileTheSenderRetries) {
  const Bytes message = memory.fill(kNear, kLength);
  start(Operation::Send, kFarPage);
  const PageFault expected{.kind = Kind::Receive, .packet_size = kMtu, .bytes_done = 2 * kMtu};
  ASSERT_EQ(b->faults, std::vector{expected});

  resolve(*b);
  ASSERT_EQ(statuses(b->received), Statuses{Status::Success});
  EXPECT_EQ(b->received[0].byte_count, kLength);
  EXPECT_EQ(memory.at(kFar, kLength), message);
}

TEST_F(PagingTest, AWriteReportsWhatIsLeftOfItsRange) {
  const Bytes message = memory.fill(kNear, kLength);
  start(Operation::WriteWithImmediate, kFarPage);
  ASSERT_EQ(b->faults.size(), 1U);
  EXPECT_EQ(b->faults[0].address, kFarPage * kPage);
  EXPECT_EQ(b->faults[0].length, kMtu);

  resolve(*b);
  ASSERT_EQ(statuses(b->received), Statuses{Status::Success});
  EXPECT_EQ(b->received[0].byte_count, kLength);
  EXPECT_EQ(memory.at(kFar, kLength), message);
}

TEST_F(PagingTest, AWriteWhoseFirstPacketFaultsBeginsAgain) {
  start(Operation::Write, kFarPage - 1);
  resolve(*b);
  EXPECT_EQ(statuses(a->sent), Statuses{Status::Success});
}

TEST_F(PagingTest, AReadIsNotBegunUntilItsSourceIsPresent) {
  start(Operation::Read, kFarPage);
  EXPECT_EQ(count(Opcode::ReadResponseFirst), 0U);
  resolve(*b);
  EXPECT_EQ(statuses(a->sent), Statuses{Status::Success});
}

TEST_F(PagingTest, AReadWaitsForAPageThatGoesMeanwhile) {
  const Bytes message = memory.fill(kFar, kLength);
  copies = [&](const Packet& packet) {
    if (packet.opcode == Opcode::ReadResponseFirst) memory.absent_pages = {kFarPage};
    return 1;
  };
  connect(Service::Rc);
  a->post(request(Operation::Read, kNear, kLength, kFar));
  run();
  ASSERT_EQ(b->faults.size(), 1U);

  resolve(*b);
  EXPECT_EQ(statuses(a->sent), Statuses{Status::Success});
  EXPECT_EQ(memory.at(kNear, kLength), message);
}

TEST_F(PagingTest, AFaultThatIsNotResolvedFailsAsABadKeyDoes) {
  const std::tuple<Operation, uint64_t, Status> faults[] = {
      {Operation::Send, kNearPage, Status::LocalProtectionError},
      {Operation::Read, kNearPage, Status::LocalProtectionError},
      {Operation::Send, kFarPage, Status::RemoteOperationError},
      {Operation::Write, kFarPage, Status::RemoteAccessError},
      {Operation::Read, kFarPage, Status::RemoteAccessError}};
  for (const auto& [operation, page, status] : faults) {
    start(operation, page);
    give_up(page == kNearPage ? *a : *b);
    EXPECT_EQ(statuses(a->sent), Statuses{status});
  }
}

TEST_F(PagingTest, ABadKeyBeforeAnAbsentPageIsNoFault) {
  connect(Service::Rc);
  memory.absent_pages = {0};
  a->post({.segments = {{kNear, 8, kBadKey}, {0, 8, kKey}}});
  run();
  EXPECT_EQ(statuses(a->sent), Statuses{Status::LocalProtectionError});
  EXPECT_TRUE(a->faults.empty());
}

TEST_F(PagingTest, AnSrqGetsOneRequestBackForAFault) {
  share_receives(3);
  ASSERT_EQ(b->received.size(), 1U);
  EXPECT_TRUE(b->received[0].given_back);
  EXPECT_EQ(b->faults.at(0).srq, 1U);

  resolve(*b);
  ASSERT_EQ(b->received.size(), 2U);
  EXPECT_EQ(b->received[1].id, 11U);
  EXPECT_EQ(b->received[1].byte_count, kLength);
}

TEST_F(PagingTest, AnSrqsSecondFailureEndsInACompletion) {
  share_receives(3);
  give_up(*b);
  give_up(*b);
  ASSERT_EQ(b->received.size(), 2U);
  EXPECT_EQ(b->received[1].status, Status::LocalProtectionError);
}

TEST_F(PagingTest, ADatagramIsDroppedAndItsReceiveStays) {
  connect(Service::Ud);
  memory.absent_pages = {0};
  b->post_receive(0, 100);
  SendRequest datagram = request(Operation::Send, kNear, 8);
  datagram.destination = {{.dlid = 1}, b->number(), kQkey};
  a->post(datagram);
  run();
  resolve(*b);
  EXPECT_TRUE(b->received.empty());
  a->post(datagram);
  run();
  EXPECT_EQ(statuses(b->received), Statuses{Status::Success});
}

TEST_F(PagingTest, AWaitingRequestIsFlushed) {
  start(Operation::Send, kNearPage);
  change(*a, State::Error);
  run();
  EXPECT_EQ(statuses(a->sent), Statuses{Status::Flushed});
}

}  // namespace
}  // namespace models::engine::testing
