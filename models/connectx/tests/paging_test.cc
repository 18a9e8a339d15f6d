#include "connectx/tests/connected_pair.h"
#include "connectx/tests/offloads.h"

namespace models::connectx::test {
namespace {

using namespace std::chrono_literals;

class PagingTest : public ConnectedPair {
 protected:
  // The responder's faults are answered with RNR NAKs.
  PagingTest() { reconnect(near, far.number); }

  void reconnect(const Qp& qp, uint32_t remote_qpn) {
    create(command(0x50a, qp.number));
    create(transition(0x502, qp, remote_qpn));
    create(transition(0x503, qp, remote_qpn));
    create(transition(0x504, qp, remote_qpn).set(0x18 + 0x72, 1, 7 << 5));
  }

  Block next_fault() {
    while (const auto event = next_event()) {
      if ((*event)[1] == 0x0c) return *event;
    }
    return {};
  }

  // As the kernel does: a UMR that makes both pages present, and then the answer.
  void resolve(const Block& fault) {
    Ring cq = create_cq();
    Qp qp = create_qp(cq, {.service = 0x0c});
    connect(qp, 0);
    const Block pages = Block(16).set(0, 8, memory_ | 3).set(8, 8, (memory_ + 0x1000) | 3);
    post_send(qp, kUmr, Block(48).set(0, 1, 0x80).set(4, 2, 1) + Block(64) + pages, paged);
    ASSERT_EQ(poll(cq).value().syndrome(), kSuccess);
    create(answer_to(fault));
    pass(1s);
  }

  uint64_t memory_ = allocate(0x2000);
  uint32_t paged = create_paged_region(*this, memory_, 2, 0);
};

TEST_F(PagingTest, AFaultInASendNamesItsWqe) {
  ASSERT_EQ(outcome(kNop, {}), kSuccess);
  store(memory_, message);
  post_send(near, kWrite, remote(key, buffer) + data(paged, memory_, 8));
  EXPECT_FALSE(poll(near_cq));
  const Block fault = next_fault();
  EXPECT_EQ(fault.number(0x26, 2), 1);
  EXPECT_EQ(fault.number(0x38, 4), 1 << 24 | near.number);

  resolve(fault);
  EXPECT_EQ(poll(near_cq).value().syndrome(), kSuccess);
  EXPECT_EQ(load(buffer, 8), message);
}

TEST_F(PagingTest, AFaultOfThePeersWriteNamesItsRange) {
  post_send(near, kWrite, remote(paged, memory_ + 16) + inline_data(message));
  const Block fault = next_fault();
  EXPECT_EQ(fault.at(3), 1);
  EXPECT_EQ(fault.number(0x24, 4), paged);
  EXPECT_EQ(fault.number(0x2c, 4), 8);
  EXPECT_EQ(fault.number(0x30, 8), memory_ + 16);

  resolve(fault);
  EXPECT_EQ(poll(near_cq).value().syndrome(), kSuccess);
  EXPECT_EQ(load(memory_ + 16, 8), message);
}

TEST_F(PagingTest, AReadOnlyPageFaultsOnlyWhenItIsWritten) {
  const uint32_t read_only = create_paged_region(*this, memory_, 2, 1);
  EXPECT_EQ(outcome(kWrite, remote(key, buffer) + data(read_only, memory_, 8)), kSuccess);
  post_send(near, kRead, remote(key, buffer) + data(read_only, memory_, 8));
  EXPECT_EQ(next_fault().number(0x38, 4), 3 << 24 | near.number);
}

TEST_F(PagingTest, ARangeBeyondTheRegionIsAnErrorAndNoFault) {
  EXPECT_EQ(outcome(kSend, data(paged, memory_ + 0x1ffc, 8)), kProtectionError);
  EXPECT_TRUE(next_fault().empty());
}

TEST_F(PagingTest, AFailedFaultFailsTheRequest) {
  post_send(near, kSend, data(paged, memory_, 8));
  create(answer_to(next_fault(), true));
  EXPECT_EQ(poll(near_cq).value().syndrome(), kProtectionError);
}

TEST_F(PagingTest, AnAnswerFromBeforeAResetIsIgnored) {
  post_send(near, kSend, data(paged, memory_, 8));
  const Block old_fault = next_fault();
  reconnect(near, far.number);
  ring_send(near);
  settle();
  ASSERT_FALSE(next_fault().empty());

  create(answer_to(old_fault, true));
  EXPECT_FALSE(poll(near_cq));
  create(command(0x501, near.number));
  EXPECT_EQ(status_of(answer_to(old_fault)), 0);
}

TEST_F(PagingTest, AnSrqsWqeIsGivenBack) {
  Ring srq = create_srq();
  const Qp shared = create_qp(far_cq, {.srq = srq.number});
  connect(shared, near.number);
  reconnect(near, shared.number);
  post_shared_receive(*this, srq, data(paged, memory_, 8));

  post_send(near, kSend, inline_data(message));

  EXPECT_EQ(poll(far_cq).value().bytes.number(54, 2), 0x9322);
  const Block fault = next_fault();
  EXPECT_EQ(fault.number(0x38, 4), srq.number);
  post_shared_receive(*this, srq, data(paged, memory_, 8));
  resolve(fault);
  EXPECT_EQ(poll(far_cq).value().position(), 1);
  EXPECT_EQ(load(memory_, 8), message);
}

TEST_F(PagingTest, AnImplicitRegionFaultsWhereItHasNoChild) {
  const uint32_t implicit =
      create_implicit_region(*this, data(key, buffer, 0) + data(absent_key(*this), 0, 0));
  EXPECT_EQ(outcome(kWrite, remote(implicit, 0xff8) + inline_data(message)), kSuccess);
  EXPECT_EQ(load(buffer + 0xff8, 8), message);

  post_send(near, kWrite, remote(implicit, 0xffc) + inline_data(message));
  EXPECT_EQ(next_fault().number(0x24, 4), implicit);
}

TEST_F(PagingTest, AnImplicitRegionEndsWithItsEntries) {
  const uint32_t implicit = create_implicit_region(*this, data(key, buffer, 0));
  EXPECT_EQ(outcome(kSend, data(implicit, 0x4000, 8)), kProtectionError);
}

TEST_F(PagingTest, AQueryReturnsAsMuchOfAKeyAsFits) {
  const Block queried = execute(command(0x201, key >> 8), 0x118);
  EXPECT_EQ(queried.number(0x20, 8), buffer);
  EXPECT_EQ(queried.number(0x110, 8), buffer | 3);
}

}  // namespace
}  // namespace models::connectx::test
