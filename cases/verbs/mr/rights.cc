// Each access flag is enough for what it names.
#include "conform/conform.h"
#include "transfer.h"

using namespace conform;

namespace {

constexpr size_t length = 200;

const Parameter<Use> local_reader{{"send", Use::send}, {"write", Use::write_source}};

struct Grant {
  unsigned access;
  Use use;
};
const Parameter<Grant> remote_right{
    {"write", {IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE, Use::write_target}},
    {"read", {IBV_ACCESS_REMOTE_READ, Use::read_source}, {rdma_read}},
    {"atomic", {IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_ATOMIC, Use::atomic_target}, {atomics}}};

}  // namespace

CASE(local_read_needs_no_flag, must("A region with no access flags can be the source of a request"),
     basis(man("ibv_reg_mr.3", "every MR can be read locally")), each(local_reader)) {
  const auto link = connect(usual_qp());
  const auto memory = Buffer::unregistered(pattern(length));

  const auto mr = own(ibv_reg_mr(link.qp.pd(), memory.data(), length, 0));

  ASSERT_THAT(mr, Succeeds());
  EXPECT_THAT(Transfer(link, *local_reader, span_of(mr), memory.data()), MovesTheData());
  EXPECT_THAT(memory, Unchanged());
}

CASE(local_write_is_enough_to_receive,
     must("A region with local write access alone can take a received message"),
     basis(man("ibv_reg_mr.3", "IBV_ACCESS_LOCAL_WRITE lets the device write for local requests")),
     each(qp_type(rc, uc, ud))) {
  const auto link = connect(*qp_type);
  const auto memory = Buffer::unregistered(zeros(length));

  const auto mr = own(ibv_reg_mr(link.qp.pd(), memory.data(), length, IBV_ACCESS_LOCAL_WRITE));

  ASSERT_THAT(mr, Succeeds());
  EXPECT_THAT(Transfer(link, Use::receive, span_of(mr), memory.data()), MovesTheData());
}

CASE(each_remote_right_stands_alone,
     must("A remote right admits its operation without any of the other remote rights"),
     basis(man("ibv_reg_mr.3", "each remote flag enables one kind of access through the rkey")),
     each(remote_right)) {
  const auto link = connect(rc);
  const auto memory = Buffer::unregistered(pattern(length));

  const auto mr = own(ibv_reg_mr(link.qp.pd(), memory.data(), length, remote_right->access));

  ASSERT_THAT(mr, Succeeds());
  EXPECT_THAT(Transfer(link, remote_right->use, span_of(mr), memory.data()), MovesTheData());
}

CASE(relaxed_ordering_keeps_completion_semantics,
     must("With IBV_ACCESS_RELAXED_ORDERING, a transfer's data is all in place at its completion"),
     basis(man("ibv_reg_mr.3",
               "relaxed ordering does not change what a completion guarantees (as "
               "later releases spell out)")),
     each(qp_type(rc, ud))) {
  const auto link = connect(*qp_type);
  const bool connected = *qp_type == rc;
  const auto memory = Buffer::unregistered(zeros(connected ? 5 * device().mtu() + 3 : length));
  const unsigned access = connected ? remote_access() : local_access();

  const auto mr = own(
      ibv_reg_mr(link.qp.pd(), memory.data(), memory.size(), access | IBV_ACCESS_RELAXED_ORDERING));

  ASSERT_THAT(mr, Succeeds());
  const auto use = connected ? all_transfers : local_transfers;
  EXPECT_THAT(use(link, span_of(mr), memory.data()), MovesTheData());
}
