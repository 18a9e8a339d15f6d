// What a requester sends again after a NAK, a lost response or a time-out, and when.
#include "operations.h"

using namespace conform;
using namespace conform::packet;
using namespace conform::packet::rocev2;

namespace {

using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::microseconds;

const Source goes_back = practice("a responder waits for exactly the packet that it lacks");
const Source counts =
    man("rdma_connect.3", "the retry counts are the most times that a request is retried");
const Source rnr_delay =
    practice("an RNR NAK's timer is the time that the responder needs to post a receive");

constexpr uint8_t brief_timeout = 13;  // 34 ms
constexpr uint8_t shortest_rnr_timer = 1;

const Parameter<int> lost{{"first", 0}, {"middle", 2}, {"last", 3}};
const Parameter<uint8_t> retries{{"0", 0}, {"1", 1}, {"3", 3}};
const Parameter<uint8_t> exponent{{"13", 13}, {"16", 16}};
struct RnrTimer {
  uint8_t code;
  Microseconds delay;
};
const Parameter<RnrTimer> timer{{"20", {20, Microseconds(10240)}},
                                {"25", {25, Microseconds(61440)}},
                                {"28", {28, Microseconds(163840)}},
                                {"0", {0, Microseconds(655360)}}};

// The packet with this PSN, from a requester that has gone back to an earlier one. One that repeats
// selectively needs a NAK for each.
Packet resent(const Wire& wire, int number) {
  Packet packet = wire.repeated(number, quiet_period);
  if (packet.arrived()) return packet;
  wire.send(Nak(number, nak_code(sequence_error)));
  return wire.repeated(number);
}

// On a busy host the timer can run out before the script has answered.
void drop_requests_so_far(const Wire& wire) {
  wire.round_trip();
  while (wire.request(at_once).has(psn)) continue;
}

// A quarter is allowed for a timer's granularity. A busy host only makes the wait look longer.
bool has_passed(Microseconds delay, Clock::time_point since) {
  return Clock::now() - since >= delay * 3 / 4;
}

}  // namespace

CASE(a_sequence_nak_brings_the_rest,
     should("After a sequence NAK a message is sent again from that PSN, with the same packets"),
     basis(goes_back), needs(roce, scripted_peer), each(op.only({"send", "write"}), lost)) {
  const auto [qp, wire] = connect_to_script({.device_psn = psn_mask - 1, .sges = 2});
  const Bytes data = pattern(3 * full + 5);
  const auto buffer = qp.buffer(data);
  const Spans source{buffer.slice(0, full + 9), buffer.slice(full + 9, 2 * full - 4)};
  const Span target = script_memory(data.size());
  const Packets packets = *op == Op::send ? send_packets(0, data) : write_packets(0, target, data);
  require(qp.post(*op == Op::send ? send(source) : write(source, target)), "ibv_post_send");
  ASSERT_THAT(wire.requests(4), Are(packets));

  wire.send(Nak(*lost, nak_code(sequence_error)));

  ASSERT_THAT(wire.repeated(*lost), Is(packets[*lost]));
  for (int number = *lost + 1; number < 4; ++number)
    ASSERT_THAT(resent(wire, number), Is(packets[number]));
  wire.send(Ack(3));
  EXPECT_THAT(qp.next_send_completion(), Succeeded());
}

CASE(later_requests_are_repeated_whole,
     should("The requests behind a lost one are sent again from their start, with the same PSNs"),
     basis(goes_back), needs(roce, scripted_peer), each(op)) {
  const auto [qp, wire] = connect_to_script();
  const Bytes data = pattern(full + 5);
  const Outgoing second = outgoing(qp, *op, 2);
  const Packets third = write_packets(3, script_memory(data.size()), data);
  const auto source = qp.buffer(data);
  require(qp.post(send(source), second.work, write(source, script_memory(data.size()))),
          "ibv_post_send");
  ASSERT_THAT(wire.repeated(4), Is(third[1]));

  wire.send(Nak(1, nak_code(sequence_error)));

  ASSERT_THAT(wire.repeated(1), Is(SendLast(1, part(data, 1))));
  ASSERT_THAT(resent(wire, 2), Is(second.request));
  ASSERT_THAT(resent(wire, 3), Is(third[0]));
  ASSERT_THAT(resent(wire, 4), Is(third[1]));
  wire.send(second.response, Ack(4));
  for (int i = 0; i < 3; ++i) ASSERT_THAT(qp.next_send_completion(), Succeeded());
}

CASE(a_nak_acknowledges_earlier_requests,
     should("A sequence NAK completes the requests before its PSN, which are not sent again"),
     basis(practice("a responder sends no separate ACK before a NAK")),
     needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script();
  require(qp.post(send(no_sges), send(no_sges), send(no_sges)), "ibv_post_send");
  ASSERT_THAT(wire.repeated(2), Is(SendOnly));

  wire.send(Nak(2, nak_code(sequence_error)));

  EXPECT_THAT(wire.request(), Is(SendOnly(2)));
  EXPECT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND, 1));
  EXPECT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND, 2));
  EXPECT_THAT(qp.next_send_completion(at_once), NoCompletion());
}

CASE(a_repeat_keeps_its_flags,
     should("A repeated packet keeps its immediate data, its SE bit and its AckReq"),
     basis(goes_back), needs(roce, scripted_peer, send_immediate)) {
  const auto [qp, wire] = connect_to_script();
  const Bytes data = pattern(full + 5);
  const Packet last =
      SendLastImmediate(1, part(data, 1), immediate(0xa1b2c3d4), solicited(1), ack_request(1));
  require(qp.post(send(qp.buffer(data)).with_immediate(0xa1b2c3d4).solicited()), "ibv_post_send");
  ASSERT_THAT(wire.repeated(1), Is(last));

  wire.send(Nak(1, nak_code(sequence_error)));

  EXPECT_THAT(wire.repeated(1), Is(last));
}

CASE(inline_data_is_repeated_as_posted,
     must("A repeated inline Send has the bytes that were posted"),
     basis(man("ibv_post_send.3",
               "an inline request's buffer can be reused once the call returns")),
     needs(roce, scripted_peer, inline_data), each(lost.only({"first", "last"}))) {
  const size_t size = *lost == 0 ? small_inline_bytes : full + 8;
  const auto [qp, wire] = connect_to_script({.inline_bytes = static_cast<uint32_t>(size)});
  const auto source = qp.buffer(pattern(size));
  const Packet last = send_packets(0, pattern(size)).back();
  require(qp.post(send(source).inlined()), "ibv_post_send");
  source.assign(pattern(size, 1));
  ASSERT_THAT(wire.repeated(last[psn]), Is(last));

  wire.send(Nak(last[psn], nak_code(sequence_error)));

  EXPECT_THAT(wire.repeated(last[psn]), Is(last));
}

CASE(silence_brings_a_repeat,
     should("A request that gets no response is sent again unchanged, and then completes"),
     basis(counts), needs(roce, scripted_peer), each(op)) {
  const auto [qp, wire] = connect_to_script({.timeout = 14});
  const Outgoing first = outgoing(qp, *op, 0);
  require(qp.post(first.work), "ibv_post_send");
  ASSERT_THAT(wire.request(), Is(first.request));

  ASSERT_THAT(wire.request(), Is(first.request));
  wire.send(first.response);

  EXPECT_THAT(qp.next_send_completion(), Succeeded());
}

CASE(the_timer_runs_on_after_an_ack,
     should("After an ACK for some requests, a time-out repeats the first that is left"),
     basis(goes_back), needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script({.timeout = 14});
  require(qp.post(send(no_sges), send(no_sges)), "ibv_post_send");
  ASSERT_THAT(wire.repeated(1), Is(SendOnly));

  wire.send(Ack(0));
  ASSERT_THAT(qp.next_send_completion(), Succeeded());
  drop_requests_so_far(wire);

  EXPECT_THAT(wire.request(), Is(SendOnly(1)));
}

CASE(no_repeat_before_the_timeout,
     should("A request is not sent again before 4.096 us times 2 to the power of `timeout`"),
     basis(man("ibv_modify_qp.3", "timeout is the local ACK time-out")), needs(roce, scripted_peer),
     each(exponent)) {
  const auto [qp, wire] = connect_to_script({.timeout = *exponent});
  const auto posted = Clock::now();
  require(qp.post(send(no_sges)), "ibv_post_send");

  ASSERT_THAT(wire.requests(2), Are({SendOnly(0), SendOnly(0)}));

  EXPECT_TRUE(has_passed(Microseconds((uint64_t{4096} << *exponent) / 1000), posted));
}

CASE(timeout_0_never_repeats,
     should("With timeout 0 a request waits for its response without being sent again"),
     basis(practice("a timeout of 0 turns the timer off")), needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script({.timeout = 0, .retry_count = 1});
  require(qp.post(send(no_sges)), "ibv_post_send");
  ASSERT_THAT(wire.request(), Is(SendOnly(0)));

  EXPECT_THAT(wire.request(quiet_period), NoPacket());

  wire.send(Ack(0));
  EXPECT_THAT(qp.next_send_completion(), Succeeded());
}

CASE(an_acknowledged_request_is_not_repeated,
     should("Once a request has been acknowledged, its timer brings no packet and no error"),
     basis(counts), needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script({.timeout = 14});
  require(qp.post(send(no_sges)), "ibv_post_send");
  ASSERT_THAT(wire.request(), Is(SendOnly(0)));

  wire.send(Ack(0));
  ASSERT_THAT(qp.next_send_completion(), Succeeded());
  drop_requests_so_far(wire);

  EXPECT_THAT(wire.request(3 * quiet_period), NoPacket());
  EXPECT_EQ(qp.state(), IBV_QPS_RTS);
}

CASE(retry_cnt_counts_the_repeats,
     should("An unanswered request is sent retry_cnt more times, and then fails"), basis(counts),
     needs(roce, scripted_peer), each(retries)) {
  const auto [qp, wire] = connect_to_script({.timeout = brief_timeout, .retry_count = *retries});

  require(qp.post(send(no_sges)), "ibv_post_send");

  ASSERT_THAT(qp.next_send_completion(cm_patience), Failed(IBV_WC_RETRY_EXC_ERR));
  EXPECT_THAT(wire.requests(*retries + 1), Are(Packets(*retries + 1, SendOnly(0))));
  EXPECT_THAT(wire.request(at_once), NoPacket());
}

CASE(progress_restores_the_retries, should("Each response restores the retry count"), basis(counts),
     needs(roce, scripted_peer), each(op)) {
  const auto [qp, wire] = connect_to_script({.retry_count = 2});

  for (int number = 0; number < 4; ++number) {
    const Outgoing each = outgoing(qp, *op, number);
    require(qp.post(each.work), "ibv_post_send");
    ASSERT_THAT(wire.request(), Is(each.request));
    wire.send(Nak(number, nak_code(sequence_error)));
    ASSERT_THAT(wire.request(), Is(each.request));
    wire.send(each.response);
    ASSERT_THAT(qp.next_send_completion(), Succeeded());
  }
}

CASE(a_read_asks_for_what_it_lacks,
     should("After a lost response packet, a Read is repeated with a PSN, address and length that "
            "agree"),
     basis(goes_back), needs(roce, scripted_peer, rdma_read), each(lost)) {
  const auto [qp, wire] = connect_to_script({.timeout = 14});
  const Bytes data = pattern(3 * full + 5);
  const Span source = script_memory(data.size());
  const auto sink = qp.buffer(zeros(data.size()));
  Packets response = read_responses(0, data);
  response.erase(response.begin() + *lost);
  require(qp.post(read(source, sink), send(no_sges).fenced()), "ibv_post_send");
  ASSERT_THAT(wire.request(), Is(ReadRequest(0)));

  wire.send(response);
  drop_requests_so_far(wire);

  // It may go back further than it has to.
  const Packet again = wire.request();
  ASSERT_THAT(again, Is(ReadRequest));
  const int from = again[psn];
  ASSERT_TRUE(from <= *lost);
  ASSERT_THAT(again,
              Is(ReadRequest(from, reth(source.slice(from * full, data.size() - from * full)))));
  wire.send(read_responses(from, from_packet(data, from)));
  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_READ));
  EXPECT_THAT(sink, Holds(data));
  EXPECT_THAT(wire.repeated(4), Is(SendOnly));
}

CASE(a_later_ack_reveals_a_lost_response,
     should("An ACK beyond an unanswered Read or atomic completes nothing, and the request is sent "
            "again at once"),
     basis(practice("responses come in order, so such an ACK shows that one was lost")),
     needs(roce, scripted_peer), each(op.only({"read", "fetch_add"}))) {
  const auto [qp, wire] = connect_to_script();
  const Outgoing first = outgoing(qp, *op, 0);
  require(qp.post(first.work, send(no_sges)), "ibv_post_send");
  ASSERT_THAT(wire.repeated(1), Is(SendOnly));

  wire.send(Ack(1));

  ASSERT_THAT(wire.request(), Is(first.request));
  EXPECT_THAT(qp.next_send_completion(at_once), NoCompletion());
  wire.send(first.response);
  EXPECT_THAT(qp.next_send_completion(), Succeeded(completion_opcode(first.work.wr.opcode), 1));
}

CASE(an_rnr_nak_brings_the_message_again,
     should("After an RNR NAK the earlier requests complete, and the refused message is sent again "
            "whole"),
     basis(goes_back), needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script();
  const Bytes data = pattern(full + 5);
  require(qp.post(send(no_sges), send(qp.buffer(data))), "ibv_post_send");
  ASSERT_THAT(wire.repeated(2), Is(SendLast));

  wire.send(RnrNak(1, rnr_timer(shortest_rnr_timer)));

  EXPECT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND, 1));
  ASSERT_THAT(wire.request(), Is(SendFirst(1, part(data, 0))));
  wire.send(Ack(1));  // A requester may send the rest only once it knows that there is a receive.
  ASSERT_THAT(wire.request(), Is(SendLast(2, part(data, 1))));
  wire.send(Ack(2));
  EXPECT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND, 2));
}

CASE(no_repeat_before_the_rnr_timer,
     should("A request is not sent again before the time that the RNR NAK gives"), basis(rnr_delay),
     needs(roce, scripted_peer), each(timer)) {
  const auto [qp, wire] = connect_to_script({.min_rnr_timer = shortest_rnr_timer});
  require(qp.post(send(no_sges)), "ibv_post_send");
  ASSERT_THAT(wire.request(), Is(SendOnly(0)));

  const auto refused = Clock::now();
  wire.send(RnrNak(0, rnr_timer(timer->code)));

  ASSERT_THAT(wire.request(), Is(SendOnly(0)));
  EXPECT_TRUE(has_passed(timer->delay, refused));
}

CASE(a_new_post_does_not_end_the_rnr_wait,
     should("Posting another request does not cut the wait after an RNR NAK short"),
     basis(rnr_delay), needs(roce, scripted_peer), each(timer.only({"25"}))) {
  const auto [qp, wire] = connect_to_script();
  require(qp.post(send(no_sges)), "ibv_post_send");
  ASSERT_THAT(wire.request(), Is(SendOnly(0)));

  const auto refused = Clock::now();
  wire.send(RnrNak(0, rnr_timer(timer->code)));
  wire.round_trip();
  require(qp.post(send(no_sges)), "ibv_post_send");

  ASSERT_THAT(wire.repeated(0), Is(SendOnly));
  EXPECT_TRUE(has_passed(timer->delay, refused));
}

CASE(rnr_retry_counts_the_repeats,
     should("A request that always gets an RNR NAK is sent rnr_retry more times, and then fails"),
     basis(counts), needs(roce, scripted_peer), each(retries)) {
  const auto [qp, wire] = connect_to_script({.rnr_retry = *retries});
  require(qp.post(send(no_sges)), "ibv_post_send");

  for (int attempt = 0; attempt <= *retries; ++attempt) {
    ASSERT_THAT(wire.request(), Is(SendOnly(0)));
    wire.send(RnrNak(0, rnr_timer(shortest_rnr_timer)));
  }

  EXPECT_THAT(qp.next_send_completion(), Failed(IBV_WC_RNR_RETRY_EXC_ERR));
  EXPECT_THAT(wire.request(at_once), NoPacket());
}

CASE(rnr_retry_7_has_no_limit,
     should("With rnr_retry 7 a request outlasts any number of RNR NAKs, whatever retry_cnt is"),
     basis(practice("an rnr_retry of 7 means for ever")), needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script({.retry_count = 1, .rnr_retry = 7});
  require(qp.post(send(no_sges)), "ibv_post_send");

  for (int attempt = 0; attempt < 10; ++attempt) {
    ASSERT_THAT(wire.request(), Is(SendOnly(0)));
    wire.send(RnrNak(0, rnr_timer(shortest_rnr_timer)));
  }

  ASSERT_THAT(wire.request(), Is(SendOnly(0)));
  wire.send(Ack(0));
  EXPECT_THAT(qp.next_send_completion(), Succeeded());
}

CASE(progress_restores_the_rnr_retries, should("Each ACK restores the RNR retry count"),
     basis(counts), needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script({.rnr_retry = 1});

  for (int number = 0; number < 3; ++number) {
    require(qp.post(send(no_sges)), "ibv_post_send");
    ASSERT_THAT(wire.request(), Is(SendOnly(number)));
    wire.send(RnrNak(number, rnr_timer(shortest_rnr_timer)));
    ASSERT_THAT(wire.request(), Is(SendOnly(number)));
    wire.send(Ack(number));
    ASSERT_THAT(qp.next_send_completion(), Succeeded());
  }
}

CASE(a_nak_ends_the_wait_for_acks,
     should("A requester that has stopped to wait for ACKs goes on from the PSN of a sequence NAK"),
     basis(practice("the packet that asked for an ACK may be among those that were lost")),
     needs(roce, scripted_peer)) {
  constexpr int count = 140;
  const auto [qp, wire] = connect_to_script();
  const Bytes data = pattern(count * full);
  require(qp.post(write(qp.buffer(data), script_memory(data.size()))), "ibv_post_send");
  ASSERT_THAT(wire.repeated(2), Is(WriteMiddle));
  while (wire.request(quiet_period).has(psn)) {
  }

  wire.send(Nak(1, nak_code(sequence_error)));

  EXPECT_THAT(wire.repeated(1), Is(WriteMiddle(1, part(data, 1))));
}
