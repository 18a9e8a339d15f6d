// Prefetching with ibv_advise_mr.
#include "conform/conform.h"
#include "on_demand.h"

using namespace conform;

namespace {

constexpr auto for_reading = IBV_ADVISE_MR_ADVICE_PREFETCH;
constexpr auto for_writing = IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
constexpr auto without_faults = IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT;
constexpr uint32_t flush = IBV_ADVISE_MR_FLAG_FLUSH;

struct Region {
  explicit Region(unsigned access = local_access(), ibv_pd* pd = device().pd)
      : mr(register_on_demand(pd, memory, pages(4), access)) {}

  uint8_t* memory = map_absent_pages(pages(4));
  Owned<ibv_mr> mr;
};

Status advise(ibv_advise_mr_advice advice, const Span& span, uint32_t flags = flush) {
  ibv_sge entry = span.sge();
  return ibv_advise_mr(device().pd, advice, flags, &entry, 1);
}

Need advice_of(const char* name, ibv_advise_mr_advice advice) {
  return capability(name, [advice] {
    require_paging(IBV_ODP_SUPPORT);
    if (advise(advice, span_of(Region().mr)).not_supported()) {
      unsupported("the device does not take this advice");
    }
  });
}
const Need prefetch = advice_of("prefetch", for_writing);
const Need prefetch_without_faults = advice_of("prefetch_without_faults", without_faults);

const Parameter<ibv_advise_mr_advice> advice{
    {"read", for_reading, {prefetch}},
    {"write", for_writing, {prefetch}},
    {"no_fault", without_faults, {prefetch_without_faults}}};
const Parameter<uint32_t> flags{{"flush", flush}, {"deferred", 0}};

struct Mistake {
  Status (*make)();
  std::vector<int> listed_errors;
};

Status beyond_the_region() { return advise(for_reading, span_of(Region().mr).slice(0, pages(5))); }
Status with_an_unmapped_page() {
  const Region region;
  require(munmap(region.memory + pages(1), pages(1)), "munmap");
  return advise(for_reading, span_of(region.mr));
}
Status with_a_stale_key() {
  const Region region;
  const Span span = span_of(region.mr);
  require(region.mr.destroy(), "ibv_dereg_mr");
  return advise(for_reading, span);
}
Status in_another_pd() {
  return advise(for_reading, span_of(Region(local_access(), alloc_pd()).mr));
}
Status without_write_access() { return advise(for_writing, span_of(Region(0).mr)); }
Status with_an_unknown_flag() { return advise(for_reading, span_of(Region().mr), 1U << 31); }

const Parameter<Mistake> mistake{{"beyond_the_region", {beyond_the_region, {EFAULT}}},
                                 {"unmapped", {with_an_unmapped_page, {EFAULT}}},
                                 {"stale_key", {with_a_stale_key, {EFAULT, ENOENT}}},
                                 {"other_pd", {in_another_pd, {EFAULT, EPERM, ENOENT, EINVAL}}},
                                 {"read_only", {without_write_access, {EFAULT, EPERM}}},
                                 {"unknown_flag", {with_an_unknown_flag, {EINVAL}}}};

Expectation<Status> ReturnsOneOf(const std::vector<int>& errors) {
  std::string names;
  for (const int error : errors) names += (names.empty() ? "" : " or ") + errno_symbol(error);
  return expectation<Status>(names, [errors](const Status& status) {
    return std::ranges::count(errors, status.returned()) != 0;
  });
}

}  // namespace

CASE(advice_changes_no_data,
     must("Advice on an on-demand region succeeds, keeps its contents and leaves it working"),
     basis(man("ibv_advise_mr.3", "any range of an on-demand MR may be prefetched, as a hint")),
     needs(paged_messages), each(advice, flags)) {
  const auto link = connect(rc);
  const Region region;
  fill(region.memory, pattern(pages(2)));

  ASSERT_THAT(advise(*advice, span_of(region.mr).slice(10, pages(3)), *flags), Succeeds());

  EXPECT_THAT(bytes_at(region.memory, pages(2)), Holds(pattern(pages(2))));
  EXPECT_THAT(local_transfers(link, span_of(region.mr), region.memory), MovesTheData());
}

CASE(a_flushed_prefetch_brings_pages_in,
     should(
         "When a flushed prefetch for writing returns, the pages of all its entries are resident"),
     basis(man("ibv_advise_mr.3", "prefetching pages memory in; the flag makes the call wait")),
     needs(prefetch)) {
  const Region one, other;
  std::array entries{span_of(one.mr).sge(), span_of(other.mr).sge()};

  ASSERT_THAT(ibv_advise_mr(device().pd, for_writing, flush, entries.data(), 2), Succeeds());

  EXPECT_EQ(resident_pages(one.memory, pages(4)), 4);
  EXPECT_EQ(resident_pages(other.memory, pages(4)), 4);
}

CASE(no_fault_brings_no_page_in, must("A prefetch without faults leaves absent pages absent"),
     basis(man("ibv_advise_mr.3", "this advice gives the device the present pages, with no fault")),
     needs(prefetch_without_faults)) {
  const Region region;
  SETUP_EQ(resident_pages(region.memory, pages(4)), 0);

  ASSERT_THAT(advise(without_faults, span_of(region.mr)), Succeeds());

  EXPECT_EQ(resident_pages(region.memory, pages(4)), 0);
}

CASE(reading_needs_no_write_access,
     must("A region without write access can be prefetched for reading"),
     basis(man("ibv_advise_mr.3", "only the advice for writing needs a writable MR")),
     needs(prefetch)) {
  const Region region(0);
  fill(region.memory, pattern(pages(4)));

  EXPECT_THAT(advise(for_reading, span_of(region.mr)), Succeeds());
}

CASE(a_mistake_gives_its_errno,
     must("Flushed advice with a bad range, key or flag returns an errno that is listed for it"),
     basis(man("ibv_advise_mr.3", "each errno is listed with its causes")), needs(prefetch),
     each(mistake)) {
  EXPECT_THAT(mistake->make(), ReturnsOneOf(mistake->listed_errors));
}

CASE(a_pinned_region_takes_no_advice,
     should("ibv_advise_mr returns an errno for a region that is not on-demand"),
     basis(man("ibv_advise_mr.3",
               "the keys have to be of on-demand MRs; the verb may be missing"))) {
  const Buffer pinned(device().pd, zeros(100));

  EXPECT_THAT(advise(for_reading, pinned), ReturnsPositiveErrno());
}

CASE(a_windows_key_takes_no_advice,
     must("Flushed advice for the key of a window returns an errno that is listed for it"),
     basis(man("ibv_advise_mr.3", "a window gives EINVAL, and a key that is no MR's other errnos")),
     needs(prefetch, type1_windows)) {
  const Region region;
  const auto window = alloc_mw(IBV_MW_TYPE_1);

  EXPECT_THAT(advise(for_reading, span_of(region.mr).with_lkey(window->rkey)),
              ReturnsOneOf({EINVAL, EFAULT, ENOENT}));
}

CASE(a_prefetch_keeps_to_its_range,
     should("A prefetch of one page in a region leaves the other pages absent"),
     basis(man("ibv_advise_mr.3", "the advice is about the ranges that the SGEs name")),
     needs(prefetch)) {
  const Region region;

  ASSERT_THAT(advise(for_writing, span_of(region.mr).slice(pages(2), pages(1))), Succeeds());

  EXPECT_EQ(resident_pages(region.memory + pages(2), pages(1)), 1);
  EXPECT_EQ(resident_pages(region.memory, pages(4)), 1);
}

CASE(a_deferred_prefetch_happens,
     should("A prefetch without the flush flag brings its pages in later"),
     basis(man("ibv_advise_mr.3", "without the flag the driver may put the work off")),
     needs(prefetch)) {
  const Region region;

  ASSERT_THAT(advise(for_writing, span_of(region.mr), 0), Succeeds());

  EXPECT_TRUE(eventually([&] { return resident_pages(region.memory, pages(4)) == 4; }));
}
