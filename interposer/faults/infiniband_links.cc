// What InfiniBand alone has: LIDs, service levels, alternate paths and a subnet manager.
#include "faults/cm_triggers.h"
#include "faults/registered_memory.h"
#include "faults/triggers.h"

using namespace interposer;

namespace {

void each_datagram(const std::function<void(ibv_wc&)>& edit) {
  each_success(IBV_WC_RECV, [=](ibv_wc& wc) {
    if (is_of_type(wc, IBV_QPT_UD)) edit(wc);
  });
}

void each_answer(int attribute, const std::function<void(ibv_qp_attr&)>& edit) {
  on::ibv_query_qp.after(
      [=](int result, ibv_qp* /*qp*/, ibv_qp_attr* attr, int mask, ibv_qp_init_attr* /*init*/) {
        if (result == 0 && (mask & attribute) != 0) edit(*attr);
      });
}

}  // namespace

FAULT(a_source_lid_is_in_network_order, completion_fields, "A datagram's slid is byte-swapped") {
  each_datagram([=](ibv_wc& wc) {
    if (wc.slid != 0 && strike()) wc.slid = htons(wc.slid);
  });
  on::read_slid.after([=](uint32_t& lid, ibv_cq_ex* /*cq*/) {
    if (lid != 0 && strike()) lid = htons(lid);
  });
}

FAULT(a_datagram_has_no_path_bits, completion_fields, "dlid_path_bits is always zero") {
  each_datagram([=](ibv_wc& wc) {
    if (wc.slid != 0 && wc.dlid_path_bits != 0 && strike()) wc.dlid_path_bits = 0;
  });
}

FAULT(a_service_level_keeps_three_bits, attributes,
      "A completion or query loses the SL's top bit") {
  each_datagram([=](ibv_wc& wc) {
    if (wc.sl > 7 && strike()) wc.sl &= 7;
  });
  each_answer(IBV_QP_AV, [=](ibv_qp_attr& attr) {
    if (attr.ah_attr.sl > 7 && strike()) attr.ah_attr.sl &= 7;
  });
}

FAULT(every_datagram_is_flagged, completion_fields, "IBV_WC_GRH is set without a GRH") {
  each_datagram([=](ibv_wc& wc) {
    if ((wc.wc_flags & IBV_WC_GRH) == 0 && strike()) wc.wc_flags |= IBV_WC_GRH;
  });
}

FAULT(a_grh_names_udp, completion_fields, "On InfiniBand, the GRH has RoCE v2's next header") {
  each_datagram([=](const ibv_wc& wc) {
    const auto work =
        wc.slid != 0 && (wc.wc_flags & IBV_WC_GRH) != 0 ? receive_of(wc) : std::nullopt;
    uint8_t* header = work ? local_bytes(*work) : nullptr;
    if (header && strike()) header[offsetof(ibv_grh, next_hdr)] = IPPROTO_UDP;
  });
}

FAULT(a_queried_lid_is_in_network_order, attributes, "ibv_query_qp swaps the bytes of the DLID") {
  each_answer(IBV_QP_AV, [=](ibv_qp_attr& attr) {
    if (attr.ah_attr.dlid != 0 && strike()) attr.ah_attr.dlid = htons(attr.ah_attr.dlid);
  });
}

FAULT(a_query_omits_the_alternate_path, attributes, "alt_ah_attr always reads back as zero") {
  each_answer(IBV_QP_ALT_PATH, [=](ibv_qp_attr& attr) {
    if (attr.alt_ah_attr.dlid != 0 && strike()) attr.alt_ah_attr = {};
  });
}

FAULT(an_alternate_path_overwrites_the_time_out, attributes, "alt_timeout also becomes timeout") {
  static Shared<std::map<ibv_qp*, uint8_t>> time_outs;
  each_modify(IBV_QP_ALT_PATH, [](ibv_qp* qp, ibv_qp_attr& attr) {
    time_outs->insert_or_assign(qp, attr.alt_timeout);
  });
  on::ibv_query_qp.after([=](int result, ibv_qp* qp, ibv_qp_attr* attr, const auto&... /*rest*/) {
    if (result == 0 && time_outs->contains(qp) && strike()) attr->timeout = time_outs->at(qp);
  });
}

FAULT(every_change_looks_like_a_new_manager, events,
      "A new LID or P_Key raises IBV_EVENT_SM_CHANGE") {
  on::ibv_get_async_event.after([=](int result, ibv_context* /*context*/, ibv_async_event* event) {
    if (result != 0) return;
    ibv_event_type& type = event->event_type;
    if (type != IBV_EVENT_LID_CHANGE && type != IBV_EVENT_PKEY_CHANGE) return;
    if (strike()) type = IBV_EVENT_SM_CHANGE;
  });
}

FAULT(the_administrators_refusal_has_status_zero, cm_events,
      "ROUTE_ERROR and MULTICAST_ERROR come with the status 0") {
  for (const auto type : {RDMA_CM_EVENT_ROUTE_ERROR, RDMA_CM_EVENT_MULTICAST_ERROR}) {
    each_cm_event(type, [=](rdma_cm_event& event) {
      if (strike()) event.status = 0;
    });
  }
}

FAULT(a_missing_route_returns_zero, cm_events, "A synchronous rdma_resolve_route never fails") {
  on::rdma_resolve_route.after([=](int& result, rdma_cm_id* id, int /*time_out*/) {
    if (result != 0 && id->event && strike()) result = 0;
  });
}

FAULT(a_gid_is_read_as_an_ipv6_address, cm_events, "rdma_getaddrinfo ignores the family AF_IB") {
  on::rdma_getaddrinfo.after([=](int result, const char* /*node*/, const char* /*service*/,
                                 const rdma_addrinfo* /*hints*/, rdma_addrinfo** found) {
    if (result == 0 && (*found)->ai_family == AF_IB && strike()) (*found)->ai_family = AF_INET6;
  });
}
