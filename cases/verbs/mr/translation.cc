// Regions whose addresses, pages and arguments do not line up in the usual way.
#include "conform/conform.h"
#include "pages.h"
#include "reregistration.h"
#include "transfer.h"

using namespace conform;

namespace {

const Source names_its_bytes = man("ibv_reg_mr.3", "the MR starts at addr and has the size length");
const Source flags_select =
    man("ibv_rereg_mr.3", "pd, addr and length count when their flag is used");

constexpr size_t piece = size_t{256} << 10;

// Contiguous in physical memory too, where the host has transparent huge pages.
uint8_t* contiguous_pages() {
  uint8_t* room = map_pages(2 * huge_page);
  uint8_t* memory = room + -reinterpret_cast<uintptr_t>(room) % huge_page;
  madvise(memory, huge_page, MADV_HUGEPAGE);  // It fails only where there are no huge pages.
  return fill(memory, pattern(2 * piece));
}

// Moves `piece` bytes of pages to `offset` past a huge page's boundary.
uint8_t* moved(uint8_t* memory, size_t offset) {
  uint8_t* room = map_pages(2 * huge_page);
  uint8_t* place = room + -reinterpret_cast<uintptr_t>(room) % huge_page + offset;
  if (mremap(memory, piece, piece, MREMAP_MAYMOVE | MREMAP_FIXED, place) == MAP_FAILED) {
    require(-1, "mremap");
  }
  // The teardown unmaps the old place too, so no other mapping may settle there.
  replace_pages(memory, piece);
  return place;
}

// The first, a middle and the last part, each across a page boundary.
Transfer sampled_transfers(const Span& span, const uint8_t* memory) {
  const auto link = connect(usual_qp());
  constexpr size_t length = 5000;
  const auto at = [&](size_t offset) {
    return transfers(link, {Use::send, placing_on(link)},
                     span.slice(static_cast<int64_t>(offset), length), memory + offset);
  };
  for (const size_t offset : {size_t{0}, size_t{span.length / 2}}) {
    if (Transfer transfer = at(offset); !transfer.intact()) return transfer;
  }
  return at(span.length - length);
}

}  // namespace

CASE(contiguous_pages_at_another_offset,
     must("A region works on part of a huge page that was moved to another offset"),
     basis(names_its_bytes)) {
  uint8_t* memory = moved(contiguous_pages() + pages(1), 0) + 100;

  const auto mr = register_memory(device().pd, memory, piece - 100, usual_access());

  EXPECT_THAT(sampled_transfers(span_of(mr), memory), MovesTheData());
}

CASE(contiguous_pages_under_a_shifted_iova,
     must("A region on contiguous pages works with an iova that is aligned unlike its address"),
     basis(man("ibv_reg_mr.3", "iova is the base address by which the keys reach the region"))) {
  uint8_t* memory = contiguous_pages() + pages(1) + 100;

  for (const uint64_t iova : {(uint64_t{1} << 30) + 100, (uint64_t{1} << 30) + pages(3) + 100}) {
    const auto mr = register_memory(device().pd, memory, piece, usual_access(), iova);

    ASSERT_THAT(sampled_transfers({iova, piece, mr->lkey, mr->rkey}, memory), MovesTheData());
  }
}

CASE(two_runs_of_pages_in_reverse_order,
     must("A region works across two runs of contiguous pages whose order was swapped"),
     basis(names_its_bytes)) {
  uint8_t* original = contiguous_pages();
  uint8_t* memory = moved(original + piece, 0);
  SETUP_TRUE(mremap(original, piece, piece, MREMAP_MAYMOVE | MREMAP_FIXED, memory + piece) !=
             MAP_FAILED);
  replace_pages(original, piece);

  const auto mr = register_memory(device().pd, memory, 2 * piece, usual_access());

  EXPECT_THAT(sampled_transfers(span_of(mr), memory), MovesTheData());
}

CASE(a_new_pd_alone_ignores_the_range,
     must("A change of PD alone ignores the address and length that are passed with it"),
     basis(flags_select), needs(rc_qp)) {
  const auto link = connect(rc);
  uint8_t* memory = map_pages(pattern(5000));
  const auto mr = register_memory(alloc_pd(), memory, 5000, remote_access());

  ASSERT_THAT(reregister(mr, IBV_REREG_MR_CHANGE_PD, link.qp.pd(), map_pages(pages(1)), 64, 0),
              Succeeds());

  ASSERT_TRUE(mr->addr == memory && mr->length == 5000);
  EXPECT_THAT(all_transfers(link, span_of(mr), memory), MovesTheData());
}

CASE(a_new_range_alone_ignores_the_pd,
     must("A change of range alone ignores the PD that is passed with it"), basis(flags_select),
     needs(rc_qp)) {
  const auto link = connect(rc);
  const auto mr = register_memory(link.qp.pd(), map_pages(pages(1)), 64, remote_access());
  uint8_t* memory = map_pages(pattern(5000));
  const auto other_pd = alloc_pd();

  ASSERT_THAT(reregister(mr, IBV_REREG_MR_CHANGE_TRANSLATION, other_pd, memory, 5000, 0),
              Succeeds());

  EXPECT_THAT(other_pd.destroy(), Succeeds());
  EXPECT_THAT(all_transfers(link, span_of(mr), memory), MovesTheData());
}

CASE(read_only_memory_with_fork_support,
     should("After ibv_fork_init, a read-only mapping of a file can be registered and sent from"),
     basis(names_its_bytes, practice("fork support does not narrow what can be registered")),
     needs(fresh_process)) {
  require(ibv_fork_init(), "ibv_fork_init");
  const auto link = connect(usual_qp());
  const int file = file_holding(pattern(pages(2)));
  uint8_t* memory = own_mapping(mmap(nullptr, pages(2), PROT_READ, MAP_SHARED, file, 0), pages(2));

  const auto mr = own(ibv_reg_mr(link.qp.pd(), memory + 1, pages(1), 0));

  ASSERT_THAT(mr, Succeeds());
  EXPECT_THAT(Transfer(link, Use::send, span_of(mr), memory + 1), MovesTheData());
}
