// Each undefined bit of each flag word, ports that do not exist, verbs on an object that lacks the
// part, and requests that need a privilege.
#include "../features/frames.h"
#include "../features/hashing.h"
#include "../features/xrc_objects.h"
#include "../lifetime/plain_objects.h"
#include "../mr/ordinary_user.h"
#include "../odp/on_demand.h"
#include "conform/usual_qp.h"

using namespace conform;
using testing::IsEmpty;

namespace {

const Source probing = practice(
    "programs learn that a feature is missing from the refusal of its bit, so an unknown bit must "
    "not pass");
const Source no_crash = practice("a call that cannot apply to its object is refused");

// The ranges leave room for the bits that later releases will define.
std::vector<int> accepted_bits(int first, int last, const std::function<Status(uint64_t)>& call) {
  std::vector<int> accepted;
  for (int bit = first; bit <= last; ++bit) {
    if (call(uint64_t{1} << bit).ok()) accepted.push_back(bit);
  }
  return accepted;
}

Status try_qp(ibv_qp_init_attr_ex request) {
  return discard(ibv_create_qp_ex(device().context, &request), ibv_destroy_qp);
}

std::array<uint8_t, 2> missing_ports() {
  return {0, static_cast<uint8_t>(device().attr.phys_port_cnt + 1)};
}

// A flow for a locally administered address, which takes nobody's traffic.
Status try_flow(ibv_qp* qp, ibv_flow_attr attr) {
  struct {
    ibv_flow_attr attr;
    ibv_flow_spec_eth spec;
  } rule{attr,
         {.type = IBV_FLOW_SPEC_ETH,
          .size = sizeof rule.spec,
          .val = {.dst_mac = {2, 0, 0, 0, 0, 3}}}};
  rule.attr.size = sizeof rule;
  rule.attr.num_of_specs = 1;
  std::ranges::fill(rule.spec.mask.dst_mac, 0xff);
  return discard(ibv_create_flow(qp, &rule.attr), ibv_destroy_flow);
}

Owned<ibv_qp> create_xrc_sender() {
  ibv_qp_init_attr_ex request{.send_cq = create_cq(),
                              .cap = {.max_send_wr = 4, .max_send_sge = 1},
                              .qp_type = IBV_QPT_XRC_SEND,
                              .comp_mask = IBV_QP_INIT_ATTR_PD,
                              .pd = device().pd};
  auto qp = own(ibv_create_qp_ex(device().context, &request));
  require_supported(qp, "ibv_create_qp_ex");
  return qp;
}

// In INIT where the QP has states, since a QP in RESET may refuse for that reason alone.
Owned<ibv_qp> started(const Owned<ibv_qp>& qp) {
  require(transition_to(IBV_QPS_INIT, {}, {}).apply(qp), "ibv_modify_qp to IBV_QPS_INIT");
  return qp;
}

using Creator = Owned<ibv_qp> (*)();
const Parameter<Creator> part_missing{
    {"xrc_send", [] { return started(create_xrc_sender()); }, {xrc}},
    {"xrc_target", [] { return started(create_xrc_target(new_xrc_domain())); }, {xrc}},
    {"hashing", [] { return create_hashing_qp(create_table_of(create_wq())); }, {rss, raw_packet}}};

}  // namespace

CASE(undefined_completion_fields,
     should("ibv_create_cq_ex refuses each undefined bit of wc_flags, the upper 32 too"),
     basis(probing), needs(extended_cq)) {
  const Parents on;

  EXPECT_THAT(
      accepted_bits(24, 63, [&](uint64_t bit) { return try_cq(on, {.cqe = 4, .wc_flags = bit}); }),
      IsEmpty());
}

CASE(undefined_cq_options, should("ibv_create_cq_ex refuses each undefined bit of comp_mask"),
     basis(probing), needs(extended_cq)) {
  const Parents on;

  EXPECT_THAT(
      accepted_bits(12, 31, [&](uint32_t bit) { return try_cq(on, {.cqe = 4, .comp_mask = bit}); }),
      IsEmpty());
}

CASE(undefined_send_operations,
     should("ibv_create_qp_ex refuses each undefined bit of send_ops_flags, the upper 32 too"),
     basis(probing, man("ibv_wr_post.3", "creation fails if the QP lacks a requested operation")),
     needs(wr_api)) {
  ibv_qp_init_attr_ex request = Parents().qp_request();
  request.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;

  EXPECT_THAT(accepted_bits(24, 63,
                            [&](uint64_t bit) {
                              request.send_ops_flags = IBV_QP_EX_WITH_SEND | bit;
                              return try_qp(request);
                            }),
              IsEmpty());
}

CASE(undefined_qp_flags, should("ibv_create_qp_ex refuses each undefined bit of create_flags"),
     basis(probing), each(qp_type(rc, ud))) {
  ibv_qp_init_attr_ex request = Parents().qp_request();
  request.qp_type = *qp_type;
  request.comp_mask |= IBV_QP_INIT_ATTR_CREATE_FLAGS;

  EXPECT_THAT(accepted_bits(20, 31,
                            [&](uint32_t bit) {
                              request.create_flags = bit;
                              return try_qp(request);
                            }),
              IsEmpty());
}

CASE(undefined_rights,
     should("ibv_reg_mr refuses each undefined access bit on either side of the optional range"),
     basis(probing,
           header("verbs.h", "only the flags of IBV_ACCESS_OPTIONAL_RANGE may be ignored"))) {
  const Parents on;
  const auto with = [&](unsigned bit) { return try_mr(on, 64, IBV_ACCESS_LOCAL_WRITE | bit); };

  EXPECT_THAT(accepted_bits(14, 19, with), IsEmpty());
  EXPECT_THAT(accepted_bits(30, 31, with), IsEmpty());
}

CASE(undefined_options_of_optional_objects,
     should("Thread and parent domains, device memory, counters and work queues are refused for "
            "each undefined bit of comp_mask"),
     basis(probing)) {
  const Parents on;
  const auto accepted = [](const std::function<Status(uint64_t)>& call) {
    return accepted_bits(12, 31, call);
  };
  if (std::ranges::none_of(
          std::array{try_td(on, {}), try_parent_domain(on, {.pd = on.pd}),
                     try_dm(on, {.length = 64}), try_counters(on, {}), try_wq(on, 1)},
          &Status::ok)) {
    unsupported("the device has none of these objects");
  }

  EXPECT_THAT(accepted([&](uint32_t bit) { return try_td(on, {bit}); }), IsEmpty());
  EXPECT_THAT(accepted([&](uint32_t bit) {
                return try_parent_domain(on, {.pd = on.pd, .comp_mask = bit});
              }),
              IsEmpty());
  EXPECT_THAT(accepted([&](uint32_t bit) { return try_dm(on, {.length = 64, .comp_mask = bit}); }),
              IsEmpty());
  EXPECT_THAT(accepted([&](uint32_t bit) { return try_counters(on, {bit}); }), IsEmpty());
  EXPECT_THAT(accepted([&](uint32_t bit) { return try_wq(on, 1, bit); }), IsEmpty());
}

CASE(undefined_advice_flags, should("ibv_advise_mr refuses each undefined bit of its flags"),
     basis(probing), needs(on_demand_paging)) {
  uint8_t* memory = map_pages(pages(1));
  const auto mr = register_on_demand(device().pd, memory, pages(1));
  ibv_sge range = span_of(mr).sge();
  const auto with = [&](uint32_t bit) -> Status {
    return ibv_advise_mr(mr->pd, IBV_ADVISE_MR_ADVICE_PREFETCH, IBV_ADVISE_MR_FLAG_FLUSH | bit,
                         &range, 1);
  };
  require_supported(with(0), "ibv_advise_mr");

  EXPECT_THAT(accepted_bits(8, 31, with), IsEmpty());
}

CASE(hash_fields_that_are_not_advertised,
     should("A hashing QP is refused for each bit of the field mask that the device does not "
            "advertise, the upper 32 too"),
     basis(probing), needs(rss, raw_packet)) {
  Bytes key = pattern(40);
  ibv_qp_init_attr_ex request{
      .qp_type = IBV_QPT_RAW_PACKET,
      .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH,
      .pd = device().pd,
      .rwq_ind_tbl = create_table_of(create_wq()),
      .rx_hash_conf = {IBV_RX_HASH_FUNC_TOEPLITZ, 40, key.data()}};
  const uint64_t offered = advertised().rss_caps.rx_hash_fields_mask;

  EXPECT_THAT(accepted_bits(0, 63,
                            [&](uint64_t bit) {
                              request.rx_hash_conf.rx_hash_fields_mask =
                                  IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4 | bit;
                              return (offered & bit) != 0 ? Status(EEXIST) : try_qp(request);
                            }),
              IsEmpty());
}

CASE(a_flow_with_a_bad_port_or_flag,
     should("A flow is refused on a port that does not exist, and for each undefined flag"),
     basis(probing, man("ibv_create_flow.3", "port is the number of the flow's uplink port")),
     needs(flow_steering, raw_packet)) {
  const auto qp = ready_raw_qp();
  const uint8_t port = device().port_number;
  require(try_flow(qp, {.port = port}), "ibv_create_flow");

  for (const uint8_t missing : missing_ports())
    EXPECT_THAT(try_flow(qp, {.port = missing}), Fails());
  EXPECT_THAT(accepted_bits(
                  12, 31, [&](uint32_t bit) { return try_flow(qp, {.port = port, .flags = bit}); }),
              IsEmpty());
}

CASE(an_alternate_path_on_a_missing_port,
     should("An alternate path is refused on port 0 and on one past the last"),
     basis(man("ibv_modify_qp.3", "if any attribute is invalid, none is modified")),
     needs(ib_or_roce, rc_qp)) {
  const QueuePair qp;
  qp.advance(IBV_QPS_RTS);

  for (const uint8_t missing : missing_ports()) {
    Transition load{{.alt_ah_attr = device().path_to(device().port_address()),
                     .alt_port_num = missing,
                     .alt_timeout = 14},
                    IBV_QP_ALT_PATH};
    load.attr.alt_ah_attr.port_num = missing;

    EXPECT_THAT(load.apply(qp), Fails());
  }
}

CASE(a_receive_needs_a_receive_queue,
     should("A receive on an XRC QP or a hashing QP is refused, and named in bad_wr"),
     basis(no_crash), each(part_missing)) {
  const auto qp = (*part_missing)();
  ReceiveList list{receive(Buffer(device().pd, zeros(8)))};
  ibv_recv_wr* bad_wr = nullptr;

  EXPECT_THAT(ibv_post_recv(qp, list.head(), &bad_wr), Refused());

  EXPECT_EQ(list.index_of(bad_wr), 0);
}

CASE(a_send_needs_a_send_queue,
     should("A Send on an XRC target or a hashing QP is refused, and named in bad_wr"),
     basis(no_crash), each(part_missing.only({"xrc_target", "hashing"}))) {
  const auto qp = (*part_missing)();
  SendList list{send(Buffer(device().pd, zeros(8)))};
  ibv_send_wr* bad_wr = nullptr;

  EXPECT_THAT(ibv_post_send(qp, list.head(), &bad_wr), Refused());

  EXPECT_EQ(list.index_of(bad_wr), 0);
}

CASE(a_controlled_qkey_needs_privilege,
     should("An ordinary user cannot give a UD QP a Q_Key with its top bit set"),
     basis(practice("the management services trust datagrams that carry a controlled Q_Key")),
     needs(ib_states, ud_qp)) {
  const Transition plain = transition_to(IBV_QPS_INIT, {.type = ud}, {});

  EXPECT_THAT(
      as_ordinary_user(1 << 20,
                       [&](ibv_pd* pd) {
                         const auto cq = create_cq(4, nullptr, pd->context);
                         ibv_qp_init_attr request{
                             .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1}, .qp_type = ud};
                         const auto qp = own(ibv_create_qp(pd, &request));
                         require(qp, "ibv_create_qp");
                         Transition controlled = plain;
                         controlled.attr.qkey |= 1U << 31;

                         EXPECT_THAT(controlled.apply(qp), FailsWith(EPERM));
                         EXPECT_THAT(plain.apply(qp), Succeeds());
                       }),
      Returned());
}

CASE(raw_packets_need_privilege, should("An ordinary user cannot create a raw packet QP"),
     basis(practice("a raw packet QP sends any frame, as a raw socket does")), needs(raw_packet)) {
  EXPECT_THAT(as_ordinary_user(1 << 20,
                               [](ibv_pd* pd) {
                                 EXPECT_THAT(create_raw_qp(pd, create_cq(4, nullptr, pd->context)),
                                             FailsWith(EPERM));
                               }),
              Returned());
}
