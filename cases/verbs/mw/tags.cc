// The tag of a type 2 window, the low byte of its key, is the program's to choose.
#include "remote_access.h"
#include "window.h"

using namespace conform;

namespace {

const Source chosen = man("ibv_post_send.3", "a bind carries the desired new rkey of the window");

struct Binder : Lender {
  Binder() : Lender(IBV_MW_TYPE_2) {}

  uint8_t tag() const { return window->rkey & 0xff; }

  Handling bind_with(uint8_t new_tag) const {
    const uint32_t key = (window->rkey & ~0xffU) | new_tag;
    const Status posted = qp.post(bind_window(window, key, middle()));
    if (posted.ok()) window->rkey = key;
    return {qp, posted};
  }

  Access read_through() const { return peer_reads(*this, span_through(window, middle()), region); }
};

}  // namespace

CASE(a_new_window_binds_with_its_own_tag,
     should("A new type 2 window can be bound with the key that its allocation gave"),
     basis(chosen), needs(type2_windows, rdma_read)) {
  const Binder binder;

  ASSERT_THAT(binder.bind_with(binder.tag()), CarriedOut());

  EXPECT_THAT(binder.read_through(), Granted());
}

CASE(an_invalidated_key_can_be_used_again,
     should("After a local invalidation, a type 2 window can be bound with the same key"),
     basis(chosen), needs(type2_windows, rdma_read)) {
  const Binder binder;
  SETUP_THAT(invalidate(binder.qp, binder.bind().rkey), CarriedOut());

  ASSERT_THAT(binder.bind_with(binder.tag()), CarriedOut());

  EXPECT_THAT(binder.read_through(), Granted());
}

CASE(a_key_that_the_peer_invalidated_can_be_used_again,
     should("After a Send with invalidate, a type 2 window can be bound with the same key"),
     basis(chosen), needs(type2_windows, rdma_read)) {
  const Binder binder;
  const uint32_t key = binder.bind().rkey;
  binder.qp.receive_into(zeros(8));
  SETUP_THAT(binder.peer.post(send(binder.peer.buffer(pattern(8))).with_invalidate(key)),
             Accepted());
  SETUP_THAT(binder.qp.next_receive_completion(), Received(8));
  SETUP_THAT(binder.peer.next_send_completion(), Succeeded());

  ASSERT_THAT(binder.bind_with(binder.tag()), CarriedOut());

  EXPECT_THAT(binder.read_through(), Granted());
}

CASE(tags_come_in_any_order,
     should("A type 2 window takes the tags 0 and 0xff, a lower tag, and one that it had before"),
     basis(chosen), needs(type2_windows, rdma_read)) {
  const Binder binder;

  for (const int tag : {0x55, 0x00, 0xff, 0xfe, 0x80, 0x7f, 0x80, 0x01, 0x00}) {
    ASSERT_THAT(binder.bind_with(tag), CarriedOut()) << "tag " << tag;
    ASSERT_THAT(binder.read_through(), Granted()) << "tag " << tag;
    ASSERT_THAT(invalidate(binder.qp, binder.window->rkey), CarriedOut()) << "tag " << tag;
  }
}

CASE(windows_may_share_a_tag,
     should("Invalidating one of two windows that have the same tag leaves the other open"),
     basis(chosen), needs(type2_windows, rdma_read)) {
  const Binder binder;
  const auto other = alloc_mw(IBV_MW_TYPE_2);
  const uint32_t other_key = (other->rkey & ~0xffU) | 0x42;
  ASSERT_THAT(binder.bind_with(0x42), CarriedOut());
  ASSERT_THAT(Handling(binder.qp, binder.qp.post(bind_window(other, other_key, binder.middle()))),
              CarriedOut());

  ASSERT_THAT(invalidate(binder.qp, other_key), CarriedOut());

  EXPECT_THAT(binder.read_through(), Granted());
}

CASE(a_window_follows_one_that_was_freed_while_bound,
     should("Windows that are allocated after a bound one was freed can be bound and used"),
     basis(practice("drivers hand the key of a freed window out again")), needs(rdma_read),
     each(window_type)) {
  Lender lender(*window_type);

  for (int i = 0; i < 6; ++i) {
    ASSERT_THAT(lender.try_bind(lender.middle()), CarriedOut()) << "window " << i;
    ASSERT_THAT(peer_reads(lender, span_through(lender.window, lender.middle()), lender.region),
                Granted());
    ASSERT_THAT(lender.window.destroy(), Succeeds());
    lender.window = alloc_mw(*window_type);
  }
}
