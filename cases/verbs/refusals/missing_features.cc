// A valid request for an optional feature is granted, or refused with EOPNOTSUPP.
#include "../features/hashing.h"
#include "../features/xrc_objects.h"
#include "../multicast/group.h"
#include "../qp/extended_request.h"

using namespace conform;
using testing::IsEmpty;

namespace {

const Source falls_back = practice(
    "libibverbs answers EOPNOTSUPP for every verb that a provider lacks, and portable programs "
    "fall back on that cause alone");

// Collects the refusals that give another cause.
struct Requests {
  // `excuse` is a cause that lies in the environment, such as a lack of privilege.
  template <class Call>
  void make(const std::string& what, Call call, int excuse = EOPNOTSUPP) {
    errno = 0;
    const Status status = call();
    if (status.ok() || status.error() == EOPNOTSUPP || status.error() == excuse) return;
    other_causes.push_back(what + ": " + errno_symbol(status.error()));
  }

  std::vector<std::string> other_causes;
};

Status create(ibv_qp_init_attr_ex request) {
  errno = 0;
  return own(ibv_create_qp_ex(device().context, &request));
}

}  // namespace

CASE(changing_a_cq, should("A device that cannot resize or moderate a CQ answers EOPNOTSUPP"),
     basis(falls_back)) {
  const auto cq = create_cq(8);
  ibv_modify_cq_attr moderation{IBV_CQ_ATTR_MODERATE, {1, 1}};
  Requests requests;

  requests.make("ibv_resize_cq", [&] { return ibv_resize_cq(cq, 100); });
  requests.make("ibv_modify_cq", [&] { return ibv_modify_cq(cq, &moderation); });

  EXPECT_THAT(requests.other_causes, IsEmpty());
}

CASE(completion_fields,
     should("An extended CQ with a field or a flag that the device lacks is refused with "
            "EOPNOTSUPP"),
     basis(falls_back)) {
  Requests requests;

  for (uint64_t field = 1; field <= IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK; field <<= 1) {
    requests.make("wc_flags " + hex(field), [&] { return create_cq_with(field); });
  }
  for (const uint32_t flag :
       {IBV_CREATE_CQ_ATTR_SINGLE_THREADED, IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN}) {
    ibv_cq_init_attr_ex request{.cqe = 4, .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS, .flags = flag};
    requests.make("flags " + hex(flag),
                  [&] { return own(ibv_create_cq_ex(device().context, &request)); });
  }

  EXPECT_THAT(requests.other_causes, IsEmpty());
}

CASE(shared_receive_queues,
     should("A kind of SRQ that the device lacks is refused with EOPNOTSUPP"), basis(falls_back)) {
  ibv_srq_init_attr plain{.attr = {.max_wr = 4, .max_sge = 1}};
  ibv_srq_init_attr_ex basic{.attr = plain.attr,
                             .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
                             .srq_type = IBV_SRQT_BASIC,
                             .pd = device().pd};
  Requests requests;

  requests.make("plain", [&] { return own(ibv_create_srq(device().pd, &plain)); });
  requests.make("basic", [&] { return own(ibv_create_srq_ex(device().context, &basic)); });
  if (!has(tag_matching)) {
    requests.make("tag matching", [cq = create_cq()] { return create_tag_matching_srq(cq); });
  }

  EXPECT_THAT(requests.other_causes, IsEmpty());
}

CASE(changing_an_srq, should("A device that cannot resize, arm or query an SRQ answers EOPNOTSUPP"),
     basis(falls_back), needs(shared_receive_queue)) {
  const auto srq = create_srq(8);
  ibv_srq_attr larger{.max_wr = 100}, limit{.srq_limit = 2}, answer{};
  Requests requests;

  requests.make("resize", [&] { return ibv_modify_srq(srq, &larger, IBV_SRQ_MAX_WR); });
  requests.make("arm", [&] { return ibv_modify_srq(srq, &limit, IBV_SRQ_LIMIT); });
  requests.make("query", [&] { return ibv_query_srq(srq, &answer); });

  EXPECT_THAT(requests.other_causes, IsEmpty());
}

CASE(qp_types, should("A defined QP type that the device lacks is refused with EOPNOTSUPP"),
     basis(falls_back)) {
  Requests requests;

  for (const ibv_qp_type type : {rc, uc, ud, IBV_QPT_RAW_PACKET, IBV_QPT_XRC_SEND}) {
    if (type == IBV_QPT_RAW_PACKET && device().port.link_layer != IBV_LINK_LAYER_ETHERNET) continue;
    ibv_qp_init_attr plain = small_qp_request(type);
    if (type == IBV_QPT_XRC_SEND) plain.cap.max_recv_wr = plain.cap.max_recv_sge = 0;
    ibv_qp_init_attr_ex extended = extended_request(type);
    extended.cap = plain.cap;
    const auto create_plainly = [&] { return own(ibv_create_qp(device().pd, &plain)); };
    requests.make(symbol(type), create_plainly, EPERM);
    extended.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    extended.send_ops_flags = IBV_QP_EX_WITH_SEND;
    requests.make(
        symbol(type) + " for ibv_wr_send", [&] { return create(extended); }, EPERM);
  }

  EXPECT_THAT(requests.other_causes, IsEmpty());
}

CASE(send_operations,
     should("An RC QP for a send operation that the device lacks is refused with EOPNOTSUPP"),
     basis(falls_back), needs(rc_qp)) {
  ibv_qp_init_attr_ex request = extended_request(rc);
  request.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  Requests requests;

  for (uint64_t operation = 1; operation <= IBV_QP_EX_WITH_SEND_WITH_INV; operation <<= 1) {
    request.send_ops_flags = operation;
    requests.make(hex(operation), [&] { return create(request); });
  }

  EXPECT_THAT(requests.other_causes, IsEmpty());
}

CASE(qp_creation_flags,
     should("A UD QP with a creation flag that the device lacks is refused with EOPNOTSUPP"),
     basis(falls_back), needs(ud_qp)) {
  ibv_qp_init_attr_ex request = extended_request(ud);
  request.comp_mask |= IBV_QP_INIT_ATTR_CREATE_FLAGS;
  Requests requests;

  for (const uint32_t flag :
       {IBV_QP_CREATE_BLOCK_SELF_MCAST_LB, IBV_QP_CREATE_PCI_WRITE_END_PADDING}) {
    request.create_flags = flag;
    requests.make(hex(flag), [&] { return create(request); });
  }

  EXPECT_THAT(requests.other_causes, IsEmpty());
}

CASE(memory_windows, should("A type of window that the device lacks is refused with EOPNOTSUPP"),
     basis(falls_back)) {
  Requests requests;

  requests.make("type 1", [] { return own(ibv_alloc_mw(device().pd, IBV_MW_TYPE_1)); });
  requests.make("type 2", [] { return own(ibv_alloc_mw(device().pd, IBV_MW_TYPE_2)); });

  EXPECT_THAT(requests.other_causes, IsEmpty());
}

CASE(reregistration, should("A change that ibv_rereg_mr cannot make leaves EOPNOTSUPP in errno"),
     basis(falls_back)) {
  const auto other_pd = alloc_pd();
  const auto other_memory = Buffer::unregistered(zeros(64));
  Requests requests;

  for (int flags = 1; flags <= IBV_REREG_MR_FLAGS_SUPPORTED; ++flags) {
    const Buffer memory(device().pd, zeros(64));
    const int access = (flags & IBV_REREG_MR_CHANGE_ACCESS) != 0 ? IBV_ACCESS_LOCAL_WRITE : 0;
    requests.make("flags " + hex(flags), [&] {
      return ibv_rereg_mr(memory.mr(), flags, other_pd, other_memory.data(), 64, access) ? -1 : 0;
    });
  }

  EXPECT_THAT(requests.other_causes, IsEmpty());
}

CASE(on_demand_paging,
     should("A device without on-demand paging refuses such a region with EOPNOTSUPP"),
     basis(falls_back)) {
  constexpr int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_ON_DEMAND;
  const auto memory = Buffer::unregistered(zeros(64));
  Requests requests;

  requests.make("explicit",
                [&] { return own(ibv_reg_mr(device().pd, memory.data(), 64, access)); });
  requests.make("implicit", [] { return own(ibv_reg_mr(device().pd, nullptr, SIZE_MAX, access)); });

  EXPECT_THAT(requests.other_causes, IsEmpty());
}

CASE(optional_objects,
     should("A domain, work queue, counter set, null region, clock or device memory that the "
            "device lacks is refused with EOPNOTSUPP"),
     basis(falls_back)) {
  ibv_context* context = device().context;
  ibv_td_init_attr thread{};
  ibv_parent_domain_init_attr parent{.pd = device().pd};
  ibv_counters_init_attr counters{};
  ibv_values_ex clock{.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};
  Requests requests;

  requests.make("XRC domain", [] { return open_xrcd(); });
  requests.make("thread domain",
                [&] { return own(ibv_alloc_td(context, &thread), Stage::domain, ibv_dealloc_td); });
  requests.make("parent domain", [&] {
    return own(ibv_alloc_parent_domain(context, &parent), Stage::parent_domain, ibv_dealloc_pd);
  });
  requests.make("work queue", [request = small_wq_request()] { return create_wq(request); });
  requests.make("counters", [&] {
    return own(ibv_create_counters(context, &counters), Stage::domain, ibv_destroy_counters);
  });
  requests.make("null region", [] { return own(ibv_alloc_null_mr(device().pd)); });
  requests.make("clock", [&] { return ibv_query_rt_values_ex(context, &clock); });
  if (!has(device_memory)) requests.make("device memory", [] { return alloc_dm(64); });

  EXPECT_THAT(requests.other_causes, IsEmpty());
}

CASE(datagram_verbs,
     should("A device without datagrams refuses address handles and groups with EOPNOTSUPP"),
     basis(falls_back), needs(rc_qp)) {
  if (has(ud_qp)) unsupported("the case applies only to devices without UD");
  const QueuePair qp(rc);
  ibv_ah_attr path{.port_num = device().port_number};
  const Group group{.gid = {.raw = {0xff, 0x12}}, .lid = 0xc100};
  Requests requests;

  requests.make("ibv_create_ah", [&] { return own(ibv_create_ah(device().pd, &path)); });
  requests.make("ibv_attach_mcast", [&] { return attach(qp, group); });

  EXPECT_THAT(requests.other_causes, IsEmpty());
}

CASE(an_atomic_request,
     should("A device without atomics that refuses one at the post answers EOPNOTSUPP or EINVAL"),
     basis(falls_back)) {
  if (has(atomics)) unsupported("the case applies only to devices without atomics");
  const auto [qp, peer] = connect(rc);
  const Request request = fetch_add(peer.expose(zeros(8)), 1, qp.buffer(zeros(8)));

  EXPECT_THAT(qp.post(request), Accepted() || FailsWith(EOPNOTSUPP) || FailsWith(EINVAL));
}

CASE(a_hashing_qp, should("A hashing QP that cannot be queried or modified answers EOPNOTSUPP"),
     basis(falls_back), needs(rss)) {
  const auto qp = create_hashing_qp(create_table_of(create_wq()));
  ibv_qp_attr attr{};
  ibv_qp_init_attr init{};
  Requests requests;

  requests.make("ibv_query_qp", [&] { return ibv_query_qp(qp, &attr, IBV_QP_STATE, &init); });
  requests.make("ibv_modify_qp", [&] { return move_to(qp, IBV_QPS_RESET); });

  EXPECT_THAT(requests.other_causes, IsEmpty());
}
