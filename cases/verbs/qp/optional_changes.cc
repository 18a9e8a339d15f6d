// Changes to a QP that a device has to advertise: a rate limit, and new queue depths.
#include "../features/offer.h"
#include "conform/conform.h"

using namespace conform;

namespace {

ibv_packet_pacing_caps pacing() { return advertised().packet_pacing_caps; }

bool paces(ibv_qp_type type) { return ibv_is_qpt_supported(pacing().supported_qpts, type) != 0; }

}  // namespace

CASE(a_rate_limit_that_is_not_advertised_is_refused,
     should("Without packet pacing for the QP type, a rate limit is refused and the QP goes on"),
     basis(man("ibv_modify_qp_rate_limit.3", "fails with EOPNOTSUPP, ENOSYS or EINVAL")),
     each(qp_type(rc, ud))) {
  if (paces(*qp_type)) unsupported("the device paces this QP type");
  auto [qp, peer] = connect(*qp_type);
  ibv_qp_rate_limit_attr limit{.rate_limit = 1000000};
  ibv_qp_attr attr{.rate_limit = limit.rate_limit};

  EXPECT_THAT(ibv_modify_qp_rate_limit(qp, &limit), testing::AnyOf(EOPNOTSUPP, ENOSYS, EINVAL));
  EXPECT_THAT(ibv_modify_qp(qp, &attr, IBV_QP_RATE_LIMIT), Fails());

  EXPECT_THAT(send_one(qp, peer), Delivered());
}

CASE(an_advertised_rate_limit_can_be_set,
     should("A QP type with packet pacing takes the highest advertised rate, and still sends"),
     basis(man("ibv_modify_qp_rate_limit.3", "sets the rate; a size of 0 means the default"),
           practice("programs take the rate from packet_pacing_caps")),
     tags("provisional"), each(qp_type(rc, ud))) {
  if (!paces(*qp_type)) unsupported("the device does not pace this QP type");
  auto [qp, peer] = connect(*qp_type);
  ibv_qp_rate_limit_attr limit{.rate_limit = pacing().qp_rate_limit_max};

  ASSERT_THAT(ibv_modify_qp_rate_limit(qp, &limit), Succeeds());

  EXPECT_THAT(send_one(qp, peer), Delivered());
}

CASE(a_resize_is_refused_or_done,
     should("ibv_modify_qp either refuses a deeper receive queue or provides it"),
     basis(man("ibv_modify_qp.3", "IBV_QP_CAP sets the capabilities, on devices that can resize")),
     needs(rc_qp)) {
  const QueuePair qp({.receive_depth = 4});
  qp.advance(IBV_QPS_INIT);
  ibv_qp_attr attr{.cap = qp.granted()};
  const uint32_t deeper = attr.cap.max_recv_wr = 4 * attr.cap.max_recv_wr + 8;

  const Status resized = ibv_modify_qp(qp, &attr, IBV_QP_CAP);

  record("resize", resized);
  EXPECT_TRUE(!resized.ok() || qp.post(std::vector(deeper, receive(qp.buffer(zeros(8))))).ok());
}
