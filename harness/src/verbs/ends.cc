#include "verbs/ends.h"

#include <array>
#include <list>
#include <mutex>

#include "conform/device.h"
#include "conform/verdict.h"
#include "far/side.h"
#include "host/memlock.h"
#include "trace/record.h"
#include "verbs/arena.h"

namespace conform {
namespace {

struct End {
  std::optional<detail::Target> target;  // default: that of the flags
  const Device* device = nullptr;
};

std::recursive_mutex mutex;
std::array<End, 2> ends;
std::list<Device> opened;
ibv_device** device_list = nullptr;  // Never freed: contexts and cases point into it.

End& this_end() { return ends.at(static_cast<size_t>(detail::current_side())); }

const detail::Target& target() {
  return this_end().target ? *this_end().target : detail::settings().target;
}

bool has_active_port(ibv_device* listed) {
  ibv_context* context = ibv_open_device(listed);
  if (!context) return false;
  ibv_device_attr attr{};
  bool active = false;
  for (int port = ibv_query_device(context, &attr) == 0 ? attr.phys_port_cnt : 0; port > 0;
       --port) {
    ibv_port_attr state{};
    active |= ibv_query_port(context, port, &state) == 0 && state.state == IBV_PORT_ACTIVE;
  }
  ibv_close_device(context);
  return active;
}

ibv_device* find_listed(const std::string& name) {
  for (ibv_device** entry = device_list; entry && *entry; ++entry) {
    if (name.empty() ? has_active_port(*entry) : name == ibv_get_device_name(*entry)) return *entry;
  }
  return nullptr;
}

[[noreturn]] void no_such_device(const std::string& name) {
  std::string known;
  for (ibv_device** entry = device_list; entry && *entry; ++entry) {
    known += std::string(known.empty() ? "" : ", ") + ibv_get_device_name(*entry);
  }
  setup_failed((name.empty() ? "no RDMA device has an active port" : "no RDMA device " + name) +
               "; this host has " + (known.empty() ? "none" : known));
}

}  // namespace

ibv_device* listed_device() {
  const std::lock_guard lock(mutex);
  const std::string name = target().device;
  ibv_device* listed = find_listed(name);
  if (!listed) {
    device_list = ibv_get_device_list(nullptr);
    listed = find_listed(name);
  }
  if (!listed) no_such_device(name);
  if (name.empty()) detail::settings().target.device = ibv_get_device_name(listed);
  return listed;
}

const Device& device() {
  const std::lock_guard lock(mutex);
  End& end = this_end();
  if (!end.device) {
    const int saved_errno = errno;
    detail::require_room_for_locked_memory();
    const detail::ForTheWholeCase lasting;
    ibv_device* listed = listed_device();
    const detail::trace::Hidden even_in_a_probe(false);
    end.device = &opened.emplace_back(listed, target().port, target().gid_index, target().address);
    errno = saved_errno;
  }
  return *end.device;
}

void detail::retarget_this_end(const Target& target) {
  const std::lock_guard lock(mutex);
  this_end() = {target};
  device_list = nullptr;  // The device may be newer than the list.
}

void detail::forget_ends() {
  const std::lock_guard lock(mutex);
  ends = {};
}

}  // namespace conform
