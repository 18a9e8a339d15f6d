// The sending side of a QP: cuts requests into packets, matches responses, retries and completes.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>

#include "engine/context.h"
#include "engine/scatter_gather.h"

namespace models::engine {

class Requester {
 public:
  explicit Requester(Context& qp) : qp_(qp) {}

  void start(uint32_t psn);
  void notice_posted() { may_have_posted_ = true; }

  // Sends a burst, or acts on a timer. Returns true if the requester wants another turn at once.
  bool take_turn();
  void receive(const Packet& response);

  // Completes one request as flushed. Returns false if there is none.
  bool flush_one();

  bool has_started_work() const { return !work_.empty() && work_.front().started; }
  uint32_t next_psn() const { return sent_end_ & kPsnMask; }
  std::optional<Time> alarm() const;
  void restart_ack_timer();

 private:
  struct Work {
    SendRequest request;
    uint32_t length = 0;
    Psn first_psn = 0;
    Psn end_psn = 0;
    bool started = false;
  };

  bool step();
  bool fetch();
  Status check(const SendRequest& request, uint64_t length) const;
  bool must_wait(const Work& work) const;
  void finish_without_packets(Work& work);
  void send_packet(Work& work);
  bool gather(const Work& work, uint64_t offset, std::span<uint8_t> into) const;
  SegmentList segments_of(const Work& work) const;
  bool awaits_pages(PageFault::Kind kind, const Work& work, uint64_t offset, uint32_t size);
  void send_datagram(const DatagramDestination& destination, Packet packet);
  uint32_t mtu() const;

  bool acknowledge_before(Psn psn);
  void receive_acknowledge(uint8_t code, Psn psn);
  void receive_data(const Packet& response);
  void wait_for_receiver(uint8_t timer);
  void advance(Psn psn, std::span<const uint8_t> data = {});
  void retire(Status status, std::span<const uint8_t> data = {});
  void fail(Status status);

  bool check_ack_timer();
  void retry();
  void rewind();

  Context& qp_;

  // Fetched and not yet completed. `cursor_` is the one that `next_psn_` belongs to.
  std::deque<Work> work_;
  size_t cursor_ = 0;
  bool may_have_posted_ = false;

  // oldest_unacked_ <= next_psn_ <= sent_end_. A retry moves `next_psn_` back.
  Psn oldest_unacked_ = 0;
  Psn next_psn_ = 0;
  Psn sent_end_ = 0;

  // All of these start afresh whenever `oldest_unacked_` advances.
  uint8_t retries_ = 0;
  uint8_t rnr_retries_ = 0;
  bool gap_reported_ = false;
  bool overdue_ = false;
  std::optional<Time> ack_deadline_;
  std::optional<Time> rnr_wait_;
};

}  // namespace models::engine
