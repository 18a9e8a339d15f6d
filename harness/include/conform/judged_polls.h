// For a case whose requirement is broken if polling a CQ returns an error.
#pragma once

namespace conform {

// While one exists, such an error in the harness's polls at this end is a failed check. Otherwise
// it ends the case as `error`.
class JudgedPolls {
 public:
  JudgedPolls();
  ~JudgedPolls();
  JudgedPolls(const JudgedPolls&) = delete;
  JudgedPolls& operator=(const JudgedPolls&) = delete;
};

}  // namespace conform
