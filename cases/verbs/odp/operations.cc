// Each operation that a device advertises for on-demand paging works on pages that are absent.
#include "conform/conform.h"
#include "on_demand.h"

using namespace conform;

namespace {

const Source advertised =
    man("ibv_query_device_ex.3", "each transport's bits name the operations that support paging");

struct Operation {
  ibv_qp_type type;
  Use use;
};

Parameter<Operation>::Choice offered(const char* label, ibv_qp_type type, Use use, uint32_t bits) {
  return {label, {type, use}, {paging_for((std::string("odp_") + label).c_str(), type, bits)}};
}

// The manual does not say which end a capability bit covers, so a requester's buffer needs both
// bits.
const Parameter<Operation> operation{
    offered("rc_send", rc, Use::send, IBV_ODP_SUPPORT_SEND),
    offered("rc_receive", rc, Use::receive, IBV_ODP_SUPPORT_RECV),
    offered("rc_write_target", rc, Use::write_target, IBV_ODP_SUPPORT_WRITE),
    offered("rc_write_source", rc, Use::write_source, IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_SEND),
    offered("rc_read_source", rc, Use::read_source, IBV_ODP_SUPPORT_READ),
    offered("rc_read_sink", rc, Use::read_sink, IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_RECV),
    offered("rc_atomic", rc, Use::atomic_target, IBV_ODP_SUPPORT_ATOMIC),
    offered("uc_send", uc, Use::send, IBV_ODP_SUPPORT_SEND),
    offered("ud_send", ud, Use::send, IBV_ODP_SUPPORT_SEND),
    offered("ud_receive", ud, Use::receive, IBV_ODP_SUPPORT_RECV)};

const Parameter<unsigned> hint{{"plain", 0}, {"hugetlb_flag", IBV_ACCESS_HUGETLB}};

}  // namespace

CASE(an_advertised_operation_pages_in,
     must("An operation that is advertised for on-demand paging moves the data of absent pages"),
     basis(advertised), each(operation)) {
  if (operation->use == Use::atomic_target) atomics.ensure();
  const auto link = connect(operation->type);
  // A file's pages have contents before this mapping has touched them.
  uint8_t* memory = map_pages(pages(4), MAP_SHARED, file_holding(pattern(pages(4))));
  const auto mr = register_on_demand(link.qp.pd(), memory, pages(4), remote_access());
  const size_t start = pages(1) - 104, length = operation->type == ud ? 200 : pages(2);

  const Transfer transfer(link, operation->use, span_of(mr).slice(start, length), memory + start);

  EXPECT_THAT(transfer, MovesTheData());
}

CASE(a_shared_receive_pages_in,
     must("With IBV_ODP_SUPPORT_SRQ_RECV, a receive from an SRQ places its data in absent pages"),
     basis(advertised),
     needs(paging_for("odp_rc_srq", rc, IBV_ODP_SUPPORT_SRQ_RECV), shared_receive_queue)) {
  const auto link = connect({.srq = true}, {});
  uint8_t* memory = map_pages(pages(2));
  const auto mr = register_on_demand(link.qp.pd(), memory, pages(2));

  EXPECT_THAT(Transfer(link, Use::receive, span_of(mr), memory), MovesTheData());
}

CASE(pinned_and_paged_entries_mix,
     must("One receive can scatter to a pinned region and to an on-demand one"), basis(advertised),
     needs(paged_messages)) {
  auto [qp, peer] = connect({.receive_sges = 2});
  const auto pinned = qp.buffer(zeros(100));
  uint8_t* memory = map_pages(pages(2));
  const auto mr = register_on_demand(qp.pd(), memory, pages(2));
  const Bytes message = pattern(100 + pages(2));

  ASSERT_THAT(qp.post(receive({pinned, span_of(mr)})), Accepted());

  SETUP_THAT(peer.post(send(peer.buffer(message))), Accepted());
  ASSERT_THAT(qp.next_receive_completion(), Received(message.size()));
  EXPECT_THAT(pinned.bytes() + bytes_at(memory, pages(2)), Holds(message));
}

CASE(huge_pages_page_in,
     must("An on-demand region carries data across the boundary of two huge pages"),
     basis(advertised, man("ibv_reg_mr.3", "IBV_ACCESS_HUGETLB promises that all pages are huge")),
     needs(paged_messages), each(hint)) {
  const size_t start = huge_page - pages(2);
  const auto link = connect(rc);
  uint8_t* memory = map_huge_pages(2);

  const auto mr = own(ibv_reg_mr(link.qp.pd(), memory, 2 * huge_page,
                                 local_access() | IBV_ACCESS_ON_DEMAND | *hint));

  if (*hint != 0 && mr.status().not_supported()) unsupported("the device lacks IBV_ACCESS_HUGETLB");
  ASSERT_THAT(mr, Succeeds());
  EXPECT_THAT(local_transfers(link, span_of(mr).slice(start, pages(4)), memory + start),
              MovesTheData());
}

CASE(the_implicit_region_covers_later_mappings,
     must("The implicit region's lkey reaches memory that was mapped after its registration"),
     basis(advertised, man("ibv_reg_mr.3", "an implicit MR starts at 0 and has the size SIZE_MAX")),
     needs(implicit_paging, paged_messages)) {
  const auto link = connect(rc);
  const auto mr = register_on_demand(link.qp.pd(), nullptr, SIZE_MAX);

  uint8_t* memory = map_pages(pages(2));

  const Span span{reinterpret_cast<uintptr_t>(memory + 1), 5000, mr->lkey, mr->rkey};
  EXPECT_THAT(local_transfers(link, span, memory + 1), MovesTheData());
}
