#include "survey.h"

#include <stdexcept>

#include "capabilities.h"
#include "capped_text.h"
#include "devices.h"
#include "host.h"
#include "json_line.h"
#include "line_splitter.h"

namespace conform::agent {
namespace {

using nlohmann::json;

constexpr size_t kMaxComplaintBytes = 2048;

struct Attempt {
  std::vector<json> reports;
  std::string failure;  // Empty if the child finished.
};

using Report = std::function<void(const json&)>;

Attempt report_from_child(Supervisor& supervisor, Seconds deadline,
                          const std::function<void(const Report&)>& body) {
  Pipe reports = make_pipe();
  Pipe output = make_pipe();
  supervisor.fork_child(output.theirs.get(), [&] {
    body([&](const json& report) { write_all(reports.theirs.get(), json_line(report)); });
  });

  Attempt attempt;
  LineSplitter lines;
  CappedText complaints(kMaxComplaintBytes);
  const auto take_report = [&](const std::optional<std::string>& line) {
    if (line) attempt.reports.push_back(json::parse(*line));
  };
  const std::array inlets{
      Inlet{reports.ours, [&](std::string_view bytes) { lines.feed(bytes, take_report); }},
      Inlet{output.ours, [&](std::string_view bytes) { complaints.append(bytes); }}};
  supervisor.wait_until([&] { return supervisor.child_status().has_value(); }, inlets, deadline,
                        Supervisor::AtEndOfInput::carry_on);
  const std::optional<int> status = supervisor.child_status();
  supervisor.kill_all();
  for (const Inlet& inlet : inlets) inlet.drain();

  if (status != 0) {
    attempt.failure = status ? describe_end(*status) : "hung";
    if (!complaints.text().empty()) attempt.failure += ": " + complaints.text();
  }
  return attempt;
}

json survey_devices(Supervisor& supervisor, Seconds deadline) {
  std::map<std::string, json> devices;
  std::set<std::string> seen;
  for (bool finished = false; !finished;) {
    Attempt attempt = report_from_child(supervisor, deadline, [&](const Report& report) {
      unsetenv("VERBS_CONFORM_INTERPOSE");  // Or the interposer is taken for the provider.
      describe_devices(seen, report);
    });
    finished = attempt.failure.empty();
    if (!finished && attempt.reports.empty()) {
      throw std::runtime_error("the process that lists the devices " + attempt.failure);
    }
    const bool inside_a_device = attempt.reports.size() % 2 == 1;
    if (inside_a_device) {
      attempt.reports.back()["detail"] = "the process that opened it " + attempt.failure;
    }
    for (const json& device : attempt.reports) {
      const std::string name = device.at("name");
      devices[name] = device;
      seen.insert(name);
    }
  }
  for (const std::string& name : kernel_devices()) {
    if (!seen.contains(name)) devices[name] = unusable_device(name, why_unlisted(name));
  }

  json list = json::array();
  for (const auto& [name, device] : devices) list.push_back(device);
  return list;
}

// A provider that dies in a probe is left for the cases to judge, so the device stays usable.
void add_capabilities(json& devices, const std::set<std::string>& probed, Supervisor& supervisor,
                      Seconds deadline) {
  const auto began = Clock::now();
  for (json& device : devices) {
    const std::string name = device.at("name");
    if (!probed.contains(name) && !probed.contains("*")) continue;
    for (json& port : device.at("ports")) {
      const Seconds left = deadline - (Clock::now() - began);
      if (left <= Seconds(0) || supervisor.unkillable()) return;
      const Attempt attempt = report_from_child(supervisor, left, [&](const Report& report) {
        probe_capabilities(name, port.at("port"), report);
      });
      port["advertised"] = json::object();
      for (const json& report : attempt.reports) port["advertised"].update(report);
    }
  }
}

}  // namespace

json survey(Supervisor& supervisor, const Kernel& kernel, const std::set<std::string>& probed,
            Seconds deadline) {
  json devices = survey_devices(supervisor, deadline);
  add_capabilities(devices, probed, supervisor, deadline / 2);
  const Host host = describe_host();
  return {{"host",
           {{"name", host.name},
            {"kernel", host.kernel},
            {"architecture", host.architecture},
            {"boot_id", or_null(kernel.boot_id())},
            {"page_size", getpagesize()},
            {"rdma_core", host.rdma_core},
            {"uid", host.uid},
            {"memlock", or_null(host.memlock)},
            {"memlock_exempt", host.memlock_exempt},
            {"kernel_log", kernel.log_readable()},
            {"taint", or_null(kernel.taint())},
            {"rdma_cm", host.rdma_cm},
            {"variables", host.variables}}},
          {"devices", devices}};
}

}  // namespace conform::agent
