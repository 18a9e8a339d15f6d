// A responder that sees a request again, as it does when its response was lost.
#include "operations.h"

using namespace conform;
using namespace conform::packet;
using namespace conform::packet::rocev2;

namespace {

const Source acked_again = ibta("C9-105, paraphrased in Linux sw/rxe/rxe_resp.c",
                                "a duplicate Send or Write is acknowledged again, and discarded");
const Source read_again =
    practice("a requester recovers a lost response by repeating the Read, or its rest");
const Source saved_result =
    practice("a repeated atomic gets its first result, and is not carried out again");

}  // namespace

CASE(a_duplicate_is_acknowledged,
     should("A duplicate Send or Write is acknowledged again, with the MSN unchanged"),
     basis(acked_again), needs(roce, scripted_peer), each(op.only({"send", "write"}))) {
  const auto [qp, wire] = connect_to_script();
  const Incoming first = incoming(qp, *op, 0);
  wire.send(first.request);
  ASSERT_THAT(wire.answer_to(0), Is(Ack(0)));

  wire.send(first.request);

  EXPECT_THAT(wire.answer_to(0), Is(Ack(0, msn(1))));
}

CASE(an_old_duplicate_gets_the_latest_psn,
     should("The ACK for an old duplicate names the latest request that was carried out"),
     basis(acked_again, practice("this ACK tells a requester that it need not repeat the rest")),
     needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script();
  for (int i = 0; i < 3; ++i) wire.round_trip();

  wire.send(WriteOnly(0, reth({})));

  EXPECT_THAT(wire.answer_to(0), Is(Ack(2, msn(3))));
}

CASE(a_duplicate_send_is_not_delivered,
     should("A duplicate Send, or Write with immediate, takes no receive"), basis(acked_again),
     needs(roce, scripted_peer, write_immediate), each(op.only({"send", "write"}))) {
  const auto [qp, wire] = connect_to_script();
  const Packet first =
      *op == Op::send ? SendOnly(0) : WriteOnlyImmediate(0, reth({}), immediate(7));
  for (int i = 0; i < 3; ++i) qp.receive_into(zeros(8));

  wire.send(first, first, SendOnly(1, payload(pattern(8))));

  ASSERT_THAT(qp.next_receive_completion(), Succeeded());
  EXPECT_THAT(qp.next_receive_completion(), Received(8));
}

CASE(a_duplicate_write_is_not_stored, should("A duplicate Write does not undo a later Write"),
     basis(acked_again), needs(roce, scripted_peer)) {
  const auto [qp, wire] = connect_to_script();
  const auto target = qp.expose(zeros(8));
  const Packet first = WriteOnly(0, reth(target), payload(pattern(8, 1)));

  wire.send(first, WriteOnly(1, reth(target), payload(pattern(8, 2))), first);

  settle(qp, wire, 2);
  EXPECT_THAT(target, Holds(pattern(8, 2)));
}

CASE(a_duplicate_leaves_the_expected_psn,
     should("A duplicate changes neither the expected PSN nor the MSN"),
     basis(practice("a requester skips what is acknowledged, and goes on with new requests")),
     needs(roce, scripted_peer), each(op)) {
  const auto [qp, wire] = connect_to_script();
  const Incoming first = incoming(qp, *op, 0);
  wire.send(first.request);
  ASSERT_THAT(wire.answer_to(0), Is(first.response));
  wire.send(incoming(qp, Op::write, 1).request);
  ASSERT_THAT(wire.answer_to(1), Is(Ack(1)));

  wire.send(first.request);
  if (first.response.kind() != Ack.name) {
    ASSERT_THAT(wire.response(), Is(first.response));
  }
  wire.send(WriteOnly(2, reth({})));

  EXPECT_THAT(wire.answer_to(2), Is(Ack(2, msn(3))));
}

CASE(a_message_may_start_again,
     should("A message that starts again half way is stored once, in the right place"),
     basis(acked_again), needs(roce, scripted_peer), each(op.only({"send", "write"}))) {
  const auto [qp, wire] = connect_to_script();
  const Bytes data = pattern(3 * full + 5);
  const bool sends = *op == Op::send;
  const auto memory = sends ? qp.receive_into(zeros(data.size())) : qp.expose(zeros(data.size()));
  const Packets packets = sends ? send_packets(0, data) : write_packets(0, memory, data);

  wire.send(packets[0], packets[1]);
  wire.send(packets);

  ASSERT_THAT(wire.answer_to(3), Is(Ack(3, msn(1))));
  if (sends) {
    ASSERT_THAT(qp.next_receive_completion(), Received(data.size()));
  }
  settle(qp, wire, 4);
  EXPECT_THAT(memory, Holds(data));
}

CASE(a_duplicate_leaves_an_unfinished_message,
     should("A duplicate of an earlier request does not disturb the message that is arriving"),
     basis(
         practice("a requester goes back to a lost response while its next message is on its way")),
     needs(roce, scripted_peer), each(op)) {
  const auto [qp, wire] = connect_to_script();
  const Incoming earlier = incoming(qp, *op, 0);
  const Bytes data = pattern(2 * full + 5);
  const auto target = qp.expose(zeros(data.size()));
  const Packets packets = write_packets(1, target, data);
  wire.send(earlier.request);
  ASSERT_THAT(wire.answer_to(0), Is(earlier.response));
  if (*op == Op::send) {
    ASSERT_THAT(qp.next_receive_completion(), Received(8));
  }

  wire.send(packets[0], earlier.request);
  if (earlier.response.kind() != Ack.name) {
    ASSERT_THAT(wire.response(), Is(earlier.response));
  }
  wire.send(packets[1], packets[2]);

  ASSERT_THAT(wire.answer_to(3), Is(Ack(3)));
  settle(qp, wire, 4);
  EXPECT_THAT(target, Holds(data));
}

CASE(a_duplicate_read_is_answered, should("A duplicate Read gets its whole response again"),
     basis(read_again), needs(roce, scripted_peer, rdma_read)) {
  const auto [qp, wire] = connect_to_script();
  const Bytes data = pattern(2 * full + 5);
  const Packet request = ReadRequest(0, reth(qp.expose(data)));

  for (int attempt = 0; attempt < 3; ++attempt) {
    wire.send(request);
    ASSERT_THAT(wire.responses(3), Are(read_responses(0, data)));
  }
}

CASE(
    the_rest_of_a_read_is_answered,
    should("A Read that is repeated from its middle gets the rest of its data, with the same PSNs"),
    basis(read_again), needs(roce, scripted_peer, rdma_read)) {
  const auto [qp, wire] = connect_to_script();
  const Bytes data = pattern(3 * full + 5);
  const auto source = qp.expose(data);
  wire.send(ReadRequest(0, reth(source)));
  ASSERT_THAT(wire.responses(4), Are(read_responses(0, data)));

  for (int lost = 1; lost < 4; ++lost) {
    wire.send(ReadRequest(lost, reth(source.slice(lost * full, data.size() - lost * full))));
    for (int number = lost; number < 4; ++number) {
      ASSERT_THAT(wire.response(), Has(psn(number), part(data, number)));
    }
  }
}

CASE(the_rest_of_a_read_starts_with_first,
     should("The response to the rest of a Read begins with a First or Only packet"),
     basis(read_again, ibta("Linux hw/hfi1/rc.c", "a repeated Read is answered as a new one is")),
     needs(roce, scripted_peer, rdma_read)) {
  const auto [qp, wire] = connect_to_script();
  const Bytes data = pattern(3 * full);
  const auto source = qp.expose(data);
  wire.send(ReadRequest(0, reth(source)));
  ASSERT_THAT(wire.responses(3), Are(read_responses(0, data)));

  wire.send(ReadRequest(1, reth(source.slice(full, 2 * full))));

  EXPECT_THAT(wire.responses(2), Are(read_responses(1, from_packet(data, 1))));
}

CASE(a_read_may_be_repeated_from_further_back,
     should("A Read is answered whole again after it was repeated from its middle"),
     basis(read_again, practice("the network may deliver two retries in either order")),
     needs(roce, scripted_peer, rdma_read)) {
  const auto [qp, wire] = connect_to_script();
  const Bytes data = pattern(2 * full);
  const auto source = qp.expose(data);
  wire.send(ReadRequest(0, reth(source)));
  ASSERT_THAT(wire.responses(2), Are(read_responses(0, data)));
  wire.send(ReadRequest(1, reth(source.slice(full, full))));
  ASSERT_THAT(wire.response(), Has(psn(1)));

  wire.send(ReadRequest(0, reth(source)), WriteOnly(2, reth({})));

  EXPECT_THAT(wire.answer_to(2), Is(ReadFirst(0, part(data, 0))));
}

CASE(a_duplicate_read_outlasts_later_requests,
     should("A duplicate Read gets its data whatever requests have come since"), basis(read_again),
     needs(roce, scripted_peer, rdma_read)) {
  const auto [qp, wire] = connect_to_script();
  const Incoming first = incoming(qp, Op::read, 0);
  wire.send(first.request);
  ASSERT_THAT(wire.response(), Is(first.response));
  wire.send(incoming(qp, Op::send, 1).request, incoming(qp, Op::write, 2).request);
  wire.round_trip();

  wire.send(first.request);

  EXPECT_THAT(wire.response(), Is(first.response));
}

CASE(a_duplicate_read_of_no_bytes_is_answered,
     should("A duplicate Read of no bytes is answered again"), basis(read_again),
     needs(roce, scripted_peer, rdma_read)) {
  const auto [qp, wire] = connect_to_script();
  const Packet request = ReadRequest(0, reth(qp.expose(zeros(8)).slice(0, 0)));
  wire.send(request);
  ASSERT_THAT(wire.response(), Is(ReadOnly(0)));

  wire.send(request, WriteOnly(1, reth({})));

  EXPECT_THAT(wire.answer_to(1), Is(ReadOnly(0)));
}

CASE(a_duplicate_read_is_checked_again,
     should("A duplicate Read returns nothing from a region that has been deregistered"),
     basis(man("ibv_reg_mr.3", "ibv_dereg_mr deregisters the region")),
     needs(roce, scripted_peer, rdma_read)) {
  const auto [qp, wire] = connect_to_script();
  const Incoming first = incoming(qp, Op::read, 0);
  wire.send(first.request);
  ASSERT_THAT(wire.response(), Is(first.response));
  require(first.memory.mr().destroy(), "ibv_dereg_mr");

  wire.send(first.request, WriteOnly(1, reth({})));

  EXPECT_THAT(wire.answer_to(1), Is(Nak) || Is(Ack(1)));
}

CASE(a_duplicate_read_gets_no_more_than_the_region,
     should("A duplicate Read that names memory outside the region returns none of it"),
     basis(man("ibv_reg_mr.3", "a region gives access to the range that was registered")),
     needs(roce, scripted_peer, rdma_read)) {
  const auto [qp, wire] = connect_to_script();
  const Incoming first = incoming(qp, Op::read, 0);
  wire.send(first.request);
  ASSERT_THAT(wire.response(), Is(first.response));

  wire.send(ReadRequest(0, reth(first.memory.slice(0, 16))), WriteOnly(1, reth({})));

  EXPECT_THAT(wire.answer_to(1), Is(first.response) || Is(Nak) || Is(Ack(1)));
}

CASE(a_duplicate_atomic_gets_its_first_result,
     should("A duplicate atomic gets its first result again, and changes nothing"),
     basis(saved_result), needs(roce, scripted_peer, atomics)) {
  const auto [qp, wire] = connect_to_script({.reads_in = 2});
  const auto target = qp.expose(word(100));
  const Packets atomic{FetchAdd(0, atomic_eth(target, 5)),
                       CompareSwap(1, atomic_eth(target, 7, 105))};
  const Packets results{AtomicAck(0, original_value(100)), AtomicAck(1, original_value(105))};

  for (int attempt = 0; attempt < 3; ++attempt) {
    wire.send(atomic);
    ASSERT_THAT(wire.responses(2), Are(results));
  }

  settle(qp, wire, 2);
  EXPECT_THAT(target, Holds(word(7)));
}

CASE(every_outstanding_request_can_be_repeated,
     should("A responder can answer again each of its last max_dest_rd_atomic Reads or atomics"),
     basis(man("ibv_modify_qp.3", "max_dest_rd_atomic is the number of responder resources"),
           saved_result),
     needs(roce, scripted_peer), each(op.only({"read", "fetch_add"}))) {
  const auto [qp, wire] = connect_to_script({.script_psn = psn_mask - 3, .reads_in = 4});
  std::vector<Incoming> all;
  for (int number = 0; number < 6; ++number) {
    all.push_back(incoming(qp, *op, number));
    wire.send(all.back().request);
    ASSERT_THAT(wire.response(), Is(all.back().response));
  }

  for (int number = 2; number < 6; ++number) {
    wire.send(all[number].request);
    ASSERT_THAT(wire.response(), Is(all[number].response));
  }
}

CASE(a_forgotten_atomic_is_not_carried_out,
     should("A duplicate of an atomic whose result is no longer saved changes nothing"),
     basis(saved_result), needs(roce, scripted_peer, atomics)) {
  const auto [qp, wire] = connect_to_script({.reads_in = 1});
  const auto target = qp.expose(word(100));
  for (int number = 0; number < 3; ++number) {
    wire.send(FetchAdd(number, atomic_eth(target, 1)));
    ASSERT_THAT(wire.response(), Is(AtomicAck(number)));
  }

  wire.send(FetchAdd(0, atomic_eth(target, 1)), WriteOnly(3, reth({})));

  EXPECT_THAT(wire.answer_to(3), Is(AtomicAck(0, original_value(100))) || Is(Nak) || Is(Ack(3)));
  EXPECT_THAT(target, Holds(word(103)));
}

CASE(a_forgotten_read_gets_no_other_data,
     should("A duplicate of a Read that is no longer remembered never gets a later Read's data"),
     basis(read_again), needs(roce, scripted_peer, rdma_read)) {
  const auto [qp, wire] = connect_to_script({.reads_in = 1});
  Packets requests;
  for (int number = 0; number < 3; ++number) {
    requests.push_back(ReadRequest(number, reth(qp.expose(pattern(8, number)))));
    wire.send(requests.back());
    ASSERT_THAT(wire.response(), Is(ReadOnly(number)));
  }

  wire.send(requests[0], WriteOnly(3, reth({})));

  EXPECT_THAT(wire.answer_to(3), Is(ReadOnly(0, payload(pattern(8)))) || Is(Nak) || Is(Ack(3)));
}

CASE(a_duplicate_read_needs_its_window,
     should("A duplicate Read returns nothing through a window that has been invalidated"),
     basis(practice("an application reuses memory once it has invalidated the window")),
     needs(roce, scripted_peer, rdma_read, type2_windows)) {
  const auto [qp, wire] = connect_to_script();
  const auto memory = qp.buffer(pattern(8), {.access = IBV_ACCESS_MW_BIND});
  const auto window = alloc_mw(IBV_MW_TYPE_2, qp.pd());
  const Span source = memory.span().with_rkey(ibv_inc_rkey(window->rkey));
  require(qp.post(bind_window(window, source.rkey,
                              {memory.mr(), source.address, 8, IBV_ACCESS_REMOTE_READ})),
          "ibv_post_send");
  SETUP_THAT(qp.next_send_completion(), Succeeded());
  wire.send(ReadRequest(0, reth(source)));
  ASSERT_THAT(wire.response(), Is(ReadOnly(0, payload(pattern(8)))));
  require(qp.post(local_invalidate(source.rkey)), "ibv_post_send");
  SETUP_THAT(qp.next_send_completion(), Succeeded());

  wire.send(ReadRequest(0, reth(source)), WriteOnly(1, reth({})));

  EXPECT_THAT(wire.answer_to(1), Is(Nak) || Is(Ack(1)));
}
