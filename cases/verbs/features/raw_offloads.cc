// What a device does to the frames of a raw packet QP: checksums, VLAN tags, segmentation, pacing.
#include "ip_frames.h"
#include "next_entry.h"
#include "optional_objects.h"
#include "raw_port.h"

using namespace conform;

namespace {

const Source offloads_checksums =
    man("ibv_post_send.3", "IBV_SEND_IP_CSUM offloads the IPv4 and the TCP or UDP checksum");
const Source verifies = man(
    "ibv_poll_cq.3", "IBV_WC_IP_CSUM_OK says that the IPv4 and TCP or UDP checksums are verified");
const Source strips =
    man("ibv_create_qp_ex.3", "IBV_QP_CREATE_CVLAN_STRIPPING strips the tag of incoming packets");
const Source segments =
    man("ibv_post_send.3", "IBV_WR_TSO takes a header, and the largest size of each segment");
const Source limits_rate =
    man("ibv_modify_qp_rate_limit.3", "rate_limit is the most that the QP sends, in kbps");

constexpr uint16_t vlan_tag = 0xa000;  // A priority alone, so that the frame joins no VLAN.

const Parameter<bool> damaged_header{{"ip", true}, {"transport", false}};

void ensure_raw_capability(ibv_raw_packet_caps wanted) {
  if ((advertised().raw_packet_caps & wanted) == 0) unsupported("the device lacks the offload");
}

void ensure_checksums() {
  if ((advertised().device_cap_flags_ex & IBV_DEVICE_RAW_IP_CSUM) == 0) {
    unsupported("the device lacks IBV_DEVICE_RAW_IP_CSUM");
  }
}

Bytes without_checksums(const IpFrame& packet) {
  return packet.bytes()
      .with(IpFrame::ip_checksum_at, zeros(2))
      .with(packet.transport_checksum_at(), zeros(2));
}

ibv_packet_pacing_caps pacing() {
  const ibv_packet_pacing_caps caps = advertised().packet_pacing_caps;
  if (!ibv_is_qpt_supported(caps.supported_qpts, IBV_QPT_RAW_PACKET)) {
    unsupported("the device does not pace raw packet QPs");
  }
  return caps;
}

// 250 bytes of TCP payload, in segments of 100.
struct LargeSend {
  static constexpr uint16_t mss = 100;

  LargeSend() {
    if (!ibv_is_qpt_supported(advertised().tso_caps.supported_qpts, IBV_QPT_RAW_PACKET)) {
      unsupported("the device does not segment on raw packet QPs");
    }
  }

  Owned<ibv_qp> create_qp(uint64_t operations = 0) const {
    return sending_qp(
        {.max_tso_header = static_cast<uint16_t>(header.size()), .send_operations = operations});
  }

  Status post(ibv_qp* qp) {
    SendList list{send(Buffer(qp->pd, packet.payload))};
    list[0].opcode = IBV_WR_TSO;
    list[0].send_flags |= IBV_SEND_IP_CSUM;
    list[0].tso = {header.data(), static_cast<uint16_t>(header.size()), mss};
    return post_frames(qp, list);
  }

  void expect_payload_in(const Inbox& inbox) const {
    for (size_t done = 0; done < packet.payload.size(); done += mss) {
      const size_t size = std::min<size_t>(mss, packet.payload.size() - done);
      const Bytes segment = inbox.next();
      ASSERT_EQ(segment.size(), header.size() + size);
      EXPECT_THAT(segment.slice(header.size(), size), Holds(packet.payload.slice(done, size)));
    }
  }

  IpFrame packet{.protocol = IPPROTO_TCP, .payload = pattern(250)};
  Bytes header = without_checksums(packet).slice(0, packet.payload_at());
};

}  // namespace

CASE(checksums_are_filled_in,
     must("With IBV_SEND_IP_CSUM, a frame leaves with right IPv4 and transport checksums"),
     basis(offloads_checksums), needs(looped_frames, exclusive_device), each(ip_protocol)) {
  ensure_checksums();
  const Listener listener;
  const IpFrame packet{.protocol = *ip_protocol};
  const auto qp = sending_qp();
  SendList list{send(Buffer(qp->pd, without_checksums(packet)))};
  list[0].send_flags |= IBV_SEND_IP_CSUM;

  ASSERT_THAT(post_frames(qp, list), Accepted());

  EXPECT_THAT(listener.inbox.next(), Holds(packet.bytes()));
}

CASE(checksums_are_left_alone,
     should("Without IBV_SEND_IP_CSUM, a frame leaves with the checksums that it was given"),
     basis(offloads_checksums), needs(looped_frames, exclusive_device)) {
  const Listener listener;
  const Bytes sent = without_checksums({.protocol = IPPROTO_TCP});

  send_frames({sent});

  EXPECT_THAT(listener.inbox.next(), Holds(sent));
}

CASE(right_checksums_are_reported,
     should("A frame with right IPv4 and transport checksums completes with IBV_WC_IP_CSUM_OK"),
     basis(verifies), needs(looped_frames, exclusive_device), each(ip_protocol)) {
  ensure_checksums();
  const Listener listener;

  send_frames({IpFrame{.protocol = *ip_protocol}.bytes()});

  const Completion done = next_completion(listener.qp->recv_cq);
  ASSERT_THAT(done, Succeeded(IBV_WC_RECV));
  EXPECT_TRUE(done.has_flag(IBV_WC_IP_CSUM_OK));
}

CASE(a_wrong_checksum_is_not_reported_right,
     must("A frame with a wrong IPv4 or transport checksum never has IBV_WC_IP_CSUM_OK"),
     basis(verifies), needs(looped_frames, exclusive_device), each(damaged_header)) {
  ensure_checksums();
  const Listener listener;
  const IpFrame packet{.protocol = IPPROTO_TCP};
  Bytes sent = packet.bytes();
  sent[*damaged_header ? IpFrame::ip_checksum_at : packet.transport_checksum_at()] ^= 0x10;

  send_frames({sent, frame()});  // The device may drop the first.

  const Completion done = next_completion(listener.qp->recv_cq);
  ASSERT_THAT(done, Succeeded(IBV_WC_RECV));
  EXPECT_FALSE(done.has_flag(IBV_WC_IP_CSUM_OK));
}

CASE(a_vlan_tag_is_kept, should("A frame keeps its VLAN tag unless the QP asked for stripping"),
     basis(strips), needs(looped_frames, exclusive_device)) {
  const Listener listener;

  send_frames({with_vlan(frame(), vlan_tag)});

  EXPECT_THAT(listener.inbox.next(), Holds(with_vlan(frame(), vlan_tag)));
}

CASE(a_vlan_tag_is_stripped,
     must("A QP that asked for stripping receives a frame without its VLAN tag"), basis(strips),
     needs(looped_frames, exclusive_device)) {
  ensure_raw_capability(IBV_RAW_PACKET_CAP_CVLAN_STRIPPING);
  const Listener listener(group_rule(), {.create_flags = IBV_QP_CREATE_CVLAN_STRIPPING});

  send_frames({with_vlan(frame(), vlan_tag)});

  EXPECT_THAT(listener.inbox.next(), Holds(frame()));
}

CASE(a_stripped_tag_is_in_the_completion, must("ibv_wc_read_cvlan gives the tag that was stripped"),
     basis(man("ibv_create_cq_ex.3", "ibv_wc_read_cvlan gives the completion's CVLAN field")),
     needs(looped_frames, exclusive_device)) {
  ensure_raw_capability(IBV_RAW_PACKET_CAP_CVLAN_STRIPPING);
  const auto cq = create_cq_with(IBV_WC_EX_WITH_CVLAN);
  require_supported(cq, "ibv_create_cq_ex");
  const Listener listener(
      group_rule(), {.create_flags = IBV_QP_CREATE_CVLAN_STRIPPING, .cq = ibv_cq_ex_to_cq(cq)});

  send_frames({with_vlan(frame(), vlan_tag)});

  EXPECT_EQ(from_next_entry(cq, ibv_wc_read_cvlan), vlan_tag);
}

// A `should`, since a frame that is looped back may never have had a check sequence.
CASE(the_check_sequence_is_kept,
     should("A QP that asked for the frame check sequence receives four bytes more"),
     basis(man("ibv_create_qp_ex.3", "IBV_QP_CREATE_SCATTER_FCS puts the FCS into host memory")),
     needs(looped_frames, exclusive_device)) {
  ensure_raw_capability(IBV_RAW_PACKET_CAP_SCATTER_FCS);
  const Listener listener(group_rule(), {.create_flags = IBV_QP_CREATE_SCATTER_FCS});

  send_frames({frame()});

  const Bytes received = listener.inbox.next();
  ASSERT_EQ(received.size(), frame_bytes + 4);
  EXPECT_THAT(received.slice(0, frame_bytes), Holds(frame()));
}

CASE(a_large_send_is_segmented,
     must("IBV_WR_TSO sends its payload in order, in segments of mss bytes behind the header"),
     basis(segments), needs(looped_frames, exclusive_device)) {
  LargeSend large;
  const Listener listener;
  const auto qp = large.create_qp();

  ASSERT_THAT(large.post(qp), Accepted());

  large.expect_payload_in(listener.inbox);
}

CASE(a_large_send_completes_as_tso, should("IBV_WR_TSO completes once, with IBV_WC_TSO"),
     basis(segments, header("verbs.h", "IBV_WC_TSO is among the opcodes of a completion")),
     needs(raw_packet, multicast, exclusive_device)) {
  LargeSend large;
  const auto qp = large.create_qp();

  ASSERT_THAT(large.post(qp), Accepted());

  EXPECT_THAT(next_completion(qp->send_cq), Succeeded(IBV_WC_TSO));
  EXPECT_THAT(next_completion(qp->send_cq, quiet_period), NoCompletion());
}

CASE(each_segment_is_sound_tcp,
     should("Each segment of IBV_WR_TSO has its own IP length, sequence number and TCP checksum"),
     basis(segments, practice("the receiver cannot tell that the device made the segments")),
     needs(looped_frames, exclusive_device)) {
  LargeSend large;
  const Listener listener;

  ASSERT_THAT(large.post(large.create_qp()), Accepted());

  IpFrame expected = large.packet;
  for (const size_t done : {0, 100, 200}) {
    expected.sequence = large.packet.sequence + done;
    expected.payload = large.packet.payload.slice(done, done < 200 ? 100 : 50);
    const Bytes segment = listener.inbox.next();
    ASSERT_EQ(segment.size(), expected.bytes().size());
    // The device chooses the IP id, and so the IP checksum.
    const auto but_for_the_id = [](const Bytes& bytes) {
      return bytes.with(IpFrame::ip_at + 4, zeros(2)).with(IpFrame::ip_checksum_at, zeros(2));
    };
    EXPECT_THAT(but_for_the_id(segment), Holds(but_for_the_id(expected.bytes())));
  }
}

CASE(the_builders_segment_too, must("ibv_wr_send_tso segments a payload on a raw packet QP"),
     basis(man("ibv_wr_post.3",
               "ibv_wr_send_tso sends segments of mss bytes, each with the header")),
     needs(looped_frames, exclusive_device)) {
  LargeSend large;
  const Listener listener;
  const auto qp = large.create_qp(IBV_QP_EX_WITH_TSO);
  const Span payload = Buffer(qp->pd, large.packet.payload);
  ibv_qp_ex* builder = ibv_qp_to_qp_ex(qp);

  ibv_wr_start(builder);
  builder->wr_flags = IBV_SEND_SIGNALED | IBV_SEND_IP_CSUM;
  ibv_wr_send_tso(builder, large.header.data(), large.header.size(), LargeSend::mss);
  ibv_wr_set_sge(builder, payload.lkey, payload.address, payload.length);
  ASSERT_THAT(ibv_wr_complete(builder), Accepted());

  large.expect_payload_in(listener.inbox);
}

CASE(headers_survive_the_end_of_the_queue,
     must("IBV_WR_TSO sends the same segments wherever in the send queue it is posted"),
     basis(segments), needs(looped_frames, exclusive_device)) {
  LargeSend large;
  const auto qp = sending_qp({.cap = {2, 2, 1, 1, 0}, .max_tso_header = 128});
  const auto sink = raw_qp_on(device().pd);
  group_rule().attach_to(sink);
  const Buffer plain(qp->pd, frame());

  // Requests of two sizes by turns start at every place of a short queue.
  for (int turn = 0; turn < 12; ++turn) {
    const Inbox inbox(sink, 4);
    ASSERT_THAT(post_frame(qp, send(plain)), Accepted());
    ASSERT_THAT(large.post(qp), Accepted());
    ASSERT_THAT(next_completion(qp->send_cq), Succeeded());
    ASSERT_THAT(next_completion(qp->send_cq), Succeeded());
    ASSERT_THAT(inbox.next(), Holds(frame()));
    large.expect_payload_in(inbox);
  }
}

// Half the time that the rate allows leaves room for a burst.
CASE(a_rate_limit_slows_the_qp,
     should("A QP with a rate limit takes the time that the rate implies"), basis(limits_rate),
     needs(raw_packet, multicast, exclusive_device)) {
  constexpr size_t count = 64, size = 1000, kbps = 2000;
  if (pacing().qp_rate_limit_min > kbps) unsupported("the device's lowest rate is too high");
  const auto qp = sending_qp({.cap = {count, 1, 1, 1, 0}});
  ibv_qp_rate_limit_attr limit{.rate_limit = kbps};
  ASSERT_THAT(ibv_modify_qp_rate_limit(qp, &limit), Succeeds());
  SendList list(std::vector(count, send(Buffer(qp->pd, frame() + zeros(size - frame_bytes)))));
  const auto began = std::chrono::steady_clock::now();

  ASSERT_THAT(post_frames(qp, list), Accepted());

  ASSERT_EQ(next_completions(qp->send_cq, count).size(), count);
  EXPECT_TRUE(std::chrono::steady_clock::now() - began >= Duration(count * size * 8 / kbps / 2));
}

CASE(a_rate_above_the_highest_is_refused, should("A rate above qp_rate_limit_max is refused"),
     basis(man("ibv_query_device_ex.3", "qp_rate_limit_max is the highest rate limit")),
     needs(raw_packet)) {
  if (pacing().qp_rate_limit_max == UINT32_MAX) unsupported("the device has no highest rate");
  ibv_qp_rate_limit_attr limit{.rate_limit = pacing().qp_rate_limit_max + 1};

  EXPECT_THAT(ibv_modify_qp_rate_limit(ready_raw_qp(), &limit), FailsWith(EINVAL));
}
