// A capture holds RDMA's packets, and none of the host's other traffic.
#include "traffic_filter.h"

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <netinet/tcp.h>

namespace conform::agent {
namespace {

struct End {
  const char* address;
  uint16_t port;
};

std::string big_endian(uint16_t number) {
  return {static_cast<char>(number >> 8), static_cast<char>(number)};
}

std::string frame(int protocol, End from, End to, uint8_t tcp_flags = TH_ACK) {
  const bool v6 = std::string_view(from.address).find(':') != std::string_view::npos;
  std::string ip(v6 ? 40 : 20, '\0');
  ip[0] = v6 ? 0x60 : 0x45;
  ip[v6 ? 6 : 9] = static_cast<char>(protocol);
  inet_pton(v6 ? AF_INET6 : AF_INET, from.address, &ip[v6 ? 8 : 12]);
  inet_pton(v6 ? AF_INET6 : AF_INET, to.address, &ip[v6 ? 24 : 16]);
  std::string transport = big_endian(from.port) + big_endian(to.port) + std::string(16, '\0');
  transport[13] = static_cast<char>(tcp_flags);
  return std::string(12, '\0') + big_endian(v6 ? 0x86dd : 0x0800) + ip + transport;
}

TEST(TrafficFilter, KeepsRoceButNoOtherUdp) {
  TrafficFilter filter({});
  EXPECT_TRUE(filter.keeps(frame(IPPROTO_UDP, {"192.0.2.1", 50000}, {"192.0.2.2", 4791})));
  EXPECT_TRUE(filter.keeps(frame(IPPROTO_UDP, {"2001:db8::1", 50000}, {"2001:db8::2", 4791})));
  EXPECT_FALSE(filter.keeps(frame(IPPROTO_UDP, {"192.0.2.1", 50000}, {"192.0.2.2", 53})));
}

TEST(TrafficFilter, KeepsOnlyTheConnectionsThatBeginBetweenTheEnds) {
  for (const auto& [here, there, stranger] :
       {std::tuple{"192.0.2.1", "192.0.2.2", "192.0.2.3"},
        std::tuple{"2001:db8::1", "2001:db8::2", "2001:db8::3"}}) {
    TrafficFilter filter({here, there});
    EXPECT_FALSE(filter.keeps(frame(IPPROTO_TCP, {here, 40000}, {there, 22})));
    EXPECT_FALSE(filter.keeps(frame(IPPROTO_TCP, {here, 40001}, {stranger, 80}, TH_SYN)));
    EXPECT_TRUE(filter.keeps(frame(IPPROTO_TCP, {here, 40002}, {there, 7000}, TH_SYN)));
    EXPECT_TRUE(filter.keeps(frame(IPPROTO_TCP, {there, 7000}, {here, 40002})));
  }
}

TEST(TrafficFilter, DropsAFrameThatIsCutShort) {
  TrafficFilter filter({});
  const std::string whole = frame(IPPROTO_UDP, {"192.0.2.1", 50000}, {"192.0.2.2", 4791});
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_FALSE(filter.keeps(whole.substr(0, size)));
}

}  // namespace
}  // namespace conform::agent
