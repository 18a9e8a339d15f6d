// A hashing QP, and the table of work queues behind it.
#pragma once

#include <bit>

#include "optional_objects.h"

namespace conform {

inline const Need rss = capability("rss", [] {
  work_queues.ensure();
  const ibv_rss_caps caps = advertised().rss_caps;
  if (!ibv_is_qpt_supported(caps.supported_qpts, IBV_QPT_RAW_PACKET) ||
      (caps.rx_hash_function & IBV_RX_HASH_FUNC_TOEPLITZ) == 0) {
    unsupported("the device has no receive side scaling");
  }
});

inline Status move_wq(ibv_wq* wq, ibv_wq_state state) {
  ibv_wq_attr attr{.attr_mask = IBV_WQ_ATTR_STATE, .wq_state = state};
  return ibv_modify_wq(wq, &attr);
}

inline Owned<ibv_wq> ready_wq(const ibv_wq_init_attr& request = small_wq_request()) {
  auto wq = create_wq(request);
  require(wq, "ibv_create_wq");
  require(move_wq(wq, IBV_WQS_RDY), "ibv_modify_wq");
  return wq;
}

inline Status post_to_wq(ibv_wq* wq, const Receive& request) {
  ReceiveList list{request};
  ibv_recv_wr* bad_wr = nullptr;
  return ibv_post_wq_recv(wq, list.head(), &bad_wr);
}

// The number of entries is a power of two.
inline Owned<ibv_rwq_ind_table> try_table_of(std::vector<ibv_wq*> entries) {
  ibv_rwq_ind_table_init_attr request{
      .log_ind_tbl_size = static_cast<uint32_t>(std::countr_zero(entries.size())),
      .ind_tbl = entries.data()};
  errno = 0;
  return own(ibv_create_rwq_ind_table(device().context, &request), Stage::srq,
             ibv_destroy_rwq_ind_table);
}

inline Owned<ibv_rwq_ind_table> create_table_of(ibv_wq* wq) {
  SETUP_TRUE(wq != nullptr);
  auto table = try_table_of({wq});
  ASSERT_THAT(table, Succeeds());
  return table;
}

inline Owned<ibv_qp> create_hashing_qp(ibv_rwq_ind_table* table,
                                       uint64_t fields = IBV_RX_HASH_SRC_IPV4 |
                                                         IBV_RX_HASH_DST_IPV4,
                                       Bytes key = pattern(40)) {
  ibv_qp_init_attr_ex request{
      .qp_type = IBV_QPT_RAW_PACKET,
      .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH,
      .pd = device().pd,
      .rwq_ind_tbl = table,
      .rx_hash_conf = {IBV_RX_HASH_FUNC_TOEPLITZ, static_cast<uint8_t>(key.size()), key.data(),
                       fields}};
  auto qp = own(ibv_create_qp_ex(device().context, &request));
  ASSERT_THAT(qp, Succeeds());
  return qp;
}

}  // namespace conform
