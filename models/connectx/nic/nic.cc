#include "connectx/nic/nic.h"

#include <utility>

namespace models::connectx::nic {

using ethernet::Frame;

Nic::Nic(uint8_t card, ethernet::Cable& cable, engine::Engine& engine, EventQueues& events,
         const Surroundings& surroundings)
    : roce(engine, EthernetPort::kNumber,
           [this](Frame frame) { send(std::move(frame), kNoDomain); }),
      port(card, roce, events),
      rqs(surroundings),
      interfaces(rqs),
      tables(interfaces),
      sqs(surroundings, [this](Frame frame, uint32_t domain) { send(std::move(frame), domain); }),
      cable_(cable),
      timer_(surroundings.timer) {}

bool Nic::listen() {
  constexpr int kBurst = 64;
  for (int i = 0; i < kBurst; ++i) {
    const std::optional<Frame> frame = cable_.receive();
    if (!frame) return false;
    const std::optional<ethernet::Headers> headers = ethernet::parse(*frame);
    if (!headers || !port.carries(frame->size())) continue;
    steer(Pipeline::SniffReceived, *frame, *headers);
    receive(*frame, *headers, std::nullopt);
  }
  return true;
}

std::optional<engine::Time> Nic::run() {
  std::optional<engine::Time> next = sqs.run();
  if (listen()) next = timer_.now();
  return engine::sooner(next, rqs.run());
}

// A frame to a group goes both ways: onto the cable, and back into the card.
void Nic::send(Frame frame, uint32_t domain) {
  frame.resize(std::max(frame.size(), ethernet::kShortestFrame));
  const ethernet::Headers headers = ethernet::parse(frame).value();
  if (!port.carries(frame.size())) return;
  if (domain != kNoDomain && steer(Pipeline::Send, frame, headers)) return;
  steer(Pipeline::SniffSent, frame, headers);
  const bool to_itself = port.has_mac(headers.destination);
  if (!to_itself) cable_.send(frame);
  if (to_itself || ethernet::is_multicast(headers.destination)) receive(frame, headers, domain);
}

void Nic::receive(ethernet::View frame, const ethernet::Headers& headers,
                  std::optional<uint32_t> sender) {
  const bool for_roce =
      port.roce_enabled() && roce::is_roce(headers) &&
      (roce.has_mac(headers.destination) || ethernet::is_multicast(headers.destination));
  if (for_roce) {
    roce.receive(frame, headers, sender.has_value());
  } else {
    steer(Pipeline::Receive, frame, headers, sender);
  }
}

bool Nic::steer(Pipeline pipeline, ethernet::View frame, const ethernet::Headers& headers,
                std::optional<uint32_t> sender) {
  const Steering steering = tables.steer(pipeline, headers, frame.size() + ethernet::kFcsSize);
  for (const auto& [interface, flow_tag] : steering.targets) {
    interfaces.receive(interface, {frame, headers, flow_tag}, sender);
  }
  return steering.dropped;
}

}  // namespace models::connectx::nic
