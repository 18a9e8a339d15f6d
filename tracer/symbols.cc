// The names of the values of enumerations and flags.
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <rdma/rsocket.h>
#include <sys/mman.h>

#include "conform/symbols.h"
#include "kinds.h"

namespace tracer {
namespace {

Kind flags(std::vector<Symbol> symbols) {
  return {Kind::Form::flags, "int", sizeof(int), std::move(symbols)};
}

Kind one_of(std::vector<Symbol> symbols) {
  return {Kind::Form::enumeration, "int", sizeof(int), std::move(symbols)};
}

// For the enumerations that the harness has names for.
template <class Enum>
Kind named_by_the_harness() {
  constexpr int beyond_all = 256;
  Kind kind = one_of({});
  for (int value = 0; value < beyond_all; ++value) {
    const std::string name = conform::symbol(static_cast<Enum>(value));
    if (name.starts_with("IBV_") || name.starts_with("RDMA_")) {
      kind.symbols.push_back({value, (new std::string(name))->c_str()});
    }
  }
  return kind;
}

}  // namespace

#define S(name) \
  Symbol { name, #name }

// clang-format off
std::vector<NamedKind> symbolic_kinds() {
  return {
      {"wc_status", named_by_the_harness<ibv_wc_status>()},
      {"wc_opcode", named_by_the_harness<ibv_wc_opcode>()},
      {"wr_opcode", named_by_the_harness<ibv_wr_opcode>()},
      {"qp_state", named_by_the_harness<ibv_qp_state>()},
      {"qp_type", named_by_the_harness<ibv_qp_type>()},
      {"mtu", named_by_the_harness<ibv_mtu>()},
      {"port_state", named_by_the_harness<ibv_port_state>()},
      {"event_type", named_by_the_harness<ibv_event_type>()},
      {"cm_event_type", named_by_the_harness<rdma_cm_event_type>()},
      {"mw_type", one_of({S(IBV_MW_TYPE_1), S(IBV_MW_TYPE_2)})},
      {"mig_state", one_of({S(IBV_MIG_MIGRATED), S(IBV_MIG_REARM), S(IBV_MIG_ARMED)})},
      {"srq_type", one_of({S(IBV_SRQT_BASIC), S(IBV_SRQT_XRC), S(IBV_SRQT_TM)})},
      {"link_layer", one_of({S(IBV_LINK_LAYER_INFINIBAND), S(IBV_LINK_LAYER_ETHERNET)})},
      {"rate", one_of({S(IBV_RATE_2_5_GBPS), S(IBV_RATE_5_GBPS), S(IBV_RATE_10_GBPS),
          S(IBV_RATE_14_GBPS), S(IBV_RATE_20_GBPS), S(IBV_RATE_25_GBPS), S(IBV_RATE_28_GBPS),
          S(IBV_RATE_30_GBPS), S(IBV_RATE_40_GBPS), S(IBV_RATE_50_GBPS), S(IBV_RATE_56_GBPS),
          S(IBV_RATE_60_GBPS), S(IBV_RATE_80_GBPS), S(IBV_RATE_100_GBPS), S(IBV_RATE_112_GBPS),
          S(IBV_RATE_120_GBPS), S(IBV_RATE_168_GBPS), S(IBV_RATE_200_GBPS), S(IBV_RATE_300_GBPS),
          S(IBV_RATE_400_GBPS), S(IBV_RATE_600_GBPS)})},
      {"access", flags({S(IBV_ACCESS_LOCAL_WRITE), S(IBV_ACCESS_REMOTE_WRITE),
          S(IBV_ACCESS_REMOTE_READ), S(IBV_ACCESS_REMOTE_ATOMIC), S(IBV_ACCESS_MW_BIND),
          S(IBV_ACCESS_ZERO_BASED), S(IBV_ACCESS_ON_DEMAND), S(IBV_ACCESS_HUGETLB),
          S(IBV_ACCESS_RELAXED_ORDERING)})},
      {"send_flags", flags({S(IBV_SEND_SIGNALED), S(IBV_SEND_FENCE), S(IBV_SEND_SOLICITED),
          S(IBV_SEND_INLINE), S(IBV_SEND_IP_CSUM)})},
      {"wc_flags", flags({S(IBV_WC_GRH), S(IBV_WC_WITH_IMM), S(IBV_WC_IP_CSUM_OK),
          S(IBV_WC_WITH_INV)})},
      {"qp_attr_mask", flags({S(IBV_QP_STATE), S(IBV_QP_CUR_STATE), S(IBV_QP_EN_SQD_ASYNC_NOTIFY),
          S(IBV_QP_ACCESS_FLAGS), S(IBV_QP_PKEY_INDEX), S(IBV_QP_PORT), S(IBV_QP_QKEY), S(IBV_QP_AV),
          S(IBV_QP_PATH_MTU), S(IBV_QP_TIMEOUT), S(IBV_QP_RETRY_CNT), S(IBV_QP_RNR_RETRY),
          S(IBV_QP_RQ_PSN), S(IBV_QP_MAX_QP_RD_ATOMIC), S(IBV_QP_ALT_PATH), S(IBV_QP_MIN_RNR_TIMER),
          S(IBV_QP_SQ_PSN), S(IBV_QP_MAX_DEST_RD_ATOMIC), S(IBV_QP_PATH_MIG_STATE), S(IBV_QP_CAP),
          S(IBV_QP_DEST_QPN), S(IBV_QP_RATE_LIMIT)})},
      {"qp_init_mask", flags({S(IBV_QP_INIT_ATTR_PD), S(IBV_QP_INIT_ATTR_XRCD),
          S(IBV_QP_INIT_ATTR_CREATE_FLAGS), S(IBV_QP_INIT_ATTR_MAX_TSO_HEADER),
          S(IBV_QP_INIT_ATTR_IND_TABLE), S(IBV_QP_INIT_ATTR_RX_HASH),
          S(IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)})},
      {"send_ops", flags({S(IBV_QP_EX_WITH_RDMA_WRITE), S(IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM),
          S(IBV_QP_EX_WITH_SEND), S(IBV_QP_EX_WITH_SEND_WITH_IMM), S(IBV_QP_EX_WITH_RDMA_READ),
          S(IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP), S(IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD),
          S(IBV_QP_EX_WITH_LOCAL_INV), S(IBV_QP_EX_WITH_BIND_MW), S(IBV_QP_EX_WITH_SEND_WITH_INV),
          S(IBV_QP_EX_WITH_TSO),
#if CONFORM_RDMA_CORE >= 44
          S(IBV_QP_EX_WITH_ATOMIC_WRITE),
#endif
          })},
      {"qp_open_mask", flags({S(IBV_QP_OPEN_ATTR_NUM), S(IBV_QP_OPEN_ATTR_XRCD),
          S(IBV_QP_OPEN_ATTR_CONTEXT), S(IBV_QP_OPEN_ATTR_TYPE)})},
      {"srq_attr_mask", flags({S(IBV_SRQ_MAX_WR), S(IBV_SRQ_LIMIT)})},
      {"srq_init_mask", flags({S(IBV_SRQ_INIT_ATTR_TYPE), S(IBV_SRQ_INIT_ATTR_PD),
          S(IBV_SRQ_INIT_ATTR_XRCD), S(IBV_SRQ_INIT_ATTR_CQ), S(IBV_SRQ_INIT_ATTR_TM)})},
      {"xrcd_mask", flags({S(IBV_XRCD_INIT_ATTR_FD), S(IBV_XRCD_INIT_ATTR_OFLAGS)})},
      {"cq_init_mask", flags({S(IBV_CQ_INIT_ATTR_MASK_FLAGS), S(IBV_CQ_INIT_ATTR_MASK_PD)})},
      {"cq_wc_flags", flags({S(IBV_WC_EX_WITH_BYTE_LEN), S(IBV_WC_EX_WITH_IMM),
          S(IBV_WC_EX_WITH_QP_NUM), S(IBV_WC_EX_WITH_SRC_QP), S(IBV_WC_EX_WITH_SLID),
          S(IBV_WC_EX_WITH_SL), S(IBV_WC_EX_WITH_DLID_PATH_BITS),
          S(IBV_WC_EX_WITH_COMPLETION_TIMESTAMP)})},
      {"rereg_flags", flags({S(IBV_REREG_MR_CHANGE_TRANSLATION), S(IBV_REREG_MR_CHANGE_PD),
          S(IBV_REREG_MR_CHANGE_ACCESS)})},
      {"port_space", one_of({S(RDMA_PS_IPOIB), S(RDMA_PS_TCP), S(RDMA_PS_UDP), S(RDMA_PS_IB)})},
      {"ai_flags", flags({S(RAI_PASSIVE), S(RAI_NUMERICHOST), S(RAI_NOROUTE), S(RAI_FAMILY)})},
      {"cm_level", one_of({S(RDMA_OPTION_ID), S(RDMA_OPTION_IB)})},
      {"RDMA_OPTION_ID", one_of({S(RDMA_OPTION_ID_TOS), S(RDMA_OPTION_ID_REUSEADDR),
          S(RDMA_OPTION_ID_AFONLY), S(RDMA_OPTION_ID_ACK_TIMEOUT)})},
      {"RDMA_OPTION_IB", one_of({S(RDMA_OPTION_IB_PATH)})},
      {"family", one_of({S(AF_UNSPEC), S(AF_INET), S(AF_INET6), S(AF_IB)})},
      {"socket_type", flags({S(SOCK_STREAM), S(SOCK_DGRAM), S(SOCK_NONBLOCK), S(SOCK_CLOEXEC)})},
      {"level", one_of({S(SOL_SOCKET), S(IPPROTO_TCP), S(IPPROTO_IPV6), S(SOL_RDMA)})},
      {"SOL_SOCKET", one_of({S(SO_REUSEADDR), S(SO_ERROR), S(SO_SNDBUF), S(SO_RCVBUF),
          S(SO_KEEPALIVE), S(SO_OOBINLINE), S(SO_LINGER), S(SO_TYPE)})},
      {"IPPROTO_TCP", one_of({S(TCP_NODELAY), S(TCP_MAXSEG), S(TCP_KEEPIDLE)})},
      {"IPPROTO_IPV6", one_of({S(IPV6_V6ONLY)})},
      {"SOL_RDMA", one_of({S(RDMA_SQSIZE), S(RDMA_RQSIZE), S(RDMA_INLINE), S(RDMA_IOMAPSIZE),
          S(RDMA_ROUTE)})},
      {"msg_flags", flags({S(MSG_OOB), S(MSG_PEEK), S(MSG_DONTWAIT), S(MSG_WAITALL),
          S(MSG_NOSIGNAL)})},
      {"poll_events", flags({S(POLLIN), S(POLLOUT), S(POLLERR), S(POLLHUP), S(POLLNVAL)})},
      {"how", one_of({S(SHUT_RD), S(SHUT_WR), S(SHUT_RDWR)})},
      {"command", one_of({S(F_GETFD), S(F_SETFD), S(F_GETFL), S(F_SETFL)})},
      {"F_SETFD", flags({S(FD_CLOEXEC)})},
      {"F_SETFL", flags({S(O_NONBLOCK)})},
      {"open_flags", flags({S(O_CREAT), S(O_EXCL)})},
      {"protection", flags({S(PROT_READ), S(PROT_WRITE)})},
  };
}
// clang-format on

}  // namespace tracer
