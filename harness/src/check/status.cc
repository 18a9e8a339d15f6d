#include "conform/status.h"

#include "conform/evidence.h"
#include "conform/symbols.h"

namespace conform {
namespace {

// `condition` says the same as `holds`, in C: see conform/evidence.h.
template <class Predicate>
Expectation<Status> status_that(const std::string& expected, std::string condition,
                                Predicate holds) {
  return expectation<Status>(expected, [=](const Status& status) {
    if (holds(status)) return true;
    if (tracing()) note_wrong_result(status.returned(), status.saved_errno(), expected, condition);
    return false;
  });
}

}  // namespace

Status Status::of_pointer(bool created, int saved_errno) {
  Status status;
  status.returned_ = created ? 0 : -1;
  status.errno_ = saved_errno;
  status.pointer_ = true;
  return status;
}

int Status::error() const {
  if (returned_ == -1) return errno_;
  return returned_ < 0 ? -returned_ : returned_;
}

bool Status::not_supported() const {
  constexpr int kernel_enotsupp = 524;  // Not meant to reach user space, but drivers leak it.
  const int cause = error();
  return cause == EOPNOTSUPP || cause == ENOSYS || cause == EPROTONOSUPPORT ||
         cause == kernel_enotsupp;
}

std::string Status::symbol() const {
  if (ok()) return pointer_ ? "a pointer" : "0";
  if (returned_ == -1) return (pointer_ ? "NULL, errno " : "-1, errno ") + errno_symbol(errno_);
  return (returned_ < 0 ? "-" : "") + errno_symbol(error());
}

Expectation<Status> Succeeds() {
  return status_that("success", "!{failed}", [](const Status& status) { return status.ok(); });
}

Expectation<Status> Fails() {
  return status_that("a refusal", "{failed}", [](const Status& status) { return !status.ok(); });
}

Expectation<Status> FailsWith(int error) {
  const std::string name = errno_symbol(error);
  return status_that(name, "{failed} && {error} == " + name, [error](const Status& status) {
    // -1 is also what a provider that negates its errors returns for EPERM.
    return !status.ok() && (status.error() == error || status.returned() == -error);
  });
}

Expectation<Status> ReturnsPositiveErrno() {
  return status_that("a positive errno", "{result} > 0",
                     [](const Status& status) { return status.returned() > 0; });
}

Expectation<Status> ReturnsMinusOneAndSetsErrno() {
  return status_that("-1 with errno set", "{result} == -1 && errno > 0", [](const Status& status) {
    return status.returned() == -1 && status.saved_errno() > 0;
  });
}

}  // namespace conform
