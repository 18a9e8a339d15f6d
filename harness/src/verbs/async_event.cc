#include "conform/async_event.h"

#include <algorithm>
#include <mutex>

#include "conform/verdict.h"
#include "trace/notes.h"
#include "verbs/kept_events.h"

namespace conform {
namespace {

struct Kept {
  const void* element;
  ibv_event_type type;
};

std::mutex mutex;
std::vector<Kept> kept;

const void* element_of(const ibv_async_event& event, const ibv_context* context) {
  switch (event.event_type) {
    case IBV_EVENT_CQ_ERR:
      return event.element.cq;
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_SRQ_LIMIT_REACHED:
      return event.element.srq;
    case IBV_EVENT_WQ_FATAL:
      return event.element.wq;
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_PATH_MIG:
    case IBV_EVENT_PATH_MIG_ERR:
    case IBV_EVENT_QP_LAST_WQE_REACHED:
      return event.element.qp;
    default:
      return context;
  }
}

void read_waiting_events(ibv_context* context) {
  constexpr int most_at_a_time = 1024;  // A storm of events must not defeat the deadline.
  for (int i = 0; i < most_at_a_time && readable(context->async_fd, at_once); ++i) {
    ibv_async_event event{};
    require(ibv_get_async_event(context, &event), "ibv_get_async_event");
    kept.push_back({element_of(event, context), event.event_type});
    ibv_ack_async_event(&event);
  }
}

AsyncEvent next_event_of(ibv_context* context, const void* element, const EventTypes& types,
                         Duration limit) {
  const auto wanted = [&](const Kept& event) {
    return event.element == element &&
           (types.empty() || std::ranges::find(types, event.type) != types.end());
  };
  AsyncEvent found;
  detail::trace::Wait wait("an asynchronous event", limit);
  eventually(
      [&] {
        const std::lock_guard lock(mutex);
        read_waiting_events(context);
        const auto event = std::ranges::find_if(kept, wanted);
        if (event == kept.end()) return false;
        found = {true, event->type};
        kept.erase(event);
        return true;
      },
      limit);
  wait.ends(found.arrived);
  if (auto* details = wait.details()) {
    std::string names;
    for (const ibv_event_type type : types) names += symbol(type) + " ";
    details->address("context", context).address("element", element).text("types", names);
    details->text("came", found.symbol());
  }
  return found;
}

// `condition` says the same as `holds`, in C.
template <class Predicate>
Expectation<AsyncEvent> event_that(const std::string& expected, std::string condition,
                                   Predicate holds) {
  return expectation<AsyncEvent>(expected, [=](const AsyncEvent& event) {
    if (holds(event)) return true;
    if (tracing()) detail::trace::note_unmet("async_event", expected, condition);
    return false;
  });
}

}  // namespace

void detail::forget_events_of(const void* element) {
  const std::lock_guard lock(mutex);
  std::erase_if(kept, [element](const Kept& event) { return event.element == element; });
}

std::string AsyncEvent::symbol() const { return arrived ? enum_symbol(type) : "no event"; }

AsyncEvent next_async_event(ibv_qp* qp, const EventTypes& types, Duration limit) {
  return next_event_of(qp->context, qp, types, limit);
}
AsyncEvent next_async_event(ibv_cq* cq, const EventTypes& types, Duration limit) {
  return next_event_of(cq->context, cq, types, limit);
}
AsyncEvent next_async_event(ibv_srq* srq, const EventTypes& types, Duration limit) {
  return next_event_of(srq->context, srq, types, limit);
}
AsyncEvent next_async_event(ibv_context* context, const EventTypes& types, Duration limit) {
  return next_event_of(context, context, types, limit);
}

Expectation<AsyncEvent> Raised(ibv_event_type type) {
  return event_that(symbol(type), "raised == " + symbol(type), [type](const AsyncEvent& event) {
    return event.arrived && event.type == type;
  });
}

Expectation<AsyncEvent> NotRaised() {
  return event_that("no event", "raised == NO_EVENT",
                    [](const AsyncEvent& event) { return !event.arrived; });
}

}  // namespace conform
