// A CQ that loses a QP whose completions still wait. Providers take those entries out, move the
// others up, and have to tell the device and the SRQ of the room. Others leave the entries in
// place.
#include "../../semantics/errors/aftermath.h"
#include "conform/usual_qp.h"
#include "extended.h"
#include "supply.h"

using namespace conform;

namespace {

const Source only_its_own_are_removed =
    ibta("rdma-core providers/mlx5/cq.c and providers/hns/hns_roce_u_hw_v2.c",
         "destroying or resetting a QP takes only that QP's entries out of a CQ");
const Source entries_stay_until_polled =
    man("ibv_poll_cq.3", "a poll returns the completions that the CQ holds");

const Parameter<bool> by_reset{{"destroy", false}, {"reset", true, {ib_or_roce}}};

// Returns the QP's number, which a provider may go on reporting.
uint32_t depart(const QueuePair& qp, bool reset) {
  const uint32_t number = qp.number();
  ASSERT_THAT(reset ? qp.move_to(IBV_QPS_RESET) : qp.destroy(), Succeeds());
  return number;
}

void discard_leftovers(ibv_cq* cq) { next_completions(cq, cq->cqe + 1, at_once); }

struct SharedCq {
  Owned<ibv_comp_channel> channel = create_comp_channel();
  Owned<ibv_cq> cq = create_cq(7, channel);
  uint32_t size = cq->cqe;
  Supply stays{cq, size};
};

}  // namespace

CASE(the_whole_capacity_comes_back,
     must("After a QP has gone with its completions unpolled, the emptied CQ holds cqe entries "
          "again, "
          "also across its wrap"),
     basis(holds_its_size), needs(rdma_read), each(by_reset)) {
  SharedCq queue;

  for (const uint32_t abandoned : {queue.size / 2 + 1, queue.size}) {
    Supply goes(queue.cq, queue.size);
    goes.add(abandoned);
    depart(goes.qp, *by_reset);
    discard_leftovers(queue.cq);

    ASSERT_THAT(queue.stays.pass(queue.size), RanAsPosted()) << abandoned << " abandoned";
  }
}

CASE(survivors_move_across_the_wrap,
     must("In a full CQ whose entries span the end of its ring, a QP's entries and short messages "
          "survive the end of the QP between them"),
     basis(only_its_own_are_removed, entries_stay_until_polled), needs(rdma_read), each(by_reset)) {
  SharedCq queue;
  const uint32_t fifth = queue.size / 5;

  for (int round = 0; round < 3; ++round) {
    ASSERT_THAT(queue.stays.pass(queue.size / 3 + 1), RanAsPosted());
    Supply goes(queue.cq, queue.size);
    for (int twice = 0; twice < 2; ++twice) {
      queue.stays.add(fifth);
      goes.add(fifth);
    }
    queue.stays.add(queue.size - 4 * fifth);

    const uint32_t gone = depart(goes.qp, *by_reset);

    ASSERT_THAT(queue.stays.take(queue.size - 2 * fifth, {gone}), RanAsPosted())
        << "round " << round;
    discard_leftovers(queue.cq);
  }
}

CASE(send_entries_leave_too,
     must("A QP that goes with unpolled completions in a separate send CQ leaves that CQ its other "
          "entries and its whole capacity"),
     basis(only_its_own_are_removed, holds_its_size), needs(rdma_read), each(by_reset)) {
  SharedCq queue;
  const QueuePair goes({.send_depth = queue.size}, {.send_cq = queue.cq});
  const Peer peer({.receive_depth = queue.size});
  connect(goes, peer);
  const uint32_t count = queue.size - 2;
  post_receives(peer, count);
  queue.stays.add(1);
  SETUP_THAT(goes.post(std::vector(count, send(goes.buffer(pattern(8))))), Accepted());
  for (uint32_t i = 0; i < count; ++i) SETUP_THAT(peer.next_receive_completion(), Succeeded());
  queue.stays.add(1);

  const uint32_t gone = depart(goes, *by_reset);

  ASSERT_THAT(queue.stays.take(2, {gone}), RanAsPosted());
  discard_leftovers(queue.cq);
  EXPECT_THAT(queue.stays.pass(queue.size), RanAsPosted());
}

CASE(an_event_follows_a_departure,
     must("A CQ that has lost a QP's completions raises an event for its next entry once it is "
          "armed"),
     basis(man("ibv_req_notify_cq.3", "the next new entry of an armed CQ raises an event")),
     needs(rdma_read)) {
  SharedCq queue;
  Supply goes(queue.cq, queue.size);
  goes.add(queue.size - 1);
  depart(goes.qp, false);
  discard_leftovers(queue.cq);

  for (int again = 0; again < 2; ++again) {
    ASSERT_THAT(ibv_req_notify_cq(queue.cq, 0), Succeeds());
    queue.stays.add(1);
    ASSERT_TRUE(next_cq_event(queue.channel) == queue.cq.get());
    ASSERT_THAT(queue.stays.take(1), RanAsPosted());
  }
}

CASE(shared_receives_are_given_back,
     should(
         "An SRQ takes its whole depth again after a QP that used its receives has gone with their "
         "completions unpolled"),
     basis(practice("mlx4, mlx5 and hns free the SRQ's slots as they take the QP's entries out, so "
                    "that a server does not lose some with each client")),
     needs(shared_receive_queue, rdma_read), each(by_reset)) {
  ibv_srq_init_attr request{.attr = {.max_wr = 7, .max_sge = 1}};
  const auto srq = own(ibv_create_srq(device().pd, &request));
  require(srq, "ibv_create_srq");
  const uint32_t depth = request.attr.max_wr;
  const auto cq = create_cq(static_cast<int>(depth));

  for (int round = 0; round < 3; ++round) {
    Supply goes({.receive_cq = cq, .srq = srq}, depth);
    ASSERT_THAT(goes.qp.post(std::vector(depth - 1, receive(goes.qp.buffer(zeros(8))))),
                Accepted());
    std::vector sends(depth - 1, send(goes.peer.buffer(pattern(8))).unsignaled());
    SETUP_THAT(goes.peer.post(sends), Accepted());
    goes.add(1);
    depart(goes.qp, *by_reset);
    discard_leftovers(cq);
  }
}

CASE(a_successor_inherits_no_entries,
     should("The unpolled completions of a destroyed QP are not reported as the receives of a new "
            "one"),
     basis(practice("a new QP often gets the number and the memory of the last one destroyed")),
     needs(rdma_read)) {
  const auto cq = create_cq();
  Supply goes(cq, 8);
  goes.add(5);
  depart(goes.qp, false);
  const QueuePair successor({.send_depth = 2, .receive_depth = 8}, {.receive_cq = cq});
  successor.advance(IBV_QPS_INIT);
  constexpr uint64_t new_id = 0x6e6577;

  SETUP_THAT(successor.post(std::vector(8, receive(successor.buffer(zeros(32))).id(new_id))),
             Accepted());

  const std::vector leftovers = next_completions(cq, 16, at_once);
  EXPECT_LE(leftovers.size(), 5);
  EXPECT_EQ(std::ranges::count(leftovers, new_id, &Completion::wr_id), 0);
}

CASE(
    a_reset_qp_starts_afresh,
    must(
        "A QP that was reset with completions unpolled in both CQs completes its next connection's "
        "requests under their own wr_ids"),
    basis(does_its_work), needs(ib_states), each(qp_type(rc, ud))) {
  const Connection link = connect({.type = *qp_type, .fresh = true});
  post_receives(link.peer, 3);
  SETUP_THAT(link.qp.post(std::vector(3, send(link.qp.buffer(pattern(8))))), Accepted());
  SETUP_THAT(link.peer.next_receive_completion(), Succeeded());
  for (int i = 0; i < 2; ++i) SETUP_THAT(link.qp.next_send_completion(), Succeeded());

  depart(link.qp, true);
  ASSERT_THAT(link.peer.move_to(IBV_QPS_RESET), Succeeds());
  discard_leftovers(link.qp.send_cq());
  Peer::run([](QueuePair& qp) { discard_leftovers(qp.receive_cq()); }, link.peer);
  connect(link.qp, link.peer);

  EXPECT_THAT(Workload(link, Shapes(20)).run(16), RanAsPosted());
}

// Some providers make flushes up while polling, from a list of the CQ's QPs that are in error.
CASE(a_flush_ends_with_its_qp,
     must("Destroying a QP halfway through its flushed receives leaves those of the CQ's other QPs "
          "to be polled, each once"),
     basis(ib_error_state_flushes, error_state_flushes, only_its_own_are_removed),
     needs(rdma_read)) {
  const auto cq = create_cq();
  const std::array all{Supply(cq, 4), Supply(cq, 4), Supply(cq, 4)};
  for (const Supply& one : all) {
    post_receives(one.qp, 4);
    SETUP_THAT(one.qp.move_to(IBV_QPS_ERR), Succeeds());
  }
  const Completion first = next_completion(cq);
  ASSERT_THAT(first, Flushed(1));
  const auto* goes =
      std::ranges::find(all, first.qp_num(), [](const Supply& one) { return one.qp.number(); });
  ASSERT_TRUE(goes != all.end());

  const uint32_t gone = depart(goes->qp, false);

  std::map<uint32_t, uint64_t> last_id;
  for (int left = 8; left > 0;) {
    const Completion got = next_completion(cq);
    if (got.arrived() && got.qp_num() == gone) continue;
    ASSERT_THAT(got, Failed(IBV_WC_WR_FLUSH_ERR));
    ASSERT_EQ(got.wr_id(), ++last_id[got.qp_num()]);
    --left;
  }
  EXPECT_EQ(last_id.size(), 2);
}

// The iterator remembers the QP of the last entry, to save a look-up.
CASE(the_iterator_forgets_a_destroyed_qp,
     must("After the QP of an extended CQ's last batch is destroyed, later batches return the "
          "entries of other QPs, old and new"),
     basis(man("ibv_create_cq_ex.3", "each batch starts at the CQ's next completion")),
     needs(extended_cq, rdma_read)) {
  const auto extended = create_extended_cq(basic_wc_flags);
  ibv_cq* cq = ibv_cq_ex_to_cq(extended);
  Supply stays(cq, 4);

  for (int round = 0; round < 3; ++round) {
    Supply goes(cq, 4);
    goes.add(1);
    ASSERT_TRUE(goes.judge(next_completion(extended.get())) == nullptr) << "round " << round;
    stays.add(1);
    depart(goes.qp, false);
    ASSERT_TRUE(stays.judge(next_completion(extended.get())) == nullptr) << "round " << round;
  }
}
