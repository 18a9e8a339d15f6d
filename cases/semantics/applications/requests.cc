// Unusual requests that applications post as a matter of course.
#include "conform/conform.h"
#include "sources.h"

using namespace conform;

namespace {

// It names no memory at either end.
Request empty_inline_write() { return write(no_sges, Span{}).inlined(); }

}  // namespace

CASE(an_empty_inline_write_confirms_earlier_sends,
     should("An inline Write with no entries, address or key completes, behind the unsignalled "
            "Sends before it"),
     basis(ucx("rc_verbs_ep.c:428", "an endpoint is flushed with such a Write")),
     needs(inline_data), tags("smoke")) {
  auto [qp, peer] = connect({.inline_bytes = small_inline_bytes});
  const auto sink = peer.receive_into(zeros(8));
  require(qp.post(send(qp.buffer(pattern(8))).unsignaled()), "ibv_post_send");

  ASSERT_THAT(qp.post(empty_inline_write().id(7)), Accepted());

  EXPECT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_WRITE, 7));
  ASSERT_THAT(peer.next_receive_completion(), Received(8));
  EXPECT_THAT(sink, Holds(pattern(8)));
  EXPECT_THAT(send_one(qp, peer), Delivered());
}

CASE(an_empty_write_notices_a_lost_peer,
     should("An unsignalled empty Write to a QP that no longer exists completes in error"),
     basis(ucx("rc_verbs_ep.c:480", "this Write is the keep-alive of an idle endpoint")),
     needs(ib_or_roce, inline_data)) {
  auto [qp, peer] = connect({.inline_bytes = small_inline_bytes, .timeout = 12, .retry_count = 2});
  require(peer.destroy(), "ibv_destroy_qp");

  ASSERT_THAT(qp.post(empty_inline_write().unsignaled()), Accepted());

  EXPECT_THAT(qp.next_send_completion(cm_patience), Failed());
}

CASE(an_empty_write_in_a_list_moves_nothing,
     should("An unsignalled Write with no entries, between two others in one list, changes "
            "neither its target nor theirs"),
     basis(nccl("p2p.cc:184", "a request that has no bytes left for a QP stays in the list"))) {
  auto [qp, peer] = connect(rc);
  const auto source = qp.buffer(pattern(256));
  const auto target = peer.expose(zeros(384));

  ASSERT_THAT(qp.post(write(source.slice(0, 128), target.slice(0, 128)).unsignaled(),
                      write(no_sges, target.slice(128, 128)).unsignaled(),
                      write(source.slice(128, 128), target.slice(256, 128))),
              Accepted());
  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_WRITE));

  settle(qp, peer);
  EXPECT_THAT(target, Holds(pattern(128) + zeros(128) + pattern(256).slice(128, 128)));
}

CASE(an_empty_send_takes_a_shared_receive,
     should("A Send with no entries takes the next receive of an SRQ, which reports no bytes and "
            "the QP that it came on"),
     basis(ceph("RDMAConnectedSocketImpl.cc:297 and 528", "an empty message ends the stream")),
     needs(shared_receive_queue)) {
  auto [qp, peer] = connect({.srq = true}, {});
  qp.receive_into(zeros(4096));
  const Buffer second = qp.receive_into(pattern(4096));

  require(peer.post(send(peer.buffer(pattern(100))), send(no_sges)), "ibv_post_send");

  ASSERT_THAT(qp.next_receive_completion(), Received(100));
  const Completion end = qp.next_receive_completion();
  ASSERT_THAT(end, Received(0));
  EXPECT_TRUE(end.qp_num() == qp.number());
  EXPECT_THAT(second, Unchanged());
}

CASE(requests_may_share_an_id,
     should("Outstanding requests that have the same wr_id each give a completion with it"),
     basis(perftest("perftest_resources.c:3062 and 3201", "wr_id is the index of the QP"),
           ucx("ud_verbs.c:78", "wr_id counts the unsignalled requests before this one")),
     each(qp_type(rc, ud))) {
  constexpr size_t count = 8;
  constexpr uint64_t shared_id = 0;
  auto [qp, peer] = connect(*qp_type);
  std::vector<Receive> receives;
  for (size_t i = 0; i < count; ++i) {
    receives.push_back(receive(peer.buffer(zeros(peer.header_bytes() + 8))).id(shared_id));
  }
  ASSERT_THAT(peer.post(receives), Accepted());

  ASSERT_THAT(qp.post(std::vector(count, send(qp.buffer(pattern(8))).id(shared_id))), Accepted());

  for (size_t i = 0; i < count; ++i) {
    ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND, shared_id));
    ASSERT_THAT(peer.next_receive_completion(), Succeeded(IBV_WC_RECV, shared_id));
  }
}

CASE(receives_may_share_a_buffer,
     should("Several posted receives may name the same buffer, and each completes with the "
            "length of its own message"),
     basis(perftest("perftest_resources.c:3188 and 3220", "one buffer fills the receive queue")),
     each(qp_type(rc, ud))) {
  constexpr size_t count = 8, longest = 200;
  auto [qp, peer] = connect(*qp_type);
  const auto sink = peer.buffer(zeros(longest), {.header = peer.header_bytes()});
  ASSERT_THAT(peer.post(std::vector(count, receive(sink))), Accepted());
  const auto source = qp.buffer(pattern(longest));

  for (size_t i = 0; i < count; ++i) {
    require(qp.post(send(source.slice(0, longest - i))), "ibv_post_send");
    SETUP_THAT(qp.next_send_completion(), Succeeded());
    ASSERT_THAT(peer.next_receive_completion(), Received(peer.header_bytes() + longest - i));
  }

  EXPECT_THAT(sink, Holds(pattern(longest)));
}

CASE(an_unused_receive_needs_no_valid_key,
     should("An SRQ takes receives whose key is invalid, and can be destroyed with them"),
     basis(open_mpi("btl_openib.c:279",
                    "the SRQ that probes for the limit event gets receives with no key set")),
     needs(shared_receive_queue)) {
  const auto srq = create_srq(3);
  const Buffer memory = Buffer::unregistered(zeros(8));
  const Span unregistered{reinterpret_cast<uintptr_t>(memory.data()), 8, 0x5a5a5a5a};
  ReceiveList list{receive(unregistered), receive(unregistered)};
  ibv_recv_wr* bad_wr = nullptr;

  EXPECT_THAT(Status(ibv_post_srq_recv(srq, list.head(), &bad_wr)), Accepted());

  EXPECT_THAT(srq.destroy(), Succeeds());
}

CASE(a_receive_is_ready_when_its_post_returns,
     should("A peer that is told of a receive after it was posted can use it without any RNR "
            "retry"),
     basis(open_mpi("btl_openib_connect_rdmacm.c:1095",
                    "a queue with credits is connected with no RNR retries"),
           libfabric("verbs_ep.c:91", "credits go to the peer as soon as receives are posted"))) {
  auto [qp, peer] = connect({.rnr_retry = 0});
  const auto credit = qp.buffer(pattern(4));
  const auto message = peer.buffer(pattern(64));
  const auto sink = qp.buffer(zeros(64));
  const auto credit_sink = peer.buffer(zeros(4));

  for (int round = 0; round < 20; ++round) {
    require(peer.post(receive(credit_sink)), "ibv_post_recv");
    require(qp.post(receive(sink)), "ibv_post_recv");
    require(qp.post(send(credit)), "ibv_post_send");
    ASSERT_THAT(peer.next_receive_completion(), Received(4));
    require(peer.post(send(message)), "ibv_post_send");

    ASSERT_THAT(peer.next_send_completion(), Succeeded(IBV_WC_SEND));
    ASSERT_THAT(qp.next_receive_completion(), Received(64));
    ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND));
  }
}
