// Faults often need two features at once. These combinations hold every legal pair of features.
#include "setting.h"

using namespace conform;

namespace {

const Source flags_are_independent = man(
    "ibv_post_send.3", "the flags may be combined, on the opcodes and QP types that each names");

Expectation<Completion> CarriesTheImmediate() {
  return {"the immediate that was sent", [](const Completion& got) -> std::optional<Mismatch> {
            if (!got.has_flag(IBV_WC_WITH_IMM)) return Mismatch{"no IBV_WC_WITH_IMM"};
            if (got.immediate() != immediate) return Mismatch{"another immediate"};
            return std::nullopt;
          }};
}

}  // namespace

CASE(a_send_arrives, must("A Send delivers its message, whichever other features it goes with"),
     basis(flags_are_independent), each(combinations_of({"send", "send_imm", "send_inv"}))) {
  const Setting setting;
  const Layout layout{length_of_data(), with("sges")};
  const Bytes message = pattern(layout.length);
  Request request = send(layout.spans(setting.qp.buffer(layout.stored(message))));
  if (with("send_imm")) request = request.with_immediate(immediate);
  if (with("send_inv")) {
    request = request.with_invalidate(setting.window_on(zeros(8), IBV_MW_TYPE_2).span.rkey);
  }
  const FarBuffer sink = setting.post_receive(message.size());

  const Completion received = setting.carry_out(request, true);

  EXPECT_THAT(received, Succeeded(IBV_WC_RECV, receive_id));
  EXPECT_THAT(received, Received(setting.qp.header_bytes() + message.size()));
  EXPECT_THAT(setting.payload_in(sink, message.size()),
              Holds(message + zeros(Setting::spare_bytes)));
  if (with("send_imm")) {
    EXPECT_THAT(received, CarriesTheImmediate());
  } else {
    EXPECT_FALSE(received.has_flag(IBV_WC_WITH_IMM));
  }
  ASSERT_EQ(received.has_flag(IBV_WC_WITH_INV), with("send_inv"));
  if (!with("send_inv")) return;
  EXPECT_TRUE(received.invalidated_rkey() == request.wr.invalidate_rkey);
}

CASE(a_write_lands, must("A Write places its bytes, whichever other features it goes with"),
     basis(flags_are_independent), each(combinations_of({"write", "write_imm"}))) {
  const Setting setting;
  const Layout layout{length_of_data(), with("sges")};
  const Bytes data = pattern(layout.length);
  const Target target = setting.target(zeros(data.size() + 16));
  Request request = write(layout.spans(setting.qp.buffer(layout.stored(data))),
                          target.span.slice(5, data.size()));
  if (with("write_imm")) {
    request = request.with_immediate(immediate);
    setting.post_receive(0);
  }

  const Completion received = setting.carry_out(request, with("write_imm"));

  EXPECT_THAT(target.memory.peek(), Holds(zeros(data.size() + 16).with(5, data)));
  if (!with("write_imm")) return;
  EXPECT_THAT(received, Succeeded(IBV_WC_RECV_RDMA_WITH_IMM, receive_id));
  EXPECT_THAT(received, CarriesTheImmediate());
}

CASE(a_read_fetches, must("A Read returns the remote bytes, whichever other features it goes with"),
     basis(flags_are_independent), tags("smoke"), each(combinations_of({"read"}))) {
  if (with("sges") && device().attr.max_sge_rd < 2) unsupported("the device cannot scatter a Read");
  const Setting setting;
  const Layout layout{length_of_data(), with("sges")};
  const Bytes remote = pattern(layout.length + 16);
  const Target source = setting.target(remote);
  const Buffer sink = setting.qp.buffer(zeros(layout.length));
  // iWARP names a Read's sink on the wire, so even an empty one needs an entry.
  const bool one_empty_entry = with("empty") && device().transport == Transport::iwarp;

  setting.carry_out(
      read(source.span.slice(5, layout.length), one_empty_entry ? Spans(sink) : layout.spans(sink)),
      false);

  EXPECT_THAT(sink, Holds(layout.stored(remote.slice(5, layout.length))));
}

CASE(an_atomic_acts,
     must("An atomic changes its word and returns the old one, whichever other features it goes "
          "with"),
     basis(flags_are_independent), each(combinations_of({"fetch_add", "compare_swap"}))) {
  constexpr uint64_t before = 0x01234567ffffffff, after = 0x7654321000000001;
  const Setting setting;
  const Target target = setting.target(zeros(24).with(8, word(before)));
  const Span operand = target.span.slice(8, 8);
  const Buffer result = setting.qp.buffer(zeros(8));

  setting.carry_out(with("fetch_add") ? fetch_add(operand, after - before, result)
                                      : compare_swap(operand, before, after, result),
                    false);

  EXPECT_THAT(result, Holds(word(before)));
  EXPECT_THAT(target.memory.peek(), Holds(zeros(24).with(8, word(after))));
}

CASE(a_window_is_bound_or_freed,
     must("A bind opens a window and a local invalidate frees it for the next, whichever other "
          "features they go with"),
     basis(flags_are_independent,
           man("ibv_wr_post.3", "a type 2 window is bound and invalidated by work requests")),
     each(combinations_of({"bind", "local_inv"}))) {
  const Setting setting;
  const auto& [qp, peer] = static_cast<const Connection&>(setting);
  const Buffer region = qp.buffer(zeros(16), {.access = IBV_ACCESS_LOCAL_WRITE | bindable});
  const auto window = alloc_mw(IBV_MW_TYPE_2, qp.pd());
  const uint32_t old_key = with("bind") ? window->rkey : lend(qp, window, all_of(region));
  const Span lent = region.span().with_rkey(ibv_inc_rkey(old_key));
  const Request bind = bind_window(window, lent.rkey, all_of(region));

  setting.carry_out(with("bind") ? bind : local_invalidate(old_key), false);

  if (with("local_inv")) {
    ASSERT_THAT(qp.post(bind), Accepted());
    ASSERT_THAT(qp.next_send_completion(), Succeeded(IBV_WC_BIND_MW));
  }
  ASSERT_THAT(peer.post(write(peer.buffer(pattern(16)), lent)), Accepted());
  ASSERT_THAT(peer.next_send_completion(), Succeeded(IBV_WC_RDMA_WRITE));
  ASSERT_THAT(send_one(peer, qp), Delivered());
  EXPECT_THAT(region, Holds(pattern(16)));
}
