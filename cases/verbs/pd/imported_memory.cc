// Device memory that a second context has imported.
#include "../features/device_buffers.h"
#include "imports.h"

using namespace conform;

namespace {

const Source imports_memory = man("ibv_import_dm.3", "returns the DM that has that handle");

// Unimported when the case ends, unless it is released.
Owned<ibv_dm> import_dm(ibv_context* context, const ibv_dm* original) {
  auto dm = own(ibv_import_dm(context, original->handle), Stage::memory, [](ibv_dm* imported) {
    ibv_unimport_dm(imported);
    return 0;
  });
  if (dm.status().not_supported()) unsupported("the device imports no memory");
  ASSERT_THAT(dm, Succeeds());
  return dm;
}

Owned<ibv_dm> import_dm(const ibv_dm* original) {
  const auto context = import_context();
  require(context, "ibv_import_device");
  return import_dm(context, original);
}

}  // namespace

CASE(another_process_writes_to_it,
     must("What another process copies to imported device memory is what the owner reads"),
     basis(imports_memory, copies), needs(importing, device_memory)) {
  const auto dm = dm_holding(zeros(dm_bytes));
  const auto body = [&] {
    ASSERT_THAT(ibv_memcpy_to_dm(import_dm(dm), 64, pattern(32).data(), 32), Succeeds());
  };

  ASSERT_THAT(in_child_process(body), Returned());

  EXPECT_THAT(contents_of(dm), Holds(zeros(dm_bytes).with(64, pattern(32))));
}

CASE(it_has_the_originals_length,
     should("An import ends where the original does, although the device rounds sizes up"),
     basis(imports_memory, copies), needs(importing, device_memory)) {
  const auto imported = import_dm(dm_holding(pattern(100)));
  Bytes sink = zeros(4);

  EXPECT_THAT(ibv_memcpy_from_dm(sink.data(), imported, 96, 4), Succeeds());
  EXPECT_THAT(ibv_memcpy_from_dm(sink.data(), imported, 100, 4), Fails());
}

CASE(it_can_be_registered,
     should("A region of imported device memory, in an imported PD, serves the owner's QPs"),
     basis(imports_memory, imports_a_pd, zero_based), needs(importing, device_memory, rc_qp)) {
  const auto [qp, peer] = connect(rc);
  const auto pd = import_into_new_context(device().pd);
  const auto sink = peer.receive_into(zeros(96));

  const auto mr =
      register_second_half(import_dm(pd->context, dm_holding(pattern(dm_bytes))), 0, pd);

  ASSERT_THAT(qp.post(send(from_offset(mr, 0, 96))), Accepted());
  ASSERT_THAT(peer.next_receive_completion(), Received(96));
  EXPECT_THAT(sink, Holds(pattern(dm_bytes).slice(dm_bytes / 2, 96)));
}

CASE(its_region_can_be_imported,
     must("An imported region of device memory has the original's keys and length"),
     basis(imports_a_region), needs(importing, device_memory)) {
  const auto original = register_second_half(dm_holding(zeros(dm_bytes)));

  const auto mr = import_mr(import_into_new_context(device().pd), original->handle);

  ASSERT_THAT(mr, Succeeds());
  EXPECT_TRUE(mr->lkey == original->lkey && mr->rkey == original->rkey);
  EXPECT_EQ(mr->length, dm_bytes / 2);
}

CASE(the_importer_may_free_it,
     must("Device memory can be freed through an import, and the original unimported"),
     basis(man("ibv_import_dm.3", "one user frees the DM, and the others unimport it")),
     needs(importing, device_memory)) {
  const auto original = dm_holding(zeros(dm_bytes));
  const auto imported = import_dm(original);

  ASSERT_THAT(ibv_free_dm(imported.release()), Succeeds());

  ibv_unimport_dm(original.release());
}
