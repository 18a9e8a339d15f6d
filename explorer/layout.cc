#include "layout.h"

#include <algorithm>

namespace explorer {
namespace {

constexpr uint32_t guard = 8, room_for_guards = 1024;

}  // namespace

uint32_t length_of(const Spans& spans) {
  uint32_t length = 0;
  for (const Span& span : spans) length += span.length;
  return length;
}

Spans first_bytes(const Spans& spans, uint32_t length) {
  if (length >= length_of(spans)) return spans;
  Spans front;
  for (auto span = spans.begin(); length > 0; ++span) {
    front.push_back({span->offset, std::min(span->length, length), span->region});
    length -= front.back().length;
  }
  return front;
}

std::vector<Call> guard_checks_of(const Spans& sink) {
  std::vector<Call> checks;
  for (const Span& span : sink) {
    checks.push_back({"expect_untouched", {span.offset - guard, guard}});
    checks.push_back({"expect_untouched", {span.offset + span.length, guard}});
  }
  return checks;
}

std::vector<Call> checks_of(const Spans& sink, const Spans& content, uint32_t header) {
  std::vector<Call> checks;
  auto source = content.begin();
  uint32_t consumed = 0;
  for (Span rest : sink) {
    const auto advance = [&rest](uint32_t bytes) {
      rest.offset += bytes;
      rest.length -= bytes;
    };
    const uint32_t undefined = std::min(header, rest.length);
    header -= undefined;
    advance(undefined);
    while (rest.length > 0 && source != content.end()) {
      const uint32_t bytes = std::min(rest.length, source->length - consumed);
      if (bytes > 0) {
        checks.push_back({"expect_copy", {rest.offset, bytes, source->offset + consumed}});
      }
      advance(bytes);
      consumed += bytes;
      if (consumed < source->length) continue;
      ++source;
      consumed = 0;
    }
    if (rest.length > 0) checks.push_back({"expect_untouched", {rest.offset, rest.length}});
  }
  for (Call& check : guard_checks_of(sink)) checks.push_back(std::move(check));
  return checks;
}

bool Memory::has_room(uint32_t bytes) const {
  return std::ranges::max(used_) + bytes + room_for_guards <= bank_bytes;
}

Span Memory::allocate(uint32_t length, uint32_t skew, int bank) {
  uint32_t& used = used_.at(bank);
  const Span span{bank * bank_bytes + used + guard + skew, length, bank};
  used += (guard + skew + length + guard + 7) / 8 * 8;
  return span;
}

Spans Memory::allocate(const std::vector<uint32_t>& lengths, const Step& step) {
  Spans spans;
  for (const uint32_t length : lengths) {
    spans.push_back(allocate(length, step.skew, step.spread ? spans.size() % 2 : 0));
  }
  return spans;
}

}  // namespace explorer
