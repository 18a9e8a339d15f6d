// The tests' driver, continued: the formats of on-demand paging, device memory and tag matching.
#pragma once

#include "connectx/tests/driver.h"

namespace models::connectx::test {

inline constexpr uint8_t kTagListOperation = 0x28;

// A region whose pages all have these flags: 1 for readable, 2 for writable.
inline uint32_t create_paged_region(Driver& driver, uint64_t address, size_t pages, uint8_t flags) {
  const size_t units = (pages + 1) / 2;
  Block input = command(0x200, 0, 0x110);
  input.set(0x0c, 1, 0x80).set(0x12, 1, 0x81 | kAllRights).set(0x14, 4, 0xffffff42);
  input.set(0x1c, 4, driver.pd).set(0x20, 8, address).set(0x28, 8, pages * 0x1000);
  input.set(0x44, 4, units).set(0x4b, 1, 12).set(0x60, 4, units);
  return driver.create(driver.with_pages(input, address | flags, units * 0x2000)) << 8 | 0x42;
}

// Covers everything. Each of `entries` is for one page, from address 0 on.
inline uint32_t create_implicit_region(Driver& driver, const Block& entries) {
  Block input = command(0x200, 0, 0x110);
  input.set(0x12, 1, 0x83 | kAllRights).set(0x14, 4, 0xffffff42).set(0x1c, 4, 1U << 31 | driver.pd);
  input.set(0x44, 4, entries.size() / 16).set(0x4b, 1, 12).set(0x60, 4, entries.size() / 16);
  return driver.create(input + entries) << 8 | 0x42;
}

inline uint32_t absent_key(Driver& driver) {
  return driver.execute(command(0x203), 0x20).number(0x10, 4);
}

inline Block answer_to(const Block& fault, bool failed = false) {
  const uint32_t token = fault[3] == 0 ? fault.number(0x2c, 4) : fault.number(0x39, 3);
  return command(0x204).set(8, 1, failed ? 0x80 : 0).set(0x0c, 4, token);
}

inline uint64_t device_memory_window(Driver& driver) {
  return driver.execute(command(0x100).set(6, 2, 15 << 1), 0x110).number(0x18, 8);
}

inline Block allocation(uint64_t first, uint32_t range, uint32_t size, uint8_t log_alignment = 0) {
  Block input = command(0x205, 0, 0x20).set(0x0f, 1, log_alignment);
  return input.set(0x10, 8, first).set(0x18, 4, range).set(0x1c, 4, size);
}

inline uint32_t create_device_region(Driver& driver, uint64_t start, uint64_t length) {
  Block input = command(0x200, 0, 0x110);
  input.set(0x10, 1, 0x04).set(0x12, 1, 0x01 | kAllRights).set(0x14, 4, 0xffffff42);
  return driver.create(input.set(0x1c, 4, driver.pd).set(0x20, 8, start).set(0x28, 8, length))
             << 8 |
         0x42;
}

// 8 receives of one entry, and a list of 4 tags.
inline Ring create_tag_matching_srq(Driver& driver, const Ring& cq) {
  Ring srq{.buffer = driver.allocate(), .record = driver.allocate(), .log_size = 3};
  Block input = command(0x717, 0, 0x150);
  input.set(0x12, 1, 1).set(0x14, 4, 0x55).set(0x18, 4, cq.number).set(0x30, 1, 2 << 4);
  input.set(0x98, 4, driver.pd).set(0xa0, 8, srq.record).set(0xb1, 1, 5).set(0xb3, 1, srq.log_size);
  srq.number = driver.create(driver.with_pages(input, srq.buffer, 0x1000));
  return srq;
}

// An RC QP that has no send queue, so that the device can fetch the data of a rendezvous.
inline Qp create_fetching_qp(Driver& driver, const Ring& cq, const Ring& srq) {
  Block input = command(0x500, 0, 0x110);
  input.set(0x1b, 1, 0x10).set(0x22, 1, 0x80).set(0xb4, 4, cq.number);
  return {.number = driver.create(input.set(0xc4, 4, 1 << 24 | srq.number))};
}

// `srq.consumed` counts the receives that have been posted.
inline void post_shared_receive(Driver& driver, Ring& srq, const Block& segment) {
  const uint32_t slot = srq.consumed++ % 8;
  driver.store(srq.buffer + slot * 32, Block(16).set(2, 2, (slot + 1) % 8) + segment);
  driver.store(srq.record, Block(4).set(0, 4, srq.consumed));
}

// Each is signaled, and says how many unexpected messages the driver has seen.
inline Block list_operation(uint8_t operation, uint16_t index, uint16_t seen) {
  return Block(32).set(0, 1, operation << 4).set(1, 1, 0xc0).set(2, 2, index).set(6, 2, seen);
}
inline Block append_tag(uint16_t next_index, uint64_t tag, uint64_t mask, const Block& buffer,
                        uint16_t seen = 0) {
  return list_operation(1, next_index, seen).set(16, 8, tag).set(24, 8, mask) + buffer;
}

inline Block eager_header(uint64_t tag) {
  return Block(16).set(0, 1, 3).set(4, 4, 9).set(8, 8, tag);
}
inline Block rendezvous_headers(uint64_t tag, uint32_t key, uint64_t address, uint32_t length) {
  return eager_header(tag).set(0, 1, 1) + remote(key, address).set(12, 4, length);
}

}  // namespace models::connectx::test
