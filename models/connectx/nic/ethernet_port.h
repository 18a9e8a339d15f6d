// The settings of the Ethernet port: its link, its MAC addresses and its GID table.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "connectx/command.h"
#include "connectx/event_queues.h"
#include "roce/port.h"

namespace models::connectx::nic {

class EthernetPort {
 public:
  static constexpr uint8_t kNumber = 1;

  EthernetPort(uint8_t card, roce::Port& roce, EventQueues& events);

  void access_register(const Command& command);
  void query_state(const Command& command) const;
  void query_context(const Command& command) const;
  void modify_context(const Command& command);
  void query_pkey(const Command& command) const;
  void set_roce_address(const Command& command);

  bool carries(size_t frame_size) const;
  bool has_mac(const ethernet::Mac& mac) const;
  bool roce_enabled() const { return roce_enabled_; }

 private:
  void write_register(uint16_t number, ConstBytes value);
  void read_register(uint16_t number, Bytes value) const;

  roce::Port& roce_;
  EventQueues& events_;
  uint64_t guid_;
  ethernet::Mac permanent_mac_;
  std::set<ethernet::Mac> macs_;
  std::array<uint8_t, 64> description_{};
  bool up_ = false;
  bool roce_enabled_ = false;
  uint16_t mtu_ = 1522;  // With the Ethernet header, a VLAN tag and the check sequence.
};

}  // namespace models::connectx::nic
