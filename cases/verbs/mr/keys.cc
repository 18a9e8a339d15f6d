// Many regions, and the keys that tell them apart.
#include "conform/conform.h"
#include "pages.h"
#include "rules.h"
#include "transfer.h"

using namespace conform;

namespace {

const Source keys_name_a_region =
    man("ibv_reg_mr.3", "work requests name an MR by its lkey, and peers by its rkey");

}  // namespace

CASE(live_regions_have_different_keys,
     must("No two live regions of a PD on different memory have the same lkey or rkey"),
     basis(ib_index_is_unique, iwarp_key_names_one_object)) {
  constexpr size_t count = 300;  // More than the 8 bits of a key that are not an index.
  uint8_t* memory = map_pages(count * 8);
  std::set<uint32_t> lkeys, rkeys;

  for (size_t i = 0; i < count; ++i) {
    const auto mr = register_memory(device().pd, memory + 8 * i, 8, remote_access());
    lkeys.insert(mr->lkey);
    rkeys.insert(mr->rkey);
  }

  EXPECT_EQ(lkeys.size(), count);
  EXPECT_EQ(rkeys.size(), count);
}

CASE(a_recycled_key_reaches_the_new_memory,
     must("After many regions have come and gone, a new region's keys reach its own memory"),
     basis(keys_name_a_region)) {
  const auto link = connect(usual_qp());
  const auto old_memory = Buffer::unregistered(zeros(200)),
             memory = Buffer::unregistered(zeros(200));
  for (int round = 0; round < 300; ++round) {
    const auto old = register_memory(link.qp.pd(), old_memory.data(), 200, remote_access());
    // So that the device has the translation in its caches.
    if (round == 299) {
      SETUP_THAT(all_transfers(link, span_of(old), old_memory.data()), MovesTheData());
    }
    ASSERT_THAT(old.destroy(), Succeeds());
  }
  old_memory.assign(zeros(200));

  const auto mr = own(ibv_reg_mr(link.qp.pd(), memory.data(), 200, remote_access()));

  ASSERT_THAT(mr, Succeeds());
  EXPECT_THAT(all_transfers(link, span_of(mr), memory.data()), MovesTheData());
  EXPECT_THAT(old_memory, Unchanged());
}

CASE(threads_may_register_at_once,
     should("Threads that register and deregister in one PD at once all get working regions"),
     basis(practice("libibverbs is thread-safe")), tags("field-report")) {
  const auto link = connect(usual_qp());
  uint8_t* memory = map_pages(pages(4));
  std::vector<Background<Owned<ibv_mr>>> threads;

  for (size_t i = 0; i < 4; ++i) {
    threads.push_back(
        in_background([pd = link.qp.pd(), at = memory + pages(i), access = usual_access()] {
          for (int round = 0;; ++round) {
            auto mr = own(ibv_reg_mr(pd, at, 200, access));
            if (!mr || round == 30) return mr;
            EXPECT_THAT(mr.destroy(), Succeeds());
          }
        }));
  }

  for (size_t i = 0; i < 4; ++i) {
    const auto mr = threads[i].result();
    ASSERT_THAT(mr, Succeeds());
    ASSERT_THAT(Transfer(link, placing_on(link), span_of(mr), memory + pages(i)), MovesTheData());
  }
}
