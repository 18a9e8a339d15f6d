// The queues that applications create, and how they join them to CQs.
#include <algorithm>
#include <utility>

#include "../../verbs/srq/shared_queue.h"
#include "conform/conform.h"
#include "sources.h"

using namespace conform;

namespace {

// An application's default QP. `shared_depth` is that of its SRQ, if it has one.
struct Shape {
  ibv_qp_type type;
  ibv_qp_cap cap;
  uint32_t shared_depth;
  int cq_entries;
};

const Parameter<Shape> shape{
    {"ucx_rc", {rc, {256, 0, 5, 1, 64}, 4095, 4096}, {rc_qp, shared_receive_queue}},
    {"ucx_ud", {ud, {256, 4096, 6, 1, 64}, 0, 4096}, {ud_qp}},
    {"nccl", {rc, {512, 256, 1, 1, 0}, 0, 512}, {rc_qp}},
    {"ceph", {rc, {1025, 0, 1, 0, 0}, 4096, 30000}, {rc_qp, shared_receive_queue}},
};

bool is_advertised(const Shape& wanted) {
  const ibv_device_attr& limits = device().attr;
  return std::cmp_less_equal(std::max(wanted.cap.max_send_wr, wanted.cap.max_recv_wr),
                             limits.max_qp_wr) &&
         std::cmp_less_equal(wanted.cap.max_send_sge, limits.max_sge) &&
         std::cmp_less_equal(wanted.shared_depth, limits.max_srq_wr) &&
         wanted.cq_entries <= limits.max_cqe;
}

// The caps that a request is granted. The QP is destroyed again.
std::optional<ibv_qp_cap> granted_for(ibv_qp_init_attr request) {
  const auto qp = own(ibv_create_qp(device().pd, &request));
  if (!qp.status().ok()) return std::nullopt;
  require(qp.destroy(), "ibv_destroy_qp");
  return request.cap;
}

}  // namespace

CASE(the_default_queues_are_granted,
     should("The CQ, SRQ and QP that an application asks for by default are granted together, if "
            "no advertised limit forbids them"),
     basis(ucx("rc_iface.c:790 and ud_iface.c:194", "the sizes come from its settings"),
           nccl("connect.cc:389", "the sizes are fixed"),
           ceph("Infiniband.cc:31 and 324", "the size of its CQs is fixed")),
     needs(locked_memory(16)), each(shape)) {
  if (!is_advertised(*shape)) unsupported("the device's limits are too small for the application");
  const auto cq = own(ibv_create_cq(device().context, shape->cq_entries, nullptr, nullptr, 0));
  ASSERT_THAT(cq, Succeeds());
  ibv_qp_init_attr request{.send_cq = cq, .recv_cq = cq, .cap = shape->cap, .qp_type = shape->type};
  if (shape->shared_depth > 0) {
    ibv_srq_init_attr shared{.attr = {.max_wr = shape->shared_depth, .max_sge = 1}};
    const auto srq = own(ibv_create_srq(device().pd, &shared));
    ASSERT_THAT(srq, Succeeds());
    request.srq = srq;
  }

  EXPECT_THAT(own(ibv_create_qp(device().pd, &request)), Succeeds());
}

CASE(the_inline_size_of_a_small_qp_fits_a_large_one,
     should("The most inline data that a QP of one request is granted is also granted to one of "
            "384 requests with 4 entries"),
     basis(libfabric("fi_verbs.c:478 and verbs_info.c:477",
                     "the size is found by trial on a small QP, and then asked of every QP")),
     needs(rc_qp, inline_data)) {
  ibv_qp_init_attr request = small_qp_request(rc);
  request.cap = {1, 1, 1, 1, 0};
  uint32_t most = 0;
  for (uint32_t bit = 1U << 15; bit > 0; bit /= 2) {
    request.cap.max_inline_data = most + bit;
    const auto granted = granted_for(request);
    if (granted && granted->max_inline_data >= most + bit) most += bit;
  }
  const uint32_t depth = std::min(384, device().attr.max_qp_wr);
  const uint32_t sges = std::min(4, device().attr.max_sge);

  request.cap = {depth, depth, sges, sges, most};

  EXPECT_THAT(own(ibv_create_qp(device().pd, &request)), Succeeds());
}

CASE(a_trial_qp_speaks_for_later_ones,
     should("QPs that are made from the same request get no smaller caps than one that was made "
            "from it earlier and destroyed"),
     basis(ucx("rc_verbs_iface.c:358", "the caps of one trial QP are used on every endpoint")),
     needs(rc_qp, inline_data)) {
  ibv_qp_init_attr wanted = small_qp_request(rc);
  wanted.cap.max_inline_data = small_inline_bytes;
  const auto trial = granted_for(wanted);
  SETUP_TRUE(trial.has_value());
  const ibv_qp_cap promised = trial.value_or(ibv_qp_cap{});

  for (int i = 0; i < 24; ++i) {
    ibv_qp_init_attr request = wanted;
    ASSERT_THAT(own(ibv_create_qp(device().pd, &request)), Succeeds());
    ASSERT_GE(request.cap.max_inline_data, promised.max_inline_data);
    ASSERT_GE(request.cap.max_send_sge, promised.max_send_sge);
  }
}

CASE(one_list_fills_a_deep_srq,
     should("An SRQ of thousands of receives takes them all in one list, and then a message"),
     basis(ceph("Infiniband.cc:1113 and 1229", "it aborts unless the whole list is accepted")),
     needs(shared_receive_queue)) {
  const uint32_t depth = std::min(4096, device().attr.max_srq_wr);
  SharedQueue srq(depth);

  ASSERT_THAT(post_to(srq, srq.prepare(depth)), Accepted());

  EXPECT_THAT(srq.deliver(srq.attach(), 2), Delivered());
}

CASE(a_cq_without_wc_flags_fills_a_plain_completion,
     should("A CQ from ibv_create_cq_ex with no wc_flags gives ibv_poll_cq the length and the QP "
            "of a receive; if there is no such call, errno says so"),
     basis(ucx("ib_iface.c:1050", "it falls back to ibv_create_cq only for these two errors")),
     each(qp_type(rc, ud))) {
  ibv_cq_init_attr_ex request{.cqe = 32};
  const auto extended = own(ibv_create_cq_ex(device().context, &request));
  if (!extended.status().ok()) {
    EXPECT_THAT(extended, FailsWith(EOPNOTSUPP) || FailsWith(ENOSYS));
    return;
  }
  const QueuePair qp({.type = *qp_type}, {.receive_cq = ibv_cq_ex_to_cq(extended)});
  const Peer peer({.type = *qp_type});
  connect(qp, peer);
  qp.receive_into(zeros(100));

  require(peer.post(send(peer.buffer(pattern(77)))), "ibv_post_send");

  const Completion received = next_completion(ibv_cq_ex_to_cq(extended));
  ASSERT_THAT(received, Received(qp.header_bytes() + 77));
  EXPECT_TRUE(received.qp_num() == qp.number());
}

CASE(a_send_cq_is_another_qps_receive_cq,
     should("One CQ takes the sends of two QPs and the receives of only one, and a second CQ the "
            "receives of the other"),
     basis(open_mpi("btl_openib_connect_udcm.c:1348",
                    "all sends go to one CQ, and the receives of small messages to another"))) {
  const auto low = create_cq(), high = create_cq();
  const Connection small{QueuePair({}, {.send_cq = low, .receive_cq = high}), Peer()};
  const Connection large{QueuePair({}, {.send_cq = low, .receive_cq = low}), Peer()};
  for (const auto& [qp, peer] : {small, large}) connect(qp, peer);

  for (const auto& [qp, peer] : {small, large}) {
    EXPECT_THAT(send_one(qp, peer), Delivered());
    EXPECT_THAT(send_one(peer, qp), Delivered());
  }

  EXPECT_THAT(next_completion(low, at_once), NoCompletion());
  EXPECT_THAT(next_completion(high, at_once), NoCompletion());
}

CASE(several_srqs_feed_one_cq,
     should("When the QPs of several SRQs share a CQ, each completion there names a receive of "
            "its own QP's SRQ"),
     basis(open_mpi("btl_openib_mca.c:649", "it has four SRQs, one for each size of message")),
     needs(shared_receive_queue)) {
  constexpr uint64_t queues = 4, rounds = 3;
  const auto cq = create_cq();
  std::vector<Connection> links;
  for (uint64_t queue = 0; queue < queues; ++queue) {
    links.push_back({QueuePair({.srq = true}, {.receive_cq = cq}), Peer()});
    const auto& [qp, peer] = links.back();
    connect(qp, peer);
    for (uint64_t round = 0; round < rounds; ++round) {
      require(qp.post(receive(qp.buffer(zeros(64))).id(queue)), "ibv_post_srq_recv");
    }
  }

  for (uint64_t round = 0; round < rounds; ++round) {
    for (const auto& [qp, peer] : links) {
      require(peer.post(send(peer.buffer(pattern(64)))), "ibv_post_send");
    }
  }

  for (uint64_t i = 0; i < queues * rounds; ++i) {
    const Completion received = next_completion(cq);
    ASSERT_THAT(received, Received(64));
    ASSERT_TRUE(received.wr_id() < queues);
    EXPECT_TRUE(received.qp_num() == links[received.wr_id()].qp.number());
  }
}
