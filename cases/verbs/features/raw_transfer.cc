// Sending and receiving on raw packet QPs.
#include "raw_port.h"

using namespace conform;

namespace {

const Source sends = man("ibv_post_send.3", "raw packet QPs take IBV_WR_SEND, with a gather list");
const Source states = man("ibv_modify_qp.3", "a raw packet QP has the states of other QPs");
const Source like_other_qps =
    practice("applications treat a raw packet QP's queues like any other");

// Providers copy the start of a frame into the request, so cuts near it take paths of their own.
const Parameter<size_t> cut{
    {"in_mac", 5}, {"after_header", 14}, {"after_tag", 18}, {"in_data", 77}};
const Parameter<ibv_wr_opcode> foreign_opcode{{"write", IBV_WR_RDMA_WRITE},
                                              {"read", IBV_WR_RDMA_READ}};

Bytes numbered_frame(uint8_t number) { return frame().with(frame_bytes - 1, {number}); }

}  // namespace

CASE(a_frame_is_gathered,
     must("A frame is the bytes of its gather list, wherever the list cuts it"), basis(sends),
     needs(looped_frames, exclusive_device), each(cut)) {
  const Listener listener;
  const auto qp = sending_qp({.cap = {8, 8, 2, 1, 0}});
  const Buffer front(qp->pd, frame().slice(0, *cut));
  const Buffer back(qp->pd, frame().slice(*cut, frame_bytes - *cut));

  ASSERT_THAT(post_frame(qp, send({front, back})), Accepted());

  EXPECT_THAT(listener.inbox.next(), Holds(frame()));
}

CASE(a_frame_is_scattered, must("A frame fills the entries of its receive in order"),
     basis(man("ibv_post_recv.3", "a receive has a scatter list")),
     needs(looped_frames, exclusive_device)) {
  const auto qp = raw_qp_on(device().pd, {.cap = {8, 8, 1, 2, 0}});
  const Buffer header(qp->pd, zeros(14));
  const Buffer rest(qp->pd, zeros(frame_bytes - 14));
  ASSERT_THAT(post_sink(qp, receive({header, rest})), Accepted());
  group_rule().attach_to(qp);

  send_frames({frame()});

  ASSERT_THAT(next_completion(qp->recv_cq), Received(frame_bytes));
  EXPECT_THAT(header.bytes() + rest.bytes(), Holds(frame()));
}

CASE(an_inline_frame_is_copied_at_once,
     must("An inline frame needs no key, and its buffer is free as soon as it is posted"),
     basis(man("ibv_post_send.3",
               "inline data's L_Key is not checked, and it can be reused at once")),
     needs(looped_frames, exclusive_device)) {
  const Listener listener;
  const auto qp = sending_qp({.cap = {8, 8, 1, 1, frame_bytes}});
  const Buffer source(qp->pd, frame());

  ASSERT_THAT(post_frame(qp, send(source.span().with_lkey(0)).inlined()), Accepted());
  source.assign(zeros(frame_bytes));

  EXPECT_THAT(listener.inbox.next(), Holds(frame()));
}

CASE(the_builders_send_a_frame, must("ibv_wr_send posts a frame on a raw packet QP"),
     basis(man("ibv_wr_post.3", "SEND is among the operations of RAW_PACKET")),
     needs(looped_frames, exclusive_device), each(cut)) {
  const Listener listener;
  const auto qp = sending_qp({.cap = {8, 8, 2, 1, 0}, .send_operations = IBV_QP_EX_WITH_SEND});
  const Buffer source(qp->pd, frame());
  ibv_qp_ex* builder = ibv_qp_to_qp_ex(qp);

  ibv_wr_start(builder);
  build_request(builder,
                send({source.slice(0, *cut), source.slice(*cut, frame_bytes - *cut)}).id(3));
  ASSERT_THAT(ibv_wr_complete(builder), Accepted());

  EXPECT_THAT(next_completion(qp->send_cq), Succeeded(IBV_WC_SEND, 3));
  EXPECT_THAT(listener.inbox.next(), Holds(frame()));
}

CASE(frames_keep_their_order, should("Frames from one QP to one flow arrive in the order posted"),
     basis(practice("Ethernet does not reorder a conversation")),
     needs(looped_frames, exclusive_device)) {
  const Listener listener;
  const auto qp = sending_qp();
  std::vector<Request> requests;
  for (uint8_t i = 0; i < 12; ++i) requests.push_back(send(Buffer(qp->pd, numbered_frame(i))));
  SendList list(requests);

  ASSERT_THAT(post_frames(qp, list), Accepted());

  for (uint8_t i = 0; i < 12; ++i) EXPECT_THAT(listener.inbox.next(), Holds(numbered_frame(i)));
}

CASE(an_unsignalled_frame_is_silent, must("An unsignalled frame is sent, and gives no completion"),
     basis(man("ibv_post_send.3", "without sq_sig_all, IBV_SEND_SIGNALED asks for a completion")),
     needs(looped_frames, exclusive_device)) {
  const Listener listener;
  const auto qp = sending_qp();

  ASSERT_THAT(post_frame(qp, send(Buffer(qp->pd, numbered_frame(1))).id(1).unsignaled()),
              Accepted());
  ASSERT_THAT(post_frame(qp, send(Buffer(qp->pd, numbered_frame(2))).id(2)), Accepted());

  EXPECT_THAT(next_completion(qp->send_cq), Succeeded(IBV_WC_SEND, 2));
  EXPECT_THAT(listener.inbox.next(), Holds(numbered_frame(1)));
}

CASE(a_receive_names_its_qp, must("The completion of a received frame has the number of its QP"),
     basis(man("ibv_poll_cq.3", "qp_num is the local QP number of the completed request")),
     needs(looped_frames, exclusive_device)) {
  const Listener listener;

  send_frames({frame()});

  const Completion done = next_completion(listener.qp->recv_cq);
  ASSERT_THAT(done, Received(frame_bytes));
  EXPECT_TRUE(done.qp_num() == listener.qp->qp_num) << done.qp_num();
}

CASE(a_long_frame_stays_in_its_buffer,
     should("A frame that is too long for its receive neither succeeds nor overruns the buffer"),
     basis(like_other_qps), needs(looped_frames, exclusive_device)) {
  const auto qp = raw_qp_on(device().pd);
  const Buffer sink(qp->pd, zeros(frame_bytes));
  ASSERT_THAT(post_sink(qp, receive(sink.slice(0, frame_bytes - 1))), Accepted());
  group_rule().attach_to(qp);

  send_frames({frame()});

  EXPECT_THAT(next_completion(qp->recv_cq, quiet_period), Failed() || NoCompletion());
  EXPECT_EQ(sink.bytes().back(), 0);
}

CASE(a_frame_with_no_receive_is_dropped,
     should("A frame that finds no receive is lost, and the QP takes the next one"),
     basis(man("ibv_create_wq.3", "only IBV_WQ_FLAGS_DELAY_DROP keeps such a packet for a while")),
     needs(looped_frames, exclusive_device)) {
  const auto qp = raw_qp_on(device().pd);
  group_rule().attach_to(qp);
  send_frames({numbered_frame(1)});
  SETUP_THAT(next_completion(qp->recv_cq, quiet_period), NoCompletion());

  const Inbox inbox(qp);
  send_frames({numbered_frame(2)});

  EXPECT_THAT(inbox.next(), Holds(numbered_frame(2)));
}

CASE(a_wrong_key_sends_nothing, should("A frame with a wrong local key fails, and is not sent"),
     basis(like_other_qps), needs(looped_frames, exclusive_device)) {
  const Listener listener;
  const auto qp = sending_qp();
  const Buffer source(qp->pd, frame());

  ASSERT_THAT(post_frame(qp, send(source.span().with_lkey(source.span().lkey ^ 0x55))), Accepted());

  EXPECT_THAT(next_completion(qp->send_cq), Failed());
  EXPECT_TRUE(listener.inbox.stays_empty());
}

CASE(rdma_does_not_succeed, should("An RDMA request on a raw packet QP is refused, or fails"),
     basis(man("ibv_post_send.3", "raw packet QPs have only IBV_WR_SEND and IBV_WR_TSO")),
     needs(raw_packet, multicast, exclusive_device), each(foreign_opcode)) {
  const auto qp = raw_qp_on(device().pd);
  const Buffer memory(qp->pd, frame());
  const Request request =
      *foreign_opcode == IBV_WR_RDMA_WRITE ? write(memory, memory) : read(memory, memory);

  const bool refused = !post_frame(qp, request).ok();

  EXPECT_TRUE(refused || Failed().met_by(next_completion(qp->send_cq)));
}

CASE(each_state_is_reported, must("ibv_query_qp gives each state that a raw packet QP is moved to"),
     basis(states, man("ibv_query_qp.3", "returns the QP's current attributes")),
     needs(raw_packet)) {
  const auto qp = create_raw_qp(device().pd, create_cq());
  require(qp, "ibv_create_qp");
  EXPECT_EQ(state_of(qp), IBV_QPS_RESET);
  ASSERT_THAT(initialize_raw_qp(qp), Succeeds());
  EXPECT_EQ(state_of(qp), IBV_QPS_INIT);

  for (const ibv_qp_state state : {IBV_QPS_RTR, IBV_QPS_RTS, IBV_QPS_ERR, IBV_QPS_RESET}) {
    ASSERT_THAT(move_to(qp, state), Succeeds());
    EXPECT_EQ(state_of(qp), state);
  }
}

CASE(the_error_state_flushes_receives,
     should("Moving a raw packet QP to ERR flushes its receives in order"),
     basis(states, like_other_qps), needs(raw_packet)) {
  const auto qp = raw_qp_on(device().pd);
  const Inbox inbox(qp, 3);

  ASSERT_THAT(move_to(qp, IBV_QPS_ERR), Succeeds());

  for (uint64_t id = 0; id < 3; ++id) EXPECT_THAT(next_completion(qp->recv_cq), Flushed(id));
}

CASE(a_reset_qp_starts_afresh,
     should("After RESET, a raw packet QP has forgotten its receives, and its flow works again"),
     basis(states, like_other_qps), needs(looped_frames, exclusive_device)) {
  const Listener listener;
  send_frames({numbered_frame(1)});
  SETUP_THAT(listener.inbox.next(), Holds(numbered_frame(1)));

  ASSERT_THAT(move_to(listener.qp, IBV_QPS_RESET), Succeeds());
  start_raw_qp(listener.qp);

  const Inbox fresh(listener.qp);
  send_frames({numbered_frame(2)});
  EXPECT_THAT(fresh.next(), Holds(numbered_frame(2)));
}

CASE(one_queue_is_enough,
     should("A raw packet QP with only a send queue reaches one with only a receive queue"),
     basis(practice("packet generators and capture programs ask for 0 entries in the other queue")),
     needs(looped_frames, exclusive_device)) {
  const Listener listener(group_rule(), {.cap = {0, 32, 0, 1, 0}});
  const auto qp = sending_qp({.cap = {8, 0, 1, 0, 0}});

  ASSERT_THAT(post_frame(qp, send(Buffer(qp->pd, frame()))), Accepted());

  EXPECT_THAT(next_completion(qp->send_cq), Succeeded(IBV_WC_SEND));
  EXPECT_THAT(listener.inbox.next(), Holds(frame()));
}
