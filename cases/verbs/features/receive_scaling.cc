// Receive side scaling: how a hashing QP spreads frames over the work queues of its table.
#include <set>

#include "hashing.h"
#include "ip_frames.h"
#include "raw_port.h"

using namespace conform;

namespace {

const Source hashes =
    man("ibv_create_qp_ex.3", "rx_hash_fields_mask names the fields that are hashed");
const Source dispatches =
    man("ibv_create_rwq_ind_table.3", "the table dispatches packets to its WQs by the QP's hash");
const Source table_limit =
    man("ibv_query_device_ex.3", "max_rwq_indirection_table_size is the largest table");

struct Hashed {
  uint64_t field;
  bool ipv6;
  uint8_t protocol;
};

const Parameter<Hashed> hashed{{"ipv4_source", {IBV_RX_HASH_SRC_IPV4, false, IPPROTO_UDP}},
                               {"ipv4_destination", {IBV_RX_HASH_DST_IPV4, false, IPPROTO_UDP}},
                               {"ipv6_source", {IBV_RX_HASH_SRC_IPV6, true, IPPROTO_UDP}},
                               {"ipv6_destination", {IBV_RX_HASH_DST_IPV6, true, IPPROTO_UDP}},
                               {"tcp_source", {IBV_RX_HASH_SRC_PORT_TCP, false, IPPROTO_TCP}},
                               {"tcp_destination", {IBV_RX_HASH_DST_PORT_TCP, false, IPPROTO_TCP}},
                               {"udp_source", {IBV_RX_HASH_SRC_PORT_UDP, false, IPPROTO_UDP}},
                               {"udp_destination", {IBV_RX_HASH_DST_PORT_UDP, false, IPPROTO_UDP}}};

constexpr uint64_t addresses = IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4;
constexpr uint64_t udp_ports = IBV_RX_HASH_SRC_PORT_UDP | IBV_RX_HASH_DST_PORT_UDP;
constexpr uint8_t conversations = 16;

// A fixed key, since some keys ignore some bits.
Bytes key() {
  Bytes bytes(40);
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = 0x6d + 0x9e * i + 7 * i * i;
  return bytes;
}

uint32_t toeplitz(const Bytes& input) {
  const Bytes secret = key();
  const auto bit = [](const Bytes& bytes, size_t index) {
    return bytes[index / 8] >> (7 - index % 8) & 1U;
  };
  uint32_t hash = 0;
  for (size_t i = 0; i < input.size() * 8; ++i) {
    for (size_t j = 0; j < 32; ++j) hash ^= (bit(input, i) & bit(secret, i + j)) << (31 - j);
  }
  return hash;
}

// One frame for each conversation. They differ in these fields alone.
std::vector<IpFrame> varying(uint64_t fields, IpFrame packet = {}) {
  std::vector<IpFrame> packets;
  for (uint8_t i = 0; i < conversations; ++i) {
    if (fields & (IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_SRC_IPV6)) packet.source_host += 7;
    if (fields & (IBV_RX_HASH_DST_IPV4 | IBV_RX_HASH_DST_IPV6)) packet.destination_host += 11;
    if (fields & (IBV_RX_HASH_SRC_PORT_TCP | IBV_RX_HASH_SRC_PORT_UDP)) packet.source_port += 13;
    if (fields & (IBV_RX_HASH_DST_PORT_TCP | IBV_RX_HASH_DST_PORT_UDP))
      packet.destination_port += 17;
    packets.push_back(packet);
  }
  return packets;
}

// Ready work queues on one CQ. The id of each receive is the number of its queue.
struct Spreader {
  // `table` holds a queue's number for each entry.
  explicit Spreader(uint64_t fields, const std::vector<size_t>& table = {0, 1, 2, 3}) {
    if ((advertised().rss_caps.rx_hash_fields_mask & fields) != fields) {
      unsupported("the device does not hash these fields");
    }
    const Buffer sink(device().pd, zeros(Inbox::room));
    std::vector<ibv_wq*> queues;
    for (size_t number = 0; number <= std::ranges::max(table); ++number) {
      ibv_wq_init_attr request = small_wq_request();
      request.max_wr = 2 * conversations;
      request.cq = cq;
      ibv_wq* wq = queues.emplace_back(ready_wq(request));
      for (uint32_t i = 0; i < request.max_wr; ++i) {
        require(post_to_wq(wq, receive(sink).id(number)), "ibv_post_wq_recv");
      }
    }
    std::vector<ibv_wq*> entries;
    entries.reserve(table.size());
    for (const size_t number : table) entries.push_back(queues[number]);
    const auto created = try_table_of(entries);
    require(created, "ibv_create_rwq_ind_table");
    group_rule().attach_to(create_hashing_qp(created, fields, key()));
  }

  // Where each frame arrives.
  std::vector<uint64_t> queues_of(const std::vector<IpFrame>& packets) const {
    std::vector<uint64_t> numbers;
    for (const IpFrame& packet : packets) {
      require(post_frame(sender, send(Buffer(sender->pd, packet.bytes()))), "ibv_post_send");
      SETUP_THAT(next_completion(sender->send_cq), Succeeded());
      const Completion done = next_completion(cq);
      ASSERT_THAT(done, Succeeded(IBV_WC_RECV));
      numbers.push_back(done.wr_id());
    }
    return numbers;
  }

  size_t queues_used_by(const std::vector<IpFrame>& packets) const {
    const std::vector<uint64_t> numbers = queues_of(packets);
    return std::set(numbers.begin(), numbers.end()).size();
  }

  Owned<ibv_cq> cq = create_cq(256);
  Owned<ibv_qp> sender = sending_qp();
};

}  // namespace

CASE(a_hashed_field_spreads_frames,
     must("Frames that differ in a hashed field do not all reach one work queue"), basis(hashes),
     needs(rss, looped_frames, exclusive_device), each(hashed)) {
  const bool is_port = hashed->field >= IBV_RX_HASH_SRC_PORT_TCP;
  const Spreader spreader(hashed->field | (is_port ? addresses : 0));

  EXPECT_GT(spreader.queues_used_by(
                varying(hashed->field, {.ipv6 = hashed->ipv6, .protocol = hashed->protocol})),
            1U);
}

CASE(other_fields_do_not_count,
     must("Frames that differ only in fields that are not hashed reach one work queue"),
     basis(hashes), needs(rss, looped_frames, exclusive_device)) {
  const Spreader spreader(addresses);

  EXPECT_EQ(spreader.queues_used_by(varying(udp_ports)), 1U);
}

CASE(a_conversation_stays_on_its_queue,
     must("A frame reaches the same work queue as the earlier ones with its hashed fields"),
     basis(hashes, dispatches), needs(rss, looped_frames, exclusive_device)) {
  const Spreader spreader(addresses | udp_ports);
  const std::vector<uint64_t> first = spreader.queues_of(varying(addresses | udp_ports));

  EXPECT_EQ(spreader.queues_of(varying(addresses | udp_ports, {.payload = pattern(90, 1)})), first);
}

CASE(the_hash_is_toeplitz,
     should(
         "A frame goes to the entry that the low bits of its Toeplitz hash with the QP's key name"),
     basis(dispatches,
           practice("DPDK applications compute the queue of a conversation themselves")),
     needs(rss, looped_frames, exclusive_device)) {
  const std::vector<size_t> table{2, 0, 3, 1};
  const Spreader spreader(addresses | udp_ports, table);
  const std::vector<IpFrame> packets = varying(addresses | udp_ports);
  std::vector<uint64_t> expected;
  for (const IpFrame& packet : packets) {
    const Bytes ports = packet.bytes().slice(packet.transport_at(), 4);
    expected.push_back(table[toeplitz(packet.source_ip() + packet.destination_ip() + ports) % 4]);
  }

  EXPECT_EQ(spreader.queues_of(packets), expected);
}

CASE(a_queue_can_fill_several_entries,
     should("A table may name a work queue more than once, and sends nothing to one that it omits"),
     basis(dispatches, practice("that is how a table of 2^n entries serves any number of queues")),
     needs(rss, looped_frames, exclusive_device)) {
  const Spreader spreader(addresses, {0, 2, 2, 0});

  EXPECT_THAT(spreader.queues_of(varying(addresses)), testing::Each(testing::AnyOf(0U, 2U)));
}

CASE(the_largest_table_is_granted, should("A table of the largest advertised size can be created"),
     basis(table_limit), needs(rss)) {
  const size_t most = advertised().rss_caps.max_rwq_indirection_table_size;

  EXPECT_THAT(try_table_of(std::vector(std::bit_floor(most), ready_wq().get())), Succeeds());
}

CASE(a_larger_table_is_refused, should("A table above the largest advertised size is refused"),
     basis(table_limit), needs(rss)) {
  const size_t most = advertised().rss_caps.max_rwq_indirection_table_size;

  EXPECT_THAT(try_table_of(std::vector(2 * std::bit_floor(most), ready_wq().get())),
              RefusedWithACause());
}

CASE(a_table_outlives_its_qp, should("Destroying a table is refused until its QP is gone"),
     basis(dispatches, practice("Linux counts a table's QPs, for every driver")), needs(rss)) {
  const auto table = create_table_of(create_wq());
  const auto qp = create_hashing_qp(table);

  ASSERT_THAT(table.destroy(), ReturnsPositiveErrno());

  ASSERT_THAT(qp.destroy(), Succeeds());
  EXPECT_THAT(table.destroy(), Succeeds());
}
