// Garbage in the attributes that a verb has to ignore, and in the heap. The harness leaves out a
// kind that a device trips over, so these are the cases that report it.
#include "conform/conform.h"
#include "conform/usual_qp.h"

using namespace conform;

namespace {

const Source limit_is_irrelevant =
    man("ibv_create_srq.3", "srq_limit is irrelevant when an SRQ is created");

std::string outcome_of_connecting(const QpOptions& options) {
  auto [qp, peer] = connect(options);
  return send_one(qp, peer).symbol();
}

// Whether two new QPs can be connected and carry a message; else the step that failed. The same
// has to work with zeros first, so a step that then fails or is "not supported" has read garbage.
std::string outcome_with(Garbage kind, const QpOptions& options) {
  use_only(Garbage::in_inline_keys);  // There is no inline data here.
  SETUP_EQ(outcome_of_connecting(options), "a delivery");
  use_only(kind);
  try {
    return outcome_of_connecting(options);
  } catch (const CaseEnded& ended) {
    if (ended.outcome != Outcome::error && ended.outcome != Outcome::unsupported) throw;
    return ended.message;
  }
}

}  // namespace

CASE(modify_qp_heeds_only_its_mask,
     must("QPs connect and work whatever the attributes outside each attr_mask hold"),
     basis(man("ibv_modify_qp.3", "attr_mask says which attributes are modified")),
     each(qp_type(rc, uc, ud))) {
  EXPECT_EQ(outcome_with(Garbage::outside_attr_mask, {.type = *qp_type}), "a delivery");
}

CASE(create_qp_ex_heeds_only_its_mask,
     must("A QP is created and works whatever the members outside comp_mask hold"),
     basis(man("ibv_create_qp_ex.3", "comp_mask identifies the valid fields")),
     each(qp_type(rc, ud), both_apis)) {
  EXPECT_EQ(outcome_with(Garbage::outside_comp_mask, {.type = *qp_type}), "a delivery");
}

CASE(create_cq_ex_heeds_only_its_mask,
     should("An extended CQ is created and works whatever flags and parent_domain hold, if "
            "comp_mask names neither"),
     basis(header("verbs.h", "ibv_cq_init_attr_mask has a bit for each of the two members")),
     needs(extended_cq)) {
  const QpOptions options{.type = usual_qp_type(), .extended_cqs = true};
  // First in a child, since a provider that follows the pointer dies. A child may not use its
  // parent's context.
  const auto create = [&] {
    use_only(Garbage::outside_comp_mask);
    try {
      QueuePair(options, {.pd = alloc_pd(open_context())});
    } catch (const CaseEnded& ended) {
      if (ended.outcome != Outcome::error) throw;  // A refusal is judged below.
    }
  };
  ASSERT_THAT(in_child_process(create), Returned());

  EXPECT_EQ(outcome_with(Garbage::outside_comp_mask, options), "a delivery");
}

CASE(a_qp_on_an_srq_works_with_receive_caps,
     must("A QP on an SRQ receives from the SRQ whatever its own receive caps were"),
     basis(man("ibv_create_qp.3", "with an SRQ, max_recv_wr and max_recv_sge are ignored")),
     needs(shared_receive_queue), each(qp_type(rc, ud))) {
  EXPECT_EQ(outcome_with(Garbage::in_receive_caps, {.type = *qp_type, .srq = true}), "a delivery");
}

CASE(a_limit_at_creation_raises_no_event,
     must("An SRQ that was created with an srq_limit runs dry without an event"),
     basis(limit_is_irrelevant), needs(shared_receive_queue)) {
  use_only(Garbage::in_srq_limit);
  auto [qp, peer] = connect({.type = usual_qp_type(), .srq = true});
  const auto sink = qp.buffer(zeros(qp.header_bytes() + 8));
  const auto source = peer.buffer(pattern(8));
  const uint32_t depth = qp.options().receive_depth;
  SETUP_THAT(qp.post(std::vector(depth, receive(sink))), Accepted());

  SETUP_THAT(peer.post(std::vector(depth, send(source))), Accepted());
  SETUP_EQ(next_completions(qp.receive_cq(), depth).size(), depth);

  EXPECT_THAT(next_async_event(qp.srq(), {IBV_EVENT_SRQ_LIMIT_REACHED}, quiet_period), NotRaised());
}

CASE(a_limit_at_creation_is_not_reported,
     should("An SRQ that was created with an srq_limit reports a limit of 0"),
     basis(limit_is_irrelevant, man("ibv_query_srq.3", "a limit of 0 means that it is not armed")),
     needs(shared_receive_queue)) {
  use_only(Garbage::in_srq_limit);
  ibv_srq_attr attr{};

  require_supported(ibv_query_srq(create_srq(), &attr), "ibv_query_srq");

  EXPECT_TRUE(attr.srq_limit == 0) << attr.srq_limit;
}

CASE(a_local_path_has_no_use_for_the_grh,
     must("A path that is not global works whatever its GRH members hold"),
     basis(man("ibv_create_ah.3", "is_global says whether the GRH attributes are valid")),
     needs(infiniband), each(qp_type(rc, uc, ud))) {
  if (device().path_to(Peer::port_address()).is_global != 0) unsupported("this path needs a GRH");

  EXPECT_EQ(outcome_with(Garbage::in_unused_grh, {.type = *qp_type}), "a delivery");
}

CASE(the_heap_may_hold_anything,
     must("QPs and CQs are created and work whatever earlier users left in the heap"),
     basis(man("ibv_create_qp.3", "a QP follows from the attributes that were passed")),
     each(qp_type(rc, uc, ud))) {
  EXPECT_EQ(outcome_with(Garbage::in_heap, {.type = *qp_type}), "a delivery");
}
