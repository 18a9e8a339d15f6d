#include "c_statements.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "conform/symbols.h"

namespace explorer {
namespace {

using fmt::format;
using Style = Argument::Style;
using Words = std::vector<std::string>;

std::string joined(const Words& words, const char* separator = ", ") {
  return fmt::to_string(fmt::join(words, separator));
}

struct Bit {
  uint64_t value;
  const char* name;
};
#define BIT(name) \
  Bit { name, #name }

std::string flags(uint64_t value, std::initializer_list<Bit> bits) {
  Words names;
  for (const Bit& bit : bits) {
    if ((value & bit.value) != 0) names.emplace_back(bit.name);
  }
  return names.empty() ? "0" : joined(names, " | ");
}

std::string access_flags(uint64_t value) {
  return flags(
      value, {BIT(IBV_ACCESS_LOCAL_WRITE), BIT(IBV_ACCESS_REMOTE_WRITE),
              BIT(IBV_ACCESS_REMOTE_READ), BIT(IBV_ACCESS_REMOTE_ATOMIC), BIT(IBV_ACCESS_MW_BIND)});
}

std::string send_flags(uint64_t value) {
  return flags(value, {BIT(IBV_SEND_SIGNALED), BIT(IBV_SEND_SOLICITED), BIT(IBV_SEND_FENCE),
                       BIT(IBV_SEND_INLINE)});
}

std::string hex(uint64_t value) {
  return value < 10 ? std::to_string(value) : format("{:#x}", value);
}

std::string value_of(const Argument& argument) {
  const uint64_t value = argument.value;
  switch (argument.style) {
    case Style::number:
      break;
    case Style::hex:
      return hex(value);
    case Style::qp_type:
      return conform::symbol(static_cast<ibv_qp_type>(value));
    case Style::state:
      return conform::symbol(static_cast<ibv_qp_state>(value));
    case Style::mtu:
      return conform::symbol(static_cast<ibv_mtu>(value));
    case Style::opcode:
      return conform::symbol(static_cast<ibv_wc_opcode>(value));
    case Style::window_type:
      return format("IBV_MW_TYPE_{}", value);
    case Style::poller:
      return value ? "poll_extended" : "poll_plain";
    case Style::access:
      return access_flags(value);
    case Style::endings:
      return flags(value, {{ends_well, "SUCCESS"},
                           {ends_silently, "SILENCE"},
                           {ends_flushed, "FLUSH"},
                           {ends_in_error, "ERROR"}});
    case Style::wc_flags:
      if (static_cast<int64_t>(value) < 0) break;
      return flags(value, {BIT(IBV_WC_WITH_IMM), BIT(IBV_WC_WITH_INV)});
    case Style::wr_operations:
      return flags(
          value, {BIT(IBV_QP_EX_WITH_SEND), BIT(IBV_QP_EX_WITH_SEND_WITH_IMM),
                  BIT(IBV_QP_EX_WITH_SEND_WITH_INV), BIT(IBV_QP_EX_WITH_RDMA_WRITE),
                  BIT(IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM), BIT(IBV_QP_EX_WITH_RDMA_READ),
                  BIT(IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP), BIT(IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD),
                  BIT(IBV_QP_EX_WITH_BIND_MW), BIT(IBV_QP_EX_WITH_LOCAL_INV)});
  }
  return std::to_string(static_cast<int64_t>(value));
}

std::string statements_of(const Call& call) {
  Words arguments;
  for (const Argument& each : call.arguments) {
    arguments.push_back((each.name ? format("/*{}*/ ", each.name) : "") + value_of(each));
  }
  return format("{}({});\n", call.function, joined(arguments));
}

std::string local_key(const Request& request, const Span& span) {
  return request.is_inline() ? "0" : format("lkey[{}]", span.region);
}

std::string remote_key(const Request& request) {
  return request.window >= 0 ? format("mw[{}]->rkey", request.window)
                             : format("rkey[{}]", request.remote.region);
}

std::string entries_of(const Request& request) {
  Words entries;
  for (const Span& span :
       request.stale_entry ? std::vector{*request.stale_entry} : request.entries) {
    entries.push_back(
        format("{{at({}), {}, {}}}", span.offset, span.length, local_key(request, span)));
  }
  return entries.empty() ? "NULL" : format("(struct ibv_sge[]){{{}}}", joined(entries));
}

std::string destination_of(const Request& request) {
  return format("ah, qp[{}]->qp_num, QKEY{}", request.destination,
                request.wrong_qkey ? " + 1" : "");
}

std::string binding_of(const Request& request) {
  return format("{{mr[0], at({}), {}, {}}}", request.remote.offset, request.remote.length,
                access_flags(request.window_access));
}

Words send_members(const Request& request) {
  Words members{".opcode = " + conform::symbol(request.opcode),
                ".send_flags = " + send_flags(request.flags)};
  const std::string key = remote_key(request);
  const uint32_t offset = request.remote.offset;
  if (request.has_immediate()) members.push_back(".imm_data = " + hex(request.immediate));
  if (request.invalidates()) members.push_back(".invalidate_rkey = " + key);
  if (request.is_rdma()) members.push_back(format(".wr.rdma = {{at({}), {}}}", offset, key));
  if (request.is_atomic()) {
    members.push_back(format(".wr.atomic = {{at({}), {}, {}, {}}}", offset,
                             hex(request.compare_add), hex(request.swap), key));
  }
  if (request.destination >= 0)
    members.push_back(format(".wr.ud = {{{}}}", destination_of(request)));
  if (request.opcode == IBV_WR_BIND_MW) {
    members.push_back(format(".bind_mw = {{mw[{}], ibv_inc_rkey({}), {}}}", request.window, key,
                             binding_of(request)));
  }
  return members;
}

Words list_statements(const Post& post, const char* verb, const char* queues) {
  const bool sends = post.api == Post::Api::post_send;
  const size_t count = post.requests.size();
  Words lines{format("struct ibv_{}_wr wr[{}], *bad_wr = NULL;", sends ? "send" : "recv", count)};
  std::string refused;
  for (size_t i = 0; i < count; ++i) {
    const Request& request = post.requests[i];
    Words members{".wr_id = " + hex(request.id)};
    if (i + 1 < count) members.push_back(format(".next = &wr[{}]", i + 1));
    if (request.too_many_entries) {
      members.emplace_back(".sg_list = too_many, .num_sge = sizeof too_many / sizeof *too_many");
      refused = format("&wr[{}]", i);
    } else {
      members.push_back(
          format(".sg_list = {}, .num_sge = {}", entries_of(request), request.entries.size()));
    }
    if (sends) members.push_back(joined(send_members(request)));
    lines.push_back(
        format("wr[{}] = (struct ibv_{}_wr){{{}}};", i, sends ? "send" : "recv", joined(members)));
    if (request.has_garbage)
      lines.push_back(format("add_garbage(&wr[{}], qp[{}]->qp_type);", i, post.queue));
  }
  const std::string call = format("{}({}[{}], wr, &bad_wr)", verb, queues, post.queue);
  if (!refused.empty()) {
    lines.push_back(format("check_refused({}, \"{}\");", call, post_is_refused));
    lines.push_back(format("check_bad_wr(bad_wr, {});", refused));
  } else if (post.may_be_refused) {
    lines.push_back(format("if ({}) excuse(wr[0].wr_id);", call));
  } else {
    lines.push_back(format("check({}, \"{}\");", call, post_is_accepted));
  }
  return lines;
}

std::string builder_of(const Request& request) {
  const std::string key = remote_key(request), immediate = hex(request.immediate);
  const std::string target = format("{}, at({})", key, request.remote.offset);
  switch (request.opcode) {
    case IBV_WR_SEND_WITH_IMM:
      return format("ibv_wr_send_imm(it, {});", immediate);
    case IBV_WR_SEND_WITH_INV:
      return format("ibv_wr_send_inv(it, {});", key);
    case IBV_WR_RDMA_WRITE:
      return format("ibv_wr_rdma_write(it, {});", target);
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      return format("ibv_wr_rdma_write_imm(it, {}, {});", target, immediate);
    case IBV_WR_RDMA_READ:
      return format("ibv_wr_rdma_read(it, {});", target);
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      return format("ibv_wr_atomic_fetch_add(it, {}, {});", target, hex(request.compare_add));
    case IBV_WR_ATOMIC_CMP_AND_SWP:
      return format("ibv_wr_atomic_cmp_swp(it, {}, {}, {});", target, hex(request.compare_add),
                    hex(request.swap));
    case IBV_WR_LOCAL_INV:
      return format("ibv_wr_local_inv(it, {});", key);
    case IBV_WR_BIND_MW:
      return format("ibv_wr_bind_mw(it, mw[{}], ibv_inc_rkey({}), &(struct ibv_mw_bind_info){});",
                    request.window, key, binding_of(request));
    default:
      return "ibv_wr_send(it);";
  }
}

std::string setter_of(const Request& request) {
  const size_t count = request.entries.size();
  if (!request.is_inline()) {
    if (request.as_list)
      return format("ibv_wr_set_sge_list(it, {}, {});", count, entries_of(request));
    const Span& span = request.entries.front();
    return format("ibv_wr_set_sge(it, lkey[{}], at({}), {});", span.region, span.offset,
                  span.length);
  }
  Words buffers;
  for (const Span& span : request.entries)
    buffers.push_back(format("&mem[{}], {}", span.offset, span.length));
  if (!request.as_list) return format("ibv_wr_set_inline_data(it, {});", buffers.front());
  return format("ibv_wr_set_inline_data_list(it, {}, (struct ibv_data_buf[]){{{{{}}}}});", count,
                joined(buffers, "}, {"));
}

Words batch_statements(const Post& post) {
  Words lines{format("struct ibv_qp_ex *it = ibv_qp_to_qp_ex(qp[{}]);", post.queue),
              "ibv_wr_start(it);"};
  for (const Request& request : post.requests) {
    lines.push_back(format("it->wr_id = {};", hex(request.id)));
    lines.push_back(format("it->wr_flags = {};", send_flags(request.flags & ~IBV_SEND_INLINE)));
    lines.push_back(builder_of(request));
    if (request.destination >= 0)
      lines.push_back(format("ibv_wr_set_ud_addr(it, {});", destination_of(request)));
    if (request.has_data()) lines.push_back(setter_of(request));
  }
  lines.push_back(post.aborted ? "ibv_wr_abort(it);"
                               : format("check(ibv_wr_complete(it), \"{}\");", post_is_accepted));
  return lines;
}

Words posting_statements(const Post& post) {
  switch (post.api) {
    case Post::Api::post_recv:
      return list_statements(post, "ibv_post_recv", "qp");
    case Post::Api::post_srq_recv:
      return list_statements(post, "ibv_post_srq_recv", "srq");
    case Post::Api::post_send:
      return list_statements(post, "ibv_post_send", "qp");
    case Post::Api::wr:
      return batch_statements(post);
    case Post::Api::bind_mw:
      break;
  }
  const Request& request = post.requests.front();
  return {format("struct ibv_mw_bind bind = {{{}, {}, {}}};", hex(request.id),
                 send_flags(request.flags), binding_of(request)),
          format("check(ibv_bind_mw(qp[{}], mw[{}], &bind), \"{}\");", post.queue, request.window,
                 post_is_accepted)};
}

std::string statements_of(const Post& post) {
  Words lines = posting_statements(post);
  for (const Request& request : post.requests) {
    if (request.opcode == IBV_WR_BIND_MW && post.api != Post::Api::bind_mw) {
      lines.push_back(format("{0} = ibv_inc_rkey({0});", remote_key(request)));
    }
    for (const Span& span : request.entries) {
      if (!request.is_inline() || span.length == 0) continue;
      lines.push_back(
          format("memset(&mem[{}], {:#x}, {});", span.offset, overwritten, span.length));
    }
  }
  std::string text = "{\n";
  for (const std::string& line : lines) text += "  " + line + "\n";
  return text + "}\n";
}

bool checks_memory(const Action& action) {
  const auto* call = std::get_if<Call>(&action);
  return call && (call->function == "expect_copy" || call->function == "expect_untouched" ||
                  call->function == "expect_word");
}

}  // namespace

std::string c_statements(const Program& program, size_t last) {
  std::string body;
  for (size_t i = 0; i < program.actions.size() && i <= last; ++i) {
    if (i != last && checks_memory(program.actions[i])) continue;
    body += std::visit([](const auto& each) { return statements_of(each); }, program.actions[i]);
  }
  return body;
}

}  // namespace explorer
