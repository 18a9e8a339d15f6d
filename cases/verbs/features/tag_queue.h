// A tag-matching SRQ with its CQ, the operations on its list, and the messages that it matches.
#pragma once

#include <endian.h>
#include <infiniband/tm_types.h>

#include "optional_objects.h"

namespace conform {

inline const Source matches =
    man("ibv_post_srq_ops.3", "a message matches an entry if its tag, masked, is the entry's tag");

inline constexpr uint64_t whole_tag = UINT64_MAX;
inline constexpr uint32_t user_data = 0x0a0b0c0d;
// With its header, a message of this size is one packet at every MTU.
inline constexpr size_t payload_bytes = 128;

inline Bytes tag_header(uint64_t tag, uint8_t opcode = IBV_TMH_EAGER) {
  const ibv_tmh header{.opcode = opcode, .app_ctx = htobe32(user_data), .tag = htobe64(tag)};
  return bytes_at(&header, sizeof header);
}

inline Bytes eager(uint64_t tag, const Bytes& payload = pattern(payload_bytes)) {
  return tag_header(tag) + payload;
}

struct TagCompletion {
  bool has_flag(unsigned flag) const { return (flags & flag) != 0; }
  // Which of IBV_WC_TM_MATCH and IBV_WC_TM_DATA_VALID it has.
  unsigned progress() const { return flags & (IBV_WC_TM_MATCH | IBV_WC_TM_DATA_VALID); }
  std::string symbol() const {
    if (!arrived) return "no completion";
    const std::string id = ", wr_id " + std::to_string(wr_id);
    if (status != IBV_WC_SUCCESS) return conform::symbol(status) + id;
    return conform::symbol(opcode) + id + (has_flag(IBV_WC_TM_MATCH) ? ", matched" : "") +
           (has_flag(IBV_WC_TM_DATA_VALID) ? ", data valid" : "");
  }

  bool arrived = false;
  ibv_wc_status status = IBV_WC_GENERAL_ERR;
  uint64_t wr_id = 0;
  ibv_wc_opcode opcode{};
  unsigned flags = 0;
  uint32_t byte_len = 0;
  uint32_t qp_num = 0;
  uint32_t immediate = 0;
  ibv_wc_tm_info info{};
};

inline Expectation<TagCompletion> Reports(ibv_wc_opcode opcode, uint64_t wr_id,
                                          unsigned progress = 0) {
  const TagCompletion wanted{true, IBV_WC_SUCCESS, wr_id, opcode, progress};
  return expectation<TagCompletion>(wanted.symbol(), [wanted](const TagCompletion& seen) {
    return seen.symbol() == wanted.symbol();
  });
}

// A message of one packet has been placed in the buffer of the entry with this recv_wr_id.
inline Expectation<TagCompletion> Fills(uint64_t entry) {
  return Reports(IBV_WC_TM_RECV, entry, IBV_WC_TM_MATCH | IBV_WC_TM_DATA_VALID);
}

// The least that the man pages say of a match.
inline Expectation<TagCompletion> Takes(uint64_t entry) {
  return Fills(entry) || Reports(IBV_WC_TM_RECV, entry, IBV_WC_TM_MATCH);
}

// rdma-core's documentation gives one opcode for this, and its tests expect the other.
inline Expectation<TagCompletion> IsUnexpected() {
  return expectation<TagCompletion>("an unexpected message", [](const TagCompletion& seen) {
    return seen.status == IBV_WC_SUCCESS && seen.progress() == 0 &&
           (seen.opcode == IBV_WC_RECV || seen.opcode == IBV_WC_TM_RECV);
  });
}

// An operation on the list. It is signalled, and reports that no unexpected message has been seen.
struct ListOperation {
  ListOperation id(uint64_t wr_id) && {
    wr.wr_id = wr_id;
    return *this;
  }
  ListOperation having_seen(uint32_t unexpected) && {
    wr.tm.unexpected_cnt = unexpected;
    return *this;
  }
  ListOperation without(int flag) && {
    wr.flags &= ~flag;
    return *this;
  }

  ibv_ops_wr wr;
  ibv_sge sge{};
};

inline ListOperation list_operation(ibv_ops_wr_opcode opcode) {
  return {{.opcode = opcode, .flags = IBV_OPS_SIGNALED | IBV_OPS_TM_SYNC}};
}

// `entry` becomes the recv_wr_id. An empty span gives an entry with no SGE.
inline ListOperation add_tag(uint64_t entry, uint64_t tag, const Span& buffer,
                             uint64_t mask = whole_tag) {
  ListOperation operation = list_operation(IBV_WR_TAG_ADD);
  operation.wr.tm.add = {entry, nullptr, buffer.length == 0 ? 0 : 1, tag, mask};
  operation.sge = buffer.sge();
  return operation;
}

inline ListOperation delete_tag(uint32_t handle) {
  ListOperation operation = list_operation(IBV_WR_TAG_DEL);
  operation.wr.tm.handle = handle;
  return operation;
}

// The SRQ has plain receives numbered from `first_plain`, and one connection.
class TagQueue {
 public:
  static constexpr uint64_t first_plain = 1000;
  static constexpr uint32_t plain_receives = 48;  // ConnectX cards need more than 32.

  explicit TagQueue(ibv_tm_cap sizes = {.max_num_tags = 4, .max_ops = 4},
                    ibv_comp_channel* channel = nullptr)
      : cq(create_cq_for(channel)), srq(create_on(plain_cq(), sizes)), link(attach(plain_cq())) {
    std::vector<Receive> receives;
    for (uint64_t i = 0; i < plain_receives; ++i) {
      receives.push_back(receive(plain).id(first_plain + i));
    }
    SETUP_THAT(link.qp.post(receives), Accepted());
  }

  ibv_cq* plain_cq() const { return ibv_cq_ex_to_cq(cq); }

  // The QP's send queue belongs to the SRQ.
  Connection attach(ibv_cq* qp_cq) const {
    const QueuePair qp({.send_depth = 0, .send_sges = 0},
                       {.send_cq = qp_cq, .receive_cq = qp_cq, .srq = srq});
    const Peer peer;
    connect(qp, peer);
    return {qp, peer};
  }

  // Posts one list. The provider writes each new entry's handle into it.
  Posted post(std::span<ListOperation> list) const {
    for (size_t i = 0; i < list.size(); ++i) {
      list[i].wr.next = i + 1 < list.size() ? &list[i + 1].wr : nullptr;
      list[i].wr.tm.add.sg_list = &list[i].sge;
    }
    ibv_ops_wr* bad_wr = nullptr;
    Posted posted{ibv_post_srq_ops(srq, &list[0].wr, &bad_wr)};
    if (bad_wr != nullptr) posted.bad_index = Posted::outside_list;
    for (size_t i = 0; i < list.size(); ++i) {
      if (bad_wr == &list[i].wr) posted.bad_index = static_cast<int>(i);
    }
    return posted;
  }
  Posted post(ListOperation one) const { return post({&one, 1}); }

  TagCompletion run(ListOperation one) const {
    ASSERT_THAT(post(one), Accepted());
    return next();
  }

  // Waits until the entry is in the list, and returns its handle.
  uint32_t add(ListOperation addition) const {
    ASSERT_THAT(post({&addition, 1}), Accepted());
    ASSERT_THAT(next(), Reports(IBV_WC_TM_ADD, addition.wr.wr_id));
    return addition.wr.tm.handle;
  }

  static void send_from(const Peer& peer, const Bytes& message) {
    SETUP_THAT(peer.post(send(peer.buffer(message))), Accepted());
    SETUP_THAT(peer.next_send_completion(), Succeeded(IBV_WC_SEND));
  }

  // Passes over completions that only report the data of earlier messages.
  TagCompletion deliver(const Bytes& message) const {
    send_from(link.peer, message);
    TagCompletion completion = next();
    while (completion.progress() == IBV_WC_TM_DATA_VALID) completion = next();
    return completion;
  }

  TagCompletion next(Duration limit = patience) const {
    ibv_poll_cq_attr attr{};
    int started = ENOENT;
    eventually([&] { return (started = ibv_start_poll(cq, &attr)) != ENOENT; }, limit);
    if (started == ENOENT) return {};
    ASSERT_THAT(started, Succeeds());
    const TagCompletion completion = current();
    ibv_end_poll(cq);
    return completion;
  }

  Owned<ibv_cq_ex> cq;
  Owned<ibv_srq> srq;
  Connection link;
  Buffer tagged{device().pd, zeros(payload_bytes)};
  Buffer plain{device().pd, zeros(sizeof(ibv_tmh) + payload_bytes)};

 private:
  static Owned<ibv_cq_ex> create_cq_for(ibv_comp_channel* channel) {
    ibv_cq_init_attr_ex request{
        .cqe = 256, .channel = channel, .wc_flags = basic_wc_flags | IBV_WC_EX_WITH_TM_INFO};
    auto created = own(ibv_create_cq_ex(device().context, &request));
    require(created, "ibv_create_cq_ex");
    return created;
  }

  static Owned<ibv_srq> create_on(ibv_cq* its_cq, ibv_tm_cap sizes) {
    auto created = create_tag_matching_srq(its_cq, sizes);
    require(created, "ibv_create_srq_ex");
    return created;
  }

  TagCompletion current() const {
    TagCompletion read{true, cq->status, cq->wr_id};
    if (read.status != IBV_WC_SUCCESS) return read;
    read.opcode = ibv_wc_read_opcode(cq);
    read.flags = ibv_wc_read_wc_flags(cq);
    read.byte_len = ibv_wc_read_byte_len(cq);
    read.qp_num = ibv_wc_read_qp_num(cq);
    if (read.has_flag(IBV_WC_WITH_IMM)) read.immediate = be32toh(ibv_wc_read_imm_data(cq));
    if (read.has_flag(IBV_WC_TM_MATCH)) ibv_wc_read_tm_info(cq, &read.info);
    return read;
  }
};

// Takes the remaining completions, and tells whether a successful one calls its data valid.
inline bool reports_valid_data(const TagQueue& queue) {
  for (auto next = queue.next(quiet_period); next.arrived; next = queue.next(quiet_period)) {
    if (next.has_flag(IBV_WC_TM_DATA_VALID)) return true;
  }
  return false;
}

}  // namespace conform
