#include "requests.h"

#include <unistd.h>

#include <algorithm>
#include <stdexcept>

#include "attachment.h"
#include "capture.h"
#include "dynamic_debug.h"
#include "host/base64.h"
#include "json_line.h"
#include "program.h"
#include "survey.h"
#include "wrapped_case.h"

namespace conform::agent {
namespace {

using nlohmann::json;
using Words = std::vector<std::string>;

constexpr Seconds kDefaultDeadline{30};
constexpr Seconds kLongestDeadline{1e8};

Seconds deadline_of(const json& request) {
  const Seconds deadline{request.value("deadline", kDefaultDeadline.count())};
  if (deadline <= Seconds(0)) throw std::invalid_argument("the deadline must be positive");
  return std::min(deadline, kLongestDeadline);
}

std::optional<std::string> lab_control_in(const std::vector<std::string>& args) {
  const auto flag = std::ranges::find(args, "--lab-control");
  if (flag == args.end() || flag + 1 == args.end()) return std::nullopt;
  return *(flag + 1);
}

// A copy of the suite on another host holds the private cases too, so the suite's folder is first.
std::string scenario_of(const json& request, const std::string& suite) {
  const std::string place = "/scenarios/" + request.at("binary").get<std::string>();
  const bool elsewhere = request.contains("folder") && access((suite + place).c_str(), F_OK) != 0;
  return (elsewhere ? request.at("folder").get<std::string>() : suite) + place;
}

Words variables_of(const json& request) {
  Words variables;
  for (const auto& [name, value] :
       request.value("variables", std::map<std::string, std::string>())) {
    variables.emplace_back(name).append("=").append(value);
  }
  return variables;
}

std::string case_packet(const json& request) {
  std::string packet = request.at("case");
  const bool has_id = !packet.empty();
  for (const std::string& variable : variables_of(request)) packet.append(1, '\0').append(variable);
  if (!has_id || packet.size() > detail::kMaxCaseIdBytes) {
    throw std::invalid_argument("a case id must have 1 to 4096 bytes, with its variables");
  }
  return packet;
}

json describe(const CaseResult& result) {
  json failed_checks = json::array();
  for (const FailedCheck& failed : result.failed_checks) {
    failed_checks.push_back({{"check", failed.check},
                             {"expected", failed.expected},
                             {"seen", failed.seen},
                             {"detail", failed.detail},
                             {"file", failed.file},
                             {"line", failed.line}});
  }
  json modules = json::object();
  for (const auto& [name, module] : result.modules) {
    modules[name] = {{"path", module.path}, {"build_id", module.build_id}};
  }
  const std::optional<Lack>& lack = result.lack;
  const bool lacking = result.outcome == "unsupported" || result.outcome == "skip";
  return {
      {"outcome", result.outcome},
      {"level", or_null(result.level)},
      {"message", result.message},
      {"seconds", result.seconds},
      {"checks_evaluated", std::max<int64_t>(result.checks_evaluated, std::ssize(failed_checks))},
      {"failed_checks", failed_checks},
      {"observations", result.observations},
      {"records_dropped", result.records_dropped},
      {"far_end", or_null(result.far_end)},
      {"failed_end", result.outcome == "crash" ? json(result.end) : json()},
      {"lacking_end", lacking ? json(result.end) : json()},
      {"lack", lack ? json{{"needs", lack->needs}, {"of_scenario", lack->of_scenario}} : json()},
      {"reset_failed", result.reset_failed},
      {"signal", or_null(result.signal)},
      {"backtrace", result.backtrace},
      {"modules", modules},
      {"output", result.output.text()},
      {"output_truncated", result.output.truncated()}};
}

}  // namespace

Requests::Requests(Supervisor& supervisor, Kernel& kernel, RunnerStream& stream, std::string suite,
                   std::string teardown_program)
    : supervisor_(supervisor),
      kernel_(kernel),
      stream_(stream),
      suite_(std::move(suite)),
      teardown_program_(std::move(teardown_program)),
      runner_(supervisor) {}

std::string Requests::answer(const std::optional<std::string>& line) {
  json id;
  json reply;
  try {
    if (!line) throw std::invalid_argument("the request is longer than 1 MiB");
    const json request = json::parse(*line);
    if (!request.at("id").is_primitive()) throw std::invalid_argument("the id must be a scalar");
    id = request.at("id");
    reply = dispatch(request);
  } catch (const std::exception& error) {
    reply = {{"error", error.what()}};
  }
  reply["id"] = id;
  return json_line(reply);
}

json Requests::dispatch(const json& request) {
  const std::string op = request.at("op");
  if (op == "run") return run(request);
  if (op == "execute") return execute(request);
  if (op == "teardown") return teardown(request);
  if (op == "health") return with_health(json::object(), kernel_.taint());
  if (op != "survey") throw std::invalid_argument("unknown op: " + op);
  runner_.stop();
  return survey(supervisor_, kernel_, request.value("probe", std::set<std::string>()),
                deadline_of(request));
}

json Requests::run(const json& request) {
  if (supervisor_.unkillable()) {
    throw std::runtime_error("an earlier process cannot be killed, so no more cases run");
  }
  const Seconds deadline = deadline_of(request);
  auto command = request.value("args", std::vector<std::string>());
  const std::optional<std::string> lab_control = lab_control_in(command);
  command.insert(command.begin(), scenario_of(request, suite_));

  if (lab_control) kernel_.rearm_warnings();
  const auto taint_before = kernel_.taint();
  std::optional<DynamicDebug> messages;
  if (const auto queries = request.find("dynamic_debug"); queries != request.end()) {
    messages.emplace(kernel_.root());
    lab_control ? messages->enable_for_good(*queries) : messages->enable(*queries);
  }
  std::optional<Capture> capture;
  if (const auto what = request.find("capture"); what != request.end()) {
    capture.emplace(what->at("interface"), TrafficFilter(what->at("tcp_addresses")));
  }
  CaseResult result = run_case(request, std::move(command));
  messages.reset();
  // A wire case's own capture shows just what its script sent and saw.
  bool whole_capture = true;
  if (capture && result.capture.empty()) {
    Capture::File file = capture->finish();
    result.capture = std::move(file.pcap);
    whole_capture = file.whole;
  }
  if (lab_control && result.lab_changed && !supervisor_.unkillable()) {
    reset_lab(*lab_control, std::max(deadline, kDefaultDeadline), result);
  }
  json reply = with_health(describe(result), taint_before);
  // The runner may yet fail a case that passed, for what the kernel did meanwhile.
  const bool in_doubt = result.outcome != "pass" || !reply["kernel_log"].empty() ||
                        reply["taint_before"] != reply["taint_after"];
  if ((in_doubt || capture) && !result.capture.empty()) {
    reply["pcap"] = detail::to_base64(result.capture);
  }
  if (!whole_capture) reply["pcap_truncated"] = true;
  if (!result.trace.empty()) {
    reply["trace"] = result.trace;
    reply["trace_truncated"] = result.trace_truncated;
  }
  return reply;
}

CaseResult Requests::run_case(const json& request, Words command) {
  const Seconds deadline = deadline_of(request);
  if (const auto wrapper = request.find("wrapper"); wrapper != request.end()) {
    const int trials_file = runner_.trials_file(command);
    if (access(fork_server().c_str(), X_OK) == 0) command.insert(command.begin(), fork_server());
    command.insert(command.begin(), wrapper->begin(), wrapper->end());
    runner_.stop();
    Attachment attachment(supervisor_, stream_, request);
    return run_wrapped(supervisor_, attachment, command, request.at("case"), variables_of(request),
                       trials_file, deadline);
  }
  std::optional<Relay> relay;
  if (request.value("linked", false)) relay.emplace(stream_, deadline);
  return runner_.run(command, case_packet(request), deadline, relay ? &*relay : nullptr);
}

// What the program leaves running stays, so that a later one can use it.
json Requests::execute(const json& request) {
  const Words command = request.at("command");
  if (command.empty()) throw std::invalid_argument("the command is empty");
  const Seconds deadline = deadline_of(request);
  if (runner_.is_serving()) runner_.stop();
  const auto taint_before = kernel_.taint();
  Attachment attachment(supervisor_, stream_, request);
  attachment.start(command, {}, variables_of(request));
  json status;
  if (attachment.wait(deadline)) {
    status = exit_code_of(*supervisor_.child_status());
  } else {
    supervisor_.kill_all();
  }
  return with_health({{"status", status}}, taint_before);
}

void Requests::reset_lab(const std::string& lab_control, Seconds deadline, CaseResult& result) {
  runner_.stop();
  ProgramResult reset;
  try {
    reset = run_program(supervisor_, {lab_control, "reset"}, deadline);
  } catch (const std::system_error& error) {
    reset.output = error.what();
  }
  if (reset.exit_code == 0) return;

  result.reset_failed = true;
  result.output.append(reset.output);
  const bool already_red =
      result.outcome == "fail" || result.outcome == "crash" || result.outcome == "timeout";
  if (!already_red) result.outcome = "error";
  if (!result.message.empty()) result.message += '\n';
  result.message += "The lab could not be reset after the case";
}

json Requests::teardown(const json& request) {
  if (teardown_program_.empty()) throw std::invalid_argument("the agent has no --teardown program");
  const Seconds deadline = deadline_of(request);
  runner_.stop();
  const auto taint_before = kernel_.taint();
  const ProgramResult result = run_program(supervisor_, {teardown_program_}, deadline);
  return with_health({{"status", or_null(result.exit_code)}, {"output", result.output}},
                     taint_before);
}

json Requests::with_health(json reply, std::optional<uint64_t> taint_before) {
  reply["taint_before"] = or_null(taint_before);
  reply["taint_after"] = or_null(kernel_.taint());
  reply["kernel_log"] = or_null(kernel_.take_log());
  reply["unkillable"] = supervisor_.unkillable();
  return reply;
}

}  // namespace conform::agent
