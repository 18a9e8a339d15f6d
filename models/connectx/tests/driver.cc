#include "connectx/tests/driver.h"

#include <algorithm>
#include <stdexcept>
#include <string>

namespace models::connectx::test {
namespace {

constexpr size_t kRamSize = 1 << 20;
constexpr size_t kPage = 0x1000;
constexpr size_t kMailboxRoom = 0x4000;
constexpr size_t kQpContext = 0x18;
constexpr size_t kSendRing = 16 * 64;

}  // namespace

Block& Block::set(size_t offset, size_t size, uint64_t value) {
  for (size_t i = size; i-- > 0; value >>= 8) at(offset + i) = value;
  return *this;
}

uint64_t Block::number(size_t offset, size_t size) const {
  uint64_t value = 0;
  for (size_t i = 0; i < size; ++i) value = value << 8 | at(offset + i);
  return value;
}

Block& Block::operator+=(const Block& more) {
  insert(end(), more.begin(), more.end());
  return *this;
}

Block operator+(Block first, const Block& second) { return first += second; }

Block command(uint16_t opcode, uint32_t object, size_t size) {
  return Block(size).set(0, 2, opcode).set(8, 4, object);
}

Block data(uint32_t key, uint64_t address, uint32_t length) {
  return Block(16).set(0, 4, length).set(4, 4, key).set(8, 8, address);
}

Block inline_data(const Block& bytes) {
  Block segments = Block(4).set(0, 4, 0x80000000 | bytes.size()) + bytes;
  segments.resize((segments.size() + 15) / 16 * 16);
  return segments;
}

Block remote(uint32_t key, uint64_t address) { return Block(16).set(0, 8, address).set(8, 4, key); }

Driver::Driver(ethernet::Cable* cable)
    : ram(kRamSize), device(memory, *this, clock, {.cable = cable}) {
  if (!memory.add(0, ram, true)) throw std::logic_error("no RAM");
  command_queue = allocate();
  mailboxes_ = allocate(2 * kMailboxRoom);
  write_register(0x14, command_queue);
  uar = create(command(0x802));
  pd = create(command(0x800));
  if (cable == nullptr) activate_port();
  eq = create_eq(~uint64_t{1 << 0x0a});
}

void Driver::activate_port() {
  for (const uint8_t state : {3, 4}) {
    Block set_port_info = command(0x50d, 1, 0x110);
    set_port_info.set(0x10, 4, 0x01010102).set(0x20, 2, 0x15).set(0x24, 4, 1);
    set_port_info.set(0x50 + 16, 2, kLid).set(0x50 + 32, 1, state);
    if (execute(set_port_info, 0x110).number(0x14, 2) != 0) throw std::runtime_error("no port");
  }
}

uint64_t Driver::allocate(size_t size) {
  const uint64_t address = allocated_;
  allocated_ += (size + kPage - 1) / kPage * kPage;
  if (allocated_ > ram.size()) throw std::runtime_error("out of RAM");
  return address;
}

Block Driver::load(uint64_t address, size_t size) const {
  Block bytes(size);
  memory.read(address, bytes);
  return bytes;
}

void Driver::store(uint64_t address, const Block& bytes) { memory.write(address, bytes); }

uint32_t Driver::read_register(uint64_t offset) {
  Block word(4);
  device.read(offset, word);
  return word.number(0, 4);
}

void Driver::write_register(uint64_t offset, uint64_t value, size_t size) {
  device.write(offset, Block(size).set(0, size, value));
}

void Driver::ring(uint64_t offset, uint64_t value, size_t size) {
  write_register(uar * kPage + offset, value, size);
}

void Driver::settle() {
  for (int turn = 0; turn < 20 && device.run() == std::chrono::nanoseconds(0); ++turn) {
  }
}

void Driver::pass(std::chrono::nanoseconds time) {
  clock.time += time;
  settle();
}

uint64_t Driver::chain_mailboxes(uint64_t first, size_t message_size) {
  for (uint64_t box = first, held = 0x10; held < message_size; box += 0x400, held += 512) {
    store(box + 0x230, Block(8).set(0, 8, box + 0x400));
  }
  return first;
}

Block Driver::execute(const Block& input, size_t output_size) {
  history.push_back(input);
  const uint64_t inbox = chain_mailboxes(mailboxes_, input.size());
  const uint64_t outbox = chain_mailboxes(mailboxes_ + kMailboxRoom, output_size);
  Block slot(64);
  slot.set(0, 1, 7).set(4, 4, input.size()).set(8, 8, inbox);
  slot.set(0x30, 8, outbox).set(0x38, 4, output_size).set(0x3f, 1, 1);
  std::copy_n(input.begin(), std::min<size_t>(input.size(), 0x10), slot.begin() + 0x10);
  for (size_t at = 0x10; at < input.size(); at += 512) {
    store(inbox + at / 512 * 0x400,
          Block(input.begin() + at, input.begin() + std::min(at + 512, input.size())));
  }
  store(command_queue, slot);
  write_register(0x18, 1);
  settle();

  if (const int delivery = ram[command_queue + 0x3f]) {
    throw std::runtime_error("the slot's last byte is " + std::to_string(delivery));
  }
  Block output = load(command_queue + 0x20, 0x10);
  for (uint64_t box = outbox; output.size() < output_size; box += 0x400) output += load(box, 512);
  output.resize(output_size);
  return output;
}

uint32_t Driver::create(const Block& input) {
  const Block output = execute(input);
  if (output[0] != 0) throw std::runtime_error("refused with " + std::to_string(output[0]));
  return output.number(9, 3);
}

Block Driver::with_pages(Block input, uint64_t buffer, size_t size) const {
  for (size_t at = 0; at < size; at += kPage) input += Block(8).set(0, 8, buffer + at);
  return input;
}

Ring Driver::create_eq(uint64_t events, uint32_t log_size) {
  Ring queue{.buffer = allocate(64 << log_size), .log_size = log_size};
  store(queue.buffer, Block(64 << log_size, 1));
  Block input = command(0x301, 0, 0x110);
  input.set(0x1c, 4, log_size << 24 | uar).set(0x27, 1, 3).set(0x58, 8, events);
  queue.number = create(with_pages(input, queue.buffer, 64 << log_size));
  return queue;
}

std::optional<Block> Driver::next_event(Ring& queue) {
  Block entry = load(queue.buffer + queue.consumed % (1 << queue.log_size) * 64, 64);
  if ((entry[63] & 1) != (queue.consumed >> queue.log_size & 1)) return std::nullopt;
  ring(0x48, queue.number << 24 | ++queue.consumed, 4);
  return entry;
}

Block Driver::cq_command(uint16_t opcode, Ring& cq, uint32_t log_size) {
  cq.log_size = log_size;
  cq.buffer = allocate(64 << log_size);
  store(cq.buffer, Block(64 << log_size, 0xf0));
  Block input = command(opcode, cq.number, 0x110);
  input.set(0x1c, 4, log_size << 24 | uar).set(0x24, 4, eq.number).set(0x48, 8, cq.record);
  return with_pages(input, cq.buffer, 64 << log_size);
}

Ring Driver::create_cq(uint32_t log_size) {
  Ring cq{.record = allocate()};
  cq.number = create(cq_command(0x400, cq, log_size));
  return cq;
}

std::optional<Completion> Driver::poll(Ring& cq) {
  Completion entry{load(cq.buffer + cq.consumed % (1 << cq.log_size) * 64, 64)};
  if (entry.kind() == 15 || (entry.bytes[63] & 1) != (cq.consumed >> cq.log_size & 1)) {
    return std::nullopt;
  }
  store(cq.record, Block(4).set(0, 4, ++cq.consumed));
  return entry;
}

void Driver::arm(const Ring& cq, uint8_t sequence, bool solicited_only) {
  ring(0x20, uint64_t{sequence << 28 | solicited_only << 24 | cq.consumed} << 32 | cq.number);
}

uint32_t Driver::create_region(uint64_t address, uint64_t length, uint8_t rights) {
  const uint64_t first_page = address / kPage * kPage;
  const uint64_t units = (address + length - first_page + 2 * kPage - 1) / (2 * kPage);
  Block input = command(0x200, 0, 0x110);
  input.set(0x12, 1, 0x81 | rights).set(0x14, 4, 0xffffff42).set(0x1c, 4, pd);
  input.set(0x20, 8, address).set(0x28, 8, length).set(0x44, 4, units).set(0x4b, 1, 12);
  input.set(0x60, 4, units);
  return create(with_pages(input, first_page, units * 2 * kPage)) << 8 | 0x42;
}

uint32_t Driver::create_window(bool type_2) {
  Block input = command(0x200, 0, 0x110);
  input.set(0x10, 1, 0x40).set(0x12, 1, 0x82 | kLocalRead).set(0x14, 4, 0xffffff00);
  return create(input.set(0x1c, 4, type_2 << 24 | pd).set(0x44, 4, 4)) << 8;
}

Ring Driver::create_srq() {
  Ring srq{.buffer = allocate(), .record = allocate(), .log_size = 3};
  Block input = command(0x90c, 0, 0x110);
  input.set(0x58, 4, pd).set(0x60, 8, srq.record).set(0x71, 1, 5).set(0x73, 1, srq.log_size);
  srq.number = create(with_pages(input, srq.buffer, kPage));
  return srq;
}

Qp Driver::create_qp(const Ring& cq, const QpOptions& options) {
  Qp qp{.buffer = allocate(), .record = allocate()};
  Block context(0xf8);
  context.set(0x01, 1, options.service).set(0x09, 1, 4 << 3 | 2).set(0x0a, 1, 4 << 3);
  context.set(0x0c, 4, uar).set(0x10, 4, 0x77).set(0x7c, 4, cq.number).set(0x9c, 4, cq.number);
  context.set(0xa0, 8, qp.record);
  if (options.srq) context.set(0xac, 4, 1 << 24 | *options.srq);
  if (options.scatter_to_cqe) context.set(0xc6, 2, 0x1101);
  qp.number = create(with_pages(command(0x500, 0, kQpContext) + context, qp.buffer, kPage));
  if (options.srq) qp.buffer -= kSendRing;  // The sends come first if there are no receives.
  return qp;
}

Block Driver::transition(uint16_t opcode, const Qp& qp, uint32_t remote_qpn) const {
  Block context(0xf8);
  context.set(0x04, 4, pd).set(0x08, 1, 3 << 5 | 30).set(0x14, 4, remote_qpn);
  context.set(0x18 + 0x06, 2, kLid).set(0x18 + 0x08, 1, 14 << 3).set(0x18 + 0x25, 1, 1);
  context.set(0x92, 1, 0xe0).set(0xa8, 4, kQkey);
  return command(opcode, qp.number, kQpContext) + context;
}

void Driver::connect(const Qp& qp, uint32_t remote_qpn) {
  for (const uint16_t opcode : {0x502, 0x503, 0x504}) create(transition(opcode, qp, remote_qpn));
}

uint8_t Driver::state_of(const Qp& qp) {
  return execute(command(0x50b, qp.number), 0x1d0)[kQpContext] >> 4;
}

void Driver::write_send(Qp& qp, uint8_t opcode, const Block& segments, uint32_t immediate,
                        uint8_t flags) {
  Block wqe = Block(16) + segments;
  wqe.set(1, 2, qp.blocks).set(3, 1, opcode).set(4, 3, qp.number).set(7, 1, wqe.size() / 16);
  wqe.set(11, 1, 0x08 | flags).set(12, 4, immediate);
  wqe.resize((wqe.size() + 63) / 64 * 64);
  for (auto block = wqe.begin(); block != wqe.end(); block += 64) {
    store(qp.buffer + kSendRing + qp.blocks++ % 16 * 64, Block(block, block + 64));
  }
  store(qp.record + 4, Block(4).set(0, 4, qp.blocks));
}

void Driver::ring_send(const Qp& qp) { ring(0x800, qp.number << 8); }

void Driver::post_send(Qp& qp, uint8_t opcode, const Block& segments, uint32_t immediate,
                       uint8_t flags) {
  write_send(qp, opcode, segments, immediate, flags);
  ring_send(qp);
  settle();
}

void Driver::post_receive(Qp& qp, const Block& segments) {
  Block wqe = segments + data(0x100, 0, 0);
  wqe.resize(64);
  store(qp.buffer + qp.receives++ % 16 * 64, wqe);
  store(qp.record, Block(4).set(0, 4, qp.receives));
}

}  // namespace models::connectx::test
