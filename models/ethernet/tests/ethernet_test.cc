#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <random>

#include "engine/big_endian.h"
#include "ethernet/checksums.h"
#include "ethernet/offloads.h"
#include "ethernet/socket_cable.h"
#include "ethernet/tests/samples.h"

namespace models::ethernet::test {
namespace {

using engine::load;

TEST(FrameTest, HeadersAreFoundBehindAVlanTag) {
  Frame frame = udp_frame_over_ipv6();
  insert_tag(frame, {.control = 0xa064});

  const Headers headers = parse(frame).value();

  EXPECT_EQ(headers.vlan.value().id(), 100);
  EXPECT_EQ(headers.ip.value().traffic_class, 0xab);
  EXPECT_EQ(headers.ip->flow_label, 0x12345);
  EXPECT_EQ(headers.ip->end, frame.size());
  EXPECT_EQ(headers.transport.value().destination_port, 0x5678);
  remove_tag(frame);
  EXPECT_EQ(frame, udp_frame_over_ipv6());
}

TEST(FrameTest, AFrameThatIsCutShortHasOnlyItsWholeHeaders) {
  const Frame frame = tcp_frame();
  for (size_t size = 0; size < frame.size(); ++size) {
    const auto headers = parse(View(frame).first(size));
    ASSERT_EQ(headers.has_value(), size >= 14);
    ASSERT_EQ(headers && headers->ip, size >= 34);
    ASSERT_EQ(headers && headers->transport, size >= 54);
    ASSERT_FALSE(headers && headers->ip && headers->ip->end);
  }
}

TEST(ChecksumTest, KnownValues) {
  EXPECT_EQ(crc32(from_hex("313233343536373839")), 0xcbf43926);
  EXPECT_EQ(ones_complement_sum(from_hex("0001 f203 f4f5 f6f7")), 0xddf2);  // RFC 1071
}

TEST(ChecksumTest, FilledChecksumsAreRightUntilAByteChanges) {
  for (Frame frame : {tcp_frame(), udp_frame_over_ipv6()}) {
    const Headers headers = parse(frame).value();
    EXPECT_FALSE(transport_checksum_is_right(frame, headers));

    fill_ip_checksum(frame, headers);
    fill_transport_checksum(frame, headers);

    EXPECT_TRUE(ip_checksum_is_right(frame, headers));
    EXPECT_TRUE(transport_checksum_is_right(frame, headers));
    frame.back() ^= 1;
    EXPECT_FALSE(transport_checksum_is_right(frame, headers));
  }
}

TEST(SegmentTest, EachPieceHasItsOwnLengthIdSequenceAndFlags) {
  const std::vector<Frame> pieces = segment(tcp_frame(), 4);

  ASSERT_EQ(pieces.size(), 3);
  for (size_t i = 0; i < pieces.size(); ++i) {
    EXPECT_EQ(load<uint16_t>(pieces[i], 16), i < 2 ? 44 : 42);
    EXPECT_EQ(load<uint16_t>(pieces[i], 18), 7 + i);
    EXPECT_EQ(load<uint32_t>(pieces[i], 38), 0x100 + 4 * i);
    EXPECT_EQ(pieces[i][47], i < 2 ? 0 : 9);
    EXPECT_EQ(pieces[i][54], 4 * i);
  }
  EXPECT_TRUE(segment(tcp_frame(), 0).empty());
  EXPECT_TRUE(segment(Frame(100), 4).empty());
}

// The first example of Microsoft's "Verifying the RSS Hash Calculation".
TEST(ToeplitzTest, KnownValues) {
  ToeplitzKey key{};
  std::ranges::copy(from_hex("6d5a56da255b0ec24167253d43a38fb0d0ca2bcbae7b30b477cb2da38030f20c"
                             "6a42b73bbeac01fa"),
                    key.begin());
  const Frame frame = tcp_frame();

  EXPECT_EQ(toeplitz_hash(key, View(frame).subspan(26, 8)), 0x323e8fc2);
  EXPECT_EQ(toeplitz_hash(key, View(frame).subspan(26, 12)), 0x51ccc178);
}

class CableTest : public testing::Test {
 protected:
  CableTest() { socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()); }
  ~CableTest() override {
    for (const int end : ends) close(end);
  }

  std::array<int, 2> ends{};
};

TEST_F(CableTest, MoreThanTheSocketHoldsArrivesWholeAndInOrder) {
  SocketCable near(ends[0]);
  SocketCable far(ends[1]);
  for (size_t i = 0; i < 1000; ++i) near.send(Frame(4000 + i, i));
  EXPECT_EQ(near.flush().events, POLLIN | POLLOUT);

  size_t count = 0;
  for (int turn = 0; turn < 10'000 && count < 1000; ++turn) {
    near.flush();
    for (; const auto frame = far.receive(); ++count) ASSERT_EQ(frame, Frame(4000 + count, count));
  }

  EXPECT_EQ(count, 1000);
  EXPECT_EQ(near.flush().events, POLLIN);
}

TEST_F(CableTest, AfterAHangUpItLeadsNowhere) {
  SocketCable cable(ends[0]);
  shutdown(ends[1], SHUT_RDWR);

  EXPECT_FALSE(cable.receive());
  cable.send(tcp_frame());
  EXPECT_LT(cable.flush().fd, 0);
}

TEST_F(CableTest, AnAbsurdLengthIsAnError) {
  ASSERT_EQ(write(ends[1], "\x7f\xff\xff\xff", 4), 4);

  EXPECT_THROW(SocketCable(ends[0]).receive(), std::runtime_error);
}

// --gtest_random_seed=N chooses other frames.
TEST(FuzzTest, DamagedFramesAreReadWithinTheirBounds) {
  std::mt19937 random(testing::GTEST_FLAG(random_seed));
  size_t segmented = 0;
  for (int i = 0; i < 20'000; ++i) {
    Frame frame = i % 2 == 0 ? tcp_frame() : udp_frame_over_ipv6();
    if (random() % 4 == 0) insert_tag(frame, {});
    for (uint32_t left = random() % 4; left > 0; --left) frame[random() % frame.size()] = random();
    if (random() % 4 == 0) frame.resize(random() % 100);
    const auto headers = parse(frame);
    if (!headers) continue;
    if (headers->ip) {
      ASSERT_LE(headers->ip->payload, headers->ip->end.value_or(frame.size()));
      ASSERT_LE(headers->ip->end.value_or(0), frame.size());
    }
    ASSERT_LE(headers->transport ? headers->transport->payload : headers->payload, frame.size());
    fill_ip_checksum(frame, *headers);
    fill_transport_checksum(frame, *headers);
    for (const Frame& piece : segment(frame, random() % 8)) {
      ASSERT_EQ(parse(piece).value().ip.value().end, piece.size());
      ++segmented;
    }
  }
  EXPECT_GT(segmented, 10'000);
}

}  // namespace
}  // namespace models::ethernet::test
