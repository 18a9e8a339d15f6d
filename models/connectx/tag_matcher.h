// What an RC QP on a tag-matching SRQ does with the messages that arrive: it matches them against
// the SRQ's list, reports them on the SRQ's CQ, and fetches the data of a rendezvous.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>

#include "connectx/cqe.h"
#include "connectx/shared_receive_queues.h"
#include "connectx/tag_list.h"
#include "engine/packet.h"
#include "engine/work.h"

namespace models::connectx {

// The calls that return bool give false if the CQ has overrun.
class TagMatcher {
 public:
  // A QP that `fetches` has no send queue of its own, and sends the requests of next_send().
  TagMatcher(uint32_t qpn, SharedReceiveQueue& srq, bool fetches)
      : qpn_(qpn), srq_(srq), fetches_(fetches) {}

  bool fetches() const { return fetches_; }

  // Carries out a list operation. `segments` is the WQE after its control segment.
  engine::Status change_list(ConstBytes segments);

  std::optional<engine::ReceiveRequest> next_receive(const engine::Packet& packet);
  [[nodiscard]] bool complete_receive(const engine::ReceiveCompletion& completion);

  std::optional<engine::SendRequest> next_send();
  [[nodiscard]] bool complete_send(const engine::SendCompletion& completion);

  // Returns to the driver the tagged buffers that the QP had begun to fill.
  void reset();

 private:
  using Headers = std::array<uint8_t, 32>;

  struct Match {
    enum class Kind : uint8_t { OnePacket, ManyPackets, Rendezvous, LeftToSoftware };

    Kind kind;
    TagList::Entry entry;
    Headers headers;
  };

  Match::Kind kind_of(const engine::Packet& packet, const engine::Segment& buffer) const;
  engine::ReceiveRequest request_for(const Match& match) const;
  bool finish(const Match& match, engine::ReceiveCompletion completion);
  bool report(const Match& match, TagEvent event, engine::ReceiveCompletion completion = {});

  uint32_t qpn_;
  SharedReceiveQueue& srq_;
  bool fetches_;

  // The message that is arriving has a match, or else goes to a plain receive as one of two events.
  std::optional<Match> match_;
  TagEvent unmatched_ = TagEvent::NoTag;

  // Each rendezvous is a Read and then a Send. `sends_taken_` counts from the oldest one's Read.
  std::deque<Match> rendezvous_;
  size_t sends_taken_ = 0;
  bool fetched_ = false;  // The oldest one's Read has completed.
};

}  // namespace models::connectx
