// What ibv_rereg_mr keeps, what it gives up, and what repeated changes add up to.
#include "../lifetime/process_memory.h"
#include "../odp/on_demand.h"
#include "reregistration.h"

using namespace conform;

namespace {

constexpr size_t length = 5000;

Owned<ibv_mr> region_at(uint8_t* memory, size_t size, unsigned access = remote_access()) {
  return register_memory(device().pd, memory, size, access);
}

Transfer last_bytes_of(const Connection& link, const ibv_mr* mr) {
  const size_t offset = mr->length - 100;
  return local_transfers(link, span_of(mr).slice(static_cast<int64_t>(offset), 100),
                         static_cast<uint8_t*>(mr->addr) + offset);
}

}  // namespace

CASE(two_changes_keep_the_third_property,
     must("A change of any two of range, PD and rights leaves the third as it was"),
     basis(as_if_registered_anew), needs(rc_qp)) {
  const auto link = connect(rc);

  for (const int kept :
       {IBV_REREG_MR_CHANGE_TRANSLATION, IBV_REREG_MR_CHANGE_PD, IBV_REREG_MR_CHANGE_ACCESS}) {
    uint8_t* memory = map_pages(length);
    const bool same_rights = kept == IBV_REREG_MR_CHANGE_ACCESS;
    const auto mr =
        register_memory(kept == IBV_REREG_MR_CHANGE_PD ? device().pd : alloc_pd(),
                        kept == IBV_REREG_MR_CHANGE_TRANSLATION ? memory : map_pages(length),
                        length, same_rights ? remote_access() : unsigned{IBV_ACCESS_LOCAL_WRITE});

    ASSERT_THAT(reregister(mr, IBV_REREG_MR_FLAGS_SUPPORTED & ~kept, device().pd, memory, length,
                           same_rights ? 0 : remote_access()),
                Succeeds());

    ASSERT_THAT(all_transfers(link, span_of(mr), memory), MovesTheData()) << "kept " << kept;
  }
}

CASE(
    a_region_grows_and_shrinks_again_and_again,
    must("After each of many changes of length and alignment, the region's last bytes are reached"),
    basis(as_if_registered_anew), needs(rc_qp)) {
  const auto link = connect(rc);
  uint8_t* memory = map_pages(pages(131));
  const auto mr = region_at(memory, pages(1));
  size_t offset = 0;

  for (const size_t count : {2, 4, 5, 64, 3, 129, 1, 65, 16}) {
    offset = (offset + 1237) % pages(1);
    ASSERT_THAT(move_region(mr, memory + offset, pages(count)), Succeeds());

    ASSERT_THAT(last_bytes_of(link, mr), MovesTheData()) << count << " pages";
  }
}

CASE(a_shrunken_region_gives_up_its_tail,
     must("After a region has shrunk, a Read of the bytes that it no longer covers fails"),
     basis(as_if_registered_anew), needs(rdma_read)) {
  uint8_t* memory = map_pages(pattern(pages(4)));
  const auto mr = region_at(memory, pages(4));

  ASSERT_THAT(move_region(mr, memory, 200), Succeeds());

  EXPECT_THAT(Transfer(connect(rc), Use::read_source, span_of(mr).slice(200, 100), memory + 200),
              EndsInError());
}

CASE(the_old_pd_loses_the_region,
     must("After a change of PD, a Read through a QP of the old PD fails"),
     basis(as_if_registered_anew), needs(rdma_read)) {
  const auto link = connect(rc);
  uint8_t* memory = map_pages(pattern(length));
  const auto mr = region_at(memory, length);
  SETUP_THAT(Transfer(link, Use::read_source, span_of(mr), memory), MovesTheData());

  ASSERT_THAT(reregister(mr, IBV_REREG_MR_CHANGE_PD, alloc_pd(), nullptr, 0, 0), Succeeds());

  EXPECT_THAT(Transfer(link, Use::read_source, span_of(mr), memory), EndsInError());
}

CASE(a_move_adds_no_right,
     must("A region without remote read still refuses a Read after its range has changed"),
     basis(as_if_registered_anew), needs(rdma_read)) {
  uint8_t* memory = map_pages(pattern(length));
  const auto mr = region_at(map_pages(length), length, IBV_ACCESS_LOCAL_WRITE);

  ASSERT_THAT(move_region(mr, memory, length), Succeeds());

  EXPECT_THAT(Transfer(connect(rc), Use::read_source, span_of(mr), memory), EndsInError());
}

CASE(an_added_write_right_reaches_private_pages,
     must("If a region of a private file mapping is made writable, data lands in the mapping and "
          "not in the file"),
     basis(as_if_registered_anew), needs(rc_qp)) {
  const int file = file_holding(pattern(length));
  uint8_t* memory = map_pages(length, MAP_PRIVATE, file);
  const auto mr = region_at(memory, length, 0);

  const Status changed = change_rights(mr, remote_access());

  // Linux may refuse, since the pages were pinned only for reading.
  if (changed.ok()) {
    EXPECT_THAT(all_transfers(connect(rc), span_of(mr), memory), MovesTheData());
  }
  EXPECT_THAT(contents_of_file(file, length), Holds(pattern(length)));
}

CASE(read_only_memory_gains_no_write_right,
     should("ibv_rereg_mr refuses to make a region of read-only memory writable"),
     basis(as_if_registered_anew)) {
  // Private, because Linux 6.1 cannot pin a read-only shared mapping at all.
  uint8_t* memory = map_pages(length, MAP_PRIVATE, file_holding(pattern(length)));
  require(mprotect(memory, length, PROT_READ), "mprotect");
  const auto mr = region_at(memory, length, 0);

  EXPECT_THAT(change_rights(mr, IBV_ACCESS_LOCAL_WRITE), Fails());
}

CASE(the_old_range_is_unpinned,
     should("A region that moved several times and was deregistered leaves no page pinned"),
     basis(as_if_registered_anew)) {
  uint8_t* memory = map_pages(pages(32));
  ibv_pd* pd = device().pd;
  const long before = pinned_kibibytes();
  const auto mr = register_memory(pd, memory, pages(8), IBV_ACCESS_LOCAL_WRITE);

  for (const size_t count : {7, 32, 1}) {
    ASSERT_THAT(move_region(mr, memory, pages(count)), Succeeds());
  }
  ASSERT_THAT(mr.destroy(), Succeeds());

  EXPECT_EQ(pinned_kibibytes() - before, 0);
}

CASE(regions_work_after_a_failed_change,
     should("After a failed change and the region's deregistration, new regions of its size work"),
     basis(man("ibv_rereg_mr.3", "after a failure the region still has to be deregistered")),
     needs(rc_qp)) {
  const auto link = connect(rc);
  const auto failed = region_at(map_pages(pages(3)), pages(3));
  SETUP_THAT(move_region(failed, map_pages_around_a_hole(), pages(3)), Fails());
  ASSERT_THAT(failed.destroy(), Succeeds());

  for (int i = 0; i < 8; ++i) {
    ASSERT_THAT(last_bytes_of(link, region_at(map_pages(pages(3)), pages(3))), MovesTheData());
  }
}

CASE(a_region_changes_between_pinned_and_on_demand,
     should("A region that ibv_rereg_mr makes on-demand, and then pinned again, carries data"),
     basis(as_if_registered_anew), needs(paged_messages)) {
  const auto link = connect(rc);
  const auto mr = region_at(map_pages(length), length, local_access());

  for (const unsigned paging : {unsigned{IBV_ACCESS_ON_DEMAND}, 0U}) {
    ASSERT_THAT(change_rights(mr, local_access() | paging), Succeeds());

    ASSERT_THAT(last_bytes_of(link, mr), MovesTheData());
  }
}
