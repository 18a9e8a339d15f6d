// Importing a context, a PD or a region, which is how processes share them.
#include "../mr/pages.h"
#include "../mr/transfer.h"
#include "imports.h"

using namespace conform;

namespace {

constexpr size_t length = 500;

}  // namespace

CASE(an_import_succeeds_or_is_declined,
     should("Importing a context, a PD and a region succeeds or gives EOPNOTSUPP, and the "
            "originals work on after the imports have ended"),
     basis(man("ibv_import_pd.3", "unimporting undoes the import and leaves the kernel's object"),
           practice("programs learn whether a device can share objects by trying"))) {
  const auto link = connect(rc);
  const auto memory = link.qp.expose(zeros(length));
  const auto granted_or_declined = Succeeds() || FailsWith(EOPNOTSUPP);

  {
    const Scope ends_the_imports;
    const auto imported = import_context();
    ibv_context* context = imported ? imported : device().context;
    const auto pd = import_pd(context, link.qp.pd()->handle);
    const auto mr = import_mr(pd ? pd.get() : link.qp.pd(), memory.mr()->handle);
    EXPECT_THAT(imported, granted_or_declined);
    EXPECT_THAT(pd, granted_or_declined);
    EXPECT_THAT(mr, granted_or_declined);
  }

  EXPECT_THAT(all_transfers(link, memory, memory.data()), MovesTheData());
}

CASE(another_kind_of_file_is_refused,
     should("ibv_import_device returns NULL and sets errno for a file that is no RDMA device"),
     basis(man("ibv_import_device.3", "it takes a context's cmd_fd, and gives NULL on failure")),
     tags("library")) {
  const int fd = file_holding(zeros(1));
  errno = 0;

  const Status refusal = own(ibv_import_device(fd));

  EXPECT_THAT(refusal, Fails());
  EXPECT_GT(refusal.saved_errno(), 0);
}

CASE(an_imported_region_is_the_original,
     must("In another process, an imported region has the original's keys and length, and no "
          "address"),
     basis(imports_a_region), needs(importing)) {
  const Buffer memory(device().pd, zeros(length), {.access = remote_access()});
  const auto body = [original = *memory.mr().get()] {
    const auto mr = import_mr(import_into_new_context(original.pd), original.handle);

    ASSERT_THAT(mr, Succeeds());
    EXPECT_TRUE(mr->lkey == original.lkey && mr->rkey == original.rkey);
    EXPECT_EQ(mr->length, length);
    EXPECT_EQ(mr->addr, nullptr);
  };
  EXPECT_THAT(in_child_process(body), Returned());
}

CASE(a_shared_pd_joins_two_processes,
     must("A region that another process registers in an imported PD serves the owner's QPs"),
     basis(imports_a_pd, imports_a_region), needs(importing)) {
  const auto link = connect(rc);
  uint8_t* memory = map_pages(length, MAP_SHARED | MAP_ANONYMOUS);
  auto* handle = reinterpret_cast<uint32_t*>(map_pages(pages(1), MAP_SHARED | MAP_ANONYMOUS));
  const auto body = [=, pd = link.qp.pd(), access = remote_access()] {
    const auto mr = own(ibv_reg_mr(import_into_new_context(pd), memory, length, access));
    ASSERT_THAT(mr, Succeeds());
    *handle = mr->handle;
  };
  ASSERT_THAT(in_child_process(body), Returned());

  const auto mr = own(ibv_import_mr(link.qp.pd(), *handle));

  ASSERT_THAT(mr, Succeeds());
  const Span whole{reinterpret_cast<uintptr_t>(memory), length, mr->lkey, mr->rkey};
  EXPECT_THAT(all_transfers(link, whole, memory), MovesTheData());
}

CASE(the_importer_may_destroy,
     must("A region and its PD can be destroyed through imports, and the originals unimported"),
     basis(man("ibv_import_mr.3", "one user deregisters the MR, and the others unimport it"),
           man("ibv_import_pd.3", "one user deallocates the PD, and the others unimport it")),
     needs(importing)) {
  const auto original_pd = alloc_pd();
  const auto original = own(ibv_reg_mr(original_pd, map_pages(length), length, 0));
  require(original, "ibv_reg_mr");
  const auto pd = import_into_new_context(original_pd);
  const auto mr = import_mr(pd, original->handle);
  ASSERT_THAT(mr, Succeeds());

  ASSERT_THAT(ibv_dereg_mr(mr.release()), Succeeds());
  ibv_unimport_mr(original.release());

  ASSERT_THAT(ibv_dealloc_pd(pd.release()), Succeeds());
  ibv_unimport_pd(original_pd.release());
}
