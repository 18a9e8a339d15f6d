#include "conform/packet/tcp_frames.h"

#include "byte_strings.h"

namespace conform::packet {
namespace {

constexpr size_t ipv4_header_size = 20, tcp_header_size = 20;
constexpr uint8_t hop_limit = 64, tcp = 6;

}  // namespace

// The checksums stay zero, as in a capture from a NIC that computes them.
Bytes TcpFrames::next(Sender sender, Flags flags, std::span<const uint8_t> bytes) {
  const Sender receiver = sender == script ? device : script;
  const End& from = ends_.at(sender);
  const End& to = ends_.at(receiver);
  const size_t tcp_size = tcp_header_size + bytes.size();

  Bytes out;
  append_big_endian(out, 0x020000000001U + receiver, 6);
  append_big_endian(out, 0x020000000001U + sender, 6);
  if (from.address.size() == 4) {
    append(out, Bytes{0x08, 0x00, 0x45, 0});
    append_big_endian(out, ipv4_header_size + tcp_size, 2);
    append(out, Bytes{0, 0, 0x40, 0, hop_limit, tcp, 0, 0});
  } else {
    append(out, Bytes{0x86, 0xdd, 0x60, 0, 0, 0});
    append_big_endian(out, tcp_size, 2);
    append(out, Bytes{tcp, hop_limit});
  }
  append(out, from.address);
  append(out, to.address);

  append_big_endian(out, from.port, 2);
  append_big_endian(out, to.port, 2);
  append_big_endian(out, sequence_numbers_.at(sender), 4);
  append_big_endian(out, sequence_numbers_.at(receiver), 4);
  append(out, Bytes{tcp_header_size << 2, flags, 0xff, 0xff, 0, 0, 0, 0});
  append(out, bytes);
  sequence_numbers_.at(sender) += bytes.size() + (flags == fin ? 1 : 0);
  return out;
}

}  // namespace conform::packet
