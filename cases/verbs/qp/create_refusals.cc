// Requests that ibv_create_qp cannot grant.
#include "../memory_cap.h"
#include "conform/conform.h"
#include "conform/usual_qp.h"

using namespace conform;

namespace {

using Member = uint32_t ibv_qp_cap::*;

const Parameter<Member> cap{{"send_wr", &ibv_qp_cap::max_send_wr},
                            {"recv_wr", &ibv_qp_cap::max_recv_wr},
                            {"send_sge", &ibv_qp_cap::max_send_sge},
                            {"recv_sge", &ibv_qp_cap::max_recv_sge},
                            {"inline", &ibv_qp_cap::max_inline_data}};

ibv_qp_init_attr request_with(Member member, uint32_t value) {
  ibv_qp_init_attr request = small_qp_request(usual_qp_type());
  request.cap.*member = value;
  return request;
}

}  // namespace

CASE(a_huge_capability_is_never_cut_down,
     must("A capability near 2^31 or 2^32 is refused, or granted in full"),
     basis(man("ibv_create_qp.3", "each capability of a created QP is at least as requested")),
     each(cap)) {
  cap_memory();
  for (const uint32_t wanted : {0x7fffffffU, 0x80000000U, 0xffffffffU}) {
    ibv_qp_init_attr request = request_with(*cap, wanted);

    const auto qp = own(ibv_create_qp(device().pd, &request));

    EXPECT_TRUE(qp.get() == nullptr || request.cap.**cap >= wanted) << "asked for " << hex(wanted);
  }
}

CASE(more_than_the_advertised_limit_is_refused,
     should("A queue depth or an SGE count above the device's advertised limit is refused"),
     basis(man("ibv_query_device.3", "max_qp_wr and max_sge are the most that a queue can have")),
     needs(rc_qp), each(cap.only({"send_wr", "recv_wr", "send_sge", "recv_sge"}))) {
  cap_memory();
  const bool is_depth = *cap == &ibv_qp_cap::max_send_wr || *cap == &ibv_qp_cap::max_recv_wr;
  const uint32_t limit = is_depth ? device().attr.max_qp_wr : device().attr.max_sge;
  ibv_qp_init_attr request = request_with(*cap, limit + 1);

  EXPECT_THAT(own(ibv_create_qp(device().pd, &request)), Fails());
}

CASE(an_unknown_type_is_refused, should("ibv_create_qp refuses a QP type that does not exist"),
     basis(man("ibv_create_qp.3", "lists the transport service types"))) {
  for (const int unknown : {0, 0xf0}) {
    ibv_qp_init_attr request = small_qp_request(static_cast<ibv_qp_type>(unknown));

    EXPECT_THAT(own(ibv_create_qp(device().pd, &request)), Fails()) << "type " << unknown;
  }
}

CASE(a_refusal_sets_errno, should("When ibv_create_qp returns NULL, errno gives the cause"),
     basis(man("ibv_create_qp.3", "in later releases, promises errno together with NULL")),
     each(cap.only({"send_wr", "recv_sge", "inline"}))) {
  cap_memory();
  ibv_qp_init_attr request = request_with(*cap, 1U << 30);
  ibv_pd* pd = device().pd;
  errno = 0;

  const Status created = own(ibv_create_qp(pd, &request));

  if (created.ok()) unsupported("the device grants the request");
  EXPECT_GT(created.saved_errno(), 0);
  record("errno", errno_symbol(created.saved_errno()));
}

CASE(a_refusal_holds_nothing,
     should("After a refused ibv_create_qp, the PD and the CQ of the request can be destroyed"),
     basis(practice("A program that cannot get its QP unwinds what it has created"))) {
  cap_memory();
  const auto pd = alloc_pd();
  const auto cq = create_cq();
  ibv_qp_init_attr request = request_with(&ibv_qp_cap::max_recv_wr, 1U << 30);
  request.send_cq = request.recv_cq = cq;

  if (own(ibv_create_qp(pd, &request)).get()) unsupported("the device grants the request");

  EXPECT_THAT(cq.destroy(), Succeeds());
  EXPECT_THAT(pd.destroy(), Succeeds());
}
