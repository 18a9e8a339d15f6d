#include "efa/srd.h"

#include "efa/adapter.h"
#include "engine/opcode.h"
#include "engine/scatter_gather.h"

namespace models::efa {
namespace {

using engine::Operation;
using engine::State;
using namespace std::chrono_literals;

constexpr int kPacketsPerRun = 128;

// No card's times are known.
constexpr engine::Duration kRetryDelay = 1ms;
constexpr engine::Duration kGiveUpAfter = 500ms;

bool admits(const QueuePair* qp, uint32_t qkey) {
  return qp != nullptr && qp->is_srd() && qp->state() >= State::Rtr &&
         qp->state() != State::Error && qp->attributes().qkey == qkey;
}

}  // namespace

void Srd::start(QueuePair& from, engine::SendRequest request) {
  const uint32_t length = request.inline_data.size() + engine::total_length(request.segments);
  const bool reachable = request.destination.path.dgid == adapter_.address;
  transfers_.emplace(adapter_.clock.now() + (reachable ? 0ms : kGiveUpAfter),
                     Transfer{&from, std::move(request), length});
}

void Srd::flush(QueuePair& from) {
  for (const auto& [due, transfer] : transfers_) {
    if (transfer.from == &from) from.finish(transfer.request, WorkStatus::Flushed, 0);
  }
  forget(from);
}

void Srd::forget(const QueuePair& from) {
  std::erase_if(transfers_, [&](const auto& each) { return each.second.from == &from; });
}

std::optional<engine::Time> Srd::next_run() const {
  return transfers_.empty() ? std::nullopt : std::optional(transfers_.begin()->first);
}

void Srd::run() {
  const engine::Time now = adapter_.clock.now();
  for (int i = 0; i < kPacketsPerRun && next_run().value_or(engine::Time::max()) <= now; ++i) {
    auto entry = transfers_.extract(transfers_.begin());
    Transfer& transfer = entry.mapped();
    const std::optional<WorkStatus> status = step(transfer);
    const uint8_t retries = transfer.from->attributes().rnr_retry;
    const bool waits = status == WorkStatus::RemoteNotReady &&
                       (retries == engine::kRetryForEver || transfer.retries++ < retries);
    if (status && !waits) {
      transfer.from->finish(transfer.request, *status, transfer.length);
    } else {
      entry.key() = now + (waits ? kRetryDelay : 0ms);
      transfers_.insert(std::move(entry));
    }
  }
}

std::optional<WorkStatus> Srd::step(Transfer& transfer) {
  const engine::DatagramDestination& destination = transfer.request.destination;
  if (transfer.from->state() == State::Error) return WorkStatus::Flushed;
  const bool reachable = destination.path.dgid == adapter_.address;
  const uint32_t bytes = std::min(limits::kMtu, transfer.length - transfer.done);
  adapter_.statistics.count_packet(bytes, reachable);
  if (!reachable) return WorkStatus::Unreachable;

  QueuePair* to = adapter_.find_qp(destination.qpn);
  std::optional<WorkStatus> status = WorkStatus::RemoteBadQp;
  if (admits(to, destination.qkey)) {
    status =
        is_send(transfer.request.operation) ? deliver(transfer, *to) : step_rdma(transfer, *to);
  }
  if (status.value_or(WorkStatus::Ok) != WorkStatus::Ok) ++adapter_.statistics.packets.dropped;
  return status;
}

std::optional<WorkStatus> Srd::step_rdma(Transfer& transfer, QueuePair& to) {
  const engine::SendRequest& request = transfer.request;
  const bool reads = request.operation == Operation::Read;
  if (const uint32_t left = transfer.length - transfer.done; left > 0) {
    const engine::Access remote{to.number(), to.pd(),
                                reads ? engine::Right::RemoteRead : engine::Right::RemoteWrite,
                                request.rkey, request.remote_address + transfer.done};
    if (!adapter_.regions.allows(remote, left)) return WorkStatus::RemoteBadAddress;

    const engine::SegmentList local{adapter_.regions, transfer.from->number(), transfer.from->pd(),
                                    request.segments};
    std::vector<uint8_t> packet(std::min(limits::kMtu, left));
    const bool moved =
        reads ? adapter_.regions.read(remote, packet) && local.scatter(transfer.done, packet)
              : local.gather(transfer.done, packet) && adapter_.regions.write(remote, packet);
    if (!moved) return WorkStatus::BadKey;
    Statistics& counters = adapter_.statistics;
    (reads ? counters.reads : counters.writes).bytes_as_target += packet.size();
    transfer.done += packet.size();
  }
  if (transfer.done < transfer.length) return std::nullopt;
  return request.operation == Operation::WriteWithImmediate ? deliver(transfer, to)
                                                            : WorkStatus::Ok;
}

WorkStatus Srd::deliver(const Transfer& transfer, QueuePair& to) {
  const engine::SendRequest& request = transfer.request;
  const std::optional<engine::ReceiveRequest> receive = to.peek_receive();
  if (!receive) return WorkStatus::RemoteNotReady;

  engine::Status status = receive->fault;
  if (status == engine::Status::Success && is_send(request.operation)) {
    if (transfer.length > engine::total_length(receive->segments)) {
      return WorkStatus::RemoteBadLength;
    }
    const engine::SegmentList source{adapter_.regions, transfer.from->number(), transfer.from->pd(),
                                     request.segments};
    const engine::SegmentList sink{adapter_.regions, to.number(), to.pd(), receive->segments};
    std::vector<uint8_t> payload = request.inline_data;
    payload.resize(transfer.length);
    if (request.inline_data.empty() && !source.gather(0, payload)) return WorkStatus::BadKey;
    if (!sink.scatter(0, payload)) status = engine::Status::LocalProtectionError;
  }

  to.complete_receive({.id = to.next_receive()->id,
                       .status = status,
                       .operation = request.operation,
                       .byte_count = transfer.length,
                       .immediate = request.immediate,
                       .source_qpn = transfer.from->number()});
  if (status == engine::Status::Success) return WorkStatus::Ok;
  to.fail();
  return WorkStatus::RemoteBadStatus;
}

}  // namespace models::efa
