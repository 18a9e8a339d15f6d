// Declaring a behaviour: a fault that the suite must catch, or a variation that it must allow.
#pragma once

#include <atomic>
#include <initializer_list>
#include <vector>

namespace interposer {

// The kinds of fault that providers really have. docs/contract.md describes them.
// clang-format off
#define INTERPOSER_KINDS(X) \
  X(gather_scatter) X(inline_data) X(queue_slots) X(extended_polling) X(lost_completions) \
  X(error_and_flush) X(completion_status) X(completion_fields) X(return_value) X(refusal_at_post) \
  X(attributes) X(events) X(boundary_sizes) X(keys_and_rights) X(ordering_and_results) \
  X(teardown) X(resizing) X(cm_events) X(start_up) X(rsockets) X(wire)
// clang-format on

enum class Kind {
#define INTERPOSER_ENUMERATOR(name) name,
  INTERPOSER_KINDS(INTERPOSER_ENUMERATOR)
#undef INTERPOSER_ENUMERATOR
};

class Behaviour;

// A behaviour must change nothing unless this returns true: `if (it_applies && strike()) ...`. The
// call records that the behaviour was reached in this case. A survey installs every fault only to
// record that, so there the call returns false.
class Strike {
 public:
  explicit Strike(Behaviour& behaviour) : behaviour_(&behaviour) {}
  bool operator()() const;

 private:
  Behaviour* behaviour_;
};

class Behaviour {
 public:
  using Install = void (*)(Strike);

  Behaviour(const char* role, const char* name, const char* detail, const char* description,
            Install install) noexcept;

  const char* role;
  const char* name;
  const char* detail;
  const char* description;
  Install install;
  std::atomic<bool> struck = false;
};

const char* name_of(Kind kind);

// Installs the behaviours that VERBS_CONFORM_INTERPOSE names, once it names any.
bool active();

}  // namespace interposer

#define INTERPOSER_BEHAVIOUR(role, name, detail, description)                       \
  static void install_##name(::interposer::Strike strike);                          \
  static ::interposer::Behaviour behaviour_##name(role, #name, detail, description, \
                                                  &install_##name);                 \
  static void install_##name(::interposer::Strike strike)

// The body adds to hooks. It runs once, before the first call that is wrapped.
#define FAULT(name, kind, description) \
  INTERPOSER_BEHAVIOUR("fault", name, ::interposer::name_of(::interposer::Kind::kind), description)
#define VARIATION(name, description) INTERPOSER_BEHAVIOUR("variation", name, "", description)
// A variation that takes a feature away. `cause` is a regular expression for the messages with
// which cases may then be `unsupported`.
#define ABSENCE(name, cause, description) INTERPOSER_BEHAVIOUR("absence", name, cause, description)
// Variations and absences together, on one lab device: "rxe0: first second third".
#define PROFILE(name, device_and_members, description)                                  \
  static ::interposer::Behaviour behaviour_##name("profile", #name, device_and_members, \
                                                  description, nullptr)
