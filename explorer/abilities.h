// The operations and limits of one port: all that the generator and the model know of a device.
#pragma once

#include <bitset>
#include <cstdint>
#include <string>

namespace explorer {

// docs/explore.md describes each operation.
// clang-format off
#define EXPLORER_OPERATIONS(X) \
  X(rc) X(uc) X(ud) X(loopback) X(write) X(read) X(atomic) X(send_immediate) X(write_immediate) \
  X(inline_data) X(unsignalled) X(solicited) X(fence) X(fenced_read) X(behind_read) \
  X(reads_both_ways) X(srq_order) X(datagram_order) \
  X(empty_message) X(empty_read) X(empty_entry) X(empty_receive) X(late_receive) \
  X(wr_api) X(wr_sge_list) X(wr_inline) X(wr_abort) X(extended_cq) X(next_poll) X(resize_cq) \
  X(arm) X(arm_solicited) X(error_wakeup) X(srq) X(srq_limit) X(resize_srq) X(last_wqe) \
  X(window1) X(window2) X(send_invalidate) X(retried_bind) X(retried_fence) \
  X(error) X(stopped_reads) X(stopped_sends) X(post_in_error) X(reset) X(busy_reset) \
  X(destroy) X(destroy_busy) \
  X(refused_send) X(refused_receive) X(bad_lkey) X(bad_rkey) X(bad_qkey) X(short_receive) \
  X(burst) X(deep_burst) X(resize_after_burst) X(departure) X(fill_cq) X(service_level) \
  X(garbage_in_requests) X(garbage_in_binds) X(garbage_in_attributes) X(stale_sg_list) \
  X(limit_at_creation) X(invalidate_flag) X(long_invalidate) X(solicited_srq_write) \
  X(unwritable_entry)
// clang-format on

#define EXPLORER_ENUMERATOR(name) name,
enum class Operation { EXPLORER_OPERATIONS(EXPLORER_ENUMERATOR) count };
#undef EXPLORER_ENUMERATOR

class Operations {
 public:
  static constexpr size_t count = static_cast<size_t>(Operation::count);
  static Operations all();
  // Names with commas between them. Throws std::invalid_argument.
  static Operations parse(const std::string& names);

  bool has(Operation operation) const { return bits_[static_cast<size_t>(operation)]; }
  void set(Operation operation, bool on = true) { bits_[static_cast<size_t>(operation)] = on; }
  void add(const Operations& others) { bits_ |= others.bits_; }
  void remove(const Operations& others) { bits_ &= ~others.bits_; }
  std::string text() const;

 private:
  std::bitset<count> bits_;
};

// The most requests of a burst. Must match MOST_AT_ONCE in exploration.h.
inline constexpr uint32_t most_at_once = 256;

struct Abilities {
  Operations operations;
  bool iwarp = false;
  uint32_t mtu = 1024;
  uint32_t sges = 1;
  uint32_t read_sges = 1;
  uint32_t inline_bytes = 0;
  uint32_t reads = 0;  // outstanding at once

  // The numbers above, in order, with spaces between them.
  std::string limits() const;
  static Abilities parse(const std::string& limits, const std::string& operations);
};

// Where sequences run.
struct Place {
  std::string device;
  int port = 1;
  int gid_index = 0;
  int pkey_index = 0;
  std::string address = "-";  // only iWARP needs one

  std::string text() const;
  static Place parse(const std::string& text);
};

}  // namespace explorer
