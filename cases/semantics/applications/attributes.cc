// Attributes that applications give without asking whether the device has a use for them.
#include <algorithm>

#include "conform/conform.h"
#include "sources.h"

using namespace conform;

namespace {

// Connects a new QP to a new peer, with one change to each of this end's transitions.
template <class Change>
Connection connect_with(const QpOptions& options, Change change) {
  const Connection link{QueuePair(options), Peer(options)};
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    Transition transition = transition_to(state, options, link.peer.address());
    change(transition.attr);
    ASSERT_THAT(transition.apply(link.qp), Succeeds()) << "the move to " << symbol(state);
  }
  link.peer.advance(IBV_QPS_RTS, link.qp.address());
  return link;
}

// The peer writes to this end.
void expect_a_write_to_land(const Connection& link, const Buffer& target) {
  const auto& [qp, peer] = link;
  require(peer.post(write(peer.buffer(pattern(target.size())), target)), "ibv_post_send");
  ASSERT_THAT(peer.next_send_completion(), Succeeded(IBV_WC_RDMA_WRITE));
  ASSERT_THAT(send_one(peer, qp), Delivered());
  EXPECT_THAT(target, Holds(pattern(target.size())));
}

}  // namespace

CASE(a_qp_takes_the_local_write_flag,
     should("A QP whose access flags include IBV_ACCESS_LOCAL_WRITE connects, and keeps its remote "
            "rights"),
     basis(ucx("rc_iface.c:821", "the flag is given in the move to INIT"),
           ceph("Infiniband.cc:282", "the same"),
           perftest("perftest_resources.c:2542", "the same")),
     needs(ib_or_roce)) {
  const Connection link = connect_with({}, [](ibv_qp_attr& attr) {
    attr.qp_access_flags = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
  });

  expect_a_write_to_land(link, link.qp.expose(zeros(64)));
}

CASE(a_qp_takes_the_atomic_right_on_any_device,
     should("A QP may be given IBV_ACCESS_REMOTE_ATOMIC whether or not the device has atomics"),
     basis(ucx("rc_iface.c:824", "every RC QP gets the right"),
           nccl("connect.cc:1226", "every receiving QP gets the right")),
     needs(ib_or_roce)) {
  const Connection link =
      connect_with({}, [](ibv_qp_attr& attr) { attr.qp_access_flags |= IBV_ACCESS_REMOTE_ATOMIC; });

  expect_a_write_to_land(link, link.qp.expose(zeros(64)));
}

CASE(a_region_takes_every_right_on_any_device,
     should("Memory may be registered for remote Reads, Writes and atomics whether or not the "
            "device has them, and then takes a message"),
     basis(ucx("ib_md.h:24", "every region gets all three rights"), nccl("reg.cc:29", "the same"),
           libfabric("verbs_mr.c:257", "the same, for the cache of regions")),
     each(qp_type(rc, ud))) {
  auto [qp, peer] = connect(*qp_type);
  const Buffer memory = Buffer::unregistered(zeros(qp.header_bytes() + 64));

  const auto mr = own(ibv_reg_mr(qp.pd(), memory.data(), memory.size(),
                                 IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
                                     IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC));
  ASSERT_THAT(mr, Succeeds());

  require(qp.post(receive(span_of(mr))), "ibv_post_recv");
  require(peer.post(send(peer.buffer(pattern(64)))), "ibv_post_send");
  ASSERT_THAT(qp.next_receive_completion(), Received(memory.size()));
  EXPECT_THAT(memory.bytes().slice(qp.header_bytes(), 64), Holds(pattern(64)));
}

CASE(max_qp_rd_atom_serves_both_directions,
     should("A QP takes max_qp_rd_atom as max_rd_atomic too, although max_qp_init_rd_atom is the "
            "limit for that"),
     basis(ucx("rc_verbs_iface.c:288 and rc_iface.c:892", "one number is used for both depths"),
           perftest("perftest_parameters.c:2007", "the same")),
     needs(ib_or_roce, rdma_read)) {
  auto [qp, peer] = connect_with({}, [](ibv_qp_attr& attr) {
    attr.max_rd_atomic = attr.max_dest_rd_atomic = std::min(device().attr.max_qp_rd_atom, 255);
  });
  const Buffer sink = qp.buffer(zeros(128));

  require(qp.post(read(peer.expose(pattern(128)), sink)), "ibv_post_send");

  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_READ));
  EXPECT_THAT(sink, Holds(pattern(128)));
}

CASE(a_flow_label_may_have_all_32_bits_set,
     should("A RoCE path whose flow label has the bits above the twentieth set carries traffic"),
     basis(ucx("ib_iface.c:753", "the label is the complement of the path's index")), needs(roce),
     each(qp_type(rc, ud))) {
  const QpOptions options{.type = *qp_type};
  auto [qp, peer] =
      connect_with(options, [](ibv_qp_attr& attr) { attr.ah_attr.grh.flow_label = ~0U; });
  Request request = send(qp.buffer(pattern(64)));
  if (*qp_type == ud) {
    ibv_ah_attr path = device().path_to(Peer::port_address());
    path.grh.flow_label = ~0U;
    const auto ah = own(ibv_create_ah(qp.pd(), &path));
    ASSERT_THAT(ah, Succeeds());
    request = request.to(ah, peer.number(), options.qkey);
  }
  const auto sink = peer.receive_into(zeros(64));

  require(qp.post(request), "ibv_post_send");

  ASSERT_THAT(peer.next_receive_completion(), Received(peer.header_bytes() + 64));
  EXPECT_THAT(sink, Holds(pattern(64)));
}

CASE(the_handle_follows_the_state,
     should("After each move to a state, the QP's `state` member names that state"),
     basis(open_mpi("btl_openib_connect_udcm.c:1302",
                    "a QP whose member says RTS is not connected a second time")),
     needs(ib_or_roce), tags("library")) {
  const QueuePair qp;

  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    require(transition_to(state, qp.options(), qp.address()).apply(qp), "ibv_modify_qp");
    EXPECT_EQ(qp->state, state);
  }
}

CASE(the_first_gid_is_in_use, should("Index 0 of an active port's GID table holds a GID"),
     basis(ceph("Infiniband.cc:99 and 250", "by default every path is made from index 0"),
           open_mpi("btl_openib_component.c:677", "index 0 names the subnet")),
     needs(ib_or_roce)) {
  ibv_gid gid{};

  ASSERT_THAT(Status(ibv_query_gid(device().context, device().port_number, 0, &gid)), Succeeds());

  EXPECT_TRUE(gid.global.interface_id != 0);
}
