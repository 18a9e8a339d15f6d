// Requests just beyond what ibv_create_qp granted. A provider may have room to spare, but it may
// not cut a request short.
#include "conform/conform.h"
#include "conform/usual_qp.h"

using namespace conform;

namespace {

const Source refused_or_whole =
    practice("A request that is accepted and succeeds has moved every byte that it named");

// Entries of equal length, so that only their number is tested.
std::vector<Span> in_fours(const Span& whole) {
  std::vector<Span> entries;
  for (int64_t at = 0; at < whole.length; at += 4) entries.push_back(whole.slice(at, 4));
  return entries;
}

// What the peer holds after a successful Send; nothing if it was refused or failed.
std::optional<Bytes> outcome_of(const Request& request, const Connection& link, size_t length) {
  const auto sink = link.peer.receive_into(zeros(length));
  const Posted posted = link.qp.post(request);
  record("posted", posted);
  if (!posted.ok()) return std::nullopt;
  const Completion sent = link.qp.next_send_completion();
  ASSERT_THAT(sent, Succeeded() || Failed());
  if (!sent.succeeded()) return std::nullopt;
  ASSERT_THAT(link.peer.next_receive_completion(), Succeeded());
  return sink.bytes();
}

}  // namespace

CASE(one_gather_entry_too_many,
     should("A Send with max_send_sge + 1 entries is refused, fails, or arrives whole"),
     basis(refused_or_whole), each(both_apis)) {
  const Connection link = connect(usual_qp({.send_sges = 2}));
  const Bytes message = pattern(4 * size_t{link.qp.granted().max_send_sge + 1});

  const auto arrived = outcome_of(send(in_fours(link.qp.buffer(message))), link, message.size());

  EXPECT_TRUE(!arrived || *arrived == message);
}

CASE(one_inline_byte_too_many,
     should("A Send with max_inline_data + 1 inline bytes is refused, fails, or arrives whole"),
     basis(refused_or_whole), needs(inline_data), each(both_apis)) {
  const Connection link = connect(usual_qp({.inline_bytes = small_inline_bytes}));
  const Bytes message = pattern(link.qp.granted().max_inline_data + 1);

  const auto arrived = outcome_of(send(link.qp.buffer(message)).inlined(), link, message.size());

  EXPECT_TRUE(!arrived || *arrived == message);
}

CASE(one_scatter_entry_too_many,
     should("A receive with max_recv_sge + 1 entries is refused, or filled to its last entry"),
     basis(refused_or_whole), needs(rc_qp)) {
  auto [qp, peer] = connect({.receive_sges = 2});
  const Bytes message = pattern(4 * size_t{qp.granted().max_recv_sge + 1});
  const auto sink = qp.buffer(zeros(message.size()));

  const Posted posted = qp.post(receive(in_fours(sink)));

  record("posted", posted);
  if (!posted.ok()) {
    EXPECT_EQ(posted.bad_index, 0);
    return;
  }
  SETUP_THAT(peer.post(send(peer.buffer(message))), Accepted());
  ASSERT_THAT(qp.next_receive_completion(), Received(message.size()));
  EXPECT_THAT(sink, Holds(message));
}
