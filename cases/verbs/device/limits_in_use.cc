// The largest queues and the widest lists can be used, not only created. The limits are upper
// bounds, so each case takes the most that the device grants.
#include "../srq/shared_queue.h"
#include "conform/usual_qp.h"

using namespace conform;

namespace {

const Source usable = practice("programs ask for the advertised limit, and use what is granted");

// Software devices advertise queues of hundreds of MiB. No adapter is known to go beyond this.
constexpr int deepest = 1 << 15;

// The first of `limit`, half of it and so on for which `create` works.
uint32_t most_granted(int limit, const std::function<Status(uint32_t)>& create) {
  for (uint32_t size = limit; size > 0; size /= 2) {
    const Scope scope;
    if (create(size).ok()) return size;
  }
  setup_failed("the device grants no size at all");
}

uint32_t most_granted(int limit, ibv_qp_type type, uint32_t ibv_qp_cap::*member) {
  return most_granted(limit, [=](uint32_t size) -> Status {
    ibv_qp_init_attr request = small_qp_request(type);
    request.cap.*member = size;
    return own(ibv_create_qp(device().pd, &request));
  });
}

// Some drivers map a queue only on the way to RTS, so each step is a check and not set-up.
Connection checked_connection(const QpOptions& options, const Sharing& sharing = {}) {
  const Connection link{QueuePair(options, sharing), Peer({.type = options.type})};
  if (device().transport != Transport::iwarp) {
    for (const ibv_qp_state next : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
      ASSERT_THAT(transition_to(next, options, link.peer.address()).apply(link.qp), Succeeds());
    }
    require(link.qp.move_to(IBV_QPS_RESET), "ibv_modify_qp to IBV_QPS_RESET");
  }
  connect(link.qp, link.peer);
  return link;
}

int depth_limit() { return std::min(device().attr.max_qp_wr, deepest); }

// `count` entries of `piece` bytes, from the end of the buffer to its start.
std::vector<Span> backwards(const Span& whole, size_t count, size_t piece) {
  std::vector<Span> list;
  while (count-- > 0) list.push_back(whole.slice(static_cast<int64_t>(count * piece), piece));
  return list;
}

std::vector<Receive> numbered_receives(const Span& sink, uint32_t count) {
  std::vector<Receive> receives;
  for (uint32_t id = 1; id <= count; ++id) receives.push_back(receive(sink).id(id));
  return receives;
}

}  // namespace

CASE(the_deepest_send_queue_sends,
     should("A QP with the deepest send queue, up to 32,768, becomes ready and sends"),
     basis(usable), needs(locked_memory(24)), each(qp_type(rc, ud))) {
  const uint32_t depth = most_granted(depth_limit(), *qp_type, &ibv_qp_cap::max_send_wr);

  const auto [qp, peer] =
      checked_connection({.type = *qp_type, .send_depth = depth, .cq_entries = 64});

  EXPECT_THAT(send_one(qp, peer), Delivered());
  EXPECT_THAT(send_one(peer, qp), Delivered());
}

CASE(the_deepest_receive_queue_fills,
     should("The deepest receive queue, up to 32,767, takes a receive in every slot, and gives "
            "each back"),
     basis(usable), needs(ib_or_roce, rc_qp, locked_memory(16)), deadline(60)) {
  const int limit = std::min({depth_limit(), device().attr.max_cqe, deepest - 1});
  const uint32_t depth = most_granted(limit, rc, &ibv_qp_cap::max_recv_wr);
  const Connection link = checked_connection({.receive_depth = depth, .cq_entries = 64},
                                             {.receive_cq = create_cq(static_cast<int>(depth))});
  const QueuePair& qp = link.qp;
  const Peer& peer = link.peer;
  ReceiveList list(numbered_receives(qp.buffer(zeros(8)), depth));
  ibv_recv_wr* bad_wr = nullptr;

  ASSERT_THAT(ibv_post_recv(qp, list.head(), &bad_wr), Accepted());

  SETUP_THAT(peer.post(send(peer.buffer(pattern(8)))), Accepted());
  ASSERT_THAT(qp.next_receive_completion(), Succeeded(IBV_WC_RECV, 1));
  require(qp.move_to(IBV_QPS_ERR), "ibv_modify_qp to IBV_QPS_ERR");
  uint64_t last = 1;
  bool in_order = true;
  eventually([&] {
    std::array<ibv_wc, 256> batch;
    for (int got = 0; (got = ibv_poll_cq(qp.receive_cq(), batch.size(), batch.data())) > 0;) {
      for (int i = 0; i < got; ++i) in_order &= batch.at(i).wr_id == ++last;
    }
    return last >= depth;
  });
  EXPECT_TRUE(in_order);
  EXPECT_TRUE(last == depth) << last << " of " << depth;
}

CASE(the_deepest_srq_fills,
     should("The deepest SRQ, up to 32,767, takes a receive in every slot and delivers a message"),
     basis(usable), needs(shared_receive_queue, rc_qp, locked_memory(16))) {
  const uint32_t depth =
      most_granted(std::min(device().attr.max_srq_wr, deepest - 1), [](uint32_t size) -> Status {
        ibv_srq_init_attr request{.attr = {.max_wr = size, .max_sge = 1}};
        return own(ibv_create_srq(device().pd, &request));
      });
  const SharedQueue srq(depth);
  const auto [qp, peer] = srq.attach();
  const Buffer sink = qp.buffer(zeros(100));

  ASSERT_THAT(post_to(srq, numbered_receives(sink, depth)), Accepted());

  SETUP_THAT(peer.post(send(peer.buffer(pattern(100)))), Accepted());
  ASSERT_THAT(qp.next_receive_completion(), Received(100));
  EXPECT_THAT(sink, Holds(pattern(100)));
}

CASE(a_very_large_cq_takes_completions,
     should("The largest CQ, up to 131,072 entries, takes completions and raises an event"),
     basis(usable), needs(locked_memory(36))) {
  const auto channel = create_comp_channel();
  const auto cq = create_cq(std::min(device().attr.max_cqe, 1 << 17), channel);
  const QueuePair qp(usual_qp(), {.receive_cq = cq});
  const Peer peer(usual_qp());
  connect(qp, peer);
  require(ibv_req_notify_cq(cq, 0), "ibv_req_notify_cq");

  EXPECT_THAT(send_one(peer, qp), Delivered());

  EXPECT_TRUE(next_cq_event(channel) == cq.get());
}

CASE(the_widest_lists_carry_a_message,
     should("A message gathered from the most SGEs that a QP is granted scatters to as many"),
     basis(usable), needs(one_process), each(qp_type(rc, uc))) {
  constexpr size_t piece = 11;
  const int limit = std::min(device().attr.max_sge, 256);
  const uint32_t width = std::min(most_granted(limit, *qp_type, &ibv_qp_cap::max_send_sge),
                                  most_granted(limit, *qp_type, &ibv_qp_cap::max_recv_sge));
  const auto [qp, peer] =
      connect({.type = *qp_type, .send_depth = 4, .receive_depth = 4, .send_sges = width},
              {.type = *qp_type, .send_depth = 4, .receive_depth = 4, .receive_sges = width});
  const Buffer source = qp.buffer(pattern(width * piece));
  const FarBuffer sink = peer.buffer(zeros(width * piece));

  ASSERT_THAT(peer.post(receive(backwards(sink, width, piece))), Accepted());
  ASSERT_THAT(qp.post(send(backwards(source, width, piece))), Accepted());

  ASSERT_THAT(peer.next_receive_completion(), Received(width * piece));
  EXPECT_THAT(sink, Holds(pattern(width * piece)));
}

CASE(the_most_inline_data_is_sent,
     should("A QP with the most inline data that the device grants sends that much inline"),
     basis(usable), needs(inline_data)) {
  // No attribute gives the limit, so programs search for it as this does.
  uint32_t most = small_inline_bytes;
  for (uint32_t stride = 2048; stride > 0; stride /= 2) {
    const Scope scope;
    ibv_qp_init_attr request = small_qp_request(usual_qp_type());
    request.cap.max_inline_data = most + stride;
    if (own(ibv_create_qp(device().pd, &request)).get()) most += stride;
  }
  const auto [qp, peer] =
      connect(usual_qp({.send_depth = 4, .receive_depth = 4, .inline_bytes = most}), usual_qp());
  const auto sink = peer.receive_into(zeros(most));

  ASSERT_THAT(qp.post(send(qp.buffer(pattern(most))).inlined()), Accepted());

  ASSERT_THAT(peer.next_receive_completion(), Received(qp.header_bytes() + most));
  EXPECT_THAT(sink, Holds(pattern(most)));
}
