// A card with an Ethernet port: its queues, its steering, and RoCE.
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "connectx/tests/ethernet_driver.h"
#include "ethernet/checksums.h"
#include "ethernet/tests/samples.h"

namespace models::connectx::test {
namespace {

using ethernet::Frame;
using ethernet::test::from_hex;
using ethernet::test::tcp_frame;
using ethernet::test::udp_frame_over_ipv6;
using namespace std::chrono_literals;

constexpr uint8_t kLargeSend = 0x0e;
constexpr uint64_t kFarMac = 0x020000000002;

Frame outward_frame() {
  Frame frame = tcp_frame();
  frame[4] = 0x77;
  return frame;
}

class EthernetTest : public testing::Test, public EthernetDriver {
 protected:
  Completion next() { return poll(cq).value(); }
};

TEST_F(EthernetTest, ASendFillsInChecksumsAndATag) {
  Qp sq = create_sq();

  post_send(sq, kSend,
            from_memory(outward_frame(), Block(16).set(4, 1, 0xc0).set(12, 4, 0x8000a064)));

  EXPECT_EQ(next().kind(), 0);
  const ethernet::Headers headers = ethernet::parse(from_card.at(0)).value();
  EXPECT_EQ(headers.vlan.value().control, 0xa064);
  EXPECT_TRUE(ip_checksum_is_right(from_card[0], headers));
  EXPECT_TRUE(transport_checksum_is_right(from_card[0], headers));
}

TEST_F(EthernetTest, ALargeSendTakesItsHeadersFromTheWqeAndPadsShortFrames) {
  Qp sq = create_sq();
  const Frame frame = outward_frame();
  Block segment = Block(14).set(6, 2, 4).set(12, 2, 54) + Block(frame.begin(), frame.begin() + 54);
  segment.resize(80);

  post_send(sq, kLargeSend, from_memory(Frame(10, 0xee), segment));

  ASSERT_EQ(from_card.size(), 3);
  EXPECT_EQ(from_card[2].size(), 60);
  EXPECT_EQ(from_card[2].number(54, 4), 0xeeee0000);
}

TEST_F(EthernetTest, ABadSendFailsItsQueueAndFlushesTheNext) {
  const std::pair<Block, uint8_t> mistakes[] = {
      {Block(16) + data(key + 1, source, 64), 0x04},
      {Block(16) + data(key, source, 13), 0x01},
      {Block(16) + data(key, source, 1 << 20), 0x01},
      {Block(16).set(12, 2, 500) + data(key, source, 64), 0x02},
      {Block(), 0x02}};
  for (const auto& [segments, syndrome] : mistakes) {
    Qp sq = create_sq();
    post_send(sq, kSend, segments);
    post_send(sq, kSend, from_memory(outward_frame()));

    EXPECT_EQ(next().syndrome(), syndrome);
    EXPECT_EQ(next().syndrome(), 0x05);
    EXPECT_NE(status_of(move(0x905, sq, kReady, kReady)), 0);
  }
  EXPECT_TRUE(from_card.empty());
}

TEST_F(EthernetTest, ARateSpacesFramesOut) {
  Qp sq = create_sq();
  create(command(0x780, 3, 0x40).set(0x10, 4, 512));  // 64 bytes a millisecond
  create(move(0x905, sq, kReady, kReady).set(0x17, 1, 1).set(0x3e, 2, 3));
  for (int i = 0; i < 2; ++i) post_send(sq, kSend, from_memory(outward_frame()));

  pass(999us);
  EXPECT_EQ(from_card.size(), 1);
  pass(1us);
  EXPECT_EQ(from_card.size(), 2);
}

TEST_F(EthernetTest, NothingCrossesALinkThatIsDownOrTooSmall) {
  listen();
  Qp sq = create_sq();
  Frame jumbo = outward_frame();
  jumbo.resize(1519);
  post_send(sq, kSend, from_memory(jumbo));
  arrive(jumbo);
  set_link(false);
  post_send(sq, kSend, from_memory(outward_frame()));
  arrive(tcp_frame());

  EXPECT_TRUE(from_card.empty());
  EXPECT_EQ(load(sink, 64), Block(64));
}

TEST_F(EthernetTest, AReceiveReportsTheStrippedTagTheSumAndTheFlowTag) {
  listen(false);
  Frame frame = tcp_frame();
  ethernet::insert_tag(frame, {.control = 0xa064});

  arrive(frame);

  const Completion done = next();
  EXPECT_EQ(Frame(load(sink, done.length())), tcp_frame());
  EXPECT_EQ(done.bytes.number(0x1c, 4), 0x0119a064);  // TCP over IPv4, with wrong checksums.
  EXPECT_EQ(done.bytes.number(0x14, 2),
            ethernet::ones_complement_sum(std::span(frame).subspan(18)));
  EXPECT_EQ(done.bytes.number(0x39, 3), 0x100);
}

TEST_F(EthernetTest, AShortReceiveFailsAloneButABadKeyFailsTheQueue) {
  Qp rq = listen(true, 63);
  post_receive(rq, data(key + 1, sink, 0x200));
  post_receive(rq, data(key, sink, 0x200));

  for (int i = 0; i < 2; ++i) arrive(tcp_frame());

  for (const uint8_t syndrome : {0x01, 0x04, 0x05}) EXPECT_EQ(next().syndrome(), syndrome);
  EXPECT_EQ(load(sink, 64), Block(64));
}

TEST_F(EthernetTest, AFrameLoopsBackToOtherDomainsOnly) {
  listen();
  for (const uint32_t domain : {2, 1}) {
    Qp sq = create_sq(domain);
    post_send(sq, kSend, from_memory(udp_frame_over_ipv6()));
    EXPECT_EQ(load(sink, 1)[0], domain == 1 ? 0x33 : 0);
  }
  EXPECT_EQ(from_card.size(), 2);  // It was for a group.
}

TEST_F(EthernetTest, TheFirstMatchDecidesAndAMissGoesOn) {
  Qp rq = create_rq();
  const Block target = to_tir(create_tir(rq));
  const uint32_t last = create_table(5);
  create(entry(last, 7, 0, target));
  const uint32_t first = create_table(1, last);
  create(entry(first, 3, 0x0800, target));
  create(entry(first, 2, 0x0800, target));

  for (const auto& [frame, tag] : {std::pair(tcp_frame(), 0x102), {udp_frame_over_ipv6(), 0x107}}) {
    post_receive(rq, data(key, sink, 0x200));
    arrive(frame);
    EXPECT_EQ(next().bytes.number(0x39, 3), tag);
  }
  EXPECT_NE(status_of(entry(last, 0, 0, to_table(first))), 0);
}

TEST_F(EthernetTest, ACounterCountsWhatItsEntryDrops) {
  const uint32_t counter = create(command(0x939));
  create(entry(create_table(0), 0, 0x0800, {}).set(0x4e, 2, 0xa).set(0x54, 4, 1) +
         Block(8).set(0, 4, counter));

  for (const Frame& frame : {tcp_frame(), udp_frame_over_ipv6(), tcp_frame()}) arrive(frame);

  const Block counts = execute(command(0x93b, 0, 0x20).set(0x1c, 4, counter), 0x20);
  EXPECT_EQ(counts.number(0x10, 8), 2);
  EXPECT_EQ(counts.number(0x18, 8), 2 * 68);
}

TEST_F(EthernetTest, TheHashChoosesTheQueue) {
  std::vector<Qp> rqs(16, create_rq());
  rqs[8] = create_rq();
  const Frame secret = from_hex("6d5a56da255b0ec24167253d43a38fb0");
  create(entry(create_table(0), 0, 0,
               to_tir(create_hashing_tir(rqs, {secret.begin(), secret.end()}))));
  post_receive(rqs[8], data(key, sink, 0x200));

  arrive(tcp_frame());

  EXPECT_EQ(next().bytes.number(0x0c, 5), 0x51ccc178'44);
}

TEST_F(EthernetTest, RoceBetweenOwnQpsStaysOffTheCable) {
  set_address(0, 1);
  Qp qp = create_qp(cq);
  connect_to(qp, qp.number, 1, kMac);
  post_receive(qp, data(key, sink, 0x200));

  post_send(qp, kSend, data(key, source, 100));

  EXPECT_EQ(next().length(), 100);
  EXPECT_EQ(next().kind(), 0);
  EXPECT_TRUE(from_card.empty());
}

TEST_F(EthernetTest, OverTheCableAShortTimeoutIsRaised) {
  set_address(0, 1);
  Qp qp = create_qp(cq);
  connect_to(qp, 9, 2, kFarMac);  // With a timeout of 67 ms, and no retry.
  post_send(qp, kSend, data(key, source, 100));

  pass(130ms);
  EXPECT_FALSE(poll(cq));
  pass(5ms);
  EXPECT_EQ(next().syndrome(), 0x15);
}

// Two cards with one MAC address, so the test rewrites the frames as a router would.
TEST_F(EthernetTest, RoceIsTakenOnlyFromThePeerForTheRightGidAndVlan) {
  struct Sender {
    uint8_t host;
    uint8_t recipient;
    std::optional<uint16_t> vlan;
    bool taken;
  };
  set_address(4, 1, 100);
  set_address(5, 9, 100);
  Qp qp = create_qp(cq);
  connect_to(qp, 2, 2, kFarMac, 4);
  post_receive(qp, data(key, sink, 0x200));

  for (const Sender& sender : {Sender{3, 1, 100, false},
                               {2, 7, 100, false},
                               {2, 9, 100, false},
                               {2, 1, 101, false},
                               {2, 1, {}, false},
                               {2, 1, 100, true}}) {
    EthernetDriver other;
    other.set_address(0, sender.host, sender.vlan);
    Qp far = other.create_qp(other.cq);
    other.connect_to(far, qp.number, sender.recipient, kFarMac);
    other.post_send(far, kSend, data(other.key, other.source, 100));

    arrive(other.from_card.at(0).set(0, 6, kMac));

    EXPECT_EQ(poll(cq).has_value(), sender.taken);
    EXPECT_EQ(from_card.size(), sender.taken);
  }
}

// Valid commands, WQEs and frames with a little damage, as in fuzz_test.cc.
class UnrulyNetwork : public EthernetDriver {
 public:
  explicit UnrulyNetwork(uint32_t seed) : random_(seed) {
    set_address(0, 1);
    connect_to(qp_, qp_.number, 1, kFarMac);
    const uint32_t last = create_table(9);
    create(entry(last, 1, 0, to_tir(create_hashing_tir({rq_, rq_}, Block(40, 0x6d)))));
    create(entry(create_table(1, last), 0, 0x0800, to_tir(create_tir(rq_)) + to_table(last)));
    for (const uint16_t opcode : {0x100, 0x750, 0x754, 0x765, 0x771, 0x816, 0x939}) {
      execute(command(opcode), 0x210);
    }
    for (const uint16_t opcode : {0x901, 0x902, 0x913, 0x917, 0x918, 0x931, 0x934, 0x938, 0x93c}) {
      history.push_back(command(opcode, 1, 0x110).set(0x14, 4, last));
    }
    history.push_back(command(0x780, 1, 0x40));
    history.push_back(command(0x93b, 0, 0x20).set(0x1c, 4, 1));
    samples_ = history;
  }

  void act() {
    switch (random_() % 6) {
      case 0:
        statuses.insert(execute(damaged(samples_[random_() % samples_.size()]), 0x210)[0]);
        break;
      case 1:
        restart(0x905, sq_);
        post_send(sq_, random_() % 2 == 0 ? uint8_t{kSend} : kLargeSend,
                  damaged(from_memory(some_frame(), Block(16).set(4, 4, 0xc0000004))));
        break;
      case 2:
        restart(0x909, rq_);
        post_receive(rq_, damaged(data(key, sink, 0x80)));
        arrive(some_frame());
        break;
      case 3:
        post_receive(qp_, data(key, sink, 0x1000));
        post_send(qp_, kSend, data(key, source, 1 + random_() % 0x1000));
        break;
      case 4:
        for (Block& frame : std::exchange(from_card, {})) arrive(damaged(frame.set(0, 6, kMac)));
        break;
      default:
        pass(std::chrono::microseconds(1 << random_() % 16));
    }
    while (const auto done = poll(cq)) outcomes.emplace(done->kind(), done->syndrome());
  }

  std::set<uint8_t> statuses;
  std::set<std::pair<uint8_t, uint8_t>> outcomes;

 private:
  Block damaged(Block bytes) {
    for (uint32_t left = random_() % 4; left > 0; --left) {
      const size_t reach = random_() % 2 == 0 ? bytes.size() : std::min<size_t>(bytes.size(), 0x80);
      uint8_t& byte = bytes[random_() % reach];
      byte = random_() % 2 == 0 ? byte ^ 1 << random_() % 8 : 0xff;
    }
    return bytes;
  }

  Frame some_frame() {
    Frame frame = random_() % 2 == 0 ? tcp_frame() : udp_frame_over_ipv6();
    if (random_() % 4 == 0) ethernet::insert_tag(frame, {});
    if (random_() % 4 == 0) frame.resize(1 + random_() % 200);
    return damaged({frame.begin(), frame.end()});
  }

  void restart(uint16_t opcode, Qp& queue) {
    status_of(move(opcode, queue, kReady, kReset));
    store(queue.record, Block(8));
    queue.blocks = queue.receives = 0;
    status_of(move(opcode, queue, kReset, kReady));
  }

  std::mt19937 random_;
  Qp sq_ = create_sq();
  Qp rq_ = create_rq(false);
  Qp qp_ = create_qp(cq);
  std::vector<Block> samples_;
};

// --gtest_random_seed=N chooses other sessions.
TEST(FuzzTest, TheModelSurvivesAnUnrulyNetwork) {
  const uint32_t first_seed = 1000 * testing::GTEST_FLAG(random_seed);
  std::set<uint8_t> statuses;
  std::set<std::pair<uint8_t, uint8_t>> outcomes;
  for (uint32_t seed = first_seed; seed < first_seed + 50; ++seed) {
    SCOPED_TRACE(seed);
    UnrulyNetwork network(seed);
    for (int step = 0; step < 300; ++step) ASSERT_NO_THROW(network.act());
    ASSERT_EQ(network.status_of(command(0x80d)), 0);
    statuses.merge(network.statuses);
    outcomes.merge(network.outcomes);
  }
  // The sessions must get past the first checks.
  EXPECT_GE(statuses.size(), 5);
  EXPECT_GE(outcomes.size(), 8);
}

}  // namespace
}  // namespace models::connectx::test
