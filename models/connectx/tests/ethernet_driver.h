// The tests' driver for a card with an Ethernet port, and the other end of its cable.
#pragma once

#include <deque>
#include <vector>

#include "connectx/tests/driver.h"
#include "ethernet/cable.h"

namespace models::connectx::test {

struct FarEnd : ethernet::Cable {
  void send(ethernet::View frame) override { from_card.emplace_back(frame.begin(), frame.end()); }
  std::optional<ethernet::Frame> receive() override {
    if (to_card.empty()) return std::nullopt;
    ethernet::Frame frame = to_card.front();
    to_card.pop_front();
    return frame;
  }

  std::vector<Block> from_card;
  std::deque<ethernet::Frame> to_card;
};

// Starts with the link up, RoCE on, and one CQ and one region for all. An SQ or an RQ is a Qp that
// has only the one ring.
class EthernetDriver : public FarEnd, public Driver {
 public:
  static constexpr uint64_t kMac = 0x020000000300;
  enum State : uint8_t { kReset = 0, kReady = 1, kError = 3 };

  EthernetDriver() : Driver(this) {
    set_link(true);
    create(command(0x755, 0, 0x200).set(0x0f, 1, 2).set(0x103, 1, 1));
  }

  void set_link(bool up) { create(command(0x805, 0x5006, 0x20).set(0x12, 1, up ? 1 : 2)); }

  void arrive(const ethernet::Frame& frame) {
    to_card.push_back(frame);
    settle();
  }

  // 192.0.2.HOST, for RoCE v2.
  static Block gid(uint8_t host) { return Block(16).set(10, 6, 0xffffc0000200 + host); }

  void set_address(uint8_t index, uint8_t host, std::optional<uint16_t> vlan = std::nullopt) {
    Block rest = Block(16).set(0, 2, vlan ? 0x1000 | *vlan : 0).set(2, 6, kMac).set(11, 1, 2);
    create(command(0x761).set(8, 2, index) + gid(host) + rest);
  }

  void connect_to(const Qp& qp, uint32_t remote_qpn, uint8_t host, uint64_t mac,
                  uint8_t index = 0) {
    for (const uint16_t opcode : {0x502, 0x503, 0x504}) {
      Block input = transition(opcode, qp, remote_qpn);
      std::ranges::copy(gid(host), input.begin() + 0x40);
      create(input.set(0x39, 1, index).set(0x56, 6, mac));
    }
  }

  Block move(uint16_t opcode, const Qp& queue, State from, State to) const {
    return command(opcode, from << 28 | queue.number, 0x110).set(0x21, 1, to << 4);
  }

  Qp create_sq(uint32_t domain = 1) {
    const uint32_t interface = create(command(0x912, 0, 0xc0).set(0x44, 4, domain));
    Qp sq{.buffer = allocate(), .record = allocate()};
    sq.number = create(queue_command(0x904, sq).set(0x40, 2, 1).set(0x4c, 4, interface));
    create(move(0x905, sq, kReset, kReady));
    sq.buffer -= 0x400;  // Where a QP's receives would be.
    return sq;
  }

  Qp create_rq(bool keeps_vlan = true) {
    Qp rq{.buffer = allocate(), .record = allocate()};
    rq.number = create(queue_command(0x908, rq).set(0x20, 1, keeps_vlan << 4));
    create(move(0x909, rq, kReset, kReady));
    return rq;
  }

  uint32_t create_tir(const Qp& rq, uint32_t domain = 2) {
    return create(command(0x900, 0, 0x110).set(0x3c, 4, rq.number).set(0x44, 4, domain));
  }

  // Hashes IPv4's addresses and TCP's ports.
  uint32_t create_hashing_tir(const std::vector<Qp>& rqs, const Block& toeplitz_key) {
    Block table = command(0x916, 0, 0x110).set(0x3a, 2, rqs.size());
    for (const Qp& rq : rqs) table += Block(4).set(0, 4, rq.number);
    Block input = command(0x900, 0, 0x110).set(0x24, 1, 0x10).set(0x40, 4, create(table));
    std::ranges::copy(toeplitz_key, input.begin() + 0x48);
    return create(input.set(0x44, 1, 0x20).set(0x70, 4, 0xf));
  }

  // It has 16 entries, and becomes the first table.
  uint32_t create_table(uint8_t level, std::optional<uint32_t> on_miss = std::nullopt) {
    Block input = command(0x930, 0, 0x48).set(0x18, 1, on_miss.has_value()).set(0x19, 1, level);
    const uint32_t table = create(input.set(0x1b, 1, 4).set(0x1c, 4, on_miss.value_or(0)));
    create(command(0x92f, 0, 0x40).set(0x14, 4, table));
    return table;
  }

  static Block to_table(uint32_t table) { return Block(8).set(0, 4, 1 << 24 | table); }
  static Block to_tir(uint32_t tir) { return Block(8).set(0, 4, 2 << 24 | tir); }

  // The command for an entry, in a new group, that matches an EtherType. 0 matches all.
  Block entry(uint32_t table, uint32_t index, uint16_t type, const Block& destinations) {
    Block group = command(0x933, 0, 0x400).set(0x14, 4, table).set(0x1c, 4, index);
    group.set(0x24, 4, index).set(0x3f, 1, 1).set(0x46, 2, type == 0 ? 0 : 0xffff);
    Block input = command(0x936, 0, 0x340).set(0x14, 4, table).set(0x20, 4, index);
    input.set(0x44, 4, create(group)).set(0x48, 4, 0x100 + index).set(0x4e, 2, 4);
    return input.set(0x50, 4, destinations.size() / 8).set(0x86, 2, type) + destinations;
  }

  // An RQ with one receive, which gets every frame.
  Qp listen(bool keeps_vlan = true, uint32_t length = 0x200) {
    Qp rq = create_rq(keeps_vlan);
    create(entry(create_table(0), 0, 0, to_tir(create_tir(rq))));
    post_receive(rq, data(key, sink, length));
    return rq;
  }

  // The segments of a WQE that sends the frame.
  Block from_memory(const ethernet::Frame& frame, const Block& ethernet_segment = Block(16)) {
    store(source, Block(frame.begin(), frame.end()));
    return ethernet_segment + data(key, source, frame.size());
  }

  Ring cq = create_cq(8);
  uint64_t source = allocate(0x2000);
  uint64_t sink = source + 0x1000;
  uint32_t key = create_region(source, 0x2000);

 private:
  Block queue_command(uint16_t opcode, const Qp& queue) {
    Block input = command(opcode, 0, 0x110).set(0x24, 4, 0x77).set(0x28, 4, cq.number);
    input.set(0x50, 1, 0x10).set(0x58, 4, pd).set(0x5c, 4, uar).set(0x60, 8, queue.record);
    return with_pages(input.set(0x71, 1, 6).set(0x73, 1, 4), queue.buffer, 0x1000);
  }
};

}  // namespace models::connectx::test
