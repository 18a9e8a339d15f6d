// What a child does, and how it ends, leaves the parent's connection alone.
#include <csignal>

#include "conform/conform.h"
#include "conform/usual_qp.h"

using namespace conform;

namespace {

const Source parent_waits =
    man("ibv_fork_init.3",
        "a parent that waits until its child has ended or called exec needs no "
        "fork support");

const Parameter<std::function<void()>> ending{
    {"exit", [] {}},
    {"exec", [] { execl("/bin/sh", "sh", "-c", ":", nullptr); }},
    {"killed", [] { raise(SIGKILL); }},
};

}  // namespace

CASE(the_end_of_a_child_closes_nothing,
     must("The parent's connection and posted receive outlast a child that inherited the context"),
     basis(parent_waits), tags("smoke", "field-report"), each(ending)) {
  auto [qp, peer] = connect(usual_qp());
  const auto sink = qp.receive_into(zeros(64));

  in_child_process(*ending);

  SETUP_THAT(peer.post(send(peer.buffer(pattern(64)))), Accepted());
  ASSERT_THAT(qp.next_receive_completion(), Received(qp.header_bytes() + 64));
  EXPECT_THAT(sink, Holds(pattern(64)));
  EXPECT_THAT(send_one(qp, peer), Delivered());
}

CASE(a_child_opens_the_device_for_itself,
     should("A forked child can open the device anew and use it, beside its parent's connection"),
     basis(practice("servers fork workers, each of which opens a context of its own"))) {
  auto [qp, peer] = connect(usual_qp());

  const ChildEnd end = in_child_process([] {
    const auto context = own(ibv_open_device(listed_device()));
    ASSERT_THAT(context, Succeeds());
    const auto pd = own(ibv_alloc_pd(context));
    ASSERT_THAT(pd, Succeeds());
    const auto memory = Buffer::unregistered(zeros(64));
    EXPECT_THAT(own(ibv_reg_mr(pd, memory.data(), 64, IBV_ACCESS_LOCAL_WRITE)), Succeeds());
    const QueuePair own_qp(usual_qp(), {.pd = pd});
    own_qp.advance(IBV_QPS_INIT);
    EXPECT_THAT(own_qp.next_send_completion(at_once), NoCompletion());
  });

  EXPECT_THAT(end, Returned());
  EXPECT_THAT(send_one(qp, peer), Delivered());
}

CASE(
    a_child_writes_to_its_own_copy,
    should("What a child writes to memory that its parent has registered is never sent"),
    basis(practice("a fork gives the child a copy of private memory, or with fork support none"))) {
  auto [qp, peer] = connect(usual_qp());
  const auto source = qp.buffer(pattern(64));
  const auto sink = peer.receive_into(zeros(64));

  in_child_process([&source] {
    const bool inherited = msync(source.data(), 64, MS_ASYNC) == 0;  // It fails if unmapped.
    if (inherited) source.assign(zeros(64));
  });

  ASSERT_THAT(qp.post(send(source)), Accepted());
  ASSERT_THAT(peer.next_receive_completion(), Received(qp.header_bytes() + 64));
  EXPECT_THAT(sink, Holds(pattern(64)));
}
