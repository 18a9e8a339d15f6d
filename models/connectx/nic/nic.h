// The Ethernet half of a card, and the way of a frame through it.
#pragma once

#include <cstdint>
#include <optional>

#include "connectx/nic/ethernet_port.h"
#include "connectx/nic/flow_tables.h"
#include "connectx/nic/receive_interfaces.h"
#include "connectx/nic/receive_queues.h"
#include "connectx/nic/send_queues.h"
#include "ethernet/cable.h"
#include "roce/port.h"

namespace models::connectx::nic {

class Nic {
 public:
  Nic(uint8_t card, ethernet::Cable& cable, engine::Engine& engine, EventQueues& events,
      const Surroundings& surroundings);

  // Takes a few frames off the cable, works on the queues, and returns when it next has to.
  std::optional<engine::Time> run();

  ObjectTable<Handle> domains{1, 1U << limits::kLogNicObjects};
  ObjectTable<Handle> counter_sets{1, 256};
  roce::Port roce;
  EthernetPort port;
  ReceiveQueues rqs;
  ReceiveInterfaces interfaces;
  FlowTables tables;
  SendQueues sqs;

 private:
  // RoCE belongs to no transport domain.
  static constexpr uint32_t kNoDomain = 0;

  // Returns whether more frames may be waiting.
  bool listen();
  void send(ethernet::Frame frame, uint32_t domain);
  void receive(ethernet::View frame, const ethernet::Headers& headers,
               std::optional<uint32_t> sender);
  // Returns whether the frame was dropped.
  bool steer(Pipeline pipeline, ethernet::View frame, const ethernet::Headers& headers,
             std::optional<uint32_t> sender = std::nullopt);

  ethernet::Cable& cable_;
  const Timer& timer_;
};

}  // namespace models::connectx::nic
