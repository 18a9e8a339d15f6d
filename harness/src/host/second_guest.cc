#include "conform/second_guest.h"

#include "check/tally.h"
#include "conform/environment.h"
#include "conform/peer.h"
#include "conform/verdict.h"
#include "far/link.h"
#include "scenario/settings.h"

namespace conform {
namespace {

void set_link(bool up) {
  lab_control({"link", device_name(), up ? "up" : "down"});
  const auto port_follows = [up] {
    ibv_port_attr port{};
    require(ibv_query_port(device().context, device().port_number, &port), "ibv_query_port");
    return (port.state == IBV_PORT_ACTIVE) == up;
  };
  if (!eventually(port_follows, cm_patience)) setup_failed("the port does not follow its link");
}

}  // namespace

const Need second_guest{
    "second_guest", [] {
      if (detail::settings().lab_control.empty() || !detail::far_end_is_on_another_host()) {
        skip("the case needs a second host to disturb: run it with --lab --peer lab");
      }
    }};

void take_link_down() { set_link(false); }
void bring_link_up() { set_link(true); }

void make_peer_vanish() {
  second_guest.ensure();
  detail::listener().far_end_became("vanished");
  detail::end_far_process_by([] { Peer::run([] { lab_control({"vanish"}); }); });
}

}  // namespace conform
