// Allocating device memory, and the limits of copies to and from it.
#include "../mr/pages.h"
#include "device_buffers.h"

using namespace conform;

namespace {

const Source has_a_limit = man("ibv_alloc_dm.3", "max_dm_size is the most that can be allocated");
const Source frees = man("ibv_alloc_dm.3", "ibv_free_dm frees the buffer");
const Source copies_may_fail = man("ibv_alloc_dm.3", "a copy returns 0, or why it failed");

const Parameter<uint64_t> offset_of_copy{{"over_the_end", dm_bytes - 4},
                                         {"wrapping", UINT64_MAX - 3}};

// A quarter leaves the rest to the device's other users, and five of them exceed the whole.
size_t quarter() { return advertised().max_dm_size / 4; }
constexpr int more_than_fit = 5;

Owned<ibv_dm> try_alloc(size_t length, ibv_context* context = device().context) {
  ibv_alloc_dm_attr request{.length = length};
  errno = 0;
  return own(ibv_alloc_dm(context, &request), Stage::memory, ibv_free_dm);
}

}  // namespace

CASE(buffers_are_separate, must("Each of several buffers keeps its own bytes"), basis(copies),
     needs(device_memory)) {
  std::vector<Owned<ibv_dm>> buffers;

  for (unsigned i = 0; i < 3; ++i) buffers.push_back(dm_holding(pattern(dm_bytes, i)));

  for (unsigned i = 0; i < 3; ++i)
    EXPECT_THAT(contents_of(buffers[i]), Holds(pattern(dm_bytes, i)));
}

CASE(a_buffer_may_span_pages,
     must("A buffer of a little more than two pages keeps bytes at its end and at each seam"),
     basis(copies), needs(device_memory)) {
  const size_t page = getpagesize(), length = 2 * page + 12;
  if (advertised().max_dm_size < length) unsupported("the device has too little memory");
  const auto dm = alloc_dm(length);
  ASSERT_THAT(dm, Succeeds());
  const std::array offsets{size_t{0}, page - 8, length - 16};

  for (const size_t offset : offsets) {
    ASSERT_THAT(ibv_memcpy_to_dm(dm, offset, pattern(16, offset).data(), 16), Succeeds());
  }

  for (const size_t offset : offsets) {
    Bytes seen = zeros(16);
    ASSERT_THAT(ibv_memcpy_from_dm(seen.data(), dm, offset, 16), Succeeds());
    EXPECT_THAT(seen, Holds(pattern(16, offset))) << "offset " << offset;
  }
}

CASE(an_unaligned_copy_is_exact_or_refused,
     must("A copy of odd offset and length that returns 0 has moved exactly its bytes"),
     basis(copies, copies_may_fail), needs(device_memory)) {
  const auto dm = dm_holding(pattern(dm_bytes));
  const Bytes part = pattern(7, 1);

  const Status copied = ibv_memcpy_to_dm(dm, 5, part.data(), part.size());

  record("result", copied);
  if (copied.ok()) {
    EXPECT_THAT(contents_of(dm), Holds(pattern(dm_bytes).with(5, part)));
  }
}

CASE(a_copy_stays_within_the_buffer, should("A copy from beyond the buffer gives a positive errno"),
     basis(copies, copies_may_fail), needs(device_memory), each(offset_of_copy)) {
  const auto dm = dm_holding(pattern(dm_bytes));
  uint8_t* refused = map_pages(1, MAP_SHARED | MAP_ANONYMOUS);

  // A copy that is let through crashes or not, as the mappings lie. In a child both look the same.
  in_child_process([&] {
    uint64_t sink = 0;
    *refused = ibv_memcpy_from_dm(&sink, dm, *offset_of_copy, sizeof sink) > 0;
  });

  EXPECT_TRUE(*refused != 0);
}

CASE(more_than_the_limit_is_refused,
     should("A buffer larger than max_dm_size is refused, with errno set"),
     basis(has_a_limit, man("ibv_alloc_dm.3", "a failure gives NULL, and sets errno")),
     needs(device_memory)) {
  for (const size_t length : {advertised().max_dm_size + 1, SIZE_MAX}) {
    EXPECT_THAT(try_alloc(length), RefusedWithACause());
  }
}

CASE(the_limit_can_be_reached,
     should("One buffer can have max_dm_size, and another is then refused with ENOMEM"),
     basis(has_a_limit, practice("UCX falls back on host memory when the device has none left")),
     needs(device_memory, exclusive_device), tags("disruptive")) {
  ASSERT_THAT(alloc_dm(advertised().max_dm_size), Succeeds());

  EXPECT_THAT(try_alloc(64), FailsWith(ENOMEM));
}

CASE(freed_memory_is_used_again,
     should("Buffers that are freed in turn can add up to more than the device has, and leave no "
            "mapping behind"),
     basis(frees), needs(device_memory, exclusive_device)) {
  require(alloc_dm(quarter()).destroy(), "ibv_free_dm");
  const size_t mappings = device_mappings();

  for (int i = 0; i < more_than_fit; ++i) {
    const auto dm = try_alloc(quarter());
    ASSERT_THAT(dm, Succeeds()) << "buffer " << i;
    ASSERT_THAT(dm.destroy(), Succeeds());
  }

  EXPECT_EQ(device_mappings(), mappings);
}

CASE(a_process_that_ends_returns_its_memory,
     should("Device memory that a process leaves allocated and registered is free after its end"),
     basis(practice("the kernel frees what a process leaves behind")),
     needs(device_memory, exclusive_device)) {
  const size_t length = quarter();
  require(alloc_dm(length).destroy(), "ibv_free_dm");
  const auto body = [length] {
    const auto context = open_context();
    const auto dm = try_alloc(length, context);
    ASSERT_THAT(dm, Succeeds());
    register_second_half(dm, 0, alloc_pd(context));
  };

  for (int i = 0; i < more_than_fit; ++i) ASSERT_THAT(in_child_process(body), Returned());
}
