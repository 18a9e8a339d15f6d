// Every way to register, crossed with the state and the layout of the pages. The device writes
// first: a store by the CPU would hide a page that was pinned only for reading.
#include <sys/wait.h>

#include "../odp/on_demand.h"
#include "reregistration.h"
#include "transparent_pages.h"

using namespace conform;

namespace {

const Source covers = man("ibv_reg_mr.3", "the MR starts at addr and has the size length");
const Source any_memory = practice("programs register whatever malloc or mmap gave them");

Span pinned(uint8_t* memory, size_t length) {
  return span_of(register_memory(device().pd, memory, length, local_access()));
}

// It shares only the offset in the page with the address, so no larger page size fits both.
Span at_an_iova(uint8_t* memory, size_t length) {
  const uint64_t iova = 0x7300000000 + pages(3) + reinterpret_cast<uintptr_t>(memory) % pages(1);
  Span span = span_of(register_memory(device().pd, memory, length, local_access(), iova));
  span.address = iova;
  return span;
}

Span moved_there(uint8_t* memory, size_t length) {
  const auto mr = register_memory(device().pd, map_pages(pages(1)), pages(1), local_access());
  require(move_region(mr, memory, length), "ibv_rereg_mr");
  return span_of(mr);
}

Span on_demand(uint8_t* memory, size_t length) {
  return span_of(register_on_demand(device().pd, memory, length));
}

Span within_the_implicit_region(uint8_t* memory, size_t length) {
  const auto mr = register_on_demand(device().pd, nullptr, SIZE_MAX);
  return {reinterpret_cast<uintptr_t>(memory), static_cast<uint32_t>(length), mr->lkey, mr->rkey};
}

const Parameter<Span (*)(uint8_t*, size_t)> registered{
    {"pinned", pinned},
    {"iova", at_an_iova},
    {"rereg", moved_there},
    {"on_demand", on_demand, {paged_messages}},
    {"implicit", within_the_implicit_region, {paged_messages, implicit_paging}}};

constexpr size_t piece = 100;  // More than any device carries in a completion.

Transfer piece_at(const Connection& link, const Span& region, uint8_t* memory, size_t offset) {
  return local_transfers(link, region.slice(static_cast<int64_t>(offset), piece), memory + offset);
}

void map_file_page(uint8_t* address, int file, size_t page) {
  if (mmap(address, pages(1), read_write, MAP_SHARED | MAP_FIXED, file,
           static_cast<off_t>(pages(page))) == MAP_FAILED) {
    require(-1, "mmap");
  }
}

// A child that shares the pages until it is asked about them.
class Witness {
 public:
  Witness(const uint8_t* memory, size_t length) {
    const Bytes before = bytes_at(memory, length);
    std::array<int, 2> ends{};
    require(pipe2(ends.data(), O_CLOEXEC), "pipe2");
    child_ = fork();
    if (child_ == 0) {
      close(ends[1]);
      char nothing = 0;
      const bool asked = ::read(ends[0], &nothing, 1) == 0;
      _exit(asked && std::memcmp(memory, before.data(), length) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    close(ends[0]);
    asking_end_ = ends[1];
    SETUP_GT(child_, 0);
  }
  ~Witness() {
    if (asking_end_ >= 0) finds_its_copy_unchanged();
  }
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;

  bool finds_its_copy_unchanged() {
    close(std::exchange(asking_end_, -1));
    int status = -1;
    TEMP_FAILURE_RETRY(waitpid(child_, &status, 0));
    return status == 0;
  }

 private:
  pid_t child_;
  int asking_end_;
};

}  // namespace

CASE(
    untouched_pages_take_data,
    must(
        "Data that the device puts into pages that nothing has touched is what the CPU then reads"),
    basis(covers), each(registered)) {
  uint8_t* memory = map_pages(pages(3));

  const Span region = (*registered)(memory, pages(3));

  EXPECT_THAT(local_transfers(connect(usual_qp()), region, memory), MovesTheData());
}

CASE(pages_that_were_only_read_become_private,
     must("Data for a page that was only read lands in that page, and in no other such page"),
     basis(covers), each(registered.only({"pinned", "rereg", "on_demand"}))) {
  uint8_t* memory = map_absent_pages(pages(3));
  SETUP_THAT(bytes_at(memory, pages(3)), Holds(zeros(pages(3))));
  const Span region = (*registered)(memory, pages(2));

  EXPECT_THAT(piece_at(connect(usual_qp()), region, memory, 0), MovesTheData());

  EXPECT_THAT(bytes_at(memory + pages(1), pages(2)), Holds(zeros(pages(2))));
}

CASE(
    pages_shared_with_a_child_are_copied_first,
    should("Data for pages that were registered after a fork reaches the parent and not the child"),
    basis(any_memory), each(registered.only({"pinned", "rereg", "on_demand"}))) {
  const auto link =
      connect(usual_qp());  // First, or a far process would inherit the witness's pipe.
  uint8_t* memory = map_pages(pattern(pages(2)));
  Witness child(memory, pages(2));

  const Span region = (*registered)(memory, pages(2));

  EXPECT_THAT(local_transfers(link, region, memory), MovesTheData());
  EXPECT_TRUE(child.finds_its_copy_unchanged());
}

CASE(holes_of_a_shared_file_take_data,
     should("Data for the unwritten part of a shared file in memory can be read from the file"),
     basis(any_memory), each(registered.only({"pinned", "on_demand"}))) {
  const int file = file_holding(pattern(1));
  require(ftruncate(file, static_cast<off_t>(pages(3))), "ftruncate");
  uint8_t* memory = map_pages(pages(3), MAP_SHARED, file);
  const Span region = (*registered)(memory, pages(3));

  ASSERT_THAT(local_transfers(connect(usual_qp()), region, memory), MovesTheData());

  EXPECT_THAT(contents_of_file(file, pages(3)), Holds(bytes_at(memory, pages(3))));
}

CASE(a_read_only_region_follows_the_first_store,
     should("A region without write rights over untouched pages sends what the CPU stores later"),
     basis(practice("programs register a send buffer first, and fill it afterwards"))) {
  uint8_t* memory = map_pages(pages(2));
  const auto mr = register_memory(device().pd, memory, pages(2), 0);

  fill(memory, pattern(pages(2)));

  EXPECT_THAT(Transfer(connect(usual_qp()), Use::send, span_of(mr), memory), MovesTheData());
}

CASE(an_unaligned_region_ends_in_one_more_page,
     must("An unaligned region of a power of two of pages, or one more, works at both its ends"),
     basis(covers), each(registered.only({"pinned", "iova", "rereg", "on_demand"}))) {
  const auto link = connect(usual_qp());
  // At most 512 pages of 4 KiB, which fill one page of a device's translation table.
  for (const size_t count : {1, 4, 15, 16, 64, 512}) {
    const size_t length = std::min(pages(count), huge_page), offset = pages(1) - 7;
    const Scope scope;
    uint8_t* memory = map_absent_pages(offset + length) + offset;

    const Span region = (*registered)(memory, length);

    ASSERT_THAT(piece_at(link, region, memory, length - piece), MovesTheData()) << count;
    ASSERT_THAT(piece_at(link, region, memory, 0), MovesTheData()) << count;
  }
}

CASE(pages_keep_the_order_of_the_mapping,
     must("A region whose pages are those of a file in another order is filled in address order"),
     basis(covers), each(registered.only({"pinned", "on_demand"}))) {
  // Runs that a driver may merge, and neighbours that it must not.
  constexpr std::array<size_t, 8> order{4, 5, 6, 3, 2, 0, 1, 7};
  const int file = file_holding(zeros(pages(order.size())));
  uint8_t* memory = map_pages(pages(order.size()));
  for (size_t i = 0; i < order.size(); ++i) map_file_page(memory + pages(i), file, order.at(i));

  const Span region = (*registered)(memory + 1, pages(order.size()) - 2);

  EXPECT_THAT(local_transfers(connect(usual_qp()), region, memory + 1), MovesTheData());
}

CASE(a_page_may_appear_twice,
     should("A region that maps one page twice in a row carries a message across the seam"),
     basis(practice("ring buffers map their memory twice, so that no message wraps"))) {
  const int file = file_holding(zeros(pages(1)));
  uint8_t* memory = map_pages(pages(2));
  map_file_page(memory, file, 0);
  map_file_page(memory + pages(1), file, 0);

  const Span region = pinned(memory, pages(2));

  EXPECT_THAT(piece_at(connect(usual_qp()), region, memory, pages(1) - piece / 2), MovesTheData());
}

CASE(
    transparent_huge_pages_join_up,
    should("A region from inside one transparent huge page to inside the third works at each seam"),
    basis(any_memory), needs(locked_memory(6)),
    each(registered.only({"pinned", "iova", "on_demand"}))) {
  constexpr size_t start = huge_page - 70001, length = huge_page + 150000;
  uint8_t* memory = map_transparent_huge_pages(3) + start;
  const auto link = connect(usual_qp());

  const Span region = (*registered)(memory, length);

  const size_t seam = huge_page - start - piece / 2;
  for (const size_t offset : {size_t{0}, seam, length / 2, seam + huge_page, length - piece}) {
    ASSERT_THAT(piece_at(link, region, memory, offset), MovesTheData()) << "offset " << offset;
  }
}

CASE(small_pages_may_surround_a_huge_one,
     should("A region of small pages, a transparent huge page and small pages works at each seam"),
     basis(any_memory)) {
  uint8_t* first = map_transparent_huge_pages(3);
  require(madvise(first, huge_page, MADV_NOHUGEPAGE), "madvise");
  require(madvise(first + 2 * huge_page, huge_page, MADV_NOHUGEPAGE), "madvise");
  uint8_t* memory = first + huge_page - pages(3);
  const size_t length = huge_page + pages(6);
  const auto link = connect(usual_qp());

  const Span region = pinned(memory, length);

  const size_t seam = pages(3) - piece / 2;
  for (const size_t offset : {size_t{0}, seam, length / 2, seam + huge_page, length - piece}) {
    ASSERT_THAT(piece_at(link, region, memory, offset), MovesTheData()) << "offset " << offset;
  }
}
