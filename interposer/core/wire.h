// A tap on the link between the device and the script of a wire case. To the case, the device and
// the tap together are one device, so a fault can change what that device sends and accepts.
#pragma once

#include <sys/types.h>

#include <functional>
#include <span>
#include <vector>

#include "conform/packet/fields.h"

namespace interposer {

using conform::Bytes;
using conform::packet::Packet;
using conform::packet::Value;

enum class Protocol { iwarp, roce };

// Stands for the end of the device's half of a TCP connection.
inline constexpr const char* Close = "close";

// What the script sends with one call, or what it is about to get with one. That may be nothing.
struct Burst {
  std::vector<Packet> packets;
  Bytes rest{};  // of a TCP segment, after its last whole packet
};

struct Direction {
  std::vector<std::function<void(Burst&)>> edits;

  void each_burst(std::function<void(Burst&)> edit) { edits.push_back(std::move(edit)); }
  // The tap works out the lengths and checksums of a packet that has been changed.
  void each_packet(const std::function<void(Packet&)>& edit);
  void drop(const std::function<bool(const Packet&)>& dropped);
  // Runs the edits, and returns whether they changed anything.
  bool apply(Burst& burst) const;
};

Direction& to_device(Protocol protocol);
Direction& from_device(Protocol protocol);

// Whether the packet has this value. It need not have the field.
bool holds(const Packet& packet, const Value& value);
Packet without(const Packet& packet, std::initializer_list<const conform::packet::Field*> fields);

// What stands in for send and recv on the script's sockets.
using Transmit = std::function<ssize_t(std::span<const uint8_t>)>;
ssize_t send_iwarp(int fd, std::span<const uint8_t> bytes, const Transmit& transmit);
ssize_t receive_iwarp(int fd, std::span<uint8_t> room);
ssize_t send_roce(std::span<const uint8_t> frame, const Transmit& transmit);
ssize_t receive_roce(int fd, std::span<uint8_t> room);

}  // namespace interposer
