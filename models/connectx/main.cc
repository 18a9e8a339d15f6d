// The ConnectX model: a vfio-user server that plays one adapter for QEMU.
#include "connectx/device.h"
#include "engine/clock.h"
#include "ethernet/socket_cable.h"
#include "vfio_user/program.h"

// NOLINTNEXTLINE(bugprone-exception-escape): only a mistake in a flag's definition could throw
int main(int argc, char** argv) {
  using namespace models;
  vfio_user::Program program("connectx",
                             "A model of a ConnectX card, for the lab of verbs-conform.");
  bool on_ethernet = false;
  int socket = -1;
  program.flags.add_option("--cable", socket, "An inherited socket, connected to QEMU's netdev")
      ->needs(program.flags.add_flag("--ethernet", on_ethernet, "Ethernet in place of InfiniBand"));

  const engine::SteadyClock clock;
  ethernet::SocketCable cable;
  program.also_wait_for = [&cable] { return cable.flush(); };
  return program.run(argc, argv, [&](vfio_user::Guest& guest) {
    cable = ethernet::SocketCable(socket);
    return connectx::Device(
        guest.memory(), guest, clock,
        {.card = program.card(), .log = program.log(), .cable = on_ethernet ? &cable : nullptr});
  });
}
