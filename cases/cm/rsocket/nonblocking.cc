// Stream rsockets that do not wait.
#include "../connect/refusal.h"
#include "conform/conform.h"
#include "stream.h"

using namespace conform;

namespace {

const Parameter<int> call_flags{{"msg_dontwait", MSG_DONTWAIT}, {"o_nonblock", 0}};

Stream stream_that_does_not_wait() {
  Stream stream = connect_stream();
  if (*call_flags == 0) stream.socket.make_nonblocking();
  return stream;
}

// Set-up: returns the cause if the attempt has failed already.
int start_connecting(const Rsocket& socket, const Address& destination) {
  socket.make_nonblocking();
  const Status status = socket.connect(destination);
  return status.ok() || status.error() == EINPROGRESS ? 0 : status.error();
}

}  // namespace

CASE(an_empty_stream_gives_eagain,
     must("A non-blocking rrecv fails with EAGAIN until bytes arrive, and then returns them"),
     basis(listed_flags), needs(stream_rsockets), each(call_flags)) {
  const auto [socket, peer] = stream_that_does_not_wait();

  EXPECT_THAT(socket.receive(1, *call_flags), StopsWith(EAGAIN));

  peer.send(pattern(1, 1));
  SETUP_TRUE(socket.becomes(POLLIN));
  EXPECT_THAT(socket.receive(1, *call_flags), Yields(pattern(1, 1)));
}

CASE(a_full_stream_gives_eagain,
     must("Non-blocking rsends to an idle peer end in EAGAIN, and what they counted arrives"),
     basis(listed_flags), needs(stream_rsockets), each(call_flags)) {
  const auto [socket, peer] = stream_that_does_not_wait();
  const Bytes plenty = pattern(size_t{1} << 18);
  size_t taken = 0;
  Transfer last;

  do {
    taken += last.count;
    last = rsend(socket, plenty.data() + taken, plenty.size() - taken, *call_flags);
  } while (last.count > 0);

  ASSERT_THAT(last, StopsWith(EAGAIN));
  EXPECT_TRUE(Yields(plenty.slice(0, taken)).met_by(peer.collect(taken)));
}

CASE(clearing_the_flag_makes_calls_wait_again,
     must("rfcntl reports O_NONBLOCK, and once that is cleared rrecv waits for bytes"),
     basis(listed_flags), needs(stream_rsockets)) {
  const Stream stream = connect_stream();
  stream.socket.make_nonblocking();
  EXPECT_EQ(rfcntl(stream.socket, F_GETFL) & O_NONBLOCK, O_NONBLOCK);

  ASSERT_THAT(rfcntl(stream.socket, F_SETFL, 0), Succeeds());

  EXPECT_EQ(rfcntl(stream.socket, F_GETFL) & O_NONBLOCK, 0);
  const auto receiving = in_background([stream] { return stream.socket.receive(1); });
  ASSERT_TRUE(receiving.blocked());
  stream.peer.send(pattern(1, 1));
  ASSERT_TRUE(receiving.finished());
  EXPECT_THAT(receiving.result(), Yields(pattern(1, 1)));
}

CASE(an_idle_listener_gives_eagain,
     must("A non-blocking raccept fails with EAGAIN until a client has connected"),
     basis(listed_flags), needs(stream_rsockets)) {
  const Rsocket listener = stream_listener();
  listener.make_nonblocking();

  EXPECT_THAT(Rsocket(raccept(listener, nullptr, nullptr)).status(), FailsWith(EAGAIN));

  FarSocket::connected(listener.name());
  ASSERT_TRUE(listener.becomes(POLLIN));
  EXPECT_THAT(Rsocket(raccept(listener, nullptr, nullptr)).status(), Succeeds());
}

CASE(a_connect_completes_in_the_background,
     must("A non-blocking rconnect ends with the rsocket writable, no SO_ERROR, and connected"),
     basis(listed_flags, like_sockets), needs(stream_rsockets)) {
  const auto listener = FarSocket::listening();
  const Rsocket socket = stream_socket();

  ASSERT_EQ(errno_symbol(start_connecting(socket, listener.name())), errno_symbol(0));

  ASSERT_TRUE(socket.becomes(POLLOUT, cm_patience));
  EXPECT_EQ(socket.get(SOL_SOCKET, SO_ERROR), 0);
  const FarSocket peer = listener.accept();
  EXPECT_THAT(socket.send(pattern(10)), Moved(10));
  EXPECT_THAT(peer.collect(10), Yields(pattern(10)));
}

CASE(a_refusal_shows_in_so_error,
     should("A non-blocking rconnect that is refused reports ECONNREFUSED, and only once"),
     basis(man("rsocket.7", "SO_ERROR is supported"), like_sockets), needs(stream_rsockets)) {
  const Rsocket socket = stream_socket();
  const int at_the_call = start_connecting(socket, deaf_address());

  ASSERT_TRUE(socket.becomes(POLLOUT | POLLERR, cm_patience));

  const int pending = socket.get(SOL_SOCKET, SO_ERROR);
  EXPECT_EQ(errno_symbol(at_the_call != 0 ? at_the_call : pending), "ECONNREFUSED");
  EXPECT_EQ(socket.get(SOL_SOCKET, SO_ERROR), 0);
}

CASE(a_late_refusal_shows_in_so_error,
     should("SO_ERROR gives the cause when a peer refuses after rconnect has returned"),
     basis(man("rsocket.7", "SO_ERROR is supported"), like_sockets), needs(stream_rsockets)) {
  const auto server = CmPeer::listening();
  const Rsocket socket = stream_socket();
  SETUP_EQ(start_connecting(socket, server.address()), 0);
  require_cm_event(server.next_event(), RDMA_CM_EVENT_CONNECT_REQUEST);

  require(server.reject(), "rdma_reject");

  ASSERT_TRUE(socket.becomes(POLLOUT | POLLERR, cm_patience));
  EXPECT_NE(socket.get(SOL_SOCKET, SO_ERROR), 0);
}
