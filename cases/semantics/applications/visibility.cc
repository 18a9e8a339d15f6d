// When applications take the data of a Write to have arrived, and a region to be free.
#include <atomic>

#include "conform/conform.h"
#include "sources.h"

using namespace conform;

namespace {

uint8_t last_byte_of(const Buffer& buffer) {
  return std::atomic_ref(buffer.data()[buffer.size() - 1]).load(std::memory_order_acquire);
}

const Parameter<size_t> record_bytes{{"64_bytes", 64}, {"12_kib", 12288}};
const Parameter<bool> last_has_sizes{{"empty", false}, {"sizes", true}};
const Parameter<bool> by_immediate{{"send", false}, {"write_imm", true, {write_immediate}}};
const Parameter<bool> peer_reads{{"read", true, {rdma_read}}, {"write", false}};

}  // namespace

CASE(a_write_shows_in_memory_by_itself,
     should("A Write becomes visible to a target that only watches its memory, and calls no verb"),
     basis(perftest("perftest_resources.c:4502", "ib_write_lat spins on the last byte"),
           nccl("p2p.cc:282", "the sender spins on the entry that the receiver writes"))) {
  auto [qp, peer] = connect(rc);
  const Buffer target = qp.expose(zeros(2));
  const auto source = peer.buffer(zeros(2));

  for (uint8_t round = 1; round <= 10; ++round) {
    source.assign(filled(2, round));
    require(peer.post(write(source, target)), "ibv_post_send");
    SETUP_THAT(peer.next_send_completion(), Succeeded());

    ASSERT_TRUE(eventually([&target, round] { return last_byte_of(target) == round; }));
  }
}

CASE(an_unsignalled_write_needs_no_later_request,
     should("An unsignalled Write is carried out although its sender posts and polls nothing more"),
     basis(nccl("p2p.cc:409", "only one of 256 Writes that announce a buffer is signalled"))) {
  auto [qp, peer] = connect(rc);
  const auto target = peer.expose(zeros(64));

  ASSERT_THAT(qp.post(write(qp.buffer(pattern(64)), target).unsignaled()), Accepted());

  EXPECT_TRUE(eventually([&target] { return target.peek() == pattern(64); }));
}

CASE(a_record_is_whole_when_its_end_shows,
     should("Once the last byte of a Write shows at the target, so do the bytes before it, "
            "whatever ibv_query_qp_data_in_order says"),
     basis(nccl("p2p.cc:282", "a 64-byte entry is used as soon as its last member has changed"),
           open_mpi("btl_openib_component.c:3834",
                    "an eager message is used as soon as the end of its footer has changed")),
     each(record_bytes)) {
  auto [qp, peer] = connect(rc);
  const Buffer target = qp.expose(zeros(*record_bytes));
  const auto source = peer.buffer(zeros(*record_bytes));

  for (uint8_t round = 1; round <= 20; ++round) {
    const Bytes record = pattern(*record_bytes - 1, round) + filled(1, round);
    source.assign(record);
    require(peer.post(write(source, target)), "ibv_post_send");
    ASSERT_TRUE(eventually([&target, round] { return last_byte_of(target) == round; }));

    ASSERT_THAT(target, Holds(record));
    SETUP_THAT(peer.next_send_completion(), Succeeded());
  }
}

CASE(the_immediate_publishes_earlier_writes,
     should("Once the immediate data of a list's last Write has been polled, the unsignalled "
            "Writes before it are visible in their other regions"),
     basis(nccl("p2p.cc:131", "the data go as plain Writes, and one more Write announces them")),
     needs(write_immediate), each(last_has_sizes)) {
  constexpr unsigned chunks = 8;
  const size_t length = 2 * device().mtu() + 128;
  auto [qp, peer] = connect(rc);
  std::vector<Buffer> targets;
  std::vector<Request> list;
  for (unsigned i = 0; i < chunks; ++i) {
    targets.push_back(qp.expose(zeros(length)));
    list.push_back(write(peer.buffer(pattern(length, i)), targets.back()).unsignaled());
  }
  const Request last = *last_has_sizes ? write(peer.buffer(pattern(32)), qp.expose(zeros(32)))
                                       : write(no_sges, Span{});
  list.push_back(last.with_immediate(1));
  qp.receive_into(zeros(8));

  require(peer.post(list), "ibv_post_send");
  ASSERT_THAT(qp.next_receive_completion(), Succeeded(IBV_WC_RECV_RDMA_WITH_IMM));

  for (unsigned i = 0; i < chunks; ++i) ASSERT_THAT(targets[i], Holds(pattern(length, i)));
}

CASE(a_later_message_publishes_a_relaxed_region,
     should("A Write to a region with IBV_ACCESS_RELAXED_ORDERING is visible once a later message "
            "has been polled"),
     basis(spdk("rdma_utils.c:83 and nvmf/rdma.c:1457",
                "all memory is relaxed, and a response follows the Write of its data"),
           nccl("reg.cc:31", "buffers are relaxed where the library has the flag")),
     each(by_immediate)) {
  constexpr size_t length = 32768;
  auto [qp, peer] = connect(rc);
  const Buffer target =
      qp.expose(zeros(length), {.access = remote_access() | IBV_ACCESS_RELAXED_ORDERING});
  qp.receive_into(zeros(16));
  const Request later =
      *by_immediate ? write(no_sges, Span{}).with_immediate(1) : send(peer.buffer(pattern(16)));

  require(peer.post(write(peer.buffer(pattern(length)), target).unsignaled(), later),
          "ibv_post_send");
  ASSERT_THAT(qp.next_receive_completion(), Succeeded());

  EXPECT_THAT(target, Holds(pattern(length)));
}

CASE(a_qp_reads_from_itself,
     should("An RC QP that is connected to itself reads one byte of what another QP has received"),
     basis(nccl("connect.cc:1311 and p2p.cc:550",
                "such a Read flushes received data to the memory of a GPU")),
     needs(ib_or_roce, rdma_read)) {
  auto [qp, peer] = connect(rc);
  const Buffer received = qp.expose(zeros(512));
  const QueuePair flusher({.receive_depth = 0, .access = IBV_ACCESS_REMOTE_READ}, {.pd = qp.pd()});
  flusher.advance(IBV_QPS_RTS);
  require(peer.post(write(peer.buffer(pattern(512)), received)), "ibv_post_send");
  SETUP_THAT(peer.next_send_completion(), Succeeded());
  SETUP_THAT(send_one(peer, qp), Delivered());
  const Buffer sink = flusher.buffer(zeros(4));

  ASSERT_THAT(flusher.post(read(received.slice(0, 1), sink.slice(0, 1))), Accepted());

  ASSERT_THAT(flusher.next_send_completion(), Succeeded(IBV_WC_RDMA_READ));
  EXPECT_THAT(sink, Holds(pattern(1) + zeros(3)));
}

CASE(a_region_may_go_once_the_peer_says_so,
     should("A region may be deregistered as soon as a Send says that the peer's Read or Write of "
            "it is over, and the connection goes on"),
     basis(libfabric("rxm_cq.c:276 and 289",
                     "each large message has a region, which goes when the peer reports the end")),
     each(peer_reads)) {
  constexpr size_t length = 65536;
  auto [qp, peer] = connect(rc);
  const auto far = peer.buffer(zeros(length));

  for (unsigned round = 1; round <= 4; ++round) {
    const Bytes message = pattern(length, round);
    const Buffer lent = qp.expose(*peer_reads ? message : zeros(length));
    far.assign(*peer_reads ? zeros(length) : message);
    require(peer.post(*peer_reads ? read(lent, far) : write(far, lent)), "ibv_post_send");
    ASSERT_THAT(peer.next_send_completion(), Succeeded());
    ASSERT_THAT(send_one(peer, qp), Delivered());

    ASSERT_THAT(lent.mr().destroy(), Succeeds());

    ASSERT_THAT(*peer_reads ? far.bytes() : lent.bytes(), Holds(message));
  }
  EXPECT_THAT(send_one(qp, peer), Delivered());
}
