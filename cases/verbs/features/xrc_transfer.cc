// XRC Sends, each of which names the SRQ that is to receive it. Both QPs are on the tested port.
#include "../odp/on_demand.h"
#include "xrc_objects.h"

using namespace conform;

namespace {

const Source names_the_srq = man("ibv_post_send.3", "remote_srqn is the number of the remote SRQ");
const Source has_a_number = man("ibv_get_srq_num.3", "returns the number of an XRC SRQ");

// XRC takes the attributes of RC, less those of the half that a QP lacks.
void make_ready(ibv_qp* qp, const ibv_qp* remote, int lacking) {
  const QpOptions options;
  const QpAddress address{device().port_address(), remote->qp_num, options.first_psn, 0, 1};
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    Transition step = transition_to(state, options, address);
    step.mask &= ~lacking;
    require(step.apply(qp), "ibv_modify_qp");
  }
}

Owned<ibv_qp> connect_to_domain(ibv_xrcd* domain) {
  ibv_qp_init_attr_ex request{.send_cq = create_cq(),
                              .cap = {.max_send_wr = 4, .max_send_sge = 1},
                              .qp_type = IBV_QPT_XRC_SEND,
                              .comp_mask = IBV_QP_INIT_ATTR_PD,
                              .pd = device().pd};
  if (posting_api() == Api::wr) {
    request.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    request.send_ops_flags = IBV_QP_EX_WITH_SEND;
  }
  auto sender = own(ibv_create_qp_ex(device().context, &request));
  require_supported(sender, "ibv_create_qp_ex");
  const auto target = create_xrc_target(domain);
  make_ready(target, sender, IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
  make_ready(sender, target, IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
  return sender;
}

Status send_to(uint32_t srq_number, ibv_qp* sender, const Bytes& message) {
  const Span source = Buffer(device().pd, message);
  if (posting_api() == Api::wr) {
    ibv_qp_ex* extended = ibv_qp_to_qp_ex(sender);
    ibv_wr_start(extended);
    extended->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_send(extended);
    ibv_wr_set_xrc_srqn(extended, srq_number);
    ibv_wr_set_sge(extended, source.lkey, source.address, source.length);
    return ibv_wr_complete(extended);
  }
  SendList list{send(source)};
  list[0].qp_type.xrc.remote_srqn = srq_number;
  ibv_send_wr* bad_wr = nullptr;
  return ibv_post_send(sender, list.head(), &bad_wr);
}

const Need paged_xrc_receives = capability("odp_xrc_srq", [] {
  require_paging(IBV_ODP_SUPPORT);
  if ((advertised().xrc_odp_caps & IBV_ODP_SUPPORT_SRQ_RECV) == 0) {
    unsupported("the device has no on-demand paging for XRC receives");
  }
});

// An SRQ with one receive posted.
struct Inbox {
  explicit Inbox(ibv_xrcd* domain, Owned<ibv_cq> on = create_cq())
      : cq(std::move(on)), srq(create_xrc_srq(domain, cq)) {
    ASSERT_THAT(ibv_get_srq_num(srq, &number), Succeeds());
    restock();
  }

  void restock() const {
    ReceiveList list{receive(sink).id(number)};
    ibv_recv_wr* bad_wr = nullptr;
    require(ibv_post_srq_recv(srq, list.head(), &bad_wr), "ibv_post_srq_recv");
  }

  Owned<ibv_cq> cq;
  Owned<ibv_srq> srq;
  Buffer sink{device().pd, zeros(96)};
  uint32_t number = 0;
};

}  // namespace

CASE(a_send_reaches_the_srq_that_it_names,
     must("Sends of one XRC QP each complete on the CQ of the SRQ whose number they carry"),
     basis(names_the_srq, has_a_number), needs(xrc, ib_or_roce), each(both_apis)) {
  const auto domain = new_xrc_domain();
  const std::array inboxes{Inbox(domain), Inbox(domain)};
  const auto sender = connect_to_domain(domain);

  for (const unsigned i : {1, 0}) {
    ASSERT_THAT(send_to(inboxes.at(i).number, sender, pattern(96, i)), Accepted());

    ASSERT_THAT(next_completion(sender->send_cq), Succeeded(IBV_WC_SEND));
    ASSERT_THAT(next_completion(inboxes.at(i).cq), Received(96));
    EXPECT_THAT(inboxes.at(i).sink, Holds(pattern(96, i)));
  }
}

CASE(a_receive_pages_in,
     must("With IBV_ODP_SUPPORT_SRQ_RECV for XRC, a Send lands in an absent page of its SRQ's "
          "receive"),
     basis(man("ibv_query_device_ex.3", "xrc_odp_caps names the operations that support paging")),
     needs(xrc, ib_or_roce, paged_xrc_receives)) {
  const auto domain = new_xrc_domain();
  const auto cq = create_cq();
  const auto srq = create_xrc_srq(domain, cq);
  uint32_t number = 0;
  require(ibv_get_srq_num(srq, &number), "ibv_get_srq_num");
  uint8_t* memory = map_pages(pages(1));
  ReceiveList list{receive(span_of(register_on_demand(device().pd, memory, 200)))};
  ibv_recv_wr* bad_wr = nullptr;
  ASSERT_THAT(ibv_post_srq_recv(srq, list.head(), &bad_wr), Accepted());

  SETUP_THAT(send_to(number, connect_to_domain(domain), pattern(200)), Accepted());

  ASSERT_THAT(next_completion(cq), Received(200));
  EXPECT_THAT(bytes_at(memory, 200), Holds(pattern(200)));
}

CASE(another_domains_srq_is_out_of_reach,
     should("A Send that names an SRQ outside its target QP's domain fails, and places nothing"),
     basis(names_the_srq, practice("domains keep apart the jobs that share a node")),
     needs(xrc, ib_or_roce)) {
  const Inbox foreign(new_xrc_domain());
  const auto sender = connect_to_domain(new_xrc_domain());

  ASSERT_THAT(send_to(foreign.number, sender, pattern(96)), Accepted());

  EXPECT_THAT(next_completion(sender->send_cq, cm_patience), Failed());
  EXPECT_THAT(foreign.sink, Unchanged());
}

CASE(a_basic_srq_may_have_no_number,
     should("For a basic SRQ, ibv_get_srq_num gives a number or a positive errno"),
     basis(has_a_number), needs(shared_receive_queue)) {
  uint32_t number = UINT32_MAX;

  const Status status = ibv_get_srq_num(create_srq(), &number);

  if (status.ok()) {
    EXPECT_TRUE(number != UINT32_MAX);
  } else {
    EXPECT_THAT(status, ReturnsPositiveErrno());
  }
}

CASE(an_srq_departs_from_a_shared_cq,
     should(
         "An XRC SRQ's entries survive the destruction of another whose entries lie between them"),
     basis(names_the_srq, practice("SRQs come and go on a CQ that lives as long as the program")),
     needs(xrc, ib_or_roce)) {
  const auto domain = new_xrc_domain();
  const auto cq = create_cq();
  const Inbox goes(domain, cq), stays(domain, cq);
  const auto sender = connect_to_domain(domain);
  for (const Inbox* inbox : {&goes, &stays, &goes, &stays}) {
    inbox->restock();
    require(send_to(inbox->number, sender, pattern(96)), "ibv_post_send");
    SETUP_THAT(next_completion(sender->send_cq), Succeeded());
  }

  ASSERT_THAT(goes.srq.destroy(), Succeeds());

  for (int found = 0; found < 2;) {
    ibv_wc wc{};
    int polled = 0;
    eventually([&] { return (polled = ibv_poll_cq(cq, 1, &wc)) != 0; });
    ASSERT_EQ(polled, 1);
    if (wc.wr_id == goes.number) continue;
    ASSERT_THAT(Completion(wc), Succeeded(IBV_WC_RECV, stays.number));
    ++found;
  }
}

CASE(an_srq_is_used_for_several_laps,
     must("An XRC SRQ that is refilled after each message goes on taking them"),
     basis(names_the_srq, man("ibv_post_srq_recv.3", "a receive is posted unless the SRQ is full")),
     needs(xrc, ib_or_roce), each(both_apis)) {
  const auto domain = new_xrc_domain();
  const Inbox inbox(domain);
  const auto sender = connect_to_domain(domain);

  for (unsigned i = 0; i < 40; ++i) {
    ASSERT_THAT(send_to(inbox.number, sender, pattern(96, i)), Accepted());
    ASSERT_THAT(next_completion(sender->send_cq), Succeeded(IBV_WC_SEND));
    ASSERT_THAT(next_completion(inbox.cq), Received(96));
    ASSERT_THAT(inbox.sink, Holds(pattern(96, i)));
    inbox.restock();
  }
}
