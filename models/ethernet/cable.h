// What a card's Ethernet port is plugged into.
#pragma once

#include <optional>

#include "ethernet/frame.h"

namespace models::ethernet {

// Neither call waits.
class Cable {
 public:
  virtual ~Cable() = default;

  virtual void send(View frame) = 0;
  virtual std::optional<Frame> receive() = 0;
};

}  // namespace models::ethernet
