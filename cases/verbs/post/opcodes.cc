// Which opcodes ibv_post_send takes on which QP type. Those for windows are in verbs/mw.
#include "conform/conform.h"
#include "conform/usual_qp.h"

using namespace conform;

namespace {

const Source opcode_table = man("ibv_post_send.3", "a table gives each QP type its opcodes");

const Parameter<ibv_wr_opcode> opcode{{"send", IBV_WR_SEND},
                                      {"send_imm", IBV_WR_SEND_WITH_IMM, {send_immediate}},
                                      {"write", IBV_WR_RDMA_WRITE},
                                      {"write_imm", IBV_WR_RDMA_WRITE_WITH_IMM, {write_immediate}},
                                      {"read", IBV_WR_RDMA_READ, {rdma_read}},
                                      {"cmp_swp", IBV_WR_ATOMIC_CMP_AND_SWP, {atomics}},
                                      {"fetch_add", IBV_WR_ATOMIC_FETCH_AND_ADD, {atomics}}};

bool is_send() { return *opcode == IBV_WR_SEND || *opcode == IBV_WR_SEND_WITH_IMM; }
bool is_write() { return *opcode == IBV_WR_RDMA_WRITE || *opcode == IBV_WR_RDMA_WRITE_WITH_IMM; }
bool in_the_table() { return *qp_type == rc || is_send() || (*qp_type == uc && is_write()); }
bool not_in_the_table() { return !in_the_table(); }

// On UD, QueuePair::post puts the peer's address in place of the target's.
Request request_for(const Span& local, const Span& target) {
  Request request = fetch_add(target, 1, local);
  if (is_write() || *opcode == IBV_WR_RDMA_READ) request = write(local, target);
  if (is_send()) request = send(local);
  request.wr.opcode = *opcode;
  return request.id(0x8877665544332211);
}

}  // namespace

CASE(an_opcode_in_the_table_works,
     must("Each opcode that the QP type supports is accepted, and completes as that operation"),
     basis(opcode_table), each(qp_type(rc, uc, ud), opcode), where(in_the_table)) {
  auto [qp, peer] = connect(*qp_type);
  peer.receive_into(zeros(8));
  const Request request = request_for(qp.buffer(pattern(8)), peer.expose(zeros(8)));

  ASSERT_THAT(qp.post(request), Accepted());

  EXPECT_THAT(qp.next_send_completion(), Succeeded(completion_opcode(*opcode), request.wr.wr_id));
}

CASE(an_opcode_outside_the_table_does_nothing,
     should("An opcode that the QP type lacks is refused or fails, and moves no data"),
     basis(opcode_table), needs(ib_states), each(qp_type(uc, ud), opcode),
     where(not_in_the_table)) {
  auto [qp, peer] = connect(*qp_type);
  const auto local = qp.buffer(pattern(8));
  const auto target = peer.expose(word(1));

  const Posted posted = qp.post(request_for(local, target));

  record("posted", posted);
  if (posted.ok()) {
    EXPECT_THAT(qp.next_send_completion(), Failed());
  }
  EXPECT_THAT(local, Unchanged());
  EXPECT_THAT(target.peek(), Holds(word(1)));
}

CASE(segmentation_is_not_for_rc, should("IBV_WR_TSO on an RC QP is refused or fails"),
     basis(opcode_table), needs(rc_qp)) {
  auto [qp, peer] = connect(rc);
  peer.receive_into(zeros(128));
  Bytes header = pattern(54);
  Request request = send(qp.buffer(pattern(8)));
  request.wr.opcode = IBV_WR_TSO;
  request.wr.tso = {header.data(), static_cast<uint16_t>(header.size()), 64};

  const Posted posted = qp.post(request);

  record("posted", posted);
  EXPECT_TRUE(!posted.ok() || Failed().met_by(qp.next_send_completion()));
}

CASE(an_extension_is_refused_or_works,
     should("On iWARP, immediate data and atomics are refused when posted, or they complete"),
     basis(opcode_table, practice("No flag advertises immediate data, so programs try it")),
     needs(iwarp)) {
  auto [qp, peer] = connect(rc);
  const auto local = qp.buffer(pattern(8));
  const auto target = peer.expose(zeros(8));

  for (const Request& request : {send(local).with_immediate(1), fetch_add(target, 1, local),
                                 write(local, target).with_immediate(1)}) {
    peer.receive_into(zeros(8));
    const Posted posted = qp.post(request);

    record(symbol(request.wr.opcode), posted);
    ASSERT_TRUE(posted.ok() ? qp.next_send_completion().succeeded() : posted.bad_index == 0)
        << symbol(request.wr.opcode);
  }
}
