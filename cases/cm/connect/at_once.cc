// Many ids at work at once, from several threads.
#include "../datagram/service.h"
#include "handshake.h"

using namespace conform;

namespace {

const Source threads =
    practice("servers and their clients call librdmacm from many threads at once");

constexpr size_t thread_count = 4;

const Parameter<rdma_port_space> space{{"tcp", RDMA_PS_TCP, {rc_qp}},
                                       {"udp", RDMA_PS_UDP, {datagram_service}}};

// Runs `work(thread)` on each thread, and waits for all of them.
void on_all_threads(const std::function<void(size_t)>& work) {
  std::vector<BackgroundCall> calls;
  for (size_t thread = 0; thread < thread_count; ++thread) {
    calls.push_back(in_background([work, thread] { work(thread); }));
  }
  for (const BackgroundCall& call : calls) ASSERT_TRUE(call.finished(2 * cm_patience));
  for (const BackgroundCall& call : calls) call.join();
}

// These QPs carry nothing. With larger queues, dozens of them would test the device's resources.
QpOptions idle_qp() {
  return {.type = *space == RDMA_PS_UDP ? ud : rc,
          .send_depth = 2,
          .receive_depth = 2,
          .cq_entries = 8,
          .one_cq = true};
}

// Clients with QPs, ready to connect. Each sends its index as its private data.
struct Crowd {
  Crowd(const Address& server, size_t count) {
    while (clients.size() < count) {
      clients.push_back(CmEndpoint::resolved(server, {.space = *space}));
      clients.back().create_qp(idle_qp());
    }
  }

  void connect_all() const {
    on_all_threads([all = clients](size_t thread) {
      for (size_t i = thread; i < all.size(); i += thread_count) {
        require(all[i].connect({.private_data = {static_cast<uint8_t>(i)}}), "rdma_connect");
      }
    });
  }

  std::vector<CmEndpoint> clients;
};

CmEndpoint roomy_listener() { return CmEndpoint::listening({.space = *space, .backlog = 64}); }

// The ids of the requests, by their clients' indices, each with a QP.
std::vector<Owned<rdma_cm_id>> requests_of(const CmEndpoint& server, size_t count) {
  std::vector<Owned<rdma_cm_id>> ids(count);
  for (size_t i = 0; i < count; ++i) {
    const CmEvent event = server.next_event();
    ASSERT_THAT(event, Reports(RDMA_CM_EVENT_CONNECT_REQUEST));
    server.create_qp(idle_qp());
    const size_t index = event.private_data.at(0);
    ASSERT_TRUE(index < count && !ids[index].get());
    ids[index] = server.id();
  }
  return ids;
}

Status answer(rdma_cm_id* id, size_t index, bool accept) {
  const CmParameters reply{.private_data = {static_cast<uint8_t>(index + 1)}};
  rdma_conn_param parameters = reply.conn_param();
  return accept ? rdma_accept(id, &parameters) : rdma_reject(id, nullptr, 0);
}

}  // namespace

CASE(each_request_gets_its_own_answer,
     should("Requests made at once, then accepted and rejected from several threads, each get "
            "their own answer"),
     basis(threads), needs(connection_manager, one_process), each(space)) {
  constexpr size_t count = 16;
  const CmEndpoint server = roomy_listener();
  const Crowd crowd(server.address(), count);
  crowd.connect_all();
  const auto requests = requests_of(server, count);

  on_all_threads([requests](size_t thread) {
    for (size_t i = thread; i < count; i += thread_count) {
      require(answer(requests[i], i, i % 3 != 0), "the answer");
    }
  });

  for (size_t i = 0; i < count; ++i) {
    const CmEvent event = crowd.clients[i].next_event();
    if (i % 3 == 0) {
      ASSERT_THAT(event, ReportsFailureToConnect());
    } else {
      ASSERT_THAT(event, Reports(RDMA_CM_EVENT_ESTABLISHED));
      ASSERT_THAT(event, Carries({static_cast<uint8_t>(i + 1)}));
    }
  }
}

CASE(requests_are_dropped_while_others_arrive,
     should("Threads that destroy unanswered requests while new ones arrive leave every client "
            "with a refusal"),
     basis(threads), needs(connection_manager, one_process), each(space)) {
  constexpr size_t count = 8;
  const CmEndpoint server = roomy_listener();
  const Crowd first(server.address(), count), second(server.address(), count);
  first.connect_all();
  const auto requests = requests_of(server, count);

  const auto arriving = in_background([clients = second.clients] {
    for (size_t i = 0; i < count; ++i) {
      require(clients[i].connect({.private_data = {static_cast<uint8_t>(i)}}), "rdma_connect");
    }
  });
  on_all_threads([requests](size_t thread) {
    for (size_t i = thread; i < count; i += thread_count) {
      require(requests[i].destroy(), "rdma_destroy_id");
    }
  });

  arriving.join(cm_patience);
  for (const auto& id : requests_of(server, count)) require(answer(id, 0, false), "rdma_reject");
  for (const Crowd* crowd : {&first, &second}) {
    for (const auto& client : crowd->clients)
      ASSERT_THAT(client.next_event(), ReportsFailureToConnect());
  }
}

// Whether a request is pending at a move is a matter of chance, so migrate_connections.cc judges
// what becomes of such a request.
CASE(a_listener_moves_while_requests_arrive,
     should("A listener that has moved between two channels while requests arrived still gets the "
            "next one"),
     basis(threads, man("rdma_migrate_id.3", "pending events move to the new channel")),
     needs(connection_manager, one_process), each(space)) {
  constexpr size_t count = 8;
  const CmEndpoint server = roomy_listener();
  const auto other_channel = create_event_channel();
  const Crowd crowd(server.address(), count);

  const auto moving = in_background([server, other_channel] {
    for (int i = 0; i < 20; ++i) {
      require(rdma_migrate_id(server.listener(), other_channel), "rdma_migrate_id");
      require(rdma_migrate_id(server.listener(), server.channel()), "rdma_migrate_id");
    }
  });
  crowd.connect_all();

  moving.join(cm_patience);
  const CmEndpoint latecomer = Crowd(server.address(), 1).clients.front();
  require(latecomer.connect({.private_data = {count}}), "rdma_connect");
  for (size_t index = 0; index != count;) {
    const CmEvent event = server.next_event();
    ASSERT_THAT(event, Reports(RDMA_CM_EVENT_CONNECT_REQUEST));
    index = event.private_data.at(0);
    require(answer(server.id(), 0, false), "rdma_reject");
  }
  EXPECT_THAT(latecomer.next_event(), ReportsFailureToConnect());
}

CASE(threads_get_ports_of_their_own,
     should("Ids that several threads bind to port 0 at once all get different ports"),
     basis(threads), needs(connection_manager)) {
  const auto channel = create_event_channel();
  std::vector<Owned<rdma_cm_id>> ids;
  while (ids.size() < 10 * thread_count) ids.push_back(create_id(channel));

  on_all_threads([ids, here = device().ip_address()](size_t thread) {
    for (size_t i = thread; i < ids.size(); i += thread_count) {
      require(rdma_bind_addr(ids[i], here.get()), "rdma_bind_addr");
    }
  });

  std::set<uint16_t> ports;
  for (const auto& id : ids) ports.insert(local_address(id).port());
  EXPECT_EQ(ports.size(), ids.size());
}

CASE(ids_come_and_go_on_one_channel,
     should("Threads that create, resolve and destroy ids on one channel leave it no stale event"),
     basis(threads, man("rdma_destroy_id.3", "cancels any operation that is outstanding")),
     needs(connection_manager)) {
  const auto channel = create_event_channel();
  const auto keeper = bound_id(channel);

  on_all_threads([channel, here = device().ip_address(), there = far_address()](size_t /*thread*/) {
    for (int i = 0; i < 12; ++i) {
      rdma_cm_id* id = nullptr;
      require(rdma_create_id(channel, &id, nullptr, RDMA_PS_TCP), "rdma_create_id");
      require(rdma_resolve_addr(id, here.get(), there.get(), resolve_timeout()),
              "rdma_resolve_addr");
      require(rdma_destroy_id(id), "rdma_destroy_id");
    }
  });

  ASSERT_FALSE(readable(channel->fd, at_once));
  start_resolving(keeper);
  EXPECT_TRUE(next_cm_event(channel).raw.id == keeper.get());
}

CASE(one_of_several_rival_answers_wins,
     should("Of several threads that reject one request at once, one succeeds, and the client is "
            "told once"),
     basis(threads), needs(connection_manager, rc_qp, ib_or_roce)) {
  const Incoming link;
  link.request();
  const auto successes = std::make_shared<std::atomic<int>>(0);

  on_all_threads([id = link.server.id(), successes](size_t /*thread*/) {
    if (rdma_reject(id, nullptr, 0) == 0) ++*successes;
  });

  EXPECT_EQ(successes->load(), 1);
  EXPECT_THAT(link.client.next_event(), Reports(RDMA_CM_EVENT_REJECTED));
  EXPECT_THAT(link.client.next_event(at_once), NoCmEvent());
}
