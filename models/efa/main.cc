// The EFA model: a vfio-user server that plays one Elastic Fabric Adapter for QEMU.
#include "efa/device.h"
#include "engine/clock.h"
#include "vfio_user/program.h"

// NOLINTNEXTLINE(bugprone-exception-escape): only a mistake in a flag's definition could throw
int main(int argc, char** argv) {
  using namespace models;
  vfio_user::Program program("efa",
                             "A model of an Elastic Fabric Adapter, for the lab of verbs-conform.");
  const engine::SteadyClock clock;
  return program.run(argc, argv, [&](vfio_user::Guest& guest) {
    return efa::Device(guest.memory(), guest, clock, program.card(), program.log());
  });
}
