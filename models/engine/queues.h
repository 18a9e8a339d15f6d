// The vendor's side of a QP and of an SRQ: where requests come from and where completions go.
//
// The engine makes these calls only from Engine::run(), except that QueuePair::modify() may raise
// an event. From inside a call the vendor may read any QP and call QueuePair::fail(), resume()
// or ring_doorbell(), but must not create, modify or destroy anything.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/packet.h"
#include "engine/paging.h"
#include "engine/work.h"

namespace models::engine {

class SharedReceiveQueue;

class WorkQueues {
 public:
  virtual ~WorkQueues() = default;

  // Each takes the oldest posted request off its queue. After an empty answer the engine asks for a
  // send again only after a doorbell or a modify. A receive needs no doorbell.
  virtual std::optional<SendRequest> next_send() = 0;
  virtual std::optional<ReceiveRequest> next_receive() = 0;

  // The request for the message of `packet`, on a QP with an SRQ. By default it is the SRQ's next
  // one. A vendor that matches tags chooses by the payload.
  virtual std::optional<ReceiveRequest> next_shared_receive(SharedReceiveQueue& srq,
                                                            const Packet& packet);

  // Called in queue order, for a request that is signaled or that failed.
  virtual void complete_send(const SendCompletion& completion) = 0;

  // Also called for a request that came from the QP's SRQ.
  virtual void complete_receive(const ReceiveCompletion& completion) = 0;

  virtual void raise(Event event) = 0;

  // Follows a yes from Memory::lacks_pages(). The fault's side waits for QueuePair::resume().
  virtual void page_fault(const PageFault& /*fault*/) {}
};

class SharedReceiveQueue {
 public:
  virtual ~SharedReceiveQueue() = default;

  virtual std::optional<ReceiveRequest> next_receive() = 0;

  // How many requests are posted and not yet taken.
  virtual uint32_t posted() = 0;

  // Fewer than `limit` requests remain. The engine has already set `limit` to 0.
  virtual void limit_reached() = 0;

  // Only for messages that arrive at an XRC target, where the SRQ has the completion queue.
  virtual void complete_xrc_receive(const ReceiveCompletion& completion) = 0;

  uint32_t pd = 0;
  std::optional<uint32_t> xrc_domain;  // Set for an XRC SRQ.
  uint32_t limit = 0;                  // The vendor arms the SRQ by setting this.

  // A request whose first packet faults completes as `given_back`, and the repeated message takes
  // another. Otherwise the QP keeps the request.
  bool gives_back_on_fault = false;
};

inline std::optional<ReceiveRequest> WorkQueues::next_shared_receive(SharedReceiveQueue& srq,
                                                                     const Packet& /*packet*/) {
  return srq.next_receive();
}

}  // namespace models::engine
