#include "vfio_user/server.h"

#include <cerrno>
#include <cstring>
#include <string>

namespace models::vfio_user {
namespace {

struct Refusal {
  int error;
};

void require(bool condition) {
  if (!condition) throw Refusal{EINVAL};
}

template <typename Body>
Body body_of(const Message& message) {
  require(message.body.size() >= sizeof(Body));
  Body body{};
  std::memcpy(&body, message.body.data(), sizeof body);
  return body;
}

template <typename Body>
std::vector<uint8_t> bytes_of(const Body& body) {
  std::vector<uint8_t> bytes(sizeof body);
  std::memcpy(bytes.data(), &body, sizeof body);
  return bytes;
}

std::vector<uint8_t> agree_on_version(const Message& message) {
  if (body_of<Version>(message).major != 0) throw Refusal{ENOTSUP};
  const std::string limits = R"({"capabilities":{"max_msg_fds":)" +
                             std::to_string(kMaxDescriptors) + R"(,"max_data_xfer_size":)" +
                             std::to_string(kMaxTransfer) + "}}";
  std::vector<uint8_t> reply(sizeof(Version) + limits.size() + 1);  // Version 0.0.
  std::memcpy(&reply[sizeof(Version)], limits.data(), limits.size());
  return reply;
}

}  // namespace

Server::Server(Descriptor socket, Guest& guest, pci::Function& function)
    : channel_(std::move(socket)),
      guest_(guest),
      function_(function),
      config_(function.description()) {}

bool Server::turn(const std::function<pollfd()>& other) {
  const std::optional<std::chrono::nanoseconds> timeout = function_.run();
  for (Message& message : channel_.receive(timeout, other())) answer(message);
  return !channel_.closed();
}

void Server::answer(Message& message) {
  const Header& header = message.header;
  if ((header.flags & Header::kTypeMask) == Header::kReply) return;  // The server asks nothing.
  const bool wants_reply = (header.flags & Header::kNoReply) == 0;
  try {
    const Bytes reply = execute(message);
    if (wants_reply) channel_.reply(header, reply);
  } catch (const Refusal& refusal) {
    if (wants_reply) channel_.refuse(header, refusal.error);
  }
}

Server::Bytes Server::execute(Message& message) {
  switch (message.header.request) {
    case Request::Version:
      return agree_on_version(message);
    case Request::DmaMap:
      return map(message);
    case Request::DmaUnmap:
      return unmap(message);
    case Request::DeviceInfo:
      return bytes_of(
          DeviceInfo{sizeof(DeviceInfo), DeviceInfo::kResettablePci, kRegions, kInterruptKinds});
    case Request::RegionInfo:
      return describe_region(message);
    case Request::InterruptInfo:
      return describe_interrupts(message);
    case Request::SetInterrupts:
      return set_interrupts(message);
    case Request::RegionRead:
      return read(message);
    case Request::RegionWrite:
      return write(message);
    case Request::Reset:
      config_ = pci::ConfigSpace(function_.description());
      function_.reset();
      return {};
  }
  throw Refusal{ENOTSUP};
}

Server::Bytes Server::map(const Message& message) {
  const auto range = body_of<DmaMap>(message);
  // QEMU also announces memory that it cannot share, such as ROMs. No driver points DMA there.
  if (message.descriptors.empty()) return {};
  if (const int error = guest_.map(range, message.descriptors.front())) throw Refusal{error};
  return {};
}

Server::Bytes Server::unmap(const Message& message) {
  const auto range = body_of<DmaUnmap>(message);
  if (range.flags == DmaUnmap::kAll) {
    guest_.unmap_all();
  } else {
    require(range.flags == 0);
    guest_.unmap(range.address, range.size);
  }
  return bytes_of(range);
}

uint64_t Server::region_size(uint32_t region) const {
  if (region == kBarRegion) return function_.description().bar_size;
  if (region == kSecondBarRegion) return function_.description().second_bar_size;
  return region == kConfigRegion ? pci::ConfigSpace::kSize : 0;
}

Server::Bytes Server::describe_region(const Message& message) const {
  const uint32_t region = body_of<RegionInfo>(message).region;
  require(region < kRegions);
  const uint64_t size = region_size(region);
  return bytes_of(RegionInfo{.length = sizeof(RegionInfo),
                             .flags = size > 0 ? RegionInfo::kReadableAndWritable : 0,
                             .region = region,
                             .size = size});
}

uint32_t Server::vectors(uint32_t kind) const {
  require(kind < kInterruptKinds);
  return kind == kMsix ? function_.description().vectors : 0;
}

Server::Bytes Server::describe_interrupts(const Message& message) const {
  const uint32_t kind = body_of<InterruptInfo>(message).kind;
  return bytes_of(
      InterruptInfo{sizeof(InterruptInfo), InterruptInfo::kByEventfd, kind, vectors(kind)});
}

Server::Bytes Server::set_interrupts(Message& message) {
  const auto set = body_of<SetInterrupts>(message);
  require(uint64_t{set.first} + set.count <= vectors(set.kind));
  if (set.flags == (SetInterrupts::kTrigger | SetInterrupts::kNoData) && set.count == 0) {
    if (set.kind == kMsix) guest_.disconnect_all();
    return {};
  }
  require(set.flags == (SetInterrupts::kTrigger | SetInterrupts::kEventfds));
  require(message.descriptors.empty() || message.descriptors.size() == set.count);
  for (uint32_t i = 0; i < set.count; ++i) {
    if (message.descriptors.empty()) {
      guest_.disconnect(set.first + i);
    } else {
      guest_.connect(set.first + i, std::move(message.descriptors[i]));
    }
  }
  return {};
}

RegionAccess Server::checked_access(const Message& message) const {
  const auto access = body_of<RegionAccess>(message);
  const uint64_t size = region_size(access.region);
  require(access.count <= kMaxTransfer && access.offset < size &&
          access.count <= size - access.offset);
  return access;
}

uint64_t Server::offset_in_function(const RegionAccess& access) const {
  return access.offset + (access.region == kSecondBarRegion ? region_size(kBarRegion) : 0);
}

Server::Bytes Server::read(const Message& message) {
  const RegionAccess access = checked_access(message);
  Bytes reply = bytes_of(access);
  reply.resize(sizeof access + access.count);
  const std::span into = std::span(reply).subspan(sizeof access);
  if (access.region == kConfigRegion) {
    config_.read(access.offset, into);
  } else {
    function_.read(offset_in_function(access), into);
  }
  return reply;
}

Server::Bytes Server::write(const Message& message) {
  const RegionAccess access = checked_access(message);
  const std::span from = std::span(message.body).subspan(sizeof access);
  require(from.size() == access.count);
  if (access.region == kConfigRegion) {
    config_.write(access.offset, from);
  } else {
    function_.write(offset_in_function(access), from);
  }
  return bytes_of(access);
}

}  // namespace models::vfio_user
