// Regions whose keys use a base address of the caller's choice.
#include "conform/conform.h"
#include "pages.h"
#include "transfer.h"

using namespace conform;

namespace {

const Source chosen_base =
    man("ibv_reg_mr.3", "both keys address the MR from hca_va, whose offset is added to addr");

constexpr size_t length = 9000;
constexpr size_t page_offset = 24;  // The kernel wants it to be the same in both addresses.

const Parameter<uint64_t> base{{"low", 0x10000 + page_offset},
                               {"across_4GiB", 0xffff0000 + page_offset}};

const Parameter<Use> key{{"lkey", Use::send}, {"rkey", Use::read_source, {rdma_read}}};

Span span_from(uint64_t iova, const ibv_mr* mr) {
  Span span = span_of(mr);
  span.address = iova;
  return span;
}

}  // namespace

CASE(
    the_keys_count_from_the_iova,
    must(
        "Through either key, iova + n is the byte at addr + n of a region registered with an iova"),
    basis(chosen_base), each(key, base)) {
  constexpr int64_t inside = 0x10000 - 1000;
  const auto link = connect(usual_qp());
  const auto memory = Buffer::unregistered(pattern(inside + length), page_offset);

  const auto mr =
      own(ibv_reg_mr_iova(link.qp.pd(), memory.data(), memory.size(), *base, usual_access()));

  ASSERT_THAT(mr, Succeeds());
  const Span whole = span_from(*base, mr);
  ASSERT_THAT(Transfer(link, *key, whole.slice(0, 100), memory.data()), MovesTheData());
  EXPECT_THAT(Transfer(link, *key, whole.slice(inside, length), memory.data() + inside),
              MovesTheData());
}

CASE(regions_may_share_an_iova,
     should("Two regions with the same iova each take data into their own memory"),
     basis(chosen_base, practice("programs give many regions the same base, such as 0"))) {
  constexpr uint64_t iova = 0x40000000;
  const auto link = connect(usual_qp());
  const auto first = Buffer::unregistered(zeros(length)),
             second = Buffer::unregistered(zeros(length));

  const auto one = own(ibv_reg_mr_iova(link.qp.pd(), first.data(), length, iova, usual_access()));
  const auto two = own(ibv_reg_mr_iova(link.qp.pd(), second.data(), length, iova, usual_access()));

  ASSERT_THAT(one, Succeeds());
  ASSERT_THAT(two, Succeeds());
  ASSERT_THAT(all_transfers(link, span_from(iova, one), first.data()), MovesTheData());
  EXPECT_THAT(second, Unchanged());
  EXPECT_THAT(all_transfers(link, span_from(iova, two), second.data()), MovesTheData());
}

CASE(the_host_address_is_outside_the_region,
     should("A Read that names the process's address of a region with another iova fails"),
     basis(chosen_base), needs(rdma_read)) {
  const auto link = connect(rc);
  const auto memory = Buffer::unregistered(pattern(length));
  const auto mr =
      own(ibv_reg_mr_iova(link.qp.pd(), memory.data(), length, 0x10000, remote_access()));
  ASSERT_THAT(mr, Succeeds());

  EXPECT_THAT(Transfer(link, Use::read_source, memory.span().with_rkey(mr->rkey), memory.data()),
              EndsInError());
}

CASE(an_iova_need_not_be_aligned_like_the_huge_page,
     must("A region on a huge page works with an iova at another offset in a huge page"),
     basis(chosen_base)) {
  const auto link = connect(usual_qp());
  uint8_t* memory = map_huge_pages(1);
  const uint64_t iova = 8 * huge_page - pages(1);

  const auto mr = own(ibv_reg_mr_iova(link.qp.pd(), memory, huge_page, iova, usual_access()));

  ASSERT_THAT(mr, Succeeds());
  EXPECT_THAT(all_transfers(link, span_from(iova, mr).slice(0, pages(2)), memory), MovesTheData());
}

CASE(another_page_offset_is_refused_or_honoured,
     should("An iova at another offset in its page than the address is refused, or else works"),
     basis(chosen_base, practice("devices translate whole pages")), needs(rc_qp)) {
  constexpr uint64_t iova = 0x10008;
  const auto memory = Buffer::unregistered(zeros(length));

  const auto mr = own(ibv_reg_mr_iova(device().pd, memory.data(), length, iova, remote_access()));

  record("registration", mr);
  if (!mr) return;
  EXPECT_THAT(all_transfers(connect(rc), span_from(iova, mr), memory.data()), MovesTheData());
}
