// Regions on huge pages, which devices map with larger translations.
#include "conform/conform.h"
#include "pages.h"
#include "transfer.h"
#include "transparent_pages.h"

using namespace conform;

namespace {

const Source any_memory = practice("programs put large buffers on huge pages to save translations");

const Parameter<bool> transparent{{"hugetlb", false}, {"transparent", true}};

}  // namespace

CASE(a_whole_huge_page_works,
     should("A region that is one huge page carries data at its start, middle and end"),
     basis(any_memory), each(transparent)) {
  constexpr size_t piece = 5000;
  const auto link = connect(usual_qp());
  uint8_t* memory = *transparent ? map_transparent_huge_pages(1) : map_huge_pages(1);

  const auto mr = own(ibv_reg_mr(link.qp.pd(), memory, huge_page, usual_access()));

  ASSERT_THAT(mr, Succeeds());
  for (const size_t offset : {size_t{0}, huge_page / 2 - 1, huge_page - piece}) {
    const Span part = span_of(mr).slice(static_cast<int64_t>(offset), piece);
    ASSERT_THAT(all_transfers(link, part, memory + offset), MovesTheData()) << "offset " << offset;
  }
}

CASE(a_region_may_straddle_huge_pages,
     should("A small region across the boundary of two huge pages reaches its own bytes and no "
            "others"),
     basis(any_memory)) {
  constexpr size_t length = 20000, margin = 8192;
  const auto link = connect(usual_qp());
  uint8_t* memory = map_huge_pages(2) + huge_page - 9001;

  const auto mr = own(ibv_reg_mr(link.qp.pd(), memory, length, usual_access()));

  ASSERT_THAT(mr, Succeeds());
  ASSERT_THAT(all_transfers(link, span_of(mr), memory), MovesTheData());
  EXPECT_THAT(bytes_at(memory - margin, margin), Holds(zeros(margin)));
  EXPECT_THAT(bytes_at(memory + length, margin), Holds(zeros(margin)));
}

CASE(a_send_gathers_from_several_huge_pages,
     should("One Send can gather from regions on different huge pages"), basis(any_memory)) {
  constexpr size_t piece = 9000;
  auto [qp, peer] = connect({.send_sges = 2});
  uint8_t* memory = map_huge_pages(2);
  uint8_t* first = fill(memory + 2 * huge_page - piece, pattern(piece, 1));
  uint8_t* second = fill(memory + 12345, pattern(piece, 2));
  const auto sink = peer.receive_into(zeros(2 * piece));

  ASSERT_THAT(qp.post(send({span_of(register_memory(qp.pd(), first, piece, 0)),
                            span_of(register_memory(qp.pd(), second, piece, 0))})),
              Accepted());

  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND));
  ASSERT_THAT(peer.next_receive_completion(), Received(2 * piece));
  EXPECT_THAT(sink, Holds(pattern(piece, 1) + pattern(piece, 2)));
}
