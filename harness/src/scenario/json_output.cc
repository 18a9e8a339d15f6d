#include "scenario/json_output.h"

#include <nlohmann/json.hpp>

#include "host/stream.h"

namespace conform::detail {
namespace {

using nlohmann::json;

std::string line_of(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace) + "\n";
}

const char* name_of(Source::Kind kind) {
  constexpr std::array names{"man", "header", "iwarp", "ibta", "practice"};
  return names.at(static_cast<size_t>(kind));
}

json entry_of(const Instance& instance) {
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
          {"deadline", declared.deadline_seconds}};
}

}  // namespace

std::string catalogue_json(const std::vector<Instance>& instances) {
  json entries = json::array();
  for (const Instance& instance : instances) entries.push_back(entry_of(instance));
  return line_of(entries);
}

void RecordWriter::started(Level level) const {
  write_all(fd_, line_of({{"record", "start"}, {"level", name_of(level)}}));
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

void RecordWriter::ended(const Verdict& verdict) const {
  write_all(fd_, line_of({{"record", "end"},
                          {"outcome", conform::name_of(verdict.outcome)},
                          {"message", verdict.message},
                          {"checks_evaluated", verdict.checks_evaluated}}));
}

}  // namespace conform::detail
