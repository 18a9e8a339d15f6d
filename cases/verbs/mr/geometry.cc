// Regions of any length and alignment, and regions that overlap.
#include "conform/conform.h"
#include "pages.h"
#include "rules.h"
#include "transfer.h"

using namespace conform;

namespace {

const Source any_range = man("ibv_reg_mr.3", "the MR starts at addr and has the size length");

struct Shape {
  int start;  // from a page boundary
  size_t whole_pages;
  int more_bytes;
};
const Parameter<Shape> shape{
    {"first_byte", {0, 0, 1}},    {"last_byte", {-1, 0, 1}}, {"two_byte_straddle", {-1, 0, 2}},
    {"page", {0, 1, 0}},          {"page+1", {0, 1, 1}},     {"shifted_page", {1, 1, 0}},
    {"ragged_pages", {-3, 4, 10}}};

}  // namespace

CASE(any_length_and_alignment_works,
     must("A region of any length and alignment carries data from its first byte to its last"),
     basis(any_range), each(shape)) {
  const auto link = connect(usual_qp());
  const size_t length = pages(shape->whole_pages) + shape->more_bytes;
  const auto memory = Buffer::unregistered(zeros(length), pages(1) + shape->start);

  const auto mr = own(ibv_reg_mr(link.qp.pd(), memory.data(), length, usual_access()));

  ASSERT_THAT(mr, Succeeds());
  EXPECT_THAT(all_transfers(link, span_of(mr), memory.data()), MovesTheData());
}

CASE(every_part_of_a_large_region_is_reached,
     must("An address far inside a region of several MiB reaches the memory at that address"),
     basis(any_range)) {
  constexpr size_t length = size_t{3} << 20, start = 77, piece = 300;
  const auto link = connect(usual_qp());
  uint8_t* memory = map_pages(start + length) + start;

  const auto mr = own(ibv_reg_mr(link.qp.pd(), memory, length, usual_access()));

  ASSERT_THAT(mr, Succeeds());
  // Across the powers of two, where one level of a translation table ends.
  for (const size_t end : {size_t{1} << 16, size_t{1} << 20, size_t{1} << 21, length}) {
    const size_t offset = end - (end == length ? piece : piece / 2 + start);
    const Span part = span_of(mr).slice(static_cast<int64_t>(offset), piece);
    ASSERT_THAT(all_transfers(link, part, memory + offset), MovesTheData()) << "offset " << offset;
  }
}

CASE(overlapping_regions_share_their_memory,
     must("Two regions that overlap both reach the bytes that they have in common"),
     basis(ib_regions_are_separate, iwarp_regions_are_separate)) {
  const auto link = connect(usual_qp());
  const auto memory = Buffer::unregistered(zeros(pages(3)));
  const auto lower = register_memory(link.qp.pd(), memory.data(), pages(2), usual_access());
  uint8_t* common = memory.data() + pages(1) + 10;

  const auto upper = own(ibv_reg_mr(link.qp.pd(), common, pages(1), usual_access()));

  ASSERT_THAT(upper, Succeeds());
  const Span in_lower = span_of(lower).slice(common - memory.data(), 500);
  ASSERT_THAT(all_transfers(link, in_lower, common), MovesTheData());
  EXPECT_THAT(all_transfers(link, span_of(upper).slice(0, 500), common), MovesTheData());
}

CASE(a_region_may_span_mappings,
     should("One region can cover neighbouring mappings of different kinds"),
     basis(any_range,
           practice("allocators hand out ranges that the kernel keeps in several parts"))) {
  const auto link = connect(usual_qp());
  uint8_t* memory = map_pages(pages(3), MAP_SHARED | MAP_ANONYMOUS);
  replace_pages(memory + pages(1), pages(1));

  const auto mr = own(ibv_reg_mr(link.qp.pd(), memory, pages(3), usual_access()));

  ASSERT_THAT(mr, Succeeds());
  EXPECT_THAT(all_transfers(link, span_of(mr), memory), MovesTheData());
}

CASE(zero_length, observe("Whether a region of no bytes can be registered"),
     basis(practice("some devices grant an empty region and others refuse it"))) {
  uint8_t* memory = map_pages(pages(1));
  errno = 0;
  record("aligned", own(ibv_reg_mr(device().pd, memory, 0, IBV_ACCESS_LOCAL_WRITE)));
  errno = 0;
  record("unaligned", own(ibv_reg_mr(device().pd, memory + 1, 0, IBV_ACCESS_LOCAL_WRITE)));
}
