// The features that a device may lack, and how each is recognised.
#include <algorithm>

#include "conform/connect.h"
#include "conform/needs.h"
#include "conform/objects.h"
#include "conform/usual_qp.h"
#include "conform/verdict.h"

namespace conform {
namespace {

void unsupported_unless(bool present, const std::string& what_is_missing) {
  if (!present) unsupported(what_is_missing);
}

Need on_transport(const char* name, const std::vector<Transport>& allowed, const char* words) {
  return capability(name, [=] {
    unsupported_unless(std::ranges::find(allowed, device().transport) != allowed.end(),
                       std::string("the case applies only to ") + words);
  });
}

Need with_qp_type(const char* name, ibv_qp_type type) {
  return capability(name, [type] {
    ibv_qp_init_attr request = small_qp_request(type);
    const Status created = own(ibv_create_qp(device().pd, &request));
    // Providers refuse a type that they do not know with EINVAL too.
    unsupported_unless(!created.not_supported() && created.error() != EINVAL,
                       "the device has no QPs of type " + symbol(type));
    require(created, "ibv_create_qp");
  });
}

// Immediate data is part of InfiniBand, and an extension of iWARP that no flag advertises.
void ensure_immediate(ibv_wr_opcode plain) {
  if (device().transport != Transport::iwarp) return;
  auto [qp, peer] = connect({.api = Api::post_send});
  const Buffer source = qp.buffer(pattern(8));
  peer.receive_into(zeros(8));
  const Request request =
      plain == IBV_WR_SEND ? send(source) : write(source, peer.expose(zeros(8)));
  unsupported_unless(qp.post(request.with_immediate(1)).ok(),
                     "the device has no immediate data on " + symbol(plain));
}

void ensure_windows(ibv_mw_type type, unsigned flags) {
  unsupported_unless((device().attr.device_cap_flags & flags) != 0,
                     "the device has no memory windows of type " + std::to_string(type));
  alloc_mw(type);
}

}  // namespace

const Need infiniband = on_transport("infiniband", {Transport::infiniband}, "InfiniBand");
const Need roce = on_transport("roce", {Transport::roce}, "RoCE");
const Need iwarp = on_transport("iwarp", {Transport::iwarp}, "iWARP");
const Need ib_or_roce =
    on_transport("ib_or_roce", {Transport::infiniband, Transport::roce}, "InfiniBand and RoCE");
const Need ib_states =
    on_transport("ib_states", {Transport::infiniband, Transport::roce, Transport::other},
                 "transports with InfiniBand's QP states");

const Need rc_qp = with_qp_type("rc", rc);
const Need uc_qp = with_qp_type("uc", uc);
const Need ud_qp = with_qp_type("ud", ud);

const Need& qp_of_type(ibv_qp_type type) {
  if (type != rc && type != uc && type != ud) setup_failed("the harness knows only RC, UC and UD");
  return type == rc ? rc_qp : type == uc ? uc_qp : ud_qp;
}

ibv_qp_type usual_qp_type() { return has(rc_qp) ? rc : ud; }

const Need wr_api =
    capability("wr_api", [] { QueuePair({.type = usual_qp_type(), .api = Api::wr}); });

const Need extended_cq = capability("extended_cq", [] {
  ibv_cq_init_attr_ex request{.cqe = 4};
  require_supported(own(ibv_create_cq_ex(device().context, &request)), "ibv_create_cq_ex");
});

const Need rdma_read = capability("rdma_read", [] {
  rc_qp.ensure();
  unsupported_unless(device().attr.max_qp_rd_atom > 0 && device().attr.max_qp_init_rd_atom > 0,
                     "the device has no RDMA Read");
});

const Need atomics = capability("atomics", [] {
  rc_qp.ensure();
  unsupported_unless(device().attr.atomic_cap != IBV_ATOMIC_NONE, "the device has no atomics");
});

const Need send_immediate = capability("send_immediate", [] { ensure_immediate(IBV_WR_SEND); });
const Need write_immediate =
    capability("write_immediate", [] { ensure_immediate(IBV_WR_RDMA_WRITE); });

const Need inline_data = capability("inline_data", [] {
  QueuePair({.type = usual_qp_type(), .inline_bytes = small_inline_bytes, .api = Api::post_send});
});

const Need shared_receive_queue = capability("srq", [] { create_srq(); });

const Need type1_windows =
    capability("type1_windows", [] { ensure_windows(IBV_MW_TYPE_1, IBV_DEVICE_MEM_WINDOW); });
const Need type2_windows = capability("type2_windows", [] {
  ensure_windows(IBV_MW_TYPE_2, IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B);
});

// From user space, a Send can invalidate only the key of a type 2 window.
const Need send_invalidate = capability("send_invalidate", [] { type2_windows.ensure(); });

Need device_flag(ibv_device_cap_flags flag, const char* name) {
  return capability(name, [=] {
    unsupported_unless(device().has_flag(flag), std::string("the device does not set ") + name);
  });
}

}  // namespace conform
