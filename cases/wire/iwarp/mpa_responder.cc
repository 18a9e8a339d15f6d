// The start of a connection that the device accepts: what it does with an MPA Request of
// revision 1.
#include "script.h"

namespace {

const Parameter<size_t> data_size{{"0", 0}, {"1", 1}, {"196", 196}, {"255", 255}};
const Parameter<Bytes> wrong_key{{"of_a_reply", mpa_reply().bytes(mpa_key)},
                                 {"last_byte", mpa_request().bytes(mpa_key).with(15, {'E'})}};

const Source improper_request =
    mpa("7.1.2, rule 2", "a responder that gets a malformed Request closes the connection");

}  // namespace

CASE(the_reply_has_its_key,
     must("rdma_accept sends a frame with the key of an MPA Reply, and no rejection bit"),
     basis(mpa("7.1.1", "the responder sends a Reply, known by its key; R clear accepts")),
     on_the_wire) {
  const auto [cm, wire] = listen_for_script();
  wire.send(mpa_request());

  accept_request(cm);

  EXPECT_THAT(wire.next(), Is(MpaReply, rejected(0), mpa_reserved(0)));
}

CASE(revision_1_is_answered_in_kind,
     must("A Request of revision 1 gets a Reply of revision 1, without enhanced data"),
     basis(enhanced_mpa("6 and 10", "an unenhanced Request is accepted, with an unenhanced Reply")),
     on_the_wire) {
  const auto [cm, wire] = listen_for_script();
  wire.send(mpa_request());

  accept_request(cm);

  EXPECT_THAT(wire.next(), Is(MpaReply, revision(1), enhanced(0), private_length(0)));
}

CASE(the_request_is_awaited,
     must("A new TCP connection gets no Reply, and raises no event, until its Request has come"),
     basis(mpa("7.1.2, rule 2", "the responder waits for a valid Request")), on_the_wire) {
  const auto [cm, wire] = listen_for_script();

  EXPECT_THAT(wire.next(quiet_period), NoPacket());
  EXPECT_THAT(cm.next_event(at_once), NoCmEvent());
  wire.send(mpa_request());

  EXPECT_THAT(cm.next_event(), Reports(RDMA_CM_EVENT_CONNECT_REQUEST));
}

CASE(the_requests_data_is_reported,
     must("RDMA_CM_EVENT_CONNECT_REQUEST holds the Request's private data"),
     basis(man("rdma_get_cm_event.3", "the event holds what the remote side gave to its connect")),
     on_the_wire) {
  const auto [cm, wire] = listen_for_script();

  wire.send(mpa_request(pattern(53)));

  const CmEvent event = cm.next_event();
  ASSERT_THAT(event, Reports(RDMA_CM_EVENT_CONNECT_REQUEST));
  ASSERT_GE(event.private_data.size(), 53U);
  EXPECT_THAT(event.private_data.slice(0, 53), Holds(pattern(53)));
}

CASE(the_reply_carries_the_private_data,
     must("The Reply holds rdma_accept's private data, with its length, and none of the Request's"),
     basis(mpa("7.1.1", "PD_Length is the length of the private data")), on_the_wire,
     each(data_size)) {
  const auto [cm, wire] = listen_for_script();
  wire.send(mpa_request(pattern(12, 1)));

  accept_request(cm, {.parameters = {.private_data = pattern(*data_size)}});

  EXPECT_THAT(wire.next(), Is(MpaReply, private_data(pattern(*data_size))));
}

CASE(a_rejection_is_a_reply,
     should("rdma_reject sends a Reply with the rejection bit and the given private data"),
     basis(mpa("7.1.2, rules 2 and 6", "a Request that the user refuses gets a Reply with R set")),
     on_the_wire) {
  const auto [cm, wire] = listen_for_script();
  wire.send(mpa_request());
  require_cm_event(cm.next_event(), RDMA_CM_EVENT_CONNECT_REQUEST);

  ASSERT_THAT(cm.reject(pattern(9)), Succeeds());

  EXPECT_THAT(wire.next(), Is(MpaReply, rejected(1), private_data(pattern(9))));
}

CASE(crcs_are_the_default,
     should("The Reply asks for CRCs although the Request does not, unless the administrator has "
            "turned them off"),
     basis(mpa("4.4", "CRCs are on by default, and only an administrator may do without them")),
     on_the_wire) {
  const auto [cm, wire] = listen_for_script();
  wire.send(mpa_request().with(wants_crc(0)));

  accept_request(cm);

  EXPECT_THAT(wire.next(), Is(MpaReply, wants_crc(1)));
}

CASE(a_wrong_key_is_refused, must("A frame without the key of a Request closes the connection"),
     basis(mpa("7.1.2, rules 5 and 8", "a wrong key, a Reply's too, closes the connection")),
     on_the_wire, each(wrong_key)) {
  const auto [cm, wire] = listen_for_script();

  wire.send(mpa_request().with(mpa_key(*wrong_key)));

  EXPECT_THAT(wire.next(), Closed());
  EXPECT_THAT(cm.next_event(at_once), NoCmEvent());
}

CASE(an_unknown_revision_is_refused, should("A Request of revision 255 closes the connection"),
     basis(mpa("7.1.1", "a revision with which the receiver cannot work closes the connection")),
     on_the_wire) {
  const auto [cm, wire] = listen_for_script();

  wire.send(mpa_request().with(revision(255)));

  EXPECT_THAT(wire.next(), Closed() || Is(MpaReply, rejected(1)));
  EXPECT_THAT(cm.next_event(at_once), NoCmEvent());
}

CASE(too_much_private_data_is_refused,
     must("A Request with 513 bytes of private data closes the connection"),
     basis(mpa("7.1.1", "private data beyond 512 bytes closes the connection"), improper_request),
     on_the_wire) {
  const auto [cm, wire] = listen_for_script();

  wire.send(mpa_request(pattern(513)));

  EXPECT_THAT(wire.next(), Closed());
  EXPECT_THAT(cm.next_event(at_once), NoCmEvent());
}

// librdmacm cannot pass on more than 255 bytes, and rule 9 lets a receiver refuse for that reason.
CASE(the_most_private_data_is_taken,
     should("A Request with 512 bytes of private data reaches the listener"),
     basis(mpa("7.1.1", "private data may be 512 bytes long")), on_the_wire) {
  const auto [cm, wire] = listen_for_script();

  wire.send(mpa_request(pattern(512)));

  ASSERT_TRUE(reaches_listener(cm, wire));
  EXPECT_THAT(cm.next_event(), Reports(RDMA_CM_EVENT_CONNECT_REQUEST));
}

CASE(a_short_request_is_refused,
     must("A Request that ends before the length that it states never reaches the listener"),
     basis(mpa("7.1.2, rule 9", "a frame that disagrees with its PD_Length is malformed"),
           improper_request),
     on_the_wire) {
  const auto [cm, wire] = listen_for_script();

  wire.send(mpa_request(pattern(8)).with(private_length(40)));
  // A responder that takes the connection only after its end may leave it to a long time-out.
  ASSERT_THAT(cm.next_event(quiet_period), NoCmEvent());
  wire.send_fin();

  EXPECT_THAT(wire.next(), Closed());
  EXPECT_THAT(cm.next_event(at_once), NoCmEvent());
}

CASE(reserved_bits_are_ignored,
     must("A Request with reserved bits set is accepted, and the Reply's are zero all the same"),
     basis(mpa("7.1.1", "Res is sent as zero, and is not checked")), on_the_wire) {
  const auto [cm, wire] = listen_for_script();

  wire.send(mpa_request().with(mpa_reserved(0xf)));

  ASSERT_THAT(cm.next_event(), Reports(RDMA_CM_EVENT_CONNECT_REQUEST));
  cm.create_qp();
  ASSERT_THAT(cm.accept(), Succeeds());
  EXPECT_THAT(wire.next(), Is(MpaReply, rejected(0), mpa_reserved(0)));
}

CASE(a_requests_rejection_bit_is_ignored,
     must("The rejection bit of a Request has no effect on the Reply that accepts it"),
     basis(mpa("7.1.1", "R is not checked in a Request; in a Reply it is the user's answer")),
     on_the_wire) {
  const auto [cm, wire] = listen_for_script();

  wire.send(mpa_request().with(rejected(1)));

  ASSERT_THAT(cm.next_event(), Reports(RDMA_CM_EVENT_CONNECT_REQUEST));
  cm.create_qp();
  ASSERT_THAT(cm.accept(), Succeeds());
  EXPECT_THAT(wire.next(), Is(MpaReply, rejected(0)));
}

CASE(a_request_may_come_in_pieces,
     must("A Request that TCP delivers in three pieces is reported once it is whole"),
     basis(mpa("7.1 and 7.1.5", "the frames are a TCP byte stream, which may be cut anywhere")),
     on_the_wire) {
  const auto [cm, wire] = listen_for_script();
  const Bytes request = wire.encode(mpa_request(pattern(20)));

  wire.send_bytes(request.slice(0, 19));
  EXPECT_THAT(cm.next_event(quiet_period), NoCmEvent());
  wire.send_bytes(request.slice(19, 11));
  EXPECT_THAT(cm.next_event(quiet_period), NoCmEvent());
  wire.send_bytes(request.slice(30, 10));

  const CmEvent event = cm.next_event();
  ASSERT_THAT(event, Reports(RDMA_CM_EVENT_CONNECT_REQUEST));
  ASSERT_GE(event.private_data.size(), 20U);
  EXPECT_THAT(event.private_data.slice(0, 20), Holds(pattern(20)));
}

CASE(the_initiator_sends_first,
     must("The accepting device sends no FPDU until it has received one"),
     basis(mpa("7.1.2, rule 4", "the responder sends nothing before it has had one valid FPDU")),
     on_the_wire) {
  const auto [cm, qp, wire] = accept_script();
  qp.receive_into(zeros(8));

  if (!qp.post(send(qp.buffer(pattern(8)))).ok()) unsupported("the device refuses such a Send");

  ASSERT_THAT(wire.next(quiet_period), NoPacket());
  wire.send(send_message(pattern(8, 1)));
  EXPECT_THAT(wire.next(), Is(Send, payload(pattern(8))));
}

CASE(the_listener_outlives_a_bad_request,
     should("After a connection that sent no valid Request, the listener takes the next one"),
     basis(improper_request, practice("port scanners and health checks connect to any listener")),
     on_the_wire) {
  const auto [cm, stranger] = listen_for_script();
  stranger.send_bytes(filled(20, 0));
  SETUP_THAT(stranger.next(), Closed());

  dial(cm.address()).send(mpa_request());

  EXPECT_THAT(cm.next_event(), Reports(RDMA_CM_EVENT_CONNECT_REQUEST));
}
