// Opening and closing a device.
#include "conform/conform.h"
#include "descriptor_limit.h"
#include "usable.h"

using namespace conform;

namespace {

const Source creates_a_context =
    man("ibv_open_device.3", "each successful call creates a context for further use");

const Parameter<bool> one_free{{"none_free", false}, {"one_free", true}};

}  // namespace

CASE(a_context_opens_and_closes,
     must("ibv_open_device gives a context of that device, and ibv_close_device returns 0 for it"),
     basis(creates_a_context, man("ibv_open_device.3", "ibv_close_device returns 0 on success")),
     tags("field-report", "smoke")) {
  const auto context = own(ibv_open_device(listed_device()));

  ASSERT_THAT(context, Succeeds());
  EXPECT_EQ(std::string(ibv_get_device_name(context->device)), device_name());
  EXPECT_EQ(ibv_close_device(context.release()), 0);
}

CASE(each_context_has_its_own_event_sources,
     should("Each context has a completion vector, and an async_fd that no other context shares"),
     basis(practice("programs create CQs on vector 0, and poll the async_fd of each context"))) {
  const auto first = open_context(), second = open_context();

  EXPECT_GE(first->num_comp_vectors, 1);
  EXPECT_NE(fcntl(first->async_fd, F_GETFD), -1);
  set_nonblocking(first->async_fd);
  EXPECT_EQ(fcntl(second->async_fd, F_GETFL) & O_NONBLOCK, 0);
}

CASE(many_contexts_work_side_by_side,
     should("A process can hold 16 contexts of one device, and create objects on each"),
     basis(creates_a_context, practice("each library in a process opens the device for itself"))) {
  std::vector<Owned<ibv_context>> contexts;

  for (int count = 0; count < 16; ++count) {
    contexts.push_back(own(ibv_open_device(device().context->device)));
    ASSERT_THAT(contexts.back(), Succeeds()) << "context " << count;
  }

  for (const auto& context : contexts) ASSERT_THAT(create_objects_on(context), Succeeds());
}

CASE(a_device_can_be_opened_again_and_again,
     must("A device that has been opened and closed many times still gives a working context"),
     basis(creates_a_context)) {
  for (int round = 0; round < 40; ++round) {
    const auto context = own(ibv_open_device(listed_device()));
    ASSERT_THAT(context, Succeeds()) << "round " << round;
    ASSERT_THAT(context.destroy(), Succeeds());
  }

  EXPECT_THAT(create_objects_on(open_context()), Succeeds());
}

CASE(contexts_outlive_the_threads_that_opened_them,
     should("Contexts that several threads opened at once work in another thread afterwards"),
     basis(practice("libibverbs is thread-safe, and a context belongs to the process")),
     tags("field-report")) {
  std::vector<Background<Owned<ibv_context>>> threads;
  threads.reserve(4);

  for (int count = 0; count < 4; ++count) {
    threads.push_back(
        in_background([listed = listed_device()] { return own(ibv_open_device(listed)); }));
  }

  for (const auto& thread : threads) {
    const auto context = thread.result(cm_patience);
    ASSERT_THAT(context, Succeeds());
    EXPECT_THAT(create_objects_on(context), Succeeds());
  }
}

CASE(a_lack_of_descriptors_is_reported,
     should("Without enough free descriptors, ibv_open_device gives EMFILE and keeps none"),
     basis(man("ibv_open_device.3", "a failure gives NULL, and in later releases an errno")),
     each(one_free)) {
  ibv_device* listed = listed_device();
  const size_t before = open_descriptors();

  const auto context =
      with_free_descriptors(*one_free, [listed] { return ibv_open_device(listed); });

  EXPECT_THAT(context, FailsWith(EMFILE));
  EXPECT_EQ(open_descriptors() - before, 0);
}
