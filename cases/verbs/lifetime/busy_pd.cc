// Freeing a PD that other objects belong to.
#include "conform/conform.h"
#include "conform/usual_qp.h"

using namespace conform;

namespace {

const Source may_refuse =
    man("ibv_alloc_pd.3", "ibv_dealloc_pd may fail while another resource is associated with it");

using Destroy = std::function<Status()>;

template <class Object>
Destroy destroyer_of(const Object& object) {
  return [object] { return object.destroy(); };
}

ibv_mw_type any_window_type() { return has(type1_windows) ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2; }

const Need any_windows = capability("windows", [] {
  if (!has(type1_windows)) type2_windows.ensure();
});

const Parameter<Destroy (*)(ibv_pd*)> member{
    {"mr", [](ibv_pd* pd) { return destroyer_of(Buffer(pd, zeros(64)).mr()); }},
    {"qp", [](ibv_pd* pd) { return destroyer_of(QueuePair(usual_qp(), {.pd = pd})); }},
    {"srq", [](ibv_pd* pd) { return destroyer_of(create_srq(4, 1, pd)); }, {shared_receive_queue}},
    {"mw",
     [](ibv_pd* pd) { return destroyer_of(alloc_mw(any_window_type(), pd)); },
     {any_windows}}};

}  // namespace

CASE(a_pd_outlives_its_members,
     should("Freeing a PD gives a positive errno until the last of its objects is gone"),
     basis(may_refuse, practice("Linux counts a PD's users, for every driver")), each(member)) {
  const auto pd = alloc_pd();
  const std::array members{(*member)(pd), (*member)(pd)};

  for (const Destroy& destroy_member : members) {
    ASSERT_THAT(pd.destroy(), ReturnsPositiveErrno());
    ASSERT_THAT(destroy_member(), Succeeds());
  }

  EXPECT_THAT(pd.destroy(), Succeeds());
}

CASE(a_pd_works_after_the_refusal,
     must("A PD that could not be freed takes new regions, which its QP can use"),
     basis(may_refuse, iwarp_verbs("8.3.1", "a verb that fails leaves its PD unchanged"))) {
  const auto pd = alloc_pd();
  const QueuePair qp(usual_qp(), {.pd = pd});
  const Peer peer(usual_qp());
  connect(qp, peer);

  if (pd.destroy().ok()) unsupported("the device frees a PD that is in use");

  EXPECT_THAT(send_one(qp, peer), Delivered());
  EXPECT_THAT(send_one(peer, qp), Delivered());
}

CASE(other_pds_do_not_hold_it, must("An empty PD is freed while other PDs and CQs are in use"),
     basis(man("ibv_alloc_pd.3",
               "only resources associated with the PD can make freeing it fail"))) {
  const auto pd = alloc_pd();
  const auto [qp, peer] = connect(usual_qp({.own_pd = true}));

  ASSERT_THAT(pd.destroy(), Succeeds());

  EXPECT_THAT(send_one(qp, peer), Delivered());
}

CASE(an_address_handle_may_hold_it,
     observe("Whether an address handle keeps its PD from being freed"),
     basis(may_refuse, practice("some providers keep address handles in user space")),
     needs(ud_qp)) {
  const auto pd = alloc_pd();
  const auto ah = create_ah(Peer::port_address(), pd);

  const Status freed = pd.destroy();

  record("result", freed);
  if (freed.ok()) ah.release();  // Once its PD is gone, even destroying the handle is undefined.
}
