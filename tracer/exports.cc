// The functions that stand in for libibverbs' and librdmacm's own when the tracer is preloaded.
#include <fcntl.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>
#include <rdma/rsocket.h>

#include <cerrno>
#include <cstdarg>
#include <memory>
#include <new>

#include "../interposer/core/stand_in.h"
#include "call.h"
#include "calls.h"
#include "tables.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier)
#define STAND_IN(name, count, text)                                                     \
  EXPORTED Parts<decltype(name)>::Result name(PARAMETERS_##count(name)) {               \
    return tracer::traced(TRACER_SIGNATURE(#name, text), REAL(name) ARGUMENTS_##count); \
  }

TRACER_EXPORTS(STAND_IN)
// NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier)

EXPORTED void conform_tracer_is_loaded() {}

EXPORTED ibv_context* ibv_open_device(ibv_device* device) {
  return tracer::with_traced_tables(tracer::traced(
      TRACER_SIGNATURE("ibv_open_device", "ibv_context device"), REAL(ibv_open_device), device));
}

EXPORTED ibv_context* ibv_import_device(int fd) {
  return tracer::with_traced_tables(tracer::traced(
      TRACER_SIGNATURE("ibv_import_device", "ibv_context fd"), REAL(ibv_import_device), fd));
}

EXPORTED int rfcntl(int socket, int command, ...) {
  va_list rest;
  va_start(rest, command);
  const long given = va_arg(rest, long);
  va_end(rest);
  const long argument = command == F_GETFL || command == F_GETFD ? 0 : given;
  return tracer::traced(
      TRACER_SIGNATURE("rfcntl", "count socket command:command value:of_previous"), REAL(rfcntl),
      socket, command, argument);
}

// The threads that librdmacm starts for rsockets make calls of their own, which are not the case's.
EXPORTED int pthread_create(pthread_t* thread, const pthread_attr_t* attr, void* (*routine)(void*),
                            void* argument) {
  if (tracer::depth == 0) return REAL(pthread_create)(thread, attr, routine, argument);
  using Start = std::pair<void* (*)(void*), void*>;
  const auto within_a_call = [](void* erased) {
    const Start start = *std::unique_ptr<Start>(static_cast<Start*>(erased));
    const tracer::Deeper deeper;
    return start.first(start.second);
  };
  auto* start = new (std::nothrow) Start(routine, argument);
  return start ? REAL(pthread_create)(thread, attr, within_a_call, start) : EAGAIN;
}
