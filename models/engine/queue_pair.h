// A queue pair, as the vendor sees it. Engine::create_qp() makes one.
#pragma once

#include <cstdint>

#include "engine/attributes.h"
#include "engine/paging.h"
#include "engine/work.h"

namespace models::engine {

class QueuePair {
 public:
  virtual ~QueuePair() = default;

  virtual const QpDefinition& definition() const = 0;
  virtual State state() const = 0;
  virtual const Attributes& attributes() const = 0;

  // In Sqd: whether requests that had started are still outstanding.
  virtual bool draining() const = 0;
  virtual uint32_t next_send_psn() const = 0;
  virtual uint32_t next_receive_psn() const = 0;

  // Copy attributes(), change what the command sets, and pass the copy. Returns false and changes
  // nothing if the transition does not exist or a value is out of range. A move to Reset or Error
  // always succeeds and ignores `attributes`. Reset forgets all work without completions and
  // restores the default attributes; Error flushes the queues in the following runs.
  [[nodiscard]] virtual bool modify(State next, const Attributes& attributes) = 0;

  // Sends have been posted. The work is done in a later Engine::run().
  virtual void ring_doorbell() = 0;

  // The driver has dealt with that side's page fault. Ignored if the side is not waiting.
  virtual void resume(Side side, bool resolved) = 0;

  // For a fault that only the vendor sees, such as a CQ overrun. The QP does no more work, and in
  // its next turn raises Event::Fatal and moves to Error.
  virtual void fail() = 0;
};

}  // namespace models::engine
