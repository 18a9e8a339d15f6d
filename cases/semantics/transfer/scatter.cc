// Scatter lists of receives.
#include "pieces.h"
#include "route.h"

using namespace conform;

namespace {

const Source scatters =
    man("ibv_post_recv.3", "a message is placed in the buffers of a scatter list");

}  // namespace

CASE(unequal_entries_are_filled_in_list_order,
     must("A Send fills unequal entries in the order of the list, and not the gaps between them"),
     basis(scatters, lists_are_concatenated), each(through_srq, message_size(20, 3 * mtu))) {
  const Pieces pieces = Pieces::apart({7, *message_size - 8, 1});
  const Connection connection = connect({}, {.receive_sges = 3, .srq = *through_srq});
  const Route route(connection, IBV_WR_SEND, pieces.room());
  const Span source = route.source().slice(0, pieces.total());

  ASSERT_THAT(connection.qp.post(route.request(source, pieces.in(route.sink()))), Accepted());

  ASSERT_THAT(route.completions(), Moved(pieces.total()));
  EXPECT_THAT(route.landed(), Holds(pieces.scattered(pattern(pieces.total()), pieces.room())));
}

CASE(a_message_may_end_anywhere_in_the_list,
     must("A Send that ends within, or at the end of, any entry fills the list up to there"),
     basis(scatters, counts_the_bytes), each(qp_type(rc, uc))) {
  const Pieces pieces = Pieces::apart({40, 50, 60});
  const Connection connection = connect({.type = *qp_type, .receive_sges = 3});
  const Route route(connection, IBV_WR_SEND, pieces.room());

  for (const size_t length : {39, 40, 41, 89, 90, 91, 149}) {
    const Span source = route.source().slice(0, length);
    route.clear_sink();
    ASSERT_THAT(connection.qp.post(route.request(source, pieces.in(route.sink()))), Accepted());
    ASSERT_THAT(route.completions(), Moved(length)) << length << " bytes";
    ASSERT_THAT(pieces.gathered_from(route.landed().now).slice(0, length), Holds(pattern(length)))
        << length << " bytes";
  }
}

CASE(the_two_lists_are_cut_differently,
     must("A gather list and a scatter list that are cut at different places carry the same bytes"),
     basis(scatters, lists_are_concatenated), each(qp_type(rc, uc))) {
  const size_t packet = device().mtu();
  const Pieces from = Pieces::apart({5, 2 * packet, packet - 4});
  const Pieces to = Pieces::apart({packet, packet + 7, packet - 6});
  const Connection connection = connect({.type = *qp_type, .send_sges = 3, .receive_sges = 3});
  const Route route(connection, IBV_WR_SEND, from.room());

  ASSERT_THAT(connection.qp.post(route.request(from.in(route.source()), to.in(route.sink()))),
              Accepted());

  ASSERT_THAT(route.completions(), Moved(from.total()));
  EXPECT_THAT(route.landed(),
              Holds(to.scattered(from.gathered_from(pattern(from.room())), from.room())));
}

CASE(every_list_length,
     must("Scatter lists of every length up to the queue's limit are filled, the longest first"),
     basis(scatters,
           man("ibv_create_qp.3", "max_recv_sge is the most entries that a receive may have")),
     each(through_srq)) {
  const ibv_device_attr limits = Peer::run([] { return device().attr; });
  const uint32_t most =
      long_list(*through_srq ? std::min(limits.max_sge, limits.max_srq_sge) : limits.max_sge);
  const size_t room = Pieces::growing(most).room();
  const Connection connection =
      connect({}, {.receive_depth = 2, .receive_sges = most, .srq = *through_srq});
  const Route route(connection, IBV_WR_SEND, room);

  for (size_t count = most; count > 0; --count) {
    const Pieces pieces = Pieces::growing(count);
    const Span source = route.source().slice(0, pieces.total());
    route.clear_sink();
    ASSERT_THAT(connection.qp.post(route.request(source, pieces.in(route.sink()))), Accepted());
    ASSERT_THAT(route.completions(), Moved(pieces.total())) << count << " entries";
    ASSERT_THAT(route.landed(), Holds(pieces.scattered(pattern(pieces.total()), room)))
        << count << " entries";
  }
}

CASE(each_entry_has_its_own_region,
     must("One receive can spread a message over several regions, each under its own lkey"),
     basis(scatters, man("ibv_post_recv.3", "every entry carries an lkey"))) {
  auto [qp, peer] = connect({.receive_sges = 3});
  const auto first = peer.buffer(zeros(70));
  const auto second = peer.buffer(zeros(130));
  const auto third = peer.buffer(zeros(100));
  ASSERT_THAT(peer.post(receive({first, second, third})), Accepted());

  ASSERT_THAT(qp.post(send(qp.buffer(pattern(300)))), Accepted());

  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_SEND));
  ASSERT_THAT(peer.next_receive_completion(), Received(300));
  EXPECT_THAT(first.bytes() + second.bytes() + third.bytes(), Holds(pattern(300)));
}
