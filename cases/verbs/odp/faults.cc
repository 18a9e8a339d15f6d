// A page fault delays a request, but changes nothing else about it or its neighbours.
#include "conform/conform.h"
#include "on_demand.h"

using namespace conform;

namespace {

const Source advertised =
    man("ibv_query_device_ex.3", "each transport's bits name the operations that support paging");
const Source transparent = practice("a program cannot know which of its pages are present");

constexpr size_t piece = 200;  // More than any device carries in a completion.
constexpr size_t count = 4;

// Pages of a file, which have contents although this mapping has not touched them.
struct FilePages {
  explicit FilePages(size_t length = pages(count))
      : file(file_holding(pattern(length))),
        memory(map_pages(length, MAP_SHARED, file)),
        mr(register_on_demand(device().pd, memory, length, remote_access())) {}

  Span on_page(size_t index, size_t length = piece) const {
    return span_of(mr).slice(static_cast<int64_t>(pages(index)), length);
  }

  int file;
  uint8_t* memory;
  Owned<ibv_mr> mr;
};

Bytes initially_on_page(size_t index) { return pattern(pages(count)).slice(pages(index), piece); }

const Parameter<bool> shared{
    {"own", false}, {"srq", true, {paging_for("odp_rc_srq", rc, IBV_ODP_SUPPORT_SRQ_RECV)}}};
const Parameter<Use> remote_use{{"write", Use::write_target, {paged_writes}},
                                {"read", Use::read_source, {paged_reads}}};

}  // namespace

CASE(a_faulting_send_is_not_overtaken,
     should("Sends from absent pages and from pinned memory arrive in the order of their posting"),
     basis(transparent), needs(paged_messages)) {
  const auto [qp, peer] = connect(rc);
  const FilePages absent;
  const Buffer pinned = qp.buffer(pattern(piece, 1));
  const auto sinks = peer.buffer(zeros(4 * piece));
  for (int i = 0; i < 4; ++i)
    SETUP_THAT(peer.post(receive(sinks.slice(i * piece, piece))), Accepted());

  ASSERT_THAT(qp.post(send(absent.on_page(0)), send(pinned), send(absent.on_page(2)), send(pinned)),
              Accepted());

  for (int i = 0; i < 4; ++i) ASSERT_THAT(peer.next_receive_completion(), Received(piece));
  EXPECT_THAT(sinks,
              Holds(initially_on_page(0) + pinned.bytes() + initially_on_page(2) + pinned.bytes()));
}

CASE(a_fault_loses_no_receive,
     should("Messages for receives on absent pages complete each receive once, with its own data"),
     basis(transparent), needs(paged_messages), each(shared)) {
  const auto [qp, peer] = connect({.srq = *shared}, {});
  const FilePages absent;
  const auto sources = peer.buffer(pattern(count * piece, 1));
  for (size_t i = 0; i < count; ++i)
    ASSERT_THAT(qp.post(receive(absent.on_page(i)).id(i)), Accepted());

  for (size_t i = 0; i < count; ++i) {
    SETUP_THAT(peer.post(send(sources.slice(i * piece, piece))), Accepted());
  }

  // An SRQ may use its receives in another order after a fault.
  std::set<uint64_t> unused{0, 1, 2, 3};
  for (size_t i = 0; i < count; ++i) {
    const Completion completion = qp.next_receive_completion();
    ASSERT_THAT(completion, Received(piece));
    ASSERT_EQ(unused.erase(completion.wr_id()), 1U);
    EXPECT_THAT(bytes_at(absent.memory + pages(completion.wr_id()), piece),
                Holds(pattern(count * piece, 1).slice(i * piece, piece)));
  }
}

CASE(an_atomic_is_not_repeated,
     should("An atomic whose result goes to an absent page is carried out once"),
     basis(transparent),
     needs(atomics,
           paging_for("odp_rc_atomic_result", rc, IBV_ODP_SUPPORT_ATOMIC | IBV_ODP_SUPPORT_RECV))) {
  const auto [qp, peer] = connect(rc);
  const FilePages absent;
  const auto counter = peer.expose(word(40));

  ASSERT_THAT(qp.post(fetch_add(counter, 1, absent.on_page(0, 8)).unsignaled(),
                      fetch_add(counter, 1, absent.on_page(1, 8))),
              Accepted());

  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_FETCH_ADD));
  settle(qp, peer);
  EXPECT_THAT(counter, Holds(word(42)));
  EXPECT_EQ(bytes_at(absent.memory, 8).word(), 40U);
  EXPECT_EQ(bytes_at(absent.memory + pages(1), 8).word(), 41U);
}

CASE(a_fault_may_come_in_the_middle,
     must("A message whose first page is present, and whose later ones are not, arrives whole"),
     basis(advertised), needs(paged_messages, paged_writes)) {
  const auto link = connect(rc);

  for (const Use use : {Use::send, Use::receive, Use::write_target}) {
    const FilePages region;
    SETUP_THAT(Transfer(link, Use::receive, region.on_page(0), region.memory), MovesTheData());

    ASSERT_THAT(Transfer(link, use, span_of(region.mr), region.memory), MovesTheData());
  }
}

CASE(each_entry_of_a_list_pages_in,
     must("A Send gathers from absent pages of two on-demand regions"), basis(advertised),
     needs(paged_messages)) {
  const auto [qp, peer] = connect({.send_sges = 3});
  const FilePages one, other;
  const auto sink = peer.receive_into(zeros(3 * piece));

  ASSERT_THAT(qp.post(send({one.on_page(3), other.on_page(1), one.on_page(0)})), Accepted());

  ASSERT_THAT(peer.next_receive_completion(), Received(3 * piece));
  EXPECT_THAT(sink, Holds(initially_on_page(3) + initially_on_page(1) + initially_on_page(0)));
}

CASE(both_sides_of_a_qp_may_fault,
     must("A QP's Send to itself, from an absent page to an absent page, arrives"),
     basis(advertised), needs(paged_messages, ib_or_roce)) {
  const QueuePair qp(rc);
  qp.advance(IBV_QPS_RTS);
  const FilePages absent;
  ASSERT_THAT(qp.post(receive(absent.on_page(2))), Accepted());

  ASSERT_THAT(qp.post(send(absent.on_page(0))), Accepted());

  ASSERT_THAT(qp.next_receive_completion(), Received(piece));
  EXPECT_THAT(bytes_at(absent.memory + pages(2), piece), Holds(initially_on_page(0)));
}

CASE(the_peer_cannot_reach_an_unmapped_page,
     should("The peer's access to an unmapped page of a region fails, and the region still serves "
            "other QPs"),
     basis(transparent), needs(paged_messages), each(remote_use)) {
  const auto doomed = connect(rc), other = connect(rc);
  const FilePages region;
  require(munmap(region.memory + pages(1), pages(1)), "munmap");

  EXPECT_THAT(Transfer(doomed, *remote_use, region.on_page(1), region.memory), EndsInError());

  EXPECT_THAT(Transfer(other, *remote_use, region.on_page(0), region.memory), MovesTheData());
}

CASE(a_waiting_request_is_flushed,
     should("A Send from an absent page completes once if its QP moves to the error state at once"),
     basis(transparent, practice("programs drain a QP by moving it to the error state")),
     needs(paged_messages, ib_or_roce)) {
  const auto [qp, peer] = connect(rc);
  const FilePages absent;
  peer.receive_into(zeros(piece));
  ASSERT_THAT(qp.post(send(absent.on_page(0)).id(1)), Accepted());

  require(qp.move_to(IBV_QPS_ERR), "ibv_modify_qp");

  EXPECT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND, 1) || Flushed(1));
  EXPECT_THAT(absent.mr.destroy(), Succeeds());
  EXPECT_THAT(qp.next_send_completion(at_once), NoCompletion());
}

CASE(what_the_device_wrote_reaches_the_file,
     should("Data that was received into a shared mapping is in its file after munmap"),
     basis(transparent), needs(paged_messages)) {
  const auto [qp, peer] = connect(rc);
  const FilePages region;
  ASSERT_THAT(qp.post(receive(region.on_page(1))), Accepted());
  SETUP_THAT(peer.post(send(peer.buffer(pattern(piece, 1)))), Accepted());
  ASSERT_THAT(qp.next_receive_completion(), Received(piece));

  require(munmap(region.memory, pages(count)), "munmap");

  EXPECT_THAT(contents_of_file(region.file, pages(count)),
              Holds(pattern(pages(count)).with(pages(1), pattern(piece, 1))));
}

CASE(the_region_follows_its_file,
     should("After a hole has been punched in a mapped file, the device sends zeros from there"),
     basis(practice("with on-demand paging the device sees the memory that the process sees")),
     needs(paged_messages)) {
  const auto link = connect(rc);
  const FilePages region;
  SETUP_THAT(Transfer(link, Use::send, region.on_page(0), region.memory), MovesTheData());

  require(fallocate(region.file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                    static_cast<off_t>(pages(1))),
          "fallocate");

  EXPECT_THAT(Transfer(link, Use::send, region.on_page(0), region.memory), MovesTheData());
}
