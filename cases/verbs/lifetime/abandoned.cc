// Objects that their owner never destroys.
#include "conform/conform.h"
#include "conform/usual_qp.h"

using namespace conform;

namespace {

const Source closes = man("ibv_open_device.3",
                          "ibv_close_device closes the context, but does not free its resources");

// Uses raw handles, since the harness must not destroy these objects afterwards.
void abandon_objects_on(ibv_context* context) {
  static std::array<char, 64> memory;
  ibv_pd* pd = ibv_alloc_pd(context);
  require(pd, "ibv_alloc_pd");
  ibv_cq* cq = ibv_create_cq(context, 16, nullptr, nullptr, 0);
  require(cq, "ibv_create_cq");
  ibv_qp_init_attr request{
      .send_cq = cq, .recv_cq = cq, .cap = {4, 4, 1, 1}, .qp_type = usual_qp_type()};
  require(ibv_create_qp(pd, &request), "ibv_create_qp");
  require(ibv_reg_mr(pd, memory.data(), memory.size(), IBV_ACCESS_LOCAL_WRITE), "ibv_reg_mr");
}

}  // namespace

CASE(a_context_closes_over_its_objects,
     should("A context that still has objects closes, and its descriptors with it"),
     basis(closes)) {
  const auto context = open_context();
  const std::array descriptors{context->cmd_fd, context->async_fd};
  abandon_objects_on(context);

  ASSERT_THAT(context.destroy(), Succeeds());

  for (const int fd : descriptors) EXPECT_THAT(fcntl(fd, F_GETFD), FailsWith(EBADF));
}

CASE(other_contexts_are_untouched,
     should("Closing a context that still has objects leaves another context's connection working"),
     basis(closes, practice("libraries in one process each open the device for themselves"))) {
  const auto context = open_context();
  abandon_objects_on(context);
  const auto [qp, peer] = connect(usual_qp());

  ASSERT_THAT(context.destroy(), Succeeds());

  EXPECT_THAT(send_one(qp, peer), Delivered());
}

CASE(a_process_exits_over_its_objects,
     should("A process that exits without destroying anything leaves the device working"),
     basis(practice("the kernel reclaims the objects of a process that exits or crashes"))) {
  EXPECT_THAT(in_child_process([] { abandon_objects_on(open_context()); }), Returned());

  const auto [qp, peer] = connect(usual_qp());
  EXPECT_THAT(send_one(qp, peer), Delivered());
}

CASE(descriptors_do_not_survive_exec,
     should("The descriptors of a context and of a completion channel are closed on exec"),
     basis(practice("a program that inherits them keeps every object of the context alive"))) {
  const auto channel = create_comp_channel();

  EXPECT_EQ(fcntl(device().context->cmd_fd, F_GETFD), FD_CLOEXEC);
  EXPECT_EQ(fcntl(device().context->async_fd, F_GETFD), FD_CLOEXEC);
  EXPECT_EQ(fcntl(channel->fd, F_GETFD), FD_CLOEXEC);
}
