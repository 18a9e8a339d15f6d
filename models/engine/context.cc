#include "engine/context.h"

#include <algorithm>
#include <utility>

#include "engine/opcode.h"

namespace models::engine {

SharedReceiveQueue* Adapter::find_srq(uint32_t number) const {
  const auto found = srqs.find(number);
  return found == srqs.end() ? nullptr : found->second;
}

bool Context::can_receive() const {
  return !failed && state != State::Reset && state != State::Init && state != State::Error;
}

bool Context::can_send() const { return !failed && (state == State::Rts || state == State::Sqd); }

void Context::transmit(Packet packet) {
  packet.destination_qpn = attributes.remote_qpn;
  packet.migrated = attributes.migration == Migration::Migrated;
  transmit(attributes.primary.path, std::move(packet));
}

void Context::transmit(const Path& path, Packet packet) {
  ++adapter.work_done;
  // QP0s talk on a virtual lane of their own, which no other QP can reach or hear.
  const bool management = service() == Service::Smi;
  if (management != (packet.destination_qpn == kSmiQpn)) return;
  packet.transport = transport_of(service());
  packet.pkey = management ? kDefaultPkey : pkey();
  port().transmit(path, std::move(packet));
}

bool Context::awaits_pages(const PageFault& fault) {
  Paging& side = paging(fault.side());
  if (side.has_failed(fault)) {
    side = {};
    return false;
  }
  if (!side.waiting()) {
    side.begin(fault);
    queues.page_fault(fault);
  }
  return true;
}

bool Context::awaits_remote_pages(const Access& access, uint32_t length) {
  return adapter.memory.lacks_pages(access, length) &&
         awaits_pages({.kind = PageFault::Kind::Remote,
                       .packet_size = std::min(length, attributes.mtu),
                       .rkey = access.key,
                       .address = access.address,
                       .length = length});
}

void Context::enter(State next) {
  state = next;
  wake();
}

void Context::migrate() {
  attributes.primary = attributes.alternate;
  attributes.migration = Migration::Migrated;
  queues.raise(Event::PathMigrated);
}

}  // namespace models::engine
