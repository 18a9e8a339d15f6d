// Whatever a guest does, the model neither crashes nor throws, and still answers commands. Inputs
// are valid ones with a little damage, since noise alone stops at the first check.
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "connectx/tests/driver.h"
#include "connectx/tests/offloads.h"

namespace models::connectx::test {
namespace {

class UnrulyGuest : public Driver {
 public:
  explicit UnrulyGuest(uint32_t seed) : random_(seed) {
    keys_ = {create_region(buffer_, 0x4000), create_window(false), create_window(true), 0x700};
    for (const uint8_t service : {0, 1, 2, 3, 7, 8, 12}) {
      for (const bool shared : {false, true}) {
        qps_.push_back(create_qp(
            cq_, {service, shared ? std::optional(srq_.number) : std::nullopt, one_in(2)}));
        connect(qps_.back(), qps_.back().number);
      }
    }
    Block xrc_srq = command(0x705, 0, 0x110);
    xrc_srq.set(0x10, 1, 3).set(0x14, 4, 1 << 24 | create(command(0x80e)));
    xrc_srq.set(0x18, 4, cq_.number).set(0x28, 4, pd).set(0x38, 8, srq_.record);
    create(with_pages(xrc_srq, srq_.buffer, 0x1000));

    add_offloads();

    samples_ = history;
    Ring resized = cq_;
    samples_.push_back(cq_command(0x403, resized, 6).set(6, 2, 1));
  }

  void act() {
    switch (below(14)) {
      case 0:
        statuses.insert(execute(damaged(any(samples_)), 0x200)[0]);
        break;
      case 1:
        statuses.insert(execute(any_command(), below(0x200) + 8)[0]);
        break;
      case 2:
        ring_anything();
        break;
      case 3:
        scribble();
        break;
      case 4:
        pass(std::chrono::microseconds(1 << below(20)));
        break;
      case 5:
        restart(any(qps_));
        break;
      case 6:
      case 7:
        receive();
        break;
      case 8:
        match_tags();
        break;
      case 9:
        if (one_in(2)) use_absent_pages();
        answer_faults();
        break;
      default:
        send();
    }
    while (const auto entry = poll(cq_)) {
      syndromes.insert(entry->syndrome());
      tag_events.insert(entry->bytes[41]);
    }
    history.clear();
  }

  std::set<uint8_t> statuses;
  std::set<uint8_t> syndromes;
  std::set<uint8_t> tag_events;
  std::set<uint8_t> fault_types;

 private:
  uint32_t below(size_t end) { return random_() % end; }
  bool one_in(size_t many) { return below(many) == 0; }

  template <typename Item>
  Item& any(std::vector<Item>& items) {
    return items[below(items.size())];
  }

  Block damaged(Block bytes) {
    for (int count = below(4); count > 0 && !bytes.empty(); --count) {
      uint8_t& byte = bytes[below(bytes.size())];
      byte = one_in(2) ? byte ^ 1 << below(8) : 0xff;
    }
    return bytes;
  }

  Block any_command() {
    const uint16_t opcode = 0x100 * (1 + below(9)) + below(16);
    return damaged(command(opcode, below(20), one_in(2) ? 0x110 : 0x10 + below(0x120)));
  }

  void add_offloads() {
    create(allocation(window_, 0x4000, 0x4000));
    execute(command(0x201, keys_[1] >> 8), 0x130);
    status_of(command(0x206, 0, 0x20).set(0x10, 8, window_).set(0x18, 4, 0x4040));
    status_of(command(0x719, tag_srq_.number));
    keys_.push_back(create_device_region(*this, window_ - buffer_, buffer_ + 0x4000));
    keys_.push_back(create_paged_region(*this, buffer_, 4, below(2)));
    Block children;
    for (uint64_t page = 0; page < buffer_ + 0x4000; page += 0x1000) {
      children += data(one_in(2) ? any(keys_) : absent_key(*this), page, 0);
    }
    keys_.push_back(create_implicit_region(*this, children));

    const Qp fetching = create_fetching_qp(*this, cq_, tag_srq_);
    tag_qps_ = {create_qp(cq_, {.srq = tag_srq_.number}), create_qp(cq_), fetching};
    for (size_t i = 0; i < tag_qps_.size(); ++i) connect(tag_qps_[i], tag_peer(i));
  }

  // The first QP changes the list and talks to itself. The other two are a pair.
  uint32_t tag_peer(size_t i) const { return tag_qps_[i == 0 ? 0 : 3 - i].number; }

  void match_tags() {
    for (size_t i = 0; i < tag_qps_.size(); ++i) {
      if (state_of(tag_qps_[i]) == 3) continue;
      for (size_t each = 0; each < tag_qps_.size(); ++each) restart(tag_qps_[each], tag_peer(each));
    }
    const auto now_and_then = [&](const Block& bytes) {
      return one_in(8) ? damaged(bytes) : bytes;
    };
    post_shared_receive(*this, tag_srq_, now_and_then(data(keys_[0], buffer_, 0x2000)));
    post_receive(tag_qps_[1], some_data());
    const Block change = one_in(4) ? list_operation(below(3), below(4), below(3))
                                   : append_tag(below(4), below(2), 1, some_data(), below(3));
    post_send(tag_qps_[0], kTagListOperation, now_and_then(change));
    const Block headers = one_in(2)
                              ? eager_header(below(2))
                              : rendezvous_headers(below(2), any(keys_), buffer_, 1 << below(12));
    const Block payload = one_in(2) ? some_data() : Block();
    post_send(tag_qps_[below(2)], kSend, inline_data(now_and_then(headers)) + payload);
  }

  // On one of the two RC QPs, with one of the last two keys.
  void use_absent_pages() {
    Qp& qp = qps_[below(2)];
    restart(qp);
    const auto some_key = [&] { return one_in(2) ? keys_[0] : keys_[keys_.size() - 1 - below(2)]; };
    const Block sink = data(some_key(), buffer_, 0x1000);
    post_receive(qp, sink);
    for (size_t slot = 0; slot < 8; ++slot) store(srq_.buffer + slot * 32 + 16, sink);
    store(srq_.record, Block(4).set(0, 4, ++srq_receives_));
    const Block local = data(some_key(), buffer_ + below(0x2000), 1 << below(13));
    if (one_in(2)) return post_send(qp, kSend, local);
    post_send(qp, one_in(2) ? kWrite : kRead, remote(some_key(), buffer_) + local);
  }

  void answer_faults() {
    while (const auto event = next_event()) {
      if ((*event)[1] != 0x0c) continue;
      fault_types.insert((*event)[0x38]);
      status_of(damaged(answer_to(*event, one_in(2))));
      if (one_in(2)) return;  // A fault that is "resolved" comes again.
    }
  }

  void ring_anything() {
    std::vector<uint64_t> offsets{0x20, 0x40, 0x48, 0x800, below(0x1000)};
    const uint64_t value = uint64_t{random_()} << 32 | below(20) << (one_in(2) ? 8 : 0);
    ring(any(offsets), value, one_in(2) ? 8 : 4);
    read_register(below(0x2000));
    write_register(window_ + below(0x5000), random_(), 1 + below(8));
    read_register(window_ + below(0x5000));

    // A damaged slot beside the one that execute() uses.
    store(command_queue + 64, damaged(load(command_queue, 64).set(63, 1, 1)));
    write_register(0x18, 2);
    settle();
  }

  void scribble() {
    const Qp& qp = any(qps_);
    std::vector<uint64_t> places{qp.record, qp.buffer + below(0x800), cq_.record, srq_.record};
    const uint64_t place = any(places);
    store(place, damaged(load(place, 8)));
    ring_send(qp);
  }

  void restart(Qp& qp) { restart(qp, qp.number); }
  void restart(Qp& qp, uint32_t remote_qpn) {
    status_of(command(0x50a, qp.number));
    store(qp.record, Block(8));
    qp.blocks = qp.receives = 0;
    for (const uint16_t opcode : {0x502, 0x503, 0x504}) {
      status_of(damaged(transition(opcode, qp, remote_qpn)));
    }
  }

  Block some_data() {
    return data(one_in(4) ? any(keys_) : keys_[0], buffer_ + below(0x2000), 1 << below(13));
  }

  void receive() {
    post_receive(any(qps_), damaged(some_data() + some_data()));
    store(srq_.buffer + below(8) * 32, damaged(Block(16).set(2, 2, below(8)) + some_data()));
    store(srq_.record, Block(4).set(0, 4, ++srq_receives_));
  }

  void send() {
    Qp& qp = any(qps_);
    const Block target = remote(any(keys_), buffer_ + 8 * below(0x400));
    Block address(48);
    address.set(0, 4, kQkey).set(9, 3, one_in(2) ? qp.number : below(2)).set(14, 2, kLid);
    Block bind = Block(48).set(0, 1, 0x80).set(4, 2, 4).set(8, 8, 0x203c0041) + Block(64);
    bind.set(48 + 2, 1, kAllRights).set(48 + 0x10, 8, buffer_).set(48 + 0x18, 8, 0x2000);
    std::vector<std::pair<uint8_t, Block>> requests{
        {kSend, some_data()},
        {kSend, address + inline_data(Block(below(300)))},
        {kSend, Block(16).set(0, 4, below(4)) + some_data()},
        {kSendInvalidate, inline_data(Block(below(40)))},
        {kWrite, target + some_data()},
        {kRead, target + some_data()},
        {kFetchAdd, target + Block(16) + data(keys_[0], buffer_, 8)},
        {kUmr, bind + some_data() + Block(48)}};
    const auto& [opcode, segments] = any(requests);
    post_send(qp, one_in(16) ? below(0x30) : opcode, one_in(2) ? damaged(segments) : segments,
              any(keys_), below(256));
  }

  std::mt19937 random_;
  uint64_t buffer_ = allocate(0x4000);
  Ring cq_ = create_cq(10);
  Ring srq_ = create_srq();
  uint32_t srq_receives_ = 0;
  uint64_t window_ = device_memory_window(*this);
  Ring tag_srq_ = create_tag_matching_srq(*this, cq_);
  std::vector<Qp> tag_qps_;
  std::vector<uint32_t> keys_;
  std::vector<Qp> qps_;
  std::vector<Block> samples_;
};

// --gtest_random_seed=N chooses other sessions.
TEST(FuzzTest, TheModelSurvivesAnUnrulyGuest) {
  const uint32_t first_seed = 1000 * testing::GTEST_FLAG(random_seed);
  std::set<uint8_t> statuses;
  std::set<uint8_t> syndromes;
  std::set<uint8_t> tag_events;
  std::set<uint8_t> fault_types;
  for (uint32_t seed = first_seed; seed < first_seed + 100; ++seed) {
    SCOPED_TRACE(seed);
    UnrulyGuest guest(seed);
    for (int step = 0; step < 300; ++step) ASSERT_NO_THROW(guest.act());
    ASSERT_EQ(guest.status_of(command(0x80d)), 0);
    statuses.merge(guest.statuses);
    syndromes.merge(guest.syndromes);
    tag_events.merge(guest.tag_events);
    fault_types.merge(guest.fault_types);
  }
  // The sessions must get past the first checks.
  EXPECT_GE(statuses.size(), 7);
  EXPECT_GE(syndromes.size(), 8);
  EXPECT_GE(tag_events.size(), 11);
  EXPECT_GE(fault_types.size(), 5);
}

}  // namespace
}  // namespace models::connectx::test
