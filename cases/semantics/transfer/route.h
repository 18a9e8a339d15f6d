// Set-up for cases that run over several operations: a source and a sink, each at the end where the
// operation needs it.
#pragma once

#include "conform/conform.h"

namespace conform {

inline const Source moves_the_bytes =
    man("ibv_wr_post.3", "a Send, Write or Read moves as many bytes as its buffers describe");
inline const Source lists_are_concatenated =
    man("ibv_wr_post.3", "the buffers of a list count as one, joined in the order of the list");
inline const Source counts_the_bytes =
    man("ibv_poll_cq.3", "byte_len is the number of bytes transferred");

inline const Parameter<ibv_wr_opcode> operation{
    {"send", IBV_WR_SEND}, {"write", IBV_WR_RDMA_WRITE}, {"read", IBV_WR_RDMA_READ, {rdma_read}}};
inline const Axis send_or_write = operation.only({"send", "write"});
inline const Parameter<bool> through_srq{{"rq", false}, {"srq", true, {shared_receive_queue}}};

// For where(), with each(qp_type(...), operation).
inline bool type_has_operation() {
  return *operation == IBV_WR_SEND || *qp_type == rc ||
         (*qp_type == uc && *operation == IBV_WR_RDMA_WRITE);
}

// What the two ends got for one request.
struct Completions {
  ibv_wr_opcode opcode;
  Completion near;
  Completion far{};  // a Send's receive, or that of the Send which follows a Write
  size_t header = 0;
};

// Success at both ends, with this byte_len wherever it is defined.
inline Expectation<Completions> Moved(size_t length) {
  return {"success at both ends", [length](const Completions& got) -> std::optional<Mismatch> {
            if (auto wrong = Succeeded(completion_opcode(got.opcode)).judge(got.near)) {
              return Mismatch{"here " + wrong->seen};
            }
            if (got.opcode == IBV_WR_RDMA_READ) {
              if (got.near.byte_len() == length) return std::nullopt;
              return Mismatch{"here byte_len " + std::to_string(got.near.byte_len())};
            }
            const size_t received = got.opcode == IBV_WR_SEND ? got.header + length : 1;
            if (auto wrong = Received(received).judge(got.far)) {
              return Mismatch{"at the peer " + wrong->seen};
            }
            return std::nullopt;
          }};
}

struct PageOffsets {
  size_t source = 0;
  size_t sink = 0;
};

// The source holds pattern(room), and the sink zeros.
class Route {
 public:
  Route(const Connection& connection, ibv_wr_opcode opcode, size_t room, PageOffsets offsets = {})
      : qp_(connection.qp),
        peer_(connection.peer),
        opcode_(opcode),
        header_(qp_.header_bytes()),
        near_(qp_.buffer(reads() ? zeros(room) : pattern(room),
                         {.page_offset = reads() ? offsets.sink : offsets.source})),
        far_(peer_.expose(
            reads() ? pattern(room) : zeros(room),
            {.page_offset = reads() ? offsets.source : offsets.sink, .header = header_})) {
    if (opcode == IBV_WR_RDMA_WRITE) marker_sink_ = peer_.buffer(zeros(1));
  }

  Span source() const { return reads() ? far_.span() : near_.span(); }
  Span sink() const {
    return reads() ? near_.span() : far_.slice(static_cast<int64_t>(header_), near_.size());
  }
  Contents landed() const { return reads() ? Contents(near_) : Contents(far_); }
  void clear_sink() const {
    reads() ? near_.assign(zeros(near_.size())) : far_.assign(zeros(near_.size()));
  }

  // For a Send this posts the receive. On UD, `to` has to begin where the sink does.
  Request request(const Spans& from, Spans to) const {
    if (reads()) return read(from.list.at(0), to);
    if (opcode_ == IBV_WR_RDMA_WRITE) return write(from, to.list.at(0));
    Span& first = to.list.at(0);
    first = first.slice(-static_cast<int64_t>(header_), header_ + first.length);
    require(peer_.post(receive(to)), "ibv_post_recv");
    return send(from);
  }
  // For the first bytes of the source and the sink.
  Request request(size_t length) const {
    return request(source().slice(0, length), sink().slice(0, length));
  }

  // After a Write this sends one byte, so that the peer may look at the sink.
  Completions completions(Duration limit = patience) const {
    Completions got{.opcode = opcode_, .near = qp_.next_send_completion(limit), .header = header_};
    if (!got.near.succeeded() || reads()) return got;
    if (opcode_ == IBV_WR_RDMA_WRITE) {
      require(peer_.post(receive(marker_sink_)), "ibv_post_recv");
      if (!qp_.post(send(near_.slice(0, 1))).ok()) return got;
      if (!qp_.next_send_completion(limit).succeeded()) return got;
    }
    got.far = peer_.next_receive_completion(limit);
    return got;
  }

 private:
  bool reads() const { return opcode_ == IBV_WR_RDMA_READ; }

  QueuePair qp_;
  Peer peer_;
  ibv_wr_opcode opcode_;
  size_t header_;
  Buffer near_;
  FarBuffer far_;
  Span marker_sink_;
};

inline void require_message_size(size_t length) {
  const auto require_here = [](size_t bytes) {
    if (device().port.max_msg_sz < bytes) unsupported("the port's largest message is too small");
  };
  require_here(length);
  Peer::run(require_here, length);
}

// A buffer of `room` bytes that begins with `front` and is zero after it.
inline Bytes padded(const Bytes& front, size_t room) { return zeros(room).with(0, front); }

}  // namespace conform
