// The simplest vendor: queues are deques, and a key covers all of one flat memory.
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <vector>

#include "engine/engine.h"

namespace models::engine::testing {

using Bytes = std::vector<uint8_t>;

inline constexpr uint32_t kPd = 5;
inline constexpr uint32_t kKey = 0x100;
inline constexpr uint32_t kBadKey = 0xbad;
inline constexpr uint64_t kPage = 0x1000;

struct ManualClock final : Clock {
  Time now() const override { return time; }
  Time time{};
};

struct FlatMemory final : Memory {
  explicit FlatMemory(size_t size = 1 << 16) : bytes(size) {}

  bool allows(const Access& access, uint64_t length) override {
    const auto key = pd_of_key.find(access.key);
    return key != pd_of_key.end() && key->second == access.pd && access.address <= bytes.size() &&
           length <= bytes.size() - access.address;
  }
  bool lacks_pages(const Access& access, uint64_t length) override {
    const auto page = absent_pages.lower_bound(access.address / kPage);
    return allows(access, length) && page != absent_pages.end() &&
           *page * kPage < access.address + length;
  }
  bool read(const Access& access, std::span<uint8_t> into) override {
    if (!allows(access, into.size()) || lacks_pages(access, into.size())) return false;
    std::copy_n(&bytes[access.address], into.size(), into.begin());
    return true;
  }
  bool write(const Access& access, std::span<const uint8_t> from) override {
    if (!allows(access, from.size()) || lacks_pages(access, from.size())) return false;
    std::ranges::copy(from, &bytes[access.address]);
    return true;
  }
  bool invalidate(uint32_t /*qpn*/, uint32_t /*pd*/, uint32_t rkey) override {
    return rkey != kKey && pd_of_key.erase(rkey) != 0;
  }

  Bytes at(size_t address, size_t length) const {
    return {bytes.data() + address, bytes.data() + address + length};
  }
  // Writes a pattern whose period is no power of two, and returns it.
  Bytes fill(size_t address, size_t length) {
    for (size_t i = 0; i < length; ++i) bytes[address + i] = 1 + (address + i) % 251;
    return at(address, length);
  }

  Bytes bytes;
  std::map<uint32_t, uint32_t> pd_of_key{{kKey, kPd}};
  std::set<uint64_t> absent_pages;
};

template <typename Request>
std::optional<Request> take_first(std::deque<Request>& queue) {
  if (queue.empty()) return std::nullopt;
  Request request = std::move(queue.front());
  queue.pop_front();
  return request;
}

struct FakeQp final : WorkQueues {
  std::optional<SendRequest> next_send() override { return take_first(send_queue); }
  std::optional<ReceiveRequest> next_receive() override { return take_first(receive_queue); }
  void complete_send(const SendCompletion& completion) override {
    sent.push_back(completion);
    data.assign(completion.data.begin(), completion.data.end());
  }
  void complete_receive(const ReceiveCompletion& completion) override {
    received.push_back(completion);
    data.assign(completion.data.begin(), completion.data.end());
  }
  void raise(Event event) override { events.push_back(event); }
  void page_fault(const PageFault& fault) override { faults.push_back(fault); }

  // Numbers the requests from 0, and signals them unless told not to.
  void post(SendRequest request, bool signaled = true) {
    request.id = sends_posted++;
    request.signaled = signaled;
    send_queue.push_back(std::move(request));
    qp->ring_doorbell();
  }
  void post_receive(uint64_t address, uint32_t length, uint32_t key = kKey) {
    receive_queue.push_back({.id = receives_posted++, .segments = {{address, length, key}}});
  }
  uint32_t number() const { return qp->definition().number; }

  QueuePair* qp = nullptr;
  std::deque<SendRequest> send_queue;
  std::deque<ReceiveRequest> receive_queue;
  uint64_t sends_posted = 0;
  uint64_t receives_posted = 0;
  std::vector<SendCompletion> sent;
  std::vector<ReceiveCompletion> received;
  Bytes data;  // Of the latest completion.
  std::vector<Event> events;
  std::vector<PageFault> faults;
};

struct FakeSrq final : SharedReceiveQueue {
  FakeSrq() { pd = kPd; }

  std::optional<ReceiveRequest> next_receive() override { return take_first(queue); }
  uint32_t posted() override { return queue.size(); }
  void limit_reached() override { ++limit_events; }
  void complete_xrc_receive(const ReceiveCompletion& completion) override {
    received.push_back(completion);
  }

  std::deque<ReceiveRequest> queue;
  std::vector<ReceiveCompletion> received;
  int limit_events = 0;
};

inline SendRequest request(Operation operation, uint64_t local, uint32_t length,
                           uint64_t remote = 0) {
  return {.operation = operation,
          .segments = {{local, length, kKey}},
          .remote_address = remote,
          .rkey = kKey};
}

// Runs the engine as an event loop would, until it is idle or `span` has passed.
inline void run_for(Engine& engine, ManualClock& clock, Duration span) {
  const Time end = clock.time + span;
  for (auto next = engine.next_run(); next && *next <= end; next = engine.next_run()) {
    clock.time = std::max(clock.time, *next);
    engine.run();
  }
  clock.time = end;
}

}  // namespace models::engine::testing
