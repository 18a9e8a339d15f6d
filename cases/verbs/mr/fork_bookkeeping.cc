// Registration after ibv_fork_init, which may withhold registered pages from children.
#include "conform/conform.h"
#include "pages.h"
#include "rules.h"
#include "transfer.h"

using namespace conform;

namespace {

const Source only_while_registered =
    practice("a child inherits all of its parent's memory that is not registered");

bool inherited(uint8_t* memory, size_t length) {
  // Touching the memory could crash and leave a crash report. msync only says whether it is mapped.
  auto* mapped = map_pages(1, MAP_SHARED | MAP_ANONYMOUS);
  SETUP_THAT(in_child_process([=] { *mapped = msync(memory, length, MS_ASYNC) == 0 ? 1 : 0; }),
             Returned());
  return *mapped != 0;
}

}  // namespace

CASE(regions_may_share_pages,
     must("After ibv_fork_init, unaligned regions that share pages can be registered and used"),
     basis(man("ibv_reg_mr.3", "the MR starts at addr and has the size length"),
           man("ibv_fork_init.3", "with fork support, the library keeps track of every region"),
           ib_regions_are_separate, iwarp_regions_are_separate),
     needs(fresh_process), tags("field-report")) {
  require(ibv_fork_init(), "ibv_fork_init");
  const auto link = connect(usual_qp());
  uint8_t* memory = map_pages(pages(3));

  const auto first = own(ibv_reg_mr(link.qp.pd(), memory + 1, pages(1), usual_access()));
  const auto second = own(ibv_reg_mr(link.qp.pd(), memory + 200, pages(2), usual_access()));

  ASSERT_THAT(first, Succeeds());
  ASSERT_THAT(second, Succeeds());
  ASSERT_THAT(first.destroy(), Succeeds());
  EXPECT_THAT(all_transfers(link, span_of(second), memory + 200), MovesTheData());
}

CASE(
    deregistered_memory_is_inherited_again,
    should("After ibv_fork_init, a child inherits memory whose regions have all been deregistered"),
    basis(only_while_registered), needs(fresh_process), tags("field-report")) {
  require(ibv_fork_init(), "ibv_fork_init");
  uint8_t* memory = map_pages(pages(4));
  const auto outer = register_memory(device().pd, memory, pages(3), local_access());
  const auto inner = register_memory(device().pd, memory + pages(1), 10, local_access());
  const auto across = register_memory(device().pd, memory + pages(2), pages(2), local_access());

  for (const auto& mr : {outer, across, inner}) ASSERT_THAT(mr.destroy(), Succeeds());

  EXPECT_TRUE(inherited(memory, pages(4)));
}

CASE(refused_memory_is_still_inherited,
     should("After ibv_fork_init, a child inherits memory whose registration was refused"),
     basis(only_while_registered), needs(fresh_process), tags("library")) {
  require(ibv_fork_init(), "ibv_fork_init");
  ibv_pd* pd = device().pd;
  uint8_t* with_bad_rights = map_pages(pages(1));
  uint8_t* with_a_hole = map_pages_around_a_hole();

  SETUP_THAT(own(ibv_reg_mr(pd, with_bad_rights, pages(1), IBV_ACCESS_REMOTE_WRITE)), Fails());
  SETUP_THAT(own(ibv_reg_mr(pd, with_a_hole, pages(3), IBV_ACCESS_LOCAL_WRITE)), Fails());

  EXPECT_TRUE(inherited(with_bad_rights, pages(1)));
  EXPECT_TRUE(inherited(with_a_hole, pages(1)));
}

CASE(part_of_a_huge_page_can_be_registered,
     must("With RDMAV_HUGEPAGES_SAFE and ibv_fork_init, a part of a huge page can be registered"),
     basis(man("ibv_fork_init.3", "this variable makes fork support respect the real page size")),
     needs(fresh_process)) {
  require(setenv("RDMAV_HUGEPAGES_SAFE", "1", 1), "setenv");
  require(ibv_fork_init(), "ibv_fork_init");
  uint8_t* memory = map_huge_pages(1) + pages(3);

  const auto mr = own(ibv_reg_mr(device().pd, memory, 100, IBV_ACCESS_LOCAL_WRITE));

  ASSERT_THAT(mr, Succeeds());
  EXPECT_THAT(mr.destroy(), Succeeds());
}

CASE(a_partly_unmapped_region_is_given_back,
     should("After ibv_fork_init, a region that has lost a page deregisters, and a child inherits "
            "the rest"),
     basis(only_while_registered), needs(fresh_process), tags("library")) {
  require(ibv_fork_init(), "ibv_fork_init");
  uint8_t* memory = map_pages(pattern(pages(3)));
  const auto mr = register_memory(device().pd, memory, pages(3), local_access());
  require(munmap(memory + pages(1), pages(1)), "munmap");

  ASSERT_THAT(mr.destroy(), Succeeds());

  EXPECT_TRUE(inherited(memory, pages(1)));
  EXPECT_TRUE(inherited(memory + pages(2), pages(1)));
}

CASE(an_overlapping_region_leaves_the_protection_alone,
     should("After ibv_fork_init, an overlapping region of any kind, once gone, has not changed "
            "what a child inherits of a pinned one"),
     basis(only_while_registered,
           man("ibv_fork_init.3", "registered memory stays safe across fork")),
     needs(fresh_process)) {
  require(ibv_fork_init(), "ibv_fork_init");
  ibv_pd* pd = device().pd;
  uint8_t* memory = map_pages(pattern(pages(2)));
  const auto pinned = register_memory(pd, memory, pages(1), local_access());
  const bool before = inherited(memory, pages(1));

  // A device refuses the kinds that it lacks, which must change nothing either.
  for (const unsigned access : {0U, unsigned{IBV_ACCESS_ON_DEMAND}}) {
    const Scope scope;
    own(ibv_reg_mr(pd, memory, pages(2), access));
    own(ibv_reg_mr_iova(pd, memory, pages(2), pages(16), access));
    if (const auto moved = own(ibv_reg_mr(pd, memory, pages(1), access)); moved.get()) {
      ibv_rereg_mr(moved, IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, memory + pages(1), pages(1), 0);
    }
#if CONFORM_RDMA_CORE >= 59
    if (!has(library_call("ibv_reg_mr_ex", 59))) continue;
    ibv_mr_init_attr request{.length = pages(2),
                             .access = static_cast<int>(access),
                             .comp_mask = IBV_REG_MR_MASK_ADDR,
                             .addr = memory};
    own(ibv_reg_mr_ex(pd, &request));
#endif
  }

  EXPECT_TRUE(inherited(memory, pages(1)) == before);
  ASSERT_THAT(pinned.destroy(), Succeeds());
  EXPECT_TRUE(inherited(memory, pages(2)));
}
