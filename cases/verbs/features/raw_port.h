// The two ends of a case about frames: a QP that receives them, and one that sends them.
#pragma once

#include <net/if.h>

#include <fstream>

#include "frames.h"

namespace conform {

inline Rule group_rule() { return Rule{}.with(frames_to(group_mac())); }

struct RawOptions {
  ibv_qp_cap cap{32, 32, 1, 1, 0};
  uint32_t create_flags = 0;
  uint16_t max_tso_header = 0;
  uint64_t send_operations = 0;
  ibv_cq* cq = nullptr;
};

inline Owned<ibv_qp> raw_qp_on(ibv_pd* pd, const RawOptions& options = {}) {
  ibv_cq* cq = options.cq ? options.cq : create_cq(128, nullptr, pd->context).get();
  ibv_qp_init_attr_ex request{.send_cq = cq,
                              .recv_cq = cq,
                              .cap = options.cap,
                              .qp_type = IBV_QPT_RAW_PACKET,
                              .comp_mask = IBV_QP_INIT_ATTR_PD,
                              .pd = pd,
                              .create_flags = options.create_flags,
                              .max_tso_header = options.max_tso_header,
                              .send_ops_flags = options.send_operations};
  if (options.create_flags != 0) request.comp_mask |= IBV_QP_INIT_ATTR_CREATE_FLAGS;
  if (options.max_tso_header != 0) request.comp_mask |= IBV_QP_INIT_ATTR_MAX_TSO_HEADER;
  if (options.send_operations != 0) request.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  auto qp = own(ibv_create_qp_ex(pd->context, &request));
  require_supported(qp, "ibv_create_qp_ex");
  start_raw_qp(qp);
  return qp;
}

// Devices do not loop frames back to the context that sends them.
inline Owned<ibv_qp> sending_qp(const RawOptions& options = {}) {
  return raw_qp_on(alloc_pd(open_context()), options);
}

inline Status post_frames(ibv_qp* qp, SendList& list) {
  ibv_send_wr* bad_wr = nullptr;
  return ibv_post_send(qp, list.head(), &bad_wr);
}

inline Status post_frame(ibv_qp* qp, const Request& request) {
  SendList list{request};
  return post_frames(qp, list);
}

inline Status post_sink(ibv_qp* qp, const Receive& request) {
  ReceiveList list{request};
  ibv_recv_wr* bad_wr = nullptr;
  return ibv_post_recv(qp, list.head(), &bad_wr);
}

// Buffers for frames, which have been posted with the ids 0, 1, 2...
class Inbox {
 public:
  static constexpr size_t room = 256;

  template <class Post>
  Inbox(ibv_pd* pd, ibv_cq* cq, size_t count, Post post)
      : cq_(cq), memory_(pd, zeros(count * room)) {
    for (size_t id = 0; id < count; ++id) {
      require(post(receive(memory_.slice(id * room, room)).id(id)), "posting a receive");
    }
  }

  explicit Inbox(ibv_qp* qp, size_t count = 16)
      : Inbox(qp->pd, qp->recv_cq, count,
              [qp](const Receive& each) { return post_sink(qp, each); }) {}

  // Empty if no frame comes.
  Bytes next(Duration limit = patience) const {
    const Completion done = next_completion(cq_, limit);
    if (!done.arrived()) return {};
    ASSERT_THAT(done, Succeeded(IBV_WC_RECV));
    return memory_.bytes().slice(done.wr_id() * room, done.byte_len());
  }

  bool stays_empty() const { return next(quiet_period).empty(); }

 private:
  ibv_cq* cq_;
  Buffer memory_;
};

// A raw packet QP with a flow, and receives posted.
struct Listener {
  explicit Listener(const Rule& rule = group_rule(), const RawOptions& options = {})
      : qp(raw_qp_on(device().pd, options)), inbox(qp), flow(rule.attach_to(qp)) {}

  Owned<ibv_qp> qp;
  Inbox inbox;
  Owned<ibv_flow> flow;
};

inline Bytes own_mac() {
  const std::vector<GidEntry> gids =
      scan_gids(device().context, device().port_number, device().port);
  std::array<char, IF_NAMESIZE> name{};
  if (gids.empty() || !if_indextoname(gids.front().netdev_index, name.data())) {
    skip("the port has no network interface, and so no known MAC address");
  }
  std::ifstream text(std::string("/sys/class/net/") + name.data() + "/address");
  Bytes mac;
  for (unsigned byte = 0; text >> std::hex >> byte; text.ignore()) mac.push_back(byte);
  SETUP_TRUE(mac.size() == 6);
  return mac;
}

inline Bytes frame_to_self() { return frame().with(0, own_mac()); }

inline Rule own_rule(uint16_t priority = 0, uint32_t flags = 0) {
  return Rule{{.priority = priority, .flags = flags}}.with(frames_to(own_mac(), experimental_type));
}

inline const Need looped_unicast = capability("looped_unicast", [] {
  looped_frames.ensure();
  const Listener listener(own_rule());
  send_frames({frame_to_self()});
  if (listener.inbox.next().empty()) unsupported("the port does not loop its own address back");
});

}  // namespace conform
