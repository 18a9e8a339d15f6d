#include "efa/completion_queue.h"

#include <utility>

#include "efa/device_limits.h"

namespace models::efa {
namespace {

constexpr uint32_t kArm = 1U << 31;

size_t entry_size_of(const CreateCq& command) {
  return (command.format & CreateCq::kWordsMask) * sizeof(uint32_t);
}

}  // namespace

EventQueue::EventQueue(uint32_t /*number*/, pci::GuestMemory& memory, pci::Interrupts& interrupts,
                       const CreateEq& command)
    : ring_(memory, command.ring.value(), command.depth),
      interrupts_(interrupts),
      vector_(command.vector) {
  require(std::has_single_bit(command.depth) && command.depth <= limits::kEqDepth, "a bad depth");
  require(command.entry_words * sizeof(uint32_t) == sizeof(EventEntry), "a bad size of entry");
  require(command.vector < limits::kVectors, "no such vector");
}

void EventQueue::report(uint32_t cq) {
  ring_.push({.cq = cq});
  has_news_ = true;
  interrupt_if_due();
}

// The doorbell does not say what the driver has read, so any entry since the last interrupt counts.
void EventQueue::arm() {
  armed_ = true;
  interrupt_if_due();
}

void EventQueue::interrupt_if_due() {
  if (!armed_ || !has_news_) return;
  armed_ = has_news_ = false;
  interrupts_.raise(vector_);
}

CompletionQueue::CompletionQueue(uint32_t number, pci::GuestMemory& memory, const CreateCq& command,
                                 std::shared_ptr<Handle> uar, std::shared_ptr<EventQueue> events)
    : number_(number),
      ring_(memory, command.ring.value(), command.depth, entry_size_of(command)),
      uar_(std::move(uar)),
      events_(std::move(events)),
      wants_sources_((command.format & CreateCq::kWithSource) != 0) {
  const size_t size = entry_size_of(command);
  require(std::has_single_bit(command.depth) && command.depth <= limits::kCqDepth, "a bad depth");
  require(
      size == sizeof(CompletionEntry) || (size == sizeof(CompletionEntry) / 2 && !wants_sources_),
      "a bad size of entry");
  require(command.sub_cqs == 1, "a CQ has one sub-CQ");
  require((command.mode & ~CreateCq::kInterrupts) == 0, "a ring has a physical address");
}

void CompletionQueue::add(const CompletionEntry& entry) {
  if (unpolled() >= ring_.depth()) return;
  ring_.push(entry);
  notify_if_due();
}

// An entry may have come between the guest's last poll and this doorbell, so it answers the arming.
void CompletionQueue::ring_doorbell(const Handle* uar, uint32_t value) {
  if (uar != uar_.get()) return;
  // libefa arms without its lock, so another thread's count may already have overtaken this one.
  const auto polled = static_cast<uint16_t>(value - consumed_);
  if (polled <= unpolled()) consumed_ += polled;
  armed_ |= (value & kArm) != 0;
  notify_if_due();
}

void CompletionQueue::notify_if_due() {
  if (events_ && unpolled() > 0 && std::exchange(armed_, false)) events_->report(number_);
}

}  // namespace models::efa
