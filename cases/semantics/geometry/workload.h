// Requests of any shape on one connection, each with bytes of its own, and a model of what they
// owe: completions at both ends, and the contents of both ends' memory.
#pragma once

#include "conform/conform.h"

namespace conform {

inline const Source does_its_work =
    man("ibv_wr_post.3",
        "a request moves its list's bytes and, if signalled, completes with its wr_id");

struct Shape {
  ibv_wr_opcode opcode = IBV_WR_SEND;
  size_t length = 24;    // 8 for atomics; with 0 the request has no list
  uint32_t entries = 1;  // fewer, if there are not as many bytes
  unsigned flags = IBV_SEND_SIGNALED;
};
using Shapes = std::vector<Shape>;
inline constexpr unsigned signaled_inline = IBV_SEND_SIGNALED | IBV_SEND_INLINE;

inline Shapes operator+(Shapes front, const Shapes& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

// `length` bytes of `area` in unequal entries, from the top down and a byte apart.
inline std::vector<Span> scattered(const Span& area, size_t length, size_t entries) {
  entries = std::min(entries, length);
  const auto cut = [&](size_t i) {
    return length * i / entries + (i % 2 == 1 && i < entries ? length / entries / 2 : 0);
  };
  std::vector<Span> list;
  for (size_t i = 0; i < entries; ++i) {
    const size_t offset = length - cut(i + 1) + (entries - 1 - i);
    list.push_back(area.slice(static_cast<int64_t>(offset), cut(i + 1) - cut(i)));
  }
  return list;
}

// What a list at this end holds.
inline Bytes joined(const std::vector<Span>& list) {
  Bytes all;
  for (const Span& entry : list) {
    all = all + bytes_at(reinterpret_cast<const void*>(entry.address), entry.length);
  }
  return all;
}

// The first thing that went wrong, if any did.
struct Deviation {
  std::optional<Mismatch> first;
};

inline Expectation<Deviation> RanAsPosted() {
  return {"each request and receive completed once, and moved exactly its bytes",
          [](const Deviation& deviation) { return deviation.first; }};
}

class Workload {
 public:
  // Each receive scatters over `receive_entries`. An SRQ may use its receives in any order.
  Workload(const Connection& link, Shapes shapes, uint32_t receive_entries = 1)
      : qp_(link.qp),
        peer_(link.peer),
        shapes_(std::move(shapes) + Shapes{closing_send}),
        receive_entries_(receive_entries),
        header_(qp_.header_bytes()),
        shared_(Peer::run([](QueuePair& far) { return far.srq() != nullptr; }, peer_)),
        longest_(std::ranges::max(shapes_, {}, &Shape::length).length),
        near_image_(pattern(room(), ++variant)),
        far_image_(pattern(room(), ++variant)),
        near_(qp_.buffer(near_image_)),
        far_(peer_.expose(far_image_)) {
    size_t offset = 0;
    for (const Shape& shape : shapes_) {
      plan(shape, static_cast<int64_t>(offset));
      offset += room_for(shape);
    }
  }

  size_t size() const { return shapes_.size() - 1; }
  // A case may change a request's flags before posting it.
  Request& operator[](size_t index) { return requests_.at(index); }
  std::vector<Request> requests(size_t first, size_t end) const {
    return {requests_.data() + first, requests_.data() + end};
  }
  const Buffer& near_memory() const { return near_; }

  // For the requests from `first` to before `end`.
  void post_receives(size_t first, size_t end) const {
    std::vector<Receive> list;
    for (size_t i = first; i < end; ++i) {
      if (takes_receive(i)) list.push_back(receive(sinks_[i]).id(~id_of(i)));
    }
    if (list.empty()) return;
    ASSERT_THAT(peer_.post(list), Accepted()) << "receive " << first;
  }

  Deviation collect(size_t first, size_t end) {
    for (size_t i = first; i < end; ++i) {
      if (auto wrong = judge_request(i)) return at(i, *wrong);
    }
    for (size_t i = first; i < end; ++i) {
      if (!takes_receive(i)) continue;
      if (auto wrong = judge_receive(i, peer_.next_receive_completion())) return at(i, *wrong);
    }
    return {};
  }

  // One list, whose last request is signalled, and all that it owes.
  Deviation step(size_t first, size_t end) {
    post_receives(first, end);
    requests_[end - 1].wr.send_flags |= IBV_SEND_SIGNALED;
    const Posted posted = qp_.post(requests(first, end));
    if (Accepted().met_by(posted)) return collect(first, end);
    return at(first, {"the post gave " + posted.symbol()});
  }

  // One more Send exposes surplus completions and orders the Writes. Then memory is compared.
  Deviation finish() {
    if (Deviation closing = step(size(), size() + 1); closing.first) return closing;
    Bytes far_now = far_.peek();
    for (const size_t index : undefined_) far_now[index] = far_image_[index];
    if (auto wrong = Holds(far_image_).judge(far_now)) {
      return {Mismatch{"other bytes at the peer", wrong->detail}};
    }
    if (auto wrong = Holds(near_image_).judge(near_.bytes())) {
      return {Mismatch{"other bytes at the requester", wrong->detail}};
    }
    return {};
  }

  Deviation collect_all() {
    const Deviation collected = collect(0, size());
    return collected.first ? collected : finish();
  }

  // In lists of `window`, after one of `lead`, which moves the others off the ring's start.
  Deviation run(size_t window, size_t lead = 0) {
    for (size_t first = 0, end = 0; first < size(); first = end) {
      end = std::min(size(), first + (first == 0 && lead != 0 ? lead : window));
      if (Deviation deviation = step(first, end); deviation.first) return deviation;
    }
    return finish();
  }

 private:
  using Wrong = std::optional<Mismatch>;
  static constexpr Shape closing_send{.length = 1};
  static inline unsigned variant = 0;

  // All 64 bits vary.
  static uint64_t id_of(size_t index) { return (index + 1) * 0x9e3779b97f4a7c15; }
  ibv_wc_opcode kind_of(size_t index) const { return completion_opcode(shapes_[index].opcode); }
  bool takes_receive(size_t index) const {
    return kind_of(index) == IBV_WC_SEND || shapes_[index].opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  }
  size_t sink_length(const Shape& shape) const {
    return header_ + std::max<size_t>(1, shared_ ? longest_ : shape.length);
  }
  // The target of a one-sided request, then the receive. Aligned for atomics.
  size_t room_for(const Shape& shape) const {
    return (shape.length + sink_length(shape) + shape.entries + receive_entries_ + 8) / 8 * 8;
  }
  size_t room() const {
    size_t total = 0;
    for (const Shape& shape : shapes_) total += room_for(shape);
    return total;
  }

  // Where each byte of a list lies in the image of its buffer.
  static std::vector<size_t> places(const std::vector<Span>& list, const Span& buffer) {
    std::vector<size_t> all;
    for (const Span& entry : list) {
      all.resize(all.size() + entry.length);
      std::iota(all.end() - entry.length, all.end(), entry.address - buffer.address);
    }
    return all;
  }

  Request request_for(const Shape& shape, const Spans& list, const Span& target) const {
    const uint64_t old = far_image_.word(target.address - far_.span().address);
    const auto immediate = static_cast<uint32_t>(id_of(requests_.size()) >> 16);
    switch (shape.opcode) {
      case IBV_WR_SEND_WITH_IMM:
        return send(list).with_immediate(immediate);
      case IBV_WR_RDMA_WRITE:
        return write(list, target);
      case IBV_WR_RDMA_WRITE_WITH_IMM:
        return write(list, target).with_immediate(immediate);
      case IBV_WR_RDMA_READ:
        return read(target, list);
      case IBV_WR_ATOMIC_FETCH_AND_ADD:
        return fetch_add(target, ~old - old, list);
      case IBV_WR_ATOMIC_CMP_AND_SWP:
        return compare_swap(target, old, ~old, list);
      default:
        return send(list);
    }
  }

  void plan(const Shape& shape, int64_t offset) {
    const size_t index = requests_.size();
    const auto list = scattered(near_.slice(offset, 0), shape.length, shape.entries);
    Request request = request_for(shape, list, far_.slice(offset, shape.length)).id(id_of(index));
    request.wr.send_flags = shape.flags;
    // On iWARP a request may run ahead of a Read, which is the subject of other cases.
    if (index > 0 && kind_of(index - 1) == IBV_WC_RDMA_READ && kind_of(index) != IBV_WC_RDMA_READ &&
        device().transport == Transport::iwarp) {
      request = request.fenced();
    }
    requests_.push_back(request);
    sinks_.push_back(scattered(far_.slice(offset + static_cast<int64_t>(shape.length), 0),
                               sink_length(shape), receive_entries_));
    if (takes_receive(index)) unused_[~id_of(index)] = index;

    const ibv_wc_opcode kind = kind_of(index);
    if (kind == IBV_WC_SEND) return;
    uint8_t* there = &far_image_[offset];
    for (const size_t here : places(list, near_)) {
      if (kind == IBV_WC_RDMA_WRITE) *there = near_image_[here];
      near_image_[here] = *there;
      // Both atomics invert the word.
      if (kind == IBV_WC_FETCH_ADD || kind == IBV_WC_COMP_SWAP) *there = ~*there;
      ++there;
    }
  }

  Deviation at(size_t index, const Mismatch& wrong) const {
    const Shape& shape = shapes_[index];
    return {Mismatch{wrong.seen, symbol(qp_.options().type) + ", request " + std::to_string(index) +
                                     ", " + symbol(shape.opcode) + " of " +
                                     std::to_string(shape.length) + " bytes"}};
  }

  Wrong judge_request(size_t index) const {
    const ibv_send_wr& wr = requests_[index].wr;
    if (!qp_.options().signal_all && (wr.send_flags & IBV_SEND_SIGNALED) == 0) return {};
    const Completion got = qp_.next_send_completion();
    if (!Succeeded().met_by(got)) return Mismatch{"the requester got " + got.symbol()};
    if (got.wr_id() != wr.wr_id) return Mismatch{"the requester got another request's completion"};
    if (got.opcode() != kind_of(index)) return Mismatch{"the requester got another opcode"};
    if (got.opcode() == IBV_WC_RDMA_READ && got.byte_len() != shapes_[index].length) {
      return Mismatch{"the requester got a wrong byte_len"};
    }
    return {};
  }

  Wrong judge_receive(size_t index, const Completion& got) {
    const ibv_send_wr& wr = requests_[index].wr;
    const bool written = wr.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
    const bool immediate = written || wr.opcode == IBV_WR_SEND_WITH_IMM;
    if (!Succeeded().met_by(got)) return Mismatch{"the peer got " + got.symbol()};
    const auto used = unused_.extract(got.wr_id());
    if (used.empty() || (!shared_ && used.mapped() != index)) {
      return Mismatch{"the peer got another receive's completion"};
    }
    if (got.opcode() != (written ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV)) {
      return Mismatch{"the peer got another opcode"};
    }
    if (got.has_flag(IBV_WC_WITH_IMM) != immediate || got.has_flag(IBV_WC_WITH_INV)) {
      return Mismatch{"the peer got wrong flags"};
    }
    if (immediate && got.raw().imm_data != wr.imm_data) return Mismatch{"a wrong imm_data"};
    if (written) return {};
    if (!Received(header_ + shapes_[index].length).met_by(got)) return Mismatch{"a wrong byte_len"};
    note_message(places(requests_[index].spans, near_), places(sinks_[used.mapped()], far_));
    return {};
  }

  // A datagram's header, and the room behind a message, may hold anything.
  void note_message(const std::vector<size_t>& from, const std::vector<size_t>& to) {
    for (size_t i = 0; i < to.size(); ++i) {
      if (i >= header_ && i - header_ < from.size()) {
        far_image_[to[i]] = near_image_[from[i - header_]];
      } else {
        undefined_.push_back(to[i]);
      }
    }
  }

  QueuePair qp_;
  Peer peer_;
  Shapes shapes_;
  uint32_t receive_entries_;
  size_t header_;
  bool shared_;
  size_t longest_;
  Bytes near_image_;
  Bytes far_image_;
  Buffer near_;
  FarBuffer far_;
  std::vector<Request> requests_;
  std::vector<std::vector<Span>> sinks_;
  std::map<uint64_t, size_t> unused_;  // receives by wr_id
  std::vector<size_t> undefined_;      // places at the peer
};

}  // namespace conform
