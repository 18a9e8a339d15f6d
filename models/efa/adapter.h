// Everything that the device forgets when it is reset. It is also the engine's port, on a network
// where it is alone.
#pragma once

#include "efa/address_handles.h"
#include "efa/completion_queue.h"
#include "efa/device_limits.h"
#include "efa/memory_regions.h"
#include "efa/queue_pair.h"
#include "efa/srd.h"
#include "efa/statistics.h"
#include "engine/engine.h"

namespace models::efa {

struct Adapter final : engine::Port {
  static constexpr uint8_t kPort = 1;

  Adapter(pci::GuestMemory& memory, pci::Interrupts& interrupts, const engine::Clock& clock,
          uint8_t card)
      : memory(memory), interrupts(interrupts), clock(clock), address{0xfe, 0x80, 0,    0,
                                                                      0,    0,    0,    0,
                                                                      0,    0,    0x00, 0xff,
                                                                      0xfe, 0xef, 0xa0, card} {
    engine.add_port(kPort, *this);
  }

  // By the engine's number.
  QueuePair* find_qp(uint32_t qpn) const { return qps.find(qpn - engine_qpn(0)); }

  // The packet gets no GRH, so the first 40 bytes of a receive buffer stay as they are.
  void transmit(const engine::Path& path, engine::Packet packet) override {
    statistics.count_packet(packet.payload.size(), path.dgid == address);
    if (path.dgid != address) return;
    const QueuePair* to = find_qp(packet.destination_qpn);
    if (to != nullptr && !to->is_srd()) return engine.receive(kPort, std::move(packet));
    ++statistics.packets.dropped;
  }
  bool comes_from(const engine::Path& path, const engine::Packet& /*packet*/) const override {
    return path.dgid == address;
  }
  uint32_t active_mtu() const override { return limits::kMtu; }
  std::span<const uint16_t> pkeys() const override { return {&engine::kDefaultPkey, 1}; }
  void count_pkey_violation() override { ++statistics.packets.dropped; }
  void count_qkey_violation() override { ++statistics.packets.dropped; }

  pci::GuestMemory& memory;
  pci::Interrupts& interrupts;
  const engine::Clock& clock;
  const engine::Gid address;

  Statistics statistics;
  ObjectTable<Handle> uars{limits::kFirstUar, limits::kUarsEnd};
  ObjectTable<Handle> pds{0, limits::kPds};
  ObjectTable<EventQueue> eqs{0, limits::kEqs};
  ObjectTable<CompletionQueue> cqs{0, limits::kCqs};
  AddressHandles address_handles;
  MemoryRegions regions{memory};
  engine::Engine engine{clock, regions};
  Srd srd{*this};
  ObjectTable<QueuePair> qps{0, limits::kQps, engine::Numbering::LowestFree};
};

}  // namespace models::efa
