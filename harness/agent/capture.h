// Captures the RDMA packets that pass an interface, or the loopback, while a case runs.
#pragma once

#include <string>

#include "descriptor.h"
#include "traffic_filter.h"

namespace conform::agent {

class Capture {
 public:
  struct File {
    std::string pcap;  // Empty if there was no packet.
    bool whole = true;
  };

  // The packets wait in the kernel until finish(), so the case runs undisturbed.
  Capture(const std::string& interface, TrafficFilter filter);

  File finish();

 private:
  Descriptor socket_;
  TrafficFilter filter_;
};

}  // namespace conform::agent
