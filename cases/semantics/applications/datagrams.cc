// What the datagram transports of applications take for granted.
#include <netinet/in.h>

#include "conform/conform.h"
#include "sources.h"

using namespace conform;

CASE(a_datagram_joins_inline_buffers,
     should("A datagram is made of an inline header and an inline payload, which may be empty"),
     basis(ucx("ud_verbs.c:107", "every short message is sent as these two entries")),
     needs(inline_data)) {
  constexpr size_t header_bytes = 16;
  auto [qp, peer] = connect({.type = ud, .send_sges = 2, .inline_bytes = small_inline_bytes});
  const Buffer header = Buffer::unregistered(pattern(header_bytes));
  const Buffer payload = Buffer::unregistered(pattern(small_inline_bytes - header_bytes, 1), 3);
  const auto unregistered = [](const Buffer& buffer, size_t length) {
    return Span{reinterpret_cast<uintptr_t>(buffer.data()), static_cast<uint32_t>(length)};
  };

  for (const size_t length : {payload.size(), size_t{1}, size_t{0}}) {
    const Bytes message = header.bytes() + payload.bytes().slice(0, length);
    const auto sink = peer.receive_into(zeros(message.size()));
    ASSERT_THAT(
        qp.post(
            send({unregistered(header, header_bytes), unregistered(payload, length)}).inlined()),
        Accepted());

    ASSERT_THAT(peer.next_receive_completion(), Received(ud_header_bytes + message.size()));
    EXPECT_THAT(sink, Holds(message));
  }
}

CASE(a_qkey_of_zero_is_a_key, should("UD QPs whose Q_Key is 0 exchange datagrams"),
     basis(open_mpi("btl_openib_connect_udcm.c:957 and 1647",
                    "connections are set up through QPs with that key"))) {
  auto [qp, peer] = connect({.type = ud, .qkey = 0});

  EXPECT_THAT(send_one(qp, peer), Delivered());
  EXPECT_THAT(send_one(peer, qp), Delivered());
}

CASE(the_service_level_tells_ipv4_from_ipv6,
     should("On RoCE, the low three bits of a datagram's `sl` are 2 exactly if it came over IPv4, "
            "as on ConnectX cards"),
     basis(ucx("ud_iface.h:426",
               "they say how much of the header is the destination's address, "
               "and a datagram for another address is dropped")),
     needs(roce)) {
  auto [qp, peer] = connect(ud);
  const bool over_ipv4 =
      device().gid().type == IBV_GID_TYPE_ROCE_V2 &&
      IN6_IS_ADDR_V4MAPPED(reinterpret_cast<const in6_addr*>(device().gid().gid.raw));

  const Delivery delivery = send_one(peer, qp);
  SETUP_THAT(delivery, Delivered());

  const bool says_ipv4 = (delivery.received.raw().sl & 7) == 2;
  EXPECT_EQ(says_ipv4, over_ipv4);
}
