// A combination of features as a parameter. ci/pair_coverage/features.toml defines the words.
#pragma once

#include "conform/conform.h"
#include "conform/usual_qp.h"

namespace conform {

// The label of the combination that is being run.
inline std::string_view combination;

inline bool names(std::string_view label, std::string_view word) {
  return ("+" + std::string(label) + "+").find("+" + std::string(word) + "+") != std::string::npos;
}

inline bool with(std::string_view word) { return names(combination, word); }

// semantics/history reports a device on which a history goes wrong even with plain Sends.
inline Need ages_by(const char* name, History history) {
  return capability(std::string("history_") + name, [=] {
    const Connection connection = connect(usual_qp_type());
    if (!Aged().met_by(age(connection, history)) ||
        !send_one(connection.qp, connection.peer).intact) {
      unsupported(std::string("the device's connections do not survive this history: ") + name);
    }
  });
}

inline std::vector<Need> needs_of(std::string_view label) {
  static const std::vector<std::pair<const char*, Need>> by_word{
      {"rc", rc_qp},
      {"uc", uc_qp},
      {"ud", ud_qp},
      {"send_imm", send_immediate},
      {"send_inv", send_invalidate},
      {"write_imm", write_immediate},
      {"read", rdma_read},
      {"fenced", rdma_read},
      {"fetch_add", atomics},
      {"compare_swap", atomics},
      {"bind", type2_windows},
      {"local_inv", type2_windows},
      {"window1", type1_windows},
      {"window2", type2_windows},
      {"srq", shared_receive_queue},
      {"inline", inline_data},
      {"wr", wr_api},
      {"extended_cq", extended_cq},
      {"resized", ages_by("resized", History::resized)},
      {"reconnected", ages_by("reconnected", History::reconnected)},
      {"lost_neighbour", ages_by("lost_neighbour", History::lost_neighbour)}};
  std::vector<Need> needs;
  for (const auto& [word, need] : by_word) {
    const bool listed = std::ranges::find(needs, need.name, &Need::name) != needs.end();
    if (names(label, word) && !listed) needs.push_back(need);
  }
  return needs;
}

// The combinations that have one of these opcodes.
inline Axis combinations_of(std::initializer_list<const char*> opcodes) {
  static constexpr std::array labels{
#include "combinations.inc"
  };
  Axis axis;
  for (const char* label : labels) {
    if (std::ranges::none_of(opcodes, [&](const char* it) { return names(label, it); })) continue;
    axis.points.push_back(
        {label, [label](bool on) { combination = on ? label : ""; }, needs_of(label)});
  }
  return axis;
}

}  // namespace conform
