// Routes the calls that go through a provider's operation tables to their hooks.
#pragma once

#include <infiniband/verbs.h>

namespace interposer {

void wrap_operation_tables();

// The parts of that routing that have source files of their own.
void wrap_posting(ibv_context_ops& operations);
void wrap_builders(ibv_qp_ex* qp, uint64_t operations);

}  // namespace interposer
