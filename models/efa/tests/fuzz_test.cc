// Whatever a guest does, the model neither crashes nor throws, and works again after a reset.
// Inputs are valid ones with a little damage, since noise alone stops at the first check.
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "efa/tests/driver.h"

namespace models::efa::test {
namespace {

struct Seen {
  std::set<AdminStatus> answers;
  std::set<WorkStatus> completions;
};

class UnrulyGuest : public Driver {
 public:
  UnrulyGuest(uint32_t seed, Seen& seen) : random_(seed), seen_(seen) {
    for (const uint8_t type : {1, 1, 2, 2}) qps_.push_back(create_qp(qp_command(type, cq_), 1));
    execute(CreateEq{.depth = 4, .entry_words = 4, .ring = {kRamSize - 32}});
    samples_ = history;
    RegisterRegion listed = region_command(0, 64 << 20);
    listed.header.flags = CommandHeader::kHasBuffer;
    listed.pages = overlay<decltype(listed.pages)>(ControlBuffer{0x1000, {kRamSize - 0x1000}});
    samples_.push_back(overlay<Command>(listed));
  }

  void act() {
    Qp& qp = qps_[below(qps_.size())];
    switch (below(10)) {
      case 0:
        command(damaged(samples_[below(samples_.size())]));
        break;
      case 1:
        command(overlay<Command>(about(static_cast<Opcode>(below(21)), below(6))));
        break;
      case 2:
        touch_a_bar();
        break;
      case 3:
        pass(std::chrono::microseconds(1 << below(21)));
        break;
      case 4:
        restart(qp);
        break;
      case 5:
      case 6:
        post_receive(qp, std::vector(1 + below(4), sometimes_damaged(some_bytes())));
        break;
      default:
        send(qp);
    }
    while (const auto entry = poll(cq_)) {
      seen_.completions.insert(entry->status);
      if (below(8) == 0) break;
    }
  }

 private:
  uint32_t below(size_t end) { return random_() % end; }

  template <typename Struct>
  Struct damaged(Struct value) {
    for (uint32_t count = 1 + below(2); count > 0; --count) {
      bytes_of(value)[below(sizeof value)] ^= below(2) == 0 ? 1 << below(8) : below(256);
    }
    return value;
  }
  template <typename Struct>
  Struct sometimes_damaged(const Struct& value) {
    return below(3) == 0 ? damaged(value) : value;
  }

  SendBuffer some_bytes() { return {below(1 << below(15)), buffer_.key, buffer_.address}; }

  // Damage may have aimed DMA at the admin queue's own rings, which then show no answer.
  void command(const Command& command) {
    try {
      seen_.answers.insert(submit(command).status);
    } catch (const NoAnswer&) {
      start_admin_queue();
    }
  }

  void restart(Qp& qp) {
    qp.sends = qp.receives = 0;
    for (const uint32_t state : {below(7), 0U, 1U, 2U, 3U}) {
      command(overlay<Command>(ModifyQp{
          .mask = ModifyQp::kKnown, .handle = qp.given.handle, .state = state, .qkey = kQkey}));
    }
  }

  void send(Qp& qp) {
    SendDescriptor descriptor = send_to(qps_[below(qps_.size())], some_bytes());
    descriptor.buffers[1] = descriptor.buffers[0];
    descriptor.format |= below(3) | (below(2) == 0 ? SendDescriptor::kImmediate : 0);
    post(qp, sometimes_damaged(descriptor));
  }

  void touch_a_bar() {
    const std::array<uint64_t, 4> places{uar * limits::kPageSize, limits::kRegisterBarSize,
                                         limits::kRegisterBarSize + limits::kSendQueueBytes,
                                         kReadRequest};
    uint64_t value = below(2) == 0 ? below(40) : uint64_t{random_()} << below(32);
    const uint64_t offset = places.at(below(4)) + below(4) * 0x400 + below(4) * 4;
    device.write(offset, bytes_of(value).first(1 << below(4)));
    device.read(below(0x80), bytes_of(value));
    pass();
  }

  std::mt19937 random_;
  Seen& seen_;
  Cq cq_ = create_cq(cq_command());
  SendBuffer buffer_ = registered(0x4000);
  std::vector<Qp> qps_;
  std::vector<Command> samples_;
};

TEST(FuzzTest, NoGuestBreaksTheModel) {
  Seen seen;
  for (uint32_t seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    UnrulyGuest guest(seed, seen);
    for (int step = 0; step < 300; ++step) guest.act();
    guest.start_admin_queue();
    EXPECT_EQ(guest.status_of(Driver::about(Opcode::AllocatePd)), AdminStatus::Ok);
  }
  // The damage must leave enough intact to reach the deeper checks.
  EXPECT_GE(seen.answers.size(), 5);
  EXPECT_GE(seen.completions.size(), 11);
}

}  // namespace
}  // namespace models::efa::test
