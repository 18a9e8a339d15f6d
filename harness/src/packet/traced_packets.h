// Puts what the scripted peer does into the case's trace. Without --trace, none of this has effect.
#pragma once

#include "conform/address.h"
#include "conform/packet/fields.h"
#include "trace/notes.h"

namespace conform::packet {

// iWARP: a socket listens at `address`, or connects to it.
void note_socket(const char* action, int fd, const Address& address, int mss);
void note_script(const char* action, int fd, size_t bytes = 0);
// An MPA frame or a DDP segment is encoded. A "send" then sends it, whole or in parts.
void note_frame(const Packet& frame);
void note_segment(const Packet& segment);

// RoCE: the script's address and QP number.
void note_link(const Address& address, uint32_t qp_number);
// `whole` is sent. `given` has the fields that the case chose.
void note_transport(const Packet& whole, const Packet& given);

// Ends the wait with this packet, and returns it.
Packet came(detail::trace::Wait& wait, Packet packet);

}  // namespace conform::packet
