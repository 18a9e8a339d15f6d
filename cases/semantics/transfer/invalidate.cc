// A Send with invalidate as a message. verbs/mw has what it does to a window.
#include "../../verbs/mw/binding.h"
#include "route.h"

using namespace conform;

namespace {

const Source like_a_send =
    man("ibv_wr_post.3", "the data moves as for a Send, and the key is invalid by the completion");
const Source names_the_key = man("ibv_poll_cq.3", "IBV_WC_WITH_INV marks the invalidated key");

Expectation<Completion> Invalidated(const Span& window, size_t length) {
  return {"a receive that names the window's key",
          [=](const Completion& got) -> std::optional<Mismatch> {
            if (auto wrong = Received(length).judge(got)) return wrong;
            if (!got.has_flag(IBV_WC_WITH_INV)) return Mismatch{"no IBV_WC_WITH_INV"};
            if (got.invalidated_rkey() != window.rkey) return Mismatch{"another key"};
            return std::nullopt;
          }};
}

}  // namespace

CASE(an_empty_message_invalidates,
     must("A Send with invalidate and no payload takes a receive, and ends the key's use"),
     basis(like_a_send,
           ibta("the rules on message sizes, quoted in public study notes on rxe",
                "a Send may have no payload"),
           rdmap("5.3", "every kind of Send may be empty")),
     needs(send_invalidate, rdma_read), each(through_srq)) {
  auto [qp, peer] = connect({.srq = *through_srq}, {});
  const Span window = lend(qp, pattern(128));
  const auto sink = qp.receive_into(pattern(8));
  const auto far_sink = peer.buffer(zeros(window.length));

  ASSERT_THAT(peer.post(send(no_sges).with_invalidate(window.rkey)), Accepted());

  ASSERT_THAT(peer.next_send_completion(), Succeeded(IBV_WC_SEND));
  ASSERT_THAT(qp.next_receive_completion(), Received(0));
  EXPECT_THAT(sink, Unchanged());
  ASSERT_THAT(peer.post(read(window, far_sink)), Accepted());
  EXPECT_THAT(peer.next_send_completion(), Failed());
  EXPECT_THAT(far_sink, Unchanged());
}

CASE(the_key_takes_no_room_from_the_payload,
     must("A gathered Send with invalidate that just fills its packets arrives whole"),
     basis(like_a_send, lists_are_concatenated), needs(send_invalidate),
     each(message_size(mtu, 2 * mtu))) {
  const size_t length = *message_size;
  auto [qp, peer] = connect({.send_sges = 2});
  const Span window = lend(qp, pattern(128));
  const auto sink = qp.receive_into(zeros(length));
  const Spans source{peer.buffer(pattern(9, 1)), peer.buffer(pattern(length - 9, 2))};

  ASSERT_THAT(peer.post(send(source).with_invalidate(window.rkey)), Accepted());

  ASSERT_THAT(peer.next_send_completion(), Succeeded(IBV_WC_SEND));
  ASSERT_THAT(qp.next_receive_completion(), Received(length));
  EXPECT_THAT(sink, Holds(pattern(9, 1) + pattern(length - 9, 2)));
}

CASE(each_message_names_its_own_key,
     must("Of Sends posted together, each receive names its own Send's key, or none"),
     basis(names_the_key), needs(send_invalidate), each(both_apis)) {
  auto [qp, peer] = connect(rc);
  const std::array windows{lend(qp, pattern(128)), lend(qp, pattern(128))};
  const Request message = send(peer.buffer(pattern(8)));
  for (int i = 0; i < 3; ++i) qp.receive_into(zeros(8));

  ASSERT_THAT(peer.post(message.with_invalidate(windows[1].rkey), message,
                        message.with_invalidate(windows[0].rkey)),
              Accepted());

  EXPECT_THAT(qp.next_receive_completion(), Invalidated(windows[1], 8));
  const Completion plain = qp.next_receive_completion();
  ASSERT_THAT(plain, Received(8));
  EXPECT_FALSE(plain.has_flag(IBV_WC_WITH_INV));
  EXPECT_THAT(qp.next_receive_completion(), Invalidated(windows[0], 8));
}

CASE(a_fence_lets_the_read_finish,
     must("A fenced Send with invalidate lets an earlier Read through the same key finish"),
     basis(man("ibv_wr_post.3", "a fenced request does not start before earlier work completes"),
           iwarp_verbs("8.2.2.1", "a key that was read through is invalidated behind a fence")),
     needs(send_invalidate, rdma_read)) {
  auto [qp, peer] = connect(rc);
  const Span window = lend(qp, pattern(128));
  const auto far_sink = peer.buffer(zeros(window.length));
  qp.receive_into(zeros(8));

  ASSERT_THAT(peer.post(read(window, far_sink),
                        send(peer.buffer(pattern(8))).with_invalidate(window.rkey).fenced()),
              Accepted());

  ASSERT_THAT(peer.next_send_completion(), Succeeded(IBV_WC_RDMA_READ));
  ASSERT_THAT(peer.next_send_completion(), Succeeded(IBV_WC_SEND));
  EXPECT_THAT(qp.next_receive_completion(), Received(8));
  EXPECT_THAT(far_sink, Holds(pattern(window.length)));
}
