// Arguments that end where their page does. A verb that reads or writes past one crashes the case.
#include "../mr/pages.h"
#include "conform/conform.h"
#include "conform/usual_qp.h"

using namespace conform;

namespace {

const Source any_place = practice("an argument may be the last thing in a mapping, or on a stack");

// One usable page between two that allow no access.
uint8_t* lone_page() {
  uint8_t* memory = map_pages(pages(3));
  require(mprotect(memory, pages(1), PROT_NONE), "mprotect");
  require(mprotect(memory + pages(2), pages(1), PROT_NONE), "mprotect");
  return memory + pages(1);
}

template <class T>
T* at_page_end(const T& value = {}) {
  return new (lone_page() + pages(1) - sizeof(T)) T(value);
}

const Parameter<bool> touches_the_end{{"page_end", true}, {"page_start", false}};

}  // namespace

CASE(a_qp_request, should("ibv_create_qp stays within its ibv_qp_init_attr"), basis(any_place),
     each(qp_type(rc, uc, ud))) {
  EXPECT_THAT(own(ibv_create_qp(device().pd, at_page_end(small_qp_request(*qp_type)))), Succeeds());
}

CASE(a_qp_change, should("ibv_modify_qp stays within its ibv_qp_attr"), basis(any_place),
     needs(ib_states), each(qp_type(rc, ud))) {
  const QueuePair qp(*qp_type);

  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    const Transition step = transition_to(state, qp.options(), qp.address());
    ASSERT_THAT(ibv_modify_qp(qp, at_page_end(step.attr), step.mask), Succeeds());
  }
}

CASE(a_qp_query, should("ibv_query_qp stays within both of its answers"), basis(any_place),
     each(qp_type(rc, ud))) {
  const QueuePair qp(*qp_type);
  auto* init = at_page_end<ibv_qp_init_attr>();

  require_supported(ibv_query_qp(qp, at_page_end<ibv_qp_attr>(), IBV_QP_STATE | IBV_QP_CAP, init),
                    "ibv_query_qp");

  EXPECT_TRUE(init->send_cq == qp.send_cq());
}

CASE(the_attributes_of_an_srq, should("Creating and querying an SRQ stay within their structs"),
     basis(any_place), needs(shared_receive_queue)) {
  const auto srq = own(ibv_create_srq(
      device().pd, at_page_end(ibv_srq_init_attr{.attr = {.max_wr = 8, .max_sge = 1}})));
  ASSERT_THAT(srq, Succeeds());

  const Status queried = ibv_query_srq(srq, at_page_end<ibv_srq_attr>());

  EXPECT_TRUE(queried.ok() || queried.not_supported());
}

CASE(a_device_query, should("The plain and extended device queries stay within their answers"),
     basis(any_place)) {
  EXPECT_THAT(ibv_query_device(device().context, at_page_end<ibv_device_attr>()), Succeeds());
  EXPECT_THAT(ibv_query_device_ex(device().context, nullptr, at_page_end<ibv_device_attr_ex>()),
              Succeeds());
}

CASE(a_port_query, should("Queries of a port and of its tables stay within their answers"),
     basis(any_place)) {
  const Device& it = device();

  EXPECT_THAT(ibv_query_port(it.context, it.port_number, at_page_end<ibv_port_attr>()), Succeeds());
  EXPECT_THAT(ibv_query_gid(it.context, it.port_number, it.gid().index, at_page_end<ibv_gid>()),
              Succeeds());
  if (!has(ib_or_roce)) return;
  EXPECT_THAT(ibv_query_pkey(it.context, it.port_number, 0, at_page_end<uint16_t>()), Succeeds());
}

CASE(a_path, should("ibv_create_ah stays within its ibv_ah_attr"), basis(any_place), needs(ud_qp)) {
  const ibv_ah_attr path = device().path_to(device().port_address());

  EXPECT_THAT(own(ibv_create_ah(device().pd, at_page_end(path))), Succeeds());
}

CASE(a_send_list, should("ibv_post_send reads nothing past its request or its last SGE"),
     basis(any_place), needs(rc_qp)) {
  auto [qp, peer] = connect({.send_sges = 2});
  const auto sink = peer.receive_into(zeros(100));
  ibv_send_wr* bad = nullptr;
  auto* request =
      at_page_end(ibv_send_wr{.sg_list = at_page_end(qp.buffer(pattern(100)).span().sge()),
                              .num_sge = 1,
                              .opcode = IBV_WR_SEND,
                              .send_flags = IBV_SEND_SIGNALED});

  ASSERT_THAT(ibv_post_send(qp, request, &bad), Accepted());

  ASSERT_THAT(peer.next_receive_completion(), Received(100));
  EXPECT_THAT(sink, Holds(pattern(100)));
}

CASE(a_receive_list, should("Posting a receive reads nothing past the request or its last SGE"),
     basis(any_place), each(qp_type(rc, ud))) {
  auto [qp, peer] = connect({.type = *qp_type, .receive_sges = 2}, {.type = *qp_type});
  const auto sink = qp.buffer(zeros(100), {.header = qp.header_bytes()});
  ibv_recv_wr* bad = nullptr;
  auto* request = at_page_end(ibv_recv_wr{.sg_list = at_page_end(sink.span().sge()), .num_sge = 1});

  ASSERT_THAT(ibv_post_recv(qp, request, &bad), Accepted());

  SETUP_THAT(peer.post(send(peer.buffer(pattern(100)))), Accepted());
  ASSERT_THAT(qp.next_receive_completion(), Received(qp.header_bytes() + 100));
  EXPECT_THAT(sink, Holds(pattern(100)));
}

CASE(a_completion_array, should("ibv_poll_cq writes nothing past the entries that it was given"),
     basis(any_place, man("ibv_poll_cq.3", "returns at most num_entries completions")),
     each(qp_type(rc, ud))) {
  auto [qp, peer] = connect(*qp_type);
  for (int i = 0; i < 3; ++i) {
    qp.receive_into(zeros(8));
    SETUP_THAT(peer.post(send(peer.buffer(pattern(8)))), Accepted());
    SETUP_THAT(peer.next_send_completion(), Succeeded());
  }
  auto* entry = at_page_end<ibv_wc>();

  for (int i = 0; i < 3; ++i) {
    int polled = 0;
    eventually([&] { return (polled = ibv_poll_cq(qp.receive_cq(), 1, entry)) != 0; });
    ASSERT_EQ(polled, 1);
    EXPECT_EQ(entry->status, IBV_WC_SUCCESS);
  }
}

CASE(inline_bytes, should("Inline data of any length is copied without reading a byte beside it"),
     basis(any_place, man("ibv_post_send.3", "the L_Key of inline data is not checked")),
     needs(inline_data), each(qp_type(rc, ud), both_apis, touches_the_end)) {
  auto [qp, peer] = connect({.type = *qp_type, .inline_bytes = small_inline_bytes});
  uint8_t* page = fill(lone_page(), pattern(pages(1)));
  const auto sink = peer.buffer(zeros(small_inline_bytes), {.header = peer.header_bytes()});

  for (const uint32_t length : {1, 3, 7, 9, 15, 17, 31}) {
    const uint8_t* data = *touches_the_end ? page + pages(1) - length : page;
    SETUP_THAT(peer.post(receive(sink)), Accepted());
    ASSERT_THAT(qp.post(send(Span{reinterpret_cast<uintptr_t>(data), length}).inlined()),
                Accepted());
    ASSERT_THAT(qp.next_send_completion(), Succeeded());
    ASSERT_THAT(peer.next_receive_completion(), Received(peer.header_bytes() + length));
    ASSERT_THAT(sink.bytes().slice(0, length), Holds(bytes_at(data, length)));
  }
}
