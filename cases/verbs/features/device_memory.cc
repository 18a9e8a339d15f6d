// Memory on the device: copying to it, and using it in requests.
#include "device_buffers.h"

using namespace conform;

CASE(copies_honour_their_offset,
     must("A copy to device memory changes just its own range, and a copy back returns it"),
     basis(copies), needs(device_memory)) {
  const auto dm = dm_holding(pattern(dm_bytes));
  const Bytes part = pattern(20, 1);

  ASSERT_THAT(ibv_memcpy_to_dm(dm, 68, part.data(), part.size()), Succeeds());

  EXPECT_THAT(contents_of(dm, 8), Holds(pattern(dm_bytes).with(68, part).slice(8, dm_bytes - 8)));
}

CASE(a_region_is_zero_based,
     must("A Send from a region of device memory takes its bytes by their offset in the region"),
     basis(zero_based), needs(device_memory, rc_qp)) {
  const auto [qp, peer] = connect(rc);
  const auto mr = register_second_half(dm_holding(pattern(dm_bytes)));
  const auto sink = peer.receive_into(zeros(96));

  ASSERT_THAT(qp.post(send(Span{.address = 16, .length = 96, .lkey = mr->lkey})), Accepted());

  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND));
  ASSERT_THAT(peer.next_receive_completion(), Received(96));
  EXPECT_THAT(sink, Holds(pattern(dm_bytes).slice(dm_bytes / 2 + 16, 96)));
}

CASE(a_receive_lands_in_device_memory,
     must("What a receive placed in device memory is what a copy back returns"),
     basis(zero_based, copies), needs(device_memory, rc_qp)) {
  const auto [qp, peer] = connect(rc);
  const auto dm = dm_holding(zeros(dm_bytes));
  const Span sink{.address = 16, .length = 96, .lkey = register_second_half(dm)->lkey};
  ASSERT_THAT(qp.post(receive(sink)), Accepted());

  SETUP_THAT(peer.post(send(peer.buffer(pattern(96)))), Accepted());

  ASSERT_THAT(qp.next_receive_completion(), Received(96));
  EXPECT_THAT(contents_of(dm), Holds(zeros(dm_bytes).with(dm_bytes / 2 + 16, pattern(96))));
}

CASE(a_buffer_outlives_its_region,
     should("Freeing device memory gives a positive errno until its region is gone"),
     basis(man("ibv_alloc_dm.3", "ibv_free_dm may fail while an MR is associated with it")),
     needs(device_memory)) {
  const auto dm = dm_holding(zeros(dm_bytes));
  const auto mr = register_second_half(dm);

  ASSERT_THAT(dm.destroy(), ReturnsPositiveErrno());

  ASSERT_THAT(mr.destroy(), Succeeds());
  EXPECT_THAT(dm.destroy(), Succeeds());
}

CASE(an_import_is_the_same_memory,
     must("Imported device memory holds the original's bytes, which outlast the import"),
     basis(man("ibv_import_dm.3", "imports the DM with that handle; unimporting destroys nothing")),
     needs(device_memory)) {
  const auto dm = dm_holding(pattern(dm_bytes));
  const auto context = own(ibv_import_device(dup(device().context->cmd_fd)));
  require_supported(context, "ibv_import_device");

  ibv_dm* imported = ibv_import_dm(context, dm->handle);

  if (!imported && Status(imported).not_supported()) unsupported("the device imports no memory");
  ASSERT_THAT(imported, Succeeds());
  EXPECT_THAT(contents_of(imported), Holds(pattern(dm_bytes)));
  ibv_unimport_dm(imported);
  EXPECT_THAT(contents_of(dm), Holds(pattern(dm_bytes)));
}
