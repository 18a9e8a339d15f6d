#include "core/wire.h"

#include <dlfcn.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <optional>

#include "core/behaviour.h"
#include "core/stand_in.h"

namespace interposer {
namespace {

int option_of(int fd, int option) {
  int value = 0;
  socklen_t length = sizeof value;
  getsockopt(fd, SOL_SOCKET, option, &value, &length);
  return value;
}

// A real application under the interposer has TCP sockets of its own, which must be left alone.
bool has_a_script() {
  static const bool loaded = dlopen("libconform_packet.so", RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  return loaded && active();
}

// Only a script has such sockets in the process of a case.
std::optional<Protocol> protocol_on(int fd) {
  if (option_of(fd, SO_DOMAIN) == AF_PACKET && has_a_script()) return Protocol::roce;
  if (option_of(fd, SO_PROTOCOL) == IPPROTO_TCP && has_a_script()) return Protocol::iwarp;
  return std::nullopt;
}

bool same(const Packet& a, const Packet& b) {
  return a.kind() == b.kind() && a.values() == b.values();
}

}  // namespace

void Direction::each_packet(const std::function<void(Packet&)>& edit) {
  each_burst([edit](Burst& burst) { std::ranges::for_each(burst.packets, edit); });
}

void Direction::drop(const std::function<bool(const Packet&)>& dropped) {
  each_burst([dropped](Burst& burst) { std::erase_if(burst.packets, dropped); });
}

bool Direction::apply(Burst& burst) const {
  const Burst before = burst;
  for (const auto& edit : edits) edit(burst);
  return burst.rest != before.rest || !std::ranges::equal(burst.packets, before.packets, same);
}

Direction& to_device(Protocol protocol) {
  static std::array<Direction, 2> directions;
  return directions.at(static_cast<size_t>(protocol));
}

Direction& from_device(Protocol protocol) {
  static std::array<Direction, 2> directions;
  return directions.at(static_cast<size_t>(protocol));
}

bool holds(const Packet& packet, const Value& value) {
  const Value* seen = packet.find(*value.field);
  return seen && *seen == value;
}

Packet without(const Packet& packet, std::initializer_list<const conform::packet::Field*> fields) {
  std::vector<Value> values = packet.values();
  for (const auto* field : fields) {
    std::erase_if(values, [=](const Value& value) { return value.field == field; });
  }
  return Packet(packet.kind(), values);
}

}  // namespace interposer

using interposer::Protocol;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EXPORTED ssize_t send(int fd, const void* data, size_t size, int flags) {
  const std::span bytes(static_cast<const uint8_t*>(data), size);
  const auto transmit = [=](std::span<const uint8_t> changed) {
    return REAL(send)(fd, changed.data(), changed.size(), flags);
  };
  const auto protocol = interposer::protocol_on(fd);
  if (!protocol) return transmit(bytes);
  return protocol == Protocol::iwarp ? interposer::send_iwarp(fd, bytes, transmit)
                                     : interposer::send_roce(bytes, transmit);
}

// The script never blocks in this call, and the tap reads with recvfrom.
EXPORTED ssize_t recv(int fd, void* data, size_t size, int flags) {
  const std::span room(static_cast<uint8_t*>(data), size);
  const auto protocol = interposer::protocol_on(fd);
  if (!protocol) return REAL(recv)(fd, data, size, flags);
  return protocol == Protocol::iwarp ? interposer::receive_iwarp(fd, room)
                                     : interposer::receive_roce(fd, room);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
