// Event queues (EQs): how the device reports events and interrupts the guest.
#pragma once

#include <array>
#include <cstdint>
#include <deque>

#include "connectx/command.h"
#include "connectx/object_table.h"
#include "connectx/queue_buffer.h"
#include "pci/function.h"
#include "pci/guest_memory.h"

namespace models::connectx {

enum class EventType : uint8_t {
  Completion = 0x00,
  PathMigrated = 0x01,
  CommunicationEstablished = 0x02,
  SendQueueDrained = 0x03,
  CqError = 0x04,
  QpFatal = 0x05,
  PathMigrationFailed = 0x07,
  PortChanged = 0x09,
  CommandsDone = 0x0a,
  PageFault = 0x0c,
  InvalidRequest = 0x10,
  AccessError = 0x11,
  LastWqeReached = 0x13,
  SrqLimitReached = 0x14,
};

using Eqe = std::array<uint8_t, 64>;

class EventQueue {
 public:
  EventQueue(uint32_t number, const Command& create, pci::GuestMemory& memory,
             pci::Interrupts& interrupts);

  bool subscribes_to(EventType type) const;
  void post(const Eqe& entry);
  void acknowledge(uint32_t uar, uint32_t consumed, bool arm);

 private:
  void deliver();

  pci::Interrupts& interrupts_;
  uint32_t log_size_;
  uint32_t uar_;
  uint32_t vector_;
  uint64_t subscriptions_;
  QueueBuffer buffer_;

  uint32_t produced_ = 0;
  uint32_t consumed_ = 0;
  bool armed_ = false;
  // An emulated guest is so slow that a ring which suffices on a card can fill up.
  std::deque<Eqe> waiting_;
};

class EventQueues {
 public:
  EventQueues(pci::GuestMemory& memory, pci::Interrupts& interrupts);

  void create(const Command& command);
  void destroy(const Command& command);
  void require_queue(uint32_t number) const { queues_.at(number); }

  void ring_doorbell(uint32_t uar, ConstBytes doorbell, bool arm);

  // Whether the driver wants an event for each command, or polls for its end.
  bool reports_commands() const;

  void report_commands(uint32_t slots);
  void report_completion(uint32_t eq, uint32_t cq);
  void report_overrun(uint32_t cq);
  void report_port(uint8_t port, uint8_t change);
  void report_page_fault(const Eqe& entry) { broadcast(EventType::PageFault, entry); }
  // For the events of a QP or an SRQ.
  void report_queue(EventType type, uint32_t number);

 private:
  void broadcast(EventType type, Eqe entry);

  pci::GuestMemory& memory_;
  pci::Interrupts& interrupts_;
  ObjectTable<EventQueue> queues_;
};

}  // namespace models::connectx
