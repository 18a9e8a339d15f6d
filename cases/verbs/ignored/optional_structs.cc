// Garbage in the padding of requests, and in the members that their mask, flags or type leave out.
#include "../features/xrc_objects.h"
#include "../mr/reregistration.h"
#include "../mr/transfer.h"
#include "../srq/shared_queue.h"

using namespace conform;

namespace {

const Source on_the_stack =
    practice("programs set the members that apply, in a struct that they have not cleared");
const Source one_request = practice("programs fill in one request for all their types of QP");

Owned<ibv_cq_ex> cq_with_unmasked(uint32_t flags) {
  ibv_cq_init_attr_ex request{.cqe = 4, .flags = flags};
  return own(ibv_create_cq_ex(device().context, &request));
}

// Flushes more receives into the CQ than it holds.
AsyncEvent overrun(ibv_cq* cq) {
  const uint32_t count = 2 * cq->cqe + 8;
  const QueuePair qp({.receive_depth = count}, {.receive_cq = cq});
  qp.advance(IBV_QPS_RTS);
  require(qp.post(std::vector(count, receive(qp.buffer(zeros(8))))), "ibv_post_recv");
  require(qp.move_to(IBV_QPS_ERR), "ibv_modify_qp to IBV_QPS_ERR");
  return next_async_event(cq, {IBV_EVENT_CQ_ERR});
}

Owned<ibv_qp> create_xrc(ibv_qp_init_attr_ex& request) {
  return own(ibv_create_qp_ex(device().context, &request));
}

}  // namespace

CASE(the_padding_of_a_qp_request,
     must("ibv_create_qp reads only the members of its request, and writes nothing after them"),
     basis(man("ibv_create_qp.3", "the request consists of the members that the page lists")),
     each(qp_type(rc, ud))) {
  struct Surrounded {
    ibv_qp_init_attr request;
    std::array<uint8_t, sizeof(ibv_qp_init_attr_ex)> after;
  };
  const ibv_qp_init_attr clean = small_qp_request(*qp_type);
  auto memory = garbage<Surrounded>();
  ibv_qp_init_attr& request = memory.request;
  request.send_cq = request.recv_cq = clean.send_cq;
  request.srq = nullptr;
  request.cap = clean.cap;
  request.qp_type = clean.qp_type;
  request.sq_sig_all = 0;

  EXPECT_THAT(own(ibv_create_qp(device().pd, &request)), Succeeds());

  EXPECT_TRUE(memory.after == garbage<Surrounded>().after);
}

CASE(an_srq_request_outside_its_mask,
     must("ibv_create_srq_ex ignores the type, domain, CQ and tag sizes that its mask leaves out"),
     basis(man("ibv_create_srq_ex.3", "comp_mask identifies the valid fields")),
     needs(shared_receive_queue, rc_qp)) {
  ibv_srq_init_attr_ex clean{
      .attr = {.max_wr = 4, .max_sge = 1}, .comp_mask = IBV_SRQ_INIT_ATTR_PD, .pd = device().pd};
  auto request = garbage<ibv_srq_init_attr_ex>();
  request.attr = clean.attr;
  request.comp_mask = clean.comp_mask;
  request.pd = clean.pd;
  request.srq_type = IBV_SRQT_XRC;
  if (!own(ibv_create_srq_ex(device().context, &clean)).get()) {
    unsupported("the device has no extended SRQs without a type");
  }

  const auto srq = own(ibv_create_srq_ex(device().context, &request));

  ASSERT_THAT(srq, Succeeds());
  const QueuePair qp({}, {.srq = srq});
  const Peer peer;
  connect(qp, peer);
  EXPECT_THAT(send_one(peer, qp), Delivered());
}

CASE(max_sge_in_a_change_of_an_srq,
     should("ibv_modify_srq ignores max_sge, for which its mask has no bit"),
     basis(man("ibv_modify_srq.3", "max_sge is irrelevant for this verb")),
     needs(shared_receive_queue, rc_qp)) {
  SharedQueue srq(8);
  srq.stock(4);
  srq.arm(1);
  auto attr = garbage<ibv_srq_attr>();
  attr.srq_limit = 2;
  attr.max_wr = 40;
  const int resize = device().has_flag(IBV_DEVICE_SRQ_RESIZE) ? IBV_SRQ_MAX_WR : 0;

  ASSERT_THAT(modify(srq, attr, IBV_SRQ_LIMIT | resize), Succeeds());

  EXPECT_THAT(srq.deliver(srq.attach(), 4), Delivered());
}

CASE(ignore_overrun_without_its_mask_bit,
     should("A CQ whose request has IGNORE_OVERRUN outside its mask still reports an overrun"),
     basis(man("ibv_create_cq_ex.3", "comp_mask says whether flags is valid")),
     needs(extended_cq, ib_or_roce, rc_qp)) {
  if (!overrun(ibv_cq_ex_to_cq(cq_with_unmasked(0))).arrived) {
    unsupported("the device does not report an overrun by flushed receives");
  }

  const auto cq = cq_with_unmasked(IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN);

  ASSERT_THAT(cq, Succeeds());
  EXPECT_THAT(overrun(ibv_cq_ex_to_cq(cq)), Raised(IBV_EVENT_CQ_ERR));
}

CASE(the_arguments_of_a_rereg_without_their_flag,
     must("A change of rights alone ignores the PD, address and length that are passed with it"),
     basis(man("ibv_rereg_mr.3", "pd, addr and length count when their flag is used")),
     needs(rc_qp)) {
  const Buffer memory(device().pd, zeros(5000), {.access = IBV_ACCESS_LOCAL_WRITE});
  const auto other_pd = alloc_pd();

  const Status changed = reregister(memory.mr(), IBV_REREG_MR_CHANGE_ACCESS, other_pd,
                                    reinterpret_cast<void*>(garbage<uintptr_t>()),
                                    garbage<size_t>(1), remote_access());

  ASSERT_THAT(changed, Succeeds());
  ASSERT_TRUE(memory.mr()->addr == memory.data() && memory.mr()->length == memory.size());
  EXPECT_THAT(other_pd.destroy(), Succeeds());
  EXPECT_THAT(all_transfers(connect(rc), span_of(memory.mr()), memory.data()), MovesTheData());
}

CASE(a_registration_outside_its_mask,
     should("ibv_reg_mr_ex ignores the iova, file and handles that its mask leaves out"),
     basis(on_the_stack), needs(rc_qp, library_call("ibv_reg_mr_ex", 59))) {
#if CONFORM_RDMA_CORE >= 59
  const auto memory = Buffer::unregistered(zeros(5000));
  auto request = garbage<ibv_mr_init_attr>();
  request.length = memory.size();
  request.access = static_cast<int>(remote_access());
  request.comp_mask = IBV_REG_MR_MASK_ADDR;
  request.addr = memory.data();

  const auto mr = own(ibv_reg_mr_ex(device().pd, &request));

  if (mr.status().not_supported()) unsupported("the device has no ibv_reg_mr_ex");
  ASSERT_THAT(mr, Succeeds());
  EXPECT_THAT(all_transfers(connect(rc), span_of(mr), memory.data()), MovesTheData());
#else
  skip_without_header("ibv_reg_mr_ex", 59);
#endif
}

CASE(the_allocator_of_a_parent_domain_outside_its_mask,
     should("A parent domain never calls an allocator that its mask leaves out"),
     basis(on_the_stack), needs(rc_qp)) {
  static int calls = 0;
  auto request = garbage<ibv_parent_domain_init_attr>();
  request.pd = device().pd;
  request.td = nullptr;
  request.comp_mask = 0;
  request.alloc = [](ibv_pd*, void*, size_t, size_t, uint64_t) {
    ++calls;
    return IBV_ALLOCATOR_USE_DEFAULT;
  };

  const auto parent = own(ibv_alloc_parent_domain(device().context, &request), Stage::parent_domain,
                          ibv_dealloc_pd);

  if (parent.status().not_supported()) unsupported("the device has no parent domains");
  ASSERT_THAT(parent, Succeeds());
  ASSERT_THAT(QueuePair({}, {.pd = parent}).destroy(), Succeeds());
  EXPECT_FALSE(calls > 0);
}

CASE(the_flags_of_a_work_queue_outside_its_masks,
     must("ibv_create_wq and ibv_modify_wq ignore the members that their masks leave out"),
     basis(man("ibv_create_wq.3", "comp_mask identifies the valid fields"),
           man("ibv_modify_wq.3", "the WQ is modified as attr_mask says")),
     needs(work_queues)) {
  ibv_wq_init_attr request = small_wq_request();
  request.create_flags = garbage<uint32_t>();
  auto change = garbage<ibv_wq_attr>();
  change.attr_mask = IBV_WQ_ATTR_STATE;
  change.wq_state = IBV_WQS_RDY;

  const auto wq = create_wq(request);

  ASSERT_THAT(wq, Succeeds());
  EXPECT_THAT(ibv_modify_wq(wq, &change), Succeeds());
}

CASE(the_receive_side_of_an_xrc_sender,
     should("An XRC send QP is granted whatever its receive caps and receive CQ hold"),
     basis(one_request, practice("libibverbs clears the receive caps of an XRC send QP")),
     needs(xrc)) {
  const auto unused_cq = create_cq();
  ibv_qp_init_attr_ex request{.send_cq = create_cq(),
                              .recv_cq = unused_cq,
                              .cap = {4, 0, 1, 0},
                              .qp_type = IBV_QPT_XRC_SEND,
                              .comp_mask = IBV_QP_INIT_ATTR_PD,
                              .pd = device().pd};

  require(create_xrc(request), "ibv_create_qp_ex");

  request.cap = {4, 16, 1, 2};
  const auto modest = create_xrc(request);
  ASSERT_THAT(modest, Succeeds());
  record("max_recv_wr", request.cap.max_recv_wr);

  request.cap = {4, device().attr.max_qp_wr + 1U, 1, device().attr.max_sge + 1U};
  EXPECT_THAT(create_xrc(request), Succeeds());
}

CASE(the_queues_of_an_xrc_target,
     should("An XRC receive QP is granted with the caps of an ordinary QP, and holds no CQ that it "
            "names"),
     basis(one_request), needs(xrc)) {
  const auto unused_cq = create_cq();
  ibv_qp_init_attr_ex request{.send_cq = unused_cq,
                              .recv_cq = unused_cq,
                              .cap = {4, 4, 1, 1},
                              .qp_type = IBV_QPT_XRC_RECV,
                              .comp_mask = IBV_QP_INIT_ATTR_XRCD,
                              .xrcd = new_xrc_domain()};

  const auto qp = create_xrc(request);

  ASSERT_THAT(qp, Succeeds());
  EXPECT_THAT(qp.destroy(), Succeeds());
  EXPECT_THAT(unused_cq.destroy(), Succeeds());
}

CASE(the_lid_of_a_roce_path, should("On RoCE a datagram arrives whatever DLID its path holds"),
     basis(practice("programs fill in one path for both link layers, LID included")),
     needs(roce, ud_qp)) {
  const auto [qp, peer] = connect(ud);
  ibv_ah_attr path = device().path_to(Peer::port_address());
  path.dlid = 0x1234;
  const auto sink = peer.receive_into(zeros(64));

  const auto ah = own(ibv_create_ah(qp.pd(), &path));

  ASSERT_THAT(ah, Succeeds());
  ASSERT_THAT(qp.post(send(qp.buffer(pattern(64))).to(ah, peer.number(), default_qkey)),
              Accepted());
  ASSERT_THAT(peer.next_receive_completion(), Received(ud_header_bytes + 64));
  EXPECT_THAT(sink, Holds(pattern(64)));
}

CASE(what_a_query_finds_in_its_answer,
     must("ibv_query_qp gives the same creation attributes whatever its structs held before"),
     basis(man("ibv_query_qp.3", "the attributes are returned through attr and init_attr")),
     each(qp_type(rc, ud))) {
  const QueuePair qp(*qp_type);
  ibv_qp_attr clean_attr{};
  ibv_qp_init_attr clean{};
  require_supported(ibv_query_qp(qp, &clean_attr, IBV_QP_CAP, &clean), "ibv_query_qp");
  auto attr = garbage<ibv_qp_attr>();
  auto init = garbage<ibv_qp_init_attr>();

  ASSERT_THAT(ibv_query_qp(qp, &attr, IBV_QP_CAP, &init), Succeeds());

  EXPECT_TRUE(bytes_at(&attr.cap, sizeof attr.cap) == bytes_at(&clean_attr.cap, sizeof attr.cap));
  EXPECT_TRUE(bytes_at(&init.cap, sizeof init.cap) == bytes_at(&clean.cap, sizeof init.cap));
  EXPECT_TRUE(init.srq == clean.srq && init.qp_context == clean.qp_context);
  EXPECT_TRUE(init.sq_sig_all == clean.sq_sig_all);
}
