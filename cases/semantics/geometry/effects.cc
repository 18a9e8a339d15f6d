// Requests at every position of a ring, judged by what they did and not by their completions.
#include "../../verbs/mw/remote_access.h"
#include "../../verbs/mw/window.h"
#include "conform/conform.h"
#include "rings.h"

using namespace conform;

namespace {

const Source binds = man("ibv_bind_mw.3", "a bind gives the window the range and rights named");
const Source binds_type2 =
    man("ibv_post_send.3", "bind_mw names the window, its key and its range");
const Source inline_is_sent =
    man("ibv_post_send.3", "IBV_SEND_INLINE sends the data of the gather list inline");

const Parameter<bool> through_a_write{{"send", false}, {"write", true}};
const Parameter<uint32_t> inline_request{{"small", small_inline_bytes}, {"large", 200}};

// Enough steps to lap a short ring of the largest requests.
constexpr int steps = 40;

// An irregular number of small requests, so that the next one starts at odd and even slots.
void shift_ring(const Lender& lender, const Buffer& source, const FarBuffer& target, int step) {
  for (uint64_t i = 0; i < seeded_number(step) % 3; ++i) {
    SETUP_THAT(lender.qp.post(write(source, target)), Accepted());
    SETUP_THAT(lender.qp.next_send_completion(), Succeeded());
  }
}

// The most inline data, up to `wanted`, that the device grants.
uint32_t grantable_inline(uint32_t wanted) {
  while (wanted > small_inline_bytes && !grants(*qp_type, 2, wanted)) wanted -= 24;
  return wanted;
}

}  // namespace

CASE(a_window_opens_from_every_slot,
     must("A window that is bound at any position of the send ring opens the range of that bind"),
     basis(binds, binds_type2), needs(rdma_read), each(window_type)) {
  const Lender lender(*window_type, {.send_depth = 4});
  const auto source = lender.qp.buffer(zeros(8));
  const auto target = lender.peer.expose(zeros(8));
  const auto sink = lender.peer.buffer(zeros(16));

  for (int step = 0; step < steps; ++step) {
    shift_ring(lender, source, target, step);
    const int offset = step % 31 * 16;
    const ibv_mw_bind_info range = range_of(lender.region, offset, 16);
    ASSERT_THAT(lender.try_bind(range), CarriedOut()) << "step " << step;
    SETUP_THAT(lender.peer.post(read(span_through(lender.window, range), sink)), Accepted());
    ASSERT_THAT(lender.peer.next_send_completion(), Succeeded()) << "step " << step;
    ASSERT_THAT(sink, Holds(lender.region.bytes().slice(offset, 16))) << "step " << step;
    if (*window_type == IBV_MW_TYPE_2) {
      ASSERT_THAT(invalidate(lender.qp, lender.window->rkey), CarriedOut()) << "step " << step;
    }
  }
}

CASE(a_list_of_binds_crosses_the_end,
     must("Each bind of a list that crosses the ring's end opens its own window"),
     basis(binds_type2), needs(rdma_read, type2_windows), each(both_apis)) {
  auto [qp, peer] = connect({.send_depth = 4});
  const auto region = qp.buffer(pattern(512), {.access = bindable});
  const std::array windows{alloc_mw(IBV_MW_TYPE_2), alloc_mw(IBV_MW_TYPE_2),
                           alloc_mw(IBV_MW_TYPE_2)};
  const auto sink = peer.buffer(zeros(16));

  for (int round = 0; round < 8; ++round) {
    std::vector<Request> list;
    for (const auto& window : windows) {
      const auto offset = static_cast<int64_t>(round * 48 + list.size() * 16);
      list.push_back(bind_window(window, ibv_inc_rkey(window->rkey), range_of(region, offset, 16)));
    }
    ASSERT_THAT(qp.post(list), Accepted());
    for (const auto& window : windows) {
      ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_BIND_MW));
      window->rkey = ibv_inc_rkey(window->rkey);
    }
    int offset = round * 48;
    for (const auto& window : windows) {
      SETUP_THAT(peer.post(read(region.slice(offset, 16).with_rkey(window->rkey), sink)),
                 Accepted());
      ASSERT_THAT(peer.next_send_completion(), Succeeded()) << "round " << round;
      ASSERT_THAT(sink, Holds(region.bytes().slice(offset, 16))) << "round " << round;
      ASSERT_THAT(invalidate(qp, window->rkey), CarriedOut());
      offset += 16;
    }
  }
}

CASE(a_much_used_window_closes,
     must("After laps of binds and invalidates, the last invalidate still closes the window"),
     basis(iwarp_verbs("7.10.4", "invalidating a window ends the access through it"),
           practice("a program revokes each window that it lends, for as long as it runs")),
     needs(rdma_read, type2_windows)) {
  const Lender lender(IBV_MW_TYPE_2, {.send_depth = 4});
  Span window;

  for (int step = 0; step < steps; ++step) {
    window = lender.bind();
    ASSERT_THAT(invalidate(lender.qp, window.rkey), CarriedOut());
  }

  EXPECT_THAT(peer_reads(lender, window, lender.region), Denied());
}

CASE(a_bind_with_undefined_rights_holds_nothing,
     should("Whatever comes of a bind with an undefined right, its window and region can be freed"),
     basis(practice("a program cleans up after a request that failed")), each(window_type)) {
  const Lender lender(*window_type);

  const Handling bound = lender.try_bind(lender.middle(read_write | 1U << 15));

  ASSERT_THAT(bound, CarriedOut() || Rejected());
  ASSERT_THAT(lender.window.destroy(), Succeeds());
  EXPECT_THAT(lender.region.mr().destroy(), Succeeds());
}

CASE(a_bind_out_of_range_holds_nothing,
     should("After a bind that leaves its region, the window and the region can be freed"),
     basis(practice("a program cleans up after a request that failed")), each(window_type)) {
  const Lender lender(*window_type);

  const Handling bound = lender.try_bind(range_of(lender.region, 1, Lender::region_bytes));

  ASSERT_THAT(bound, CarriedOut() || Rejected());
  ASSERT_THAT(lender.window.destroy(), Succeeds());
  EXPECT_THAT(lender.region.mr().destroy(), Succeeds());
}

// Some devices keep inline data in a second ring, of hundreds of entries whatever the QP's depth.
CASE(mixed_inline_lengths_lap_a_side_ring,
     must("Hundreds of inline lists of irregular lengths all arrive intact"), basis(inline_is_sent),
     needs(inline_data), each(qp_type(rc, ud), through_a_write, inline_request),
     where([] { return *qp_type == rc || !*through_a_write; })) {
  constexpr size_t batch = 16, batches = 24;
  const uint32_t limit = grantable_inline(*inline_request);
  auto [qp, peer] = connect(
      {.type = *qp_type, .receive_depth = batch + 1, .send_sges = 2, .inline_bytes = limit});
  const size_t header = peer.header_bytes(), stride = header + limit;
  const Bytes data = pattern(limit + batch * batches);
  const auto source = qp.buffer(data);
  const auto sink = peer.expose(zeros(batch * stride));

  for (size_t first = 0; first < batch * batches; first += batch) {
    const auto length_of = [&](size_t i) { return 2 + seeded_number(first + i) % (limit - 1); };
    std::vector<Request> requests;
    std::vector<Receive> receives;
    for (size_t i = 0; i < batch; ++i) {
      const size_t length = length_of(i), cut = 1 + (first + i) % (length - 1);
      const Span whole = source.slice(static_cast<int64_t>(first + i), length);
      const Span place = sink.slice(static_cast<int64_t>(i * stride), header + length);
      const Spans list{whole.slice(0, cut), whole.slice(static_cast<int64_t>(cut), length - cut)};
      requests.push_back((*through_a_write ? write(list, place) : send(list)).inlined());
      receives.push_back(receive(place));
    }
    if (!*through_a_write) {
      SETUP_THAT(peer.post(receives), Accepted());
    }

    ASSERT_THAT(qp.post(requests), Accepted());

    for (size_t i = 0; i < batch; ++i) {
      ASSERT_THAT(qp.next_send_completion(), Succeeded());
      if (!*through_a_write) {
        ASSERT_THAT(peer.next_receive_completion(), Succeeded());
      }
    }
    if (*through_a_write) settle(qp, peer);
    const Bytes arrived = sink.bytes();
    for (size_t i = 0; i < batch; ++i) {
      ASSERT_TRUE(arrived.slice(i * stride + header, length_of(i)) ==
                  data.slice(first + i, length_of(i)))
          << "message " << first + i;
    }
  }
}
