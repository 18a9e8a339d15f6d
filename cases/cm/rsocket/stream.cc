// A stream rsocket delivers every byte once and in order, however it is cut into calls.
#include "stream.h"

#include "conform/conform.h"

using namespace conform;

namespace {

const Parameter<size_t> length{{"1", 1}, {"2049", 2049}, {"many_buffers", 200001}};
const Parameter<StreamOptions> sizing{{"default", {.buffer_bytes = 0}},
                                      {"smallest", {.buffer_bytes = 2048, .queue_depth = 16}}};

auto start_collecting(const FarSocket& peer, size_t count) {
  return Peer::start([](Rsocket& it, size_t n) { return it.collect(n); }, peer, count);
}

}  // namespace

CASE(a_blocking_send_delivers_everything,
     must("A blocking rsend takes all its bytes, and the peer receives exactly those"),
     basis(like_sockets), needs(stream_rsockets), each(open_stream, length)) {
  const auto [socket, peer] = (*open_stream)({});
  const Bytes message = pattern(*length);
  const auto collecting = start_collecting(peer, message.size());

  EXPECT_THAT(rsend(socket, message.data(), message.size(), 0), Moved(message.size()));

  EXPECT_THAT(collecting.result(cm_patience), Yields(message));
}

CASE(sends_of_every_small_size_form_one_stream,
     must("More sends than the queues hold, each of another size, arrive as one unbroken stream"),
     basis(like_sockets), needs(stream_rsockets), each(sizing), deadline(60)) {
  constexpr size_t sends = 400;
  const auto [socket, peer] = connect_stream(*sizing);
  const Bytes all = pattern(sends * (sends + 1) / 2);
  const auto collecting = start_collecting(peer, all.size());

  for (size_t size = 1, at = 0; size <= sends; at += size++) {
    ASSERT_THAT(rsend(socket, &all[at], size, 0), Moved(size));
  }

  EXPECT_THAT(collecting.result(cm_patience), Yields(all));
}

CASE(a_short_receive_leaves_the_rest,
     must("rrecv into a buffer shorter than what has arrived leaves the rest for the next call"),
     basis(like_sockets), needs(stream_rsockets)) {
  const auto [socket, peer] = connect_stream();
  peer.send(pattern(100));
  SETUP_TRUE(socket.becomes(POLLIN));

  EXPECT_THAT(socket.receive(1), Yields(pattern(1)));

  EXPECT_THAT(socket.collect(99), Yields(pattern(100).slice(1, 99)));
}

CASE(the_two_directions_are_independent,
     must("An rsocket that can send no more still receives, and loses nothing in either direction"),
     basis(like_sockets), needs(stream_rsockets)) {
  const auto [socket, peer] = connect_stream();
  const Bytes outgoing = fill_up(socket);

  peer.send(pattern(5000, 1));

  EXPECT_THAT(socket.collect(5000), Yields(pattern(5000, 1)));
  EXPECT_TRUE(Yields(outgoing).met_by(peer.collect(outgoing.size())));
}

CASE(
    peeking_consumes_nothing,
    must(
        "MSG_PEEK shows the bytes that the next rrecv returns, also where the buffer wraps around"),
    basis(listed_flags), needs(stream_rsockets)) {
  constexpr size_t size = 1500;
  const auto [socket, peer] = connect_stream({.buffer_bytes = 4096});

  for (unsigned round = 0; round < 16; ++round) {
    peer.send(pattern(size, round));

    ASSERT_THAT(socket.peek(size), Yields(pattern(size, round)));
    ASSERT_THAT(socket.collect(size), Yields(pattern(size, round)));
  }
}

CASE(waitall_waits_for_the_whole_buffer,
     should("rrecv with MSG_WAITALL returns only when its buffer is full"), basis(like_sockets),
     needs(stream_rsockets)) {
  const Stream stream = connect_stream();
  stream.peer.send(pattern(40));
  SETUP_TRUE(stream.socket.becomes(POLLIN));

  const auto receiving =
      in_background([stream] { return stream.socket.receive(100, MSG_WAITALL); });

  ASSERT_TRUE(receiving.blocked());
  stream.peer.send(pattern(60, 1));
  ASSERT_TRUE(receiving.finished());
  EXPECT_THAT(receiving.result(), Yields(pattern(40) + pattern(60, 1)));
}
