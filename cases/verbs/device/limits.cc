// A device's limits agree with what works.
#include "conform/conform.h"
#include "conform/usual_qp.h"

using namespace conform;

namespace {

const Source upper_limits =
    man("ibv_query_device.3", "the maxima are upper limits, which the host may not let one reach");

// Each call creates one more object, which the case owns.
using Factory = std::function<Status()>;

Factory pds() {
  return [] { return own(ibv_alloc_pd(device().context)); };
}
Factory regions() {
  return [memory = Buffer::unregistered(zeros(8))] {
    return own(ibv_reg_mr(device().pd, memory.data(), 8, 0));
  };
}
Factory windows() {
  return [type = device().has_flag(IBV_DEVICE_MEM_WINDOW) ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2] {
    return own(ibv_alloc_mw(device().pd, type));
  };
}
Factory address_handles() {
  return [path = device().path_to(device().port_address())]() mutable {
    return own(ibv_create_ah(device().pd, &path));
  };
}
Factory cqs() {
  return [] { return own(ibv_create_cq(device().context, 1, nullptr, nullptr, 0)); };
}
Factory qps() {
  return [request = small_qp_request(usual_qp_type())] {
    ibv_qp_init_attr copy = request;
    return own(ibv_create_qp(device().pd, &copy));
  };
}
Factory srqs() {
  return [] {
    ibv_srq_init_attr request{.attr = {.max_wr = 1, .max_sge = 1}};
    return own(ibv_create_srq(device().pd, &request));
  };
}

struct Kind {
  int ibv_device_attr::*limit;
  Factory (*factory)();
  int affordable;  // this many use at most a few hundred MiB of the host's memory
};
constexpr int small_objects = 1 << 17, queues = 1 << 14;
const Parameter<Kind> kind{
    {"pd", {&ibv_device_attr::max_pd, pds, small_objects}},
    {"mr", {&ibv_device_attr::max_mr, regions, small_objects}},
    {"mw", {&ibv_device_attr::max_mw, windows, small_objects}},
    {"ah", {&ibv_device_attr::max_ah, address_handles, small_objects}, {ib_or_roce}},
    {"cq", {&ibv_device_attr::max_cq, cqs, queues}},
    {"qp", {&ibv_device_attr::max_qp, qps, queues}},
    {"srq", {&ibv_device_attr::max_srq, srqs, queues}}};

}  // namespace

CASE(a_limit_says_whether_the_object_exists,
     should("An object can be created exactly if the device's limit for its kind is above 0"),
     basis(upper_limits, practice("programs take a limit of 0 to mean that a feature is missing")),
     each(kind)) {
  const Status created = kind->factory()();

  EXPECT_THAT(created, device().attr.*kind->limit > 0 ? Succeeds() : Fails());
}

CASE(exhaustion_is_bounded_and_passes,
     should("The device refuses an object by the time that its limit is reached, and grants one "
            "again when the others are gone"),
     basis(upper_limits), needs(exclusive_device), tags("disruptive"), deadline(300), each(kind)) {
  const int limit = device().attr.*kind->limit;
  if (limit == 0 || limit > kind->affordable) unsupported("the device has no limit within reach");
  const Factory create = kind->factory();
  SETUP_THAT(create(), Succeeds());
  int count = 1;

  {
    const Scope frees_them;
    while (count <= limit && create().ok()) ++count;
  }

  EXPECT_TRUE(count <= limit);
  EXPECT_THAT(create(), Succeeds());
}

CASE(a_read_scatters_to_max_sge_rd,
     should("A Read can scatter to as many entries as max_sge_rd, if the QP has room for them"),
     basis(man("ibv_query_device.3", "max_sge_rd is the most entries that a Read can have")),
     needs(rdma_read)) {
  constexpr size_t piece = 100;
  const uint32_t count = std::min({device().attr.max_sge_rd, device().attr.max_sge, 64});
  auto [qp, peer] = connect({.send_depth = 2, .send_sges = count}, {});
  const auto source = peer.expose(pattern(count * piece));
  std::vector<Buffer> sinks;
  sinks.reserve(count);
  for (uint32_t i = 0; i < count; ++i) sinks.push_back(qp.buffer(zeros(piece)));

  ASSERT_THAT(qp.post(read(source, std::vector<Span>(sinks.begin(), sinks.end()))), Accepted());

  ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_READ));
  Bytes gathered;
  for (const Buffer& sink : sinks) gathered = gathered + sink.bytes();
  EXPECT_THAT(gathered, Holds(pattern(count * piece)));
}

CASE(the_read_depths_can_be_used,
     should("A connection with the greatest advertised read depths completes that many Reads"),
     basis(man("ibv_query_device.3", "two limits bound a QP's Reads as initiator and as target")),
     needs(rdma_read)) {
  const int far_limit = Peer::run([] { return device().attr.max_qp_rd_atom; });
  // librdmacm reserves 255.
  const uint8_t depth = std::min({device().attr.max_qp_init_rd_atom, far_limit, 254});
  auto [qp, peer] = connect({.send_depth = depth, .reads_out = depth}, {.reads_in = depth});
  const auto source = peer.expose(pattern(100));
  const auto sink = qp.buffer(zeros(100));

  ASSERT_THAT(qp.post(std::vector(depth, read(source, sink))), Accepted());

  for (int done = 0; done < depth; ++done) {
    ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_RDMA_READ));
  }
  EXPECT_THAT(sink, Holds(pattern(100)));
}
