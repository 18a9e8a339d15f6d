// The cause that a refusal gives, over every creating verb and the verbs that return an int.
#include "../mr/pages.h"
#include "../srq/shared_queue.h"
#include "conform/usual_qp.h"
#include "mistakes.h"

using namespace conform;
using testing::IsEmpty;

namespace {

using Names = std::vector<std::string>;

const Source acts_on_errno =
    practice("programs print errno after a refusal, and choose by it whether to try again");

// No verb has a reason to give it.
constexpr int stale_errno = ENOTEMPTY;

Status made_with_errno(int before, const Attempt& attempt, const Parents& parents) {
  errno = before;
  return attempt.make(parents);
}

std::vector<Attempt> every_request() {
  std::vector<Attempt> all = all_mistakes();
  all.insert(all.end(), valid_requests.begin(), valid_requests.end());
  return all;
}

// Posts receives one at a time, up to the first that is refused.
template <class Post>
Status overfill(uint32_t depth, Post post) {
  Status posted;
  for (uint32_t i = 0; i <= 2 * depth + 64 && posted.ok(); ++i) posted = post();
  if (posted.ok()) unsupported("the device does not notice that the queue is full");
  return posted;
}

}  // namespace

CASE(every_refusal_sets_errno,
     should("Every creating verb that returns NULL sets errno, whichever layer refused"),
     basis(acts_on_errno)) {
  const Parents parents;
  Names silent;

  for (const Attempt& attempt : every_request()) {
    const Status status = made_with_errno(stale_errno, attempt, parents);
    const int cause = status.saved_errno();
    if (!status.ok() && (cause == stale_errno || cause == 0)) silent.emplace_back(attempt.name);
  }

  EXPECT_THAT(silent, IsEmpty());
}

CASE(errno_is_one_of_user_space,
     should("The errno of a refusal is never negative, ENOSYS, or a code internal to the kernel"),
     basis(acts_on_errno)) {
  const Parents parents;
  Names strange;

  for (const Attempt& attempt : every_request()) {
    const Status status = made_with_errno(0, attempt, parents);
    const int cause = status.saved_errno();
    if (!status.ok() && (cause < 0 || cause > EHWPOISON || cause == ENOSYS)) {
      strange.push_back(attempt.name + (": " + errno_symbol(cause)));
    }
  }

  EXPECT_THAT(strange, IsEmpty());
}

CASE(a_bad_argument_gives_einval,
     should("An argument that is wrong on every device gives EINVAL, unless the verb is missing"),
     basis(acts_on_errno)) {
  const Parents parents;
  Names other_causes;

  for (const Attempt& attempt : bad_arguments) {
    const Status status = made_with_errno(0, attempt, parents);
    const int cause = status.saved_errno();
    if (!status.ok() && cause != 0 && cause != EINVAL && cause != EOPNOTSUPP) {
      other_causes.push_back(attempt.name + (": " + errno_symbol(cause)));
    }
  }

  EXPECT_THAT(other_causes, IsEmpty());
}

CASE(a_mistake_is_no_missing_feature,
     should("A bad size for a CQ, QP or SRQ that the device has never gives EOPNOTSUPP"),
     basis(practice("a program that gets EOPNOTSUPP gives the whole feature up"))) {
  const Parents on;
  const auto blames_the_device = FailsWith(EOPNOTSUPP);

  errno = 0;
  EXPECT_FALSE(blames_the_device.met_by(try_cq(on, -1)));
  errno = 0;
  EXPECT_FALSE(
      blames_the_device.met_by(try_qp(on, [](auto& it) { it.cap.max_send_sge = too_many_sges; })));
  if (!has(shared_receive_queue)) return;
  errno = 0;
  EXPECT_FALSE(blames_the_device.met_by(try_srq(on, 4, too_many_sges)));
}

CASE(
    an_earlier_errno_changes_nothing,
    should("Whether a valid request is granted does not depend on what errno held before"),
    basis(practice("errno keeps the cause of any earlier failure, and programs do not clear it"))) {
  const Parents parents;
  Names misled;

  for (const Attempt& attempt : valid_requests) {
    if (!made_with_errno(0, attempt, parents).ok()) continue;
    const Status again = made_with_errno(EOPNOTSUPP, attempt, parents);
    // Another process may have taken the last of a small pool, such as the device's memory.
    if (!again.ok() && again.error() != ENOMEM) misled.emplace_back(attempt.name);
  }

  EXPECT_THAT(misled, IsEmpty());
}

CASE(a_refused_change_returns_a_positive_errno,
     must("A refused ibv_resize_cq, ibv_modify_cq or ibv_modify_srq returns the value of errno"),
     basis(man("ibv_resize_cq.3", "returns 0, or the value of errno"),
           man("ibv_modify_cq.3", "returns 0, or the value of errno"),
           man("ibv_modify_srq.3", "returns 0, or the value of errno"))) {
  const auto cq = create_cq();
  ibv_modify_cq_attr undefined{.attr_mask = undefined_bit};
  const auto documented = Succeeds() || ReturnsPositiveErrno();

  EXPECT_THAT(ibv_resize_cq(cq, -1), documented);
  EXPECT_THAT(ibv_resize_cq(cq, INT_MAX), documented);
  EXPECT_THAT(ibv_modify_cq(cq, &undefined), documented);
  if (!has(shared_receive_queue)) return;
  const auto srq = create_srq();
  EXPECT_THAT(modify(srq, {.srq_limit = INT_MAX}, IBV_SRQ_LIMIT), documented);
  EXPECT_THAT(modify(srq, {.max_wr = INT_MAX}, IBV_SRQ_MAX_WR), documented);
}

CASE(an_illegal_transition_gives_einval,
     should("ibv_modify_qp refuses a skipped state and a missing attribute with EINVAL"),
     basis(acts_on_errno), needs(ib_states), each(qp_type(rc, ud))) {
  const QueuePair qp(*qp_type);

  EXPECT_THAT(move_to(qp, IBV_QPS_INIT), FailsWith(EINVAL));
  EXPECT_THAT(transition_to(IBV_QPS_RTS, qp.options(), qp.address()).apply(qp), FailsWith(EINVAL));
}

CASE(an_object_in_use_gives_ebusy,
     should("Destroying a PD, CQ or SRQ that a QP uses is refused with EBUSY"),
     basis(acts_on_errno)) {
  const Parents on;
  const auto srq = has(shared_receive_queue) ? create_srq(4, 1, on.pd) : Owned<ibv_srq>();
  const QueuePair qp({.type = on.type, .send_depth = 4, .receive_depth = 4},
                     {.pd = on.pd, .send_cq = on.cq, .receive_cq = on.cq, .srq = srq});

  ASSERT_THAT(on.pd.destroy(), FailsWith(EBUSY));
  if (srq.get()) {
    ASSERT_THAT(srq.destroy(), FailsWith(EBUSY));
  }
  ASSERT_THAT(on.cq.destroy(), FailsWith(EBUSY));
}

CASE(unmapped_memory_gives_efault,
     should("Registering a range with an unmapped page is refused with EFAULT"),
     basis(practice("programs tell a bad pointer from the memlock limit by EFAULT and ENOMEM"))) {
  if (ibv_is_fork_initialized() == IBV_FORK_ENABLED) skip("fork support is on: turn it off");
  ibv_pd* pd = device().pd;
  uint8_t* memory = map_pages_around_a_hole();

  EXPECT_THAT(own(ibv_reg_mr(pd, memory, pages(3), IBV_ACCESS_LOCAL_WRITE)), FailsWith(EFAULT));
}

CASE(a_full_queue_gives_enomem,
     should("A receive that does not fit its queue or SRQ is refused with ENOMEM"),
     basis(practice("programs post again later after ENOMEM, and give up on any other cause"))) {
  const auto [qp, peer] = connect(usual_qp_type());
  const Buffer sink = qp.buffer(zeros(64));
  const auto post_one = [&, &queue = qp] {
    ReceiveList list{receive(sink)};
    ibv_recv_wr* bad_wr = nullptr;
    return ibv_post_recv(queue, list.head(), &bad_wr);
  };

  EXPECT_THAT(overfill(qp.granted().max_recv_wr, post_one), FailsWith(ENOMEM));

  if (!has(shared_receive_queue)) return;
  const SharedQueue srq;
  const auto post_to_srq = [&] { return post_to(srq, {receive(sink)}); };
  EXPECT_THAT(overfill(srq.granted().max_wr, post_to_srq), FailsWith(ENOMEM));
}

CASE(refusals_hold_no_parent,
     should("After a refusal of every creating verb, the CQ and the PD named in them can be freed"),
     basis(practice("programs try a feature, and release everything if it is refused")),
     tags("smoke")) {
  const Parents parents;

  for (const Attempt& attempt : all_mistakes()) attempt.make(parents);

  EXPECT_THAT(parents.cq.destroy(), Succeeds());
  EXPECT_THAT(parents.pd.destroy(), Succeeds());
}

CASE(refusals_disturb_no_connection,
     should("Refused creations leave the context's connection working, and room for a new one"),
     basis(practice("programs probe for features while their other connections are at work"))) {
  const Parents parents;
  const auto [qp, peer] = connect(parents.type);

  for (const Attempt& attempt : all_mistakes()) attempt.make(parents);

  EXPECT_THAT(send_one(qp, peer), Delivered());
  const auto [next_qp, next_peer] = connect(parents.type);
  EXPECT_THAT(send_one(next_qp, next_peer), Delivered());
}
