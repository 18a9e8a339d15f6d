// The calls that are wrapped.
#pragma once

// clang-format off

// Exported functions, with their numbers of parameters.
#define INTERPOSER_VERBS_EXPORTS(X) \
  X(_ibv_query_gid_ex, 6) X(_ibv_query_gid_table, 5) X(ibv_ack_async_event, 1) \
  X(ibv_ack_cq_events, 2) X(ibv_alloc_pd, 1) X(ibv_attach_mcast, 3) X(ibv_close_device, 1) \
  X(ibv_create_ah, 2) X(ibv_create_ah_from_wc, 4) X(ibv_create_comp_channel, 1) \
  X(ibv_create_cq, 5) X(ibv_create_srq, 2) X(ibv_dealloc_pd, 1) X(ibv_dereg_mr, 1) \
  X(ibv_destroy_ah, 1) X(ibv_destroy_comp_channel, 1) X(ibv_destroy_cq, 1) X(ibv_destroy_qp, 1) \
  X(ibv_destroy_srq, 1) X(ibv_detach_mcast, 3) X(ibv_event_type_str, 1) X(ibv_fork_init, 0) \
  X(ibv_free_device_list, 1) X(ibv_get_async_event, 2) X(ibv_get_cq_event, 3) \
  X(ibv_get_device_guid, 1) X(ibv_get_device_index, 1) X(ibv_get_device_list, 1) \
  X(ibv_get_device_name, 1) X(ibv_get_pkey_index, 3) X(ibv_import_device, 1) X(ibv_import_dm, 2) \
  X(ibv_import_mr, 2) X(ibv_import_pd, 2) X(ibv_init_ah_from_wc, 5) X(ibv_is_fork_initialized, 0) \
  X(ibv_modify_qp, 3) X(ibv_modify_srq, 3) X(ibv_node_type_str, 1) X(ibv_open_device, 1) \
  X(ibv_port_state_str, 1) X(ibv_qp_to_qp_ex, 1) X(ibv_query_device, 2) X(ibv_query_ece, 2) \
  X(ibv_query_gid, 4) X(ibv_query_pkey, 4) X(ibv_query_qp, 4) X(ibv_query_qp_data_in_order, 3) \
  X(ibv_query_srq, 2) X(ibv_rate_to_mbps, 1) X(ibv_rate_to_mult, 1) X(ibv_reg_dmabuf_mr, 6) \
  X(ibv_reg_mr_iova2, 5) X(ibv_rereg_mr, 6) X(ibv_resize_cq, 2) X(ibv_resolve_eth_l2_from_gid, 4) \
  X(ibv_set_ece, 2) X(ibv_unimport_mr, 1) X(ibv_unimport_pd, 1) X(ibv_wc_status_str, 1) \
  X(mbps_to_ibv_rate, 1) X(mult_to_ibv_rate, 1)

#define INTERPOSER_CM_EXPORTS(X) \
  X(raccept, 3) X(rbind, 3) X(rclose, 1) X(rconnect, 3) X(rdma_accept, 2) X(rdma_ack_cm_event, 1) \
  X(rdma_bind_addr, 2) X(rdma_connect, 2) X(rdma_create_ep, 4) X(rdma_create_event_channel, 0) \
  X(rdma_create_id, 4) X(rdma_create_qp, 3) X(rdma_create_qp_ex, 2) X(rdma_create_srq, 3) \
  X(rdma_create_srq_ex, 2) X(rdma_destroy_ep, 1) X(rdma_destroy_event_channel, 1) \
  X(rdma_destroy_id, 1) X(rdma_destroy_qp, 1) X(rdma_destroy_srq, 1) X(rdma_disconnect, 1) \
  X(rdma_establish, 1) X(rdma_event_str, 1) X(rdma_free_devices, 1) X(rdma_freeaddrinfo, 1) \
  X(rdma_get_cm_event, 2) X(rdma_get_devices, 1) X(rdma_get_dst_port, 1) \
  X(rdma_get_remote_ece, 2) X(rdma_get_request, 2) X(rdma_get_src_port, 1) X(rdma_getaddrinfo, 4) \
  X(rdma_init_qp_attr, 3) X(rdma_join_multicast, 3) X(rdma_join_multicast_ex, 3) \
  X(rdma_leave_multicast, 2) X(rdma_listen, 2) X(rdma_migrate_id, 2) X(rdma_notify, 2) \
  X(rdma_reject, 3) X(rdma_reject_ece, 3) X(rdma_resolve_addr, 4) X(rdma_resolve_route, 2) \
  X(rdma_set_local_ece, 2) X(rdma_set_option, 5) X(rgetpeername, 3) X(rgetsockname, 3) \
  X(rgetsockopt, 5) X(riomap, 6) X(riounmap, 3) X(riowrite, 5) X(rlisten, 2) X(rpoll, 3) \
  X(rread, 3) X(rreadv, 3) X(rrecv, 4) X(rrecvfrom, 6) X(rrecvmsg, 3) X(rselect, 5) X(rsend, 4) \
  X(rsendmsg, 3) X(rsendto, 6) X(rsetsockopt, 5) X(rshutdown, 2) X(rsocket, 3) X(rwrite, 3) \
  X(rwritev, 3)

// Members of ibv_context_ops, verbs_context and ibv_cq_ex, which the inline verbs call.
#define INTERPOSER_CONTEXT_OPERATIONS(X) \
  X(alloc_mw) X(bind_mw) X(dealloc_mw) X(poll_cq) X(req_notify_cq)

#define INTERPOSER_EXTENDED_OPERATIONS(X) \
  X(query_port) X(query_device_ex) X(query_rt_values) X(advise_mr) X(alloc_null_mr) X(alloc_dm) \
  X(alloc_td) X(alloc_parent_domain) X(create_counters) X(create_cq_ex) X(modify_cq) \
  X(create_srq_ex) X(get_srq_num) X(create_wq) X(open_xrcd) X(ibv_create_flow) \
  X(modify_qp_rate_limit) X(ibv_destroy_flow) X(attach_counters_point_flow) X(read_counters) \
  X(reg_dm_mr) X(free_dm) X(post_srq_ops) X(modify_wq) X(create_rwq_ind_table) X(open_qp)

#define INTERPOSER_CQ_OPERATIONS(X) \
  X(start_poll) X(next_poll) X(end_poll) X(read_opcode) X(read_vendor_err) X(read_byte_len) \
  X(read_imm_data) X(read_qp_num) X(read_src_qp) X(read_wc_flags) X(read_slid) X(read_sl) \
  X(read_dlid_path_bits) X(read_completion_ts) X(read_cvlan) X(read_flow_tag)

// clang-format on
