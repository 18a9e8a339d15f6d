// The implicit on-demand region, whose keys reach the whole address space.
#include "conform/conform.h"
#include "on_demand.h"

using namespace conform;

namespace {

const Source covers_everything =
    man("ibv_reg_mr.3", "an implicit MR starts at 0 and has the size SIZE_MAX");

constexpr uint32_t piece = 200;  // More than any device carries in a completion.

Owned<ibv_mr> implicit_region(unsigned access = local_access()) {
  return register_on_demand(device().pd, nullptr, SIZE_MAX, access);
}

Span at(const uint8_t* memory, const ibv_mr* mr, uint32_t length = piece) {
  return {reinterpret_cast<uintptr_t>(memory), length, mr->lkey, mr->rkey};
}

}  // namespace

CASE(it_reaches_the_stack_and_the_heap,
     must("The implicit region's lkey sends from the stack, and receives into the heap"),
     basis(covers_everything), needs(implicit_paging, paged_messages)) {
  const auto link = connect(rc);
  const auto mr = implicit_region();
  std::array<uint8_t, piece> on_the_stack{};
  fill(on_the_stack.data(), pattern(piece));
  static Bytes on_the_heap = zeros(piece);  // A receive may outlast a case that fails.

  EXPECT_THAT(Transfer(link, Use::send, at(on_the_stack.data(), mr), on_the_stack.data()),
              MovesTheData());
  EXPECT_THAT(Transfer(link, Use::receive, at(on_the_heap.data(), mr), on_the_heap.data()),
              MovesTheData());
}

CASE(its_rkey_serves_the_peer,
     must("With remote write access, the implicit region's rkey takes the peer's Write"),
     basis(covers_everything), needs(implicit_paging, paged_writes)) {
  const auto link = connect(rc);
  const auto mr = implicit_region(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
  uint8_t* memory = map_pages(pages(1));

  EXPECT_THAT(Transfer(link, Use::write_target, at(memory, mr), memory), MovesTheData());
}

CASE(it_has_only_its_rights,
     must("The peer cannot write through an implicit region that has only local access"),
     basis(covers_everything, man("ibv_reg_mr.3", "each kind of access is enabled by its flag")),
     needs(implicit_paging, paged_messages)) {
  const auto link = connect(rc);
  const auto mr = implicit_region(IBV_ACCESS_LOCAL_WRITE);
  uint8_t* memory = map_pages(pages(1));
  SETUP_THAT(Transfer(link, Use::receive, at(memory, mr), memory), MovesTheData());
  const Bytes before = bytes_at(memory, piece);

  const Transfer denied(link, Use::write_target, at(memory, mr), memory);

  EXPECT_THAT(bytes_at(memory, piece), Holds(before));
}

// Drivers cut the implicit region into parts of 1 GiB.
CASE(one_message_crosses_a_gibibyte,
     must("One message reaches both sides of an address that is a multiple of 1 GiB"),
     basis(covers_everything), needs(implicit_paging, paged_messages)) {
  constexpr size_t gibibyte = size_t{1} << 30, reserved = gibibyte + huge_page * 2;
  const auto link = connect(rc);
  const auto mr = implicit_region();
  constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  uint8_t* base =
      own_mapping(mmap(nullptr, reserved, PROT_NONE, flags, -1, 0), reserved) + huge_page;
  uint8_t* seam = base + (gibibyte - reinterpret_cast<uintptr_t>(base) % gibibyte);
  replace_pages(seam - pages(1), pages(2));

  EXPECT_THAT(local_transfers(link, at(seam - 100, mr), seam - 100), MovesTheData());
}

CASE(an_address_with_no_mapping_fails,
     should("A Send through the implicit region from beyond the address space fails"),
     basis(practice("with on-demand paging the device sees the memory that the process sees")),
     needs(implicit_paging, paged_messages)) {
  const auto [qp, peer] = connect(rc);
  const auto mr = implicit_region();
  peer.receive_into(zeros(piece));

  ASSERT_THAT(qp.post(send(Span{uint64_t{3} << 62, piece, mr->lkey})), Accepted());

  EXPECT_THAT(qp.next_send_completion(), Failed());
}

CASE(it_takes_advice,
     should("A flushed prefetch through the implicit region brings in the pages that it names"),
     basis(covers_everything, man("ibv_advise_mr.3", "any range of an on-demand MR may be named")),
     needs(implicit_paging)) {
  const auto mr = implicit_region();
  uint8_t* memory = map_absent_pages(pages(4));
  ibv_sge range = at(memory, mr, pages(4)).sge();

  const Status advised = ibv_advise_mr(mr->pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
                                       IBV_ADVISE_MR_FLAG_FLUSH, &range, 1);

  if (advised.not_supported()) unsupported("the device does not take this advice");
  ASSERT_THAT(advised, Succeeds());
  EXPECT_EQ(resident_pages(memory, pages(4)), 4);
}

CASE(it_cannot_promise_huge_pages, should("An implicit region with IBV_ACCESS_HUGETLB is refused"),
     basis(man("ibv_reg_mr.3", "that flag applies only to explicit on-demand regions")),
     needs(implicit_paging)) {
  constexpr unsigned access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB;

  EXPECT_THAT(own(ibv_reg_mr(device().pd, nullptr, SIZE_MAX, access)), Fails());
}
