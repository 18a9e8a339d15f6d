// cases/wire checks the same bytes against an independent codec, and the lab against rxe.
#include "roce/framing.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "ethernet/checksums.h"
#include "ethernet/tests/samples.h"
#include "roce/transport_headers.h"

namespace models::roce {
namespace {

using engine::Network;
using engine::Opcode;
using engine::Packet;
using engine::Transport;
using ethernet::Frame;
using ethernet::test::from_hex;

constexpr Network kNetworks[] = {Network::Grh, Network::Ipv4, Network::Ipv6};
constexpr engine::Gid kHere{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 192, 0, 2, 1};
constexpr engine::Gid kThere{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 192, 0, 2, 2};
constexpr engine::Path kPath{.dgid = kThere,
                             .traffic_class = 0x6b,
                             .hop_limit = 9,
                             .dmac = {2, 0, 0, 0, 0, 2},
                             .priority = 5,
                             .udp_source_port = 0xc001};

Packet full_packet(Transport transport, Opcode opcode) {
  return {.transport = transport,
          .opcode = opcode,
          .solicited = true,
          .ack_request = true,
          .destination_qpn = 0x010203,
          .psn = 0x040506,
          .qkey = 0x11111111,
          .source_qpn = 0x222222,
          .xrc_srq = 0x333333,
          .remote_address = 0x4444444444444444,
          .rkey = 0x55555555,
          .dma_length = 0x66666666,
          .swap_or_add = 0x7777777777777777,
          .compare = 0x8888888888888888,
          .syndrome = 0x99,
          .msn = 0xaaaaaa,
          .original = 0xbbbbbbbbbbbbbbbb,
          .immediate = 0xcccccccc,
          .payload = {0xdd}};
}

Frame transport_bytes(const Packet& packet) {
  Frame bytes;
  append_transport(packet, bytes);
  return bytes;
}

Frame framed(Network network, std::optional<uint16_t> vlan = std::nullopt) {
  return encode({kHere, network, {2, 0, 0, 0, 0, 1}, vlan}, kPath,
                full_packet(Transport::Rc, Opcode::SendOnly));
}

std::optional<Packet> decoded(const Frame& frame) {
  const auto headers = ethernet::parse(frame);
  return headers && is_roce(*headers) ? decode(frame, *headers) : std::nullopt;
}

TEST(TransportTest, EachOpcodeHasItsExtendedHeaders) {
  const std::tuple<Transport, Opcode, std::string> expected[] = {
      {Transport::Rc, Opcode::SendMiddle, ""},
      {Transport::Rc, Opcode::SendLastWithInvalidate, "55555555"},
      {Transport::Uc, Opcode::WriteOnlyWithImmediate,
       "4444444444444444 55555555 66666666 cccccccc"},
      {Transport::Rc, Opcode::WriteLast, ""},
      {Transport::Xrc, Opcode::ReadRequest, "00333333 4444444444444444 55555555 66666666"},
      {Transport::Rc, Opcode::FetchAdd,
       "4444444444444444 55555555 7777777777777777 8888888888888888"},
      {Transport::Ud, Opcode::SendOnlyWithImmediate, "11111111 00222222 cccccccc"},
      {Transport::Xrc, Opcode::ReadResponseFirst, "99aaaaaa"},
      {Transport::Rc, Opcode::ReadResponseMiddle, ""},
      {Transport::Rc, Opcode::AtomicAcknowledge, "99aaaaaa bbbbbbbbbbbbbbbb"}};
  for (const auto& [transport, opcode, headers] : expected) {
    Frame wanted = from_hex("00 f0 ffff 00010203 80040506" + headers + "dd000000");
    wanted[0] = static_cast<uint8_t>(transport) | static_cast<uint8_t>(opcode);

    EXPECT_EQ(transport_bytes(full_packet(transport, opcode)), wanted);
    EXPECT_EQ(transport_bytes(parse_transport(wanted).value()), wanted);
    EXPECT_FALSE(parse_transport(std::span(wanted).first(wanted.size() - 2)));
  }
}

TEST(FramingTest, AnIpv4FrameHasItsFieldsAndNoEcn) {
  const Frame frame = framed(Network::Ipv4, 100);

  EXPECT_EQ(Frame(frame.begin(), frame.begin() + 46),
            from_hex("020000000002 020000000001 8100 a064 0800 4568 0030 0000 4000 0911 ed51"
                     "c0000201 c0000202 c001 12b7 001c 0000"));
}

TEST(FramingTest, EachNetworkCarriesAPacketAndItsHeader) {
  for (const Network network : kNetworks) {
    const Frame frame = framed(network, 100);

    const Packet packet = decoded(frame).value();

    EXPECT_EQ(packet.roce, network);
    EXPECT_EQ(packet.vlan_tag, 0xa064);
    EXPECT_EQ(packet.grh.value().sgid, kHere);
    EXPECT_EQ(packet.grh->dgid, kThere);
    EXPECT_EQ(packet.payload, Frame{0xdd});
    const size_t size = network == Network::Ipv4 ? 20 : 40;
    EXPECT_TRUE(std::ranges::equal(std::span(packet.network_header.value()).last(size),
                                   std::span(frame).subspan(18, size)));
  }
}

TEST(FramingTest, TheIcrcCoversAllButWhatARouterChanges) {
  const std::pair<Network, std::set<size_t>> variant_bytes[] = {
      {Network::Grh, {0, 1, 2, 3, 7, 44}},
      {Network::Ipv6, {0, 1, 2, 3, 7, 46, 47, 52}},
      {Network::Ipv4, {1, 8, 10, 11, 26, 27, 32}}};
  for (const auto& [network, variant] : variant_bytes) {
    for (size_t at = 0; at + 14 < framed(network).size(); ++at) {
      Frame frame = framed(network);
      frame[14 + at] ^= 1;
      fill_ip_checksum(frame, ethernet::parse(frame).value());
      EXPECT_EQ(decoded(frame).has_value(), variant.contains(at)) << at;
    }
  }
}

// --gtest_random_seed=N chooses other frames.
TEST(FuzzTest, DamageNeverChangesAPacketThatIsTaken) {
  std::mt19937 random(testing::GTEST_FLAG(random_seed));
  const Frame original = transport_bytes(full_packet(Transport::Rc, Opcode::SendOnly));
  size_t taken = 0;
  for (int i = 0; i < 20'000; ++i) {
    Frame frame = framed(kNetworks[i % 3], i % 2 == 0 ? std::optional(7) : std::nullopt);
    for (uint32_t left = random() % 3; left > 0; --left) frame[random() % frame.size()] = random();
    if (random() % 4 == 0) frame.resize(random() % 120);
    if (const auto packet = decoded(frame)) {
      ASSERT_EQ(transport_bytes(*packet), original);
      ++taken;
    }
    Frame noise(random() % 60);
    for (uint8_t& byte : noise) byte = random() & (random() % 2 == 0 ? 0xff : 0xf0);
    if (const auto packet = parse_transport(noise)) {
      ASSERT_LE(packet->payload.size() + 12, noise.size());
    }
  }
  EXPECT_GT(taken, 2'000);
}

}  // namespace
}  // namespace models::roce
