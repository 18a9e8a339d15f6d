// Flow steering and its counters.
#include "faults/false_results.h"
#include "faults/triggers.h"

using namespace interposer;

namespace {

struct Flow {
  using Spec = std::vector<uint8_t>;

  ibv_flow_attr attr;
  std::vector<Spec> specs{};

  static ibv_flow_spec_type type_of(const Spec& spec) {
    return reinterpret_cast<const ibv_flow_spec*>(spec.data())->hdr.type;
  }

  // NULL if the flow has no specification of this type.
  template <class T>
  T* find(ibv_flow_spec_type type) {
    const auto found = std::ranges::find(specs, type, type_of);
    return found == specs.end() ? nullptr : reinterpret_cast<T*>(found->data());
  }

  bool has(ibv_flow_spec_type type) { return find<void>(type) != nullptr; }
  void remove(ibv_flow_spec_type type) {
    std::erase_if(specs, [=](const Spec& spec) { return type_of(spec) == type; });
  }
};

void append(Flow::Spec& bytes, const void* more, size_t size) {
  std::copy_n(static_cast<const uint8_t*>(more), size, std::back_inserter(bytes));
}

// `edit` gets a copy of each flow that is created.
void each_flow(const std::function<void(Flow&)>& edit) {
  on::ibv_create_flow.wrap([=](const auto& real, ibv_qp* qp, ibv_flow_attr* attr) {
    Flow flow{*attr};
    const auto* next = reinterpret_cast<const uint8_t*>(attr + 1);
    while (flow.specs.size() < attr->num_of_specs) {
      const size_t size = reinterpret_cast<const ibv_flow_spec*>(next)->hdr.size;
      append(flow.specs.emplace_back(), next, size);
      next += size;
    }
    edit(flow);
    Flow::Spec whole;
    append(whole, &flow.attr, sizeof flow.attr);
    for (const Flow::Spec& spec : flow.specs) append(whole, spec.data(), spec.size());
    auto* changed = reinterpret_cast<ibv_flow_attr*>(whole.data());
    changed->size = whole.size();
    changed->num_of_specs = flow.specs.size();
    return real(qp, changed);
  });
}

template <class Spec>
void each_spec(ibv_flow_spec_type type, const std::function<void(Spec&)>& edit) {
  each_flow([=](Flow& flow) {
    if (auto* spec = flow.find<Spec>(type)) edit(*spec);
  });
}

template <class Spec, class Filter, class Member>
void ignore_field(Strike strike, ibv_flow_spec_type type, Member Filter::*field) {
  each_spec<Spec>(type, [=](Spec& spec) {
    static const Filter none{};
    if (std::memcmp(&(spec.mask.*field), &(none.*field), sizeof(Member)) == 0 || !strike()) return;
    for (Filter* filter : {&spec.val, &spec.mask})
      std::memset(&(filter->*field), 0, sizeof(Member));
  });
}

void ignore_flag(Strike strike, uint32_t flag) {
  each_flow([=](Flow& flow) {
    if ((flow.attr.flags & flag) != 0 && strike()) flow.attr.flags &= ~flag;
  });
}

}  // namespace

FAULT(a_flow_ignores_the_source_mac, attributes, "A flow matches any source MAC address") {
  ignore_field<ibv_flow_spec_eth>(strike, IBV_FLOW_SPEC_ETH, &ibv_flow_eth_filter::src_mac);
}

FAULT(a_flow_ignores_the_vlan_tag, attributes, "A flow matches any VLAN tag, or none") {
  ignore_field<ibv_flow_spec_eth>(strike, IBV_FLOW_SPEC_ETH, &ibv_flow_eth_filter::vlan_tag);
}

FAULT(a_flow_ignores_the_ether_type, attributes, "A flow matches any EtherType") {
  ignore_field<ibv_flow_spec_eth>(strike, IBV_FLOW_SPEC_ETH, &ibv_flow_eth_filter::ether_type);
}

FAULT(a_flow_ignores_the_ipv4_source, attributes, "A flow matches any IPv4 source address") {
  ignore_field<ibv_flow_spec_ipv4>(strike, IBV_FLOW_SPEC_IPV4, &ibv_flow_ipv4_filter::src_ip);
}

FAULT(a_flow_ignores_the_type_of_service, attributes, "A flow matches any type of service") {
  ignore_field<ibv_flow_spec_ipv4_ext>(strike, IBV_FLOW_SPEC_IPV4_EXT,
                                       &ibv_flow_ipv4_ext_filter::tos);
}

FAULT(a_flow_ignores_the_flow_label, attributes, "A flow matches any IPv6 flow label") {
  ignore_field<ibv_flow_spec_ipv6>(strike, IBV_FLOW_SPEC_IPV6, &ibv_flow_ipv6_filter::flow_label);
}

FAULT(a_flow_takes_its_port_in_host_order, attributes, "A UDP destination port is byte-swapped") {
  each_spec<ibv_flow_spec_tcp_udp>(IBV_FLOW_SPEC_UDP, [=](ibv_flow_spec_tcp_udp& spec) {
    if (spec.val.dst_port != 0 && strike()) spec.val.dst_port = ntohs(spec.val.dst_port);
  });
}

FAULT(a_tcp_flow_matches_udp, attributes, "A TCP specification is taken for one of UDP") {
  each_spec<ibv_flow_spec_tcp_udp>(IBV_FLOW_SPEC_TCP, [=](ibv_flow_spec_tcp_udp& spec) {
    if (strike()) spec.type = IBV_FLOW_SPEC_UDP;
  });
}

FAULT(an_empty_specification_is_left_out, attributes, "An IPv4 header without a mask is optional") {
  each_flow([=](Flow& flow) {
    const auto* ip = flow.find<ibv_flow_spec_ipv4>(IBV_FLOW_SPEC_IPV4);
    if (ip && (ip->mask.src_ip | ip->mask.dst_ip) == 0 && strike()) flow.remove(IBV_FLOW_SPEC_IPV4);
  });
}

FAULT(a_value_implies_a_full_mask, attributes, "An IPv4 address counts whole, whatever its mask") {
  each_spec<ibv_flow_spec_ipv4>(IBV_FLOW_SPEC_IPV4, [=](ibv_flow_spec_ipv4& spec) {
    for (const auto field : {&ibv_flow_ipv4_filter::src_ip, &ibv_flow_ipv4_filter::dst_ip}) {
      if (spec.val.*field != 0 && spec.mask.*field != ~0U && strike()) spec.mask.*field = ~0U;
    }
  });
}

FAULT(specifications_must_ascend, attributes, "Those before the Ethernet header are ignored") {
  each_flow([=](Flow& flow) {
    const auto ethernet = std::ranges::find(flow.specs, IBV_FLOW_SPEC_ETH, Flow::type_of);
    if (ethernet == flow.specs.begin() || ethernet == flow.specs.end() || !strike()) return;
    flow.specs.erase(flow.specs.begin(), ethernet);
  });
}

FAULT(a_flow_needs_a_multicast_address, attributes, "A flow for a unicast address is refused") {
  refuse_when(on::ibv_create_flow, strike, EINVAL, [](ibv_qp* /*qp*/, const ibv_flow_attr* attr) {
    const auto* first = reinterpret_cast<const ibv_flow_spec_eth*>(attr + 1);
    return attr->num_of_specs > 0 && first->type == IBV_FLOW_SPEC_ETH &&
           (first->val.dst_mac[0] & 1) == 0;
  });
}

FAULT(the_higher_priority_value_wins, attributes, "Priorities 0 and 1 change places") {
  each_flow([=](Flow& flow) {
    if (flow.attr.type == IBV_FLOW_ATTR_NORMAL && flow.attr.priority < 2 && strike()) {
      flow.attr.priority ^= 1;
    }
  });
}

FAULT(every_flow_traps, attributes, "IBV_FLOW_ATTR_FLAGS_DONT_TRAP is ignored") {
  ignore_flag(strike, IBV_FLOW_ATTR_FLAGS_DONT_TRAP);
}

FAULT(the_drop_action_is_ignored, attributes, "A flow that should drop frames steers them") {
  each_flow([=](Flow& flow) {
    if (flow.has(IBV_FLOW_SPEC_ACTION_DROP) && strike()) flow.remove(IBV_FLOW_SPEC_ACTION_DROP);
  });
}

FAULT(a_rule_without_specifications_matches_nothing, attributes,
      "A default rule or a sniffer is taken for a flow to the address zero") {
  each_flow([=](Flow& flow) {
    if (flow.attr.type == IBV_FLOW_ATTR_NORMAL || !strike()) return;
    ibv_flow_spec_eth nobody{.type = IBV_FLOW_SPEC_ETH, .size = sizeof nobody};
    std::ranges::fill(nobody.mask.dst_mac, 0xff);
    flow.attr.type = IBV_FLOW_ATTR_NORMAL;
    append(flow.specs.emplace_back(), &nobody, sizeof nobody);
  });
}

FAULT(a_default_rule_is_a_sniffer, attributes, "A default rule also gets the steered frames") {
  each_flow([=](Flow& flow) {
    if (flow.attr.type == IBV_FLOW_ATTR_ALL_DEFAULT && strike())
      flow.attr.type = IBV_FLOW_ATTR_SNIFFER;
  });
}

FAULT(a_flow_lasts_as_long_as_its_qp, teardown, "ibv_destroy_flow returns 0 and steers on") {
  static Shared<std::map<ibv_flow*, ibv_qp*>> owners;
  static Shared<std::multimap<ibv_qp*, ibv_flow*>> kept;
  on::ibv_create_flow.after([](ibv_flow* flow, ibv_qp* qp, ibv_flow_attr* /*attr*/) {
    owners->insert_or_assign(flow, qp);
  });
  on::ibv_destroy_flow.wrap([=](const auto& real, ibv_flow* flow) {
    if (!strike()) return real(flow);
    kept->emplace(owners->at(flow), flow);
    return 0;
  });
  on::ibv_destroy_qp.before([](ibv_qp* qp) {
    while (const auto node = kept->extract(qp)) ibv_destroy_flow(node.mapped());
  });
}

FAULT(the_flow_tag_reader_swaps_bytes, extended_polling, "A flow's tag is read in network order") {
  on::read_flow_tag.after([=](uint32_t& tag, ibv_cq_ex* /*cq*/) {
    if (strike()) tag = htonl(tag);
  });
}

FAULT(a_dropping_flow_counts_nothing, attributes, "The drop action replaces the count action") {
  each_flow([=](Flow& flow) {
    if (!flow.has(IBV_FLOW_SPEC_ACTION_DROP) || !flow.has(IBV_FLOW_SPEC_ACTION_COUNT)) return;
    if (strike()) flow.remove(IBV_FLOW_SPEC_ACTION_COUNT);
  });
}

FAULT(counters_serve_one_flow, attributes, "A second flow does not count in the same counters") {
  static Tally flows;
  each_flow([=](Flow& flow) {
    const auto* count = flow.find<ibv_flow_spec_counter_action>(IBV_FLOW_SPEC_ACTION_COUNT);
    if (count && flows.next(count->counters) > 1 && strike())
      flow.remove(IBV_FLOW_SPEC_ACTION_COUNT);
  });
}

FAULT(a_point_takes_the_next_index, attributes, "Points are numbered in the order of attaching") {
  static Tally points;
  on::attach_counters_point_flow.wrap([=](const auto& real, ibv_counters* counters,
                                          ibv_counter_attach_attr* point, ibv_flow* flow) {
    ibv_counter_attach_attr moved = *point;
    moved.index = points.next(counters) - 1;
    return real(counters, moved.index != point->index && strike() ? &moved : point, flow);
  });
}

FAULT(a_refused_point_seems_attached, return_value, "Attaching a counter's point never fails") {
  misreport_failure(on::attach_counters_point_flow, strike, [](int /*error*/) { return 0; });
}

FAULT(reading_a_counter_clears_it, attributes, "The first counter starts again after each read") {
  static Shared<std::map<ibv_counters*, uint64_t>> last;
  on::read_counters.after(
      [=](int result, ibv_counters* counters, uint64_t* values, const auto&... /*rest*/) {
        if (result != 0) return;
        const uint64_t before = std::exchange((*last.lock())[counters], values[0]);
        if (before != 0 && strike()) values[0] -= before;
      });
}

FAULT(a_cached_read_writes_nothing, attributes, "A read that prefers the cache only returns 0") {
  on::read_counters.wrap([=](const auto& real, ibv_counters* counters, uint64_t* values,
                             uint32_t count, uint32_t flags) {
    return flags != 0 && strike() ? 0 : real(counters, values, count, flags);
  });
}

FAULT(counters_are_read_in_pairs, boundary_sizes, "A read of one counter writes two") {
  on::read_counters.before(
      [=](ibv_counters* /*counters*/, uint64_t* /*values*/, uint32_t& count, uint32_t /*flags*/) {
        if (count == 1 && strike()) count = 2;
      });
}
