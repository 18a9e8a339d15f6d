// Every legal value of the small attributes is accepted and read back. One QP takes them in turn,
// with a reset in between, so a value that outlasts the reset shows too. The QP sends nothing.
#include "attributes.h"
#include "conform/usual_qp.h"
#include "state_table.h"

using namespace conform;
using testing::IsEmpty;

namespace {

const Source valid_once_set =
    man("ibv_query_qp.3", "gets at least the attributes in the mask, which are valid once set");

using Values = std::vector<uint32_t>;

Values from_to(uint32_t first, uint32_t last, uint32_t stride = 1) {
  Values values;
  for (uint32_t value = first; value <= last; value += stride) values.push_back(value);
  return values;
}

Status make_ready(const QueuePair& qp, ibv_qp_attr attr) {
  Status status = qp.move_to(IBV_QPS_RESET);
  for (const ibv_qp_state next : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    attr.qp_state = next;
    if (status.ok()) status = ibv_modify_qp(qp, &attr, step_of(qp, next).mask);
  }
  return status;
}

ibv_qp_attr with_a_grh(ibv_qp_attr attr) {
  attr.ah_attr.is_global = 1;
  attr.ah_attr.grh.dgid = device().gid().gid;
  attr.ah_attr.grh.sgid_index = device().gid().index;
  attr.ah_attr.grh.hop_limit = 1;
  return attr;
}

// `member` gives a reference to one member of an ibv_qp_attr.
template <class Member, class Agrees = std::equal_to<>>
Names misreported(const QueuePair& qp, ibv_qp_attr attr, const Values& values, Member member,
                  Agrees agrees = {}) {
  Names wrong;
  for (const uint32_t value : values) {
    member(attr) = static_cast<std::remove_reference_t<decltype(member(attr))>>(value);
    if (!make_ready(qp, attr).ok()) {
      wrong.push_back(std::to_string(value) + " is refused");
      continue;
    }
    ibv_qp_attr answer = query_qp(qp, attributes_of(qp));
    const uint32_t read = member(answer);
    if (!agrees(read, value)) wrong.push_back(symbol(value) + " reads " + symbol(read));
  }
  return wrong;
}

#define MEMBER(name) ([](ibv_qp_attr & attr) -> auto& { return attr.name; })

struct Subject {
  explicit Subject(ibv_qp_type type = rc) : qp(type), attr(valid_attributes(qp, IBV_QPS_RTS)) {}

  template <class... Rest>
  Names misreads(const Values& values, Rest... rest) const {
    return misreported(qp, attr, values, rest...);
  }

  QueuePair qp;
  ibv_qp_attr attr;
};

Values depths_up_to(int limit) {
  const uint32_t most = std::min(limit, UINT8_MAX);
  Values depths = from_to(1, std::min(most, 9U));
  if (most > 10) depths.insert(depths.end(), {most - 1, most});
  return depths;
}

}  // namespace

CASE(read_depths_are_never_lowered,
     should("Each read depth up to the device's limit is accepted, and reads back as no less"),
     basis(valid_once_set), needs(ib_or_roce, rdma_read)) {
  const Subject it;
  const Values outgoing = depths_up_to(device().attr.max_qp_init_rd_atom);
  const Values incoming = depths_up_to(device().attr.max_qp_rd_atom);

  EXPECT_THAT(it.misreads(outgoing, MEMBER(max_rd_atomic), std::greater_equal()), IsEmpty());
  EXPECT_THAT(it.misreads(incoming, MEMBER(max_dest_rd_atomic), std::greater_equal()), IsEmpty());
}

CASE(read_depths_of_zero_are_accepted,
     should("A QP becomes ready with read depths of 0, which read back as 0 or 1"),
     basis(valid_once_set, practice("programs that never read leave both depths 0")),
     needs(ib_or_roce, rc_qp)) {
  Subject it;
  it.attr.max_rd_atomic = it.attr.max_dest_rd_atomic = 0;

  ASSERT_THAT(make_ready(it.qp, it.attr), Succeeds());

  const ibv_qp_attr answer = query_qp(it.qp, attributes_of(it.qp));
  EXPECT_LE(int{answer.max_rd_atomic}, 1);
  EXPECT_LE(int{answer.max_dest_rd_atomic}, 1);
}

CASE(every_ack_timeout,
     should("Each of the 32 ack time-outs is accepted, and reads back as set or as the device's "
            "minimum"),
     basis(valid_once_set), needs(ib_or_roce, rc_qp)) {
  // Devices raise short time-outs, and none is known to go beyond 16 for that.
  const auto kept_or_raised = [](uint32_t read, uint32_t set) {
    return read == set || (set != 0 && read > set && read <= 16);
  };

  EXPECT_THAT(Subject().misreads(from_to(0, 31), MEMBER(timeout), kept_or_raised), IsEmpty());
}

CASE(every_rnr_timer, should("Each of the 32 RNR timers is accepted and reads back"),
     basis(valid_once_set), needs(ib_or_roce, rc_qp)) {
  EXPECT_THAT(Subject().misreads(from_to(0, 31), MEMBER(min_rnr_timer)), IsEmpty());
}

CASE(every_retry_count, should("Each retry count and RNR retry count from 0 to 7 reads back"),
     basis(valid_once_set), needs(ib_or_roce, rc_qp)) {
  const Subject it;

  EXPECT_THAT(it.misreads(from_to(0, 7), MEMBER(retry_cnt)), IsEmpty());
  EXPECT_THAT(it.misreads(from_to(0, 7), MEMBER(rnr_retry)), IsEmpty());
}

CASE(every_service_level,
     should("Each service level, of 16 on InfiniBand and 8 on RoCE, is accepted and reads back"),
     basis(valid_once_set), needs(ib_or_roce), each(qp_type(rc, uc))) {
  const Values levels = from_to(0, device().transport == Transport::infiniband ? 15 : 7);

  EXPECT_THAT(Subject(*qp_type).misreads(levels, MEMBER(ah_attr.sl)), IsEmpty());
}

CASE(every_bit_of_the_grh,
     should("Each bit of a path's flow label, and of its traffic class above the ECN bits, reads "
            "back"),
     basis(valid_once_set), needs(ib_or_roce, rc_qp)) {
  Subject it;
  it.attr = with_a_grh(it.attr);

  EXPECT_THAT(it.misreads({0xfc, 0x54, 0xa8, 4, 0}, MEMBER(ah_attr.grh.traffic_class)), IsEmpty());
  EXPECT_THAT(it.misreads({0xfffff, 0x55555, 0xaaaaa, 1}, MEMBER(ah_attr.grh.flow_label)),
              IsEmpty());
  // On RoCE, Linux replaces the hop limit with the route's.
  if (device().transport != Transport::infiniband) return;
  EXPECT_THAT(it.misreads({255, 0x55, 0xaa, 1}, MEMBER(ah_attr.grh.hop_limit)), IsEmpty());
}

CASE(a_static_rate_is_never_raised,
     should("A path's static rate reads back as no faster than it was set, or as no limit"),
     basis(valid_once_set), needs(ib_or_roce, rc_qp)) {
  const auto not_faster = [](uint32_t read, uint32_t set) {
    const int speed = ibv_rate_to_mbps(static_cast<ibv_rate>(read));
    return read == IBV_RATE_MAX ||
           (speed > 0 && speed <= ibv_rate_to_mbps(static_cast<ibv_rate>(set)));
  };
  const Values rates{IBV_RATE_10_GBPS, IBV_RATE_2_5_GBPS, IBV_RATE_5_GBPS, IBV_RATE_MAX};

  EXPECT_THAT(Subject().misreads(rates, MEMBER(ah_attr.static_rate), not_faster), IsEmpty());
}

CASE(every_path_mtu, should("Each path MTU up to the port's active one is accepted and reads back"),
     basis(valid_once_set), needs(ib_or_roce), each(qp_type(rc, uc))) {
  const Values mtus = from_to(IBV_MTU_256, device().port.active_mtu);

  EXPECT_THAT(Subject(*qp_type).misreads(mtus, MEMBER(path_mtu)), IsEmpty());
}

CASE(every_set_of_remote_rights, should("Each combination of a QP's remote rights reads back"),
     basis(valid_once_set), needs(ib_or_roce, rdma_read)) {
  const uint32_t all = access_of({});
  Values sets = from_to(0, all, IBV_ACCESS_REMOTE_WRITE);
  std::ranges::reverse(sets);
  const auto same_remote_rights = [](uint32_t read, uint32_t set) {
    return (read & ~IBV_ACCESS_LOCAL_WRITE) == set;
  };

  EXPECT_THAT(Subject().misreads(sets, MEMBER(qp_access_flags), same_remote_rights), IsEmpty());
}

CASE(all_24_bits_of_the_numbers,
     should("All 24 bits of the PSNs and the remote QP number read back"), basis(valid_once_set),
     needs(ib_or_roce), each(qp_type(rc, uc))) {
  const Subject it(*qp_type);

  EXPECT_THAT(it.misreads({0xffffff, 0x800000, 0}, MEMBER(sq_psn)), IsEmpty());
  EXPECT_THAT(it.misreads({0xffffff, 0x800000, 0}, MEMBER(rq_psn)), IsEmpty());
  EXPECT_THAT(it.misreads({0xfffffe, 0x800002, 2}, MEMBER(dest_qp_num)), IsEmpty());
}

CASE(all_31_bits_of_a_qkey, should("Every bit of an unprivileged Q_Key reads back, and so does 0"),
     basis(valid_once_set), needs(ib_states, ud_qp)) {
  EXPECT_THAT(Subject(ud).misreads({0x7fffffff, 0, 0x55555555, 0x2aaaaaaa}, MEMBER(qkey)),
              IsEmpty());
}

CASE(every_partition_of_the_port,
     should("The index of each valid P_Key of the port is accepted and reads back"),
     basis(valid_once_set), needs(ib_or_roce), each(qp_type(rc, ud))) {
  Values indices;
  for (int index = 0; index < device().port.pkey_tbl_len && indices.size() < 16; ++index) {
    __be16 key = 0;
    require(ibv_query_pkey(device().context, device().port_number, index, &key), "ibv_query_pkey");
    if ((ntohs(key) & 0x7fff) != 0) indices.push_back(index);
  }

  EXPECT_THAT(Subject(*qp_type).misreads(indices, MEMBER(pkey_index)), IsEmpty());
}

CASE(a_change_in_rts_keeps_the_other_attributes,
     should("Changing the RNR timer of a QP in RTS leaves every other attribute as it was"),
     basis(valid_once_set), needs(ib_or_roce, rc_qp)) {
  const Subject it;
  require(make_ready(it.qp, it.attr), "ibv_modify_qp");
  const int mask = attributes_of(it.qp);
  const ibv_qp_attr before = query_qp(it.qp, mask);
  const Transition change{{.qp_state = IBV_QPS_RTS, .min_rnr_timer = 20},
                          IBV_QP_STATE | IBV_QP_MIN_RNR_TIMER};

  require(change.apply(it.qp), "ibv_modify_qp");

  EXPECT_THAT(differences(query_qp(it.qp, mask), before, mask & ~IBV_QP_MIN_RNR_TIMER), IsEmpty());
}

CASE(the_caps_are_the_same_in_every_state,
     should("ibv_query_qp reports the same caps in both its structs, in every state and after a "
            "reset"),
     basis(valid_once_set), needs(ib_states), each(qp_type(rc, ud))) {
  const QueuePair qp({.type = *qp_type, .send_depth = 5, .receive_depth = 70, .receive_sges = 2});
  std::set<std::vector<uint8_t>> answers;
  const auto ask = [&] {
    ibv_qp_attr attr{};
    ibv_qp_init_attr init{};
    require_supported(ibv_query_qp(qp, &attr, IBV_QP_CAP, &init), "ibv_query_qp");
    answers.insert({bytes_at(&attr.cap, sizeof attr.cap), bytes_at(&init.cap, sizeof init.cap)});
  };

  ask();
  qp.advance(IBV_QPS_RTS);
  ask();
  for (const ibv_qp_state next : {IBV_QPS_ERR, IBV_QPS_RESET}) {
    require(qp.move_to(next), "ibv_modify_qp");
    ask();
  }

  EXPECT_EQ(answers.size(), 1U);
}

CASE(the_current_state_is_the_state,
     should("ibv_query_qp fills in cur_qp_state, with the same value as qp_state"),
     basis(practice("rdma-core's own tests read a QP's state from cur_qp_state")),
     each(qp_type(rc, ud))) {
  const QueuePair qp = connect(*qp_type).qp;

  const ibv_qp_attr answer = query_qp(qp, IBV_QP_STATE | IBV_QP_CUR_STATE);

  EXPECT_EQ(answer.cur_qp_state, answer.qp_state);
}
