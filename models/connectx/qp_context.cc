#include "connectx/qp_context.h"

#include <bit>

#include "connectx/device_limits.h"
#include "infiniband/subnet.h"

namespace models::connectx {
namespace {

using engine::Attributes;
using engine::Migration;
using engine::Service;
using engine::State;

constexpr Field kOptionsInCommand = bytes_at(0x10, 4);

enum Option : uint32_t {
  kAlternatePathOption = 1 << 0,
  kRemoteReadOption = 1 << 1,
  kRemoteAtomicOption = 1 << 2,
  kRemoteWriteOption = 1 << 3,
  kPkeyOption = 1 << 4,
  kQkeyOption = 1 << 5,
  kRnrTimerOption = 1 << 6,
  kMigrationOption = 1 << 10,
  kPortOption = 1 << 16,
};

constexpr Field kState{0x000, 4};
constexpr Field kMigration{0x013, 2};
constexpr Field kPd{0x028, 24};
constexpr Field kMtu{0x040, 3};
constexpr Field kLogMessageSize{0x043, 5};
constexpr Field kRemoteQp{0x0a8, 24};
constexpr size_t kPrimaryRoute = 0x18;
constexpr size_t kAlternateRoute = 0x44;
constexpr Field kLogInitiatorDepth{0x388, 3};
constexpr Field kRetryCount{0x38d, 3};
constexpr Field kRnrRetry{0x390, 3};
constexpr Field kSendPsn{0x3c8, 24};
constexpr Field kSourceQp{0x408, 24};
constexpr Field kLogResponderResources{0x488, 3};
constexpr Field kRemoteRead{0x490, 1};
constexpr Field kRemoteWrite{0x491, 1};
constexpr Field kRemoteAtomic{0x492, 1};
constexpr Field kRnrTimer{0x4a3, 5};
constexpr Field kReceivePsn{0x4a8, 24};
constexpr Field kQkey{0x540, 32};

namespace route {
constexpr Field kPkeyIndex{0x010, 16};
constexpr Field kGlobal{0x028, 1};
constexpr Field kPathBits{0x029, 7};
constexpr Field kLid{0x030, 16};
constexpr Field kAckTimeout{0x040, 5};
constexpr Field kGidIndex{0x048, 8};
constexpr Field kStaticRate{0x054, 4};
constexpr Field kHopLimit{0x058, 8};
constexpr Field kTrafficClass{0x064, 8};
constexpr Field kFlowLabel{0x06c, 20};
constexpr size_t kGid = 0x10;
constexpr Field kUdpSourcePort{0x110, 16};
constexpr Field kPriority{0x121, 3};
constexpr Field kServiceLevel{0x124, 4};
constexpr Field kPort{0x128, 8};
constexpr size_t kMac = 0x26;
}  // namespace route

enum MigrationCode : uint8_t { kArmed = 0, kRearm = 1, kMigrated = 3 };

// Code 1 stands for 256 bytes, and code 5 for 4096.
constexpr uint32_t kLogMtuOfCodeZero = 7;
constexpr uint32_t kLargestMtuCode = 5;

engine::Route decode_route(ConstBytes bytes) {
  engine::Route decoded;
  decoded.port = get(bytes, route::kPort);
  decoded.pkey_index = get(bytes, route::kPkeyIndex);
  decoded.ack_timeout = get(bytes, route::kAckTimeout);
  engine::Path& path = decoded.path;
  path.dlid = get(bytes, route::kLid);
  path.source_path_bits = get(bytes, route::kPathBits);
  path.service_level = get(bytes, route::kServiceLevel);
  path.static_rate = get(bytes, route::kStaticRate);
  path.global = is_set(bytes, route::kGlobal);
  path.dgid = get_bytes<sizeof path.dgid>(bytes, route::kGid);
  path.sgid_index = get(bytes, route::kGidIndex);
  path.traffic_class = get(bytes, route::kTrafficClass);
  path.flow_label = get(bytes, route::kFlowLabel);
  path.hop_limit = get(bytes, route::kHopLimit);
  path.dmac = get_bytes<sizeof path.dmac>(bytes, route::kMac);
  path.priority = get(bytes, route::kPriority);
  path.udp_source_port = get(bytes, route::kUdpSourcePort);
  return decoded;
}

void encode_route(const engine::Route& source, Bytes bytes) {
  put(bytes, route::kPort, source.port);
  put(bytes, route::kPkeyIndex, source.pkey_index);
  put(bytes, route::kAckTimeout, source.ack_timeout);
  const engine::Path& path = source.path;
  put(bytes, route::kLid, path.dlid);
  put(bytes, route::kPathBits, path.source_path_bits);
  put(bytes, route::kServiceLevel, path.service_level);
  put(bytes, route::kStaticRate, path.static_rate);
  put(bytes, route::kGlobal, path.global);
  put_bytes(bytes, route::kGid, path.dgid);
  put(bytes, route::kGidIndex, path.sgid_index);
  put(bytes, route::kTrafficClass, path.traffic_class);
  put(bytes, route::kFlowLabel, path.flow_label);
  put(bytes, route::kHopLimit, path.hop_limit);
  put_bytes(bytes, route::kMac, path.dmac);
  put(bytes, route::kPriority, path.priority);
  put(bytes, route::kUdpSourcePort, path.udp_source_port);
}

void check_route(const engine::Route& route) {
  require(route.port >= 1 && route.port <= limits::kPorts, "no such port");
  require(route.pkey_index < infiniband::kPkeyTableSize, "no such P_Key index");
}

Migration decode_migration(ConstBytes context) {
  switch (get(context, kMigration)) {
    case kArmed:
      return Migration::Armed;
    case kRearm:
      return Migration::Rearm;
    case kMigrated:
      return Migration::Migrated;
    default:
      throw Refusal{CommandStatus::BadParameter, "no such migration state"};
  }
}

MigrationCode code_of(Migration migration) {
  if (migration == Migration::Armed) return kArmed;
  return migration == Migration::Rearm ? kRearm : kMigrated;
}

uint8_t state_code_of(const engine::QueuePair& qp) {
  switch (qp.state()) {
    case State::Reset:
      return 0;
    case State::Init:
      return 1;
    case State::Rtr:
      return 2;
    case State::Rts:
      return 3;
    case State::Sqe:
      return 4;
    case State::Sqd:
      return qp.draining() ? 7 : 5;
    case State::Error:
      return 6;
  }
  throw std::logic_error("a QP is in an unknown state");
}

uint8_t decode_depth(ConstBytes context, Field field) {
  require(get(context, field) <= limits::kLogReadsAndAtomics, "too many Reads and atomics");
  return 1U << get(context, field);
}

uint32_t exponent_of(uint32_t power) { return power == 0 ? 0 : std::bit_width(power) - 1; }

void apply_options(ConstBytes context, uint32_t options, Attributes& attributes) {
  const auto has = [&](Option option) { return (options & option) != 0; };
  const engine::Route primary = decode_route(context.subspan(kPrimaryRoute));
  if (has(kPortOption)) attributes.primary.port = primary.port;
  if (has(kPkeyOption)) attributes.primary.pkey_index = primary.pkey_index;
  if (has(kQkeyOption)) attributes.qkey = get(context, kQkey);
  if (has(kRemoteReadOption)) attributes.remote_read = is_set(context, kRemoteRead);
  if (has(kRemoteWriteOption)) attributes.remote_write = is_set(context, kRemoteWrite);
  if (has(kRemoteAtomicOption)) attributes.remote_atomic = is_set(context, kRemoteAtomic);
  if (has(kRnrTimerOption)) attributes.min_rnr_timer = get(context, kRnrTimer);
  if (has(kMigrationOption)) attributes.migration = decode_migration(context);
  if (has(kAlternatePathOption)) {
    attributes.alternate = decode_route(context.subspan(kAlternateRoute));
    check_route(attributes.alternate);
  }
  check_route(attributes.primary);
}

void initialize(ConstBytes context, Attributes& attributes) {
  attributes.pd = get(context, kPd);
  if (is_set(context, kSourceQp)) attributes.source_qpn = get(context, kSourceQp);
  apply_options(context,
                kPortOption | kPkeyOption | kQkeyOption | kRemoteReadOption | kRemoteWriteOption |
                    kRemoteAtomicOption,
                attributes);
}

void prepare_to_receive(ConstBytes context, Service service, Attributes& attributes) {
  const uint32_t mtu = get(context, kMtu);
  require(mtu >= 1 && mtu <= kLargestMtuCode, "no such MTU");
  require(get(context, kLogMessageSize) <= limits::kLogMessageSize, "messages are too large");
  attributes.mtu = 1U << (mtu + kLogMtuOfCodeZero);
  attributes.max_message_size = 1U << get(context, kLogMessageSize);
  if (service != Service::Rc && service != Service::Uc && service != Service::Xrc) return;
  attributes.primary.path = decode_route(context.subspan(kPrimaryRoute)).path;
  attributes.remote_qpn = get(context, kRemoteQp);
  attributes.receive_psn = get(context, kReceivePsn);
  attributes.responder_resources = decode_depth(context, kLogResponderResources);
  attributes.min_rnr_timer = get(context, kRnrTimer);
}

void prepare_to_send(ConstBytes context, Attributes& attributes) {
  attributes.send_psn = get(context, kSendPsn);
  attributes.primary.ack_timeout = get(context.subspan(kPrimaryRoute), route::kAckTimeout);
  attributes.retry_count = get(context, kRetryCount);
  attributes.rnr_retry = get(context, kRnrRetry);
  attributes.initiator_depth = decode_depth(context, kLogInitiatorDepth);
}

}  // namespace

Attributes apply_transition(const Command& command, Transition transition, Service service,
                            Attributes attributes) {
  const ConstBytes context = part(command.in, qp::kContextInCommand, qp::kContextSize);
  if (transition.from == State::Reset) initialize(context, attributes);
  if (transition.to == State::Rtr) prepare_to_receive(context, service, attributes);
  if (transition.from == State::Rtr) prepare_to_send(context, attributes);
  apply_options(context, get(command.in, kOptionsInCommand), attributes);
  return attributes;
}

void describe_qp(const engine::QueuePair& qp, Bytes context) {
  const Attributes& attributes = qp.attributes();
  put(context, kState, state_code_of(qp));
  put(context, kMigration, code_of(attributes.migration));
  put(context, kPd, attributes.pd);
  put(context, kMtu, exponent_of(attributes.mtu) - kLogMtuOfCodeZero);
  put(context, kLogMessageSize, exponent_of(attributes.max_message_size));
  put(context, kRemoteQp, attributes.remote_qpn);
  encode_route(attributes.primary, context.subspan(kPrimaryRoute));
  encode_route(attributes.alternate, context.subspan(kAlternateRoute));
  put(context, kLogInitiatorDepth, exponent_of(attributes.initiator_depth));
  put(context, kRetryCount, attributes.retry_count);
  put(context, kRnrRetry, attributes.rnr_retry);
  put(context, kSendPsn, qp.next_send_psn());
  put(context, kLogResponderResources, exponent_of(attributes.responder_resources));
  put(context, kRemoteRead, attributes.remote_read);
  put(context, kRemoteWrite, attributes.remote_write);
  put(context, kRemoteAtomic, attributes.remote_atomic);
  put(context, kRnrTimer, attributes.min_rnr_timer);
  put(context, kReceivePsn, qp.next_receive_psn());
  put(context, kQkey, attributes.qkey);
}

}  // namespace models::connectx
