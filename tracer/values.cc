#include "values.h"

#include <endian.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "conform/address.h"

namespace tracer {
namespace {

using conform::detail::trace::Object;

constexpr int64_t most_items = 256;
constexpr size_t most_requests = 2048;
constexpr int64_t most_bytes = 1 << 20;

// Where the low `size` bytes of a 64-bit number lie.
uint8_t* low_bytes(uint64_t& bits, size_t size) {
  return reinterpret_cast<uint8_t*>(&bits) + (BYTE_ORDER == BIG_ENDIAN ? sizeof bits - size : 0);
}

Argument number_in(const uint8_t* bytes, size_t size, bool is_signed) {
  Argument number{.is_signed = is_signed};
  if (size > sizeof number.bits) return number;
  std::memcpy(low_bytes(number.bits, size), bytes, size);
  const size_t unused = 64 - 8 * size;
  if (is_signed) number.bits = static_cast<int64_t>(number.bits << unused) >> unused;
  return number;
}

void append(std::string& list, const Object& item) {
  list.append(list.empty() ? "" : ",").append(item.closed());
}

void add_text_of(Object& to, const std::string& kind, uint64_t address) {
  if (kind == "gid") {
    sockaddr_in6 gid{.sin6_family = AF_INET6};
    peek(address, &gid.sin6_addr, sizeof gid.sin6_addr);
    to.text("text", conform::Address(reinterpret_cast<sockaddr*>(&gid)).host());
    return;
  }
  sockaddr_in6 copy{};
  peek(address, &copy, sizeof(sockaddr_in));
  if (copy.sin6_family == AF_INET6) peek(address, &copy, sizeof copy);
  const conform::Address ip(reinterpret_cast<sockaddr*>(&copy));
  to.number("value", copy.sin6_family);
  to.text("symbol", kind_named("family").symbol_of(copy.sin6_family));
  if (copy.sin6_family == AF_INET || copy.sin6_family == AF_INET6) {
    to.text("text", ip.host()).number("port", ip.port());
  }
}

int64_t count_of(std::string_view rule, const std::map<std::string, Argument>& siblings) {
  const bool is_indirect = rule.starts_with('*');
  const int64_t divisor = rule.ends_with("/4") ? 4 : 1;
  const std::string name(rule.substr(0, rule.find('/')).substr(is_indirect ? 1 : 0));
  const auto sibling = siblings.find(name);
  if (sibling == siblings.end()) return static_cast<int>(std::strtol(name.c_str(), nullptr, 10));
  socklen_t length = 0;
  if (is_indirect) return peek(sibling->second.bits, &length, sizeof length) ? length / divisor : 0;
  return std::max<int64_t>(0, static_cast<int64_t>(sibling->second.bits) / divisor);
}

}  // namespace

bool peek(uint64_t address, void* copy, size_t length) {
  const iovec to{copy, length}, from{reinterpret_cast<void*>(address), length};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == static_cast<ssize_t>(length);
}

std::string Values::before_call() { return arguments(""); }

Object Values::after_call(const std::string& result_kind, Argument& result,
                          const Replacements& replacements) {
  replacements_ = &replacements;
  replace("result", kind_named(result_kind), result.bits);
  result_ = result;
  Object record;
  record.json("result",
              value(Description("result:" + result_kind), "result", result, {}, true).closed());
  return record.json("arguments", arguments(">=!"));
}

std::string Values::arguments(std::string_view marks) {
  Siblings siblings;
  for (size_t i = 0; i < parameters_.size(); ++i) siblings[parameters_[i].name] = arguments_[i];
  if (result_) siblings["result"] = *result_;
  std::string list;
  for (size_t i = 0; i < parameters_.size(); ++i) {
    Description what = parameters_[i];
    if (!marks.empty() && (what.mark == 0 || marks.find(what.mark) == std::string::npos)) continue;
    if (what.kind == "of_previous") {  // as the name of an option depends on its level
      what.kind = kind_named(parameters_[i - 1].kind).symbol_of(arguments_[i - 1].bits);
    }
    const bool opens = what.mark == (result_ ? '!' : '+');
    Object object = value(what, what.name, arguments_[i], siblings, opens);
    if (what.mark != 0) object.text("mark", {&what.mark, 1});
    if (arguments_[i].is_pointer) object.flag("is_pointer", true);
    append(list, object);
  }
  return "[" + list + "]";
}

Object Values::value(const Description& what, const std::string& path, Argument argument,
                     const Siblings& siblings, bool opens_handles) {
  const Kind& kind = kind_named(what.kind);
  Object object;
  object.text("name", what.name);
  if (!what.kind.empty()) object.text("kind", what.kind);
  if (argument.is_signed) {
    object.number("value", static_cast<int64_t>(argument.bits));
  } else {
    object.number("value", argument.bits);
  }
  if (what.is_pointer()) {
    object.text("target", kind.c_type);
    const bool is_written = result_ || what.mark != '>';
    if (argument.bits != 0 && is_written) add_target(object, what, path, argument.bits, siblings);
  } else if (kind.form == Kind::Form::handle) {
    object.text("type", kind.c_type);
    if (opens_handles && argument.bits != 0) {
      object.json("members", members(kind, path, argument.bits));
    }
  } else if (what.kind == "string" && argument.bits != 0) {
    object.text("text", reinterpret_cast<const char*>(argument.bits));
  } else if (const std::string symbol = kind.symbol_of(argument.bits); !symbol.empty()) {
    object.text("symbol", symbol);
  }
  return object;
}

Object Values::stored(const Description& what, const std::string& path, uint64_t address,
                      size_t size, bool is_signed, const Siblings& siblings, bool opens_handles) {
  const Kind& kind = kind_named(what.kind);
  const bool is_text = what.kind == "gid" || what.kind == "sockaddr";
  if (!what.is_pointer() && (is_text || kind.form == Kind::Form::record)) {
    Object object;
    object.text("name", what.name).text("kind", what.kind).number("at", address);
    if (!is_text) return object.json("members", members(kind, path, address));
    if (uint64_t family = 0; replace(path, kind, family)) {
      reinterpret_cast<sockaddr*>(address)->sa_family = family;
    }
    add_text_of(object, what.kind, address);
    return object;
  }
  auto* bytes = reinterpret_cast<uint8_t*>(address);  // The caller has found them readable.
  Argument number = number_in(bytes, size, is_signed);
  if (replace(path, kind, number.bits)) std::memcpy(bytes, low_bytes(number.bits, size), size);
  return value(what, path, number, siblings, opens_handles);
}

void Values::add_target(Object& to, const Description& what, const std::string& path,
                        uint64_t address, const Siblings& siblings) {
  const Kind& kind = kind_named(what.kind);
  int64_t count = what.count.empty() ? 1 : count_of(what.count, siblings);
  if (what.kind == "bytes") {
    std::vector<uint8_t> bytes(std::min(count, most_bytes));
    if (peek(address, bytes.data(), bytes.size())) to.bytes("bytes", bytes);
    return;
  }
  // A provider may look at the first entry of an empty list.
  if (what.kind == "ibv_sge") count = std::max<int64_t>(count, 1);
  const bool is_list = kind.next || !what.count.empty();
  const size_t most = kind.next ? most_requests : std::min(count, most_items);
  const Description item(":" + what.kind);
  std::vector<uint8_t> copy(what.kind == "sockaddr" ? sizeof(sockaddr_in) : kind.size);
  std::string items;
  size_t index = 0;
  for (; index < most && peek(address, copy.data(), copy.size()); ++index) {
    const std::string its_path = is_list ? path + "[" + std::to_string(index) + "]" : path;
    const bool is_new = result_ && result_->bits == 0;
    append(items, stored(item, its_path, address, kind.size, what.kind.empty(), {}, is_new));
    if (kind.next) {
      requests_.push_back(address);
      address = number_in(&copy[*kind.next], sizeof(void*), false).bits;
    } else {
      address += kind.size;
    }
  }
  to.json("items", "[" + items + "]");
  if (is_list) to.flag("is_list", true);
  if (kind.next ? address != 0 : index < static_cast<size_t>(count)) to.flag("is_cut", true);
}

std::string Values::members(const Kind& kind, const std::string& path, uint64_t address) {
  const auto* whole = reinterpret_cast<const uint8_t*>(address);
  Siblings siblings;
  for (const Member& member : kind.members) {
    uint64_t probe = 0;
    // A handle may be shorter than its struct, as a plain QP that is taken for an extended one.
    if (kind.form == Kind::Form::handle && !peek(address + member.offset, &probe, 1)) return "[]";
    siblings[member.description.name] =
        number_in(whole + member.offset, member.size, member.is_signed);
  }
  std::string list;
  for (const Member& member : kind.members) {
    if (member.is_in_use && !member.is_in_use(whole)) continue;
    const Description& what = member.description;
    // An id's QP and a request's id are new to the trace, and their members are needed too.
    const bool opens = kind.form == Kind::Form::handle && (what.name == "qp" || what.name == "id");
    append(list, stored(what, path + "." + what.name, address + member.offset, member.size,
                        member.is_signed, siblings, opens));
  }
  return "[" + list + "]";
}

bool Values::replace(const std::string& path, const Kind& kind, uint64_t& bits) const {
  if (!replacements_ || !replacements_->contains(path)) return false;
  const bool flips = replacements_->at(path).starts_with('^');
  const std::string text = replacements_->at(path).substr(flips ? 1 : 0);
  const auto named = std::ranges::find(kind.symbols, text, &Symbol::name);
  const std::string_view request = "&wr[";
  uint64_t given = std::strtoull(text.c_str(), nullptr, 0);
  if (named != kind.symbols.end()) {
    given = named->value;
  } else if (text.starts_with(request)) {
    const size_t index = std::strtoul(&text[request.size()], nullptr, 10);
    given = index < requests_.size() ? requests_[index] : 0;
  }
  bits = flips ? bits ^ given : given;
  return true;
}

}  // namespace tracer
