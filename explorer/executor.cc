#include "executor.h"

#include <infiniband/verbs.h>
#include <netdb.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <functional>
#include <map>
#include <utility>

namespace explorer {
namespace {

[[noreturn, gnu::format(printf, 2, 3)]] void fail(const char* rule, const char* format, ...) {
  char detail[256];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(detail, sizeof detail, format, arguments);
  va_end(arguments);
  throw Breach{rule, detail};
}

#include "exploration.h"

static_assert(+SUCCESS == +ends_well && +SILENCE == +ends_silently && +FLUSH == +ends_flushed &&
              +ERROR == +ends_in_error);

using Arguments = std::vector<Argument>;

template <class Parameter>
Parameter converted(const Argument& argument) {
  if constexpr (std::is_pointer_v<Parameter>) {
    return argument.value ? poll_extended : poll_plain;
  } else {
    return static_cast<Parameter>(argument.value);
  }
}

template <class... Parameters>
void call_with(void (*function)(Parameters...), const Arguments& arguments) {
  [&]<size_t... index>(std::index_sequence<index...>) {
    function(converted<Parameters>(arguments.at(index))...);
  }
  (std::index_sequence_for<Parameters...>());
}

void run(const Call& call) {
  // clang-format off
#define F(name) {#name, [](const Arguments& arguments) { call_with(name, arguments); }}
  static const std::map<std::string, void (*)(const Arguments&)> functions{
      F(close_port), F(fill), F(set_word), F(expect_copy), F(expect_untouched), F(expect_word),
      F(reg_mr), F(dereg_mr), F(alloc_mw), F(dealloc_mw), F(create_cq), F(create_cq_ex),
      F(resize_cq), F(destroy_cq), F(destroy_busy_cq), F(create_srq), F(grow_srq),
      F(set_srq_limit), F(destroy_srq), F(destroy_busy_srq), F(create_qp), F(destroy_qp),
      F(move_to_init), F(move_to), F(ensure_error), F(create_ah), F(move_to_rts), F(connect_by_cm),
      F(destroy_cm_id), F(expect), F(expect_fields), F(take), F(drain), F(arm), F(expect_cq_event),
      F(expect_no_cq_event), F(expect_limit_event), F(expect_last_wqe_event),
      F(expect_no_limit_event), F(burst), F(fill_cq)};
  // clang-format on
  functions.at(call.function)(call.arguments);
}

std::vector<ibv_sge> entries_of(const Request& request) {
  if (request.too_many_entries) return {std::begin(too_many), std::end(too_many)};
  std::vector<ibv_sge> entries;
  for (const Span& span : request.entries) {
    entries.push_back({at(span.offset), span.length, request.is_inline() ? 0 : lkey[span.region]});
  }
  if (const auto& stale = request.stale_entry)
    entries.push_back({at(stale->offset), stale->length, lkey[stale->region]});
  return entries;
}

uint32_t remote_key(const Request& request) {
  return request.window >= 0 ? mw[request.window]->rkey : rkey[request.remote.region];
}

uint32_t qkey_of(const Request& request) { return QKEY + (request.wrong_qkey ? 1 : 0); }

ibv_mw_bind_info binding_of(const Request& request) {
  return {mr[0], at(request.remote.offset), request.remote.length, request.window_access};
}

void describe(const Request& /*request*/, ibv_recv_wr& /*wr*/) {}

void describe(const Request& request, ibv_send_wr& wr) {
  wr.opcode = request.opcode;
  wr.send_flags = request.flags;
  if (request.has_immediate()) wr.imm_data = request.immediate;
  if (request.invalidates()) wr.invalidate_rkey = remote_key(request);
  if (request.is_rdma()) wr.wr.rdma = {at(request.remote.offset), remote_key(request)};
  if (request.is_atomic()) {
    wr.wr.atomic = {at(request.remote.offset), request.compare_add, request.swap,
                    remote_key(request)};
  }
  if (request.destination >= 0) wr.wr.ud = {ah, qp[request.destination]->qp_num, qkey_of(request)};
  if (request.opcode == IBV_WR_BIND_MW) {
    wr.bind_mw = {mw[request.window], ibv_inc_rkey(remote_key(request)), binding_of(request)};
  }
}

template <class Queue, class Wr>
void post_list(const Post& post, Queue* queue, int (*verb)(Queue*, Wr*, Wr**)) {
  std::vector<std::vector<ibv_sge>> entries;
  std::vector<Wr> list(post.requests.size());
  const Wr* refused = nullptr;
  for (size_t i = 0; i < list.size(); ++i) {
    const Request& request = post.requests[i];
    std::memset(&list[i], 0, sizeof(Wr));
    list[i].wr_id = request.id;
    list[i].next = i + 1 < list.size() ? &list[i + 1] : nullptr;
    list[i].sg_list = entries.emplace_back(entries_of(request)).data();
    list[i].num_sge = request.stale_entry ? 0 : entries.back().size();
    describe(request, list[i]);
    if constexpr (std::is_same_v<Wr, ibv_send_wr>) {
      if (request.has_garbage) add_garbage(&list[i], queue->qp_type);
    }
    if (request.too_many_entries) refused = &list[i];
  }
  Wr* bad_wr = nullptr;
  const int error = verb(queue, list.data(), &bad_wr);
  if (refused) {
    check_refused(error, post_is_refused);
    check_bad_wr(bad_wr, refused);
  } else if (!post.may_be_refused) {
    check(error, post_is_accepted);
  } else if (error) {
    excuse(list[0].wr_id);
  }
}

void build(ibv_qp_ex* it, const Request& request) {
  const uint64_t address = at(request.remote.offset);
  const uint32_t key = remote_key(request);
  switch (request.opcode) {
    case IBV_WR_SEND_WITH_IMM:
      return ibv_wr_send_imm(it, request.immediate);
    case IBV_WR_SEND_WITH_INV:
      return ibv_wr_send_inv(it, key);
    case IBV_WR_RDMA_WRITE:
      return ibv_wr_rdma_write(it, key, address);
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      return ibv_wr_rdma_write_imm(it, key, address, request.immediate);
    case IBV_WR_RDMA_READ:
      return ibv_wr_rdma_read(it, key, address);
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      return ibv_wr_atomic_fetch_add(it, key, address, request.compare_add);
    case IBV_WR_ATOMIC_CMP_AND_SWP:
      return ibv_wr_atomic_cmp_swp(it, key, address, request.compare_add, request.swap);
    case IBV_WR_LOCAL_INV:
      return ibv_wr_local_inv(it, key);
    case IBV_WR_BIND_MW: {
      const ibv_mw_bind_info binding = binding_of(request);
      return ibv_wr_bind_mw(it, mw[request.window], ibv_inc_rkey(key), &binding);
    }
    default:
      return ibv_wr_send(it);
  }
}

void set_data(ibv_qp_ex* it, const Request& request) {
  const std::vector<ibv_sge> entries = entries_of(request);
  if (!request.is_inline()) {
    if (request.as_list) return ibv_wr_set_sge_list(it, request.entries.size(), entries.data());
    return ibv_wr_set_sge(it, entries[0].lkey, entries[0].addr, entries[0].length);
  }
  std::vector<ibv_data_buf> buffers;
  for (const Span& span : request.entries) buffers.push_back({&mem[span.offset], span.length});
  if (request.as_list) return ibv_wr_set_inline_data_list(it, buffers.size(), buffers.data());
  ibv_wr_set_inline_data(it, buffers[0].addr, buffers[0].length);
}

void post_batch(const Post& post) {
  ibv_qp_ex* it = ibv_qp_to_qp_ex(qp[post.queue]);
  ibv_wr_start(it);
  for (const Request& request : post.requests) {
    it->wr_id = request.id;
    it->wr_flags = request.flags & ~IBV_SEND_INLINE;
    build(it, request);
    if (request.destination >= 0) {
      ibv_wr_set_ud_addr(it, ah, qp[request.destination]->qp_num, qkey_of(request));
    }
    if (request.has_data()) set_data(it, request);
  }
  if (post.aborted) return ibv_wr_abort(it);
  check(ibv_wr_complete(it), post_is_accepted);
}

void run(const Post& post) {
  using Api = Post::Api;
  switch (post.api) {
    case Api::post_recv:
      return post_list(post, qp[post.queue], ibv_post_recv);
    case Api::post_srq_recv:
      return post_list(post, srq[post.queue], ibv_post_srq_recv);
    case Api::bind_mw: {
      const Request& request = post.requests.front();
      ibv_mw_bind bind{request.id, request.flags, binding_of(request)};
      return check(ibv_bind_mw(qp[post.queue], mw[request.window], &bind), post_is_accepted);
    }
    case Api::post_send:
      post_list(post, qp[post.queue], ibv_post_send);
      break;
    case Api::wr:
      post_batch(post);
  }
  for (const Request& request : post.requests) {
    if (request.opcode == IBV_WR_BIND_MW)
      mw[request.window]->rkey = ibv_inc_rkey(remote_key(request));
    for (const Span& span : request.entries) {
      if (request.is_inline()) std::memset(&mem[span.offset], overwritten, span.length);
    }
  }
}

}  // namespace

std::optional<Breach> execute(const Program& program, const Place& place, int patience) {
  patience_ms = patience;
  port_number = place.port;
  gid_index = place.gid_index;
  pkey_index = place.pkey_index;
  ip_address = place.address.c_str();
  awaited_count = raised_count = 0;
  size_t action = 0;
  try {
    open_port(place.device.c_str());
    for (; action < program.actions.size(); ++action) {
      std::visit([](const auto& each) { run(each); }, program.actions[action]);
    }
  } catch (Breach& breach) {
    breach.action = action;
    return breach;
  }
  return std::nullopt;
}

}  // namespace explorer
