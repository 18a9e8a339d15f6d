#include "scenario/json_output.h"

#include <nlohmann/json.hpp>

#include "conform/port.h"
#include "host/base64.h"
#include "host/stream.h"

namespace conform::detail {
namespace {

using nlohmann::json;

std::string text_of(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

std::string line_of(const json& value) { return text_of(value) + "\n"; }

const char* name_of(Source::Kind kind) {
  constexpr std::array names{"man", "header", "iwarp", "ibta", "practice"};
  return names.at(static_cast<size_t>(kind));
}

json transports_that_bind(const Declaration& declared) {
  constexpr std::array<std::pair<Transport, ibv_transport_type>, 4> types{
      {{Transport::infiniband, IBV_TRANSPORT_IB},
       {Transport::roce, IBV_TRANSPORT_IB},
       {Transport::iwarp, IBV_TRANSPORT_IWARP},
       {Transport::other, IBV_TRANSPORT_UNSPECIFIED}}};
  json names = json::array();
  for (const auto& [transport, type] : types) {
    if (declared.level_on(type) == Level::must) names.push_back(conform::name_of(transport));
  }
  return names;
}

json entry_of(const Instance& instance, bool one_host) {
  const Declaration& declared = *instance.declaration;
  json basis = json::array();
  for (const Source& source : declared.basis) {
    basis.push_back(
        {{"kind", name_of(source.kind)}, {"source", source.name}, {"gist", source.gist}});
  }
  json needs = json::array();
  for (const Need& need : instance.needs()) needs.push_back(need.name);
  json former_ids = json::array();
  for (const std::string& id : declared.former_ids)
    former_ids.push_back(id + instance.parameters());
  return {{"id", instance.id()},
          {"binary", declared.binary},
          {"requirement", declared.requirement},
          {"level", detail::name_of(declared.levels.front())},
          {"basis", basis},
          {"needs", needs},
          {"tags", declared.tags},
          {"file", declared.file},
          {"line", declared.line},
          {"former_ids", former_ids},
          {"deadline", declared.deadline_seconds},
          {"far_end", !one_host && !instance.has_need(one_process)},
          {"transports", transports_that_bind(declared)}};
}

}  // namespace

std::string catalogue_json(const std::vector<Instance>& instances, bool one_host) {
  json entries = json::array();
  for (const Instance& instance : instances) entries.push_back(entry_of(instance, one_host));
  return line_of(entries);
}

// Every case writes `start` and `end`, so for speed those two are written without the library.
void RecordWriter::started(Level level) const {
  write_all(fd_, std::string(R"({"record":"start","level":")") + name_of(level) + "\"}\n");
}

void RecordWriter::check_failed(const FailedCheck& check) {
  write_all(fd_, line_of({{"record", "check"},
                          {"check", check.site.text},
                          {"expected", check.expected},
                          {"seen", check.seen},
                          {"detail", check.detail},
                          {"file", check.site.file},
                          {"line", check.site.line}}));
}

void RecordWriter::observed(const std::string& name, const std::string& value) {
  write_all(fd_, line_of({{"record", "observation"}, {"name", name}, {"value", value}}));
}

void RecordWriter::lab_changed() { write_all(fd_, line_of({{"record", "lab_changed"}})); }

void RecordWriter::far_end_became(const char* state) {
  write_all(fd_, line_of({{"record", "far_end"}, {"state", state}}));
}

void RecordWriter::trial_ended(double seconds) {
  write_all(fd_, line_of({{"record", "trial"}, {"seconds", seconds}}));
}

void RecordWriter::captured(std::string_view bytes) {
  write_all(fd_, R"({"record":"capture","bytes":")" + to_base64(bytes) + "\"}\n");
}

void RecordWriter::lacked(Lack lack) const {
  write_all(
      fd_, line_of({{"record", "lack"}, {"needs", lack.needs}, {"of_scenario", lack.of_scenario}}));
}

void RecordWriter::ended(const Verdict& verdict) const {
  const std::string message = verdict.message.empty() ? "\"\"" : text_of(verdict.message);
  write_all(fd_, std::string(R"({"record":"end","outcome":")") + conform::name_of(verdict.outcome) +
                     R"(","end":")" + (verdict.side == Side::far ? "far" : "near") +
                     R"(","checks_evaluated":)" + std::to_string(verdict.checks_evaluated) +
                     R"(,"message":)" + message + "}\n");
}

}  // namespace conform::detail
