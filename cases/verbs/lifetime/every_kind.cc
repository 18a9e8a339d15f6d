// The life of every kind of object that the device offers, optional ones included.
#include "kinds.h"
#include "process_memory.h"

using namespace conform;
using testing::IsEmpty;

namespace {

const Source reclaimed = practice("the kernel reclaims the objects of a process, however it ends");
const Source long_running = practice("servers create and destroy objects for months");

enum class Ending { close, exit, kill };
const Parameter<Ending> ending{
    {"close", Ending::close}, {"exit", Ending::exit}, {"kill", Ending::kill}};

std::vector<Family> one_of_each(const std::vector<Kind>& kinds, ibv_pd* pd) {
  std::vector<Family> all;
  all.reserve(kinds.size());
  for (const Kind& kind : kinds) all.push_back(kind.create(pd));
  return all;
}

void destroy_all(const std::vector<Family>& families) {
  for (const Family& family : families) {
    ASSERT_THAT(family.destroy(), Succeeds()) << family.members.back().name;
  }
}

// Whether `call` writes to the request. `restore` puts back what the verb is documented to write.
template <class Request>
bool changes(
    Request request, const auto& call,
    void (*restore)(Request&, const Request&) = [](Request&, const Request&) {}) {
  Request before;
  std::memcpy(&before, &request, sizeof request);
  call(&request);
  restore(request, before);
  return bytes_at(&request, sizeof request) != bytes_at(&before, sizeof before);
}

}  // namespace

CASE(each_handle_describes_its_request,
     should("The public fields of every kind of handle name the context, PD and queues "
            "that it was created with"),
     basis(practice(
         "programs find an object's owners through its handle, above all after an event"))) {
  for (const Kind& kind : offered_kinds()) {
    EXPECT_THAT(kind.create(device().pd).wrong_fields, IsEmpty()) << kind.name;
  }
}

CASE(each_handle_keeps_its_user_pointer,
     should("Every kind of CQ, QP, SRQ and WQ has the user's context pointer in its handle"),
     basis(practice("programs find their own state through this pointer when an event comes"))) {
  for (const Kind& kind : offered_kinds()) {
    EXPECT_THAT(kind.create(device().pd).lost_pointers, IsEmpty()) << kind.name;
  }
}

CASE(each_object_holds_what_it_uses,
     should("Destroying an object that one of any kind still uses is refused, and works once the "
            "user has gone"),
     basis(practice("a refusal turns a mistake in the order of teardown into an error code"))) {
  for (const Kind& kind : offered_kinds()) {
    const Family family = kind.create(device().pd);

    for (size_t i = family.members.size(); i-- > 0;) {
      if (i > 0 && family.members[i].holds_previous) {
        ASSERT_THAT(family.members[i - 1].destroy(), Fails()) << kind.name;
      }
      ASSERT_THAT(family.members[i].destroy(), Succeeds()) << kind.name;
    }
  }
}

CASE(no_kind_keeps_its_pd, should("A PD can be freed once its objects of any kind have gone"),
     basis(man("ibv_alloc_pd.3", "freeing a PD fails only while a resource still uses it"))) {
  for (const Kind& kind : all_kinds) {
    const auto pd = alloc_pd();
    Family family(pd);
    kind.granted(family);  // A kind that is refused half-way must not keep the PD either.

    ASSERT_THAT(family.destroy(), Succeeds()) << kind.name;

    EXPECT_THAT(pd.destroy(), Succeeds()) << kind.name;
  }
}

// Small objects share doorbell pages and table blocks, which go with their last user.
CASE(the_older_of_two_may_go_first,
     should("Objects of every kind can be destroyed oldest first, while newer ones take their "
            "places"),
     basis(long_running)) {
  const std::vector<Kind> kinds = offered_kinds();
  const auto oldest = one_of_each(kinds, device().pd);
  const auto older = one_of_each(kinds, device().pd);

  destroy_all(oldest);
  const auto newest = one_of_each(kinds, device().pd);
  destroy_all(older);

  EXPECT_THAT(send_on_new_qps(), Delivered());
  destroy_all(newest);
}

CASE(a_second_context_has_every_kind,
     should("A second context grants every kind of object that the first does, and gives back "
            "their descriptors, mappings and pinned pages"),
     basis(long_running,
           practice("libraries in one process each open the device for themselves"))) {
  const std::vector<Kind> kinds = offered_kinds();
  const size_t descriptors = open_descriptors(), mappings = device_mappings();
  const long pinned = pinned_kibibytes();

  {
    const Scope scope;
    destroy_all(one_of_each(kinds, alloc_pd(open_context())));
  }

  EXPECT_FALSE(open_descriptors() > descriptors);
  EXPECT_FALSE(device_mappings() > mappings);
  EXPECT_FALSE(pinned_kibibytes() > pinned);
}

CASE(every_kind_can_be_abandoned,
     should("A process can close its context, exit or be killed over objects of every kind, and "
            "the device grants them again"),
     basis(reclaimed), each(ending)) {
  const std::vector<Kind> kinds = offered_kinds();

  const ChildEnd end = in_child_process([&] {
    const auto context = open_context();
    one_of_each(kinds, alloc_pd(context));
    if (*ending == Ending::close) {
      ASSERT_THAT(context.destroy(), Succeeds());
    }
    if (*ending == Ending::kill) raise(SIGKILL);
  });

  EXPECT_EQ(end.signal, *ending == Ending::kill ? SIGKILL : 0);
  destroy_all(one_of_each(kinds, device().pd));
}

CASE(creation_leaves_the_request_alone,
     should("The creating verbs write nothing to their requests but the sizes that they are "
            "documented to return"),
     basis(practice("programs fill in one request and create many objects from it"))) {
  ibv_context* context = device().context;
  ibv_pd* pd = device().pd;
  const auto cq = create_cq();

  // The second size of each is refused.
  for (const uint32_t size : {100U, 1U << 30}) {
    EXPECT_FALSE(changes(ibv_cq_init_attr_ex{.cqe = size, .wc_flags = IBV_WC_EX_WITH_BYTE_LEN},
                         [&](auto* it) { own(ibv_create_cq_ex(context, it)); }));
    EXPECT_FALSE(changes<ibv_qp_init_attr_ex>(
        {.send_cq = cq,
         .recv_cq = cq,
         .cap = {4, 4, size == 100 ? 1 : size, 1},
         .qp_type = usual_qp_type(),
         .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
         .pd = pd,
         .send_ops_flags = IBV_QP_EX_WITH_SEND},
        [&](auto* it) { own(ibv_create_qp_ex(context, it)); },
        [](auto& it, const auto& before) { it.cap = before.cap; }));
    EXPECT_FALSE(changes<ibv_srq_init_attr_ex>(
        {.attr = {4, size == 100 ? 1 : size}, .comp_mask = IBV_SRQ_INIT_ATTR_PD, .pd = pd},
        [&](auto* it) { own(ibv_create_srq_ex(context, it)); },
        [](auto& it, const auto& before) {
          it.attr = {before.attr.max_wr, before.attr.max_sge, it.attr.srq_limit};
        }));
    EXPECT_FALSE(changes<ibv_wq_init_attr>(
        {nullptr, IBV_WQT_RQ, 4, size == 100 ? 1 : size, pd, cq},
        [&](auto* it) { own(ibv_create_wq(context, it), Stage::srq, ibv_destroy_wq); },
        [](auto& it, const auto& before) {
          it.max_wr = before.max_wr;
          it.max_sge = before.max_sge;
        }));
  }
  EXPECT_FALSE(changes(ibv_alloc_dm_attr{.length = 100}, [&](auto* it) {
    own(ibv_alloc_dm(context, it), Stage::memory, ibv_free_dm);
  }));
  EXPECT_FALSE(changes(ibv_parent_domain_init_attr{.pd = pd}, [&](auto* it) {
    own(ibv_alloc_parent_domain(context, it), Stage::parent_domain, ibv_dealloc_pd);
  }));
  if (!has(ud_qp)) return;
  EXPECT_FALSE(changes(device().path_to(device().port_address()),
                       [&](auto* it) { own(ibv_create_ah(pd, it)); }));
}

CASE(posting_leaves_the_request_alone,
     should("ibv_post_send and ibv_post_recv write nothing to their requests and lists"),
     basis(practice("programs build a request once and post it again and again")),
     each(qp_type(rc, ud))) {
  const auto [qp, peer] = connect({.type = *qp_type, .inline_bytes = has(inline_data) ? 16U : 0U});
  const Buffer memory = qp.buffer(pattern(128));
  const QpAddress remote = peer.address();
  Request message = send(memory.slice(0, 16));
  if (*qp_type == ud) message = message.to(create_ah(remote.port), remote.number, remote.qkey);
  SendList sends{message, has(inline_data) ? message.inlined() : message};
  ReceiveList receives{receive(memory.slice(32, 96))};
  const auto snapshot = [](const auto& wr) {
    return bytes_at(&wr, sizeof wr) + bytes_at(wr.sg_list, sizeof(ibv_sge));
  };
  const auto all = [&] { return snapshot(sends[0]) + snapshot(sends[1]) + snapshot(receives[0]); };
  for (int i = 0; i < 2; ++i) peer.receive_into(zeros(16));
  const Bytes before = all();
  ibv_send_wr* bad_send = nullptr;
  ibv_recv_wr* bad_receive = nullptr;

  ASSERT_THAT(ibv_post_send(qp, sends.head(), &bad_send), Accepted());
  ASSERT_THAT(ibv_post_recv(qp, receives.head(), &bad_receive), Accepted());

  EXPECT_TRUE(all() == before);
}

CASE(a_qp_reports_its_inline_size,
     should("A query of a QP with inline data gives at least the inline size and depths requested"),
     basis(man("ibv_query_qp.3", "returns the attributes that the QP was created with")),
     needs(inline_data), each(qp_type(rc, uc, ud))) {
  ibv_qp_init_attr request = small_qp_request(*qp_type);
  request.cap = {24, 40, 1, 1, small_inline_bytes};
  const auto qp = own(ibv_create_qp(device().pd, &request));
  require(qp, "ibv_create_qp");
  ibv_qp_attr attr{};
  ibv_qp_init_attr created{};

  require_supported(ibv_query_qp(qp, &attr, IBV_QP_CAP, &created), "ibv_query_qp");

  EXPECT_FALSE(attr.cap.max_inline_data < small_inline_bytes);
  EXPECT_FALSE(created.cap.max_inline_data < small_inline_bytes);
  EXPECT_FALSE(attr.cap.max_send_wr < 24 || created.cap.max_send_wr < 24);
  EXPECT_FALSE(attr.cap.max_recv_wr < 40 || created.cap.max_recv_wr < 40);
}
