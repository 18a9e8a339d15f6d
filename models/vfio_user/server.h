// Presents a PCI function to a vfio-user client, such as QEMU's vfio-user-pci.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "pci/config_space.h"
#include "pci/function.h"
#include "vfio_user/channel.h"
#include "vfio_user/guest.h"

namespace models::vfio_user {

// No region can be mapped by the client. QEMU then posts writes to the BAR without waiting, so a
// doorbell returns before its work is done, as on a real bus.
class Server {
 public:
  Server(Descriptor socket, Guest& guest, pci::Function& function);

  // Lets the function work, sleeps until it or the client has more to do, and answers the client.
  // Returns false once the client has hung up. `other` says, after the work, what else ends the
  // sleep.
  bool turn(const std::function<pollfd()>& other = nothing_else);
  static pollfd nothing_else() { return {.fd = -1}; }

 private:
  using Bytes = std::vector<uint8_t>;

  void answer(Message& message);
  Bytes execute(Message& message);

  Bytes map(const Message& message);
  Bytes unmap(const Message& message);
  Bytes describe_region(const Message& message) const;
  Bytes describe_interrupts(const Message& message) const;
  Bytes set_interrupts(Message& message);
  Bytes read(const Message& message);
  Bytes write(const Message& message);

  uint64_t region_size(uint32_t region) const;
  uint32_t vectors(uint32_t kind) const;
  RegionAccess checked_access(const Message& message) const;
  uint64_t offset_in_function(const RegionAccess& access) const;

  Channel channel_;
  Guest& guest_;
  pci::Function& function_;
  pci::ConfigSpace config_;
};

}  // namespace models::vfio_user
