// What a case can do when the far end is in a second guest of the lab.
#pragma once

#include "conform/needs.h"

namespace conform {

extern const Need second_guest;

// As if the cable were pulled, and put back. Each returns once this end's port says so.
void take_link_down();
void bring_link_up();

// The far end's host loses power: it closes nothing, and says nothing more.
void make_peer_vanish();

}  // namespace conform
