#include "scenario/flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>

#include "conform/address.h"
#include "conform/history.h"

namespace conform::detail {
namespace {

using Text = const std::string&;

constexpr const char* kRunFlags = "Flags that describe the run";
constexpr const char* kHidden = "";

std::string check_address(Text text) {
  return Address::parse(text) ? "" : "'" + text + "' is not an IP address";
}

// CLI::Range lets NaN through.
std::string check_not_nan(Text text) {
  return std::isnan(std::strtod(text.c_str(), nullptr)) ? "'" + text + "' is not a number" : "";
}

std::string check_unsigned(Text text) {
  return text.starts_with('-') ? "'" + text + "' is negative" : "";
}

void set_device(Target& target, Text text) {
  const size_t colon = text.rfind(':');
  target.device = text.substr(0, colon);
  if (colon == std::string::npos) return;
  const std::string port = text.substr(colon + 1);
  if (const std::string mistake = CLI::Range(1, 255)(port); !mistake.empty()) {
    throw CLI::ValidationError("the port of " + text, mistake);
  }
  target.port = std::stoi(port);
}

void add_port_flags(CLI::App& app, Text prefix, Text device_help, Target& target) {
  app.add_option_function<std::string>(
         prefix + "device", [&](Text text) { set_device(target, text); }, device_help)
      ->option_text("NAME[:PORT]");
  app.add_option(prefix + "gid-index", target.gid_index, "In place of the GID found by scanning")
      ->check(CLI::Range(0, 255))
      ->option_text("N");
  app.add_option(prefix + "address", target.address, "In place of the address found by scanning")
      ->check([](Text text) { return text == no_address ? "" : check_address(text); })
      ->option_text("IP|none");
}

void add_history_flag(CLI::App& app, Settings& to) {
  static const std::map<std::string, std::optional<History>> histories{
      {"drawn", std::nullopt},
      {"fresh", History::fresh},
      {"wrapped", History::wrapped},
      {"resized", History::resized},
      {"reconnected", History::reconnected},
      {"lost-neighbour", History::lost_neighbour}};
  app.add_option_function<std::string>(
         "--history", [&](Text name) { to.history = histories.at(name); },
         "What a case's first connection has been through (default: drawn by the seed)")
      ->check(CLI::IsMember(histories))
      ->option_text("drawn|fresh|wrapped|resized|reconnected|lost-neighbour");
}

void add_run_flags(CLI::App& app, Settings& to) {
  app.option_defaults()->group(kRunFlags);
  add_port_flags(app, "--", "The port under test (default: the first active one)", to.target);
  add_port_flags(app, "--peer-", "Put the far end on this other port of the host", to.peer);
  app.add_option_function<std::string>(
         "--peer-in", [&](Text place) { to.peer_in_child = place == "child"; },
         "Where the far end lives")
      ->check(CLI::IsMember({"process", "child"}))
      ->option_text("process|child");
  app.add_option("--timeout-scale", to.timeout_scale, "Multiplies every wait")
      ->check(CLI::Range(1e-3, 1e4))
      ->check(check_not_nan)
      ->option_text("X");
  app.add_option("--seed", to.seed, "Seeds the data")->check(check_unsigned)->option_text("N");
  add_history_flag(app, to);
  app.add_flag("--no-garbage", to.no_garbage, "Leave zeros in the fields that are to be ignored");
  app.add_flag("--plain-data", to.plain_data, "Fill buffers with counting bytes, not random ones");
  app.add_flag("--trace", to.trace, "Record each call of libibverbs and librdmacm");
  app.add_flag("--impaired-link", to.impaired_link, "The link loses or reorders packets");
  app.add_flag("--unprivileged", to.unprivileged, "Give up root first");
  app.add_option("--unreachable-address", to.unreachable_address, "Where nothing answers")
      ->check(check_address)
      ->option_text("IP");
  app.add_option("--multicast-group", to.multicast_group, "A group that cases may join")
      ->check(check_address)
      ->option_text("IP");
  app.add_option("--scripted-peer", to.scripted_peer, "Where the script of a wire case runs")
      ->option_text("INTERFACE|IP");
  app.add_option("--lab-control", to.lab_control, "In the lab: the guest's control program")
      ->option_text("PROGRAM");
}

void add_flags(CLI::App& app, Settings& to) {
  app.description("Runs this scenario's cases on one port.");
  app.footer("GoogleTest's flags, such as --gtest_filter, work too.");
  app.option_defaults()->take_last();
  app.set_help_flag();
  app.add_flag("-h,--help", to.help, "Print this text");
  app.add_flag("--list-json", to.list_json, "Print the cases");
  add_run_flags(app, to);

  app.option_defaults()->group(kHidden);  // Only the build and the agent pass these.
  app.add_flag("--one-host", to.one_host);
  app.add_flag("--far-end", to.far_end);
  app.add_option("--case", to.only_case);
  app.add_option("--serve", to.serve_fd)->check(check_unsigned);
  app.add_option("--trials", to.trials_fd)->check(check_unsigned);
  app.add_option("--link", to.link_fd)->check(check_unsigned);
  app.add_option("--records", to.record_fd)->check(check_unsigned);
}

}  // namespace

Settings parse_settings(std::vector<std::string> arguments) {
  Settings parsed;
  CLI::App app;
  add_flags(app, parsed);
  std::erase_if(arguments, [](Text argument) { return argument.starts_with("--gtest_"); });
  std::ranges::reverse(arguments);  // CLI11 takes them from the back.
  try {
    app.parse(arguments);
  } catch (const CLI::ParseError& mistake) {
    throw std::invalid_argument(mistake.what());
  }
  for (const CLI::Option* flag : app.get_options()) {
    if (flag->get_group() != kRunFlags || flag->empty()) continue;
    parsed.run_flags.push_back(flag->get_name());
    if (flag->get_items_expected_min() > 0) parsed.run_flags.push_back(flag->results().back());
  }
  return parsed;
}

std::string usage(const std::string& program) {
  Settings ignored;
  CLI::App app("", program);
  add_flags(app, ignored);
  return app.help();
}

}  // namespace conform::detail
