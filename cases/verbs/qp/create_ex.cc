// ibv_create_qp_ex and its comp_mask.
#include "conform/conform.h"
#include "conform/usual_qp.h"
#include "extended_request.h"

using namespace conform;

namespace {

// With the PD alone in the mask, libibverbs calls the provider's ibv_create_qp.
const Parameter<uint64_t> operations{{"pd_alone", 0}, {"send_ops", IBV_QP_EX_WITH_SEND, {wr_api}}};

const Parameter<void (*)(ibv_qp_init_attr_ex&)> unknown_bit{
    {"comp_mask", [](ibv_qp_init_attr_ex& request) { request.comp_mask |= 1U << 30; }},
    {"create_flags", [](ibv_qp_init_attr_ex& request) {
       request.comp_mask |= IBV_QP_INIT_ATTR_CREATE_FLAGS;
       request.create_flags = 1U << 24;
     }}};

}  // namespace

CASE(returns_at_least_the_request,
     must("ibv_create_qp_ex writes back capabilities that are each at least the request"),
     basis(man("ibv_create_qp_ex.3", "cap is updated with actual values, at least as requested")),
     needs(inline_data), each(qp_type(rc, ud), operations)) {
  ibv_qp_init_attr_ex request = extended_request(*qp_type, *operations);
  request.cap = {.max_send_wr = 9,
                 .max_recv_wr = 33,
                 .max_send_sge = 1,
                 .max_recv_sge = 2,
                 .max_inline_data = small_inline_bytes - 1};

  ASSERT_THAT(own(ibv_create_qp_ex(device().context, &request)), Succeeds());

  EXPECT_GE(request.cap.max_send_wr, 9);
  EXPECT_GE(request.cap.max_recv_wr, 33);
  EXPECT_GE(request.cap.max_send_sge, 1);
  EXPECT_GE(request.cap.max_recv_sge, 2);
  EXPECT_GE(request.cap.max_inline_data, small_inline_bytes - 1);
}

CASE(members_outside_the_mask_are_ignored,
     must("ibv_create_qp_ex creates the QP whatever the members outside comp_mask hold"),
     basis(man("ibv_create_qp_ex.3", "comp_mask says which members are valid")), each(operations)) {
  ibv_qp_init_attr_ex request = extended_request(usual_qp_type(), *operations);
  request.create_flags = ~0U;
  request.max_tso_header = 0xffff;
  request.source_qpn = ~0U;
  request.rx_hash_conf.rx_hash_fields_mask = ~0ULL;

  EXPECT_THAT(own(ibv_create_qp_ex(device().context, &request)), Succeeds());
}

CASE(an_unknown_bit_is_refused,
     should("ibv_create_qp_ex refuses a bit of comp_mask or create_flags that it does not know"),
     basis(practice("A newer program learns from the refusal that a feature is missing")),
     each(unknown_bit)) {
  ibv_qp_init_attr_ex request = extended_request(usual_qp_type());
  (*unknown_bit)(request);

  EXPECT_THAT(own(ibv_create_qp_ex(device().context, &request)), Fails());
}

CASE(a_qp_needs_a_pd, should("ibv_create_qp_ex refuses an RC QP whose comp_mask names no PD"),
     basis(man("ibv_create_qp_ex.3", "the QP is associated with a PD, if comp_mask names it")),
     needs(rc_qp)) {
  ibv_qp_init_attr_ex request = extended_request(rc);
  request.comp_mask = 0;

  EXPECT_THAT(own(ibv_create_qp_ex(device().context, &request)), Fails());
}

CASE(a_source_qpn_is_for_ud_alone,
     should("ibv_create_qp_ex refuses a source QP number on an RC QP"),
     basis(man("ibv_create_qp_ex.3", "source_qpn is supported on UD QPs only")), needs(rc_qp)) {
  const QueuePair own_qp(rc);
  ibv_qp_init_attr_ex request = extended_request(rc);
  request.comp_mask |= IBV_QP_INIT_ATTR_CREATE_FLAGS;
  request.create_flags = IBV_QP_CREATE_SOURCE_QPN;
  request.source_qpn = own_qp.number();

  EXPECT_THAT(own(ibv_create_qp_ex(device().context, &request)), Fails());
}
