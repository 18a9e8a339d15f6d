// What the RoCE cases share: their sources, and one small operation of each kind.
#pragma once

#include "conform/conform.h"
#include "conform/packet/roce.h"

namespace conform::packet::rocev2 {

inline Source annex(const std::string& statements, const char* gist) {
  return ibta(("Annex A17, " + statements).c_str(), gist);
}

inline const Parameter<int> family{{"ipv4", AF_INET}, {"ipv6", AF_INET6}};

enum class Op { send, write, read, fetch_add };
inline const Parameter<Op> op{{"send", Op::send},
                              {"write", Op::write},
                              {"read", Op::read, {rdma_read}},
                              {"fetch_add", Op::fetch_add, {atomics}}};

// An operation on eight bytes that the device requests.
struct Outgoing {
  Request work;
  Packet request;
  Packet response;
};

inline Outgoing outgoing(const QueuePair& qp, Op kind, int number) {
  const Bytes data = pattern(8, number);
  const Buffer local = qp.buffer(data);
  const Span far = script_memory(8);
  switch (kind) {
    case Op::send:
      return {conform::send(local), SendOnly(number, payload(data)), Ack(number)};
    case Op::write:
      return {conform::write(local, far), WriteOnly(number, reth(far), payload(data)), Ack(number)};
    case Op::read:
      return {conform::read(far, local), ReadRequest(number, reth(far)),
              ReadOnly(number, payload(data))};
    case Op::fetch_add:
      break;
  }
  return {fetch_add(far, 5, local),
          FetchAdd(number, virtual_address(far.address), rkey(far.rkey), swap_or_add(5)),
          AtomicAck(number, original_value(100))};
}

// An operation on eight bytes that the script requests. For a Send, the receive is posted.
struct Incoming {
  Packet request;
  Packet response;
  Buffer memory;
  Bytes result;  // what the memory holds once the operation has been carried out once
};

inline Incoming incoming(const QueuePair& qp, Op kind, int number) {
  const Bytes before = word(100);
  const Bytes data = pattern(8, number);
  if (kind == Op::send) {
    return {SendOnly(number, payload(data)), Ack(number), qp.receive_into(before), data};
  }
  const Buffer memory = qp.expose(before);
  if (kind == Op::write) {
    return {WriteOnly(number, reth(memory), payload(data)), Ack(number), memory, data};
  }
  if (kind == Op::read) {
    return {ReadRequest(number, reth(memory)), ReadOnly(number, payload(before)), memory, before};
  }
  return {FetchAdd(number, atomic_eth(memory, 5)), AtomicAck(number, original_value(100)), memory,
          word(105)};
}

// Set-up: a Send from the script, polled, after which its earlier Writes are visible. No other
// receive may be posted.
inline void settle(const QueuePair& qp, const Wire& wire, int number) {
  qp.receive_into(zeros(4));
  wire.send(SendOnly(number, payload(pattern(4))));
  ASSERT_THAT(qp.next_receive_completion(), Received(4));
}

// Packet 0 of a connection, as it is before a case spoils it.
inline Packet stray_send() { return SendOnly(0, payload(pattern(21, 1))); }

struct Fate {
  std::string what;
  std::string symbol() const { return what; }
};

// Sends the packet, and then a correct Send with PSN 0. The first receive shows which got through.
inline Fate fate_of(const Packet& packet, const Scripted& ends) {
  const auto& [qp, wire] = ends;
  const Bytes marker = pattern(21, 2);
  const Buffer sink = qp.receive_into(zeros(marker.size()));
  qp.receive_into(zeros(marker.size()));
  wire.send(packet, SendOnly(0, payload(marker)));
  if (qp.options().type == rc) {
    const Packet answer = wire.answer_to(0);
    if (!Is(Ack(0)).met_by(answer)) return {"the answer was " + answer.symbol()};
  }
  const Completion first = qp.next_receive_completion();
  if (!first.succeeded()) return {"the receive gave " + first.symbol()};
  if (Holds(marker).met_by(sink.bytes())) return {"dropped"};
  return {sink.bytes() == stray_send().bytes() ? "delivered" : "delivered with other bytes"};
}

inline Expectation<Fate> Was(const char* what) {
  return expectation<Fate>(what, [what](const Fate& fate) { return fate.what == what; });
}

}  // namespace conform::packet::rocev2
