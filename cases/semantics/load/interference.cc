// Changing or ending an object while the peer's requests are on their way to it.
#include "../geometry/rings.h"

using namespace conform;

namespace {

const Source modifies = man("ibv_modify_qp.3", "a modify changes only the attributes in its mask");
const Source ends_cleanly = practice("applications close connections without draining them first");

constexpr uint32_t burst = 24;

// The peer's Reads, Writes and atomics on `memory`. It gives up soon once this end is gone.
void bombard(const Peer& peer, const Span& memory) {
  const Span local = peer.buffer(pattern(memory.length, 1));
  std::vector kinds{write(local, memory), read(memory, local).unsignaled()};
  if (has(atomics)) kinds.push_back(fetch_add(memory.slice(0, 8), 1, local.slice(0, 8)));
  std::vector<Request> list;
  for (uint32_t i = 0; i < burst; ++i) list.push_back(kinds[i % kinds.size()]);
  require(peer.post(list), "ibv_post_send");
}

Connection connect_for_a_burst() {
  return connect(
      {.send_depth = 2, .receive_depth = 2, .cq_entries = 8, .one_cq = true, .fresh = true},
      {.send_depth = burst, .receive_depth = 2, .cq_entries = 2 * burst, .one_cq = true});
}

// After `stop` has returned, the memory is the application's again.
void expect_no_access_after(const std::function<Status(const QueuePair&, const Buffer&)>& stop) {
  std::vector<Buffer> regions;
  for (int delay = 0; delay < 3; ++delay) {
    const Connection link = connect_for_a_burst();
    const Buffer memory = link.qp.expose(zeros(4096));
    bombard(link.peer, memory);
    for (int i = 0; i < delay; ++i) SETUP_THAT(link.peer.next_send_completion(), Succeeded());

    ASSERT_THAT(stop(link.qp, memory), Succeeds());

    memory.assign(zeros(memory.size()));
    regions.push_back(memory);
  }
  const Connection bystander = connect_for_a_burst();
  ASSERT_THAT(send_one(bystander.qp, bystander.peer), Delivered());
  for (const Buffer& memory : regions) EXPECT_THAT(memory, Unchanged());
}

// Runs `change` at the peer while each list of mixed requests is under way.
template <class Change>
void expect_traffic_to_survive(Change change) {
  const Ring ring = send_ring({.timeout = 18});
  Workload work(ring, assorted(rc, 64));
  for (size_t first = 0; first < work.size(); first += 16) {
    work.post_receives(first, first + 16);
    ASSERT_THAT(ring.qp.post(work.requests(first, first + 16)), Accepted());
    ASSERT_THAT(Peer::run(change, ring.peer), Succeeds());
    ASSERT_THAT(work.collect(first, first + 16), RanAsPosted());
  }
  EXPECT_THAT(work.finish(), RanAsPosted());
}

// Devices need not have SQD, and may go on draining for ever: then the case cannot apply.
void drain(const QueuePair& qp) {
  if (!qp.move_to(IBV_QPS_SQD).ok()) unsupported("the device has no SQD state");
  if (!eventually([&] { return query_qp(qp, IBV_QP_STATE).sq_draining == 0; })) {
    unsupported("the send queue does not finish draining");
  }
}

}  // namespace

CASE(a_change_in_rts,
     must("Incoming requests of all kinds are carried out once while their responder's rights and "
          "RNR timer are set again in RTS"),
     basis(modifies, does_its_work), needs(ib_or_roce, rc_qp)) {
  expect_traffic_to_survive([](QueuePair& qp) {
    return Transition{
        {.qp_state = IBV_QPS_RTS, .qp_access_flags = access_of(qp.options()), .min_rnr_timer = 13},
        IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER}
        .apply(qp);
  });
}

CASE(a_pause_in_sqd,
     should("Incoming requests of all kinds are carried out once while their responder goes to SQD "
            "and back"),
     basis(practice("SQD stops only the send queue, as Linux sw/rdmavt/qp.c has it")),
     needs(ib_or_roce, rc_qp)) {
  expect_traffic_to_survive([](QueuePair& qp) {
    drain(qp);
    return qp.move_to(IBV_QPS_RTS);
  });
}

CASE(queries_of_a_busy_qp,
     must("Incoming requests of all kinds are carried out once while their responder is queried"),
     basis(does_its_work), needs(rc_qp)) {
  expect_traffic_to_survive([](QueuePair& qp) {
    ibv_qp_attr attr{};
    ibv_qp_init_attr creation{};
    const Status queried = ibv_query_qp(qp, &attr, IBV_QP_STATE | IBV_QP_CAP, &creation);
    if (queried.not_supported()) require_supported(queried, "ibv_query_qp");
    return queried;
  });
}

CASE(other_regions_come_and_go,
     must("Incoming requests of all kinds are carried out once while other regions of the "
          "responder's "
          "PD are registered and deregistered"),
     basis(does_its_work), needs(rc_qp)) {
  expect_traffic_to_survive([](QueuePair& qp) { return qp.expose(zeros(64)).mr().destroy(); });
}

CASE(a_responder_is_destroyed,
     should("Once ibv_destroy_qp has returned, requests that were arriving change no more memory, "
            "and the device works on"),
     basis(ends_cleanly), needs(rdma_read)) {
  expect_no_access_after([](const QueuePair& qp, const Buffer&) { return qp.destroy(); });
}

CASE(a_responder_is_reset,
     should("Once a move to RESET has returned, requests that were arriving change no more memory, "
            "and the device works on"),
     basis(ends_cleanly), needs(rdma_read, ib_or_roce)) {
  expect_no_access_after(
      [](const QueuePair& qp, const Buffer&) { return qp.move_to(IBV_QPS_RESET); });
}

CASE(a_target_is_deregistered,
     should("Once ibv_dereg_mr has returned, requests that were arriving change no more of the "
            "region, and the device works on"),
     basis(practice("applications free memory as soon as it is deregistered")), needs(rdma_read)) {
  expect_no_access_after(
      [](const QueuePair&, const Buffer& memory) { return memory.mr().destroy(); });
}

CASE(a_reader_is_destroyed,
     should("Once ibv_destroy_qp has returned, the answers to its outstanding Reads change no more "
            "memory"),
     basis(ends_cleanly), needs(rdma_read)) {
  auto [qp, peer] = connect(rc);
  const Buffer sink = qp.buffer(zeros(16384));
  ASSERT_THAT(qp.post(std::vector(8, read(peer.expose(pattern(sink.size())), sink))), Accepted());

  ASSERT_THAT(qp.destroy(), Succeeds());

  sink.assign(zeros(sink.size()));
  const Connection bystander = connect_for_a_burst();
  ASSERT_THAT(send_one(bystander.qp, bystander.peer), Delivered());
  EXPECT_THAT(sink, Unchanged());
}

CASE(
    many_busy_qps_are_destroyed,
    must("A dozen QPs with requests under way can be destroyed one after the other, and then their "
         "region and their CQ"),
    basis(man("ibv_create_cq.3", "a CQ can be destroyed once no QP is associated with it")),
    needs(rdma_read)) {
  const auto cq = create_cq();
  const Buffer memory(device().pd, zeros(256), {.access = remote_access()});
  std::vector<Connection> links;
  while (links.size() < 12) {
    links.push_back(
        {QueuePair({.send_depth = 2, .receive_depth = 2}, {.send_cq = cq, .receive_cq = cq}),
         Peer({.send_depth = burst, .receive_depth = 2, .cq_entries = burst, .one_cq = true})});
    connect(links.back().qp, links.back().peer);
  }
  for (const Connection& link : links) bombard(link.peer, memory);

  for (const Connection& link : links) ASSERT_THAT(link.qp.destroy(), Succeeds());

  EXPECT_THAT(memory.mr().destroy(), Succeeds());
  EXPECT_THAT(cq.destroy(), Succeeds());
}
