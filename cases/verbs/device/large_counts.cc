// Many live objects of one kind. Providers find them through tables of several levels and give
// them doorbells from shared pages, so each case uses objects from all over the range.
#include "../mr/transfer.h"
#include "../mw/remote_access.h"
#include "../mw/window.h"
#include "../qp/sharing.h"
#include "../srq/shared_queue.h"

using namespace conform;

namespace {

const Source at_scale = practice("a server holds thousands of objects, and uses any of them next");

// Never more than an eighth of the device, which others may be using.
size_t affordable(int wanted, int limit) {
  if (limit < 64) unsupported("the device has too few objects of the kind");
  return std::min(wanted, limit / 8);
}

// The first, the last, and those a power of two from the first, which agree with it in their low
// bits where numbers are handed out in turn.
std::set<size_t> samples(size_t count) {
  std::set<size_t> indices{0, count - 1};
  for (size_t index = 32; index < count; index *= 2) indices.insert(index);
  return indices;
}

template <class Create>
auto many(size_t count, Create create) {
  std::vector<decltype(create())> objects;
  while (objects.size() < count) {
    errno = 0;
    objects.push_back(create());
    ASSERT_THAT(objects.back(), Succeeds()) << "object " << objects.size();
  }
  return objects;
}

// Only the samples are connected. All the QPs complete on one CQ.
void expect_qps_told_apart(size_t count, bool keep_the_idle_ones) {
  const auto cq = create_cq();
  const auto used = samples(count);
  std::vector<QueuePair> qps;
  for (size_t i = 0; i < count; ++i) {
    if (used.contains(i)) {
      qps.emplace_back(QpOptions{}, Sharing{.send_cq = cq, .receive_cq = cq});
      continue;
    }
    ibv_qp_init_attr request{.send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1}, .qp_type = rc};
    const auto idle = own(ibv_create_qp(device().pd, &request));
    ASSERT_THAT(idle, Succeeds()) << "QP " << i;
    if (!keep_the_idle_ones) require(idle.destroy(), "ibv_destroy_qp");
  }
  for (const QueuePair& qp : qps) {
    const Peer peer;
    connect(qp, peer);
    const Delivery delivery = send_one(peer, qp);
    ASSERT_THAT(delivery, Delivered());
    ASSERT_TRUE(delivery.received.qp_num() == qp.number());
  }
}

}  // namespace

CASE(a_thousand_qps_are_told_apart,
     should("With over a thousand QPs on one CQ, the first, the last and those between all work"),
     basis(at_scale), needs(rc_qp, locked_memory(24)), deadline(120)) {
  expect_qps_told_apart(affordable(1030, device().attr.max_qp), true);
}

CASE(an_old_qp_outlasts_hundreds,
     should("QPs keep working while hundreds of others come and go between them"), basis(at_scale),
     needs(rc_qp), deadline(120)) {
  expect_qps_told_apart(260, false);
}

CASE(hundreds_of_srqs_are_told_apart,
     should("With hundreds of SRQs, a message uses a receive of its own QP's SRQ"), basis(at_scale),
     needs(shared_receive_queue, rc_qp, locked_memory(8)), deadline(120)) {
  const auto srqs = many(affordable(260, device().attr.max_srq), [] {
    ibv_srq_init_attr request{.attr = {.max_wr = 2, .max_sge = 1}};
    return own(ibv_create_srq(device().pd, &request));
  });

  for (const size_t index : samples(srqs.size())) {
    const auto [qp, peer] = connect_sharing({}, {.srq = srqs[index]});
    ASSERT_THAT(send_one(peer, qp), Delivered()) << "SRQ " << index;
  }
}

CASE(hundreds_of_cqs_raise_their_own_events,
     should("With hundreds of armed CQs on one channel, an event names the CQ that has the entry"),
     basis(at_scale), needs(rc_qp, locked_memory(8)), deadline(120)) {
  const auto channel = create_comp_channel();
  const auto cqs = many(affordable(260, device().attr.max_cq), [&] {
    return own(ibv_create_cq(device().context, 4, nullptr, channel, 0));
  });

  for (const auto& cq : cqs) require(ibv_req_notify_cq(cq, 0), "ibv_req_notify_cq");

  for (const size_t index : samples(cqs.size())) {
    const auto [qp, peer] = connect_sharing({}, {.receive_cq = cqs[index]});
    ASSERT_THAT(send_one(peer, qp), Delivered()) << "CQ " << index;
    ASSERT_TRUE(next_cq_event(channel) == cqs[index].get()) << "CQ " << index;
  }
}

CASE(a_thousand_regions_reach_their_own_bytes,
     should("With over a thousand regions, each key reaches its own memory"), basis(at_scale),
     needs(rdma_read, locked_memory(8)), deadline(120)) {
  constexpr size_t length = 128;
  const size_t count = affordable(1030, device().attr.max_mr);
  const auto memory = Buffer::unregistered(pattern(count * length));
  const auto link = connect(rc);
  uint8_t* next = memory.data();

  const auto regions = many(count, [&] {
    return own(
        ibv_reg_mr(device().pd, std::exchange(next, next + length), length, remote_access()));
  });

  for (const size_t index : samples(count)) {
    ASSERT_THAT(transfers(link, {Use::read_source, Use::receive}, span_of(regions[index]),
                          memory.data() + index * length),
                MovesTheData())
        << "region " << index;
  }
}

CASE(hundreds_of_windows_open_their_own_ranges,
     should("With hundreds of windows, each key opens the range to which it was bound"),
     basis(at_scale), needs(type2_windows, rdma_read), deadline(120)) {
  const Lender lender(IBV_MW_TYPE_2);
  const auto windows = many(affordable(260, device().attr.max_mw),
                            [] { return own(ibv_alloc_mw(device().pd, IBV_MW_TYPE_2)); });
  std::vector<Span> opened;

  for (const size_t index : samples(windows.size())) {
    const ibv_mw_bind_info range = range_of(lender.region, static_cast<int64_t>(index), 100);
    ASSERT_THAT(Handling(lender.qp, post_bind(lender.qp, windows[index], range)), CarriedOut());
    opened.push_back(span_through(windows[index], range));
  }

  for (const Span& span : opened) ASSERT_THAT(peer_reads(lender, span, lender.region), Granted());
}

CASE(hundreds_of_pds_stay_apart,
     should("A region is closed to a QP whose PD was allocated 256 PDs later"), basis(at_scale),
     needs(rdma_read), deadline(120)) {
  const auto pds = many(affordable(257, device().attr.max_pd),
                        [] { return own(ibv_alloc_pd(device().context)); });
  const auto link = connect_sharing({}, {.pd = pds.back()});
  const Buffer own_memory = link.qp.expose(pattern(100));
  const Buffer foreign(pds.front(), pattern(100), {.access = remote_access()});

  EXPECT_THAT(Transfer(link, Use::read_source, own_memory, own_memory.data()), MovesTheData());
  EXPECT_THAT(Transfer(link, Use::read_source, foreign, foreign.data()), EndsInError());
}

CASE(every_context_rings_its_own_doorbell,
     should("With a dozen contexts open, a QP of each one sends"), basis(at_scale),
     needs(ib_or_roce, rc_qp), deadline(120)) {
  std::vector<Sharing> contexts;
  while (contexts.size() < 12) {
    const auto context = open_context();
    const auto cq = create_cq(16, nullptr, context);
    contexts.push_back({.pd = alloc_pd(context), .send_cq = cq, .receive_cq = cq});
  }

  for (const Sharing& context : contexts) {
    const auto [qp, peer] = connect_sharing({}, context);
    ASSERT_THAT(send_one(qp, peer), Delivered());
  }
}
