// What ibv_create_qp returns.
#include "conform/conform.h"
#include "conform/usual_qp.h"

using namespace conform;

CASE(the_handle_describes_the_request,
     must("A new QP's handle names the PD, CQs, type and user context that it was created with"),
     basis(man("ibv_create_qp.3", "the QP is associated with the PD, the CQs and qp_context")),
     each(qp_type(rc, uc, ud))) {
  ibv_qp_init_attr request = small_qp_request(*qp_type);
  const auto pd = alloc_pd();
  const ibv_cq* send_cq = request.send_cq;
  const ibv_cq* receive_cq = request.recv_cq = create_cq();
  request.qp_context = &request;

  const auto qp = own(ibv_create_qp(pd, &request));

  ASSERT_THAT(qp, Succeeds());
  EXPECT_TRUE(qp->context == device().context.get());
  EXPECT_TRUE(qp->pd == pd.get());
  EXPECT_TRUE(qp->send_cq == send_cq);
  EXPECT_TRUE(qp->recv_cq == receive_cq);
  EXPECT_TRUE(qp->srq == nullptr);
  EXPECT_TRUE(qp->qp_context == &request);
  EXPECT_EQ(qp->qp_type, *qp_type);
}

CASE(live_qps_have_distinct_numbers,
     should("QPs that exist together have distinct numbers, also across contexts and after gaps"),
     basis(man("ibv_create_qp.3", "the QP's number is in the handle"),
           practice("Programs find the QP of a completion, and address a peer, by its number"))) {
  const std::array pds{alloc_pd(), alloc_pd(open_context())};
  const std::array cqs{create_cq(), create_cq(64, nullptr, pds[1]->context)};
  ibv_qp_init_attr request = small_qp_request(usual_qp_type());
  std::set<uint32_t> live;

  for (size_t i = 0; i < 18; ++i) {
    request.send_cq = request.recv_cq = cqs.at(i % 2);
    ibv_qp_init_attr copy = request;
    const auto qp = own(ibv_create_qp(pds.at(i % 2), &copy));
    SETUP_THAT(qp, Succeeds());
    ASSERT_TRUE(live.insert(qp->qp_num).second) << "QP " << i;
    if (i % 3 != 0) continue;
    live.erase(qp->qp_num);
    SETUP_THAT(qp.destroy(), Succeeds());
  }
}

CASE(the_number_is_an_ordinary_one,
     should("A QP's number fits 24 bits and is not that of a management or multicast QP"),
     basis(practice("Packets carry 24 bits, of which 0, 1 and 0xffffff have a fixed meaning")),
     needs(ib_or_roce), each(qp_type(rc, ud))) {
  ibv_qp_init_attr request = small_qp_request(*qp_type);

  const auto qp = own(ibv_create_qp(device().pd, &request));

  SETUP_THAT(qp, Succeeds());
  EXPECT_TRUE(qp->qp_num > 1 && qp->qp_num < 0xffffff) << qp->qp_num;
}

CASE(a_new_qp_is_in_reset, must("A new QP is in RESET"),
     basis(ibta("Linux hw/mlx4/qp.c and hw/hns/hns_roce_qp.c", "a QP is created in RESET")),
     needs(ib_states), each(qp_type(rc, uc, ud))) {
  ibv_qp_init_attr request = small_qp_request(*qp_type);

  const auto qp = own(ibv_create_qp(device().pd, &request));

  SETUP_THAT(qp, Succeeds());
  EXPECT_EQ(qp->state, IBV_QPS_RESET);
  EXPECT_EQ(state_of(qp), IBV_QPS_RESET);
}

CASE(each_queue_completes_on_its_own_cq,
     must("Sends complete on send_cq alone, and receives on recv_cq alone"),
     basis(man("ibv_create_qp.3", "send_cq serves the send queue and recv_cq the receive queue")),
     each(qp_type(rc, ud))) {
  auto [qp, peer] = connect(*qp_type);

  ASSERT_THAT(send_one(qp, peer), Delivered());
  EXPECT_THAT(qp.next_receive_completion(at_once), NoCompletion());

  ASSERT_THAT(send_one(peer, qp), Delivered());
  EXPECT_THAT(qp.next_send_completion(at_once), NoCompletion());
}
