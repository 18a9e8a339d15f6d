#include "efa/features.h"

#include "efa/device_limits.h"

namespace models::efa {
namespace {

struct DeviceAttributes {
  static constexpr uint32_t kRead = 0x01;
  static constexpr uint32_t kRnrRetry = 0x02;
  static constexpr uint32_t kWrite = 0x08;

  uint64_t features = 0xfe;  // A bit for each Feature.
  uint64_t page_sizes = limits::kPageSizes;
  uint32_t firmware_version = 0;
  uint32_t admin_version = 1;
  uint32_t device_version = 0;
  uint16_t doorbell_bar = 0;
  uint8_t physical_address_bits = 48;
  uint8_t virtual_address_bits = 64;
  uint32_t capabilities = kRead | kRnrRetry | kWrite;
  uint32_t rdma_bytes = limits::kRdmaBytes;
  uint64_t guid = 0;  // As on the card whose limits these are.
};

struct QueueAttributes {
  uint32_t qps = limits::kQps;
  uint32_t send_depth = limits::kSendDepth;
  uint32_t inline_bytes = limits::kInlineBytes;
  uint32_t receive_descriptors = limits::kReceiveDescriptors;
  uint32_t cqs = limits::kCqs;
  uint32_t cq_depth = limits::kCqDepth;
  uint16_t sub_cqs = 1;
  uint16_t least_send_depth = limits::kLeastSendDepth;
  uint16_t send_sges = limits::kSendSges;
  uint16_t receive_sges = limits::kReceiveSges;
  uint32_t regions = limits::kRegions;
  uint32_t pages = limits::kPages;
  uint32_t pds = limits::kPds;
  uint32_t address_handles = limits::kAddressHandles;
  uint32_t send_queue_bytes = limits::kSendQueueBytes;
  uint16_t rdma_sges = 1;
  uint16_t sends_per_doorbell = limits::kSendsPerDoorbell;
};
static_assert(sizeof(QueueAttributes) == sizeof(Answer));

struct NetworkAttributes {
  engine::Gid address;
  uint32_t mtu = limits::kMtu;
};

struct EventQueueAttributes {
  uint32_t eqs = limits::kEqs;
  uint32_t depth = limits::kEqDepth;
  uint32_t kinds_of_event = 1;
};

// The driver insists on all four groups. It only counts keep-alives, and the model sends none.
constexpr uint32_t kNoticeGroups = 0x1e;

// A busy host may keep the model waiting for longer than the driver's default of 50 ms.
constexpr uint16_t kRegisterTimeoutInMs = 5000;

}  // namespace

Answer describe(Feature feature, const engine::Gid& address) {
  switch (feature) {
    case Feature::Device:
      return overlay<Answer>(DeviceAttributes{});
    case Feature::Notices:
      return overlay<Answer>(kNoticeGroups);
    case Feature::Network:
      return overlay<Answer>(NetworkAttributes{address});
    case Feature::Queues:
      return overlay<Answer>(QueueAttributes{});
    case Feature::Hints:
      return overlay<Answer>(kRegisterTimeoutInMs);
    case Feature::EventQueues:
      return overlay<Answer>(EventQueueAttributes{});
    default:
      throw Refusal{AdminStatus::Unsupported, "no such feature can be read"};
  }
}

}  // namespace models::efa
