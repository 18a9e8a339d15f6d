#include "conform/packet/fields.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "mismatch_observer.h"

namespace conform::packet {
namespace {

constexpr size_t most_bytes_shown = 12;

// What the results may store: with `stable`, nothing that differs between runs or seeds.
std::string text_of(const Value& value, bool stable) {
  const Field& field = *value.field;
  if (!field.is_number()) {
    const size_t size = value.bytes.size();
    if (stable || size == 0) return fmt::format("of {} bytes", size);
    const std::span front(value.bytes.data(), std::min(size, most_bytes_shown));
    return fmt::format("{:02x}{} ({} bytes)", fmt::join(front, ""),
                       size > front.size() ? "..." : "", size);
  }
  if (const char* name = field.name_of ? field.name_of(value.number) : nullptr) return name;
  if (field.style == Field::Style::decimal) return std::to_string(value.number);
  if (field.style == Field::Style::varying && stable) return "as given";
  return fmt::format("{:#x}", value.number);
}

std::string difference(const Value& expected, const Value* seen) {
  const Field& field = *expected.field;
  if (!seen) return fmt::format("no {}", field.name);
  const bool cannot_be_named = field.is_number() ? field.style == Field::Style::varying
                                                 : seen->bytes.size() == expected.bytes.size();
  if (cannot_be_named) return fmt::format("another {}", field.name);
  return fmt::format("{} {}", field.name, text_of(*seen, true));
}

std::string with_parts(const std::string& kind, const std::vector<std::string>& parts) {
  return parts.empty() ? kind : fmt::format("{} with {}", kind, fmt::join(parts, ", "));
}

std::string row(const char* name, const Value* expected, const Value* seen) {
  const bool differs = expected && !(seen && *seen == *expected);
  std::string text =
      fmt::format("\n{} {:<26} {:<20} {}", differs ? '!' : ' ', name,
                  expected ? text_of(*expected, false) : "-", seen ? text_of(*seen, false) : "-");
  if (differs && seen && !seen->field->is_number()) {
    const auto place = std::ranges::mismatch(seen->bytes, expected->bytes).in1;
    text += fmt::format(", differing from byte {}", place - seen->bytes.begin());
  }
  return text;
}

std::string table(const Packet& expected, const Packet& seen) {
  std::string text =
      fmt::format("  {:<26} {:<20} {}\n  {:<26} {:<20} {}", "field", "expected", "seen", "kind",
                  expected.kind().empty() ? "-" : expected.kind(), seen.kind());
  for (const Value& value : seen.values()) {
    text += row(value.field->name, expected.find(*value.field), &value);
  }
  for (const Value& value : expected.values()) {
    if (!seen.has(*value.field)) text += row(value.field->name, &value, nullptr);
  }
  return text;
}

bool same_field(const Field& a, const Field& b) { return std::strcmp(a.name, b.name) == 0; }

}  // namespace

Value Field::operator()(uint64_t number) const {
  if (!is_number() || (bits < 64 && number >> bits != 0)) {
    throw std::invalid_argument(fmt::format("{} cannot hold the number {:#x}", name, number));
  }
  return {this, number};
}

Value Field::operator()(Bytes bytes) const {
  if (is_number() || (bits != 0 && bytes.size() * 8 != bits)) {
    throw std::invalid_argument(fmt::format("{} cannot hold {} bytes", name, bytes.size()));
  }
  return {this, 0, std::move(bytes)};
}

bool Value::operator==(const Value& other) const {
  return same_field(*field, *other.field) && number == other.number && bytes == other.bytes;
}

Packet::Packet(std::string kind, const std::vector<Value>& values) : kind_(std::move(kind)) {
  for (const Value& value : values) set(value);
}

const Value* Packet::find(const Field& field) const {
  const auto found = std::ranges::find_if(
      values_, [&](const Value& value) { return same_field(*value.field, field); });
  return found == values_.end() ? nullptr : &*found;
}

const Value& Packet::at(const Field& field) const {
  if (const Value* value = find(field)) return *value;
  throw std::invalid_argument(fmt::format("the case read {} from {}", field.name, symbol()));
}

void Packet::set(Value value) {
  if (const Value* old = find(*value.field)) {
    values_.at(old - values_.data()) = std::move(value);
  } else {
    values_.push_back(std::move(value));
  }
}

std::string Packet::symbol() const {
  std::vector<std::string> parts;
  for (const Value& value : values_) {
    if (!value.field->in_symbol) continue;
    parts.push_back(fmt::format("{} {}", value.field->name, text_of(value, true)));
  }
  return with_parts(kind_, parts);
}

size_t size_of(Layout layout) {
  size_t bits = 0;
  for (const Field* field : layout) bits += field->bits;
  return bits / 8;
}

void append_header(Bytes& out, Layout layout, const Packet& packet) {
  size_t bit = out.size() * 8;
  out.resize(out.size() + size_of(layout));
  for (const Field* field : layout) {
    const Value* value = packet.find(*field);
    if (value && !field->is_number()) std::ranges::copy(value->bytes, &out.at(bit / 8));
    for (unsigned i = 0; value && field->is_number() && i < field->bits; ++i) {
      const unsigned digit = value->number >> (field->bits - 1 - i) & 1;
      out.at((bit + i) / 8) |= digit << (7 - (bit + i) % 8);
    }
    bit += field->bits;
  }
}

bool take_header(std::span<const uint8_t>& in, Layout layout, Packet& packet) {
  if (in.size() < size_of(layout)) return false;
  size_t bit = 0;
  for (const Field* field : layout) {
    Value value{field};
    if (field->is_number()) {
      for (size_t i = bit; i < bit + field->bits; ++i) {
        value.number = value.number << 1 | (in[i / 8] >> (7 - i % 8) & 1);
      }
    } else {
      const auto part = in.subspan(bit / 8, field->bits / 8);
      value.bytes.assign(part.begin(), part.end());
    }
    packet.set(std::move(value));
    bit += field->bits;
  }
  in = in.subspan(bit / 8);
  return true;
}

Expectation<Packet> Matches(Packet expected) {
  std::vector<std::string> parts;
  for (const Value& value : expected.values()) {
    parts.push_back(fmt::format("{} {}", value.field->name, text_of(value, true)));
  }
  std::string description =
      with_parts(expected.kind().empty() ? "a packet" : expected.kind(), parts);
  return {
      description,
      [description, expected = std::move(expected)](const Packet& seen) -> std::optional<Mismatch> {
        const bool right_kind =
            expected.kind().empty() ? seen.arrived() : expected.kind() == seen.kind();
        std::vector<std::string> differences;
        for (const Value& value : expected.values()) {
          const Value* found = seen.find(*value.field);
          if (!found || *found != value) differences.push_back(difference(value, found));
        }
        if (right_kind && differences.empty()) return std::nullopt;
        if (mismatch_observer) mismatch_observer(description, expected);
        if (seen.values().empty()) return Mismatch{seen.kind()};
        return Mismatch{right_kind ? with_parts(seen.kind(), differences) : seen.symbol(),
                        table(expected, seen)};
      }};
}

Expectation<Packet> NoPacket() { return Matches(Packet()); }

}  // namespace conform::packet
