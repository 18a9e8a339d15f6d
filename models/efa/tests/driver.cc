#include "efa/tests/driver.h"

namespace models::efa::test {
namespace {

constexpr uint32_t kAdminDepth = 32;
constexpr uint32_t kQueueDepth = 32;

bool is_new(uint8_t flags, uint32_t taken, uint32_t depth) {
  return (flags & 1) != (taken / depth & 1);
}

}  // namespace

Driver::Driver() {
  if (!memory.add(0, ram, true)) throw std::logic_error("no memory");
  command_ring_ = allocate(kAdminDepth * sizeof(Command));
  answer_ring_ = allocate(kAdminDepth * sizeof(AdminCompletion));
  start_admin_queue();
  address = execute<engine::Gid>(FeatureCommand{.feature = Feature::Network});
  uar = execute(about(Opcode::AllocateUar));
  pd = execute(about(Opcode::AllocatePd));
  own_handle = execute(CreateAh{.destination = address, .pd = pd});
}

uint64_t Driver::allocate(size_t size) {
  const uint64_t start = free_;
  free_ += (size + 0xfff) / 0x1000 * 0x1000;
  if (free_ > kRamSize) throw std::logic_error("the test has used up its memory");
  return start;
}

void Driver::pass(engine::Duration time) {
  for (const engine::Duration step : {engine::Duration{}, time}) {
    clock.time += step;
    for (int runs = 0; device.run() == engine::Duration{}; ++runs) {
      if (runs > 10'000) throw std::runtime_error("the device never sleeps");
    }
  }
}

void Driver::start_admin_queue() {
  write_word(kControl, 1);
  write_word(kControl, 0);
  std::ranges::fill(at(answer_ring_, kAdminDepth * sizeof(AdminCompletion)), 0);
  commands_ = 0;
  write_word(kCommandRing, command_ring_);
  write_word(kCommandRingShape, sizeof(Command) << 16 | kAdminDepth);
  write_word(kAnswerRing, answer_ring_);
  write_word(kAnswerRingShape, sizeof(AdminCompletion) << 16 | kAdminDepth);
}

AdminCompletion Driver::submit(const Command& command) {
  const uint16_t count = commands_++;
  memory.write(command_ring_ + count % kAdminDepth * sizeof command, bytes_of(command));
  write_word(kCommandDoorbell, commands_);
  pass();
  const auto answer = load<AdminCompletion>(answer_ring_ + count % kAdminDepth * sizeof command);
  if (!is_new(answer.flags, count, kAdminDepth) || answer.id != command.header.id) {
    throw NoAnswer();
  }
  history.push_back(command);
  return answer;
}

CreateCq Driver::cq_command(uint16_t depth) {
  const uint32_t ring = allocate(depth * sizeof(CompletionEntry));
  return {.format = 8 | CreateCq::kWithSource, .depth = depth, .ring = {ring}, .uar = uar};
}

Cq Driver::create_cq(const CreateCq& command) {
  return {execute<CreatedCq>(command), command.ring.value()};
}

CreateQp Driver::qp_command(uint8_t type, const Cq& cq) {
  return {.pd = pd,
          .type = type,
          .receive_ring = allocate(kQueueDepth * sizeof(ReceiveDescriptor)),
          .send_cq = cq.given.number,
          .receive_cq = cq.given.number,
          .send_ring_bytes = kQueueDepth * sizeof(SendDescriptor),
          .receive_ring_bytes = kQueueDepth * sizeof(ReceiveDescriptor),
          .uar = uar};
}

Qp Driver::create_qp(const CreateQp& command, uint8_t rnr_retry) {
  Qp qp{execute<CreatedQp>(command), command.receive_ring};
  make_ready(qp, rnr_retry);
  return qp;
}

void Driver::make_ready(Qp& qp, uint8_t rnr_retry) {
  qp.sends = qp.receives = 0;
  for (const uint32_t state : {0, 1, 2, 3}) {
    status_of(ModifyQp{.mask = ModifyQp::kState | ModifyQp::kQkey | ModifyQp::kRnrRetry,
                       .handle = qp.given.handle,
                       .state = state,
                       .qkey = kQkey,
                       .rnr_retry = rnr_retry});
  }
}

void Driver::move(const Qp& qp, engine::State state) {
  execute(ModifyQp{
      .mask = ModifyQp::kState, .handle = qp.given.handle, .state = static_cast<uint32_t>(state)});
}

engine::State Driver::state_of(const Qp& qp) {
  const auto queried = execute<QueriedQp>(about(Opcode::QueryQp, qp.given.handle));
  return static_cast<engine::State>(queried.state);
}

RegisterRegion Driver::region_command(uint64_t address, uint64_t length, uint8_t rights) {
  return {.pd = pd, .length = length, .log_page_size = 20, .rights = rights, .iova = address};
}

SendBuffer Driver::registered(uint32_t length, uint8_t rights) {
  const uint64_t start = allocate(length);
  return {length, execute<RegisteredRegion>(region_command(start, length, rights)).lkey, start};
}

SendDescriptor Driver::send_to(const Qp& to, const SendBuffer& from, uint16_t id) const {
  return {.id = id,
          .destination_qpn = to.given.number,
          .length = 1,
          .address_handle = own_handle,
          .qkey = kQkey,
          .buffers = {from}};
}

void Driver::post(Qp& qp, const SendDescriptor& descriptor) {
  const uint64_t slot = qp.given.send_queue + qp.sends++ % kQueueDepth * sizeof descriptor;
  for (size_t offset = 0; offset < sizeof descriptor; offset += 8) {
    device.write(limits::kRegisterBarSize + slot + offset, bytes_of(descriptor).subspan(offset, 8));
  }
  write_word(qp.given.send_doorbell, qp.sends);
  pass();
}

void Driver::post_receive(Qp& qp, const std::vector<SendBuffer>& buffers, uint16_t id) {
  for (const SendBuffer& buffer : buffers) {
    ReceiveDescriptor descriptor{buffer.address, 0, static_cast<uint16_t>(buffer.length),
                                 buffer.key};
    if (&buffer == &buffers.front()) {
      descriptor.id = id;
      descriptor.key_and_flags |= ReceiveDescriptor::kFirst;
    }
    if (&buffer == &buffers.back()) descriptor.key_and_flags |= ReceiveDescriptor::kLast;
    memory.write(qp.receive_ring + qp.receives++ % kQueueDepth * sizeof descriptor,
                 bytes_of(descriptor));
  }
  write_word(qp.given.receive_doorbell, qp.receives);
}

std::optional<CompletionEntry> Driver::poll(Cq& cq) {
  const uint64_t slot = cq.ring + cq.polled % cq.given.depth * sizeof(CompletionEntry);
  const auto entry = load<CompletionEntry>(slot);
  if (!is_new(entry.flags, cq.polled, cq.given.depth)) return std::nullopt;
  write_word(cq.given.doorbell, ++cq.polled & UINT16_MAX);
  return entry;
}

}  // namespace models::efa::test
