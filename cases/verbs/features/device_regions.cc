// Regions of device memory: what may be registered, and what requests can do with it.
#include "device_buffers.h"

using namespace conform;

namespace {

const Source has_a_range =
    man("ibv_alloc_dm.3", "ibv_reg_dm_mr registers `length` bytes of the buffer from an offset");
const Source has_rights = man("ibv_alloc_dm.3", "the region has the access flags of any other");

constexpr size_t half = dm_bytes / 2;

// The peer's Write, with a Send behind it that makes it visible.
Completion peers_write(const Connection& link, const Span& target) {
  SETUP_THAT(link.peer.post(write(link.peer.buffer(pattern(target.length, 1)), target)),
             Accepted());
  const Completion written = link.peer.next_send_completion();
  if (written.succeeded()) {
    SETUP_THAT(send_one(link.peer, link.qp), Delivered());
  }
  return written;
}

struct Range {
  uint64_t offset;
  size_t length;
};
const Parameter<Range> outside{{"too_long", {0, dm_bytes + 4}},
                               {"over_the_end", {dm_bytes - 4, 8}},
                               {"wrapping", {UINT64_MAX - 3, 8}}};

}  // namespace

CASE(the_peer_writes_by_offset,
     must("The peer's Write lands in device memory at its offset from the region's start"),
     basis(zero_based, copies), needs(device_memory, rc_qp)) {
  const auto dm = dm_holding(zeros(dm_bytes));
  const auto mr = register_second_half(dm, remote_access());

  ASSERT_THAT(peers_write(connect(rc), from_offset(mr, 17, 96)), Succeeded());

  EXPECT_THAT(contents_of(dm), Holds(zeros(dm_bytes).with(half + 17, pattern(96, 1))));
}

CASE(the_peer_reads_the_latest_copy,
     must("The peer's Read returns what was copied to device memory after its registration"),
     basis(zero_based, copies), needs(device_memory, rc_qp, rdma_read)) {
  const auto [qp, peer] = connect(rc);
  const auto dm = dm_holding(zeros(dm_bytes));
  const auto mr = register_second_half(dm, remote_access());
  const auto sink = peer.buffer(zeros(half));
  ASSERT_THAT(ibv_memcpy_to_dm(dm, half, pattern(half).data(), half), Succeeds());

  SETUP_THAT(peer.post(read(from_offset(mr, 0, half), sink)), Accepted());

  ASSERT_THAT(peer.next_send_completion(), Succeeded(IBV_WC_RDMA_READ));
  EXPECT_THAT(sink, Holds(pattern(half)));
}

CASE(an_aligned_buffer_takes_atomics,
     should("A buffer that was allocated with an alignment of 8 bytes takes the peer's atomic"),
     basis(man("ibv_alloc_dm.3", "log_align_req gives the alignment that atomics may need")),
     needs(device_memory, rc_qp, atomics)) {
  const auto [qp, peer] = connect(rc);
  const auto dm = dm_holding(pattern(dm_bytes), 3);
  const auto mr = register_second_half(dm, remote_access());
  const auto before = peer.buffer(zeros(8));

  SETUP_THAT(peer.post(fetch_add(from_offset(mr, 8, 8), 5, before)), Accepted());

  ASSERT_THAT(peer.next_send_completion(), Succeeded(IBV_WC_FETCH_ADD));
  SETUP_THAT(send_one(peer, qp), Delivered());
  EXPECT_THAT(before, Holds(pattern(dm_bytes).slice(half + 8, 8)));
  EXPECT_TRUE(contents_of(dm).word(half + 8) == before.bytes().word() + 5);
}

CASE(one_list_mixes_both_memories, must("One Send gathers from host memory and from device memory"),
     basis(man("ibv_alloc_dm.3", "the region's lkey can be used in an SGE of a work request")),
     needs(device_memory, rc_qp)) {
  const auto [qp, peer] = connect({.send_sges = 2});
  const auto mr = register_second_half(dm_holding(pattern(dm_bytes)));
  const auto sink = peer.receive_into(zeros(33 + half));

  ASSERT_THAT(qp.post(send({qp.buffer(pattern(33, 1)), from_offset(mr, 0, half)})), Accepted());

  ASSERT_THAT(peer.next_receive_completion(), Received(33 + half));
  EXPECT_THAT(sink, Holds(pattern(33, 1) + pattern(dm_bytes).slice(half, half)));
}

CASE(the_region_ends_before_its_buffer,
     must("The peer's Write past a region's end leaves the rest of the buffer as it was"),
     basis(has_a_range), needs(device_memory, rc_qp)) {
  const auto dm = dm_holding(zeros(dm_bytes));
  const auto mr =
      own(ibv_reg_dm_mr(device().pd, dm, 0, half, IBV_ACCESS_ZERO_BASED | remote_access()));
  ASSERT_THAT(mr, Succeeds());
  const auto [qp, peer] = connect(rc);

  SETUP_THAT(peer.post(write(peer.buffer(pattern(96)), from_offset(mr, half - 95, 96))),
             Accepted());

  send_one(peer, qp);
  EXPECT_THAT(contents_of(dm, half), Holds(zeros(half)));
}

CASE(the_region_has_only_its_rights,
     must("The peer's Write changes nothing in device memory that it may only read"),
     basis(has_rights), needs(device_memory, rc_qp)) {
  const auto dm = dm_holding(zeros(dm_bytes));
  const auto mr = register_second_half(dm, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ);
  const auto [qp, peer] = connect(rc);

  SETUP_THAT(peer.post(write(peer.buffer(pattern(96)), from_offset(mr, 0, 96))), Accepted());

  send_one(peer, qp);
  EXPECT_THAT(contents_of(dm), Holds(zeros(dm_bytes)));
}

CASE(two_pds_may_share_a_buffer,
     should("Regions of one buffer in two PDs hold the same bytes, and one outlasts the other"),
     basis(has_a_range), needs(device_memory, rc_qp)) {
  const auto dm = dm_holding(zeros(dm_bytes));
  const auto [qp, peer] = connect({.own_pd = true}, {});
  const auto written = register_second_half(dm, remote_access());
  const auto sent = register_second_half(dm, 0, qp.pd());
  ASSERT_THAT(peers_write(connect(rc), from_offset(written, 0, 96)), Succeeded());
  ASSERT_THAT(written.destroy(), Succeeds());
  const auto sink = peer.receive_into(zeros(96));

  ASSERT_THAT(qp.post(send(from_offset(sent, 0, 96))), Accepted());

  ASSERT_THAT(peer.next_receive_completion(), Received(96));
  EXPECT_THAT(sink, Holds(pattern(96, 1)));
}

CASE(the_range_lies_within_the_buffer,
     should("A region that reaches outside its buffer is refused, with errno set"),
     basis(has_a_range), needs(device_memory), each(outside)) {
  const auto dm = dm_holding(zeros(dm_bytes));
  errno = 0;

  EXPECT_THAT(
      own(ibv_reg_dm_mr(device().pd, dm, outside->offset, outside->length, IBV_ACCESS_ZERO_BASED)),
      RefusedWithACause());
}

CASE(the_zero_based_flag_is_required,
     should("ibv_reg_dm_mr without IBV_ACCESS_ZERO_BASED is refused, and holds on to nothing"),
     basis(man("ibv_alloc_dm.3", "the caller has to set that flag")), needs(device_memory)) {
  const auto dm = dm_holding(zeros(dm_bytes));
  errno = 0;

  ASSERT_THAT(own(ibv_reg_dm_mr(device().pd, dm, 0, dm_bytes, IBV_ACCESS_LOCAL_WRITE)),
              RefusedWithACause());

  EXPECT_THAT(dm.destroy(), Succeeds());
}
