// The status for each way in which a key can fail, at each place where a key is used. A device has
// a code of its own for most of them, and its provider maps each. No man page gives the statuses.
#include "faults.h"

using namespace conform;

namespace {

const Source local_status = header("infiniband/verbs.h", "has one status for local protection");
const Source same_for_all =
    practice("applications tell a bad buffer from a broken connection by the status");
const Source rights_are_checked =
    man("ibv_reg_mr.3", "the device writes only to regions that have local write access");

enum class Flaw { range, domain, right, stale };
const std::map<Flaw, const char*> flaws{{Flaw::range, "out of range"},
                                        {Flaw::domain, "another PD"},
                                        {Flaw::right, "a missing right"},
                                        {Flaw::stale, "a deregistered key"}};

// Memory that the QP may not use, in just that one way.
Span flawed_span(const QueuePair& qp, Flaw flaw, size_t length) {
  const Buffer buffer(flaw == Flaw::domain ? alloc_pd().get() : qp.pd(), zeros(length),
                      {.access = flaw == Flaw::right ? 0 : remote_access()});
  if (flaw == Flaw::stale) require(buffer.mr().destroy(), "ibv_dereg_mr");
  return buffer.slice(flaw == Flaw::range ? 8 : 0, length);
}

Span flawed_span(const Peer& peer, Flaw flaw, size_t length) {
  return Peer::run(
      [](QueuePair& qp, Flaw how, size_t bytes) { return flawed_span(qp, how, bytes); }, peer, flaw,
      length);
}

// A valid Send to a flawed receive. The flawed key is made last, so that no region reuses it.
Connection send_to_flawed_receive(const QpOptions& far, Flaw flaw) {
  const Connection link = connect({.type = far.type}, far);
  const Request message = send(link.qp.buffer(pattern(checked_length)));
  const Span sink = flawed_span(link.peer, flaw, link.peer.header_bytes() + checked_length);
  if (!link.peer.post(receive(sink)).ok()) {
    unsupported("the device refuses the faulty receive when it is posted");
  }
  SETUP_THAT(link.qp.post(message), Accepted());
  return link;
}

const Parameter<QpOptions> receiver{
    {"rq", {.api = Api::post_send}, {rc_qp}},
    {"srq", {.srq = true, .api = Api::post_send}, {rc_qp, shared_receive_queue}},
    {"ud", {.type = ud, .api = Api::post_send}, {ud_qp}}};

}  // namespace

CASE(of_a_source,
     should("A Send whose source is out of range, in another PD or deregistered completes with "
            "IBV_WC_LOC_PROT_ERR"),
     basis(local_status, same_for_all), each(qp_type(rc, ud))) {
  for (const Flaw flaw : {Flaw::range, Flaw::domain, Flaw::stale}) {
    auto [qp, peer] = connect(*qp_type);
    peer.receive_into(zeros(checked_length));

    post_with_fault(qp, {send(flawed_span(qp, flaw, checked_length))});

    EXPECT_THAT(qp.next_send_completion(), Failed(IBV_WC_LOC_PROT_ERR)) << flaws.at(flaw);
  }
}

CASE(of_a_receive,
     should(
         "A receive that is out of range, in another PD, read-only or deregistered completes with "
         "IBV_WC_LOC_PROT_ERR"),
     basis(local_status, same_for_all), each(receiver)) {
  for (const auto& [flaw, name] : flaws) {
    const Connection link = send_to_flawed_receive(*receiver, flaw);

    EXPECT_THAT(link.peer.next_receive_completion(), Failed(IBV_WC_LOC_PROT_ERR)) << name;
  }
}

CASE(of_a_send_to_a_faulty_receive,
     should("A Send whose receive is out of range, in another PD, read-only or deregistered "
            "completes with IBV_WC_REM_OP_ERR"),
     basis(same_for_all), needs(ib_or_roce, rc_qp)) {
  for (const auto& [flaw, name] : flaws) {
    const Connection link = send_to_flawed_receive({}, flaw);

    EXPECT_THAT(link.qp.next_send_completion(), Failed(IBV_WC_REM_OP_ERR)) << name;
  }
}

CASE(of_a_reads_sink,
     should("A Read whose sink is out of range, in another PD, read-only or deregistered completes "
            "with IBV_WC_LOC_PROT_ERR"),
     basis(local_status, same_for_all), needs(ib_or_roce, rdma_read)) {
  for (const auto& [flaw, name] : flaws) {
    auto [qp, peer] = connect(rc);
    const Span source = peer.expose(pattern(checked_length));

    post_with_fault(qp, {read(source, flawed_span(qp, flaw, checked_length))});

    EXPECT_THAT(qp.next_send_completion(), Failed(IBV_WC_LOC_PROT_ERR)) << name;
  }
}

CASE(of_an_atomics_result,
     should("An atomic whose result buffer is in another PD or deregistered completes with "
            "IBV_WC_LOC_PROT_ERR"),
     basis(local_status, same_for_all), needs(ib_or_roce, atomics)) {
  for (const Flaw flaw : {Flaw::domain, Flaw::stale}) {
    auto [qp, peer] = connect(rc);
    const Span target = peer.expose(zeros(8));

    post_with_fault(qp, {fetch_add(target, 1, flawed_span(qp, flaw, 8))});

    EXPECT_THAT(qp.next_send_completion(), Failed(IBV_WC_LOC_PROT_ERR)) << flaws.at(flaw);
  }
}

namespace {
const Parameter<ibv_wr_opcode> operation{{"write", IBV_WR_RDMA_WRITE},
                                         {"read", IBV_WR_RDMA_READ, {rdma_read}},
                                         {"atomic", IBV_WR_ATOMIC_CMP_AND_SWP, {atomics}}};
}  // namespace

CASE(of_a_remote_key,
     should("A one-sided request whose target is out of range, in another PD, without the right or "
            "deregistered completes with IBV_WC_REM_ACCESS_ERR"),
     basis(same_for_all), needs(ib_or_roce, rc_qp), each(operation)) {
  for (const auto& [flaw, name] : flaws) {
    auto [qp, peer] = connect(rc);
    const Span here = qp.buffer(pattern(8));
    const Span there = flawed_span(peer, flaw, 8);

    post_with_fault(qp, {*operation == IBV_WR_RDMA_WRITE  ? write(here, there)
                         : *operation == IBV_WR_RDMA_READ ? read(there, here)
                                                          : compare_swap(there, 0, 1, here)});

    EXPECT_THAT(qp.next_send_completion(), Failed(IBV_WC_REM_ACCESS_ERR)) << name;
  }
}

CASE(a_receives_second_entry_needs_the_right,
     must("A receive fails when the message reaches a second entry that lacks local write, whose "
          "memory is unchanged"),
     basis(rights_are_checked), each(receiver.only({"rq", "srq"}))) {
  QpOptions far = *receiver;
  far.receive_sges = 2;
  auto [qp, peer] = connect({}, far);
  const FarBuffer read_only = peer.buffer(zeros(checked_length), {.access = 0});
  if (!peer.post(receive({peer.buffer(zeros(checked_length)), read_only})).ok()) {
    unsupported("the device refuses the faulty receive when it is posted");
  }

  SETUP_THAT(qp.post(send(qp.buffer(pattern(2 * checked_length)))), Accepted());

  EXPECT_THAT(peer.next_receive_completion(), Failed());
  EXPECT_THAT(read_only, Unchanged());
}

CASE(a_reads_second_entry_needs_the_right,
     must("A Read fails when the second entry of its list lacks local write, whose memory is "
          "unchanged"),
     basis(rights_are_checked), needs(rdma_read)) {
  if (device().attr.max_sge_rd < 2) unsupported("the device cannot scatter a Read");
  auto [qp, peer] = connect({.send_sges = 2}, {});
  const Buffer read_only = qp.buffer(zeros(checked_length), {.access = 0});

  post_with_fault(qp, {read(peer.expose(pattern(2 * checked_length)),
                            {qp.buffer(zeros(checked_length)), read_only})});

  EXPECT_THAT(qp.next_send_completion(), Failed());
  EXPECT_THAT(read_only, Unchanged());
}
