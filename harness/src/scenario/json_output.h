// What a scenario binary writes as JSON: see docs/protocol.md.
#pragma once

#include <string>

#include "check/tally.h"
#include "host/stream.h"
#include "scenario/declaration.h"
#include "verbs/capability_cache.h"

namespace conform::detail {

// With `one_host`, no case is listed as able to put its far end on a peer.
std::string catalogue_json(const std::vector<Instance>& instances, bool one_host);

// Writes each record as it happens, so that it survives a crash.
class RecordWriter : public Listener {
 public:
  explicit RecordWriter(int fd) : fd_(fd) {}

  void started(Level level) const;
  void check_failed(const FailedCheck& check) override;
  void observed(const std::string& name, const std::string& value) override;
  void lab_changed() override;
  void far_end_became(const char* state) override;
  void trial_ended(double seconds) override;
  void captured(std::string_view bytes) override;
  void traced(std::string_view line) override { write_all(fd_, line); }
  void lacked(Lack lack) const;
  void ended(const Verdict& verdict) const;

 private:
  int fd_;
};

}  // namespace conform::detail
