#include "kinds.h"

#include <map>

#include "conform/symbols.h"

namespace tracer {
namespace {

std::string usual_kind(const std::string& name) {
  static const auto* const kinds =
      new std::map<std::string, std::string>{{"context", "ibv_context"}, {"pd", "ibv_pd"},
                                             {"qp", "ibv_qp"},           {"cq", "ibv_cq"},
                                             {"srq", "ibv_srq"},         {"mr", "ibv_mr"},
                                             {"mw", "ibv_mw"},           {"ah", "ibv_ah"},
                                             {"xrcd", "ibv_xrcd"},       {"send_cq", "ibv_cq"},
                                             {"recv_cq", "ibv_cq"},      {"id", "rdma_cm_id"},
                                             {"qpx", "ibv_qp_ex"},       {"cqx", "ibv_cq_ex"},
                                             {"device", "ibv_device"},   {"port_num", "port"},
                                             {"lkey", "lkey"},           {"rkey", "rkey"},
                                             {"qp_num", "qpn"},          {"addr", "address"},
                                             {"remote_addr", "address"}, {"fd", "fd"},
                                             {"socket", "fd"},           {"wr_id", "hex"},
                                             {"qp_type", "qp_type"},     {"access", "access"},
                                             {"comp_mask", "hex"}};
  const auto found = kinds->find(name.substr(name.rfind('.') + 1));
  return found == kinds->end() ? "" : found->second;
}

}  // namespace

Description::Description(std::string_view text) : name(text.substr(0, text.find(':'))) {
  text.remove_prefix(std::min(text.size(), name.size() + 1));
  if (text.find_first_of("<>=+!~") == 0) {
    mark = text.front();
    text.remove_prefix(1);
  }
  kind = text.substr(0, text.find('['));
  if (kind.size() < text.size())
    count = text.substr(kind.size() + 1, text.size() - kind.size() - 2);
  if (kind.empty()) kind = usual_kind(name);
}

std::string Kind::symbol_of(int64_t value) const {
  std::string text;
  for (const Symbol& each : symbols) {
    if (form == Form::enumeration && each.value == value) return each.name;
    if (form != Form::flags || (value & each.value) != each.value) continue;
    text.append(text.empty() ? "" : " | ").append(each.name);
    value &= ~each.value;
  }
  return text.empty() || value == 0 ? text : text + " | " + conform::hex(value);
}

const Kind& kind_named(const std::string& name) {
  // Never freed, since a thread may still make calls while the process exits.
  static const auto* const kinds = [] {
    auto* all = new std::map<std::string, Kind>{{"", {.c_type = "int", .size = sizeof(int)}}};
    for (auto list : {symbolic_kinds, compound_kinds}) {
      for (NamedKind& each : list()) all->emplace(each.name, std::move(each.kind));
    }
    return all;
  }();
  const auto found = kinds->find(name);
  return found == kinds->end() ? kinds->at("") : found->second;
}

}  // namespace tracer
