// Runs one case under another program, such as strace or gdb.
#pragma once

#include <string>
#include <vector>

#include "attachment.h"
#include "case_result.h"
#include "supervisor.h"

namespace conform::agent {

// `command` is the wrapper, the scenario binary and its flags. No process outlives the call.
CaseResult run_wrapped(Supervisor& supervisor, Attachment& attachment,
                       std::vector<std::string> command, const std::string& id,
                       const std::vector<std::string>& variables, int trials_file,
                       Seconds deadline);

}  // namespace conform::agent
