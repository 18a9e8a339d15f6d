// Rendezvous: a tagged message names the sender's buffer, and the receiving device reads it.
#include "tag_queue.h"

using namespace conform;

namespace {

const Source fetches = practice(
    "rdma-core's tag_matching.md: on a match the device reads the data, and then answers with FIN");

constexpr size_t headers_bytes = sizeof(ibv_tmh) + sizeof(ibv_rvh);
constexpr size_t length = 10000;

// The sender's side: its data, and a receive for the answer.
struct Offer {
  Offer(const TagQueue& queue, uint64_t tag)
      : tag(tag),
        data(queue.link.peer.expose(pattern(length, tag))),
        answer(queue.link.peer.receive_into(zeros(headers_bytes))) {}

  Bytes headers(uint8_t opcode = IBV_TMH_RNDV) const {
    const Span span = data;
    const ibv_rvh header{htobe64(span.address), htobe32(span.rkey), htobe32(span.length)};
    return tag_header(tag, opcode) + bytes_at(&header, sizeof header);
  }

  uint64_t tag;
  FarBuffer data;
  FarBuffer answer;
};

Buffer listed_buffer(const TagQueue& queue, uint64_t tag, size_t size = length) {
  const Buffer buffer(device().pd, zeros(size));
  queue.add(add_tag(tag, tag, buffer));
  return buffer;
}

Expectation<TagCompletion> Matches(uint64_t entry) {
  return Reports(IBV_WC_TM_RECV, entry, IBV_WC_TM_MATCH);
}
Expectation<TagCompletion> HasItsData(uint64_t entry) {
  return Reports(IBV_WC_TM_RECV, entry, IBV_WC_TM_DATA_VALID);
}

}  // namespace

CASE(the_data_is_fetched,
     should("A matched rendezvous reports its match, and then that its data is in the buffer"),
     basis(fetches), needs(tag_matching)) {
  const TagQueue queue;
  const Buffer sink = listed_buffer(queue, 1, length + 100);

  ASSERT_THAT(queue.deliver(Offer(queue, 1).headers()), Matches(1));

  ASSERT_THAT(queue.next(), HasItsData(1));
  EXPECT_THAT(sink, Holds(pattern(length, 1) + zeros(100)));
}

CASE(the_answer_frees_the_senders_buffer,
     should("The sender gets its own headers back as IBV_TMH_FIN, and may then overwrite its data"),
     basis(fetches), needs(tag_matching)) {
  const TagQueue queue;
  const Buffer sink = listed_buffer(queue, 1);
  const Offer offer(queue, 1);
  TagQueue::send_from(queue.link.peer, offer.headers());

  ASSERT_THAT(queue.link.peer.next_receive_completion(), Received(headers_bytes));

  offer.data.assign(zeros(length));
  EXPECT_TRUE(offer.answer.bytes() == offer.headers(IBV_TMH_FIN));
  ASSERT_THAT(queue.next(), Matches(1));
  ASSERT_THAT(queue.next(), HasItsData(1));
  EXPECT_THAT(sink, Holds(pattern(length, 1)));
}

CASE(
    a_request_may_carry_more,
    should("A rendezvous request of max_rndv_hdr_size is matched, and its extra bytes are dropped"),
    basis(fetches, man("ibv_query_device_ex.3", "max_rndv_hdr_size is the longest request")),
    needs(tag_matching)) {
  const size_t longest = std::max<size_t>(advertised().tm_caps.max_rndv_hdr_size, headers_bytes);
  const TagQueue queue;
  const Buffer sink = listed_buffer(queue, 1);

  ASSERT_THAT(queue.deliver(Offer(queue, 1).headers() + pattern(longest - headers_bytes)),
              Matches(1));

  ASSERT_THAT(queue.next(), HasItsData(1));
  EXPECT_THAT(sink, Holds(pattern(length, 1)));
}

CASE(a_short_buffer_gets_the_headers,
     should("A rendezvous that does not fit completes as IBV_WC_TM_RNDV_INCOMPLETE, with its "
            "headers in the buffer"),
     basis(practice("rdma-core's tag_matching.md: software then goes on with the message")),
     needs(tag_matching)) {
  const TagQueue queue;
  const Buffer sink = listed_buffer(queue, 1, length - 1);
  const Offer offer(queue, 1);

  ASSERT_EQ(queue.deliver(offer.headers()).symbol(), "IBV_WC_TM_RNDV_INCOMPLETE, wr_id 1");

  EXPECT_TRUE(sink.bytes().slice(0, headers_bytes) == offer.headers());
}

CASE(an_unexpected_request_is_left_to_software,
     should("A rendezvous request that matches nothing lands in a plain receive, and is not "
            "answered"),
     basis(fetches), needs(tag_matching)) {
  const TagQueue queue;
  const Offer offer(queue, 1);

  ASSERT_THAT(queue.deliver(offer.headers()), IsUnexpected());

  EXPECT_TRUE(queue.plain.bytes().slice(0, headers_bytes) == offer.headers());
  EXPECT_THAT(queue.link.peer.next_receive_completion(quiet_period), NoCompletion());
}

CASE(several_may_be_under_way,
     should("Rendezvous that arrive together match in their order, and each gets its own data"),
     basis(fetches, practice("rdma-core's tag_matching.md: only the matches keep their order")),
     needs(tag_matching)) {
  const TagQueue queue;
  const Peer& peer = queue.link.peer;
  std::vector<Buffer> sinks;
  std::vector<Request> requests;
  for (const uint64_t tag : {0, 1, 2}) {
    sinks.push_back(listed_buffer(queue, tag));
    requests.push_back(send(peer.buffer(Offer(queue, tag).headers())));
  }

  SETUP_THAT(peer.post(requests), Accepted());

  for (uint64_t matched = 0, valid = 0; valid < sinks.size();) {
    const TagCompletion completion = queue.next();
    if (completion.has_flag(IBV_WC_TM_MATCH)) {
      ASSERT_THAT(completion, Matches(matched++));
    } else {
      ASSERT_THAT(completion, HasItsData(0) || HasItsData(1) || HasItsData(2));
      ++valid;
    }
  }
  for (const unsigned tag : {0, 1, 2}) EXPECT_THAT(sinks[tag], Holds(pattern(length, tag)));
}

CASE(data_that_cannot_be_read_is_not_valid,
     should("A rendezvous whose source has been deregistered is not reported as valid"),
     basis(fetches), needs(tag_matching)) {
  const TagQueue queue;
  const Buffer sink = listed_buffer(queue, 1);
  const Offer offer(queue, 1);
  const auto request = queue.link.peer.buffer(offer.headers());
  require(offer.data.deregister(), "ibv_dereg_mr");

  SETUP_THAT(queue.link.peer.post(send(request)), Accepted());

  EXPECT_FALSE(queue.next().has_flag(IBV_WC_TM_DATA_VALID));
  EXPECT_FALSE(reports_valid_data(queue));
  EXPECT_THAT(sink, Unchanged());
}
