// For a case whose rule holds on any QP type, so that it also runs on a device without RC.
#pragma once

#include "conform/needs.h"
#include "conform/qp_options.h"

namespace conform {

// RC, or UD on a device that has no RC.
ibv_qp_type usual_qp_type();

// The options with that type: connect(usual_qp({.channel = true})).
inline QpOptions usual_qp(QpOptions options = {}) {
  options.type = usual_qp_type();
  return options;
}

// ibv_modify_qp takes QPs through InfiniBand's states. That is so on every transport but iWARP.
extern const Need ib_states;

}  // namespace conform
