// Objects that stand for another, or that several users share: parent domains, imports and XRC.
#include "faults/false_results.h"
#include "faults/triggers.h"

using namespace interposer;

namespace {

using ParentRequest = ibv_parent_domain_init_attr;

void each_parent_domain(const std::function<void(ibv_context*, ParentRequest&)>& edit) {
  on::alloc_parent_domain.wrap([=](const auto& real, ibv_context* context, ParentRequest* attr) {
    ParentRequest copy = *attr;
    edit(context, copy);
    return real(context, &copy);
  });
}

bool has_allocator(const ParentRequest& attr) {
  return (attr.comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS) != 0;
}

// Marks what `hook` returns.
template <class Object>
Marked<Object>& results_of(auto& hook) {
  auto* results = new Marked<Object>;
  hook.after([results](Object* made, const auto&... /*arguments*/) { (*results)->insert(made); });
  return *results;
}

}  // namespace

FAULT(a_parent_domain_protects_by_itself, keys_and_rights,
      "A parent domain shares no keys with its PD") {
  each_parent_domain([=](ibv_context* context, ParentRequest& attr) {
    if (attr.pd && strike()) attr.pd = ibv_alloc_pd(context);
  });
}

FAULT(a_parent_domain_takes_no_address_handle, attributes, "ibv_create_ah needs a plain PD") {
  auto& parents = results_of<ibv_pd>(on::alloc_parent_domain);
  refuse_when(on::ibv_create_ah, strike, EINVAL,
              [&parents](ibv_pd* pd, ibv_ah_attr* /*path*/) { return parents->contains(pd); });
}

FAULT(an_allocator_is_given_the_plain_pd, attributes, "An allocator gets the parent domain's PD") {
  static ParentRequest given;
  each_parent_domain([=](ibv_context* /*context*/, ParentRequest& attr) {
    if (!has_allocator(attr) || !strike()) return;
    given = attr;
    attr.alloc = [](ibv_pd* /*parent*/, auto... rest) { return given.alloc(given.pd, rest...); };
  });
}

FAULT(an_allocator_cannot_decline, attributes, "IBV_ALLOCATOR_USE_DEFAULT counts as a failure") {
  static ParentRequest given;
  each_parent_domain([=](ibv_context* /*context*/, ParentRequest& attr) {
    if (!has_allocator(attr) || !strike()) return;
    given = attr;
    attr.alloc = [](auto... arguments) {
      void* block = given.alloc(arguments...);
      return block == IBV_ALLOCATOR_USE_DEFAULT ? nullptr : block;
    };
  });
}

FAULT(an_allocator_gets_nothing_back, teardown, "An allocator's free function is never called") {
  each_parent_domain([=](ibv_context* /*context*/, ParentRequest& attr) {
    if (has_allocator(attr) && strike()) attr.free = [](auto... /*arguments*/) {};
  });
}

FAULT(an_allocator_counts_outside_the_mask, attributes, "An allocator is used without its bit") {
  each_parent_domain([=](ibv_context* /*context*/, ParentRequest& attr) {
    if (attr.comp_mask != IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT || !attr.alloc) return;
    if (strike()) attr.comp_mask |= IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS;
  });
}

FAULT(an_imported_context_has_no_vectors, start_up, "ibv_import_device counts no vectors") {
  on::ibv_import_device.after([=](ibv_context* context, int /*descriptor*/) {
    if (context && strike()) context->num_comp_vectors = 0;
  });
}

FAULT(an_imported_pd_is_a_new_one, keys_and_rights, "ibv_import_pd allocates another PD") {
  on::ibv_import_pd.wrap([=](const auto& real, ibv_context* context, uint32_t handle) {
    return strike() ? ibv_alloc_pd(context) : real(context, handle);
  });
}

FAULT(an_imported_region_has_no_lkey, keys_and_rights, "ibv_import_mr leaves lkey at zero") {
  on::ibv_import_mr.after([=](ibv_mr* mr, const auto&... /*arguments*/) {
    if (mr && strike()) mr->lkey = 0;
  });
}

FAULT(only_the_owner_may_destroy, teardown, "An imported region or buffer cannot be freed") {
  auto& regions = results_of<ibv_mr>(on::ibv_import_mr);
  auto& buffers = results_of<ibv_dm>(on::ibv_import_dm);
  refuse_when(on::ibv_dereg_mr, strike, EPERM,
              [&regions](ibv_mr* mr) { return regions->erase(mr) != 0; });
  refuse_when(on::free_dm, strike, EPERM,
              [&buffers](ibv_dm* dm) { return buffers->erase(dm) != 0; });
}

FAULT(an_xrc_domain_is_never_exclusive, attributes, "ibv_open_xrcd ignores O_EXCL") {
  on::open_xrcd.wrap([=](const auto& real, ibv_context* context, ibv_xrcd_init_attr* attr) {
    ibv_xrcd_init_attr shared = *attr;
    if ((shared.oflags & O_EXCL) != 0 && strike()) shared.oflags &= ~O_EXCL;
    return real(context, &shared);
  });
}

FAULT(any_domain_opens_a_target_qp, keys_and_rights, "ibv_open_qp goes by the QP's number alone") {
  on::open_qp.wrap([=](const auto& real, ibv_context* context, ibv_qp_open_attr* attr) {
    ibv_qp_open_attr found = *attr;
    ibv_qp* target = qp_numbered(attr->qp_num);
    if (target && creation_of(target).xrcd != attr->xrcd && strike())
      found.xrcd = creation_of(target).xrcd;
    return real(context, &found);
  });
}

FAULT(an_xrc_qp_keeps_its_first_srq, queue_slots, "Each XRC Send goes to the SRQ of the first") {
  static Shared<std::map<ibv_qp*, uint32_t>> first;
  each_request([=](ibv_qp* qp, Request& work) {
    if (qp->qp_type != IBV_QPT_XRC_SEND) return;
    uint32_t& number = work.wr.qp_type.xrc.remote_srqn;
    const uint32_t kept = first->emplace(qp, number).first->second;
    if (kept != number && strike()) number = kept;
  });
}
