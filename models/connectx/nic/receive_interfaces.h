// Transport interfaces for receiving (TIRs). A TIR is the destination of a flow. It gives each
// frame to one RQ, or hashes the frame to choose an RQ from a table (RQT).
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "connectx/device_limits.h"
#include "connectx/nic/receive_queues.h"

namespace models::connectx::nic {

class ReceiveInterfaces {
 public:
  explicit ReceiveInterfaces(ReceiveQueues& rqs) : rqs_(rqs) {}

  void create(const Command& command);
  void modify(const Command& command);
  void destroy(const Command& command) { interfaces_.remove(command.object()); }
  void require_interface(uint32_t number) const { interfaces_.at(number); }

  void create_table(const Command& command);
  void modify_table(const Command& command);
  void destroy_table(const Command& command) { tables_.remove(command.object()); }

  // `sender` is the transport domain of a frame that was looped back.
  void receive(uint32_t number, Arrival arrival, std::optional<uint32_t> sender);

 private:
  struct Interface {
    Interface(uint32_t /*number*/, ConstBytes created)
        : context(get_bytes<kContextSize>(created, 0)) {}

    std::array<uint8_t, kContextSize> context;
  };

  struct Table {
    Table(uint32_t /*number*/, std::vector<uint32_t> rqs) : rqs(std::move(rqs)) {}

    std::vector<uint32_t> rqs;
  };

  std::vector<uint32_t> queues_listed_in(const Command& command) const;

  ReceiveQueues& rqs_;
  ObjectTable<Interface> interfaces_{1, 1U << limits::kLogNicObjects};
  ObjectTable<Table> tables_{1, 1U << limits::kLogNicObjects};
};

}  // namespace models::connectx::nic
