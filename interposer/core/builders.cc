// ibv_wr_*: a batch is recorded, shown to the hooks whole, and then built on the provider.
#include <span>

#include "core/hooks.h"
#include "core/originals.h"
#include "core/tables.h"

namespace interposer {
namespace {

using Setter = Request::Setter;

// In a Request, IBV_SEND_INLINE means that an inline setter was used. The application may also set
// that flag in wr_flags, and a provider may act on it, so it is kept in this unused bit.
constexpr unsigned inline_in_wr_flags = 1U << 31;

thread_local std::map<ibv_qp_ex*, Requests> batches;

ibv_send_wr& begin_request(ibv_qp_ex* qp, ibv_wr_opcode opcode) {
  Requests& batch = batches[qp];
  Request& request = batch.emplace_back();
  request.index = batch.size() - 1;
  request.setter = Setter::none;
  request.wr.wr_id = qp->wr_id;
  request.wr.opcode = opcode;
  request.wr.send_flags = qp->wr_flags & ~IBV_SEND_INLINE;
  if ((qp->wr_flags & IBV_SEND_INLINE) != 0) request.wr.send_flags |= inline_in_wr_flags;
  return request.wr;
}

ibv_send_wr& begin_rdma(ibv_qp_ex* qp, ibv_wr_opcode opcode, uint32_t rkey, uint64_t address) {
  ibv_send_wr& wr = begin_request(qp, opcode);
  wr.wr.rdma = {address, rkey};
  return wr;
}

Request& newest(ibv_qp_ex* qp) { return batches[qp].back(); }

void set_sges(ibv_qp_ex* qp, Setter setter, std::span<const ibv_sge> sges) {
  newest(qp).setter = setter;
  newest(qp).sges.assign(sges.begin(), sges.end());
}

void set_inline(ibv_qp_ex* qp, Setter setter, std::span<const ibv_data_buf> buffers) {
  Request& request = newest(qp);
  request.setter = setter;
  request.wr.send_flags |= IBV_SEND_INLINE;
  for (const auto& [data, length] : buffers) request.sges.push_back(request.copy_of(data, length));
}

void call_builder(const ibv_qp_ex& table, ibv_qp_ex* qp, const ibv_send_wr& wr) {
  const auto& [address, rkey] = wr.wr.rdma;
  const auto& atomic = wr.wr.atomic;
  switch (wr.opcode) {
    case IBV_WR_RDMA_WRITE:
      return table.wr_rdma_write(qp, rkey, address);
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      return table.wr_rdma_write_imm(qp, rkey, address, wr.imm_data);
    case IBV_WR_RDMA_READ:
      return table.wr_rdma_read(qp, rkey, address);
    case IBV_WR_SEND_WITH_IMM:
      return table.wr_send_imm(qp, wr.imm_data);
    case IBV_WR_SEND_WITH_INV:
      return table.wr_send_inv(qp, wr.invalidate_rkey);
    case IBV_WR_LOCAL_INV:
      return table.wr_local_inv(qp, wr.invalidate_rkey);
    case IBV_WR_BIND_MW:
      return table.wr_bind_mw(qp, wr.bind_mw.mw, wr.bind_mw.rkey, &wr.bind_mw.bind_info);
    case IBV_WR_ATOMIC_CMP_AND_SWP:
      return table.wr_atomic_cmp_swp(qp, atomic.rkey, atomic.remote_addr, atomic.compare_add,
                                     atomic.swap);
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      return table.wr_atomic_fetch_add(qp, atomic.rkey, atomic.remote_addr, atomic.compare_add);
    case IBV_WR_TSO:
      return table.wr_send_tso(qp, wr.tso.hdr, wr.tso.hdr_sz, wr.tso.mss);
    default:
      return table.wr_send(qp);
  }
}

void call_setter(const ibv_qp_ex& table, ibv_qp_ex* qp, const Request& request) {
  const std::vector<ibv_sge>& sges = request.sges;
  if (request.setter == Setter::none) return;
  const bool one = request.setter == Setter::one && sges.size() == 1;
  if (!request.has_flag(IBV_SEND_INLINE)) {
    return one ? table.wr_set_sge(qp, sges[0].lkey, sges[0].addr, sges[0].length)
               : table.wr_set_sge_list(qp, sges.size(), sges.data());
  }
  if (one) return table.wr_set_inline_data(qp, bytes_of(sges[0]), sges[0].length);
  std::vector<ibv_data_buf> buffers;
  buffers.reserve(sges.size());
  for (const ibv_sge& sge : sges) buffers.push_back({bytes_of(sge), sge.length});
  table.wr_set_inline_data_list(qp, buffers.size(), buffers.data());
}

// Leaves the provider's batch open.
const ibv_qp_ex& build(ibv_qp_ex* qp, const Requests& requests) {
  const auto& table = original<ibv_qp_ex>(qp);
  table.wr_start(qp);
  for (const Request& request : requests) {
    qp->wr_id = request.wr.wr_id;
    qp->wr_flags = request.wr.send_flags & ~(IBV_SEND_INLINE | inline_in_wr_flags);
    if (request.has_flag(inline_in_wr_flags)) qp->wr_flags |= IBV_SEND_INLINE;
    request.builder ? request.builder(table, qp) : call_builder(table, qp, request.wr);
    if (const auto& ud = request.wr.wr.ud; qp->qp_base.qp_type == IBV_QPT_UD && ud.ah) {
      table.wr_set_ud_addr(qp, ud.ah, ud.remote_qpn, ud.remote_qkey);
    }
    if (qp->qp_base.qp_type == IBV_QPT_XRC_SEND) {
      table.wr_set_xrc_srqn(qp, request.wr.qp_type.xrc.remote_srqn);
    }
    call_setter(table, qp, request);
  }
  return table;
}

ibv_qp_ex* extended(ibv_qp* qp) { return reinterpret_cast<ibv_qp_ex*>(qp); }

// Threads share the QP's wr_id and wr_flags. Recording a batch takes no provider lock, so these
// locks protect them instead.
Shared<std::map<ibv_qp_ex*, std::recursive_mutex>> locks;
std::recursive_mutex& lock_of(ibv_qp_ex* qp) { return (*locks.lock())[qp]; }

int complete(ibv_qp_ex* qp) {
  const std::lock_guard lock(lock_of(qp), std::adopt_lock);
  const auto provider = [](ibv_qp* to, auto requests) {
    return Posted{build(extended(to), requests).wr_complete(extended(to))};
  };
  return on::post_send.call(provider, &qp->qp_base, std::move(batches[qp])).error;
}

void start(ibv_qp_ex* qp) {
  lock_of(qp).lock();
  batches[qp].clear();
  // mlx5 puts another function there whenever the QP starts or stops taking requests.
  if (qp->wr_complete != complete) {
    originals<ibv_qp_ex>->at(qp).wr_complete = std::exchange(qp->wr_complete, complete);
  }
}

void abandon(ibv_qp_ex* qp) {
  const std::lock_guard lock(lock_of(qp), std::adopt_lock);
  const auto provider = [](ibv_qp* to, auto requests) {
    build(extended(to), requests).wr_abort(extended(to));
  };
  on::wr_abort.call(provider, &qp->qp_base, std::move(batches[qp]));
}

// A builder that the QP was not created with stays NULL.
template <class Function>
void replace(Function*& slot, std::type_identity_t<Function*> recorder) {
  if (slot) slot = recorder;
}

void record_builders(ibv_qp_ex& table) {
  replace(table.wr_send, [](ibv_qp_ex* qp) { begin_request(qp, IBV_WR_SEND); });
  replace(table.wr_send_imm, [](ibv_qp_ex* qp, __be32 immediate) {
    begin_request(qp, IBV_WR_SEND_WITH_IMM).imm_data = immediate;
  });
  replace(table.wr_send_inv, [](ibv_qp_ex* qp, uint32_t rkey) {
    begin_request(qp, IBV_WR_SEND_WITH_INV).invalidate_rkey = rkey;
  });
  replace(table.wr_local_inv, [](ibv_qp_ex* qp, uint32_t rkey) {
    begin_request(qp, IBV_WR_LOCAL_INV).invalidate_rkey = rkey;
  });
  replace(table.wr_rdma_read, [](ibv_qp_ex* qp, uint32_t rkey, uint64_t address) {
    begin_rdma(qp, IBV_WR_RDMA_READ, rkey, address);
  });
  replace(table.wr_rdma_write, [](ibv_qp_ex* qp, uint32_t rkey, uint64_t address) {
    begin_rdma(qp, IBV_WR_RDMA_WRITE, rkey, address);
  });
  replace(table.wr_rdma_write_imm,
          [](ibv_qp_ex* qp, uint32_t rkey, uint64_t address, __be32 immediate) {
            begin_rdma(qp, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address).imm_data = immediate;
          });
  replace(table.wr_atomic_cmp_swp,
          [](ibv_qp_ex* qp, uint32_t rkey, uint64_t address, uint64_t compare, uint64_t swap) {
            begin_request(qp, IBV_WR_ATOMIC_CMP_AND_SWP).wr.atomic = {address, compare, swap, rkey};
          });
  replace(table.wr_atomic_fetch_add,
          [](ibv_qp_ex* qp, uint32_t rkey, uint64_t address, uint64_t addend) {
            begin_request(qp, IBV_WR_ATOMIC_FETCH_AND_ADD).wr.atomic = {address, addend, 0, rkey};
          });
  replace(table.wr_bind_mw,
          [](ibv_qp_ex* qp, ibv_mw* mw, uint32_t rkey, const ibv_mw_bind_info* info) {
            begin_request(qp, IBV_WR_BIND_MW).bind_mw = {mw, rkey, *info};
          });
  replace(table.wr_send_tso, [](ibv_qp_ex* qp, void* header, uint16_t size, uint16_t mss) {
    ibv_send_wr& wr = begin_request(qp, IBV_WR_TSO);
    wr.tso = {bytes_of(newest(qp).copy_of(header, size)), size, mss};
  });
}

// An older libibverbs has a shorter table, and keeps data of its own where these builders would be.
// It refuses a QP that asks for them.
void record_newer_builders([[maybe_unused]] ibv_qp_ex& table,
                           [[maybe_unused]] uint64_t operations) {
#if CONFORM_RDMA_CORE >= 44
  if (operations & IBV_QP_EX_WITH_ATOMIC_WRITE) {
    replace(table.wr_atomic_write,
            [](ibv_qp_ex* qp, uint32_t rkey, uint64_t address, const void* value) {
              begin_rdma(qp, IBV_WR_ATOMIC_WRITE, rkey, address);
              const ibv_sge copy = newest(qp).copy_of(value, sizeof(uint64_t));
              newest(qp).builder = [=](const ibv_qp_ex& real, ibv_qp_ex* to) {
                real.wr_atomic_write(to, rkey, address, bytes_of(copy));
              };
            });
  }
#endif
#if CONFORM_RDMA_CORE >= 45
  if (operations & IBV_QP_EX_WITH_FLUSH) {
    replace(table.wr_flush, [](ibv_qp_ex* qp, uint32_t rkey, uint64_t address, size_t length,
                               uint8_t type, uint8_t level) {
      begin_rdma(qp, IBV_WR_FLUSH, rkey, address);
      newest(qp).builder = [=](const ibv_qp_ex& real, ibv_qp_ex* to) {
        real.wr_flush(to, rkey, address, length, type, level);
      };
    });
  }
#endif
}

void record_setters(ibv_qp_ex& table) {
  replace(table.wr_set_ud_addr, [](ibv_qp_ex* qp, ibv_ah* ah, uint32_t number, uint32_t qkey) {
    newest(qp).wr.wr.ud = {ah, number, qkey};
  });
  replace(table.wr_set_xrc_srqn,
          [](ibv_qp_ex* qp, uint32_t number) { newest(qp).wr.qp_type.xrc.remote_srqn = number; });
  replace(table.wr_set_sge, [](ibv_qp_ex* qp, uint32_t lkey, uint64_t address, uint32_t length) {
    const ibv_sge sge{address, length, lkey};
    set_sges(qp, Setter::one, {&sge, 1});
  });
  replace(table.wr_set_sge_list, [](ibv_qp_ex* qp, size_t count, const ibv_sge* sges) {
    set_sges(qp, Setter::list, {sges, count});
  });
  replace(table.wr_set_inline_data, [](ibv_qp_ex* qp, void* data, size_t length) {
    const ibv_data_buf buffer{data, length};
    set_inline(qp, Setter::one, {&buffer, 1});
  });
  replace(table.wr_set_inline_data_list,
          [](ibv_qp_ex* qp, size_t count, const ibv_data_buf* buffers) {
            set_inline(qp, Setter::list, {buffers, count});
          });
}

}  // namespace

void wrap_builders(ibv_qp_ex* qp, uint64_t operations) {
  keep_original(qp, *qp);
  qp->wr_start = start;
  qp->wr_complete = complete;
  qp->wr_abort = abandon;
  record_builders(*qp);
  record_newer_builders(*qp, operations);
  record_setters(*qp);
}

}  // namespace interposer
