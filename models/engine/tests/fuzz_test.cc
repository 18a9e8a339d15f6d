// Random requests, packets and commands never crash or hang the engine, nor lose a completion.
#include <random>

#include "engine/tests/bench.h"

namespace models::engine::testing {
namespace {

class Fuzz : public Bench, public ::testing::WithParamInterface<unsigned> {
 protected:
  uint32_t below(uint32_t limit) { return random() % limit; }
  bool one_in(uint32_t n) { return below(n) == 0; }

  // Mostly a value that works, so that a run gets past the first check.
  uint64_t usually(uint64_t good) {
    const uint64_t edges[] = {0, 1, 1U << 31, UINT32_MAX, UINT64_MAX, UINT64_MAX - 7, random()};
    return one_in(40) ? edges[below(std::size(edges))] : good;
  }
  uint32_t usually32(uint32_t good) { return usually(good); }

  FakeQp& any_qp() { return qps[below(qps.size())]; }

  std::vector<Segment> segments(uint32_t longest) {
    std::vector<Segment> list(below(4));
    for (Segment& each : list) {
      each = {usually(below(30000)), usually32(below(longest)), usually32(kKey)};
    }
    return list;
  }

  void post_send() {
    SendRequest wr{.operation = static_cast<Operation>(below(9)),
                   .fence = one_in(8),
                   .inline_data = Bytes(one_in(10) ? below(400) : 0),
                   .segments = segments(one_in(4) ? 8000 : 200),
                   .scatter_to_completion = below(3) * 32,
                   .remote_address = usually(below(3000) * 8),
                   .rkey = usually32(kKey),
                   .xrc_srq = usually32(1),
                   .destination = {{.dlid = 1, .global = one_in(2)},
                                   one_in(4) ? kMulticastQpn : usually32(any_qp().number()),
                                   usually32(kQkey)}};
    any_qp().post(std::move(wr));
  }

  void post_receive() {
    ReceiveRequest wr{.segments = segments(20000)};
    (one_in(4) ? srq.queue : any_qp().receive_queue).push_back(std::move(wr));
  }

  void inject_packet() {
    const FakeQp& target = any_qp();
    const Transport transports[] = {Transport::Rc, Transport::Uc, Transport::Ud, Transport::Xrc};
    const uint32_t psn = one_in(2) ? target.qp->next_receive_psn() : target.qp->next_send_psn();
    engine.receive(usually(1), {.lrh = {1, 1},
                                .transport = transports[below(4)],
                                .opcode = static_cast<Opcode>(below(32)),
                                .migrated = one_in(2),
                                .ack_request = one_in(2),
                                .destination_qpn = usually32(target.number()),
                                .psn = usually32(psn - below(3)),
                                .qkey = usually32(kQkey),
                                .xrc_srq = usually32(1),
                                .remote_address = usually(below(3000) * 8),
                                .rkey = usually32(kKey),
                                .dma_length = usually32(below(3) * kMtu),
                                .syndrome = static_cast<uint8_t>(below(4) << 5 | below(5)),
                                .payload = Bytes(one_in(2) ? below(2) * kMtu : below(5000))});
  }

  void modify() {
    QueuePair& qp = *any_qp().qp;
    Attributes attributes = qp.attributes();
    attributes.alternate = attributes.primary;
    attributes.alternate.port = usually(1);
    attributes.migration = static_cast<Migration>(below(3));
    attributes.primary.pkey_index = usually(0);
    attributes.mtu = usually(kMtu);
    attributes.initiator_depth = usually(4);
    attributes.responder_resources = usually(4);
    const State states[] = {State::Rts, State::Rts, State::Rts, State::Sqd, State::Error};
    (void)qp.modify(states[below(std::size(states))], attributes);
  }

  void page() {
    if (one_in(3)) {
      memory.absent_pages.insert(below(8));
      return;
    }
    const bool resolved = !one_in(8);
    if (resolved) memory.absent_pages.clear();
    for (FakeQp& each : qps) each.qp->resume(static_cast<Side>(below(2)), resolved);
  }

  // Moves every QP to Error, after which each send must have had one completion, in order.
  void finish_round() {
    for (FakeQp& each : qps) change(each, State::Error);
    run();
    for (FakeQp& each : qps) {
      ASSERT_EQ(each.sent.size(), each.sends_posted);
      for (size_t i = 0; i < each.sent.size(); ++i) ASSERT_EQ(each.sent[i].id, i);
      successes += std::ranges::count(each.sent, Status::Success, &SendCompletion::status);
      faults += each.faults.size();
      engine.destroy_qp(each.number());
    }
    run();
    ASSERT_EQ(engine.next_run(), std::nullopt);
    qps.clear();
    wire.clear();
  }

  std::mt19937_64 random{GetParam()};
  FakeSrq srq;
  size_t successes = 0;
  size_t faults = 0;
};

TEST_P(Fuzz, EverySendCompletesOnceAndInOrder) {
  srq.xrc_domain = 0;
  copies = [&](const Packet&) { return one_in(30) ? below(3) : 1; };
  for (int round = 0; round < 60; ++round) {
    (void)engine.add_srq(1, srq);
    srq.gives_back_on_fault = one_in(2);
    for (int pair = 0; pair < 2; ++pair) {
      scatter_receives_to_completion = below(3) * 32;
      const auto service = one_in(2) ? Service::Rc : static_cast<Service>(below(6));
      connect(service, State::Rts, one_in(3) ? std::optional(1U) : std::nullopt);
      (void)engine.attach_multicast(b->number(), {});
    }
    for (int step = 0; step < 100; ++step) {
      const uint32_t choice = below(100);
      if (choice < 25) post_send();
      if (choice >= 25 && choice < 55) post_receive();
      if (choice >= 55 && choice < 70) inject_packet();
      if (choice >= 70 && choice < 74) modify();
      if (choice == 74 && one_in(4)) engine.remove_srq(1);
      if (choice == 75 && one_in(4)) any_qp().qp->fail();
      if (one_in(6)) page();
      if (choice >= 76) run(below(3000) * 1us);
    }
    ASSERT_NO_FATAL_FAILURE(finish_round());
  }
  EXPECT_GT(successes, 100U) << "the requests fail too early to test much";
  EXPECT_GT(faults, 5U);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Fuzz, ::testing::Range(0U, 8U));

}  // namespace
}  // namespace models::engine::testing
