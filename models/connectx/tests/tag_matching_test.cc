#include "connectx/tests/connected_pair.h"
#include "connectx/tests/offloads.h"

namespace models::connectx::test {
namespace {

enum Event : uint8_t {
  kMatched = 1,
  kFilled = 2,
  kUnexpected = 3,
  kNoTag = 4,
  kAppended = 5,
  kMatchedAndFilled = 10,
  kLeftToSoftware = 11,
  kCancelled = 12,
};

class TagMatchingTest : public testing::Test, public Driver {
 protected:
  TagMatchingTest() {
    connect(commands, commands.number);
    connect(sender, receiver.number);
    connect(receiver, sender.number);
    for (int i = 0; i < 4; ++i) post_shared_receive(*this, srq, data(key, plain, 0x100));
  }

  Completion operate(const Block& segments) {
    post_send(commands, kTagListOperation, segments);
    EXPECT_EQ(poll(send_cq).value().syndrome(), kSuccess);
    return poll(cq).value();
  }
  Completion add(uint64_t tag, uint32_t length = 0x1000, uint16_t seen = 0) {
    next_index = (next_index + 1) % 4;
    return operate(append_tag(next_index, tag, 0xff, data(key, tagged, length), seen));
  }

  Completion deliver(const Block& message) {
    store(source, message);
    post_send(sender, kSend, data(key, source, message.size()));
    return poll(cq).value();
  }
  static uint8_t event_of(const Completion& entry) { return entry.bytes[41]; }
  static uint16_t index_of(const Completion& entry) { return entry.bytes.number(42, 2); }

  const Block payload{1, 2, 3, 4, 5, 6, 7, 8};
  uint64_t source = allocate();
  uint64_t tagged = allocate();
  uint64_t plain = allocate();
  uint32_t key = create_region(source, 0x3000);
  Ring cq = create_cq();
  Ring send_cq = create_cq();
  Ring sender_cq = create_cq();
  Ring srq = create_tag_matching_srq(*this, cq);
  Qp commands = create_qp(send_cq, {.srq = srq.number});
  Qp sender = create_qp(sender_cq);
  Qp receiver = create_fetching_qp(*this, send_cq, srq);
  uint16_t next_index = 0;
};

TEST_F(TagMatchingTest, TheOldestMatchGetsThePayloadAndItsCqeTheHeader) {
  EXPECT_EQ(event_of(add(1)), kAppended);
  add(2);
  add(2);
  const Completion entry = deliver(eager_header(0x102) + payload);
  EXPECT_EQ(event_of(entry), kMatchedAndFilled);
  EXPECT_EQ(index_of(entry), 1);
  EXPECT_EQ(entry.length(), 8);
  EXPECT_EQ(entry.bytes.number(8, 8), 0x102);
  EXPECT_EQ(entry.bytes.number(32, 4), 0x55);
  EXPECT_EQ(load(tagged, 8), payload);
}

TEST_F(TagMatchingTest, ALongMessageHasTwoCqes) {
  add(1);
  const Completion first = deliver(eager_header(1) + Block(2000, 7));
  EXPECT_EQ(event_of(first), kMatched);
  EXPECT_EQ(first.kind(), 6);
  const Completion second = poll(cq).value();
  EXPECT_EQ(event_of(second), kFilled);
  EXPECT_EQ(second.length(), 2000);
}

TEST_F(TagMatchingTest, OtherMessagesGoWholeToPlainReceives) {
  add(0);
  EXPECT_EQ(event_of(deliver(Block(16))), kNoTag);
  EXPECT_EQ(event_of(deliver(Block{3})), kNoTag);
  EXPECT_EQ(event_of(deliver(eager_header(1) + payload)), kUnexpected);
  EXPECT_EQ(load(plain, 24), eager_header(1) + payload);
}

TEST_F(TagMatchingTest, ANewEntryWaitsUntilTheDriverHasSeenAllUnexpectedMessages) {
  add(1);
  deliver(eager_header(2));
  EXPECT_EQ(add(2).bytes.number(4, 2), 1);
  EXPECT_EQ(event_of(deliver(eager_header(1))), kMatchedAndFilled);
  EXPECT_EQ(event_of(deliver(eager_header(2))), kUnexpected);
  operate(list_operation(0, 0, 2));
  EXPECT_EQ(event_of(deliver(eager_header(2))), kMatchedAndFilled);
}

TEST_F(TagMatchingTest, OnlyAListedEntryIsRemoved) {
  add(1);
  EXPECT_EQ(operate(list_operation(2, 0, 0)).bytes[0], 0x80);
  EXPECT_EQ(operate(list_operation(2, 0, 0)).bytes[0], 0);
  EXPECT_EQ(operate(list_operation(2, 0xffff, 0)).bytes[0], 0);
  EXPECT_EQ(event_of(deliver(eager_header(1))), kUnexpected);
}

TEST_F(TagMatchingTest, AnIndexBeyondTheListFailsTheOperation) {
  post_send(commands, kTagListOperation, append_tag(4, 1, 0xff, data(key, tagged, 8)));
  EXPECT_EQ(poll(send_cq).value().syndrome(), kOperationError);
}

TEST_F(TagMatchingTest, AQpWithoutSuchAnSrqHasNoList) {
  post_send(sender, kTagListOperation, list_operation(0, 0, 0));
  EXPECT_EQ(poll(sender_cq).value().syndrome(), kOperationError);
}

TEST_F(TagMatchingTest, ARendezvousIsReadAndAnswered) {
  add(1);
  store(source + 0x800, payload);
  post_receive(sender, data(key, plain, 64));
  Block headers = rendezvous_headers(1, key, source + 0x800, 8);

  EXPECT_EQ(event_of(deliver(headers + payload)), kMatched);

  const Completion second = poll(cq).value();
  EXPECT_EQ(event_of(second), kFilled);
  EXPECT_EQ(second.length(), 8);
  EXPECT_EQ(load(tagged, 9), payload + Block(1));
  EXPECT_EQ(load(plain, 33), headers.set(0, 1, 2) + Block(1));
}

TEST_F(TagMatchingTest, ARendezvousThatDoesNotFitLeavesItsHeaders) {
  add(1, 40);
  const Block headers = rendezvous_headers(1, key, source, 41);
  EXPECT_EQ(event_of(deliver(headers + payload)), kLeftToSoftware);
  EXPECT_EQ(load(tagged, 33), headers + Block(1));
}

TEST_F(TagMatchingTest, ABufferThatCannotBeFilledIsCancelled) {
  add(1);
  EXPECT_EQ(event_of(deliver(rendezvous_headers(1, key + 1, source, 8))), kMatched);
  EXPECT_EQ(event_of(poll(cq).value()), kCancelled);
  create(command(0x50a, receiver.number));
  EXPECT_FALSE(poll(cq));
}

TEST_F(TagMatchingTest, AResetCancelsARendezvousThatHasNotBegun) {
  add(1);
  create(command(0x50a, receiver.number));
  for (const uint16_t opcode : {0x502, 0x503}) create(transition(opcode, receiver, sender.number));
  EXPECT_EQ(event_of(deliver(rendezvous_headers(1, key, source, 8))), kMatched);
  create(command(0x50a, receiver.number));
  EXPECT_EQ(event_of(poll(cq).value()), kCancelled);
}

TEST_F(TagMatchingTest, TheLimitIsArmedAndQueried) {
  create(command(0x703, srq.number).set(0x0e, 2, 3));
  EXPECT_EQ(execute(command(0x719, srq.number), 0x150).number(0x96, 2), 3);
}

}  // namespace
}  // namespace models::connectx::test
