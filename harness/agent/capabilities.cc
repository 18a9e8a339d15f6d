#include "capabilities.h"

#include <infiniband/verbs.h>

#include <cerrno>
#include <nlohmann/json.hpp>

#include "conform/port.h"
#include "owned.h"
#include "port_probes.h"

namespace conform::agent {
namespace {

using nlohmann::json;

constexpr uint32_t kMostInlineBytes = 4096;

json limits(const ibv_context& context, const ibv_device_attr& attr, const ibv_port_attr& port) {
  return {{"max_qp", attr.max_qp},
          {"max_qp_wr", attr.max_qp_wr},
          {"max_sge", attr.max_sge},
          {"max_sge_rd", attr.max_sge_rd},
          {"max_cq", attr.max_cq},
          {"max_cqe", attr.max_cqe},
          {"max_mr", attr.max_mr},
          {"max_mr_size", attr.max_mr_size},
          {"max_pd", attr.max_pd},
          {"max_qp_rd_atom", attr.max_qp_rd_atom},
          {"max_qp_init_rd_atom", attr.max_qp_init_rd_atom},
          {"max_srq", attr.max_srq},
          {"max_srq_wr", attr.max_srq_wr},
          {"max_srq_sge", attr.max_srq_sge},
          {"max_ah", attr.max_ah},
          {"max_mw", attr.max_mw},
          {"max_mcast_grp", attr.max_mcast_grp},
          {"max_msg_sz", port.max_msg_sz},
          {"active_mtu", mtu_bytes(port.active_mtu)},
          {"num_comp_vectors", context.num_comp_vectors}};
}

json flagged_features(const ibv_device_attr& attr, Transport transport) {
  const auto has = [&](unsigned flags) { return (attr.device_cap_flags & flags) != 0; };
  json features{
      {"xrc", has(IBV_DEVICE_XRC)},
      {"rdma_read", attr.max_qp_rd_atom > 0 && attr.max_qp_init_rd_atom > 0},
      {"atomics", attr.atomic_cap != IBV_ATOMIC_NONE},
      {"srq", attr.max_srq > 0},
      {"srq_resize", has(IBV_DEVICE_SRQ_RESIZE)},
      {"type1_windows", has(IBV_DEVICE_MEM_WINDOW)},
      {"type2_windows", has(IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B)},
      {"multicast", attr.max_mcast_grp > 0},
      {"path_migration", has(IBV_DEVICE_AUTO_PATH_MIG)},
      {"connection_manager", transport != Transport::other}};
  // Immediate data is part of InfiniBand. Elsewhere only a connection can tell, so cases do.
  if (transport == Transport::infiniband || transport == Transport::roce) {
    features["send_immediate"] = features["write_immediate"] = true;
  }
  return features;
}

json extended_features(const ibv_device_attr_ex& attr) {
  const uint64_t paging = attr.odp_caps.general_caps;
  const bool pages = (paging & IBV_ODP_SUPPORT) != 0;
  return {{"odp", pages},
          {"implicit_odp", pages && (paging & IBV_ODP_SUPPORT_IMPLICIT) != 0},
          {"device_memory", attr.max_dm_size > 0},
          {"timestamps", attr.completion_timestamp_mask != 0},
          {"tag_matching", (attr.tm_caps.flags & IBV_TM_CAP_RC) != 0},
          {"rss", attr.max_wq_type_rq > 0 && attr.rss_caps.supported_qpts != 0},
          {"cq_moderation", attr.cq_mod_caps.max_cq_count > 0}};
}

// Whether the call before this one granted its object. Null if only the host stood in the way.
json granted(bool succeeded) {
  const bool host_lacks = errno == ENOMEM || errno == EPERM || errno == EACCES || errno == EMFILE;
  return !succeeded && host_lacks ? json() : json(succeeded);
}

class QpProbe {
 public:
  QpProbe(ibv_pd* pd, ibv_cq* cq) : pd_(pd), cq_(cq) {}

  [[nodiscard]] json grants(ibv_qp_type type, uint32_t inline_bytes = 0) const {
    ibv_qp_init_attr request{
        .send_cq = cq_, .recv_cq = cq_, .cap = {4, 4, 1, 1, inline_bytes}, .qp_type = type};
    errno = 0;
    const auto qp = owned(ibv_create_qp(pd_, &request), ibv_destroy_qp);
    return granted(qp && request.cap.max_inline_data >= inline_bytes);
  }

  [[nodiscard]] json grants_wr_api(ibv_qp_type type) const {
    ibv_qp_init_attr_ex request{.send_cq = cq_,
                                .recv_cq = cq_,
                                .cap = {4, 4, 1, 1, 0},
                                .qp_type = type,
                                .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                .pd = pd_,
                                .send_ops_flags = IBV_QP_EX_WITH_SEND};
    errno = 0;
    const auto qp = owned(ibv_create_qp_ex(pd_->context, &request), ibv_destroy_qp);
    return granted(qp && ibv_qp_to_qp_ex(qp.get()) != nullptr);
  }

  // No attribute gives this limit, so programs search for it too.
  [[nodiscard]] uint32_t most_inline_bytes(ibv_qp_type type) const {
    uint32_t most = 0;
    for (uint32_t refused = kMostInlineBytes + 1; refused - most > 1;) {
      const uint32_t tried = (most + refused) / 2;
      (grants(type, tried) == true ? most : refused) = tried;
    }
    return most;
  }

 private:
  ibv_pd* pd_;
  ibv_cq* cq_;
};

void probe_objects(ibv_context* context, const ibv_port_attr& port,
                   const std::function<void(const json&)>& report) {
  const auto pd = owned(ibv_alloc_pd(context), ibv_dealloc_pd);
  const auto cq = owned(ibv_create_cq(context, 16, nullptr, nullptr, 0), ibv_destroy_cq);
  if (!pd || !cq) return;
  const QpProbe qps(pd.get(), cq.get());
  const json rc = qps.grants(IBV_QPT_RC);
  report({{"rc", rc}});
  // A device without RC may have a Read for a QP type of its own, which programs cannot assume.
  if (rc == false) report({{"rdma_read", false}, {"atomics", false}, {"write_immediate", false}});
  report({{"ud", qps.grants(IBV_QPT_UD)}});
  report({{"uc", qps.grants(IBV_QPT_UC)}});

  const ibv_qp_type usual = rc == true ? IBV_QPT_RC : IBV_QPT_UD;
  if (qps.grants(usual) == true) {
    const uint32_t inline_bytes = qps.most_inline_bytes(usual);
    report({{"max_inline_data", inline_bytes}, {"inline_data", inline_bytes > 0}});
    report({{"wr_api", qps.grants_wr_api(usual)}});
  }
  ibv_cq_init_attr_ex request{.cqe = 4};
  errno = 0;
  ibv_cq_ex* extended = ibv_create_cq_ex(context, &request);
  report({{"extended_cq", granted(extended != nullptr)}});
  if (extended != nullptr) ibv_destroy_cq(ibv_cq_ex_to_cq(extended));

  const bool ethernet = port.link_layer == IBV_LINK_LAYER_ETHERNET;
  report({{"raw_packet", ethernet ? qps.grants(IBV_QPT_RAW_PACKET) : json(false)}});
  errno = ibv_resize_cq(cq.get(), 100);
  report({{"resize_cq", granted(errno == 0)}});
}

void probe_port(ibv_device* device, uint8_t number,
                const std::function<void(const json&)>& report) {
  const auto context = owned(ibv_open_device(device), ibv_close_device);
  ibv_device_attr attr{};
  ibv_port_attr port{};
  if (!context || ibv_query_device(context.get(), &attr) != 0 ||
      ibv_query_port(context.get(), number, &port) != 0) {
    return;
  }
  report(limits(*context, attr, port));
  report(flagged_features(attr, transport_of(device->transport_type, port)));
  if (ibv_device_attr_ex extended{}; ibv_query_device_ex(context.get(), nullptr, &extended) == 0) {
    report(extended_features(extended));
  }
  probe_objects(context.get(), port, report);
}

}  // namespace

void probe_capabilities(const std::string& device, uint8_t port,
                        const std::function<void(const json&)>& report) {
  int count = 0;
  const auto list = owned(ibv_get_device_list(&count), ibv_free_device_list);
  for (int i = 0; list && i < count; ++i) {
    if (device == ibv_get_device_name(list.get()[i])) probe_port(list.get()[i], port, report);
  }
}

}  // namespace conform::agent
