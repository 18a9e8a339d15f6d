// The ConnectX model: a vfio-user server that plays one InfiniBand adapter for QEMU.
#include "connectx/device.h"
#include "engine/clock.h"
#include "vfio_user/program.h"

// NOLINTNEXTLINE(bugprone-exception-escape): only a mistake in a flag's definition could throw
int main(int argc, char** argv) {
  using namespace models;
  vfio_user::Program program(
      "connectx", "A model of a ConnectX InfiniBand card, for the lab of verbs-conform.");
  const engine::SteadyClock clock;
  return program.run(argc, argv, [&](vfio_user::Guest& guest) {
    return connectx::Device(guest.memory(), guest, clock,
                            {.card = program.card(), .log = program.log()});
  });
}
