// Everything that the device forgets when it is reset.
#pragma once

#include "connectx/completion_queues.h"
#include "connectx/device_limits.h"
#include "connectx/device_memory.h"
#include "connectx/event_queues.h"
#include "connectx/memory_keys.h"
#include "connectx/nic/nic.h"
#include "connectx/object_table.h"
#include "connectx/ports.h"
#include "connectx/queue_pairs.h"
#include "connectx/shared_receive_queues.h"
#include "connectx/timer.h"
#include "engine/engine.h"
#include "pci/function.h"
#include "pci/guest_memory.h"

namespace models::connectx {

// Each part uses only the parts above it.
struct Adapter {
  Adapter(pci::GuestMemory& memory, pci::Interrupts& interrupts, const engine::Clock& clock,
          uint8_t card, ethernet::Cable* cable)
      : timer(clock),
        events(memory, interrupts),
        keys(memory, device_memory),
        engine(clock, keys),
        cqs(memory, events, timer),
        srqs(memory, events, engine),
        qps({memory, engine, events, keys, cqs, srqs}) {
    if (cable == nullptr) {
      ports.emplace(card, engine, events);
    } else {
      nic.emplace(card, *cable, engine, events, nic::Surroundings{memory, keys, cqs, timer});
    }
  }

  ObjectTable<Handle> uars{limits::kFirstUar, limits::kUarsEnd};
  ObjectTable<Handle> pds{1, 1U << limits::kLogPds};
  ObjectTable<Handle> xrc_domains{1, 1U << limits::kLogXrcDomains};
  Timer timer;
  EventQueues events;
  DeviceMemory device_memory;
  MemoryKeys keys;
  engine::Engine engine;
  CompletionQueues cqs;
  SharedReceiveQueues srqs;
  QueuePairs qps;
  // A card has one of these two.
  std::optional<Ports> ports;
  std::optional<nic::Nic> nic;
};

}  // namespace models::connectx
