// Set-up that one end gives up, or never finishes.
#include "script.h"

namespace {

const Source loss_is_detected = mpa("8", "MPA detects that TCP has closed, by FIN or by reset");
const Source startup_time_out =
    mpa("7.1.2, rules 8 and 10", "the wait for the start-up frames has a reasonable time-out");

// The text gives no figure.
constexpr Duration reasonable{120'000};

const Parameter<size_t> data_size{{"0", 0}, {"8", 8}};

// Set-up: the listener has reported a Request, and the script has then reset the connection.
CmEndpoint abandoned_request() {
  const auto [cm, wire] = listen_for_script();
  wire.send(mpa_request());
  require_cm_event(cm.next_event(), RDMA_CM_EVENT_CONNECT_REQUEST);
  wire.send_reset();
  readable(cm.channel()->fd, quiet_period);  // Nothing has to show that the device has noticed.
  return cm;
}

void expect_the_next_request_to_be_reported(const CmEndpoint& cm) {
  dial(cm.address()).send(mpa_request(pattern(4)));
  CmEvent event = cm.next_event();
  while (event.arrived && event.type() != RDMA_CM_EVENT_CONNECT_REQUEST) event = cm.next_event();
  EXPECT_THAT(event, Reports(RDMA_CM_EVENT_CONNECT_REQUEST));
}

}  // namespace

CASE(
    accepting_an_abandoned_request,
    must("After the initiator has reset the connection, rdma_accept fails or the loss is reported"),
    basis(loss_is_detected, ddp("6.2.2", "the loss of the connection is reported to the user")),
    on_the_wire) {
  const CmEndpoint cm = abandoned_request();
  cm.create_qp();

  const Status accepted = cm.accept();

  CmEvent event = cm.next_event(accepted.ok() ? cm_patience : at_once);
  if (Reports(RDMA_CM_EVENT_ESTABLISHED).met_by(event)) event = cm.next_event();
  EXPECT_TRUE(!accepted.ok() ||
              (ReportsFailure() || Reports(RDMA_CM_EVENT_DISCONNECTED)).met_by(event));
}

CASE(rejecting_an_abandoned_request,
     should("After rdma_reject of a connection that has been reset, the listener takes the next"),
     basis(practice("a client may give up at any moment, and the server serves the others")),
     on_the_wire) {
  const CmEndpoint cm = abandoned_request();

  cm.reject();

  expect_the_next_request_to_be_reported(cm);
}

CASE(a_request_for_a_destroyed_listener,
     should("A connection whose listener is destroyed before its Request comes is turned away"),
     basis(man("rdma_destroy_id.3", "destroying an id cancels what is outstanding on it"),
           practice("the initiator would otherwise wait for a Reply that nobody will send")),
     on_the_wire) {
  const auto [cm, wire] = listen_for_script();
  SETUP_THAT(wire.next(quiet_period), NoPacket());
  require(cm.listener().destroy(), "rdma_destroy_id");

  wire.send(mpa_request());

  EXPECT_THAT(wire.next(), Closed() || Is(MpaReply, rejected(1)));
}

CASE(bytes_behind_a_request_are_not_private_data,
     must("Bytes that follow a Request in its TCP segment are not reported as its private data"),
     basis(mpa("7.1.2, rule 9", "the private data does not exceed PD_Length")), on_the_wire,
     each(data_size)) {
  const auto [cm, wire] = listen_for_script();

  wire.send_bytes(wire.encode(mpa_request(pattern(*data_size))) + filled(4, 0xee));

  // A device may refuse such a Request, and librdmacm may pad the data with zeros.
  const Bytes data = reaches_listener(cm, wire) ? cm.next_event().private_data : Bytes();
  const size_t extra = data.size() - std::min(data.size(), *data_size);
  EXPECT_THAT(data.slice(data.size() - extra, extra), Holds(zeros(extra)));
}

CASE(a_failed_qp_is_not_connected,
     should("A connection is not established if its QP has moved to error before the Reply comes"),
     basis(iwarp_verbs("6.2.4", "a QP in error has no stream, and cannot move to RTS")),
     on_the_wire) {
  const Scripted ends = begin_connecting();
  const Packet request = take_request(ends.wire);
  require(ends.qp.move_to(IBV_QPS_ERR), "ibv_modify_qp");

  ends.wire.send(reply_to(request));

  EXPECT_THAT(ends.cm.next_event(), ReportsFailure() || Reports(RDMA_CM_EVENT_DISCONNECTED));
}

CASE(a_connected_qp_accepts_no_second_connection,
     should("rdma_accept fails for a QP that is connected already, and that connection goes on"),
     basis(iwarp_verbs("6.2.3", "a QP takes a new stream only once it has left the old one"),
           man("rdma_accept.3", "qp_num names the QP if the id has none")),
     on_the_wire) {
  const auto [first_cm, qp, first_wire] = accept_script();
  const auto [cm, wire] = listen_for_script();
  wire.send(mpa_request());
  require_cm_event(cm.next_event(), RDMA_CM_EVENT_CONNECT_REQUEST);

  const Status accepted = cm.accept({.qp_num = qp.number()});

  EXPECT_TRUE(!accepted.ok() || ReportsFailure().met_by(cm.next_event()));
  first_wire.send(probe());
  EXPECT_THAT(first_wire.next(), Is(ReadResponse));
}

CASE(a_silent_initiator_is_dropped,
     should("A connection on which no Request comes is closed within two minutes"),
     basis(startup_time_out), on_the_wire, tags("soak"), deadline(150)) {
  const auto [cm, wire] = listen_for_script();

  EXPECT_THAT(wire.next(reasonable), Closed());
}

CASE(a_silent_responder_is_given_up,
     should("An rdma_connect whose Request gets no Reply fails within two minutes"),
     basis(startup_time_out), on_the_wire, tags("soak"), deadline(150)) {
  const Scripted ends = begin_connecting();
  take_request(ends.wire);

  EXPECT_THAT(ends.cm.next_event(reasonable), ReportsFailure());
}
