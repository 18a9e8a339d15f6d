// The checksums of Ethernet, IPv4, TCP and UDP.
#pragma once

#include <cstdint>

#include "ethernet/frame.h"

namespace models::ethernet {

// Pass an earlier result to go on from it.
uint32_t crc32(View bytes, uint32_t so_far = 0);
uint16_t ones_complement_sum(View bytes, uint32_t so_far = 0);

// The CRC as it follows a frame.
void append_crc(Frame& frame, uint32_t crc);

// An IPv6 header has no checksum, and so never a wrong one.
bool ip_checksum_is_right(View frame, const Headers& headers);
bool transport_checksum_is_right(View frame, const Headers& headers);

// These leave a frame alone if it lacks the header.
void fill_ip_checksum(Frame& frame, const Headers& headers);
void fill_transport_checksum(Frame& frame, const Headers& headers);

}  // namespace models::ethernet
