#include <deque>
#include <random>
#include <set>

#include "conform/packet/cm_messages.h"
#include "conform/packet/roce.h"
#include "conform/verdict.h"
#include "packet/roce_link.h"
#include "packet/traced_packets.h"

namespace conform::packet::rocev2 {
namespace {

// A device that never stops sending must not keep the script reading for ever.
constexpr size_t most_frames = 5000;
constexpr uint32_t own_numbers = 8;

// Scripts that run at the same time share an address, so each takes QP numbers of its own. Its CM
// ids and its port follow from them.
uint32_t random_qp_number() {
  std::random_device random;
  return std::uniform_int_distribution<uint32_t>(0x810000, 0xfeffff)(random) & -own_numbers;
}

Service service_of(ibv_qp_type type) {
  if (type == ud) return ud_service;
  return type == uc ? uc_service : rc_service;
}

int signed_psn(uint64_t number) { return static_cast<int32_t>(number << 8) >> 8; }

template <class Next>
Packets several(size_t count, Next next) {
  Packets packets;
  while (packets.size() < count && (packets.empty() || packets.back().arrived())) {
    packets.push_back(next());
  }
  return packets;
}

}  // namespace

struct Wire::State {
  ScriptOptions options;
  Link link{options.family};
  uint32_t own_qp = random_qp_number();
  uint32_t device_qp = 0;
  int next_own_psn = 0;
  int next_device_psn = 0;
  std::set<int> message_ends{};  // of the device's requests; for a Read, its first PSN
  std::set<uint64_t> device_cm_ids{};
  std::deque<Packet> requests{}, responses{}, messages{};
  size_t frames = 0;

  bool is_own(uint64_t number) const { return number - own_qp < own_numbers; }

  uint32_t first_psn(bool of_device) const {
    return of_device ? options.device_psn : options.script_psn;
  }

  // The PSNs that a request uses up. A Read has one for each packet of its response.
  int psns_of(const Packet& request) const {
    if (request.kind() != ReadRequest.name) return 1;
    const size_t path_bytes = bytes_of(options.path_mtu);
    return std::max(1, static_cast<int>((request[dma_length] + path_bytes - 1) / path_bytes));
  }

  uint64_t msn_for(const Packet& response) const {
    const bool refuses = response.kind() == Nak.name || response.kind() == RnrNak.name;
    const int last_done = signed_psn(response[psn]) - (refuses ? 1 : 0);
    return std::distance(message_ends.begin(), message_ends.upper_bound(last_done));
  }

  bool concerns_script(const Packet& message) {
    using namespace ibcm;
    if (message.has(remote_id) && is_own(message[remote_id])) return true;
    if (!message.has(local_id)) return false;
    if (message.has(service_id) && (message[service_id] & 0xffff) == script_port(own_qp)) {
      device_cm_ids.insert(message[local_id]);
    }
    return device_cm_ids.contains(message[local_id]);
  }

  void note_request(const Packet& request) {
    const int number = signed_psn(request[psn]);
    if (number < next_device_psn) return;
    next_device_psn = number + psns_of(request);
    if (ends_a_request(request)) message_ends.insert(number);
  }

  // False if the packet is not for this script.
  bool file(Packet packet) {
    if (!packet.has(dest_qp)) return false;
    if (packet[dest_qp] == ibcm::gsi_qp) {
      const Packet message = ibcm::decode_mad(packet);
      if (!concerns_script(message)) return false;
      messages.push_back(packet.kind() == SendOnly.name ? message : packet);
      return true;
    }
    if (!is_own(packet[dest_qp])) return false;
    if (packet.kind() == Cnp.name) return true;
    const bool responds = is_response(packet);
    packet.set(psn((packet[wire_psn] - first_psn(!responds)) & psn_mask));
    if (!responds) note_request(packet);
    (responds ? responses : requests).push_back(std::move(packet));
    return true;
  }

  // Takes packets from `queue` until one is `wanted`. `filter` tells a trace which those are.
  template <class Wanted>
  Packet first(std::deque<Packet>& queue, const char* filter, int its_psn, Duration limit,
               Wanted wanted) {
    detail::trace::Wait wait("a RoCE packet", limit);
    if (auto* details = wait.details()) {
      details->text("filter", filter).number("psn", its_psn);
      details->number("first_psn", first_psn(&queue == &requests));
    }
    while (true) {
      Packet packet = next(queue, limit);
      if (!packet.has(dest_qp) || wanted(packet)) return came(wait, std::move(packet));
    }
  }

  Packet next(std::deque<Packet>& queue, Duration limit) {
    while (queue.empty()) {
      const std::optional<Bytes> frame = link.receive(limit);
      if (!frame) return {};
      if (++frames > most_frames) return Packet("a flood of packets");
      const std::optional<Packet> packet = decode_frame(*frame);
      if (packet && file(*packet)) capture(*frame);
    }
    Packet packet = std::move(queue.front());
    queue.pop_front();
    return packet;
  }
};

Wire::Wire(const ScriptOptions& options) : state_(std::make_shared<State>(State{options})) {
  note_link(address(), qp_number());
}

const Address& Wire::address() const { return state_->link.own_address(); }
const Address& Wire::device_address() const { return state_->link.device_address(); }
uint32_t Wire::qp_number() const { return state_->own_qp; }

ibv_ah_attr Wire::path() const {
  ibv_ah_attr path = path_between(device().port_number, device().port, state_->link.device_gid(),
                                  {.gid = gid_of(address())});
  path.grh.traffic_class = state_->options.traffic_class;
  path.grh.flow_label = state_->options.flow_label;
  path.grh.hop_limit = state_->options.hop_limit;
  return path;
}

void Wire::talk_to(uint32_t device_qp, uint32_t device_psn, uint32_t script_psn) const {
  state_->device_qp = device_qp;
  state_->options.device_psn = device_psn;
  state_->options.script_psn = script_psn;
  state_->next_own_psn = state_->next_device_psn = 0;
  state_->message_ends.clear();
}

Packet Wire::completed(const Packet& packet) const {
  const State& state = *state_;
  Packet whole = state.link.addresses().named(packet.kind());
  for (const Value& value :
       {hop_limit(64), source_port(script_port(state.own_qp)), mig_req(1), pkey(0xffff),
        service(service_of(state.options.type)), dest_qp(state.device_qp), qkey(default_qkey),
        source_qp(state.own_qp)}) {
    whole.set(value);
  }
  if (!packet.has(psn)) {
    whole =
        whole.named(SendOnly).with(service(ud_service), dest_qp(ibcm::gsi_qp), qkey(ibcm::gsi_qkey),
                                   source_qp(ibcm::gsi_qp), payload(ibcm::encode_mad(packet)));
  } else {
    const bool responds = is_response(packet);
    whole.set(wire_psn((packet[psn] + state.first_psn(responds)) & psn_mask));
    if (responds) whole = whole.with(credits(no_credit_count), msn(state.msn_for(packet)));
    if (state.options.type == rc && ends_a_request(packet)) whole.set(ack_request(1));
  }
  for (const Value& value : packet.values()) whole.set(value);
  return whole;
}

Packet Wire::changed_in_transit(const Packet& packet, const Values& changes) const {
  Packet changed = packet;
  changed.set(icrc(decode_frame(encode_frame(completed(packet))).value_or(Packet())[icrc]));
  for (const Value& change : changes) changed.set(change);
  return changed;
}

void Wire::send(const Packets& packets) const {
  for (const Packet& packet : packets) {
    const Packet whole = completed(packet);
    const Bytes frame = encode_frame(whole);
    note_transport(whole, packet);
    capture(frame);
    state_->link.send(frame);
    if (packet.has(psn) && !is_response(packet)) {
      state_->next_own_psn = signed_psn(packet[psn]) + state_->psns_of(packet);
    }
  }
}

Packet Wire::request(Duration limit) const {
  return state_->first(state_->requests, "request", 0, limit, [](const Packet&) { return true; });
}

Packet Wire::message(Duration limit) const { return state_->next(state_->messages, limit); }

Packet Wire::response(Duration limit) const {
  return state_->first(state_->responses, "response", 0, limit,
                       [](const Packet& packet) { return packet.kind() != Ack.name; });
}

Packets Wire::requests(size_t count) const {
  return several(count, [this] { return request(); });
}

Packets Wire::responses(size_t count) const {
  return several(count, [this] { return response(); });
}

Packet Wire::answer_to(int its_psn, Duration limit) const {
  return state_->first(state_->responses, "answer", its_psn, limit, [=](const Packet& packet) {
    return packet.kind() != Ack.name || signed_psn(packet[psn]) >= its_psn;
  });
}

Packet Wire::repeated(int its_psn, Duration limit) const {
  return state_->first(state_->requests, "repeat", its_psn, limit,
                       [=](const Packet& packet) { return signed_psn(packet[psn]) == its_psn; });
}

void Wire::round_trip() const {
  const int number = state_->next_own_psn;
  send(WriteOnly(number, reth({})));
  const Packet answer = answer_to(number);
  if (answer.kind() != Ack.name) {
    setup_failed("set-up: the answer to a Write of no bytes was " + answer.symbol());
  }
}

Packet Wire::unprompted_request() const {
  round_trip();
  return request(at_once);
}

}  // namespace conform::packet::rocev2
