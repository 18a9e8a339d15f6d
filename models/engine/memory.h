// Key translation and access checks, which each vendor does in its own way.
#pragma once

#include <cstdint>
#include <span>

namespace models::engine {

enum class Right : uint8_t { LocalRead, LocalWrite, RemoteRead, RemoteWrite, RemoteAtomic };

// Who uses a key, and for what. The key and the address come unchecked from a guest or a packet.
struct Access {
  uint32_t qpn = 0;  // For type 2 windows.
  uint32_t pd = 0;   // The SRQ's for a receive from an SRQ and for any XRC request; else the QP's.
  Right right = Right::LocalRead;
  uint32_t key = 0;
  uint64_t address = 0;
};

// Each call returns false if the access is refused. The engine keeps no translation between calls,
// never passes a length of 0, and reads or writes at most one MTU at a time.
class Memory {
 public:
  virtual ~Memory() = default;

  // Checks the whole range of an RDMA Read or Write, up to 4 GiB, before the first byte moves.
  virtual bool allows(const Access& access, uint64_t length) = 0;

  // An atomic is a read and a write of 8 bytes with Right::RemoteAtomic, in the host's byte order.
  virtual bool read(const Access& access, std::span<uint8_t> into) = 0;
  virtual bool write(const Access& access, std::span<const uint8_t> from) = 0;

  // For on-demand paging: whether the key allows the access, but a page of it is absent. allows()
  // accepts such a range, and read() and write() refuse it.
  virtual bool lacks_pages(const Access& /*access*/, uint64_t /*length*/) { return false; }

  // A Send with Invalidate has arrived on the QP.
  virtual bool invalidate(uint32_t qpn, uint32_t pd, uint32_t rkey) = 0;
};

}  // namespace models::engine
