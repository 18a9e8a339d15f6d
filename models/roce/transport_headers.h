// A packet's bytes from its BTH to the end of its pad.
#pragma once

#include <optional>

#include "engine/packet.h"
#include "ethernet/frame.h"

namespace models::roce {

constexpr size_t kBthSize = 12;

void append_transport(const engine::Packet& packet, ethernet::Frame& frame);

// Empty if the packet is cut short, or has a version or a service that the engine lacks.
std::optional<engine::Packet> parse_transport(ethernet::View bytes);

}  // namespace models::roce
