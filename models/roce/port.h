// An engine's port on Ethernet: its GID table, and which packets are meant for it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "engine/engine.h"
#include "engine/port.h"
#include "ethernet/frame.h"
#include "roce/framing.h"

namespace models::roce {

class Port final : public engine::Port {
 public:
  // Gets each frame that the port sends, those to its own addresses too. It may call receive().
  using Output = std::function<void(ethernet::Frame)>;

  // Adds itself to `engine`.
  Port(engine::Engine& engine, uint8_t number, Output output);

  void set_address(uint8_t index, const std::optional<Address>& address);
  bool has_mac(const ethernet::Mac& mac) const;

  // The most bytes that a frame can carry after its Ethernet header.
  void set_link_mtu(size_t bytes) { link_mtu_ = bytes; }

  // Takes a frame that is_roce(). Drops it unless it is sound, and for a GID of the port or a
  // group.
  void receive(ethernet::View frame, const ethernet::Headers& headers, bool looped_back);

  uint16_t qkey_violations() const { return qkey_violations_; }

  void transmit(const engine::Path& path, engine::Packet packet) override;
  bool comes_from(const engine::Path& path, const engine::Packet& packet) const override;
  uint8_t least_ack_timeout(const engine::Path& path) const override;
  uint32_t active_mtu() const override;
  std::span<const uint16_t> pkeys() const override { return {&engine::kDefaultPkey, 1}; }
  void count_pkey_violation() override {}
  void count_qkey_violation() override { qkey_violations_ += qkey_violations_ < UINT16_MAX; }

 private:
  engine::Engine& engine_;
  uint8_t number_;
  Output output_;
  std::map<uint8_t, Address> addresses_;
  size_t link_mtu_ = 1500;
  uint16_t qkey_violations_ = 0;
};

}  // namespace models::roce
