#include "conform/buffer.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "conform/objects.h"
#include "conform/verdict.h"
#include "host/fresh_pages.h"
#include "trace/notes.h"
#include "verbs/guards.h"
#include "verbs/ledger.h"

namespace conform {
namespace {

std::optional<Mismatch> difference(const Contents& contents, const Bytes& expected) {
  const Bytes& now = contents.now;
  if (now == expected) return std::nullopt;
  if (tracing()) {
    detail::trace::note_unmet("bytes", expected.symbol(), "",
                              detail::trace::Object().bytes("now", now).bytes("due", expected));
  }
  if (now.size() != expected.size()) return Mismatch{fmt::format("{} bytes", now.size())};
  if (contents.initial == now) return Mismatch{"the buffer unchanged"};
  const size_t first = std::ranges::mismatch(now, expected).in1 - now.begin();
  const size_t shown = std::min<size_t>(8, now.size() - first);
  size_t wrong = 0;
  for (size_t i = first; i < now.size(); ++i) wrong += now[i] != expected[i] ? 1 : 0;
  return Mismatch{
      "other bytes",
      fmt::format("{} of {} bytes differ; at offset {}, expected {}, seen {}", wrong, now.size(),
                  first, expected.slice(first, shown).symbol(), now.slice(first, shown).symbol())};
}

}  // namespace

Span Span::slice(int64_t offset, size_t new_length) const {
  return {address + offset, static_cast<uint32_t>(new_length), lkey, rkey};
}
Span Span::with_lkey(uint32_t key) const { return {address, length, key, rkey}; }
Span Span::with_rkey(uint32_t key) const { return {address, length, lkey, key}; }

Span span_of(const ibv_mr* mr) {
  return {reinterpret_cast<uintptr_t>(mr->addr), static_cast<uint32_t>(mr->length), mr->lkey,
          mr->rkey};
}

unsigned local_access() {
  const bool on_iwarp = device().transport == Transport::iwarp;
  return IBV_ACCESS_LOCAL_WRITE | (on_iwarp ? IBV_ACCESS_REMOTE_WRITE : 0);
}

unsigned remote_access() {
  const bool has_atomics = device().attr.atomic_cap != IBV_ATOMIC_NONE;
  return IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
         (has_atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

struct Buffer::Memory {
  Memory(size_t length, bool untouched) : pages(length, untouched) {}

  detail::FreshPages pages;
  uint8_t* begin = nullptr;
  uint64_t address = 0;  // of `begin`, as requests name it
  size_t header = 0;
  Bytes initial;
  uint32_t lkey = 0;  // Kept here, so that a case can use a stale key.
  uint32_t rkey = 0;
};

std::shared_ptr<Buffer::Memory> Buffer::map(const Bytes& contents, const BufferOptions& options) {
  const size_t front = getpagesize() + options.page_offset;
  const size_t length = options.header + contents.size();
  auto memory = std::make_shared<Memory>(front + length + detail::guard_bytes, options.untouched);
  memory->begin = memory->pages.data() + front;
  memory->address = options.iova ? *options.iova + options.page_offset
                                 : reinterpret_cast<uintptr_t>(memory->begin);
  memory->header = options.header;
  memory->initial = contents;
  if (options.untouched) {
    if (contents != zeros(contents.size())) setup_failed("an untouched buffer holds only zeros");
    detail::watch_zeros_around(memory->begin, length);
  } else {
    std::ranges::copy(contents, memory->begin + options.header);
    detail::place_guards(memory->begin, length);
    detail::trace::note_memory("buffer", memory->begin, length);
  }
  at_teardown(Stage::memory, [memory] { detail::retire_guards(memory->begin); });
  return memory;
}

Buffer::Buffer(ibv_pd* pd, const Bytes& contents, const BufferOptions& options)
    : memory_(map(contents, options)),
      mr_(register_memory(pd, memory_->begin, std::max<size_t>(1, options.header + contents.size()),
                          options.access ? *options.access : local_access(),
                          options.iova ? std::optional(memory_->address) : std::nullopt)) {
  memory_->lkey = mr_->lkey;
  memory_->rkey = mr_->rkey;
}

Buffer Buffer::unregistered(const Bytes& contents, size_t page_offset) {
  return unregistered(contents, BufferOptions{.page_offset = page_offset});
}

Buffer Buffer::unregistered(const Bytes& contents, const BufferOptions& options) {
  Buffer buffer;
  buffer.memory_ = map(contents, options);
  return buffer;
}

uint8_t* Buffer::data() const { return memory_->begin + memory_->header; }
size_t Buffer::size() const { return memory_->initial.size(); }

Span Buffer::span() const {
  return {memory_->address, static_cast<uint32_t>(memory_->header + size()), memory_->lkey,
          memory_->rkey};
}

Bytes Buffer::bytes() const { return bytes_at(data(), size()); }
Bytes Buffer::header() const { return bytes_at(memory_->begin, memory_->header); }
Bytes Buffer::initial_bytes() const { return memory_->initial; }

void Buffer::assign(const Bytes& contents) const {
  if (contents.size() != size()) setup_failed("assign() cannot change a buffer's size");
  memory_->initial = contents;
  std::ranges::copy(contents, data());
  detail::trace::note_memory("store", data(), size());
}

Expectation<Contents> Holds(Bytes expected) {
  std::string description = expected.symbol();
  return {std::move(description), [expected = std::move(expected)](const Contents& contents) {
            if (contents.write_in_flight) detail::looked_too_early();
            return difference(contents, expected);
          }};
}

Expectation<Contents> Unchanged() {
  return {"the buffer unchanged", [](const Contents& contents) {
            if (!contents.initial) setup_failed("Unchanged() needs a buffer, not plain bytes");
            return difference(contents, *contents.initial);
          }};
}

}  // namespace conform
