// CQs, and the EQs through which they interrupt the guest.
#pragma once

#include <cstdint>
#include <memory>

#include "efa/admin.h"
#include "efa/descriptors.h"
#include "efa/phase_ring.h"
#include "pci/function.h"

namespace models::efa {

class EventQueue {
 public:
  EventQueue(uint32_t number, pci::GuestMemory& memory, pci::Interrupts& interrupts,
             const CreateEq& command);

  void report(uint32_t cq);
  void arm();

 private:
  void interrupt_if_due();

  PhaseRing<EventEntry> ring_;
  pci::Interrupts& interrupts_;
  uint8_t vector_;
  bool armed_ = false;
  bool has_news_ = false;
};

class CompletionQueue {
 public:
  // `events` is null for a CQ that is only polled.
  CompletionQueue(uint32_t number, pci::GuestMemory& memory, const CreateCq& command,
                  std::shared_ptr<Handle> uar, std::shared_ptr<EventQueue> events);

  bool wants_sources() const { return wants_sources_; }

  // A full CQ drops the entry. The driver has no event with which to say so.
  void add(const CompletionEntry& entry);
  // Ignored unless it comes through the CQ's own doorbell page.
  void ring_doorbell(const Handle* uar, uint32_t value);

 private:
  uint16_t unpolled() const { return ring_.produced() - consumed_; }
  void notify_if_due();

  uint32_t number_;
  PhaseRing<CompletionEntry> ring_;
  std::shared_ptr<Handle> uar_;
  std::shared_ptr<EventQueue> events_;
  bool wants_sources_;
  uint16_t consumed_ = 0;
  bool armed_ = false;
};

}  // namespace models::efa
