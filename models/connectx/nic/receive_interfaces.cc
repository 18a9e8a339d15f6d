#include "connectx/nic/receive_interfaces.h"

#include <bit>
#include <functional>
#include <numeric>

#include "ethernet/offloads.h"

namespace models::connectx::nic {
namespace {

constexpr Field kHashes{0x020, 4};
constexpr Field kRq{0x0e8, 24};
constexpr Field kSymmetric{0x100, 1};
constexpr Field kTable{0x108, 24};
constexpr Field kFunction{0x120, 4};
constexpr Field kTakesOwnMulticast{0x126, 1};
constexpr Field kTakesOwnUnicast{0x127, 1};
constexpr Field kDomain{0x128, 24};
constexpr size_t kKey = 0x28;
constexpr Field kSelector{0x280, 32};
constexpr Field kSelectsIpv6{0x280, 1};
constexpr Field kSelectsUdp{0x281, 1};
constexpr Field kDestinationPort{0x29c, 1};
constexpr Field kSourcePort{0x29d, 1};
constexpr Field kDestinationIp{0x29e, 1};
constexpr Field kSourceIp{0x29f, 1};

constexpr uint32_t kChangesHash = 2;
constexpr uint32_t kChangesLoopback = 4;
constexpr Field kTableSize{0x0d0, 16};

enum Function : uint8_t { kNoFunction = 0, kInvertedXor = 1, kToeplitz = 2 };

// The selected fields that the frame has, in the usual order of receive side scaling.
std::vector<uint8_t> hash_input(ConstBytes context, Arrival& arrival) {
  const ethernet::Headers& headers = arrival.headers;
  if (!headers.ip) return {};
  const ethernet::IpHeader& ip = *headers.ip;
  std::pair source(ip.source, headers.transport ? headers.transport->source_port : 0);
  std::pair destination(ip.destination,
                        headers.transport ? headers.transport->destination_port : 0);
  if (is_set(context, kSymmetric) && destination < source) std::swap(source, destination);

  std::vector<uint8_t> input;
  if (is_set(context, kSelectsIpv6) == (ip.version == 6)) {
    for (const auto& [field, end] : {std::pair(kSourceIp, source), {kDestinationIp, destination}}) {
      if (!is_set(context, field)) continue;
      const ConstBytes address = ethernet::on_the_wire(end.first, ip.version);
      input.insert(input.end(), address.begin(), address.end());
      arrival.hashed_headers |= ip.version == 4 ? 0x04 : 0x08;
    }
  }
  if (headers.transport && is_set(context, kSelectsUdp) == (ip.protocol == ethernet::kUdp)) {
    for (const auto& [field, end] :
         {std::pair(kSourcePort, source), {kDestinationPort, destination}}) {
      if (!is_set(context, field)) continue;
      input.push_back(end.second >> 8);
      input.push_back(end.second);
      arrival.hashed_headers |= ip.protocol == ethernet::kTcp ? 0x40 : 0x80;
    }
  }
  return input;
}

uint32_t hash_of(ConstBytes context, Arrival& arrival) {
  const std::vector<uint8_t> input = hash_input(context, arrival);
  if (input.empty() || get(context, kFunction) == kNoFunction) return 0;
  if (get(context, kFunction) == kInvertedXor) {
    return std::accumulate(input.begin(), input.end(), 0xffU, std::bit_xor());
  }
  return ethernet::toeplitz_hash(get_bytes<sizeof(ethernet::ToeplitzKey)>(context, kKey), input);
}

void check_function(ConstBytes context) {
  require(get(context, kFunction) <= kToeplitz, "no such hash function");
}

}  // namespace

void ReceiveInterfaces::create(const Command& command) {
  const ConstBytes context = context_of(command);
  check_function(context);
  if (is_set(context, kHashes)) {
    tables_.at(get(context, kTable));
  } else {
    rqs_.require_queue(get(context, kRq));
  }
  command.return_object(interfaces_.add(context));
}

void ReceiveInterfaces::modify(const Command& command) {
  const Bytes context = interfaces_.at(command.object()).context;
  const ConstBytes wanted = context_of(command);
  const auto take = [&](std::initializer_list<Field> fields) {
    for (const Field field : fields) put(context, field, get(wanted, field));
  };
  if (changes(command, kChangesHash)) {
    check_function(wanted);
    take({kFunction, kSymmetric, kSelector});
    put_bytes(context, kKey, part(wanted, kKey, sizeof(ethernet::ToeplitzKey)));
  }
  if (changes(command, kChangesLoopback)) take({kTakesOwnMulticast, kTakesOwnUnicast});
}

std::vector<uint32_t> ReceiveInterfaces::queues_listed_in(const Command& command) const {
  const size_t size = get(context_of(command), kTableSize);
  require(std::has_single_bit(size) && size <= 1U << limits::kLogRqtSize, "no such size of table");
  require(size * sizeof(uint32_t) <= command.page_list().size(), "the table is cut short",
          CommandStatus::BadInputLength);
  std::vector<uint32_t> rqs;
  for (uint32_t i = 0; i < size; ++i) {
    rqs_.require_queue(rqs.emplace_back(get(command.page_list(), bytes_at(4 * i + 1, 3))));
  }
  return rqs;
}

void ReceiveInterfaces::create_table(const Command& command) {
  command.return_object(tables_.add(queues_listed_in(command)));
}

void ReceiveInterfaces::modify_table(const Command& command) {
  tables_.at(command.object()).rqs = queues_listed_in(command);
}

void ReceiveInterfaces::receive(uint32_t number, Arrival arrival, std::optional<uint32_t> sender) {
  const Interface* interface = interfaces_.find(number);
  if (interface == nullptr) return;
  const ConstBytes context = interface->context;
  const bool multicast = ethernet::is_multicast(arrival.headers.destination);
  if (sender == get(context, kDomain) &&
      !is_set(context, multicast ? kTakesOwnMulticast : kTakesOwnUnicast)) {
    return;
  }
  if (!is_set(context, kHashes)) return rqs_.receive(get(context, kRq), arrival);
  if (const Table* table = tables_.find(get(context, kTable))) {
    arrival.hash = hash_of(context, arrival);
    rqs_.receive(table->rqs[arrival.hash % table->rqs.size()], arrival);
  }
}

}  // namespace models::connectx::nic
