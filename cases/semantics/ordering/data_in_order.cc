// ibv_query_qp_data_in_order: whether a reader may watch a message's last byte in place of the CQ.
#include "rules.h"

using namespace conform;

namespace {

const Source promises_order =
    man("ibv_query_qp_data_in_order.3",
        "1 promises that each message is written in order at this QP, and 0 promises nothing");

const Parameter<ibv_wr_opcode> arriving{
    {"send", IBV_WR_SEND}, {"write", IBV_WR_RDMA_WRITE}, {"read", IBV_WR_RDMA_READ, {rdma_read}}};

// Makes the peer's `source` arrive in `sink`, and does not wait.
Status start_transfer(const Connection& connection, const Span& source, const Span& sink) {
  const auto& [qp, peer] = connection;
  if (*arriving == IBV_WR_RDMA_READ) return qp.post(read(source, sink));
  if (*arriving == IBV_WR_RDMA_WRITE) return peer.post(write(source, sink));
  require(qp.post(receive(sink)), "ibv_post_recv");
  return peer.post(send(source));
}

}  // namespace

CASE(the_answer_is_yes_or_no,
     must("ibv_query_qp_data_in_order answers 0 or 1 for Sends, Writes and Reads"),
     basis(promises_order), each(qp_type(rc, uc, ud))) {
  auto [qp, peer] = connect(*qp_type);

  for (const ibv_wr_opcode opcode : {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ}) {
    const int answer = ibv_query_qp_data_in_order(qp, opcode, 0);
    EXPECT_THAT(answer, testing::AnyOf(0, 1)) << symbol(opcode);
    record(symbol(opcode), answer);
  }
}

CASE(the_answer_lasts, should("A connected QP gives the same answer before and after traffic"),
     basis(promises_order, practice("an application asks once, when it has connected"))) {
  auto [qp, peer] = connect(rc);
  const int before = ibv_query_qp_data_in_order(qp, IBV_WR_SEND, 0);

  SETUP_THAT(send_one(peer, qp), Delivered());

  EXPECT_EQ(ibv_query_qp_data_in_order(qp, IBV_WR_SEND, 0), before);
}

CASE(the_last_byte_comes_last,
     must("Where order is promised, a message is whole as soon as its last byte has changed"),
     basis(promises_order), tags("provisional"), each(arriving)) {
  const Connection connection = connect(unhurried());
  const auto& [qp, peer] = connection;
  if (ibv_query_qp_data_in_order(qp, *arriving, 0) != 1) {
    unsupported("the device does not promise that data is written in order");
  }
  const auto source = peer.expose(pattern(long_transfer));
  const auto sink = qp.expose(zeros(long_transfer));
  const std::atomic_ref last_byte(sink.data()[long_transfer - 1]);

  // Fewer rounds than a queue has slots, so that no completion has to be polled.
  for (int round = 0; round < 12; ++round) {
    sink.assign(zeros(long_transfer));
    ASSERT_THAT(start_transfer(connection, source, sink), Accepted());
    ASSERT_TRUE(eventually([&] { return last_byte.load(std::memory_order_acquire) != 0; }));
    ASSERT_THAT(sink.bytes(), Holds(pattern(long_transfer))) << "round " << round;
  }
}

CASE(the_capabilities_agree,
     must("The plain answer is 1 exactly if the capabilities include the whole message"),
     basis(man("ibv_query_qp_data_in_order.3", "flags of 0 ask for the whole-message capability")),
     each(arriving)) {
#if CONFORM_RDMA_CORE >= 47
  auto [qp, peer] = connect(rc);

  const int capabilities =
      ibv_query_qp_data_in_order(qp, *arriving, IBV_QUERY_QP_DATA_IN_ORDER_RETURN_CAPS);

  const bool whole = (capabilities & IBV_QUERY_QP_DATA_IN_ORDER_WHOLE_MSG) != 0;
  EXPECT_EQ(ibv_query_qp_data_in_order(qp, *arriving, 0), whole ? 1 : 0);
  record("capabilities", hex(capabilities));
#else
  skip_without_header("IBV_QUERY_QP_DATA_IN_ORDER_RETURN_CAPS", 47);
#endif
}
