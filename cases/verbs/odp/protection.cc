// An on-demand region has the bounds, rights and addresses of any other, although the process has
// mapped more than it covers.
#include "conform/conform.h"
#include "on_demand.h"

using namespace conform;

namespace {

const Source has_rights = man("ibv_reg_mr.3", "each kind of access is enabled by its flag");
const Source advertised =
    man("ibv_query_device_ex.3", "each transport's bits name the operations that support paging");

constexpr size_t piece = 200;  // More than any device carries in a completion.

}  // namespace

CASE(the_rest_of_a_page_is_out_of_reach,
     must("The peer's Write past the end of an on-demand region leaves the rest of its page alone"),
     basis(man("ibv_reg_mr.3", "the MR starts at addr and has the size length")),
     needs(paged_writes)) {
  const auto link = connect(rc);
  uint8_t* memory = map_pages(pages(1));
  const auto mr = register_on_demand(link.qp.pd(), memory, piece, remote_access());
  SETUP_THAT(Transfer(link, Use::write_target, span_of(mr), memory), MovesTheData());

  const Transfer beyond(link, Use::write_target, span_of(mr).slice(1, piece), memory + 1);

  EXPECT_THAT(bytes_at(memory + piece, 8), Holds(zeros(8)));
}

CASE(a_fault_grants_no_right,
     must("The peer's Write changes nothing in an on-demand region that it may only read"),
     basis(has_rights), needs(paged_writes)) {
  const auto link = connect(rc);
  uint8_t* memory = map_pages(pages(1));
  const auto mr = register_on_demand(link.qp.pd(), memory, piece,
                                     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ);

  const Transfer denied(link, Use::write_target, span_of(mr), memory);

  EXPECT_THAT(bytes_at(memory, piece), Holds(zeros(piece)));
}

CASE(deregistration_ends_the_paging,
     should("The rkey of a deregistered on-demand region brings no page in"),
     basis(man("ibv_reg_mr.3", "ibv_dereg_mr deregisters the MR")), needs(paged_writes)) {
  const auto link = connect(rc);
  uint8_t* memory = map_absent_pages(pages(2));
  const auto mr = register_on_demand(link.qp.pd(), memory, pages(2), remote_access());
  const Span span = span_of(mr);
  SETUP_THAT(Transfer(link, Use::write_target, span.slice(0, piece), memory), MovesTheData());
  require(mr.destroy(), "ibv_dereg_mr");

  EXPECT_THAT(Transfer(link, Use::write_target, span.slice(pages(1), piece), memory),
              EndsInError());

  EXPECT_EQ(resident_pages(memory + pages(1), pages(1)), 0);
}

CASE(a_read_only_mapping_can_be_sent,
     should("An on-demand region without write access sends from a mapping that is read-only"),
     basis(has_rights, practice("servers send files straight from their mappings")),
     needs(paged_messages)) {
  const auto link = connect(rc);
  uint8_t* memory = map_pages(pages(2), MAP_SHARED, file_holding(pattern(pages(2))));
  require(mprotect(memory, pages(2), PROT_READ), "mprotect");

  const auto mr = register_on_demand(link.qp.pd(), memory, pages(2), 0);

  EXPECT_THAT(Transfer(link, Use::send, span_of(mr), memory), MovesTheData());
}

CASE(an_iova_finds_its_absent_page,
     must("An on-demand region at an iova pages in the memory that the iova stands for"),
     basis(advertised, man("ibv_reg_mr.3", "keys reach the region at the base that was given")),
     needs(paged_messages)) {
  constexpr uint64_t iova = 0x7000000 + 40;
  const auto link = connect(rc);
  uint8_t* memory = map_pages(pages(4)) + 40;

  const auto mr = own(
      ibv_reg_mr_iova(link.qp.pd(), memory, pages(3), iova, local_access() | IBV_ACCESS_ON_DEMAND));

  if (!mr.get()) unsupported("the device gives an on-demand region no iova");
  const Span span{iova + pages(2) - 100, piece, mr->lkey};
  EXPECT_THAT(local_transfers(link, span, memory + pages(2) - 100), MovesTheData());
}

CASE(a_window_pages_its_region_in,
     should("The peer's Write through a window reaches an absent page of the region behind it"),
     basis(advertised, man("ibv_reg_mr.3", "IBV_ACCESS_MW_BIND lets windows be bound to the MR")),
     needs(paged_writes, type2_windows)) {
  const auto link = connect(rc);
  uint8_t* memory = map_pages(pages(3));
  const auto mr = own(ibv_reg_mr(link.qp.pd(), memory, pages(3),
                                 local_access() | IBV_ACCESS_MW_BIND | IBV_ACCESS_ON_DEMAND));
  if (!mr.get()) unsupported("the device binds no window to an on-demand region");
  const auto window = alloc_mw(IBV_MW_TYPE_2, link.qp.pd());
  const Span span = span_of(mr).slice(pages(1), pages(2)).with_rkey(ibv_inc_rkey(window->rkey));
  SETUP_THAT(link.qp.post(bind_window(window, span.rkey,
                                      {mr, span.address, span.length, IBV_ACCESS_REMOTE_WRITE})),
             Accepted());
  ASSERT_THAT(link.qp.next_send_completion(), Succeeded());

  EXPECT_THAT(Transfer(link, Use::write_target, span.slice(pages(1), piece), memory + pages(2)),
              MovesTheData());
}

CASE(a_large_region_stays_sparse,
     should("A transfer at the end of an on-demand region of 64 MiB leaves its first half absent"),
     basis(practice("programs register far more on demand than they will ever touch")),
     needs(paged_messages)) {
  constexpr size_t length = 64 << 20;
  const auto link = connect(rc);
  uint8_t* memory = map_absent_pages(length);
  const auto mr = register_on_demand(link.qp.pd(), memory, length);

  ASSERT_THAT(
      local_transfers(link, span_of(mr).slice(length - piece, piece), memory + length - piece),
      MovesTheData());

  EXPECT_EQ(resident_pages(memory, length / 2), 0);
}
