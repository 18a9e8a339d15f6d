// The functions that stand in for libibverbs' and librdmacm's own when the library is preloaded.
#include <cstdarg>
#include <cstring>

#include "core/hooks.h"
#include "core/stand_in.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier)
#define STAND_IN(name, count)                                             \
  EXPORTED Parts<decltype(name)>::Result name(PARAMETERS_##count(name)) { \
    return interposer::on::name.call(REAL(name) ARGUMENTS_##count);       \
  }

INTERPOSER_VERBS_EXPORTS(STAND_IN)
INTERPOSER_CM_EXPORTS(STAND_IN)
// NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier)

EXPORTED ibv_mr* ibv_reg_mr_iova(ibv_pd* pd, void* address, size_t length, uint64_t iova,
                                 int access) {
  return ibv_reg_mr_iova2(pd, address, length, iova, access);
}

EXPORTED ibv_mr* ibv_reg_mr(ibv_pd* pd, void* address, size_t length, int access) {
  return ibv_reg_mr_iova2(pd, address, length, reinterpret_cast<uintptr_t>(address), access);
}

// The extended attributes begin with the classic ones.
EXPORTED ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* attr) {
  constexpr size_t classic_bytes = offsetof(ibv_qp_init_attr_ex, comp_mask);
  ibv_qp_init_attr_ex extended{.comp_mask = IBV_QP_INIT_ATTR_PD, .pd = pd};
  std::memcpy(&extended, attr, classic_bytes);
  const auto provider = [](ibv_context* /*context*/, ibv_qp_init_attr_ex* asked) {
    return REAL(ibv_create_qp)(asked->pd, reinterpret_cast<ibv_qp_init_attr*>(asked));
  };
  ibv_qp* qp = interposer::on::create_qp.call(provider, pd->context, &extended);
  std::memcpy(attr, &extended, classic_bytes);
  return qp;
}

EXPORTED int rfcntl(int socket, int command, ...) {
  va_list rest;
  va_start(rest, command);
  const long argument = va_arg(rest, long);
  va_end(rest);
  const auto provider = [](auto... arguments) { return REAL(rfcntl)(arguments...); };
  return interposer::on::rfcntl.call(provider, socket, command, argument);
}
