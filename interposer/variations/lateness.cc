// Completions and events that arrive late.
#include <dlfcn.h>

#include "interposer.h"

using namespace interposer;

namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds delay{4};

// Delay only this many, or a case with thousands of round trips would miss its deadline.
constexpr int delayed_posts = 64;

std::atomic<Clock::time_point> completions_show{};
Shared<std::set<const void*>> armed;

bool seems_empty(const void* cq) {
  return Clock::now() < completions_show.load() && !armed->contains(cq);
}

// An event such as IBV_EVENT_QP_LAST_WQE_REACHED implies that earlier completions are visible. So
// does the destruction or reset of a QP: mlx5 and hns look for its entries in the CQ just then.
void end_delay_when_settled(std::atomic<Clock::time_point>& shows) {
  const auto end_delay = [&shows](auto... /*arguments*/) { shows = Clock::time_point(); };
  on::ibv_get_async_event.after(end_delay);
  on::ibv_destroy_qp.after(end_delay);
  on::ibv_modify_qp.after([=](int result, ibv_qp* qp, auto... /*arguments*/) {
    if (result == 0 && qp->state == IBV_QPS_RESET) end_delay();
  });
}

// For each descriptor that carries events: when its oldest event shows.
Shared<std::map<int, std::optional<Clock::time_point>>> event_descriptors;
std::optional<Strike> events_strike;

Clock::time_point when_readable(int fd) {
  const auto all = event_descriptors.lock();
  const auto found = all->find(fd);
  if (found == all->end() || !(*events_strike)()) return {};
  if (!found->second) found->second = Clock::now() + delay;
  return *found->second;
}

void delay_next_event(int fd) { event_descriptors->insert_or_assign(fd, std::nullopt); }

}  // namespace

VARIATION(completions_come_late, "After a post, a CQ that was never armed seems empty for 4 ms") {
  static std::atomic<int> posts = 0;
  const auto start_delay = [](const auto&... /*arguments*/) {
    if (++posts <= delayed_posts) completions_show = Clock::now() + delay;
  };
  on::post_send.after(start_delay);
  on::post_recv.after(start_delay);
  // Arming promises that a completion is either seen by the next poll or announced.
  on::req_notify_cq.before([](ibv_cq* cq, int /*solicited_only*/) { armed->insert(cq); });
  end_delay_when_settled(completions_show);
  on::ibv_destroy_cq.before([](ibv_cq* cq) { armed->erase(cq); });
  on::poll_cq.wrap([=](const auto& real, ibv_cq* cq, int room, ibv_wc* wcs) {
    return seems_empty(cq) && strike() ? 0 : real(cq, room, wcs);
  });
  on::start_poll.wrap([=](const auto& real, ibv_cq_ex* cq, ibv_poll_cq_attr* attr) {
    return seems_empty(cq) && strike() ? ENOENT : real(cq, attr);
  });
}

VARIATION(
    receives_complete_late,
    "A CQ that serves only receives shows a message 25 ms after it was sent, if never armed") {
  constexpr std::chrono::milliseconds lateness{25};
  constexpr int late_messages = 24;
  static std::atomic<int> messages = 0;
  static std::atomic<Clock::time_point> receives_show{};
  static Shared<std::set<const void*>> prompt;
  on::post_send.before([=](ibv_qp* /*qp*/, const Requests& list) {
    if (std::ranges::any_of(list, &Request::is_send) && ++messages <= late_messages) {
      receives_show = Clock::now() + lateness;
    }
  });
  on::create_qp.before([](auto* /*context*/, auto* attr) { prompt->insert(attr->send_cq); });
  on::req_notify_cq.before([](ibv_cq* cq, int /*solicited_only*/) { prompt->insert(cq); });
  end_delay_when_settled(receives_show);
  on::ibv_destroy_cq.before([](ibv_cq* cq) { prompt->erase(cq); });
  const auto is_late = [=](const void* cq) {
    return Clock::now() < receives_show.load() && !prompt->contains(cq) && strike();
  };
  on::poll_cq.wrap([=](const auto& real, ibv_cq* cq, int room, ibv_wc* wcs) {
    return is_late(cq) ? 0 : real(cq, room, wcs);
  });
  on::start_poll.wrap([=](const auto& real, ibv_cq_ex* cq, ibv_poll_cq_attr* attr) {
    return is_late(cq) ? ENOENT : real(cq, attr);
  });
}

VARIATION(events_come_late, "poll() shows each completion event and asynchronous event 4 ms late") {
  events_strike = strike;
  on::ibv_open_device.after([](ibv_context* context, ibv_device* /*device*/) {
    if (context) delay_next_event(context->async_fd);
  });
  on::ibv_create_comp_channel.after([](ibv_comp_channel* channel, ibv_context* /*context*/) {
    if (channel) delay_next_event(channel->fd);
  });
  on::ibv_get_async_event.before(
      [](ibv_context* context, auto* /*event*/) { delay_next_event(context->async_fd); });
  on::ibv_get_cq_event.before(
      [](ibv_comp_channel* channel, auto... /*outputs*/) { delay_next_event(channel->fd); });
  on::ibv_close_device.before(
      [](ibv_context* context) { event_descriptors->erase(context->async_fd); });
  on::ibv_destroy_comp_channel.before(
      [](ibv_comp_channel* channel) { event_descriptors->erase(channel->fd); });
}

// An application learns of an event by polling its descriptor, so delaying events means wrapping
// poll().
extern "C" __attribute__((visibility("default"))) int poll(pollfd* fds, nfds_t count, int timeout) {
  static auto* const real =
      reinterpret_cast<int (*)(pollfd*, nfds_t, int)>(dlsym(RTLD_NEXT, "poll"));
  const int ready = real(fds, count, timeout);
  if (!events_strike || count != 1 || ready != 1) return ready;
  const Clock::time_point readable = when_readable(fds->fd);
  if (timeout == 0 && Clock::now() < readable) return fds->revents = 0;
  std::this_thread::sleep_until(readable);
  return ready;
}
