#include "probe.h"

#include <algorithm>
#include <utility>

#include "conform/completion.h"
#include "conform/device.h"
#include "conform/environment.h"
#include "conform/needs.h"
#include "conform/objects.h"
#include "conform/owned.h"
#include "conform/verdict.h"

namespace explorer {
namespace {

using conform::device;
using conform::has;
using conform::own;
using conform::Transport;

constexpr int most_sges = 4, most_reads = 4;

uint64_t builders_for(ibv_qp_type type, const Operations& offered) {
  const auto if_offered = [&](Operation operation, uint64_t flags) {
    return offered.has(operation) ? flags : 0;
  };
  uint64_t flags =
      IBV_QP_EX_WITH_SEND | if_offered(Operation::send_immediate, IBV_QP_EX_WITH_SEND_WITH_IMM);
  if (type == IBV_QPT_UD) return flags;
  flags |= IBV_QP_EX_WITH_RDMA_WRITE |
           if_offered(Operation::write_immediate, IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM);
  if (type == IBV_QPT_UC) return flags;
  return flags | if_offered(Operation::read, IBV_QP_EX_WITH_RDMA_READ) |
         if_offered(Operation::atomic,
                    IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD) |
         if_offered(Operation::window1, IBV_QP_EX_WITH_BIND_MW) |
         if_offered(Operation::window2, IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_LOCAL_INV |
                                            IBV_QP_EX_WITH_SEND_WITH_INV);
}

bool every_type_takes(const Abilities& abilities, uint32_t inline_bytes, bool builders) {
  const conform::Scope scope;
  const auto cq = conform::create_cq();
  const Operations& offered = abilities.operations;
  for (const auto& [operation, type] : {std::pair{Operation::rc, IBV_QPT_RC},
                                        {Operation::uc, IBV_QPT_UC},
                                        {Operation::ud, IBV_QPT_UD}}) {
    ibv_qp_init_attr_ex request{.send_cq = cq,
                                .recv_cq = cq,
                                .cap = {1, 1, abilities.sges, abilities.sges, inline_bytes},
                                .qp_type = type,
                                .comp_mask = IBV_QP_INIT_ATTR_PD,
                                .pd = device().pd};
    if (builders) {
      request.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
      request.send_ops_flags = builders_for(type, offered);
    }
    if (offered.has(operation) && !own(ibv_create_qp_ex(device().context, &request))) return false;
  }
  return true;
}

bool resizes_cqs() {
  const auto cq = conform::create_cq();
  return !conform::Status(ibv_resize_cq(cq, cq->cqe + 1)).not_supported();
}

bool has_extended_cqs() {
  ibv_cq_init_attr_ex request{.cqe = 4, .wc_flags = conform::basic_wc_flags};
  return static_cast<bool>(own(ibv_create_cq_ex(device().context, &request)));
}

Operations offered_operations(bool iwarp) {
  using enum Operation;
  Operations offered = Operations::all();
  offered.set(rc, has(conform::rc_qp));
  offered.set(uc, !iwarp && has(conform::uc_qp));
  offered.set(ud, !iwarp && has(conform::ud_qp));
  if (!offered.has(rc) && !offered.has(uc) && !offered.has(ud)) {
    conform::unsupported("the device has no RC, UC or UD QPs");
  }
  offered.set(read, has(conform::rdma_read));
  offered.set(atomic, has(conform::atomics));
  offered.set(send_immediate, has(conform::send_immediate));
  offered.set(write_immediate, has(conform::write_immediate));
  offered.set(extended_cq, has_extended_cqs());
  offered.set(resize_cq, resizes_cqs());
  offered.set(srq, has(conform::shared_receive_queue));
  offered.set(srq_order, offered.has(srq));
  offered.set(datagram_order, offered.has(ud));
  offered.set(resize_srq, device().has_flag(IBV_DEVICE_SRQ_RESIZE));
  offered.set(fill_cq, std::cmp_greater_equal(device().attr.max_qp_wr, most_at_once));
  offered.set(window1, has(conform::type1_windows));
  offered.set(window2, has(conform::type2_windows));
  for (const Operation operation : {loopback, late_receive, reset}) offered.set(operation, !iwarp);
  offered.set(garbage_in_attributes, !iwarp);
  // On InfiniBand the subnet manager decides which service levels carry traffic.
  offered.set(service_level, device().transport == Transport::roce);
  // A device without RC, such as EFA, may refuse these flags.
  for (const Operation flag : {unsignalled, solicited, arm_solicited}) {
    offered.set(flag, offered.has(rc));
  }
  return offered;
}

}  // namespace

Abilities probe_abilities() {
  const ibv_device_attr& attr = device().attr;
  const bool iwarp = device().transport == Transport::iwarp;
  Abilities it{offered_operations(iwarp), iwarp, static_cast<uint32_t>(device().mtu())};
  const bool shares = it.operations.has(Operation::srq);
  it.sges = std::clamp(std::min(attr.max_sge, shares ? attr.max_srq_sge : most_sges), 1, most_sges);
  it.read_sges = std::clamp<int>(attr.max_sge_rd, 1, it.sges);
  it.reads = std::clamp(std::min(attr.max_qp_rd_atom, attr.max_qp_init_rd_atom), 0, most_reads);
  for (const uint32_t bytes : {320, 64, 32}) {
    if (it.inline_bytes == 0 && every_type_takes(it, bytes, false)) it.inline_bytes = bytes;
  }
  it.operations.set(Operation::inline_data, it.inline_bytes > 0);
  it.operations.set(Operation::wr_api, every_type_takes(it, it.inline_bytes, true));
  return it;
}

Place probe_place() {
  Place place{conform::device_name(), device().port_number};
  if (device().transport == Transport::iwarp) {
    conform::connection_manager.ensure();
    place.address = device().ip_address().host();
  } else {
    place.gid_index = device().gid().index;
    place.pkey_index = device().pkey_index();
  }
  return place;
}

}  // namespace explorer
