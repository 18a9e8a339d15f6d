#include "records.h"

#include <cxxabi.h>
#include <fmt/format.h>

#include <cstdlib>
#include <memory>
#include <nlohmann/json.hpp>

#include "host/base64.h"
#include "symbol_table.h"

namespace conform::agent {
namespace {

using nlohmann::json;

constexpr size_t kMaxFailedChecks = 100;
constexpr size_t kMaxObservations = 500;
constexpr size_t kMaxFrames = 64;
constexpr size_t kMaxCaptureBytes = size_t{512} * 1024;
constexpr size_t kMaxTraceBytes = size_t{16} * 1024 * 1024;
constexpr size_t kMaxMemberBytes = 8192;

json parse_leniently(const std::string& line) {
  json record = json::parse(line, nullptr, false);
  if (!record.is_discarded()) return record;
  // A round trip as a string replaces invalid UTF-8, which the parser refuses.
  const json repaired =
      json::parse(json(line).dump(-1, ' ', false, json::error_handler_t::replace));
  return json::parse(repaired.get<std::string>());
}

std::string text(const json& record, const char* member) {
  CappedText capped(kMaxMemberBytes);
  capped.append(record.value(member, ""));
  return capped.text();
}

std::string demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return name ? name.get() : symbol;
}

void add_frame(const json& record, CaseResult& result) {
  const std::string module = text(record, "module");
  const std::string offset = text(record, "offset");
  std::string symbol = text(record, "symbol");
  if (symbol.empty()) symbol = function_at(module, std::strtoull(offset.c_str(), nullptr, 16));
  const std::string name = module.substr(module.rfind('/') + 1);
  result.backtrace.push_back(
      fmt::format("{} ({}+{})", symbol.empty() ? "??" : demangle(symbol), name, offset));
  if (!result.modules.contains(name)) result.modules[name] = {module, build_id_of(module)};
}

bool keep(const json& record, CaseResult& result) {
  const std::string kind = text(record, "record");
  if (kind == "start") {
    result.level = text(record, "level");
  } else if (kind == "check" && result.failed_checks.size() < kMaxFailedChecks) {
    result.failed_checks.push_back({text(record, "check"), text(record, "expected"),
                                    text(record, "seen"), text(record, "detail"),
                                    text(record, "file"), record.value("line", int64_t{0})});
  } else if (kind == "observation" && result.observations.size() < kMaxObservations) {
    result.observations[text(record, "name")] = text(record, "value");
  } else if (kind == "frame" && result.backtrace.size() < kMaxFrames) {
    add_frame(record, result);
  } else if (kind == "capture" && result.capture.size() < kMaxCaptureBytes) {
    result.capture += detail::from_base64(record.at("bytes").get_ref<const std::string&>());
  } else if (kind == "trial") {
    result.trial_seconds += record.value("seconds", 0.0);
  } else if (kind == "lab_changed") {
    result.lab_changed = true;
  } else if (kind == "far_end") {
    result.far_end = text(record, "state");
  } else if (kind == "lack") {
    result.lack = {record.value("needs", int64_t{0}), record.value("of_scenario", true)};
  } else if (kind == "end") {
    result.checks_evaluated = record.value("checks_evaluated", int64_t{0});
    result.message = text(record, "message");
    result.end = text(record, "end");
    result.outcome = text(record, "outcome");
  } else {
    return false;
  }
  return true;
}

}  // namespace

void apply_record(const std::optional<std::string>& line, CaseResult& result) {
  if (line && line->starts_with(R"({"trace":)")) {  // Only the runner reads these.
    result.trace_truncated |= result.trace.size() >= kMaxTraceBytes;
    if (!result.trace_truncated) result.trace.append(*line) += '\n';
    return;
  }
  try {
    if (!line || !keep(parse_leniently(*line), result)) ++result.records_dropped;
  } catch (const json::exception&) {
    ++result.records_dropped;
  }
}

}  // namespace conform::agent
