// The readers of a completion in an extended CQ.
#include "conform/conform.h"
#include "extended.h"

using namespace conform;

namespace {

const Source readers =
    man("ibv_create_cq_ex.3", "each reader returns its field of the current completion");

// A connection whose near end completes on an extended CQ.
struct Reading {
  explicit Reading(uint64_t wc_flags, ibv_qp_type type = rc)
      : cq(create_extended_cq(wc_flags)),
        qp({.type = type}, {.receive_cq = ibv_cq_ex_to_cq(cq)}),
        peer({.type = type}) {
    connect(qp, peer);
  }

  void deliver(const Request& request) const {
    SETUP_THAT(peer.post(request), Accepted());
    SETUP_THAT(peer.next_send_completion(), Succeeded());
  }

  // A batch that runs dry has to be ended.
  bool step(std::optional<Batch>& batch) const {
    return ibv_next_poll(cq) == 0 || batch.emplace(cq, patience).started() == 0;
  }

  Owned<ibv_cq_ex> cq;
  QueuePair qp;
  Peer peer;
};

}  // namespace

CASE(wr_id_opcode_and_length_of_a_receive,
     must("An extended CQ gives a receive's whole wr_id, its opcode and its length"),
     basis(readers, ibta("Linux hw/hfi1/ud.c, and core/mad.c for every other driver",
                         "a datagram's length includes the room for the header")),
     needs(extended_cq), each(qp_type(rc, uc, ud))) {
  constexpr uint64_t wr_id = 0xfedcba9876543210;
  const Reading link(IBV_WC_EX_WITH_BYTE_LEN, *qp_type);
  const auto sink = link.qp.buffer(zeros(200), {.header = link.qp.header_bytes()});
  SETUP_THAT(link.qp.post(receive(sink).id(wr_id)), Accepted());
  link.deliver(send(link.peer.buffer(pattern(77))));

  const Batch batch(link.cq, patience);

  ASSERT_EQ(batch.started(), 0);
  ASSERT_EQ(link.cq->status, IBV_WC_SUCCESS);
  EXPECT_EQ(link.cq->wr_id, wr_id);
  EXPECT_EQ(ibv_wc_read_opcode(link.cq), IBV_WC_RECV);
  EXPECT_EQ(ibv_wc_read_byte_len(link.cq), link.qp.header_bytes() + 77);
  EXPECT_THAT(sink, Holds(zeros(200).with(0, pattern(77))));
}

CASE(immediate_data_follows_the_iterator,
     must("The flags, opcode and immediate data that are read are those of the current entry"),
     basis(readers, man("ibv_poll_cq.3", "IBV_WC_WITH_IMM marks immediate data, in network order"),
           ibta("rdma-core providers/mlx5/cq.c and providers/hns/hns_roce_u_hw_v2.c",
                "a Send with immediate data arrives as IBV_WC_RECV")),
     needs(extended_cq, send_immediate, write_immediate)) {
  const Reading link(IBV_WC_EX_WITH_IMM);
  const auto source = link.peer.buffer(pattern(8));
  for (int i = 0; i < 3; ++i) link.qp.receive_into(zeros(8));
  link.deliver(send(source).with_immediate(0x01020304));
  link.deliver(send(source));
  link.deliver(write(source, link.qp.expose(zeros(8))).with_immediate(0xa1a2a3a4));

  std::optional<Batch> batch(std::in_place, link.cq, patience);

  ASSERT_EQ(batch->started(), 0);
  EXPECT_EQ(ibv_wc_read_opcode(link.cq), IBV_WC_RECV);
  EXPECT_NE(ibv_wc_read_wc_flags(link.cq) & IBV_WC_WITH_IMM, 0);
  EXPECT_EQ(be32toh(ibv_wc_read_imm_data(link.cq)), 0x01020304);
  ASSERT_TRUE(link.step(batch));
  EXPECT_EQ(ibv_wc_read_wc_flags(link.cq) & IBV_WC_WITH_IMM, 0);
  ASSERT_TRUE(link.step(batch));
  EXPECT_EQ(ibv_wc_read_opcode(link.cq), IBV_WC_RECV_RDMA_WITH_IMM);
  EXPECT_EQ(be32toh(ibv_wc_read_imm_data(link.cq)), 0xa1a2a3a4);
}

CASE(the_source_of_a_datagram,
     must("An extended CQ gives a datagram's local and source QP, and flags its GRH"),
     basis(readers, man("ibv_poll_cq.3", "on UD, src_qp is valid and a flag marks a GRH")),
     needs(extended_cq, ud_qp)) {
  const Reading link(IBV_WC_EX_WITH_QP_NUM | IBV_WC_EX_WITH_SRC_QP, ud);
  const bool global =
      Peer::run([](PortAddress& near) { return device().path_to(near).is_global != 0; },
                device().port_address());
  link.qp.receive_into(zeros(8));
  link.deliver(send(link.peer.buffer(pattern(8))));

  const Batch batch(link.cq, patience);

  ASSERT_EQ(batch.started(), 0);
  EXPECT_TRUE(ibv_wc_read_qp_num(link.cq) == link.qp.number());
  EXPECT_TRUE(ibv_wc_read_src_qp(link.cq) == link.peer.number());
  if (!has(ib_or_roce)) return;  // Another transport may carry its addresses in any way.
  EXPECT_EQ((ibv_wc_read_wc_flags(link.cq) & IBV_WC_GRH) != 0, global);
}

CASE(the_link_fields_of_a_datagram,
     must("On InfiniBand an extended CQ gives a datagram's source LID, SL and path bits"),
     basis(readers), needs(extended_cq, ud_qp, infiniband)) {
  const Reading link(IBV_WC_EX_WITH_SLID | IBV_WC_EX_WITH_SL | IBV_WC_EX_WITH_DLID_PATH_BITS, ud);
  link.qp.receive_into(zeros(8));
  link.deliver(send(link.peer.buffer(pattern(8))));

  const Batch batch(link.cq, patience);

  ASSERT_EQ(batch.started(), 0);
  EXPECT_TRUE(ibv_wc_read_slid(link.cq) == Peer::port_address().lid);
  EXPECT_EQ(ibv_wc_read_sl(link.cq), 0);
  EXPECT_EQ(ibv_wc_read_dlid_path_bits(link.cq), 0);
}

CASE(a_completion_in_error,
     must("An extended CQ gives the status, wr_id and QP number of a flushed receive"),
     basis(readers, man("ibv_poll_cq.3", "wr_id, status and qp_num are valid after an error"),
           iwarp_verbs("6.2.4", "a QP in error flushes its receives"),
           ibta("Linux sw/rdmavt/qp.c (for hfi1 and qib) and hw/mlx5/cq.c",
                "a QP in error flushes its receives")),
     needs(extended_cq)) {
  const Reading link(IBV_WC_EX_WITH_QP_NUM);
  link.qp.receive_into(zeros(8));
  require(link.qp.move_to(IBV_QPS_ERR), "ibv_modify_qp");

  const Batch batch(link.cq, patience);

  ASSERT_EQ(batch.started(), 0);
  EXPECT_EQ(link.cq->status, IBV_WC_WR_FLUSH_ERR);
  EXPECT_EQ(link.cq->wr_id, 1);
  EXPECT_TRUE(ibv_wc_read_qp_num(link.cq) == link.qp.number());
  record("vendor_err", ibv_wc_read_vendor_err(link.cq));
}

CASE(the_status_follows_the_iterator,
     must("The status of an extended CQ is that of the current entry, when an error follows a "
          "success"),
     basis(man("ibv_create_cq_ex.3", "status and wr_id are those of the current completion")),
     needs(extended_cq, ib_or_roce)) {
  const Reading link(0);
  for (int i = 0; i < 2; ++i) link.qp.receive_into(zeros(8));
  link.deliver(send(link.peer.buffer(pattern(8))));
  SETUP_THAT(link.peer.post(send(link.peer.buffer(pattern(64)))), Accepted());
  SETUP_THAT(link.peer.next_send_completion(), Failed());

  std::optional<Batch> batch(std::in_place, link.cq, patience);

  ASSERT_EQ(batch->started(), 0);
  EXPECT_EQ(link.cq->status, IBV_WC_SUCCESS);
  ASSERT_TRUE(link.step(batch));
  EXPECT_EQ(link.cq->wr_id, 2);
  EXPECT_NE(link.cq->status, IBV_WC_SUCCESS);
}

CASE(the_opcodes_of_the_send_queue,
     must("An extended CQ gives the opcodes of a Send, a Write and a Read, and the Read's length"),
     basis(readers), needs(extended_cq, rdma_read)) {
  constexpr size_t length = 70001;  // more than 16 bits hold
  const auto cq = create_extended_cq(IBV_WC_EX_WITH_BYTE_LEN);
  const QueuePair qp({}, {.send_cq = ibv_cq_ex_to_cq(cq)});
  const Peer peer;
  connect(qp, peer);
  const auto local = qp.buffer(pattern(length));
  const auto remote = peer.expose(zeros(length));
  peer.receive_into(zeros(length));

  SETUP_THAT(qp.post(send(local), write(local, remote), read(remote, qp.buffer(zeros(length)))),
             Accepted());

  for (const ibv_wc_opcode opcode : {IBV_WC_SEND, IBV_WC_RDMA_WRITE, IBV_WC_RDMA_READ}) {
    const Batch batch(cq, patience);
    ASSERT_EQ(batch.started(), 0);
    ASSERT_EQ(cq->status, IBV_WC_SUCCESS);
    EXPECT_EQ(ibv_wc_read_opcode(cq), opcode);
    if (opcode != IBV_WC_RDMA_READ) continue;
    EXPECT_EQ(ibv_wc_read_byte_len(cq), length);
  }
}
