// A peer that stops reading, so that TCP takes only a part of an FPDU and the device has to wait.
#include "script.h"

namespace {

const Source whole_stream =
    ddp("3 and 5.3", "the segments of every message are passed on whole, and in order");

const Parameter<bool> signalled{{"signalled", true}, {"unsignalled", false}};

// It is odd, so that the end of TCP's window falls anywhere within an FPDU.
constexpr size_t long_size = 200001;
constexpr uint32_t most_messages = 40;  // More than TCP buffers at both ends, by Linux's defaults.

Scripted connect_deep() {
  return connect_to_script({.qp = {.send_depth = 2 * most_messages + 8, .send_sges = 2}});
}

Request long_write(const Buffer& source) {
  return write({source.slice(0, 1001), source.slice(1001, long_size - 1001)},
               script_memory(long_size));
}

// Set-up: posts long Writes until one does not complete, and returns their number. Behind each is
// an empty Write, whose completion shows that the long one has left.
uint32_t clog(const QueuePair& qp, bool signal = true) {
  const Request one = long_write(qp.buffer(pattern(long_size)));
  for (uint32_t count = 1; count <= most_messages; ++count) {
    require(qp.post(signal ? one : one.unsignaled(), write(no_sges, script_memory(0))),
            "ibv_post_send");
    if (signal && !qp.next_send_completion(quiet_period).arrived()) return count;
    if (!qp.next_send_completion(quiet_period).arrived()) return count;
  }
  unsupported("TCP took 8 MB although the peer read nothing");
}

// Reads what clog() has posted.
void expect_the_writes(const Stream& wire, uint32_t count) {
  const Value data = payload(pattern(long_size));
  for (uint32_t number = 0; number < count; ++number) {
    ASSERT_THAT(wire.next(), Is(Write, tagged_offset(script_offset), data));
    ASSERT_THAT(wire.next(), Is(Write, payload(Bytes())));
  }
}

}  // namespace

CASE(long_messages_go_on_where_they_stopped,
     must("Writes that had to wait for the peer arrive whole, with right CRCs"),
     basis(whole_stream, mpa("4.4", "the CRC covers the whole FPDU")), on_the_wire,
     each(signalled)) {
  const auto [cm, qp, wire] = connect_deep();

  expect_the_writes(wire, clog(qp, *signalled));
}

CASE(a_short_message_waits_its_turn,
     must("A short Send that is posted meanwhile follows the Writes, with its own bytes"),
     basis(whole_stream, rdmap("5.5, rule 13", "messages leave in the order of their requests")),
     on_the_wire) {
  const auto [cm, qp, wire] = connect_deep();
  const uint32_t count = clog(qp);

  // The source lies on two pages.
  ASSERT_THAT(qp.post(send(qp.buffer(pattern(13), {.page_offset = 4091}))), Accepted());

  expect_the_writes(wire, count);
  EXPECT_THAT(wire.next(), Is(Send, payload(pattern(13))));
}

CASE(the_other_direction_stays_open,
     should("A device that cannot send still delivers the peer's Send"),
     basis(rdmap("5.5, rule 2", "the two directions are not ordered against each other"),
           practice("two ends that each send before they receive would otherwise deadlock")),
     on_the_wire) {
  const auto [cm, qp, wire] = connect_deep();
  qp.receive_into(zeros(8));
  clog(qp);

  wire.send(send_message(pattern(8)));

  EXPECT_THAT(qp.next_receive_completion(), Received(8));
}

CASE(a_read_is_answered_afterwards,
     must("A Read Request that comes while the device cannot send is answered later"),
     basis(rdmap("5.2.2 and 6.1", "each Read Request within the IRD gets its Response")),
     on_the_wire) {
  const auto [cm, qp, wire] = connect_deep();
  const Buffer source = qp.expose(pattern(5000, 1));
  const uint32_t count = clog(qp);

  wire.send(read_request(source));

  Packet answer = wire.next();
  for (uint32_t left = 2 * count; left > 0 && answer.kind() == Write; --left) answer = wire.next();
  EXPECT_THAT(answer, Is(ReadResponse, payload(pattern(5000, 1))));
}

CASE(reads_beyond_the_ird_are_not_lost,
     must("A device with more Read Requests waiting than its IRD answers all of them, or ends the "
          "connection"),
     basis(rdmap("5.2.2 and 6.1", "there is a buffer for each Read Request within the IRD"),
           ddp("7.1", "a message without a buffer is an error, unless the device holds it back")),
     on_the_wire) {
  constexpr int reads = 12;
  const auto [cm, qp, wire] = connect_deep();
  const Packet request = read_request(qp.expose(pattern(8)));
  clog(qp);

  for (int number = 0; number < reads; ++number) wire.send(request);

  int answered = 0;
  Packet next = wire.next();
  for (; next.kind() == Write || next.kind() == ReadResponse; next = wire.next()) {
    if (next.kind() == ReadResponse && ++answered == reads) break;
  }
  const bool ended =
      next.has(cause) || Reports(RDMA_CM_EVENT_DISCONNECTED)
                             .met_by(cm.next_event(answered < reads ? patience : at_once));
  EXPECT_TRUE(answered == reads || ended) << answered << " answers, then " << next.symbol();
}

CASE(a_reset_fails_what_waits,
     should("When the peer resets the connection, a Send that was still waiting fails"),
     basis(ddp("6.2.2", "after a fatal error, outstanding requests complete in error")),
     on_the_wire) {
  constexpr uint64_t waiting = 0xfa11;
  const auto [cm, qp, wire] = connect_deep();
  const Buffer source = qp.buffer(pattern(long_size));
  clog(qp);
  require(qp.post(send(source).id(waiting)), "ibv_post_send");

  wire.send_reset();

  Completion last = qp.next_send_completion();
  while (last.arrived() && last.wr_id() != waiting) last = qp.next_send_completion();
  EXPECT_THAT(last, Failed());
}
