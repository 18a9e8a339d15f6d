// The calls that are traced: the name, the number of parameters, and then the result and the
// parameters as kinds.h describes them. A pointer of kind `opaque` is not looked into.
#pragma once

// clang-format off

#define TRACER_EXPORTS(X) \
  X(ibv_fork_init, 0, "error") \
  X(ibv_is_fork_initialized, 0, "number") \
  X(ibv_get_device_list, 1, "ibv_device_list num_devices:>") \
  X(ibv_free_device_list, 1, "void list:~ibv_device_list") \
  X(ibv_get_device_guid, 1, "hex device") \
  X(ibv_get_device_index, 1, "number device") \
  X(ibv_close_device, 1, "status context:~") \
  X(ibv_query_device, 2, "error context device_attr:>ibv_device_attr") \
  X(ibv_query_gid, 4, "status context port_num index gid:>gid") \
  X(_ibv_query_gid_ex, 6, "error context port_num index entry:>ibv_gid_entry flags entry_size:size") \
  X(_ibv_query_gid_table, 5, "count context entries:>ibv_gid_entry[result] max_entries flags entry_size:size") \
  X(ibv_query_pkey, 4, "status context port_num index pkey:>uint16_t") \
  X(ibv_get_pkey_index, 3, "count context port_num pkey:hex") \
  X(ibv_get_async_event, 2, "status context event:>ibv_async_event") \
  X(ibv_ack_async_event, 1, "void event:<ibv_async_event") \
  X(ibv_rate_to_mult, 1, "number rate:rate") \
  X(ibv_rate_to_mbps, 1, "number rate:rate") \
  X(mult_to_ibv_rate, 1, "rate mult") \
  X(mbps_to_ibv_rate, 1, "rate mbps") \
  X(ibv_alloc_pd, 1, "ibv_pd context") \
  X(ibv_dealloc_pd, 1, "error pd:~") \
  X(ibv_import_pd, 2, "ibv_pd context pd_handle:run_specific") \
  X(ibv_unimport_pd, 1, "void pd:~") \
  X(ibv_reg_mr, 4, "ibv_mr pd addr length access") \
  X(ibv_reg_mr_iova, 5, "ibv_mr pd addr length iova:address access") \
  X(ibv_reg_mr_iova2, 5, "ibv_mr pd addr length iova:address access") \
  X(ibv_reg_dmabuf_mr, 6, "ibv_mr pd offset length iova:address fd access") \
  X(ibv_rereg_mr, 6, "number mr:! flags:rereg_flags pd addr length access") \
  X(ibv_dereg_mr, 1, "error mr:~") \
  X(ibv_import_mr, 2, "ibv_mr pd mr_handle:run_specific") \
  X(ibv_unimport_mr, 1, "void mr:~") \
  X(ibv_create_comp_channel, 1, "ibv_comp_channel context") \
  X(ibv_destroy_comp_channel, 1, "error channel:~ibv_comp_channel") \
  X(ibv_create_cq, 5, "ibv_cq context cqe cq_context:opaque channel:ibv_comp_channel comp_vector") \
  X(ibv_resize_cq, 2, "error cq:! cqe") \
  X(ibv_destroy_cq, 1, "error cq:~") \
  X(ibv_get_cq_event, 3, "status channel:ibv_comp_channel woken:>ibv_cq cq_context:>opaque") \
  X(ibv_ack_cq_events, 2, "void cq nevents") \
  X(ibv_create_srq, 2, "ibv_srq pd init_attr:=ibv_srq_init_attr") \
  X(ibv_modify_srq, 3, "error srq attr:=ibv_srq_attr attr_mask:srq_attr_mask") \
  X(ibv_query_srq, 2, "error srq attr:>ibv_srq_attr") \
  X(ibv_destroy_srq, 1, "error srq:~") \
  X(ibv_create_qp, 2, "ibv_qp pd init_attr:=ibv_qp_init_attr") \
  X(ibv_qp_to_qp_ex, 1, "ibv_qp_ex qp") \
  X(ibv_modify_qp, 3, "error qp attr:<ibv_qp_attr attr_mask:qp_attr_mask") \
  X(ibv_query_qp, 4, "error qp attr:>ibv_qp_attr attr_mask:qp_attr_mask init_attr:>ibv_qp_init_attr") \
  X(ibv_query_qp_data_in_order, 3, "number qp op:wr_opcode flags") \
  X(ibv_query_ece, 2, "error qp ece:>ibv_ece") \
  X(ibv_set_ece, 2, "error qp ece:=ibv_ece") \
  X(ibv_destroy_qp, 1, "error qp:~") \
  X(ibv_attach_mcast, 3, "error qp gid:<gid lid:hex") \
  X(ibv_detach_mcast, 3, "error qp gid:<gid lid:hex") \
  X(ibv_create_ah, 2, "ibv_ah pd attr:<ibv_ah_attr") \
  X(ibv_init_ah_from_wc, 5, "status context port_num wc:<ibv_wc grh:address attr:>ibv_ah_attr") \
  X(ibv_create_ah_from_wc, 4, "ibv_ah pd wc:<ibv_wc grh:address port_num") \
  X(ibv_destroy_ah, 1, "error ah:~") \
  X(rdma_get_devices, 1, "ibv_context_list num_devices:>") \
  X(rdma_free_devices, 1, "void list:~ibv_context_list") \
  X(rdma_create_event_channel, 0, "rdma_event_channel") \
  X(rdma_destroy_event_channel, 1, "void channel:~rdma_event_channel") \
  X(rdma_create_id, 4, "status channel:rdma_event_channel id:>rdma_cm_id user:opaque ps:port_space") \
  X(rdma_destroy_id, 1, "status id:~") \
  X(rdma_migrate_id, 2, "status id channel:rdma_event_channel") \
  X(rdma_set_option, 5, "status id level:cm_level option:of_previous value:<bytes[length] length") \
  X(rdma_bind_addr, 2, "status id:! address:<sockaddr") \
  X(rdma_resolve_addr, 4, "status id:! source:<sockaddr destination:<sockaddr timeout_ms:timeout") \
  X(rdma_resolve_route, 2, "status id:! timeout_ms:timeout") \
  X(rdma_listen, 2, "status id:! backlog") \
  X(rdma_get_request, 2, "status listener:rdma_cm_id id:>rdma_cm_id") \
  X(rdma_connect, 2, "status id conn_param:<rdma_conn_param") \
  X(rdma_accept, 2, "status id conn_param:<rdma_conn_param") \
  X(rdma_establish, 1, "status id") \
  X(rdma_reject, 3, "status id private_data:<bytes[length] length") \
  X(rdma_reject_ece, 3, "status id private_data:<bytes[length] length") \
  X(rdma_notify, 2, "status id event:event_type") \
  X(rdma_disconnect, 1, "status id") \
  X(rdma_get_cm_event, 2, "status channel:rdma_event_channel event:>rdma_cm_event") \
  X(rdma_ack_cm_event, 1, "status event:~rdma_cm_event") \
  X(rdma_get_src_port, 1, "number id") \
  X(rdma_get_dst_port, 1, "number id") \
  X(rdma_init_qp_attr, 3, "status id attr:=ibv_qp_attr attr_mask:>qp_attr_mask") \
  X(rdma_set_local_ece, 2, "status id ece:<ibv_ece") \
  X(rdma_get_remote_ece, 2, "status id ece:>ibv_ece") \
  X(rdma_create_qp, 3, "status id:! pd init_attr:=ibv_qp_init_attr") \
  X(rdma_create_qp_ex, 2, "status id:! init_attr:=ibv_qp_init_attr_ex") \
  X(rdma_destroy_qp, 1, "void id:!") \
  X(rdma_create_srq, 3, "status id:! pd init_attr:=ibv_srq_init_attr") \
  X(rdma_create_srq_ex, 2, "status id:! init_attr:=ibv_srq_init_attr_ex") \
  X(rdma_destroy_srq, 1, "void id:!") \
  X(rdma_join_multicast, 3, "status id address:<sockaddr user:opaque") \
  X(rdma_join_multicast_ex, 3, "status id attr:<rdma_cm_join_mc_attr_ex user:opaque") \
  X(rdma_leave_multicast, 2, "status id address:<sockaddr") \
  X(rdma_getaddrinfo, 4, "status node:string service:string hints:<rdma_addrinfo found:>addrinfo_list") \
  X(rdma_freeaddrinfo, 1, "void found:~addrinfo_list") \
  X(rdma_create_ep, 4, "status id:>rdma_cm_id found:addrinfo_list pd init_attr:=ibv_qp_init_attr") \
  X(rdma_destroy_ep, 1, "void id:~") \
  X(rsocket, 3, "fd domain:family type:socket_type protocol") \
  X(rbind, 3, "status socket address:<sockaddr length") \
  X(rlisten, 2, "status socket backlog") \
  X(raccept, 3, "fd socket address:>sockaddr length:=socklen_t") \
  X(rconnect, 3, "status socket address:<sockaddr length") \
  X(rshutdown, 2, "status socket how:how") \
  X(rclose, 1, "status socket:~") \
  X(rgetsockname, 3, "status socket address:>sockaddr length:=socklen_t") \
  X(rgetpeername, 3, "status socket address:>sockaddr length:=socklen_t") \
  X(rsetsockopt, 5, "status socket level:level option:of_previous value:<[length/4] length") \
  X(rgetsockopt, 5, "status socket level:level option:of_previous value:>[*length/4] length:=socklen_t") \
  X(rpoll, 3, "count fds:=pollfd[nfds] nfds timeout_ms") \
  X(rselect, 5, "count nfds read:run_specific write:run_specific except:run_specific timeout:run_specific") \
  X(rsend, 4, "count socket data:<bytes[length] length flags:msg_flags") \
  X(rsendto, 6, "count socket data:<bytes[length] length flags:msg_flags address:<sockaddr address_length") \
  X(rsendmsg, 3, "count socket message:<msghdr flags:msg_flags") \
  X(rwrite, 3, "count socket data:<bytes[length] length") \
  X(rwritev, 3, "count socket parts:<iovec[count] count") \
  X(rrecv, 4, "count socket data:>bytes[result] length flags:msg_flags") \
  X(rrecvfrom, 6, "count socket data:>bytes[result] length flags:msg_flags address:>sockaddr address_length:=socklen_t") \
  X(rrecvmsg, 3, "count socket message:=msghdr flags:msg_flags") \
  X(rread, 3, "count socket data:>bytes[result] length") \
  X(rreadv, 3, "count socket parts:=iovec[count] count") \
  X(riomap, 6, "count socket addr length protection:protection flags offset") \
  X(riounmap, 3, "status socket addr length") \
  X(riowrite, 5, "count socket data:<bytes[length] length offset flags:msg_flags")

// The inline verbs call these members of the provider's tables: the member, the verb, and the rest.
#define TRACER_CONTEXT_OPERATIONS(X) \
  X(alloc_mw, "ibv_alloc_mw", "ibv_mw pd type:mw_type") \
  X(bind_mw, "ibv_bind_mw", "error qp mw:! bind:<ibv_mw_bind") \
  X(dealloc_mw, "ibv_dealloc_mw", "error mw:~") \
  X(poll_cq, "ibv_poll_cq", "count cq num_entries wc:>ibv_wc[result]") \
  X(req_notify_cq, "ibv_req_notify_cq", "error cq solicited_only") \
  X(post_send, "ibv_post_send", "error qp wr:<ibv_send_wr bad_wr:=bad_send_wr") \
  X(post_recv, "ibv_post_recv", "error qp wr:<ibv_recv_wr bad_wr:=bad_recv_wr") \
  X(post_srq_recv, "ibv_post_srq_recv", "error srq wr:<ibv_recv_wr bad_wr:=bad_recv_wr")

#define TRACER_EXTENDED_OPERATIONS(X) \
  X(query_port, "ibv_query_port", "error context port_num port_attr:>ibv_port_attr attr_size:size") \
  X(query_device_ex, "ibv_query_device_ex", "error context input:opaque attr:run_specific attr_size:size") \
  X(query_rt_values, "ibv_query_rt_values_ex", "error context values:run_specific") \
  X(advise_mr, "ibv_advise_mr", "error pd advice flags sg_list:<ibv_sge[num_sge] num_sge") \
  X(alloc_null_mr, "ibv_alloc_null_mr", "ibv_mr pd") \
  X(alloc_dm, "ibv_alloc_dm", "ibv_dm context attr:<ibv_alloc_dm_attr") \
  X(free_dm, "ibv_free_dm", "error dm:~ibv_dm") \
  X(reg_dm_mr, "ibv_reg_dm_mr", "ibv_mr pd dm:ibv_dm offset length access") \
  X(alloc_td, "ibv_alloc_td", "ibv_td context attr:<ibv_td_init_attr") \
  X(dealloc_td, "ibv_dealloc_td", "error td:~ibv_td") \
  X(alloc_parent_domain, "ibv_alloc_parent_domain", "ibv_pd context attr:<ibv_parent_domain_init_attr") \
  X(create_counters, "ibv_create_counters", "ibv_counters context attr:<ibv_counters_init_attr") \
  X(destroy_counters, "ibv_destroy_counters", "error counters:~ibv_counters") \
  X(read_counters, "ibv_read_counters", "error counters:ibv_counters values:run_specific count flags") \
  X(attach_counters_point_flow, "ibv_attach_counters_point_flow", "error counters:ibv_counters attr:run_specific flow:ibv_flow") \
  X(create_cq_ex, "ibv_create_cq_ex", "ibv_cq_ex context attr:<ibv_cq_init_attr_ex") \
  X(modify_cq, "ibv_modify_cq", "error cq attr:<ibv_modify_cq_attr") \
  X(create_srq_ex, "ibv_create_srq_ex", "ibv_srq context init_attr:=ibv_srq_init_attr_ex") \
  X(get_srq_num, "ibv_get_srq_num", "error srq srq_num:>srqn") \
  X(post_srq_ops, "ibv_post_srq_ops", "error srq wr:<ibv_ops_wr bad_wr:=bad_ops_wr") \
  X(create_qp_ex, "ibv_create_qp_ex", "ibv_qp context init_attr:=ibv_qp_init_attr_ex") \
  X(open_qp, "ibv_open_qp", "ibv_qp context attr:<ibv_qp_open_attr") \
  X(modify_qp_rate_limit, "ibv_modify_qp_rate_limit", "error qp attr:<ibv_qp_rate_limit_attr") \
  X(open_xrcd, "ibv_open_xrcd", "ibv_xrcd context attr:<ibv_xrcd_init_attr") \
  X(close_xrcd, "ibv_close_xrcd", "error xrcd:~") \
  X(create_wq, "ibv_create_wq", "ibv_wq context init_attr:=ibv_wq_init_attr") \
  X(modify_wq, "ibv_modify_wq", "error wq:ibv_wq attr:<ibv_wq_attr") \
  X(destroy_wq, "ibv_destroy_wq", "error wq:~ibv_wq") \
  X(create_rwq_ind_table, "ibv_create_rwq_ind_table", "ibv_rwq_ind_table context attr:run_specific") \
  X(destroy_rwq_ind_table, "ibv_destroy_rwq_ind_table", "error table:~ibv_rwq_ind_table") \
  X(ibv_create_flow, "ibv_create_flow", "ibv_flow qp attr:run_specific") \
  X(ibv_destroy_flow, "ibv_destroy_flow", "error flow:~ibv_flow")

#define TRACER_CQ_OPERATIONS(X) \
  X(start_poll, "ibv_start_poll", "error cqx:! attr:<ibv_poll_cq_attr") \
  X(next_poll, "ibv_next_poll", "error cqx:!") \
  X(end_poll, "ibv_end_poll", "void cqx") \
  X(read_opcode, "ibv_wc_read_opcode", "wc_opcode cqx") \
  X(read_vendor_err, "ibv_wc_read_vendor_err", "hex cqx") \
  X(read_byte_len, "ibv_wc_read_byte_len", "number cqx") \
  X(read_imm_data, "ibv_wc_read_imm_data", "hex cqx") \
  X(read_qp_num, "ibv_wc_read_qp_num", "qpn cqx") \
  X(read_src_qp, "ibv_wc_read_src_qp", "qpn cqx") \
  X(read_wc_flags, "ibv_wc_read_wc_flags", "wc_flags cqx") \
  X(read_slid, "ibv_wc_read_slid", "lid cqx") \
  X(read_sl, "ibv_wc_read_sl", "number cqx") \
  X(read_dlid_path_bits, "ibv_wc_read_dlid_path_bits", "number cqx") \
  X(read_completion_ts, "ibv_wc_read_completion_ts", "number cqx") \
  X(read_completion_wallclock_ns, "ibv_wc_read_completion_wallclock_ns", "number cqx") \
  X(read_cvlan, "ibv_wc_read_cvlan", "number cqx") \
  X(read_flow_tag, "ibv_wc_read_flow_tag", "number cqx")

#define TRACER_ATOMIC_WRITE(X) \
  X(wr_atomic_write, "ibv_wr_atomic_write", "void qpx:+ rkey remote_addr data:<bytes[8]")

#define TRACER_BUILDERS(X) \
  X(wr_start, "ibv_wr_start", "void qpx") \
  X(wr_complete, "ibv_wr_complete", "error qpx") \
  X(wr_abort, "ibv_wr_abort", "void qpx") \
  X(wr_send, "ibv_wr_send", "void qpx:+") \
  X(wr_send_imm, "ibv_wr_send_imm", "void qpx:+ imm_data:hex") \
  X(wr_send_inv, "ibv_wr_send_inv", "void qpx:+ rkey") \
  X(wr_send_tso, "ibv_wr_send_tso", "void qpx:+ header:<bytes[size] size mss") \
  X(wr_rdma_read, "ibv_wr_rdma_read", "void qpx:+ rkey remote_addr") \
  X(wr_rdma_write, "ibv_wr_rdma_write", "void qpx:+ rkey remote_addr") \
  X(wr_rdma_write_imm, "ibv_wr_rdma_write_imm", "void qpx:+ rkey remote_addr imm_data:hex") \
  X(wr_atomic_cmp_swp, "ibv_wr_atomic_cmp_swp", "void qpx:+ rkey remote_addr compare:hex swap:hex") \
  X(wr_atomic_fetch_add, "ibv_wr_atomic_fetch_add", "void qpx:+ rkey remote_addr add:hex") \
  X(wr_bind_mw, "ibv_wr_bind_mw", "void qpx:+ mw rkey bind_info:<ibv_mw_bind_info") \
  X(wr_local_inv, "ibv_wr_local_inv", "void qpx:+ rkey") \
  X(wr_set_ud_addr, "ibv_wr_set_ud_addr", "void qpx ah remote_qpn:qpn remote_qkey:hex") \
  X(wr_set_xrc_srqn, "ibv_wr_set_xrc_srqn", "void qpx remote_srqn:srqn") \
  X(wr_set_sge, "ibv_wr_set_sge", "void qpx lkey addr length") \
  X(wr_set_sge_list, "ibv_wr_set_sge_list", "void qpx num_sge sg_list:<ibv_sge[num_sge]") \
  X(wr_set_inline_data, "ibv_wr_set_inline_data", "void qpx addr length") \
  X(wr_set_inline_data_list, "ibv_wr_set_inline_data_list", "void qpx num_buf buf_list:<ibv_data_buf[num_buf]")

// clang-format on
