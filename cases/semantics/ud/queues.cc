// CQs, SRQs and boundary sizes with datagrams as the only traffic, for devices without RC.
#include "../../verbs/cq/resizing.h"
#include "../geometry/rings.h"
#include "conform/judged_polls.h"
#include "endpoints.h"

using namespace conform;

namespace {

const Source polls = man("ibv_poll_cq.3", "a poll returns the CQ's completions and removes them");
const Source others_go_on = practice("QPs come and go on a CQ that lives as long as the program");
const Source has_room = man("ibv_create_cq.3", "a CQ has room for as many entries as its cqe says");

const Parameter<bool> extended{{"poll_cq", false}, {"start_poll", true, {extended_cq}}};

// A CQ that is polled in the way that the case's parameter says.
struct Polled {
  explicit Polled(uint32_t entries) {
    if (!*extended) {
      cq = create_cq(static_cast<int>(entries));
      return;
    }
    ibv_cq_init_attr_ex request{.cqe = entries, .wc_flags = basic_wc_flags};
    const auto created = own(ibv_create_cq_ex(device().context, &request));
    require_supported(created, "ibv_create_cq_ex");
    iterator = created;
    cq = ibv_cq_ex_to_cq(iterator);
  }
  Completion next(Duration limit = patience) const {
    return iterator ? next_completion(iterator, limit) : next_completion(cq, limit);
  }

  // Takes an entry if there is one. Here a failed poll breaks the requirement.
  bool skip_entry() const {
    if (!iterator) {
      ibv_wc wc{};
      const int polled = ibv_poll_cq(cq, 1, &wc);
      ASSERT_FALSE(polled < 0);
      return polled > 0;
    }
    ibv_poll_cq_attr attr{};
    const int started = ibv_start_poll(iterator, &attr);
    ASSERT_TRUE(started == 0 || started == ENOENT);
    if (started == 0) ibv_end_poll(iterator);
    return started == 0;
  }

  ibv_cq* cq = nullptr;
  ibv_cq_ex* iterator = nullptr;
};

// A QP whose receives complete on a given CQ. Its Q_Key keeps out datagrams for its predecessors.
class Inbox {
 public:
  explicit Inbox(ibv_cq* cq, uint32_t depth = 16)
      : qp({.type = ud, .receive_depth = depth, .qkey = ++last_qkey_}, {.receive_cq = cq}),
        peer_({.type = ud, .qkey = last_qkey_}),
        sink_(qp.buffer(zeros(128))),
        source_(peer_.buffer(pattern(8))) {
    connect(qp, peer_);
  }

  // Returns when the datagrams have left.
  void add(size_t count) const {
    require(qp.post(std::vector(count, receive(sink_))), "ibv_post_recv");
    for (size_t i = 0; i < count; ++i) {
      require(peer_.post(send(source_)), "ibv_post_send");
      SETUP_THAT(peer_.next_send_completion(), Succeeded());
    }
  }

  // The QP's next `count` entries. Those of a `departed` QP may be there or not.
  void take(const std::function<Completion()>& next, size_t count, uint32_t departed = 0) {
    for (const uint64_t end = taken_ + count; taken_ < end;) {
      const Completion got = next();
      if (departed != 0 && got.arrived() && got.qp_num() == departed) continue;
      ASSERT_THAT(got, ReceivedDatagram(8));
      ASSERT_TRUE(got.qp_num() == qp.number() && got.wr_id() == ++taken_);
    }
  }
  void take(const Polled& from, size_t count, uint32_t departed = 0) {
    take([&] { return from.next(); }, count, departed);
  }
  void take(size_t count) {
    take([&] { return qp.next_receive_completion(); }, count);
  }

  QueuePair qp;

 private:
  static inline uint32_t last_qkey_ = 0x0c105e00;
  Peer peer_;
  Buffer sink_;
  FarBuffer source_;
  uint64_t taken_ = 0;
};

// Nothing orders an entry that is not polled, so the device gets a moment to write it.
void let_entries_land() {
  eventually([] { return false; }, quiet_period / 10);
}

const Parameter<QpOptions> receiver{
    {"ud", {.type = ud}, {ud_qp}},
    {"uc", {.type = uc}, {uc_qp}},
    {"ud_srq", {.type = ud, .srq = true}, {ud_qp, shared_receive_queue}}};

void expect_a_message(const Connection& link, const Request& request, const Bytes& contents) {
  const FarBuffer sink = link.peer.receive_into(zeros(96));
  ASSERT_THAT(link.qp.post(request), Accepted());
  ASSERT_THAT(link.qp.next_send_completion(), Succeeded(IBV_WC_SEND));
  ASSERT_THAT(link.peer.next_receive_completion(),
              Received(link.peer.header_bytes() + contents.size()));
  ASSERT_THAT(sink, Holds(zeros(96).with(0, contents)));
}

}  // namespace

CASE(the_last_qp_of_a_cq_departs,
     should("A CQ whose only UD QP was destroyed with entries waiting polls without an error, and "
            "once empty shows only its next QP's entries"),
     basis(polls, others_go_on), needs(ud_qp), each(extended)) {
  const JudgedPolls judged;
  const Polled polled(16);
  const Inbox first(polled.cq);
  first.add(5);
  let_entries_land();

  ASSERT_THAT(first.qp.destroy(), Succeeds());

  int left = 0;
  while (left <= 5 && polled.skip_entry()) ++left;
  ASSERT_FALSE(left > 5);
  Inbox second(polled.cq);
  second.add(3);
  second.take(polled, 3);
  EXPECT_THAT(polled.next(at_once), NoCompletion());
}

CASE(a_neighbour_departs,
     should("A UD QP's entries survive the destruction of another whose entries lie between them, "
            "on every lap of their CQ"),
     basis(polls, others_go_on), needs(ud_qp), each(extended)) {
  const JudgedPolls judged;
  const Polled polled(15);
  Inbox stays(polled.cq);

  for (int round = 0; round < 3; ++round) {
    const Inbox goes(polled.cq);
    const uint32_t number = goes.qp.number();
    for (int i = 0; i < 3; ++i) {
      goes.add(1);
      stays.add(2);
    }
    let_entries_land();

    ASSERT_THAT(goes.qp.destroy(), Succeeds());

    stays.take(polled, 6, number);
    while (polled.skip_entry()) continue;
  }
}

CASE(a_sender_departs,
     should("A UD QP's send completions survive the destruction of another sender of their CQ"),
     basis(polls, others_go_on), needs(ud_qp), each(both_apis)) {
  const JudgedPolls judged;
  const auto cq = create_cq(32);
  const QpAddress target = connect(ud).peer.address();
  const QueuePair goes = near_endpoint(target, {.type = ud}, {.send_cq = cq});
  const QueuePair stays = near_endpoint(target, {.type = ud}, {.send_cq = cq});
  const uint32_t departed = goes.number();
  const Request message = send(stays.buffer(pattern(8)));
  for (int i = 0; i < 4; ++i) {
    for (const QueuePair& qp : {goes, stays}) require(qp.post(message), "ibv_post_send");
  }
  let_entries_land();

  ASSERT_THAT(goes.destroy(), Succeeds());

  for (uint64_t id = 1; id <= 4;) {
    const Completion got = next_completion(cq);
    if (got.arrived() && got.qp_num() == departed) continue;
    ASSERT_THAT(got, Succeeded(IBV_WC_SEND, id));
    ++id;
  }
}

CASE(datagrams_fill_a_cq,
     must("A CQ holds as many datagrams' entries as its cqe says, lap after lap"),
     basis(has_room, polls), needs(ud_qp), each(extended)) {
  const Polled polled(7);
  const auto room = static_cast<uint32_t>(std::min(polled.cq->cqe, 256));
  Inbox inbox(polled.cq, room);

  for (const uint32_t count : {room, room / 2 + 1, room}) {
    inbox.add(count);
    let_entries_land();
    inbox.take(polled, count);
  }
}

CASE(a_resize_keeps_datagrams,
     should("The entries of datagrams survive the resizing of their CQ after it has wrapped"),
     basis(resizing_keeps_entries), needs(ud_qp, resizable_cq)) {
  const auto cq = create_cq(7);
  Inbox inbox(cq);

  for (const int size : {7, 40, 7}) {
    inbox.add(6);
    ASSERT_THAT(ibv_resize_cq(cq, size), Succeeds());
    inbox.take(6);
  }
}

CASE(each_arming_wakes_for_a_datagram,
     must("A CQ that is armed again after each datagram raises an event for each, across its wrap"),
     basis(man("ibv_req_notify_cq.3", "an armed CQ's next entry raises an event")), needs(ud_qp)) {
  const auto channel = create_comp_channel();
  const auto cq = create_cq(3, channel);
  Inbox inbox(cq);

  for (int i = 0; i < std::min(2 * cq->cqe + 3, 140); ++i) {
    ASSERT_THAT(ibv_req_notify_cq(cq, 0), Succeeds());
    inbox.add(1);
    ASSERT_TRUE(next_cq_event(channel) == cq.get()) << "datagram " << i;
    inbox.take(1);
  }
}

CASE(a_large_receive_takes_a_short_message,
     must("On UD and UC, a receive entry of 64 KiB or a multiple, or a little more or less, takes "
          "a short message"),
     basis(man("ibv_post_recv.3", "an entry's length has 32 bits")), each(receiver)) {
  const auto [qp, peer] = connect({.type = receiver->type}, *receiver);
  const FarBuffer sink = peer.buffer(zeros((1 << 20) + 8), {.untouched = true});
  const Buffer source = qp.buffer(pattern(100));

  for (const size_t length : {65535, 65536, 65536 + 8, 2 * 65536, 1 << 20, (1 << 20) + 8}) {
    ASSERT_THAT(peer.post(receive(sink.slice(0, length))), Accepted()) << length;
    require(qp.post(send(source)), "ibv_post_send");

    ASSERT_THAT(peer.next_receive_completion(), Received(peer.header_bytes() + 100)) << length;
    SETUP_THAT(qp.next_send_completion(), Succeeded());
  }
}

CASE(one_empty_entry_is_an_empty_message,
     should("On UD and UC, a Send whose only entry has length 0 is empty, with or without "
            "immediate data, and the next one is whole"),
     basis(practice("programs send empty messages with the same code as any other")),
     each(qp_type(ud, uc), both_apis)) {
  const Connection link = connect(*qp_type);
  const Buffer source = link.qp.buffer(pattern(96));
  const Request empty = send(source.slice(0, 0));

  for (const Request& request : {empty, has(send_immediate) ? empty.with_immediate(7) : empty}) {
    expect_a_message(link, request, {});
    expect_a_message(link, send(source), pattern(96));
  }
}

CASE(empty_entries_add_nothing,
     should("On UD and UC, an empty entry before or after the data adds nothing to a Send, inline "
            "or not"),
     basis(practice(
         "programs keep a fixed list for header and payload, either of which may be empty")),
     each(qp_type(ud, uc), both_apis)) {
  const uint32_t inline_bytes = grants(*qp_type, 2, 16) ? 16 : 0;
  const Connection link = connect({.type = *qp_type, .send_sges = 2, .inline_bytes = inline_bytes});
  const Buffer source = link.qp.buffer(pattern(16));
  const Span nothing = source.slice(0, 0);

  for (const Request& request : {send({nothing, source}), send({source, nothing})}) {
    expect_a_message(link, request, pattern(16));
    if (inline_bytes > 0) expect_a_message(link, request.inlined(), pattern(16));
  }
}

// A provider finds a completion's QP in a table, and numbers may run past the table's size.
CASE(late_qp_numbers_work,
     should("After QPs have come and gone for a while, a UD QP works whose number has passed a "
            "power of two or max_qp"),
     basis(practice("servers create and destroy QPs for months")), needs(ud_qp)) {
  const Connection link = connect(ud);
  ibv_qp_init_attr request = small_qp_request(ud);
  const auto end = std::chrono::steady_clock::now() + Duration(has(lab) ? 40 : 1000);
  uint64_t milestone = std::bit_ceil(link.qp.number() + 1);

  for (bool last = false; !last;) {
    ibv_qp* qp = ibv_create_qp(device().pd, &request);
    ASSERT_THAT(qp, Succeeds());
    const uint32_t number = qp->qp_num;
    require(ibv_destroy_qp(qp), "ibv_destroy_qp");
    last = std::chrono::steady_clock::now() > end;
    if (!last && number < milestone && std::cmp_not_equal(number, device().attr.max_qp)) continue;
    milestone = std::bit_ceil(uint64_t{number} + 1);

    const Scope scope;
    const auto [late, peer] = connect({.type = ud, .fresh = true});
    ASSERT_THAT(send_one(late, peer), Delivered()) << "QP " << late.number();
    ASSERT_THAT(send_one(peer, late), Delivered()) << "QP " << late.number();
  }
}
