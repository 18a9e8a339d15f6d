// The members of the handles and structs that a trace shows.
#include <infiniband/verbs.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <sys/uio.h>

#include <type_traits>

#include "kinds.h"

namespace tracer {
namespace {

template <class Whole>
Kind record(const char* name, std::vector<Member> members) {
  Kind kind{
      Kind::Form::record, std::string("struct ") + name, sizeof(Whole), {}, std::move(members)};
  if constexpr (requires(Whole whole) { whole.next; }) kind.next = offsetof(Whole, next);
  return kind;
}

Kind handle(const char* name, std::vector<Member> members) {
  return {Kind::Form::handle,
          std::string("struct ") + name + " *",
          sizeof(void*),
          {},
          std::move(members)};
}

Kind number(const char* c_type, size_t size) { return {Kind::Form::number, c_type, size}; }

ibv_wr_opcode opcode_of(const void* wr) { return static_cast<const ibv_send_wr*>(wr)->opcode; }
bool is_datagram(const void* /*wr*/) { return posting_qp_type == IBV_QPT_UD; }
bool binds(const void* wr) { return opcode_of(wr) == IBV_WR_BIND_MW; }

bool invalidates(const void* wr) {
  return opcode_of(wr) == IBV_WR_LOCAL_INV || opcode_of(wr) == IBV_WR_SEND_WITH_INV;
}
bool may_have_immediate(const void* wr) { return !invalidates(wr); }

bool is_atomic(const void* wr) {
  return !is_datagram(wr) && (opcode_of(wr) == IBV_WR_ATOMIC_CMP_AND_SWP ||
                              opcode_of(wr) == IBV_WR_ATOMIC_FETCH_AND_ADD);
}
bool may_be_rdma(const void* wr) { return !is_datagram(wr) && !is_atomic(wr); }

bool succeeded(const void* wc) { return static_cast<const ibv_wc*>(wc)->status == IBV_WC_SUCCESS; }
bool received(const void* wc) {
  return succeeded(wc) && (static_cast<const ibv_wc*>(wc)->opcode & IBV_WC_RECV) != 0;
}

bool is_connected_event(const void* event) {
  const rdma_cm_id* id = static_cast<const rdma_cm_event*>(event)->id;
  return id && id->qp_type != IBV_QPT_UD;
}
bool is_datagram_event(const void* event) { return !is_connected_event(event); }

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-sizeof-expression)
#define IF(is_in_use, path, kind)                                            \
  Member {                                                                   \
    Description(#path ":" kind), offsetof(Whole, path), sizeof(Whole::path), \
        std::is_signed_v<decltype(std::declval<Whole>().path)>, is_in_use    \
  }
#define K(path, kind) IF(nullptr, path, kind)
#define M(path) K(path, "")
#define RECORD(type, ...)                         \
  NamedKind {                                     \
#type, [] {                                     \
      using Whole = type;                           \
      return record<type>(#type, {__VA_ARGS__});    \
    }() \
  }
#define HANDLE(type, ...)                         \
  NamedKind {                                     \
#type, [] {                                     \
      using Whole [[maybe_unused]] = type;          \
      return handle(#type, {__VA_ARGS__});          \
    }() \
  }

// clang-format off
#define CAPS(cap) M(cap.max_send_wr), M(cap.max_recv_wr), M(cap.max_send_sge), M(cap.max_recv_sge), \
    M(cap.max_inline_data)
#define QP_INIT K(qp_context, "opaque"), M(send_cq), M(recv_cq), M(srq), CAPS(cap), M(qp_type), \
    M(sq_sig_all)
#define SRQ_INIT K(srq_context, "opaque"), M(attr.max_wr), M(attr.max_sge), M(attr.srq_limit)

std::vector<NamedKind> compound_kinds() {
  return {
      {"bytes", number("char", 1)},
      {"socklen_t", number("socklen_t", sizeof(socklen_t))},
      {"uint16_t", number("uint16_t", sizeof(uint16_t))},
      {"srqn", number("uint32_t", sizeof(uint32_t))},
      {"opaque", number("void *", sizeof(void*))},
      {"address", number("void *", sizeof(void*))},
      {"gid", number("union ibv_gid", sizeof(ibv_gid))},
      {"sockaddr", number("struct sockaddr_storage", sizeof(sockaddr_in6))},
      {"bad_send_wr", number("struct ibv_send_wr *", sizeof(void*))},
      {"bad_recv_wr", number("struct ibv_recv_wr *", sizeof(void*))},
      {"bad_ops_wr", number("struct ibv_ops_wr *", sizeof(void*))},
      {"ibv_device_list", number("struct ibv_device **", sizeof(void*))},
      {"ibv_context_list", number("struct ibv_context **", sizeof(void*))},

      HANDLE(ibv_device), HANDLE(ibv_pd), HANDLE(ibv_ah), HANDLE(ibv_xrcd), HANDLE(ibv_td),
      HANDLE(ibv_dm), HANDLE(ibv_wq), HANDLE(ibv_flow), HANDLE(ibv_counters),
      HANDLE(ibv_rwq_ind_table),
      HANDLE(ibv_context, K(async_fd, "fd"), M(num_comp_vectors)),
      HANDLE(ibv_comp_channel, M(fd)),
      HANDLE(ibv_mr, M(lkey), M(rkey), M(pd)),
      HANDLE(ibv_mw, M(rkey)),
      HANDLE(ibv_cq, M(cqe), K(cq_context, "opaque")),
      HANDLE(ibv_cq_ex, K(status, "wc_status"), M(wr_id)),
      HANDLE(ibv_srq, M(pd), K(srq_context, "opaque")),
      HANDLE(ibv_qp, M(qp_num), K(qp_context, "opaque")),
      HANDLE(ibv_qp_ex, M(wr_id), K(wr_flags, "send_flags"), K(wr_start, "opaque")),
      HANDLE(rdma_event_channel, M(fd)),
      HANDLE(rdma_cm_id, K(verbs, "ibv_context"), M(pd), M(qp), M(srq), M(send_cq), M(recv_cq),
          K(route.addr.src_addr, "sockaddr"), K(route.addr.dst_addr, "sockaddr")),
      HANDLE(rdma_cm_event, K(event, "cm_event_type"), M(status), M(id),
          IF(is_connected_event, param.conn.private_data_len, ""),
          IF(is_connected_event, param.conn.private_data, "<bytes[param.conn.private_data_len]"),
          IF(is_connected_event, param.conn.responder_resources, ""),
          IF(is_connected_event, param.conn.initiator_depth, ""),
          IF(is_datagram_event, param.ud.qp_num, ""), IF(is_datagram_event, param.ud.qkey, "hex")),
      {"addrinfo_list", handle("rdma_addrinfo", {})},

      RECORD(ibv_device_attr, K(max_mr_size, "hex"), M(max_qp), M(max_qp_wr),
          K(device_cap_flags, "hex"), M(max_sge), M(max_sge_rd), M(max_cq), M(max_cqe), M(max_mr),
          M(max_pd), M(max_qp_rd_atom), M(max_qp_init_rd_atom), M(atomic_cap), M(max_mw),
          M(max_mcast_grp), M(max_ah), M(max_srq), M(max_srq_wr), M(max_srq_sge), M(phys_port_cnt)),
      RECORD(ibv_port_attr, K(state, "port_state"), K(max_mtu, "mtu"), K(active_mtu, "mtu"),
          M(gid_tbl_len), K(max_msg_sz, "hex"), M(pkey_tbl_len), K(lid, "lid"), M(lmc),
          K(link_layer, "link_layer")),
      RECORD(ibv_gid_entry, K(gid, "gid"), M(gid_index), M(port_num), M(gid_type), M(ndev_ifindex)),
      RECORD(ibv_async_event, K(event_type, "event_type"), K(element.qp, "opaque")),
      RECORD(ibv_ah_attr, K(grh.dgid, "gid"), K(grh.flow_label, "hex"), M(grh.sgid_index),
          M(grh.hop_limit), M(grh.traffic_class), K(dlid, "lid"), M(sl), M(src_path_bits),
          K(static_rate, "rate"), M(is_global), M(port_num)),
      RECORD(ibv_qp_init_attr, QP_INIT),
      RECORD(ibv_qp_init_attr_ex, QP_INIT, K(comp_mask, "qp_init_mask"), M(pd), M(xrcd),
          K(create_flags, "hex"), M(max_tso_header), K(rwq_ind_tbl, "ibv_rwq_ind_table"),
          K(send_ops_flags, "send_ops")),
      RECORD(ibv_qp_open_attr, K(comp_mask, "qp_open_mask"), M(qp_num), M(xrcd), M(qp_type)),
      RECORD(ibv_qp_attr, K(qp_state, "qp_state"), K(cur_qp_state, "qp_state"), K(path_mtu, "mtu"),
          K(path_mig_state, "mig_state"), K(qkey, "hex"), K(rq_psn, "hex"), K(sq_psn, "hex"),
          K(dest_qp_num, "qpn"), K(qp_access_flags, "access"), CAPS(cap),
          K(ah_attr, "ibv_ah_attr"), K(alt_ah_attr, "ibv_ah_attr"), M(pkey_index),
          M(alt_pkey_index), M(en_sqd_async_notify), M(sq_draining), M(max_rd_atomic),
          M(max_dest_rd_atomic), M(min_rnr_timer), M(port_num), M(timeout), M(retry_cnt),
          M(rnr_retry), K(alt_port_num, "port"), M(alt_timeout), M(rate_limit)),
      RECORD(ibv_srq_attr, M(max_wr), M(max_sge), M(srq_limit)),
      RECORD(ibv_srq_init_attr, SRQ_INIT),
      RECORD(ibv_srq_init_attr_ex, SRQ_INIT, K(comp_mask, "srq_init_mask"), K(srq_type, "srq_type"),
          M(pd), M(xrcd), M(cq), M(tm_cap.max_num_tags), M(tm_cap.max_ops)),
      RECORD(ibv_cq_init_attr_ex, M(cqe), K(cq_context, "opaque"), K(channel, "ibv_comp_channel"),
          M(comp_vector), K(wc_flags, "cq_wc_flags"), K(comp_mask, "cq_init_mask"), K(flags, "hex"),
          K(parent_domain, "ibv_pd")),
      RECORD(ibv_modify_cq_attr, K(attr_mask, "hex"), M(moderate.cq_count), M(moderate.cq_period)),
      RECORD(ibv_poll_cq_attr, M(comp_mask)),
      RECORD(ibv_xrcd_init_attr, K(comp_mask, "xrcd_mask"), M(fd), K(oflags, "open_flags")),
      RECORD(ibv_td_init_attr, M(comp_mask)),
      RECORD(ibv_counters_init_attr, M(comp_mask)),
      RECORD(ibv_parent_domain_init_attr, M(pd), K(td, "ibv_td"), M(comp_mask),
          K(alloc, "function"), K(free, "function")),
      RECORD(ibv_alloc_dm_attr, M(length), M(log_align_req), M(comp_mask)),
      RECORD(ibv_wq_init_attr, M(wq_type), M(max_wr), M(max_sge), M(pd), M(cq), M(comp_mask),
          K(create_flags, "hex")),
      RECORD(ibv_wq_attr, K(attr_mask, "hex"), M(wq_state), M(curr_wq_state)),
      RECORD(ibv_qp_rate_limit_attr, M(rate_limit), M(max_burst_sz), M(typical_pkt_sz)),
      RECORD(ibv_ece, K(vendor_id, "hex"), K(options, "hex"), M(comp_mask)),
      RECORD(ibv_sge, M(addr), M(length), M(lkey)),
      RECORD(ibv_data_buf, K(addr, "pointer"), M(length)),
      RECORD(ibv_recv_wr, M(wr_id), K(sg_list, "<ibv_sge[num_sge]"), M(num_sge)),
      RECORD(ibv_ops_wr, M(wr_id), M(opcode), K(flags, "hex")),
      RECORD(ibv_mw_bind_info, M(mr), M(addr), M(length), K(mw_access_flags, "access")),
      RECORD(ibv_mw_bind, M(wr_id), K(send_flags, "send_flags"), K(bind_info, "ibv_mw_bind_info")),
      RECORD(ibv_send_wr, M(wr_id), K(sg_list, "<ibv_sge[num_sge]"), M(num_sge),
          K(opcode, "wr_opcode"), K(send_flags, "send_flags"),
          IF(may_have_immediate, imm_data, "hex"), IF(invalidates, invalidate_rkey, "rkey"),
          IF(may_be_rdma, wr.rdma.remote_addr, ""), IF(may_be_rdma, wr.rdma.rkey, ""),
          IF(is_atomic, wr.atomic.remote_addr, ""), IF(is_atomic, wr.atomic.compare_add, "hex"),
          IF(is_atomic, wr.atomic.swap, "hex"), IF(is_atomic, wr.atomic.rkey, ""),
          IF(is_datagram, wr.ud.ah, ""), IF(is_datagram, wr.ud.remote_qpn, "qpn"),
          IF(is_datagram, wr.ud.remote_qkey, "hex"), K(qp_type.xrc.remote_srqn, "srqn"),
          IF(binds, bind_mw.mw, ""), IF(binds, bind_mw.rkey, ""),
          IF(binds, bind_mw.bind_info, "ibv_mw_bind_info")),
      RECORD(ibv_wc, M(wr_id), K(status, "wc_status"), M(qp_num), IF(succeeded, opcode, "wc_opcode"),
          IF(succeeded, byte_len, ""), IF(succeeded, wc_flags, "wc_flags"),
          IF(received, imm_data, "hex"), IF(received, src_qp, "qpn")),
      RECORD(rdma_conn_param, K(private_data, "<bytes[private_data_len]"), M(private_data_len),
          M(responder_resources), M(initiator_depth), M(flow_control), M(retry_count),
          M(rnr_retry_count), K(srq, "number"), M(qp_num)),
      RECORD(rdma_addrinfo, K(ai_flags, "ai_flags"), K(ai_family, "family"),
          K(ai_qp_type, "qp_type"), K(ai_port_space, "port_space"), M(ai_src_len), M(ai_dst_len),
          K(ai_src_addr, "<sockaddr"), K(ai_dst_addr, "<sockaddr")),
      RECORD(rdma_cm_join_mc_attr_ex, M(comp_mask), M(join_flags), K(addr, "<sockaddr")),
      RECORD(pollfd, M(fd), K(events, "poll_events"), K(revents, "poll_events")),
      RECORD(iovec, K(iov_base, "<bytes[iov_len]"), M(iov_len)),
      RECORD(msghdr, K(msg_name, "<sockaddr"), M(msg_namelen), K(msg_iov, "<iovec[msg_iovlen]"),
          M(msg_iovlen)),
  };
}
// clang-format on
// NOLINTEND(bugprone-macro-parentheses,bugprone-sizeof-expression)

}  // namespace tracer
