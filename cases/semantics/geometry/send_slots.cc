// The slots of a send queue, over laps of the depth that was granted. A request's size differs with
// its opcode and its list, and a slot must keep nothing of its last request.
#include "rings.h"

using namespace conform;

namespace {

const Source flags_are_per_request =
    man("ibv_post_send.3", "send_flags describes the one request that holds it");
const Source list_has_a_size = man("ibv_post_send.3", "num_sge is the size of the request's list");

// More than a lap of each, so that some slot holds one and then the other in any ring.
Shapes one_then_other(const Ring& ring, const Shape& first, const Shape& second) {
  return Shapes(ring.depth + 1, first) + Shapes(ring.depth + 1, second) + Shapes(2, first);
}

}  // namespace

CASE(any_opcode_follows_any_other,
     must("Over three laps of the granted depth, each opcode works in a slot that held any other"),
     basis(does_its_work, granted_caps), tags("smoke"), each(both_apis)) {
  for (const ibv_qp_type type : offered({rc, uc, ud})) {
    const Ring ring = send_ring({.type = type, .send_depth = 7});
    const size_t pairs = opcodes_of(type).size() * opcodes_of(type).size();

    ASSERT_THAT(Workload(ring, assorted(type, 3 * ring.depth + 3 * pairs)).run(ring.depth, 1),
                RanAsPosted());
  }
}

CASE(full_lists_fill_every_slot,
     must("Every slot of a send queue holds a gather list of the granted length at the same time"),
     basis(does_its_work, granted_caps), each(both_apis)) {
  for (const ibv_qp_type type : offered({rc, ud})) {
    for (const uint32_t entries : list_lengths(device().attr.max_sge)) {
      if (entries > 7 && !grants(type, entries, 0)) continue;
      const Ring ring = send_ring({.type = type, .send_depth = 3, .send_sges = entries});
      const Shapes shapes(2 * ring.depth + 1, {.length = 200, .entries = ring.entries});

      ASSERT_THAT(Workload(ring, shapes).run(ring.depth, 1), RanAsPosted()) << entries << " SGEs";
    }
  }
}

// A Write's remote address takes room in the slot that a Send leaves to its list.
CASE(a_write_takes_a_full_list_too,
     must("Writes with gather lists of the granted length, in every slot, each reach their target"),
     basis(does_its_work, granted_caps), each(both_apis)) {
  for (const ibv_qp_type type : offered({rc, uc})) {
    const Ring ring = send_ring({.type = type, .send_depth = 3, .send_sges = 3});
    Shapes shapes(3 * ring.depth, {IBV_WR_RDMA_WRITE, 200, ring.entries});
    for (size_t i = 0; i < shapes.size() && has(write_immediate); i += 2) {
      shapes[i].opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
    }

    ASSERT_THAT(Workload(ring, shapes).run(ring.depth, 1), RanAsPosted());
  }
}

// Some devices keep the entries beyond the second in a ring of their own, which wraps by itself.
CASE(lists_of_mixed_lengths_cross_the_end,
     must("Gather lists of unequal lengths that are outstanding together stay apart, wherever the "
          "ring ends"),
     basis(does_its_work, list_has_a_size), each(both_apis)) {
  const uint32_t most = std::min(6, device().attr.max_sge);
  for (const ibv_qp_type type : offered({rc, ud})) {
    const Ring ring = send_ring({.type = type, .send_depth = 7, .send_sges = most});
    Shapes shapes = assorted(type, 8 * ring.depth);
    for (size_t i = 0; i < shapes.size(); ++i) {
      if (carries_data(shapes[i].opcode)) shapes[i].entries = 1 + seeded_number(~i) % most;
    }

    ASSERT_THAT(Workload(ring, shapes).run(ring.depth, 2), RanAsPosted());
  }
}

CASE(reads_scatter_from_every_slot,
     must("Reads with scatter lists in every slot each fill their own list, lap after lap"),
     basis(does_its_work, man("ibv_query_device.3", "max_sge_rd limits the list of a Read")),
     needs(rdma_read), each(both_apis)) {
  const uint32_t entries = std::clamp(device().attr.max_sge_rd, 1, 5);
  const Ring ring = send_ring({.send_depth = 5, .send_sges = entries});
  const Shapes shapes(3 * ring.depth, {IBV_WR_RDMA_READ, 150, entries});

  EXPECT_THAT(Workload(ring, shapes).run(ring.depth, 1), RanAsPosted());
}

// Up to 64 bytes may come in the completion, and the provider then reads the list from the slot.
CASE(short_answers_find_their_list,
     must("With sq_sig_all, Reads of 1 to 65 bytes fill their own list, also where it crosses the "
          "ring's end"),
     basis(does_its_work), needs(rdma_read), each(both_apis)) {
  const uint32_t entries = std::clamp(device().attr.max_sge_rd, 1, 4);
  const Ring ring = send_ring({.send_depth = 5, .send_sges = entries, .signal_all = true});
  Shapes shapes;
  for (size_t i = 0; i < std::max<size_t>(65, 3 * ring.depth); ++i) {
    shapes.push_back({IBV_WR_RDMA_READ, 1 + i % 65, i % 5 == 0 ? 1 : entries});
  }

  EXPECT_THAT(Workload(ring, shapes).run(ring.depth), RanAsPosted());
}

CASE(a_slot_forgets_that_it_was_inline,
     must("After a lap of inline requests, requests in the same slots send what their lists name"),
     basis(flags_are_per_request, granted_caps), needs(inline_data), each(both_apis)) {
  for (const ibv_qp_type type : offered({rc, ud})) {
    const Ring ring =
        send_ring({.type = type, .send_depth = 3, .inline_bytes = small_inline_bytes});
    const Shapes shapes =
        one_then_other(ring, {.length = small_inline_bytes, .flags = signaled_inline}, {});

    ASSERT_THAT(Workload(ring, shapes).run(ring.depth), RanAsPosted());
  }
}

CASE(a_slot_forgets_that_it_was_signalled,
     must("After a lap of signalled requests, unsignalled ones in the same slots give no "
          "completion"),
     basis(flags_are_per_request, granted_caps), each(both_apis)) {
  for (const ibv_qp_type type : offered({rc, ud})) {
    const Ring ring = send_ring({.type = type, .send_depth = 7});

    ASSERT_THAT(Workload(ring, one_then_other(ring, {}, {.flags = 0})).run(ring.depth),
                RanAsPosted());
  }
}

CASE(a_slot_forgets_that_it_was_solicited,
     must("After a lap of solicited Sends, plain ones in the same slots do not wake a CQ that is "
          "armed for solicited events"),
     basis(flags_are_per_request,
           man("ibv_req_notify_cq.3", "only a message with the solicited bit wakes such a CQ")),
     each(both_apis)) {
  const Ring ring = send_ring({.type = offered({rc, ud})[0], .send_depth = 3}, {.channel = true});
  const Shapes solicited(ring.depth + 1, {.flags = IBV_SEND_SIGNALED | IBV_SEND_SOLICITED});
  SETUP_THAT(Workload(ring, solicited).run(ring.depth), RanAsPosted());
  SETUP_THAT(ring.peer.arm_receive_cq(true), Succeeds());

  ASSERT_THAT(Workload(ring, Shapes(ring.depth + 1)).run(ring.depth), RanAsPosted());

  EXPECT_EQ(ring.peer.next_wakeup(quiet_period), Woken::nothing);
}

CASE(a_slot_forgets_its_list,
     must("After a lap of gathered Sends, Sends with no list in the same slots are empty"),
     basis(list_has_a_size, granted_caps), each(both_apis)) {
  for (const ibv_qp_type type : offered({rc, ud})) {
    const Ring ring = send_ring({.type = type, .send_depth = 3, .send_sges = 2});

    ASSERT_THAT(Workload(ring, one_then_other(ring, {.entries = 2}, {.length = 0})).run(ring.depth),
                RanAsPosted());
  }
}

// On some devices a bind takes several slots, and leaves a note of its opcode beside them.
CASE(binds_take_any_slot,
     must("Binds and local invalidates work at every position of the ring, and later requests in "
          "their slots complete under their own opcodes"),
     basis(does_its_work, man("ibv_poll_cq.3", "opcode is that of the completed request")),
     needs(type2_windows), each(both_apis)) {
  const Ring ring = send_ring({.send_depth = 5});
  const auto region =
      ring.qp.buffer(pattern(64), {.access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND});
  const auto window = alloc_mw(IBV_MW_TYPE_2, ring.qp.pd());
  Workload between(ring, assorted(rc, 2 * ring.depth));
  uint32_t key = window->rkey;

  for (size_t i = 0; i < between.size(); ++i) {
    key = ibv_inc_rkey(key);
    const ibv_mw_bind_info info{region.mr(), region.span().address, 64, IBV_ACCESS_REMOTE_READ};
    ASSERT_THAT(ring.qp.post(bind_window(window, key, info).id(1), local_invalidate(key).id(2)),
                Accepted());
    ASSERT_THAT(ring.qp.next_send_completion(), Succeeded(IBV_WC_BIND_MW, 1)) << "round " << i;
    ASSERT_THAT(ring.qp.next_send_completion(), Succeeded(IBV_WC_LOCAL_INV, 2)) << "round " << i;
    window->rkey = key;  // After a type 2 bind, that is the application's job.
    ASSERT_THAT(between.step(i, i + 1), RanAsPosted());
  }

  EXPECT_THAT(between.finish(), RanAsPosted());
}

CASE(one_completion_frees_slots_of_any_size,
     must("One completion frees a whole queue of unsignalled requests of mixed sizes, also across "
          "the ring's end"),
     basis(does_its_work, granted_caps), needs(rc_qp), each(both_apis)) {
  const Ring ring = send_ring({.send_depth = 6, .send_sges = 3});
  Shapes shapes = assorted(rc, 5 * ring.depth);
  for (Shape& shape : shapes) {
    shape.flags = 0;
    if (carries_data(shape.opcode) && shape.length % 2 == 0) shape.entries = 3;
  }

  EXPECT_THAT(Workload(ring, shapes).run(ring.depth, 1), RanAsPosted());
}

CASE(a_queue_of_several_pages_wraps,
     must("A send queue of several pages, whose depth is no power of two, is filled across its "
          "end"),
     basis(does_its_work, granted_caps), each(both_apis)) {
  const Ring ring = send_ring({.type = offered({rc, ud})[0], .send_depth = 100});

  EXPECT_THAT(Workload(ring, Shapes(2 * ring.depth)).run(ring.depth, ring.depth / 2),
              RanAsPosted());
}

// The two queues and their lists often share one buffer, at offsets that follow from the caps.
CASE(unequal_queues_do_not_overlap,
     must("Filling the send queue leaves a full receive queue intact, whichever is the deeper or "
          "the wider"),
     basis(does_its_work, granted_caps), needs(rc_qp)) {
  const uint32_t wide = std::min(5, device().attr.max_sge);
  for (const ibv_qp_cap caps :
       {ibv_qp_cap{1, 70, wide, 1}, {70, 1, 1, wide}, {33, 3, wide, wide}}) {
    const Ring ring = send_ring({.send_depth = caps.max_send_wr,
                                 .receive_depth = caps.max_recv_wr,
                                 .send_sges = caps.max_send_sge,
                                 .receive_sges = caps.max_recv_sge});
    const Buffer sinks = ring.qp.buffer(zeros(size_t{32} * caps.max_recv_wr));
    const FarBuffer source = ring.peer.buffer(pattern(16));
    const auto list = [&](int64_t i) {
      return scattered(sinks.slice(32 * i, 0), 16, caps.max_recv_sge);
    };
    for (uint32_t i = 0; i < caps.max_recv_wr; ++i) {
      ASSERT_THAT(ring.qp.post(receive(list(i)).id(i)), Accepted());
    }

    const Shapes shapes(ring.depth + 1, {IBV_WR_RDMA_WRITE, 40, caps.max_send_sge});
    ASSERT_THAT(Workload(ring, shapes).run(ring.depth), RanAsPosted());

    for (uint32_t i = 0; i < caps.max_recv_wr; ++i) {
      SETUP_THAT(ring.peer.post(send(source)), Accepted());
      ASSERT_THAT(ring.qp.next_receive_completion(), Succeeded(IBV_WC_RECV, i));
      SETUP_THAT(ring.peer.next_send_completion(), Succeeded());
      ASSERT_THAT(joined(list(i)), Holds(pattern(16)));
    }
  }
}

// A request that finds the queue idle may go to the device with the doorbell, in another format.
CASE(lone_requests_take_the_fast_path,
     must("Requests of every opcode and list length work when each is posted alone to an idle "
          "queue"),
     basis(does_its_work), each(both_apis)) {
  const uint32_t most = std::min(4, device().attr.max_sge);
  for (const ibv_qp_type type : offered({rc, ud})) {
    const Ring ring = send_ring({.type = type, .send_sges = most});
    Shapes shapes;
    for (const ibv_wr_opcode opcode : opcodes_of(type)) {
      shapes.push_back({opcode, 8});
      for (uint32_t n = 2; n <= most && carries_data(opcode); ++n)
        shapes.push_back({opcode, 90, n});
    }

    ASSERT_THAT(Workload(ring, shapes).run(1), RanAsPosted());
  }
}
