// A context that was imported is a whole one, and shares its objects with the original.
#include "../features/domain_objects.h"
#include "../mr/transfer.h"
#include "imports.h"

using namespace conform;

namespace {

const Source imports_a_context =
    man("ibv_import_device.3", "returns the context that belongs to the descriptor");

Owned<ibv_context> imported_context(const ibv_context* original = device().context) {
  auto context = import_context(original);
  ASSERT_THAT(context, Succeeds());
  return context;
}

Sharing all_in(ibv_pd* pd, ibv_comp_channel* channel = nullptr) {
  return {.pd = pd,
          .send_cq = create_cq(64, channel, pd->context),
          .receive_cq = create_cq(64, nullptr, pd->context)};
}

// Each imports by a handle that names no object of its kind.
const Parameter<Status (*)(ibv_context*, uint32_t)> kind{
    {"pd",
     [](ibv_context* context, uint32_t handle) { return import_pd(context, handle).status(); }},
    {"mr", [](ibv_context* context, uint32_t handle) {
       return import_mr(alloc_pd(context), handle).status();
     }}};

}  // namespace

CASE(it_is_of_the_same_device, must("An imported context has the original's device and attributes"),
     basis(imports_a_context), needs(importing)) {
  const auto context = imported_context();
  ibv_device_attr attr{};

  ASSERT_THAT(ibv_query_device(context, &attr), Succeeds());

  EXPECT_TRUE(std::string_view(ibv_get_device_name(context->device)) ==
              ibv_get_device_name(device().context->device));
  EXPECT_TRUE(attr.node_guid == device().attr.node_guid);
  EXPECT_TRUE(attr.max_qp_wr == device().attr.max_qp_wr);
  EXPECT_EQ(context->num_comp_vectors, device().context->num_comp_vectors);
}

CASE(an_imported_pd_takes_a_qp,
     must("A QP that the importer creates in an imported PD uses a region of the owner"),
     basis(imports_a_pd), needs(importing, rc_qp, ib_or_roce)) {
  const Buffer memory(device().pd, zeros(256), {.access = remote_access()});

  const auto link = connect_with(all_in(import_into_new_context(device().pd)));

  EXPECT_THAT(all_transfers(link, memory, memory.data()), MovesTheData());
}

CASE(an_imported_pd_takes_a_parent_domain,
     must("A parent domain of an imported PD registers regions for the owner's QPs"),
     basis(imports_a_pd), needs(importing, parent_domains, rc_qp)) {
  const auto pd = import_into_new_context(device().pd);
  ibv_parent_domain_init_attr request{.pd = pd};

  const auto parent =
      own(ibv_alloc_parent_domain(pd->context, &request), Stage::parent_domain, ibv_dealloc_pd);

  ASSERT_THAT(parent, Succeeds());
  const Buffer memory(parent, zeros(256));
  EXPECT_THAT(local_transfers(connect(rc), memory, memory.data()), MovesTheData());
}

CASE(it_has_completion_events, should("A CQ of an imported context raises events on its channel"),
     basis(imports_a_context), needs(importing, rc_qp, ib_or_roce)) {
  const auto context = imported_context();
  const auto channel = create_comp_channel(context);
  const auto [qp, peer] = connect_with(all_in(alloc_pd(context), channel));
  require(ibv_req_notify_cq(qp.send_cq(), 0), "ibv_req_notify_cq");

  SETUP_THAT(send_one(qp, peer), Delivered());

  EXPECT_TRUE(next_cq_event(channel) == qp.send_cq());
}

CASE(its_objects_report_to_it,
     should("The asynchronous event of an importer's SRQ comes to the imported context"),
     basis(imports_a_context, practice("an event carries a pointer that only its creator can use")),
     needs(importing, rc_qp, ib_or_roce, shared_receive_queue)) {
  const auto context = imported_context();
  Sharing sharing = all_in(alloc_pd(context));
  sharing.srq = create_srq(16, 1, sharing.pd);
  const auto [qp, peer] = connect_with(sharing);
  ibv_srq_attr attr{.srq_limit = 2};
  qp.receive_into(zeros(8));
  qp.receive_into(zeros(8));
  require_supported(ibv_modify_srq(sharing.srq, &attr, IBV_SRQ_LIMIT), "ibv_modify_srq");

  const auto message = peer.buffer(pattern(8));
  SETUP_THAT(peer.post(send(message), send(message)), Accepted());

  EXPECT_THAT(next_async_event(sharing.srq), Raised(IBV_EVENT_SRQ_LIMIT_REACHED));
}

CASE(it_outlives_the_original,
     should("After the original context has been closed, its PD still serves the importer"),
     basis(imports_a_context, practice("the objects live as long as any copy of the descriptor")),
     needs(importing, rc_qp, ib_or_roce)) {
  const auto original = open_context();
  const auto original_pd = alloc_pd(original);
  const auto pd = import_into_new_context(original_pd);
  ibv_unimport_pd(original_pd.release());

  ASSERT_THAT(original.destroy(), Succeeds());

  const auto [qp, peer] = connect_with(all_in(pd));
  EXPECT_THAT(send_one(qp, peer), Delivered());
}

CASE(closing_it_undoes_the_import,
     should("Closing an imported context leaves no descriptor or mapping of it behind"),
     basis(man("ibv_import_device.3", "ibv_close_device cleans up what the import needed")),
     needs(importing)) {
  const auto original = open_context();
  const size_t descriptors = open_descriptors(), mappings = device_mappings();

  ASSERT_THAT(imported_context(original).destroy(), Succeeds());

  EXPECT_EQ(open_descriptors(), descriptors);
  EXPECT_EQ(device_mappings(), mappings);
}

CASE(the_importers_region_keeps_the_pd,
     should("The owner cannot free a PD until the importer's region in it has gone"),
     basis(imports_a_pd, man("ibv_alloc_pd.3", "ibv_dealloc_pd may fail while the PD is in use")),
     needs(importing)) {
  const auto pd = alloc_pd();
  const Buffer memory(import_into_new_context(pd), zeros(8));

  ASSERT_THAT(pd.destroy(), ReturnsPositiveErrno());

  require(memory.mr().destroy(), "ibv_dereg_mr");
  EXPECT_THAT(pd.destroy(), Succeeds());
}

CASE(two_imports_are_independent,
     must("Of two imports of one region, the second works after the first has been unimported"),
     basis(man("ibv_import_mr.3", "unimporting undoes one import, without calling the kernel")),
     needs(importing, rc_qp)) {
  const Buffer memory(device().pd, zeros(256));
  const auto pd = import_into_new_context(device().pd);
  const auto first = import_mr(pd, memory.mr()->handle);
  const auto second = import_mr(pd, memory.mr()->handle);
  ASSERT_THAT(first, Succeeds());
  ASSERT_THAT(second, Succeeds());

  first.destroy();

  EXPECT_THAT(local_transfers(connect(rc), memory.span().with_lkey(second->lkey), memory.data()),
              MovesTheData());
}

CASE(a_handle_of_another_kind_is_refused,
     should("Importing by the handle of a CQ, or by one that names nothing, gives NULL and errno"),
     basis(man("ibv_import_pd.3", "the handle has to be a PD's; a failure sets errno"),
           man("ibv_import_mr.3", "the handle has to be an MR's; a failure sets errno")),
     needs(importing), each(kind)) {
  const auto context = imported_context();

  for (const uint32_t handle : {create_cq()->handle, uint32_t{0x7fffffff}}) {
    errno = 0;
    EXPECT_THAT((*kind)(context, handle), RefusedWithACause());
  }
}
