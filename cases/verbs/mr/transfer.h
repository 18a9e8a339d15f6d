// Moving data into or out of a region at this end, to learn which memory its keys reach.
#pragma once

#include "conform/conform.h"
#include "conform/usual_qp.h"

namespace conform {

// The part that the region plays.
enum class Use { receive, send, read_sink, write_source, write_target, read_source, atomic_target };

inline std::string enum_symbol(Use use) {
  constexpr std::array names{"a receive into it",        "a Send from it",
                             "a Read into it",           "a Write from it",
                             "the peer's Write into it", "the peer's Read from it",
                             "the peer's atomic on it"};
  return names.at(static_cast<size_t>(use));
}

// The rights for transfers on a usual_qp(). A device with only datagrams may refuse remote ones.
inline unsigned usual_access() { return usual_qp_type() == ud ? local_access() : remote_access(); }

// A Write where the connection has one.
inline Use placing_on(const Connection& link) {
  return link.qp.options().type == ud ? Use::receive : Use::write_target;
}

// One transfer, up to its first step that goes wrong.
class Transfer {
 public:
  // `memory` is this process's address for the bytes that `span` names, and is read only after the
  // transfer. Incoming data differs in each transfer. Outgoing data is whatever the memory holds.
  Transfer(const Connection& link, Use use, const Span& span, const uint8_t* memory) : use_(use) {
    if (link.qp.options().type == ud) {
      carry_in_datagrams(link, span, memory);
    } else {
      carry(link, span, memory);
    }
  }

  bool completed() const { return failed_step_.empty(); }
  bool intact() const { return intact_; }
  // Which step notices a failure may vary from run to run, so that is only a detail.
  Mismatch outcome() const {
    const char* how = !completed() ? " failed" : intact_ ? " worked" : " moved other bytes";
    return {enum_symbol(use_) + how, failed_step_};
  }

 private:
  template <class Step>
  bool note(bool good, const char* name, const Step& step) {
    if (!good) failed_step_ = name + step.symbol();
    return good;
  }
  bool step(const Posted& posted) {
    return note(Accepted().met_by(posted), "a post gave ", posted);
  }
  bool step(const Completion& one) { return note(Succeeded().met_by(one), "a poll gave ", one); }
  bool step(const Delivery& one) { return note(one.intact, "in the Send after it, ", one); }

  void carry(const Connection& link, const Span& span, const uint8_t* memory) {
    if (use_ == Use::atomic_target) {
      add_to(link, span, memory);
    } else if (use_ == Use::send || use_ == Use::write_source || use_ == Use::read_source) {
      carry_out(link, span, memory);
    } else {
      carry_in(link, span, memory);
    }
  }

  // The pieces are a little shorter than the MTU, so that they do not end where the pages do. One
  // that has room only for the header can receive nothing.
  void carry_in_datagrams(const Connection& link, const Span& span, const uint8_t* memory) {
    if (use_ != Use::send && use_ != Use::receive) rc_qp.ensure();
    const size_t most = device().mtu() - 8;
    intact_ = true;
    for (size_t offset = 0; offset < span.length && intact_; offset += most) {
      const Span piece =
          span.slice(static_cast<int64_t>(offset), std::min(most, span.length - offset));
      if (use_ == Use::send || piece.length > ud_header_bytes) carry(link, piece, memory + offset);
    }
  }

  void carry_in(const Connection& link, const Span& span, const uint8_t* memory) {
    static unsigned variant = 100;
    const auto& [qp, peer] = link;
    const Bytes message = pattern(span.length - qp.header_bytes(), ++variant);
    const FarBuffer source = peer.expose(message);
    if (use_ == Use::receive) {
      step(qp.post(receive(span))) && step(peer.post(send(source))) &&
          step(qp.next_receive_completion()) && step(peer.next_send_completion());
    } else if (use_ == Use::read_sink) {
      step(qp.post(read(source, span))) && step(qp.next_send_completion());
    } else {
      step(peer.post(write(source, span))) && step(peer.next_send_completion()) &&
          step(send_one(peer, qp));
    }
    intact_ =
        completed() && Holds(message).met_by(bytes_at(memory + qp.header_bytes(), message.size()));
  }

  void carry_out(const Connection& link, const Span& span, const uint8_t* memory) {
    const auto& [qp, peer] = link;
    const FarBuffer sink = peer.expose(filled(span.length, 0xee), {.header = peer.header_bytes()});
    if (use_ == Use::send) {
      step(peer.post(receive(sink))) && step(qp.post(send(span))) &&
          step(qp.next_send_completion()) && step(peer.next_receive_completion());
    } else if (use_ == Use::write_source) {
      step(qp.post(write(span, sink))) && step(qp.next_send_completion()) &&
          step(send_one(qp, peer));
    } else {
      step(peer.post(read(span, sink))) && step(peer.next_send_completion());
    }
    if (!completed()) return;
    const Bytes source = bytes_at(memory, span.length);
    intact_ = Holds(source).met_by(sink.bytes());
  }

  void add_to(const Connection& link, const Span& span, const uint8_t* memory) {
    constexpr uint64_t addend = 0x0102030405060708;
    const FarBuffer before = link.peer.buffer(filled(8, 0xee));
    intact_ = step(link.peer.post(fetch_add(span.slice(0, 8), addend, before))) &&
              step(link.peer.next_send_completion()) && step(send_one(link.peer, link.qp)) &&
              bytes_at(memory, 8).word() == before.bytes().word() + addend;
  }

  Use use_;
  std::string failed_step_;
  bool intact_ = false;
};

// The first of these transfers that goes wrong, or else the last.
inline Transfer transfers(const Connection& link, const std::vector<Use>& uses, const Span& span,
                          const uint8_t* memory) {
  Transfer latest(link, uses.front(), span, memory);
  for (size_t i = 1; i < uses.size() && latest.intact(); ++i) {
    latest = Transfer(link, uses[i], span, memory);
  }
  return latest;
}

// In and out through the lkey.
inline Transfer local_transfers(const Connection& link, const Span& span, const uint8_t* memory) {
  return transfers(link, {Use::receive, Use::send}, span, memory);
}

// In and out through both keys, or on UD through the lkey. The region needs usual_access().
inline Transfer all_transfers(const Connection& link, const Span& span, const uint8_t* memory) {
  if (link.qp.options().type == ud) return local_transfers(link, span, memory);
  std::vector uses{Use::receive, Use::send, Use::write_target, Use::write_source};
  if (has(rdma_read)) uses.insert(uses.end(), {Use::read_sink, Use::read_source});
  return transfers(link, uses, span, memory);
}

inline Expectation<Transfer> MovesTheData() {
  return {"the data moved", [](const Transfer& transfer) {
            return transfer.intact() ? std::nullopt : std::optional(transfer.outcome());
          }};
}

inline Expectation<Transfer> EndsInError() {
  return {"a failed transfer", [](const Transfer& transfer) {
            return transfer.completed() ? std::optional(transfer.outcome()) : std::nullopt;
          }};
}

}  // namespace conform
