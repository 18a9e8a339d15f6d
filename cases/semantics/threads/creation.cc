// Several threads create and destroy objects at the same time.
#include "../load/traffic.h"
#include "conform/conform.h"
#include "conform/usual_qp.h"
#include "together.h"

using namespace conform;

namespace {

constexpr size_t share = 6;  // of each thread

// The objects that the threads' own objects depend on.
struct Parents {
  Owned<ibv_pd> pd = alloc_pd();
  Owned<ibv_comp_channel> channel = create_comp_channel();
  Owned<ibv_cq> cq = create_cq();
  Buffer memory = Buffer::unregistered(zeros(64));
  ibv_ah_attr path{};
  ibv_qp_type type = usual_qp_type();
};

template <class Create>
void create_and_destroy(const Create& create) {
  const auto first = own(create());
  const auto second = own(create());
  ASSERT_THAT(first, Succeeds());
  ASSERT_THAT(second, Succeeds());
  ASSERT_THAT(first.destroy(), Succeeds());
  ASSERT_THAT(second.destroy(), Succeeds());
}

ibv_qp* create_qp_on(ibv_pd* pd, ibv_cq* cq, ibv_qp_type type) {
  ibv_qp_init_attr request{.send_cq = cq, .recv_cq = cq, .cap = {2, 2, 1, 1}, .qp_type = type};
  return ibv_create_qp(pd, &request);
}

enum class Kind { pd, mr, cq, cq_ex, qp, srq, ah, mw };
const Parameter<Kind> kind{
    {"pd", Kind::pd},          {"mr", Kind::mr},
    {"cq", Kind::cq},          {"cq_ex", Kind::cq_ex, {extended_cq}},
    {"qp", Kind::qp},          {"srq", Kind::srq, {shared_receive_queue}},
    {"ah", Kind::ah, {ud_qp}}, {"mw", Kind::mw, {type2_windows}},
};

void churn(Kind of, const Parents& on) {
  ibv_context* context = on.pd->context;
  ibv_cq_init_attr_ex cq_request{.cqe = 4, .channel = on.channel};
  ibv_srq_init_attr srq_request{.attr = {.max_wr = 2, .max_sge = 1}};
  ibv_ah_attr path = on.path;
  switch (of) {
    case Kind::pd:
      return create_and_destroy([&] { return ibv_alloc_pd(context); });
    case Kind::mr:
      return create_and_destroy([&] { return ibv_reg_mr(on.pd, on.memory.data(), 64, 0); });
    case Kind::cq:
      return create_and_destroy([&] { return ibv_create_cq(context, 4, nullptr, on.channel, 0); });
    case Kind::cq_ex:
      return create_and_destroy([&] { return ibv_create_cq_ex(context, &cq_request); });
    case Kind::qp:
      return create_and_destroy([&] { return create_qp_on(on.pd, on.cq, on.type); });
    case Kind::srq:
      return create_and_destroy([&] { return ibv_create_srq(on.pd, &srq_request); });
    case Kind::ah:
      return create_and_destroy([&] { return ibv_create_ah(on.pd, &path); });
    case Kind::mw:
      return create_and_destroy([&] { return ibv_alloc_mw(on.pd, IBV_MW_TYPE_2); });
  }
}

}  // namespace

CASE(every_call_succeeds_and_the_parents_come_free,
     must("Threads can create and destroy objects on the same parents at once, and leave those "
          "unused"),
     basis(safe_by_default()), tags("parallel", "field-report"), each(kind)) {
  Parents parents;
  if (*kind == Kind::ah) parents.path = device().path_to(Peer::port_address());

  together(thread_count, [&](size_t) {
    for (size_t i = 0; i < share; ++i) churn(*kind, parents);
  });

  EXPECT_THAT(parents.cq.destroy(), Succeeds());
  EXPECT_THAT(parents.channel.destroy(), Succeeds());
  EXPECT_THAT(parents.pd.destroy(), Succeeds());
}

CASE(qps_get_numbers_of_their_own,
     must("QPs that several threads create at once all have different numbers"),
     basis(safe_by_default(), man("ibv_modify_qp.3", "a number names the destination QP")),
     tags("parallel")) {
  const Parents parents;
  std::vector<uint32_t> numbers(thread_count * share);

  together(thread_count, [&](size_t thread) {
    for (size_t i = 0; i < share; ++i) {
      const auto qp = own(create_qp_on(parents.pd, parents.cq, parents.type));
      ASSERT_THAT(qp, Succeeds());
      numbers[thread * share + i] = qp->qp_num;
    }
  });

  EXPECT_EQ(std::set(numbers.begin(), numbers.end()).size(), numbers.size());
}

CASE(regions_get_keys_of_their_own,
     must("Each region that threads register at once is reached through its own key"),
     basis(safe_by_default()), needs(rc_qp), tags("parallel")) {
  constexpr uint32_t total = thread_count * share, length = 128;
  auto [qp, peer] = connect({.send_depth = total});
  const auto memory = Buffer::unregistered(pattern(total * length));
  const auto target = peer.expose(zeros(total * length));
  std::vector<Request> writes(total);

  together(thread_count, [&](size_t thread) {
    for (size_t i = thread; i < total; i += thread_count) {
      const auto mr = own(ibv_reg_mr(qp.pd(), memory.data() + i * length, length, 0));
      ASSERT_THAT(mr, Succeeds());
      writes[i] = write(span_of(mr), target.slice(i * length, length));
    }
  });

  ASSERT_THAT(qp.post(writes), Accepted());
  for (uint64_t id = 1; id <= total; ++id) {
    ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_WRITE, id));
  }
  settle(qp, peer);
  EXPECT_THAT(target, Holds(pattern(total * length)));
}

CASE(traffic_passes_qps_that_come_and_go,
     must("A busy QP loses no completion while other threads create and destroy QPs on its CQ"),
     basis(safe_by_default()), needs(rc_qp), tags("parallel")) {
  const Connection connection = connect(rc);
  const QueuePair& qp = connection.qp;
  const Traffic traffic(connection, mixed(qp, 100));

  together(3, [&](size_t thread) {
    if (thread == 0) {
      ASSERT_THAT(traffic.stream(8), EachCompletedOnceInOrder());
      return;
    }
    for (size_t i = 0; i < 2 * share; ++i) {
      create_and_destroy([&] { return create_qp_on(qp.pd(), qp.send_cq(), rc); });
    }
  });

  EXPECT_THAT(traffic, MovedExactlyItsBytes());
}

CASE(threads_open_the_device_at_once,
     must("Threads that open one device at the same time each get a context that works"),
     basis(safe_by_default(), man("ibv_open_device.3", "each call creates a context")),
     tags("parallel")) {
  ibv_device* listed = listed_device();

  together(thread_count, [&](size_t) {
    const auto context = own(ibv_open_device(listed));
    ASSERT_THAT(context, Succeeds());
    create_and_destroy([&] { return ibv_create_cq(context, 4, nullptr, nullptr, 0); });
    EXPECT_THAT(context.destroy(), Succeeds());
  });
}
