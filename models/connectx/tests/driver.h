// A small driver for the tests. It states the formats by itself, in bytes, so that a wrong offset
// in the model is not repeated here.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "connectx/device.h"

namespace models::connectx::test {

// Big-endian bytes.
struct Block : std::vector<uint8_t> {
  using vector::vector;

  Block& set(size_t offset, size_t size, uint64_t value);
  uint64_t number(size_t offset, size_t size) const;
  Block& operator+=(const Block& more);
};

Block operator+(Block first, const Block& second);

Block command(uint16_t opcode, uint32_t object = 0, size_t size = 0x10);

// Segments of a WQE.
Block data(uint32_t key, uint64_t address, uint32_t length);
Block inline_data(const Block& bytes);
Block remote(uint32_t key, uint64_t address);

enum Opcode : uint8_t {
  kNop = 0x00,
  kSendInvalidate = 0x01,
  kWrite = 0x08,
  kSend = 0x0a,
  kSendImmediate = 0x0b,
  kRead = 0x10,
  kFetchAdd = 0x12,
  kUmr = 0x25,
};

// The rights in byte 2 of a key's context.
enum Rights : uint8_t {
  kLocalRead = 0x04,
  kLocalWrite = 0x08,
  kRemoteRead = 0x10,
  kRemoteWrite = 0x20,
  kAllRights = 0x7c,
};

struct Ring {
  uint32_t number = 0;
  uint64_t buffer = 0;
  uint64_t record = 0;
  uint32_t log_size = 0;
  uint32_t consumed = 0;
};

struct Completion {
  uint8_t kind() const { return bytes[63] >> 4; }
  uint8_t syndrome() const { return kind() >= 13 ? bytes[55] : 0; }
  uint16_t position() const { return bytes.number(60, 2); }
  uint32_t length() const { return bytes.number(44, 4); }

  Block bytes;
};

// 16 receives of 4 entries each, and 16 blocks of sends.
struct Qp {
  uint32_t number = 0;
  uint64_t buffer = 0;
  uint64_t record = 0;
  uint16_t blocks = 0;
  uint16_t receives = 0;
};

struct QpOptions {
  uint8_t service = 0;
  std::optional<uint32_t> srq;
  bool scatter_to_cqe = false;
};

struct ManualClock final : engine::Clock {
  engine::Time now() const override { return time; }

  engine::Time time;
};

// Starts the device with a doorbell page, a PD, one EQ for everything but commands, and port 1
// active. Helpers throw if the device refuses them.
class Driver : private pci::Interrupts {
 public:
  static constexpr uint16_t kLid = 5;
  static constexpr uint32_t kQkey = 0x1234;

  // With a cable, the port is Ethernet and stays down.
  explicit Driver(ethernet::Cable* cable = nullptr);

  // Zeroed, and aligned to a page.
  uint64_t allocate(size_t size = 0x1000);
  Block load(uint64_t address, size_t size) const;
  void store(uint64_t address, const Block& bytes);

  uint32_t read_register(uint64_t offset);
  void write_register(uint64_t offset, uint64_t value, size_t size = 4);
  void ring(uint64_t offset, uint64_t value, size_t size = 8);

  // Lets the device do the work that is due.
  void settle();
  void pass(std::chrono::nanoseconds time);

  // The output's first byte is the status.
  Block execute(const Block& input, size_t output_size = 0x10);
  uint8_t status_of(const Block& input) { return execute(input)[0]; }
  uint32_t create(const Block& input);
  Block with_pages(Block input, uint64_t buffer, size_t size) const;

  Ring create_eq(uint64_t events, uint32_t log_size = 6);
  std::optional<Block> next_event(Ring& queue);
  std::optional<Block> next_event() { return next_event(eq); }

  Block cq_command(uint16_t opcode, Ring& cq, uint32_t log_size);
  Ring create_cq(uint32_t log_size = 5);
  std::optional<Completion> poll(Ring& cq);
  void arm(const Ring& cq, uint8_t sequence, bool solicited_only = false);

  uint32_t create_region(uint64_t address, uint64_t length, uint8_t rights = kAllRights);
  uint32_t create_window(bool type_2);
  Ring create_srq();

  Qp create_qp(const Ring& cq, const QpOptions& options = {});
  Block transition(uint16_t opcode, const Qp& qp, uint32_t remote_qpn) const;
  void connect(const Qp& qp, uint32_t remote_qpn);
  uint8_t state_of(const Qp& qp);

  // Each request is signaled.
  void write_send(Qp& qp, uint8_t opcode, const Block& segments, uint32_t immediate = 0,
                  uint8_t flags = 0);
  void ring_send(const Qp& qp);
  void post_send(Qp& qp, uint8_t opcode, const Block& segments, uint32_t immediate = 0,
                 uint8_t flags = 0);
  void post_receive(Qp& qp, const Block& segments);

  ManualClock clock;
  Block ram;
  pci::GuestMemory memory;
  Device device;
  std::vector<uint32_t> interrupts;
  std::vector<Block> history;  // The commands so far.
  uint64_t command_queue = 0;
  uint32_t uar = 0;
  uint32_t pd = 0;
  Ring eq;

 private:
  void raise(uint32_t vector) override { interrupts.push_back(vector); }
  uint64_t chain_mailboxes(uint64_t first, size_t message_size);
  void activate_port();

  uint64_t allocated_ = 0x1000;
  uint64_t mailboxes_ = 0;
};

}  // namespace models::connectx::test
