// What a call that moves bytes through an rsocket returned.
#pragma once

#include "conform/conform.h"
#include "conform/evidence.h"

namespace conform {

struct Transfer {
  Transfer() = default;
  Transfer(ssize_t returned) : count(returned), error(errno) {}
  // Of a receiving call, with the buffer that it was given.
  Transfer(ssize_t returned, const Bytes& sink) : Transfer(returned) {
    bytes = sink.slice(0, std::max<ssize_t>(count, 0));
  }

  std::string symbol() const {
    return count == -1 ? "-1, errno " + errno_symbol(error) : std::to_string(count) + " bytes";
  }
  auto fields() { return std::tie(count, error, bytes); }

  ssize_t count = 0;
  int error = 0;
  Bytes bytes;
};

// `error` counts only with a `count` of -1.
inline Expectation<Transfer> transfer_of(const std::string& expected, ssize_t count, int error) {
  return expectation<Transfer>(expected, [=](const Transfer& transfer) {
    if (transfer.count == count && (count != -1 || transfer.error == error)) return true;
    if (tracing()) {
      const std::string cause = count == -1 ? " && errno == " + errno_symbol(error) : "";
      note_wrong_result(transfer.count, transfer.error, expected,
                        "{result} == " + std::to_string(count) + cause);
    }
    return false;
  });
}

inline Expectation<Transfer> Moved(size_t count) {
  return transfer_of(std::to_string(count) + " bytes", static_cast<ssize_t>(count), 0);
}

inline Expectation<Transfer> Yields(const Bytes& sent) {
  return {"the " + std::to_string(sent.size()) + " bytes sent",
          [sent](const Transfer& transfer) -> std::optional<Mismatch> {
            if (auto wrong = Moved(sent.size()).judge(transfer)) return wrong;
            if (transfer.bytes != sent) return Mismatch{"other bytes"};
            return std::nullopt;
          }};
}

inline Expectation<Transfer> EndOfStream() { return Moved(0); }

inline Expectation<Transfer> StopsWith(int error) {
  return transfer_of("-1, errno " + errno_symbol(error), -1, error);
}

}  // namespace conform
