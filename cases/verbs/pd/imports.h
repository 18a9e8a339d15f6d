// Imports of a context, a PD and a region.
#pragma once

#include "conform/conform.h"

namespace conform {

inline const Source imports_a_pd =
    man("ibv_import_pd.3", "the imported PD is the one with that handle, and any verb takes it");
inline const Source imports_a_region =
    man("ibv_import_mr.3", "the imported MR is the one with that handle; its addr is NULL");

inline Owned<ibv_context> import_context(const ibv_context* original = device().context) {
  const int fd = fcntl(original->cmd_fd, F_DUPFD_CLOEXEC, 0);
  SETUP_GE(fd, 0);
  auto context = own(ibv_import_device(fd));
  // A provider without the verb has not taken the descriptor over.
  if (context.status().not_supported()) close(fd);
  return context;
}

inline const Need importing =
    capability("import", [] { require_supported(import_context(), "ibv_import_device"); });

// Unimported when the case ends, unless it is released.
inline Owned<ibv_pd> import_pd(ibv_context* context, uint32_t handle) {
  return own(ibv_import_pd(context, handle), Stage::parent_domain, [](ibv_pd* pd) {
    ibv_unimport_pd(pd);
    return 0;
  });
}
inline Owned<ibv_mr> import_mr(ibv_pd* pd, uint32_t handle) {
  return own(ibv_import_mr(pd, handle), Stage::region, [](ibv_mr* mr) {
    ibv_unimport_mr(mr);
    return 0;
  });
}

inline Owned<ibv_pd> import_into_new_context(const ibv_pd* original) {
  const auto context = import_context(original->context);
  ASSERT_THAT(context, Succeeds());
  auto pd = import_pd(context, original->handle);
  ASSERT_THAT(pd, Succeeds());
  return pd;
}

}  // namespace conform
