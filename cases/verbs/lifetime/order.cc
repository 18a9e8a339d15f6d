// The order in which a connection's objects are destroyed.
#include "../qp/destruction.h"
#include "conform/conform.h"
#include "conform/usual_qp.h"

using namespace conform;

namespace {

const Source pd_last = man("ibv_alloc_pd.3", "a PD is freed once its resources are gone");
const Source cq_after_qp = man("ibv_create_cq.3", "a CQ is destroyed once its QPs are gone");
const Source srq_after_qp = man("ibv_create_srq.3", "an SRQ is destroyed once its QPs are gone");

// A QP, its receive queue if that is shared, its CQ, their PD and a region: q, s, c, p and m.
class Objects {
 public:
  Status destroy(char name) const {
    if (name == 'q') return qp_.destroy();
    if (name == 's') return srq_.get() ? srq_.destroy() : Status();
    if (name == 'c') return cq_.destroy();
    return name == 'm' ? memory_.mr().destroy() : pd_.destroy();
  }

 private:
  QueuePair initialised_qp() const {
    QueuePair qp(usual_qp({.receive_depth = 4}),
                 {.pd = pd_, .send_cq = cq_, .receive_cq = cq_, .srq = srq_});
    qp.advance(IBV_QPS_INIT);
    return qp;
  }

  Owned<ibv_pd> pd_ = alloc_pd();
  Owned<ibv_cq> cq_ = create_cq();
  Owned<ibv_srq> srq_ = has(shared_receive_queue) ? create_srq(4, 1, pd_) : Owned<ibv_srq>();
  QueuePair qp_ = initialised_qp();
  Buffer memory_{pd_, zeros(64)};
};

bool users_go_first(const std::string& order) {
  const auto before = [&order](char a, char b) { return order.find(a) < order.find(b); };
  return before('q', 'c') && before('q', 's') && before('s', 'p') && before('m', 'p');
}

const Parameter<bool> near_goes_first{{"connector_first", true}, {"acceptor_first", false}};

}  // namespace

CASE(every_valid_order_works,
     must("A QP, SRQ, CQ, region and PD can be destroyed in every order in which users go first"),
     basis(pd_last, cq_after_qp, srq_after_qp)) {
  std::string order = "cmpqs";

  do {
    if (!users_go_first(order)) continue;
    const Objects objects;
    for (const char name : order) {
      ASSERT_THAT(objects.destroy(name), Succeeds()) << name << " in the order " << order;
    }
  } while (std::ranges::next_permutation(order).found);
}

CASE(the_wrong_order_can_be_retried,
     should("Objects destroyed in the wrong order are refused, and all go when that is retried"),
     basis(pd_last, cq_after_qp, srq_after_qp), needs(rc_qp, shared_receive_queue)) {
  const Objects objects;

  for (const char name : {'p', 'c', 's'}) ASSERT_THAT(objects.destroy(name), Fails()) << name;

  for (const char name : {'q', 's', 'c', 'm', 'p'}) {
    ASSERT_THAT(objects.destroy(name), Succeeds()) << name;
  }
}

CASE(either_end_can_go_first,
     must("Both QPs of a live connection can be destroyed, whichever of them goes first"),
     basis(ib_destroys_any_qp, iwarp_destroys_any_qp), each(near_goes_first)) {
  const auto [qp, peer] = connect(usual_qp());
  SETUP_THAT(send_one(qp, peer), Delivered());

  EXPECT_THAT(*near_goes_first ? qp.destroy() : peer.destroy(), Succeeds());
  EXPECT_THAT(*near_goes_first ? peer.destroy() : qp.destroy(), Succeeds());
}

CASE(a_cq_and_a_region_serve_the_next_qp,
     must("The CQ and the region that a destroyed QP used serve a new QP"),
     basis(man("ibv_create_qp.3", "ibv_destroy_qp destroys the QP, and nothing else")),
     each(qp_type(rc, ud))) {
  const auto cq = create_cq();
  const Buffer source(device().pd, pattern(96));

  for (int generation = 0; generation < 2; ++generation) {
    const QueuePair qp({.type = *qp_type}, {.send_cq = cq, .receive_cq = cq});
    const Peer peer({.type = *qp_type});
    connect(qp, peer);
    const auto sink = peer.receive_into(zeros(96));
    ASSERT_THAT(qp.post(send(source)), Accepted());
    ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND));
    ASSERT_THAT(peer.next_receive_completion(), Received(peer.header_bytes() + 96));
    EXPECT_THAT(sink, Holds(pattern(96)));
    ASSERT_THAT(qp.destroy(), Succeeds());
  }
}
