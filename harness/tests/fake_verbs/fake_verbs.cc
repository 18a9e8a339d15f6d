// Preloaded, this stands in for the part of libibverbs that lists, opens and queries devices.
//
// FAKE_VERBS_DEVICES names the devices, separated by commas; the default is fake0. Each has one
// active RoCE port on the loopback interface, unless its name begins with:
//
//   ib, iwarp          that transport          denied              opening fails with EACCES
//   down               the port is down        crashing, hanging   opening does that
//   noisy              listing the devices prints a warning
//   unrouted           no RoCE v2 GID can be reached           isolated   no GID can
//   iblimited          InfiniBand, and only a limited member of its partition
//   brittle            creating a UC QP crashes
//   old                the GID table can be read only entry by entry, and without types
//
// It also stands in for binding in librdmacm, which gives each address to the device that
// FAKE_VERBS_CM_OWNER names. Without that variable, librdmacm does not open.
#include <arpa/inet.h>
#include <endian.h>
#include <infiniband/verbs.h>
#include <net/if.h>
#include <rdma/rdma_cma.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#undef ibv_query_port

namespace {

constexpr int kGidTableLength = 4;

bool is(const ibv_device* device, std::string_view kind) {
  return std::string_view(device->name).starts_with(kind);
}

std::vector<ibv_device> named_devices() {
  const char* variable = std::getenv("FAKE_VERBS_DEVICES");
  std::istringstream names(variable != nullptr ? variable : "fake0");
  std::vector<ibv_device> devices;
  for (std::string name; std::getline(names, name, ',');) {
    ibv_device& device = devices.emplace_back();
    name.copy(device.name, sizeof device.name - 1);
    if (is(&device, "noisy")) std::fputs("libibverbs: couldn't load driver\n", stderr);
    device.node_type = is(&device, "iwarp") ? IBV_NODE_RNIC : IBV_NODE_CA;
    device.transport_type = is(&device, "iwarp") ? IBV_TRANSPORT_IWARP : IBV_TRANSPORT_IB;
  }
  return devices;
}

ibv_gid_entry gid_entry(uint32_t index, const char* gid, ibv_gid_type type, unsigned netdev) {
  ibv_gid_entry entry{{}, index, 1, type, netdev};
  inet_pton(AF_INET6, gid, entry.gid.raw);
  return entry;
}

std::vector<ibv_gid_entry> gid_table(const ibv_device* device) {
  if (is(device, "ib")) return {gid_entry(0, "fe80::2:c900:0:1", IBV_GID_TYPE_IB, 0)};
  const unsigned loopback = if_nametoindex("lo");
  if (is(device, "iwarp")) return {gid_entry(0, "::", IBV_GID_TYPE_IB, loopback)};
  return {gid_entry(0, "fe80::1", IBV_GID_TYPE_ROCE_V2, loopback),
          gid_entry(2, "::ffff:127.0.0.1", IBV_GID_TYPE_ROCE_V1, loopback),
          gid_entry(3, "::ffff:127.0.0.1", IBV_GID_TYPE_ROCE_V2, loopback)};
}

ibv_gid_entry gid_at(const ibv_device* device, uint32_t index) {
  for (const ibv_gid_entry& entry : gid_table(device)) {
    if (entry.gid_index == index) return entry;
  }
  return {};
}

int refuse_to_post(ibv_qp* /*qp*/, ibv_send_wr* request, ibv_send_wr** refused) {
  *refused = request;
  return EOPNOTSUPP;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

ibv_device** ibv_get_device_list(int* num_devices) {
  static std::vector<ibv_device> devices = named_devices();
  auto** list = new ibv_device*[devices.size() + 1]();
  for (size_t i = 0; i < devices.size(); ++i) list[i] = &devices[i];
  if (num_devices != nullptr) *num_devices = static_cast<int>(devices.size());
  return list;
}

void ibv_free_device_list(ibv_device** list) { delete[] list; }

const char* ibv_get_device_name(ibv_device* device) { return device->name; }

int fake_contexts_opened = 0;

ibv_context* ibv_open_device(ibv_device* device) {
  ++fake_contexts_opened;
  if (is(device, "crashing")) {
    std::fputs("fake provider: giving up\n", stderr);
    std::abort();
  }
  while (is(device, "hanging")) pause();
  if (is(device, "denied")) {
    errno = EACCES;
    return nullptr;
  }
  auto* context = new ibv_context();
  context->device = device;
  context->ops.post_send = refuse_to_post;
  context->cmd_fd = -1;
  context->async_fd = eventfd(0, EFD_CLOEXEC);
  context->num_comp_vectors = 1;
  return context;
}

int ibv_close_device(ibv_context* context) {
  close(context->async_fd);
  delete context;
  return 0;
}

int ibv_query_device(ibv_context* /*context*/, ibv_device_attr* device_attr) {
  *device_attr = {};
  std::string_view("1.2.3").copy(device_attr->fw_ver, sizeof device_attr->fw_ver - 1);
  device_attr->node_guid = htobe64(0x0002'c900'0000'0001);
  device_attr->vendor_id = 0xffffff;
  device_attr->vendor_part_id = 7;
  device_attr->max_pd = 16;
  device_attr->max_pkeys = 1;
  device_attr->phys_port_cnt = 1;
  return 0;
}

// The header's inline wrapper has cleared a whole ibv_port_attr.
int ibv_query_port(ibv_context* context, uint8_t port_num, _compat_ibv_port_attr* port_attr) {
  if (port_num != 1) return EINVAL;
  auto* attr = reinterpret_cast<ibv_port_attr*>(port_attr);
  const bool infiniband = is(context->device, "ib");
  attr->state = is(context->device, "down") ? IBV_PORT_DOWN : IBV_PORT_ACTIVE;
  attr->max_mtu = IBV_MTU_4096;
  attr->active_mtu = IBV_MTU_1024;
  attr->gid_tbl_len = kGidTableLength;
  attr->pkey_tbl_len = 1;
  attr->lid = infiniband ? 5 : 0;
  attr->link_layer = infiniband ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET;
  return 0;
}

ssize_t _ibv_query_gid_table(  // NOLINT(bugprone-reserved-identifier): libibverbs' name.
    ibv_context* context, ibv_gid_entry* entries, size_t max_entries, uint32_t /*flags*/,
    size_t /*entry_size*/) {
  if (is(context->device, "old")) return -EOPNOTSUPP;
  const auto table = gid_table(context->device);
  if (table.size() > max_entries) return -EINVAL;
  std::memcpy(entries, table.data(), table.size() * sizeof *entries);
  return std::ssize(table);
}

int _ibv_query_gid_ex(  // NOLINT(bugprone-reserved-identifier): libibverbs' name.
    ibv_context* context, uint32_t /*port_num*/, uint32_t gid_index, ibv_gid_entry* entry,
    uint32_t /*flags*/, size_t /*entry_size*/) {
  if (is(context->device, "old")) return EOPNOTSUPP;
  *entry = gid_at(context->device, gid_index);
  return entry->port_num != 0 ? 0 : ENODATA;
}

int ibv_query_gid(ibv_context* context, uint8_t /*port_num*/, int index, ibv_gid* gid) {
  *gid = gid_at(context->device, index).gid;
  return 0;
}

int ibv_query_pkey(ibv_context* context, uint8_t /*port_num*/, int /*index*/, __be16* pkey) {
  *pkey = htobe16(is(context->device, "iblimited") ? 0x7fff : 0xffff);
  return 0;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) { return new ibv_pd{context, 0}; }

int ibv_dealloc_pd(ibv_pd* pd) {
  delete pd;
  return 0;
}

ibv_cq* ibv_create_cq(ibv_context* context, int /*cqe*/, void* /*cq_context*/,
                      ibv_comp_channel* /*channel*/, int /*comp_vector*/) {
  return new ibv_cq{.context = context};
}

int ibv_resize_cq(ibv_cq* /*cq*/, int /*cqe*/) { return EOPNOTSUPP; }

int ibv_destroy_cq(ibv_cq* cq) {
  delete cq;
  return 0;
}

// It grants RC and UD, with up to 220 inline bytes. Raw packets need a privilege.
ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  const ibv_qp_type type = qp_init_attr->qp_type;
  if (type == IBV_QPT_UC && is(pd->context->device, "brittle")) std::abort();
  errno = type == IBV_QPT_RAW_PACKET ? EPERM : EINVAL;
  const bool fits = qp_init_attr->cap.max_inline_data <= 220;
  return fits && (type == IBV_QPT_RC || type == IBV_QPT_UD) ? new ibv_qp{.context = pd->context}
                                                            : nullptr;
}

int ibv_destroy_qp(ibv_qp* qp) {
  delete qp;
  return 0;
}

ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
  const ibv_device* device = pd->context->device;
  const bool is_routed = gid_at(device, attr->grh.sgid_index).gid_type == IBV_GID_TYPE_ROCE_V2;
  if (is(device, "isolated") || (is(device, "unrouted") && is_routed)) {
    errno = ENETUNREACH;
    return nullptr;
  }
  return new ibv_ah{pd->context, pd, 0};
}

int ibv_destroy_ah(ibv_ah* ah) {
  delete ah;
  return 0;
}

rdma_event_channel* rdma_create_event_channel() {
  errno = ENODEV;
  return std::getenv("FAKE_VERBS_CM_OWNER") != nullptr ? new rdma_event_channel{-1} : nullptr;
}

void rdma_destroy_event_channel(rdma_event_channel* channel) { delete channel; }

int rdma_create_id(rdma_event_channel* /*channel*/, rdma_cm_id** id, void* /*context*/,
                   rdma_port_space /*ps*/) {
  *id = new rdma_cm_id();
  return 0;
}

int rdma_bind_addr(rdma_cm_id* id, sockaddr* /*addr*/) {
  static ibv_device owner;
  static ibv_context context{.device = &owner};
  std::string_view(std::getenv("FAKE_VERBS_CM_OWNER")).copy(owner.name, sizeof owner.name - 1);
  id->verbs = &context;
  id->port_num = 1;
  return 0;
}

int rdma_destroy_id(rdma_cm_id* id) {
  delete id;
  return 0;
}

}  // extern "C"
#pragma GCC visibility pop
