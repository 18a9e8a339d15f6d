// Ids that are destroyed at every moment of each step, while the kernel still works on that step.
// The other end's calls may then fail, so their results are not judged.
#include "../../semantics/races/race.h"
#include "../datagram/service.h"
#include "../multicast/member.h"
#include "handshake.h"

using namespace conform;

namespace {

const Source cancels =
    man("rdma_destroy_id.3", "destroying an id cancels its outstanding asynchronous operations");
const Source any_time = practice("either end of a connection may give up at any moment");

enum class Answer { accept, reject, destroy };
const Parameter<Answer> answer{
    {"accept", Answer::accept}, {"reject", Answer::reject}, {"destroy", Answer::destroy}};

const QpOptions small{.send_depth = 8, .receive_depth = 2, .one_cq = true};

// Both ends are here, and the server has the request and a QP for it.
struct Call : Handshake<CmEndpoint, CmEndpoint> {
  explicit Call(const CmEndpoint& listening) : Handshake(listening, small) {
    request();
    server_qp(small);
  }

  // The two ends change places every other round.
  std::pair<CmEndpoint, CmEndpoint> ends(const Round& round) const {
    return round.number / 2 % 2 == 0 ? std::pair(client, server) : std::pair(server, client);
  }
};

Action leaving(const CmEndpoint& end) {
  return [id = end.id()] { ASSERT_THAT(id.destroy(), Succeeds()); };
}

void expect_service_from(const CmEndpoint& server) {
  Handshake<CmEndpoint, CmEndpoint> link(server, small);
  ASSERT_THAT(link.client.connect(), Succeeds());
  ASSERT_THAT(server.next_event(), Reports(RDMA_CM_EVENT_CONNECT_REQUEST));
  link.server_qp(small);
  ASSERT_THAT(server.accept(), Succeeds());
  EXPECT_THAT(link.client.next_event(), Reports(RDMA_CM_EVENT_ESTABLISHED));
  EXPECT_THAT(server.next_event(), Reports(RDMA_CM_EVENT_ESTABLISHED));
}

}  // namespace

CASE(an_id_goes_as_it_resolves,
     should("An id can be destroyed at any moment of resolving its address or its route, and "
            "leaves no event"),
     basis(cancels, any_time), needs(connection_manager)) {
  const auto channel = create_event_channel();
  const Address destination = far_address();

  in_rounds([&](const Round& round) {
    const auto id = bound_id(channel);
    if (round.number % 2 == 0) {
      require(rdma_resolve_addr(id, nullptr, destination.get(), resolve_timeout()),
              "rdma_resolve_addr");
    } else {
      resolve_address(id, destination);
      require(rdma_resolve_route(id, resolve_timeout()), "rdma_resolve_route");
    }
    round.pause();

    ASSERT_THAT(id.destroy(), Succeeds());
    ASSERT_FALSE(readable(channel->fd, at_once));
  });
}

CASE(a_client_goes_as_it_is_turned_away,
     should("A client can be destroyed at any moment of a request to a port where nobody listens"),
     basis(cancels, any_time), needs(rc_qp, one_process)) {
  const auto silent = bound_id(create_event_channel());

  in_rounds([&](const Round& round) {
    const auto client = CmEndpoint::resolved(local_address(silent));
    client.create_qp(small);
    client.connect();
    round.pause();

    ASSERT_THAT(client.id().destroy(), Succeeds());
  });

  expect_service_from(CmEndpoint::listening());
}

CASE(a_client_goes_as_it_is_answered,
     should("A client can be destroyed at any moment of the server's answer, and the listener "
            "goes on"),
     basis(cancels, any_time), needs(rc_qp, one_process), each(answer)) {
  const auto server = CmEndpoint::listening();

  in_rounds([&](const Round& round) {
    const Call call(server);

    round.race(leaving(call.client), [&] {
      if (*answer == Answer::accept) server.accept();
      if (*answer == Answer::reject) server.reject();
      leaving(server)();
    });
  });

  expect_service_from(server);
}

CASE(a_listener_goes_as_a_request_comes,
     should("A listener can be destroyed at any moment of a request's arrival"),
     basis(cancels, any_time), needs(rc_qp, one_process)) {
  in_rounds([](const Round& round) {
    const auto server = CmEndpoint::listening();
    const auto client = CmEndpoint::resolved(server.address());
    client.create_qp(small);

    round.race([&] { client.connect(); },
               [&] { ASSERT_THAT(server.listener().destroy(), Succeeds()); });

    ASSERT_THAT(client.id().destroy(), Succeeds());
  });

  expect_service_from(CmEndpoint::listening());
}

CASE(both_ends_go_at_once,
     should("The two ids of a connection can be destroyed at the same moment"),
     basis(cancels, any_time), needs(rc_qp, one_process)) {
  const auto server = CmEndpoint::listening();

  in_rounds([&](const Round& round) {
    Call call(server);
    call.accept();

    round.race(leaving(call.client), leaving(server));
  });

  expect_service_from(server);
}

CASE(an_id_goes_as_the_other_disconnects,
     should("An id can be destroyed at any moment of a disconnection, whichever end began it"),
     basis(cancels, any_time), needs(rc_qp, one_process)) {
  const auto server = CmEndpoint::listening();

  in_rounds([&](const Round& round) {
    Call call(server);
    call.accept();
    const auto ends = call.ends(round);

    round.race(leaving(ends.first), [&] {
      ends.second.disconnect();
      round.pause();
      leaving(ends.second)();
    });
  });

  expect_service_from(server);
}

CASE(a_connection_goes_with_its_pipe_full,
     should("Both ids can be destroyed at any moment while megabytes of Writes wait to be sent"),
     basis(cancels, any_time), needs(rc_qp, one_process)) {
  const auto server = CmEndpoint::listening();
  constexpr size_t length = 512 << 10;

  in_rounds([&](const Round& round) {
    Call call(server);
    call.accept();
    const Request one = write(call.client_qp.buffer(zeros(length), {.untouched = true}),
                              call.server_qp().expose(zeros(length), {.untouched = true}));
    require(call.client_qp.post(std::vector(8, one)), "ibv_post_send");

    round.race(leaving(call.client), leaving(server));
  });

  expect_service_from(server);
}

CASE(a_lookup_goes_as_it_is_answered,
     should("Both ids of a datagram service's lookup can be destroyed at any moment of its answer"),
     basis(cancels, any_time), needs(datagram_service, one_process)) {
  const auto server = CmEndpoint::listening({.space = RDMA_PS_UDP});
  const QueuePair service(ud);

  in_rounds([&](const Round& round) {
    const auto client = CmEndpoint::resolved(server.address(), {.space = RDMA_PS_UDP});
    require(client.connect(), "rdma_connect");
    ASSERT_THAT(server.next_event(), Reports(RDMA_CM_EVENT_CONNECT_REQUEST));

    round.race(leaving(client), [&] {
      server.accept({.qp_num = service.number()});
      leaving(server)();
    });
  });
}

CASE(an_id_moves_as_its_event_comes,
     should("Whenever an id moves to another channel, the event under way arrives there once"),
     basis(man("rdma_migrate_id.3", "pending events move to the new channel with their id")),
     needs(connection_manager)) {
  const std::array channels{create_event_channel(), create_event_channel()};
  const Address destination = far_address();

  in_rounds([&](const Round& round) {
    const auto id = bound_id(channels[0]);
    require(rdma_resolve_addr(id, nullptr, destination.get(), resolve_timeout()),
            "rdma_resolve_addr");
    round.pause();

    ASSERT_THAT(rdma_migrate_id(id, channels[1]), Succeeds());

    ASSERT_THAT(next_cm_event(channels[1]), Reports(RDMA_CM_EVENT_ADDR_RESOLVED));
    for (const auto& channel : channels) ASSERT_FALSE(readable(channel->fd, at_once));
  });
}

CASE(members_join_leave_and_go_at_once,
     should("Threads can each join one group, and leave it or destroy their id at any moment of "
            "the join"),
     basis(cancels, man("rdma_leave_multicast.3", "leaving cancels a join that is under way")),
     needs(datagram_service, multicast)) {
  const auto channel = create_event_channel();
  const Address group = multicast_group();
  const auto member = [&](bool leaves) {
    return [&, leaves, number = 0]() mutable {
      const auto id = create_id(channel, RDMA_PS_UDP);
      bind_here(id, group.family());
      ASSERT_THAT(rdma_join_multicast(id, group.get(), nullptr), Succeeds());
      Round{++number}.pause();
      if (leaves) {
        ASSERT_THAT(rdma_leave_multicast(id, group.get()), Succeeds());
      }
      ASSERT_THAT(id.destroy(), Succeeds());
    };
  };

  all_at_once({member(true), member(true), member(false), member(false)});

  EXPECT_FALSE(readable(channel->fd, at_once));
}
