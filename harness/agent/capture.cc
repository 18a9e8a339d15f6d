#include "capture.h"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "conform/packet/pcap.h"

namespace conform::agent {
namespace {

constexpr int kBufferBytes = 32 << 20;
constexpr size_t kMaxFileBytes = size_t{16} << 20;
constexpr uint32_t kLongestFrame = 0x40000;

void accept_only(const Descriptor& socket, unsigned interface, unsigned other_interface) {
  std::array<sock_filter, 5> program{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, static_cast<uint32_t>(SKF_AD_OFF + SKF_AD_IFINDEX)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, interface, 1, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, other_interface, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, kLongestFrame),
      BPF_STMT(BPF_RET | BPF_K, 0),
  }};
  const sock_fprog filter{program.size(), program.data()};
  checked(setsockopt(socket.get(), SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter),
          "cannot filter packets");
}

std::chrono::microseconds time_of_last_frame(const Descriptor& socket) {
  timeval time{};
  ioctl(socket.get(), SIOCGSTAMP, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
}

void append(std::string& file, const Bytes& bytes) { file.append(bytes.begin(), bytes.end()); }

}  // namespace

Capture::Capture(const std::string& interface, TrafficFilter filter)
    : socket_(checked(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                      "cannot capture packets")),
      filter_(std::move(filter)) {
  accept_only(socket_, if_nametoindex(interface.c_str()), if_nametoindex("lo"));
  for (const int option : {SO_RCVBUF, SO_RCVBUFFORCE}) {
    setsockopt(socket_.get(), SOL_SOCKET, option, &kBufferBytes, sizeof kBufferBytes);
  }
  time_of_last_frame(socket_);  // The first call makes the kernel stamp each frame as it arrives.
  const sockaddr_ll all{.sll_family = AF_PACKET, .sll_protocol = htons(ETH_P_ALL)};
  checked(bind(socket_.get(), reinterpret_cast<const sockaddr*>(&all), sizeof all),
          "cannot capture packets");
}

Capture::File Capture::finish() {
  accept_only(socket_, 0, 0);  // Or a busy host would keep the loop going.
  File file;
  Bytes frame(kLongestFrame);
  while (file.whole) {
    sockaddr_ll from{};
    socklen_t from_size = sizeof from;
    const ssize_t received = recvfrom(socket_.get(), frame.data(), frame.size(), 0,
                                      reinterpret_cast<sockaddr*>(&from), &from_size);
    if (received < 0) break;
    const auto size = static_cast<size_t>(received);
    // The loopback shows each frame twice.
    if (from.sll_hatype == ARPHRD_LOOPBACK && from.sll_pkttype == PACKET_OUTGOING) continue;
    if (!filter_.keeps({reinterpret_cast<const char*>(frame.data()), size})) continue;
    if (file.pcap.empty()) append(file.pcap, packet::pcap_header());
    append(file.pcap, packet::pcap_record({frame.data(), size}, time_of_last_frame(socket_)));
    file.whole = file.pcap.size() < kMaxFileBytes;
  }
  tpacket_stats counts{};
  socklen_t size = sizeof counts;
  getsockopt(socket_.get(), SOL_PACKET, PACKET_STATISTICS, &counts, &size);
  file.whole = file.whole && counts.tp_drops == 0;
  return file;
}

}  // namespace conform::agent
