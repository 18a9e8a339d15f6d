#include "connectx/wqe.h"

#include <optional>
#include <utility>

#include "connectx/memory_keys.h"
#include "engine/opcode.h"

namespace models::connectx {
namespace {

using engine::Operation;
using engine::SendRequest;
using engine::Service;

namespace data {
constexpr Field kInline{0, 1};
constexpr Field kLength{1, 31};
constexpr Field kInlineLength{22, 10};
constexpr Field kKey = bytes_at(4, 4);
constexpr Field kAddress = bytes_at(8, 8);
constexpr size_t kInlineBytes = 4;
// A segment cannot be empty: the driver has to leave an empty entry out.
constexpr uint32_t kLengthOfZero = 1U << 31;
}  // namespace data

namespace datagram {
constexpr size_t kSize = 48;
constexpr Field kQkey = bytes_at(0x00, 4);
constexpr Field kQp = bytes_at(0x09, 3);
constexpr Field kServiceLevel{0x64, 4};
constexpr Field kPathBits{0x69, 7};
constexpr Field kLid = bytes_at(0x0e, 2);
constexpr Field kTrafficClass = bytes_at(0x1a, 1);
constexpr Field kHopLimit = bytes_at(0x1b, 1);
constexpr Field kGlobal{0xe1, 1};
constexpr Field kGidIndex{0xe4, 8};
constexpr Field kFlowLabel{0xec, 20};
constexpr size_t kGid = 0x20;
// On Ethernet.
constexpr Field kPriority{0x64, 3};
constexpr Field kUdpSourcePort = kLid;
constexpr size_t kMac = 0x14;
}  // namespace datagram

constexpr Field kXrcSrq = bytes_at(1, 3);
constexpr Field kRemoteAddress = bytes_at(0, 8);
constexpr Field kRemoteKey = bytes_at(8, 4);
constexpr Field kSwapOrAdd = bytes_at(0, 8);
constexpr Field kCompare = bytes_at(8, 8);

// Lower values only wait for earlier UMRs, which every request does here.
constexpr uint64_t kFenceForReads = 2;

std::optional<Operation> operation_of(uint8_t opcode) {
  switch (opcode) {
    case 0x00:  // No operation.
    case control::kUmrOpcode:
    case control::kTagListOpcode:
      return Operation::Local;
    case 0x01:
      return Operation::SendWithInvalidate;
    case 0x08:
      return Operation::Write;
    case 0x09:
      return Operation::WriteWithImmediate;
    case 0x0a:
      return Operation::Send;
    case 0x0b:
      return Operation::SendWithImmediate;
    case 0x10:
      return Operation::Read;
    case 0x11:
      return Operation::CompareSwap;
    case 0x12:
      return Operation::FetchAdd;
    default:
      return std::nullopt;
  }
}

// Takes `size` bytes off the front of `rest`.
std::optional<ConstBytes> take(ConstBytes& rest, size_t size = kSegmentSize) {
  if (rest.size() < size) return std::nullopt;
  return std::exchange(rest, rest.subspan(size)).first(size);
}

engine::DatagramDestination decode_destination(ConstBytes segment) {
  engine::DatagramDestination destination;
  destination.qpn = get(segment, datagram::kQp);
  destination.qkey = get(segment, datagram::kQkey);
  engine::Path& path = destination.path;
  path.dlid = get(segment, datagram::kLid);
  path.source_path_bits = get(segment, datagram::kPathBits);
  path.service_level = get(segment, datagram::kServiceLevel);
  path.global = is_set(segment, datagram::kGlobal);
  path.dgid = get_bytes<sizeof path.dgid>(segment, datagram::kGid);
  path.sgid_index = get(segment, datagram::kGidIndex);
  path.traffic_class = get(segment, datagram::kTrafficClass);
  path.flow_label = get(segment, datagram::kFlowLabel);
  path.hop_limit = get(segment, datagram::kHopLimit);
  path.dmac = get_bytes<sizeof path.dmac>(segment, datagram::kMac);
  path.priority = get(segment, datagram::kPriority);
  path.udp_source_port = get(segment, datagram::kUdpSourcePort);
  return destination;
}

bool decode_addressing(ConstBytes& rest, Service service, SendRequest& request) {
  if (!is_connected(service)) {
    const auto segment = take(rest, datagram::kSize);
    if (!segment) return false;
    request.destination = decode_destination(*segment);
  } else if (service == Service::Xrc) {
    const auto segment = take(rest);
    if (!segment) return false;
    request.xrc_srq = get(*segment, kXrcSrq);
  }
  const Operation operation = request.operation;
  if (is_read_or_atomic(operation) || is_write(operation)) {
    const auto segment = take(rest);
    if (!segment) return false;
    request.remote_address = get(*segment, kRemoteAddress);
    request.rkey = get(*segment, kRemoteKey);
  }
  if (is_atomic(operation)) {
    const auto segment = take(rest);
    if (!segment) return false;
    request.swap_or_add = get(*segment, kSwapOrAdd);
    request.compare = get(*segment, kCompare);
  }
  return true;
}

bool decode(ConstBytes wqe, Service service, SendRequest& request) {
  const auto head = take(wqe);
  if (!head) return false;
  const uint8_t opcode = get(*head, control::kOpcode);
  const auto operation = operation_of(opcode);
  if (!operation) return false;
  request.operation = *operation;
  request.signaled = is_set(*head, control::kSignaled);
  request.solicited = is_set(*head, control::kSolicited);
  request.fence = get(*head, control::kFence) >= kFenceForReads;
  request.immediate = request.rkey = get(*head, control::kImmediateOrKey);
  if (*operation == Operation::Local) return opcode != control::kUmrOpcode || is_connected(service);
  return decode_addressing(wqe, service, request) && decode_send_data(wqe, request);
}

}  // namespace

engine::Segment decode_data_segment(ConstBytes segment) {
  const uint32_t length = get(segment, data::kLength);
  return {.address = get(segment, data::kAddress),
          .length = length == 0 ? data::kLengthOfZero : length,
          .key = static_cast<uint32_t>(get(segment, data::kKey))};
}

std::vector<engine::Segment> decode_scatter_list(ConstBytes segments) {
  std::vector<engine::Segment> list;
  while (const auto bytes = take(segments)) {
    const engine::Segment segment = decode_data_segment(*bytes);
    if (segment.key == MemoryKeys::kEndOfList && segment.address == 0) break;
    list.push_back(segment);
  }
  return list;
}

bool decode_send_data(ConstBytes rest, SendRequest& request) {
  while (!rest.empty()) {
    if (!is_set(rest, data::kInline)) {
      request.segments.push_back(decode_data_segment(*take(rest)));
      continue;
    }
    const size_t length = get(rest, data::kInlineLength);
    const size_t segments = (data::kInlineBytes + length + kSegmentSize - 1) / kSegmentSize;
    const auto inlined = take(rest, segments * kSegmentSize);
    if (!inlined || is_read_or_atomic(request.operation) || !request.segments.empty()) return false;
    const ConstBytes bytes = inlined->subspan(data::kInlineBytes, length);
    request.inline_data.insert(request.inline_data.end(), bytes.begin(), bytes.end());
  }
  return true;
}

SendRequest decode_send_wqe(ConstBytes wqe, Service service) {
  SendRequest request;
  if (!decode(wqe, service, request)) request.fault = engine::Status::LocalQpOperationError;
  return request;
}

}  // namespace models::connectx
