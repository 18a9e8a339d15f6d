#include "vfio_user/server.h"

#include <gtest/gtest.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <cstring>
#include <random>

namespace models::vfio_user {
namespace {

using Bytes = std::vector<uint8_t>;

constexpr size_t kBarSize = 0x1000;
constexpr size_t kRamSize = 0x4000;

// Its BARs are plain memory. It never sleeps, so a turn of the server never blocks.
struct Scratchpad final : pci::Function {
  const pci::Description& description() const override { return identity; }
  void read(uint64_t offset, std::span<uint8_t> into) override {
    for (uint8_t& byte : into) byte = bar.at(offset++);
  }
  void write(uint64_t offset, std::span<const uint8_t> from) override {
    for (const uint8_t byte : from) bar.at(offset++) = byte;
  }
  void reset() override { bar = {}; }
  std::optional<std::chrono::nanoseconds> run() override { return std::chrono::nanoseconds(0); }

  pci::Description identity{
      .vendor_id = 0x1234, .bar_size = kBarSize, .second_bar_size = kBarSize, .vectors = 4};
  std::array<uint8_t, 2 * kBarSize> bar{};
};

template <typename Body>
Bytes bytes_of(const Body& body, const Bytes& data = {}) {
  Bytes bytes(sizeof body);
  std::memcpy(bytes.data(), &body, sizeof body);
  bytes.insert(bytes.end(), data.begin(), data.end());
  return bytes;
}

Bytes message_of(Request request, const Bytes& body, uint32_t flags = 0) {
  return bytes_of(Header{7, request, static_cast<uint32_t>(sizeof(Header) + body.size()), flags},
                  body);
}

class ServerTest : public testing::Test {
 protected:
  struct Reply {
    int error;
    Bytes body;
  };

  void SetUp() override {
    std::array<int, 2> ends{};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    client = Descriptor(ends[0]);
    server.emplace(Descriptor(ends[1]), guest, function);
    ASSERT_EQ(ftruncate(ram.get(), kRamSize), 0);
  }

  void send(Bytes bytes, int fd = -1) {
    iovec piece{bytes.data(), bytes.size()};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof fd)> control{};
    msghdr message{.msg_iov = &piece, .msg_iovlen = 1};
    if (fd >= 0) {
      message.msg_control = control.data();
      message.msg_controllen = control.size();
      const cmsghdr head{CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
      std::memcpy(control.data(), &head, sizeof head);
      std::memcpy(control.data() + CMSG_LEN(0), &fd, sizeof fd);
    }
    ASSERT_EQ(sendmsg(client.get(), &message, 0), bytes.size());
  }

  std::optional<Reply> take_reply() {
    Header header{};
    if (recv(client.get(), &header, sizeof header, MSG_DONTWAIT) <= 0) return std::nullopt;
    EXPECT_EQ(header.id, 7);
    EXPECT_EQ(header.flags, Header::kReply | (header.error != 0 ? Header::kError : 0));
    Bytes body(header.size - sizeof header);
    if (!body.empty()) recv(client.get(), body.data(), body.size(), MSG_WAITALL);
    return Reply{static_cast<int>(header.error), body};
  }

  Reply ask(Request request, const Bytes& body, int fd = -1) {
    send(message_of(request, body), fd);
    server->turn();
    return take_reply().value();
  }

  static Bytes whole_ram_at(uint64_t address) {
    return bytes_of(DmaMap{sizeof(DmaMap), 3, 0, address, kRamSize});
  }

  Scratchpad function;
  Guest guest;
  Descriptor client;
  Descriptor ram{memfd_create("ram", MFD_CLOEXEC)};
  std::optional<Server> server;
};

TEST_F(ServerTest, AgreesOnlyOnItsOwnMajorVersion) {
  const Reply reply = ask(Request::Version, bytes_of(Version{0, 1}));
  EXPECT_STREQ(reinterpret_cast<const char*>(&reply.body.at(sizeof(Version))),
               R"({"capabilities":{"max_msg_fds":16,"max_data_xfer_size":4096}})");
  EXPECT_EQ(ask(Request::Version, bytes_of(Version{1, 0})).error, ENOTSUP);
}

TEST_F(ServerTest, DescribesTheFunction) {
  EXPECT_EQ(ask(Request::RegionInfo, bytes_of(RegionInfo{.region = kBarRegion})).body,
            bytes_of(RegionInfo{32, 3, kBarRegion, 0, kBarSize, 0}));
  EXPECT_EQ(ask(Request::InterruptInfo, bytes_of(InterruptInfo{.kind = kMsix})).body,
            bytes_of(InterruptInfo{16, 1, kMsix, 4}));
  const RegionAccess vendor{0, kConfigRegion, 2};
  EXPECT_EQ(ask(Request::RegionRead, bytes_of(vendor)).body, bytes_of(vendor, {0x34, 0x12}));
}

TEST_F(ServerTest, APostedWriteHasNoReplyAndALaterReadSeesIt) {
  const RegionAccess access{0x10, kBarRegion, 2};
  send(message_of(Request::RegionWrite, bytes_of(access, {5, 6}), Header::kNoReply));
  EXPECT_EQ(ask(Request::RegionRead, bytes_of(access)).body, bytes_of(access, {5, 6}));
  EXPECT_FALSE(take_reply());
  EXPECT_EQ(ask(Request::Reset, {}).error, 0);
  EXPECT_EQ(function.bar[0x10], 0);
}

TEST_F(ServerTest, TheSecondBarFollowsTheFirst) {
  const RegionAccess access{0x10, kSecondBarRegion, 1};
  EXPECT_EQ(ask(Request::RegionWrite, bytes_of(access, {5})).error, 0);
  EXPECT_EQ(function.bar[kBarSize + 0x10], 5);
  EXPECT_EQ(ask(Request::RegionRead, bytes_of(access)).body, bytes_of(access, {5}));
  EXPECT_EQ(ask(Request::RegionRead, bytes_of(RegionAccess{kBarSize, 2, 1})).error, EINVAL);
}

TEST_F(ServerTest, RefusesAccessesOutsideARegion) {
  for (const RegionAccess access : {RegionAccess{kBarSize - 1, kBarRegion, 2},
                                    {UINT64_MAX, kBarRegion, 2},
                                    {0xff, kConfigRegion, 2},
                                    {0, 1, 2}}) {
    EXPECT_EQ(ask(Request::RegionRead, bytes_of(access)).error, EINVAL);
    EXPECT_EQ(ask(Request::RegionWrite, bytes_of(access, {1, 2})).error, EINVAL);
  }
  EXPECT_EQ(ask(Request::RegionWrite, bytes_of(RegionAccess{0, kBarRegion, 4}, {1})).error, EINVAL);
}

TEST_F(ServerTest, SharesMemoryUntilItIsUnmapped) {
  ASSERT_EQ(ask(Request::DmaMap, whole_ram_at(0x100000), ram.get()).error, 0);
  ASSERT_EQ(pwrite(ram.get(), "\0\0\0\x2a", 4, 8), 4);
  EXPECT_EQ(guest.memory().load_counter(0x100008), 42);
  EXPECT_EQ(ask(Request::DmaMap, whole_ram_at(0x101000), ram.get()).error, EEXIST);
  ASSERT_EQ(ask(Request::DmaUnmap, bytes_of(DmaUnmap{24, 0, 0x100000, kRamSize})).error, 0);
  EXPECT_EQ(guest.memory().load_counter(0x100008), UINT32_MAX);
}

TEST_F(ServerTest, RefusesAMappingBeyondItsFile) {
  EXPECT_EQ(ask(Request::DmaMap, bytes_of(DmaMap{32, 3, 0x1000, 0, kRamSize}), ram.get()).error,
            EINVAL);
}

TEST_F(ServerTest, ADescriptorGoesToItsOwnMessageHoweverTheStreamIsCut) {
  const Bytes map = message_of(Request::DmaMap, whole_ram_at(0));
  send(message_of(Request::DeviceInfo, {}, Header::kNoReply));
  send({map.begin(), map.begin() + 5}, ram.get());
  server->turn();
  send({map.begin() + 5, map.end()});
  server->turn();
  EXPECT_EQ(take_reply().value().error, 0);
  EXPECT_EQ(guest.memory().load_counter(0), 0);
}

TEST_F(ServerTest, SignalsAVectorOnlyWhileItIsConnected) {
  const Descriptor signal(eventfd(0, EFD_NONBLOCK));
  const Bytes vector = bytes_of(SetInterrupts{20, 0x24, kMsix, 3, 1});
  ASSERT_EQ(ask(Request::SetInterrupts, vector, signal.get()).error, 0);
  guest.raise(3);
  guest.raise(2);
  ASSERT_EQ(ask(Request::SetInterrupts, vector).error, 0);
  guest.raise(3);
  eventfd_t count = 0;
  ASSERT_EQ(eventfd_read(signal.get(), &count), 0);
  EXPECT_EQ(count, 1);
  EXPECT_EQ(ask(Request::SetInterrupts, bytes_of(SetInterrupts{20, 0x24, kMsix, 4, 1})).error,
            EINVAL);
}

TEST_F(ServerTest, EndsWhenTheClientHangsUp) {
  EXPECT_TRUE(server->turn());
  client = Descriptor();
  EXPECT_FALSE(server->turn());
}

TEST_F(ServerTest, FailsOnAStreamThatItCannotSplit) {
  send(bytes_of(Header{7, Request::Reset, 3}));
  EXPECT_THROW(server->turn(), std::runtime_error);
}

TEST_F(ServerTest, AnswersEveryDamagedRequest) {
  const std::vector<std::pair<Request, Bytes>> valid = {
      {Request::Version, bytes_of(Version{})},
      {Request::DmaMap, whole_ram_at(0x8000)},
      {Request::DmaUnmap, bytes_of(DmaUnmap{24, 0, 0x8000, kRamSize})},
      {Request::RegionInfo, bytes_of(RegionInfo{})},
      {Request::InterruptInfo, bytes_of(InterruptInfo{})},
      {Request::SetInterrupts, bytes_of(SetInterrupts{20, 0x24, kMsix, 0, 1})},
      {Request::RegionRead, bytes_of(RegionAccess{0xf8, kConfigRegion, 4})},
      {Request::RegionWrite, bytes_of(RegionAccess{0xff0, kBarRegion, 4}, {1, 2, 3, 4})}};
  std::mt19937 random(testing::GTEST_FLAG(random_seed));
  int refused = 0;
  constexpr int kRounds = 20'000;
  for (int round = 0; round < kRounds; ++round) {
    auto [request, body] = valid[random() % valid.size()];
    for (int flips = random() % 3; flips > 0; --flips) body[random() % body.size()] = random();
    if (random() % 8 == 0) body.resize(random() % 48);
    if (random() % 8 == 0) request = static_cast<Request>(random() % 20);
    refused += ask(request, body, random() % 2 == 0 ? ram.get() : -1).error != 0;
    guest.memory().write(0x8000 + random() % (2 * kRamSize), body);
  }
  EXPECT_GT(refused, kRounds / 10);
  EXPECT_LT(refused, kRounds * 9 / 10);
}

}  // namespace
}  // namespace models::vfio_user
