// Work requests, completions and events, free of any vendor's queue format. All numbers are in the
// host's byte order: immediate data is the big-endian reading of its four bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "engine/path.h"

namespace models::engine {

enum class Status : uint8_t {
  Success,
  LocalLengthError,
  LocalQpOperationError,
  LocalProtectionError,
  Flushed,
  WindowBindError,
  BadResponse,
  LocalAccessError,
  RemoteInvalidRequest,
  RemoteAccessError,
  RemoteOperationError,
  RetryExceeded,
  RnrRetryExceeded,
};

// A scatter/gather entry. An entry of length 0 is skipped.
struct Segment {
  uint64_t address = 0;
  uint32_t length = 0;
  uint32_t key = 0;
};

enum class Operation : uint8_t {
  Send,
  SendWithImmediate,
  SendWithInvalidate,
  Write,
  WriteWithImmediate,
  Read,
  CompareSwap,
  FetchAdd,
  Local,  // Sends no packet: a bind, an invalidation, a registration or a no-op.
};

struct DatagramDestination {
  Path path;
  uint32_t qpn = 0;
  uint32_t qkey = 0;  // With the top bit set, the QP's own Q_Key is sent.
};

struct SendRequest {
  uint64_t id = 0;  // The vendor's own; it comes back in the completion.

  // For a request that the vendor could not decode: the error with which it completes in its turn.
  // The engine itself refuses an operation that the QP's service lacks.
  Status fault = Status::Success;

  Operation operation = Operation::Send;
  bool signaled = false;
  bool solicited = false;
  bool fence = false;  // Waits for earlier Reads and atomics.

  // The payload of a Send or Write is `inline_data` followed by `segments`.
  std::vector<uint8_t> inline_data;
  std::vector<Segment> segments;

  // A Read or atomic of at most this many bytes (up to 256) leaves `segments` unchecked and
  // unwritten, and returns its bytes in SendCompletion::data.
  uint32_t scatter_to_completion = 0;

  uint32_t immediate = 0;
  uint64_t remote_address = 0;
  uint32_t rkey = 0;  // Also the key that a Send with Invalidate names.
  uint64_t swap_or_add = 0;
  uint64_t compare = 0;
  uint32_t xrc_srq = 0;
  DatagramDestination destination;

  // The work of Operation::Local; empty for a no-op. It runs at most once, after every earlier
  // request has completed and before any later one is fetched.
  std::function<Status()> local;
};

struct ReceiveRequest {
  uint64_t id = 0;
  Status fault = Status::Success;  // As in SendRequest.
  std::vector<Segment> segments;
};

struct SendCompletion {
  uint64_t id = 0;
  Status status = Status::Success;
  uint32_t byte_count = 0;
  std::span<const uint8_t> data;  // Valid during the call. Empty if the bytes are in memory.
};

// After an error only `id`, `status` and `qpn` have a meaning.
struct ReceiveCompletion {
  uint64_t id = 0;
  Status status = Status::Success;
  uint32_t qpn = 0;                       // The QP at which the message arrived.
  Operation operation = Operation::Send;  // One of the Sends, or WriteWithImmediate.
  uint32_t byte_count = 0;                // For a datagram, with the 40 bytes kept for a GRH.
  uint32_t immediate = 0;
  uint32_t invalidated_rkey = 0;
  bool solicited = false;
  bool given_back = false;  // Unused because of a page fault. The driver should post it again.

  uint32_t source_qpn = 0;
  uint16_t slid = 0;
  uint8_t service_level = 0;
  uint8_t dlid_path_bits = 0;
  bool has_grh = false;  // Only a datagram reports a GRH.
  uint16_t pkey = 0;     // The entry of the port's table that admitted the packet.
  std::optional<Network> roce;
  std::optional<uint16_t> vlan_tag;

  std::span<const uint8_t> data;  // Valid during the call. Empty if the bytes are in memory.
};

// The asynchronous events that belong to a QP.
enum class Event : uint8_t {
  CommunicationEstablished,
  SendQueueDrained,
  PathMigrated,
  PathMigrationError,
  LastWqeReached,
  InvalidRequest,
  AccessError,
  Fatal,
};

}  // namespace models::engine
